"""What is told, and when."""

import json
import re

import pytest

from hermes_eval.collector.status import Status, write_status
from hermes_tool_policy.common.homes import Home
from tests.answers.stores import DAY, HOUR, TOOL_ERRORS, ended, write
from tests.support.schemas import validate
from tests.support.stores import Cron, Kanban, iso

RECOVERED = "Recovered: cron:digest\n"


def test_a_job_is_told_once_then_reminded_of_and_once_more_when_it_recovers(me):
    assert me.notify() == ""
    run = me.failed()
    head, blank, what, cause, command = me.notify().splitlines()
    assert head.endswith(": 1 problem") and not blank and cause
    assert re.fullmatch(r"cron:digest: 1 of 2 runs ended badly, since \d+ \w+ \d\d:\d\d", what)
    assert command == f"hermes-eval show {run['run_id']}"
    validate("told", json.loads((me.home / "eval" / "notify-state.json").read_text()))
    me.failed()
    me.wait(23 * HOUR)
    assert me.notify() == ""
    me.wait(HOUR)
    assert "Reminder: cron:digest" in me.notify()
    assert me.notify() == ""
    me.ran()
    assert me.notify().endswith(f": 1 recovered\n\n{RECOVERED}")
    assert me.notify() == ""
    me.failed()
    assert "\ncron:digest: " in me.notify()


@pytest.mark.parametrize(("setting", "is_reminded"), [("90m", True), ("3 hours", False), ("never", False)])
def test_remind_after(me, setting, is_reminded):
    me.configure(f"notify: {{remind_after: {setting}}}")
    me.failed(), me.notify(), me.wait(2 * HOUR)
    assert ("Reminder" in me.notify()) == is_reminded


def test_only_what_was_delivered_counts_as_told(me):
    me.failed()
    assert "false ended with status 1" in me.notify_in_vain()
    assert "ended badly" in me.notify()
    me.ran(), me.notify_in_vain()
    assert RECOVERED in me.notify()


def test_a_problem_that_is_over_before_it_could_be_delivered_is_still_told(me):
    me.cron.job("b2", "backup", next_run_at=iso(me.now - HOUR))
    me.failed(), me.notify_in_vain()
    me.cron.remove("b2")
    me.ran(), me.wait(3 * DAY), me.notify_in_vain()
    message = me.notify()
    assert re.search(r"cron:digest: .* ended badly, .*; it has recovered", message)
    assert re.search(r"cron:backup: missing: overdue .* \(as of ", message)
    assert me.notify() == ""


def test_a_failure_between_two_distant_passes_is_told_once(me):
    me.notify(), me.failed(), me.ran(), me.wait(3 * DAY)
    assert "it has recovered" in me.notify()
    assert me.notify() == ""


LOSSES = {
    "paused": lambda me: me.cron.change("a1", state="paused", enabled=False),
    "removed": lambda me: me.cron.remove("a1"),
    "muted": lambda me: me.run("mute", "digest", "--for", "9d"),
    "records lost": lambda me: me.store(me.records[:1]),
    "only old": lambda me: None,
}


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("trouble", [ended(), TOOL_ERRORS], ids=["ended badly", "tool errors"])
def test_a_problem_that_drops_out_of_sight_has_not_recovered(me, loss, trouble):
    me.configure("tool_errors_allowed: 0")
    me.ran(**trouble)
    assert me.notify()
    LOSSES[loss](me)
    for _ in range(3):
        assert "ecovered" not in me.notify()
        me.wait(DAY)


def test_an_unreadable_store_is_no_recovery(me):
    me.cron.fire("a1", me.now - 600, delivery_error="chat not found")
    assert "ended badly" in me.notify()
    me.ran(ago=300)
    (me.cron.folder / "jobs.json").write_text("{")
    message = me.notify()
    assert "cron/jobs.json: cannot be read" in message and "digest" not in message
    me.cron.save(), me.cron.fire("a1", me.now - 301)
    message = me.notify()
    assert RECOVERED in message and "Recovered: cron/jobs.json" in message


def test_another_kind_of_failure_is_no_recovery(me):
    me.configure("tool_errors_allowed: 0")
    me.failed(), me.notify(), me.ran(**TOOL_ERRORS)
    message = me.notify()
    assert "tool errors" in message and "ecovered" not in message
    me.ran()
    assert me.notify().count(RECOVERED) == 1


def test_a_firing_that_the_collector_has_not_seen_is_no_recovery_yet(me):
    me.failed(), me.notify()
    write_status(Home(me.home), Status(0, [], {}, None, False))
    me.cron.fire("a1", me.now - 1)
    assert me.notify() == ""
    me.failed()  # the same firing, by its log
    assert me.notify() == ""


def test_a_run_that_a_late_line_corrects_has_recovered(me):
    run = me.ran(**ended("unknown"))
    assert "ended badly" in me.notify()
    write(
        me.file.with_name("amendments.jsonl"), [run | {"outcome": "completed", "failed": False, "failed_reasons": []}]
    )
    assert RECOVERED in me.notify()


def test_an_overdue_job_recovers_by_running(me):
    me.cron.change("a1", next_run_at=iso(me.now - HOUR))
    assert "overdue" in me.notify()
    me.cron.change("a1", next_run_at=iso(me.now + HOUR))
    assert me.notify() == ""
    me.ran()
    assert RECOVERED in me.notify()


def test_the_scheduler_recovers_by_ticking(me):
    me.cron.heartbeat(me.now - HOUR)
    assert "scheduler: stopped" in me.notify()
    me.cron.remove("a1")
    assert me.notify() == ""
    me.cron.heartbeat(me.now)
    assert "Recovered: scheduler" in me.notify()


def test_a_card_recovers_when_it_is_done(me):
    board = Kanban(me.home)

    def move(status):
        with board.open() as connection:
            connection.execute("UPDATE tasks SET status = ?", [status])

    board.card("t_1", "Write the brief", "blocked")
    board.attempt("t_1", me.now - 900, "blocked")
    assert "t_1 Write the brief: blocked" in me.notify()
    move("ready")
    assert me.notify() == ""
    move("blocked"), board.attempt("t_1", me.now - 600, "blocked")
    assert "t_1 Write the brief: blocked" in me.notify()
    move("done"), board.attempt("t_1", me.now - 300, "completed")
    assert "Recovered: kanban t_1" in me.notify()


@pytest.mark.parametrize(
    ("name", "jobs", "messages"), [("job", 30, 1), ("a-rather-long-name", 150, 5), ("長" * 90, 20, 4)]
)
def test_many_problems_make_one_short_message_and_none_is_lost(me, name, jobs, messages):
    for number in range(jobs):
        me.cron.job(f"j{number}", f"{number:03}-{name}")
        me.failed(f"{number:03}-{name}", f"j{number}", ago=HOUR)
    sent = list(iter(me.notify, ""))
    assert len(sent) <= messages and all(len(text.encode()) <= 1500 for text in sent)
    assert f": {jobs} problems\n" in sent[0]
    assert all("more, in the next message" in text for text in sent[:-1])
    assert sorted(re.findall(r"cron:(\d+)-", "".join(sent))) == [f"{number:03}" for number in range(jobs)]


def test_the_problem_of_a_finished_card_only_grows_old(me):
    me.configure("tool_errors_allowed: 0")
    Kanban(me.home).card("t_1", "Write the brief", "done")
    me.ran(job_id=None, platform="cli", agent_type="kanban", card_id="t_1", **TOOL_ERRORS)
    assert "t_1" in me.notify()
    for _ in range(3):
        me.wait(DAY)
        assert me.notify() == ""


def test_a_notifier_for_one_profile_leaves_the_others_alone(me):
    Cron(me.home / "profiles" / "docs").job("d1", "brief")
    me.failed(), me.failed("brief", "d1", profile="docs")
    assert "2 problems" in me.notify()
    message = me.notify("-p", "docs")
    assert "cron:brief (docs)" in message and "digest" not in message
    assert me.notify() == ""


def test_a_damaged_state_tells_again(me):
    me.failed(), me.notify()
    (me.home / "eval" / "notify-state.json").write_text("[]")
    assert "ended badly" in me.notify()


@pytest.mark.parametrize("name", ["digest", "cron:digest", "a1", "DIG*"])
def test_a_muted_job_is_not_sent_but_stays_a_problem(me, name):
    assert "cron:digest is muted until" in me.text("mute", name, "--for", "3d")
    validate("mutes", json.loads((me.home / "eval" / "mutes.json").read_text()))
    me.failed()
    assert me.notify() == ""
    (problem,) = me.json("check", code=1)["problems"]
    assert problem["muted"] and problem["muted_until"]
    assert "muted until" in me.text("check", code=1)
    me.run("unmute", "digest")
    assert not me.json("check", code=1)["problems"][0]["muted"]
    assert "ended badly" in me.notify()


def test_a_mute_ends_by_itself_and_covers_only_its_job(me):
    me.cron.job("b2", "backup")
    me.run("mute", "digest", "--for", "10m")
    me.failed(), me.failed("backup", "b2")
    assert "digest" not in me.notify()
    me.wait(600)
    assert "cron:digest" in me.notify()
    assert me.text("mute") == "nothing is muted\n"


def test_what_came_and_went_under_a_mute_is_not_told(me):
    me.run("mute", "digest")
    me.failed(), me.notify(), me.ran(), me.notify(), me.run("unmute")
    assert me.notify() == ""


def test_a_mute_of_an_agent_type_covers_later_cards(me):
    board = Kanban(me.home)
    board.card("t_1", "Old", "done")
    me.run("mute", "kanban")
    board.card("t_2", "New", "blocked"), board.attempt("t_2", me.now - 600, "blocked")
    assert me.notify() == ""
    me.run("unmute"), me.run("mute", "t_2")
    assert me.notify() == ""
    me.run("unmute", "t_2")
    assert "t_2" in me.notify()


def test_wrong_use_of_mute(me):
    assert "the nearest is 'cron:digest'" in me.refused("mute", "digets")
    assert "the nearest is 'cron:digest'" in me.refused("unmute", "digets")
    for time in ("3", "0d", "soon", "99999y"):
        assert "write it like 90m" in me.refused("mute", "digest", "--for", time)


@pytest.mark.parametrize(("metric", "usual", "bad"), [("input_tokens", 10_000, 40_000), ("tool_calls", 3, 0)])
def test_a_regression_that_the_baseline_gets_used_to_has_not_recovered(me, metric, usual, bad):
    for median in (usual, (usual + bad) / 2):
        me.ran(regressions=[{"metric": metric, "value": bad, "median": median, "ratio": 4}], **{metric: bad})
        assert me.notify() == ""
    me.ran(**{metric: bad})
    assert "3 runs in a row regressed" in me.notify()
    for _ in range(2):
        me.ran(**{metric: bad})
        assert me.notify() == ""
        me.wait(DAY)
    me.ran(**{metric: usual})
    assert RECOVERED in me.notify()


def test_a_new_failure_is_not_told_with_the_time_and_cause_of_one_that_is_over(me):
    def fail(text):
        me.failed(errors=[{"source": "api", "tool": None, "text": text, "count": 1}])

    fail("HTTP 503: busy"), fail("HTTP 503: busy")
    first = me.notify()
    me.ran(), me.notify(), me.wait(HOUR)
    fail("HTTP 401: no key"), me.notify_in_vain()
    second = me.notify()
    assert "503" in first and "401" in second and "503" not in second
    assert re.search("since .*", first)[0] != re.search("since .*", second)[0]


def test_a_mistake_that_stops_the_checks_is_an_alert_itself(me):
    def notify(rest, code):
        me.configure(f"notify: {{command: {json.dumps(me.sender)}}}\n{rest}")
        me.phone.write_text("")
        me.run("notify", code=code)
        return me.phone.read_text()

    assert notify("", 0) == ""
    message = notify("agent_typs: {}", 2)
    assert "hermes-eval: cannot check the jobs" in message and "agent_typs" in message
    me.failed(), me.ran()
    assert notify("agent_typs: {}", 2) == ""
    me.wait(3 * DAY)
    message = notify("", 0)
    assert "Recovered: hermes-eval" in message and "cron:digest: 1 of 3 runs ended badly" in message


def test_a_misspelt_section_is_named(me):
    me.configure("notfy: {to: telegram}")
    assert "did you mean 'notify'" in me.refused("notify")
