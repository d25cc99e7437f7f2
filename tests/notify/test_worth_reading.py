"""An alert goes out when a person should act, and once."""

import json
from datetime import date

import pytest

from hermes_eval.status import told
from tests.answers.stores import DAY, HOUR, TOOL_ERRORS, ended, write
from tests.support.stores import Kanban, iso


def error(source, words, signature=None, tool=None):
    return {"errors": [{"source": source, "tool": tool, "text": signature or words, "message": words, "count": 1}]}


def rise(times):
    value = 10_000 * times
    regression = {"metric": "input_tokens", "value": value, "median": 10_000, "ratio": times}
    return {"input_tokens": value, "regressions": [regression]}


GREP = TOOL_ERRORS | error("tool", "exit 1 with no output", tool="terminal")
OUTAGE = ended() | error("api", "HTTP 503: pool 7 is down", "HTTP 503: pool N is down")


def test_a_tool_error_that_the_agent_got_past_is_no_problem_and_stays_in_the_reports(me):
    me.ran(**GREP)
    assert (me.notify(), me.text("check")) == ("", "")
    assert [(job["ok"], job["result"]) for job in me.json("jobs")["jobs"]] == [(True, "tool_errors")]
    assert me.json("runs")[0]["failed"] and me.json("report")["total"]["finished_with_tool_errors"] == 1
    assert len(me.json("failures")["modes"]) == 1


@pytest.mark.parametrize("config", ["tool_errors_allowed: 0", "agent_types: {'cron:digest': {tool_errors_allowed: 1}}"])
def test_a_new_cause_is_sent_under_an_open_alert_and_a_known_one_is_not(me, config):
    me.configure(config)
    me.ran(**GREP)
    assert "tool errors" in me.notify()
    me.ran(**OUTAGE)
    assert "Provider error: HTTP 503: pool 7 is down" in me.notify()
    me.ran(**OUTAGE), me.ran(**GREP)
    assert me.notify() == ""
    me.cron.change("a1", next_run_at=iso(me.now - HOUR))
    assert "overdue" in me.notify()
    assert len(json.loads((me.home / "eval" / "notify-state.json").read_text())["alerts"]) == 1
    assert len(me.json("check", code=1)["problems"]) == 1


def test_a_script_that_says_something_else_each_time_is_not_sent_each_time(me):
    me.cron.change("a1", no_agent=True)
    sent = []
    for word in ["red", "green", "blue", "black", "white", "grey"]:
        me.cron.fire("a1", me.now, error=f"Script exited with code 1\nstderr:\nthe light is {word}"), me.wait(300)
        sent.append(bool(me.notify()))
    assert sent == [True] * 3 + [False] * 3


def test_another_http_status_in_a_script_s_error_is_a_new_cause_and_another_duration_is_not(me):
    me.cron.change("a1", no_agent=True)
    sent = []
    for status, took in ((503, 12), (503, 480), (401, 12)):
        error = f"Script exited with code 22\nstderr:\nThe requested URL returned error: {status} after {took} ms"
        me.cron.fire("a1", me.now, error=error), me.wait(300)
        sent.append(bool(me.notify()))
    assert sent == [True, False, True]


def test_people_get_the_real_error_and_groups_the_signature(me):
    me.cron.job("b2", "backup", no_agent=True)
    real = "curl: (7) Failed to connect to /srv/feed.xml, error: 111"
    me.cron.fire("b2", me.now - 600, error=f"Script exited with code 7\nstderr:\n{real}\nstdout:\nfetching")
    for text in (me.notify(), *(me.text(*words.split(), code=None) for words in ("check", "jobs", "panel -o -"))):
        assert real in " ".join(text.split())
    assert "curl: (N)" in me.json("failures")["modes"][0]["title"]


def play(me, results):
    """Run the job once for each letter, `x` for a failure, with a pass after each. Return what each pass sent."""
    return [(me.ran(**OUTAGE) if letter == "x" else me.ran()) and me.notify() for letter in results]


@pytest.mark.parametrize("pattern", ["x.", "xx.", "x....."])
def test_a_job_that_flaps_is_told_as_flapping_once(me, pattern):
    sent = [text for text in play(me, pattern * 6) if text]
    assert ["flapping" in text for text in sent] == [False] * 4 + [True]
    assert me.json("check", code=1)["problems"][0]["flapping"] is True
    assert ["Recovered" in text for text in play(me, "." * 12) if text] == [True]


def test_a_job_that_stops_flapping_and_stays_down_is_told_so(me):
    play(me, "x.x.x.")
    (text,) = filter(None, play(me, "xxxxx"))
    assert "ended badly" in text and "flapping" not in text


def test_alert_after_lets_a_job_have_one_blip(me):
    me.configure("agent_types: {'cron:digest': {alert_after: 2}}")
    assert play(me, "x.x.x.x") == [""] * 7
    assert (me.text("check"), me.json("jobs")["jobs"][0]["ok"]) == ("", False)
    second, third, recovery = play(me, "xx.")
    assert "2 of 9 runs ended badly" in second and third == "" and "Recovered" in recovery
    me.configure("alert_after: 0")
    assert "alert_after" in me.refused("report")


def test_a_regression_alerts_when_it_lasts_or_is_fivefold(me):
    for _ in range(2):
        me.ran(**rise(2)), me.ran(**rise(2)), me.ran()
        assert me.notify() == ""
    me.ran(**rise(2)), me.ran(input_tokens=20_000), me.ran(input_tokens=21_000)
    assert "input tokens 21,000 against a median of 10,000" in me.notify()
    me.ran(), me.notify(), me.ran(**rise(5))
    assert "(5.0×)" in me.notify()


def test_cards_and_chats_do_not_regress_and_an_interrupted_chat_pages_nobody(me):
    chat = {"job_id": None, "platform": "telegram", "agent_type": "telegram"}
    for _ in range(3):
        me.ran(**chat | rise(9))
        me.ran(job_id=None, platform="cli", agent_type="kanban", card_id="t_1", card_state="completed", **rise(9))
    me.ran(**chat | ended("interrupted", "interrupted_by_user"))
    assert (me.notify(), me.text("check")) == ("", "")
    me.ran(**chat | ended("interrupted", "interrupted_by_system(turn liveness watchdog)"))
    assert "watchdog" in me.notify()


def test_the_first_deny_of_each_rule_is_told_once_though_the_job_is_ok(me):
    lines = []

    def denied(rule, blocked=True):
        call = {"ts": iso(me.now + 5), "session_id": me.ran()["session_id"], "tool": "write_file", "decision": "deny"}
        lines.append(call | {"rule": rule, "blocked": blocked})
        write(me.home / "tool-policy" / "decisions.jsonl", lines)
        return me.notify()

    assert denied("tools.write_file", blocked=False) == ""
    first = denied("tools.write_file")
    assert ": 1 note\n" in first and "Rule tools.write_file" in first
    assert (denied("tools.write_file"), me.text("check")) == ("", "")
    assert "Rule tools.patch" in denied("tools.patch")


def test_a_fallback_is_told_once_for_a_job_and_once_for_all_cards(me):
    me.ran(models=["local", "sonnet"])
    assert "cron:digest: fell back from local to sonnet" in me.notify()
    me.wait(3 * DAY), me.ran(models=["local", "sonnet"])
    assert (me.notify(), me.text("check")) == ("", "")
    sent = []
    for card_id in ("t_1", "t_2"):
        Kanban(me.home).card(card_id, "Write", "done")
        me.ran(job_id=None, platform="cli", agent_type="kanban", card_id=card_id, models=["local", "sonnet"])
        sent.append("fell back" in me.notify())
    assert sent == [True, False]


def test_a_day_s_limit_is_told_once_at_80_percent(me, monkeypatch):
    from hermes_tool_policy.status import DayLimitUse

    uses = []
    monkeypatch.setattr("hermes_eval.status.notices.nearly_used_day_limits", lambda folder: uses)
    assert me.notify() == ""
    for used, text in ((4.0, "80% of today's cost_per_day is used"), (4.5, "")):
        uses[:] = [DayLimitUse("cost_per_day", None, used, 5, date(2026, 3, 14))]
        message = me.notify()
        assert text in message and bool(message) == bool(text)


def test_a_memory_that_cannot_be_saved_neither_stops_an_alert_nor_repeats_it(me, monkeypatch, tmp_path):
    def write_atomic(path, content, write=told.write_atomic):
        if path.parent == me.home / "eval":
            raise OSError(28, "No space left on device", str(path))
        write(path, content)

    def notify():
        me.phone.write_text("")
        assert "No space left" in me.refused("notify", "--command", me.sender)
        return me.phone.read_text()

    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))
    me.notify(), me.failed()
    with monkeypatch.context() as full:
        full.setattr(told, "write_atomic", write_atomic)
        assert "ended badly" in notify()
        assert notify() == ""
    assert me.notify() == "" and list(tmp_path.glob("hermes-eval-*")) == []


def test_an_old_failure_that_only_an_upgrade_found_pages_nobody(me):
    me.failed(ago=HOUR, backfilled=True), me.ran()
    assert me.notify() == ""
