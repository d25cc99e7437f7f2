"""Each way in which a cron job can be undone is told, once, and each harmless silence is not."""

import json
import os
import re
import time
from datetime import UTC, datetime

import pytest

from tests.support.logs import Log
from tests.support.stores import Cron, fingerprints, iso

from .stores import DAY, HOSTILE, HOUR, NOW, ended, record, write
from .test_exports import samples, value

ID, OTHER = "a1a1a1a1a1a1", "b2b2b2b2b2b2"
SCRIPT_ERROR = "Script exited with code 3\nstderr:\ndisk is full"


@pytest.fixture
def cron(me):
    me.store([record()])
    cron = Cron(me.home)
    cron.job(ID, "digest")
    return cron


def run(ago, job_id=ID, name="digest", **changes):
    session_id = f"cron_{job_id}_{datetime.fromtimestamp(NOW - ago, UTC):%Y%m%d_%H%M%S}"
    job = {"agent_type": f"cron:{name}", "platform": "cron", "job_id": job_id, "session_id": session_id}
    return record(ago, **job | changes)


def fire(cron, ago, job_id=ID, **booked):
    cron.fire(job_id, NOW - ago - 1, **booked)


def problems(me, *args):
    return me.json("check", *args, code=None)["problems"]


def found(me, *args):
    return [(problem["kind"], problem["job_id"] or problem["card_id"]) for problem in problems(me, *args)]


def headline(me):
    return re.search(r"<h1>(.*)</h1>", me.text("panel", "--out", "-"))[1]


def test_a_good_job_is_well_everywhere_and_its_stores_stay_as_they_are(me, cron):
    me.store([good := run(HOUR / 2)])
    fire(cron, HOUR / 2)
    before = fingerprints(me.home)
    (job,) = me.json("jobs")["jobs"]
    assert (job["id"], job["name"], job["ok"], job["state"]) == (ID, "digest", True, "scheduled")
    assert (job["run_id"], job["schedule"]) == (good["run_id"], "every 60m")
    assert job["next_due"][:19] == cron.jobs[ID]["next_run_at"][:19]
    assert (me.run("check").output, headline(me)) == ("", "All jobs are well")
    assert fingerprints(me.home) == before


@pytest.mark.parametrize(
    ("has_run", "booked", "cause"),
    [
        (False, {"error": SCRIPT_ERROR}, "Script failed: exited with code 3: disk is full"),
        (True, {"error": "the feed was empty"}, "Failed by the scheduler: the feed was empty"),
        (True, {"delivery_error": "chat not known"}, "Not delivered: chat not known"),
        (False, {"delivery_error": "chat not known"}, "Not delivered: chat not known"),
    ],
    ids=["script", "declared failure", "delivery", "a script's delivery"],
)
@pytest.mark.parametrize("has_executions", [True, False])
def test_every_answer_knows_what_only_the_stores_know(me, cron, has_run, booked, cause, has_executions):
    cron.change(ID, no_agent=not has_run)
    me.store([run(HOUR / 2) if has_run else record()])
    fire(cron, HOUR / 2, **booked)
    if not has_executions:
        cron.executions.path.unlink()
    (problem,) = problems(me)
    assert (problem["job_id"], problem["detail"], problem["summary"]) == (ID, cause, "1 of 1 run ended badly")
    assert [(job["ok"], job["cause"]) for job in me.json("jobs")["jobs"]] == [(False, cause)]
    assert [(job["id"], job["failed_attempts"]) for job in me.json("report")["jobs"]] == [(ID, 1)]
    assert cause in me.text("report") and cause in me.text("jobs")
    assert [(mode["title"], mode["count"]) for mode in me.json("failures")["modes"]] == [(cause, 1)]
    assert headline(me) == "1 job needs attention"
    exported = samples(me.text("export", "prometheus"))
    assert (value(exported, "job_ok", job_id=ID), value(exported, "problems", kind="ended_badly")) == ([0], [1])


def test_an_old_failure_that_jobs_still_lists_is_no_alert_and_no_calm(me, cron):
    me.store([run(3 * DAY, **ended()), record()])
    cron.change(ID, state="completed", enabled=False, next_run_at=None, repeat={"times": 1, "completed": 1})
    assert [job["ok"] for job in me.json("jobs")["jobs"] if job["id"] == ID] == [False]
    assert (found(me), headline(me)) == ([], "Nothing new, but 1 job last ended with a failure")
    cron.change(ID, state="paused")
    assert (found(me), headline(me)) == ([], "All jobs are well")


@pytest.mark.parametrize(("error", "result"), [(SCRIPT_ERROR, "ended_badly"), (None, "ok")])
def test_a_script_job_can_be_asked_for_by_name(me, cron, error, result):
    cron.change(ID, no_agent=True)
    fire(cron, HOUR, error="Script exited with code 9")
    fire(cron, 600, error=error)
    listed, shown = me.run("jobs", "--type", "digest"), me.run("show", "last", "--type", "digest")
    assert ID in listed.stdout and "cron:digest" in shown.stdout and listed.stderr == shown.stderr == ""
    assert ("disk is full" in shown.stdout) == bool(error) and "Tokens" not in shown.stdout
    assert me.json("show", "last", "--type", "digest")["result"] == result
    assert "code 9" in me.text("show", "last", "--type", "digest", "--until", "30m")
    for command in ("transcript", "draft-task"):
        assert "cron:digest has no run of an agent" in me.run(command, "last", "--type", "digest", code=2).stderr
    assert "passes the filters" not in me.run("check", "--type", "digest", code=None).stderr
    assert "passes the filters" in me.run("jobs", "--type", "other").stderr


def test_the_last_run_does_not_hide_a_later_failure_that_left_none(me, cron):
    me.store([good := run(HOUR)])
    fire(cron, HOUR)
    assert me.run("show", "last", "--type", "digest").stderr == ""
    fire(cron, 600, error=SCRIPT_ERROR)
    shown = me.run("show", "last", "--type", "digest")
    assert good["run_id"] in shown.stdout and "cron:digest failed without a run" in shown.stderr


def test_a_home_with_script_jobs_alone(me):
    write(me.home / "logs" / "agent.log", [])
    me.run("collect")
    cron = Cron(me.home)
    cron.job(ID, "backup", no_agent=True)
    fire(cron, HOUR / 2)
    assert headline(me) == "All jobs are well"
    fire(cron, 600, error=SCRIPT_ERROR)
    assert headline(me) == "1 job needs attention"


@pytest.mark.parametrize("has_job", [False, True])
def test_a_dead_collector_shows_on_the_panel_before_any_run_is_stored(me, has_job):
    write(me.home / "logs" / "agent.log", [])
    me.run("collect")
    if has_job:
        Cron(me.home).job(ID, "digest")
    os.utime(me.home / "eval" / "status.json", (NOW - DAY, NOW - DAY))
    assert headline(me) == "The collector needs attention"


def test_one_trouble_is_one_problem_and_is_told_once_whichever_source_is_first(me, cron):
    fire(cron, 2 * HOUR, error="RuntimeError: no provider")
    (first,) = problems(me, "--once")
    me.store([failed := run(2 * HOUR, **ended())])
    assert problems(me, "--once") == []
    (problem,) = problems(me)
    assert (problem["summary"], problem["command"]) == (
        "1 of 1 run ended badly",
        f"hermes-eval show {failed['run_id']}",
    )
    assert sum(mode["count"] for mode in me.json("failures")["modes"]) == 1
    cron.change(ID, name="renamed")
    fire(cron, HOUR, error="RuntimeError: no provider")
    (again,) = problems(me, "--once")
    assert (again["id"], again["summary"]) == (first["id"], "1 more run ended badly")


def test_a_weekly_job_that_failed_days_ago_is_a_problem_until_it_goes_well(me, cron):
    fire(cron, 5 * DAY, error="no")
    assert (found(me), found(me, "--since", "2h")) == ([("ended_badly", ID)], [])
    fire(cron, 4 * DAY)
    assert found(me) == []


def test_a_one_off_job_that_failed_and_was_removed_is_told(me, cron):
    fire(cron, HOUR, error=SCRIPT_ERROR)
    cron.remove(ID)
    assert found(me) == [("ended_badly", ID)]
    write(cron.folder / "output" / ID / "2026-03-14_09-30-00.md", ["# Cron Job: renew token=hunter2 (FAILED)"])
    (job,) = me.json("jobs")["jobs"]
    assert (job["state"], job["ok"], job["name"]) == ("removed", False, "renew token=<secret>")


def test_a_one_off_job_that_hermes_dropped_without_running_it_is_told(me, cron):
    note = ["# Cron job removed before firing (run time outside grace window)", "", f"- job id: {OTHER}", "- name: pay"]
    write(cron.folder / "output" / OTHER / "2026-03-14_09-30-00.md", note)
    write(cron.folder / "output" / os.fsdecode(b"\xff") / "no job.md", note)
    assert found(me, "--type", "cron:pay") == [("ended_badly", OTHER)]
    (problem,) = problems(me, "--once")
    assert (problem["job_id"], problem["name"], problem["kind"]) == (OTHER, "cron:pay", "ended_badly")
    assert "removed without running" in problem["detail"]
    assert problems(me, "--once") == []


@pytest.mark.parametrize("past_runs", [[], [3, 4], range(960, 980)], ids=["never ran", "ran twice", "dead for 40 days"])
def test_an_overdue_job_is_missing(me, cron, past_runs):
    me.store([record(), *(run(hours * HOUR) for hours in past_runs)])
    cron.change(ID, next_run_at=iso(NOW - (min(past_runs, default=2) - 1) * HOUR))
    assert found(me, "--once") == [("missing", ID)]
    assert found(me, "--once") == []
    assert [(job["ok"], job["result"]) for job in me.json("jobs")["jobs"]] == [(False, "missing")]
    assert headline(me) == "1 job needs attention"


@pytest.mark.parametrize(
    "change",
    [
        {"enabled": False, "state": "paused", "next_run_at": iso(NOW - 8 * HOUR)},
        {"enabled": False, "state": "completed", "next_run_at": None, "repeat": {"times": 10, "completed": 10}},
        {"next_run_at": iso(NOW + 2 * DAY)},
        None,
    ],
    ids=["paused", "finished", "weekend", "removed"],
)
def test_a_silence_that_the_schedule_explains_is_quiet(me, cron, change):
    me.store([run(hours * HOUR) for hours in range(9, 19)])
    if change:
        cron.change(ID, **change)
    else:
        cron.remove(ID)
    assert found(me) == []
    me.configure("hermes_stores: false")
    answer = me.json("check", code=1)
    assert [problem["kind"] for problem in answer["problems"]] == ["missing"]
    assert "learnt" in answer["problems"][0]["detail"]
    assert "hermes_stores: false" in answer["notes"][0]
    assert [(job["ok"], job["result"]) for job in me.json("jobs")["jobs"]] == [(False, "missing")]


def test_a_pause_settles_a_failure_unless_hermes_itself_paused_the_job(me, cron):
    fire(cron, 3 * DAY, error="nothing to run")
    cron.change(ID, enabled=False, state="paused")
    assert found(me) == []
    cron.change(ID, paused_reason="Auto-paused by scheduler: nothing to run")
    assert found(me) == [("ended_badly", ID)]


def test_a_job_with_no_next_run_is_missing(me, cron):
    cron.change(ID, state="error", next_run_at=None)
    assert found(me) == [("missing", ID)]


def test_a_script_that_does_not_wake_the_agent_is_no_absence(me, cron):
    me.store([run(hours * HOUR) for hours in range(9, 19)])
    for hours in range(18, 0, -1):
        fire(cron, hours * HOUR)
    assert found(me) == []


def test_a_long_run_is_no_alarm_until_it_hangs(me, cron):
    me.store([*(run(hours * HOUR) for hours in range(5, 12)), run(4 * HOUR, wall_s=None, **ended("unknown"))])
    cron.change(ID, next_run_at=iso(NOW - 3 * HOUR))
    fire(cron, 4 * HOUR, status="running")
    assert found(me) == []
    assert [(job["state"], job["ok"]) for job in me.json("jobs")["jobs"]] == [("running", None)]
    cron.job(OTHER, "hangs")
    fire(cron, DAY, OTHER, status="running")
    assert found(me) == [("missing", OTHER)]


@pytest.mark.parametrize(("is_running", "kinds"), [(True, []), (False, ["missing"])])
def test_without_the_stores_a_run_that_is_under_way_is_no_absence(me, is_running, kinds):
    log = Log(datetime.fromtimestamp(NOW - 11 * HOUR).isoformat())
    for number in range(8):
        log.run(f"cron_{ID}_20260302_0{number}0000", platform="cron").wait(HOUR)
    if is_running:
        log.start(session := f"cron_{ID}_20260302_080000", platform="cron")
        for _ in range(17):
            log.reply(session).tool(session, took=600)
    write(me.home / "logs" / "agent.log", log.lines)
    me.run("collect")
    assert [kind for kind, _ in found(me)] == kinds


def test_a_firing_that_a_restart_cut_off_is_told(me, cron):
    fire(cron, HOUR, status="unknown", error="Scheduler restarted")
    assert found(me) == [("ended_badly", ID)]


@pytest.mark.parametrize(("sources", "has_died"), [("builtin builtin", True), ("builtin direct", False)])
def test_a_firing_that_never_ended_has_died_once_the_scheduler_fires_again(me, cron, sources, has_died):
    for ago, source in zip((2 * HOUR, HOUR), sources.split(), strict=True):
        fire(cron, ago, status="running", source=source)
    details = [problem["detail"] for problem in problems(me)]
    assert details == ["Failed by the scheduler: its process died before it ended"] * has_died


@pytest.mark.parametrize("is_removed", [False, True])
def test_a_lost_delivery_of_a_script_is_known_after_its_booking_is_gone(me, cron, is_removed):
    cron.change(ID, no_agent=True)
    for hours in (3, 2, 1):
        fire(cron, hours * HOUR)
    if is_removed:
        cron.remove(ID)
    stamp = f"{datetime.fromtimestamp(NOW - 2 * HOUR + 68):%Y-%m-%d %H:%M:%S},000"
    lines = [f"{stamp} ERROR cron.scheduler: Job '{job}': delivery error: token=hunter2" for job in (OTHER, ID)]
    write(me.home / "logs" / "errors.log.1", lines)
    (problem,) = problems(me)
    assert (problem["job_id"], problem["summary"]) == (ID, "1 of 3 runs ended badly")
    assert problem["detail"].startswith("Not delivered: delivery error") and "hunter2" not in problem["detail"]


@pytest.mark.parametrize("has_executions", [True, False])
@pytest.mark.parametrize("results", [["failed"], ["good"], ["failed", "good"]], ids=["own", "none", "another job's"])
def test_a_failed_script_that_only_the_model_was_told_of(me, cron, results, has_executions):
    blocks = {
        "failed": f"## Script Error\nThe data-collection script failed. Report this.\n\n```\n{SCRIPT_ERROR}\n```\n",
        "good": "## Script Output\nThe following data was collected.\n\n```\n7\n```\n",
    }
    cron.change(ID, script="gather.sh")
    me.store([run(HOUR / 2)])
    fire(cron, HOUR / 2)
    if not has_executions:
        cron.executions.path.unlink()
    for ago, its_results in ((3 * HOUR, ["failed"]), (HOUR / 2 - 65, results)):
        name = f"{datetime.fromtimestamp(NOW - ago, UTC):%Y-%m-%d_%H-%M-%S}.md"
        write(cron.folder / "output" / ID / name, ["## Prompt", *map(blocks.get, its_results), "## Response", "Fine."])
    details = [problem["detail"] for problem in problems(me)]
    assert details == ["Script failed: exited with code 3: disk is full"] * (results == ["failed"])


@pytest.mark.parametrize(
    ("other", "kinds"), [({"status": "running"}, []), ({"took": 70}, []), ({"took": 1}, ["ended_badly"])]
)
def test_a_firing_that_gave_way_to_another_is_no_failure(me, cron, other, kinds):
    fire(cron, HOUR - 30, took=0, error="Fire claim lost; execution was not started.")
    cron.change(ID, last_run_at=None)
    fire(cron, HOUR, **other)
    assert [kind for kind, _ in found(me)] == kinds


def test_a_job_that_is_just_due_is_quiet(me, cron):
    cron.change(ID, next_run_at=iso(time.time() - 120))
    assert found(me) == []


def test_a_scheduler_that_has_stopped_or_whose_ticks_fail(me, cron):
    cron.heartbeat(time.time() - 1.5 * HOUR)
    assert "scheduler: stopped: no heartbeat for 1h" in me.text("check", code=1)
    assert headline(me) == "The scheduler needs attention"
    cron.heartbeat(f"{time.time()} 4242", success=NOW - HOUR)
    assert "every tick has failed" in me.text("check", code=1)
    cron.change(ID, enabled=False)
    assert found(me) == []


def test_a_renamed_job_keeps_its_history_and_namesakes_stay_apart(me, cron):
    cron.job(OTHER, "digest")
    old = [run(hours * HOUR, name="old name") for hours in range(9, 19)]
    me.store([*old, run(HOUR, **ended()), run(HOUR / 2, OTHER)])
    (problem,) = problems(me)
    assert (problem["job_id"], problem["ongoing"], problem["name"]) == (ID, True, f"cron:digest [{ID}]")
    assert {job["id"]: job["ok"] for job in me.json("jobs")["jobs"]} == {ID: False, OTHER: True}
    rows = me.json("report")["agent_types"]
    assert [(row["agent_type"], row["job_id"], row["runs"]) for row in rows] == [
        ("cron:digest", ID, 11),
        ("cron:digest", OTHER, 1),
    ]


def test_a_host_name_that_changed_and_changed_back(me):
    me.store([run(hours * HOUR, host="b" if 10 <= hours < 16 else "a") for hours in range(1, 24)])
    assert found(me) == []


def test_a_run_in_the_future_is_named_and_hides_nothing(me):
    me.store([*(run(hours * HOUR) for hours in range(10, 19)), run(9 * HOUR, **ended()), run(-30 * DAY)])
    assert [(problem["kind"], problem["ongoing"]) for problem in problems(me)] == [
        ("missing", True),
        ("clock", True),
    ]
    assert "1 run dated in the future" in me.text("check", code=1)
    assert [job["ok"] for job in me.json("jobs")["jobs"]] == [False]


def test_a_firing_in_the_future_hides_neither_an_old_failure_nor_an_overdue_job(me, cron):
    fire(cron, -20 * DAY)
    fire(cron, 2 * DAY, error="no")
    cron.job(OTHER, "overdue", next_run_at=iso(NOW - DAY))
    fire(cron, -20 * DAY, OTHER, status="running")
    assert found(me) == [("missing", OTHER), ("ended_badly", ID), ("clock", None)]


@pytest.mark.parametrize(("hours", "words"), [(2, "2h too late"), (-9, "9h too early"), (5.5, "5h 30m too late")])
def test_a_log_read_in_the_wrong_zone_is_named_and_counts_nothing_twice(me, cron, hours, words):
    runs = []
    for ago in range(20 * HOUR, 0, -HOUR):
        failure = ended() if ago == 20 * HOUR else {}
        runs.append(run(ago, started_at=iso(NOW - ago + hours * HOUR), **failure))
        fire(cron, ago, error="no" if failure else None)
    me.store(runs)
    failed, clock = problems(me)
    assert failed["summary"] == "1 of 20 runs ended badly"
    assert clock["summary"] == f"read in the wrong time zone: runs are dated {words}"


@pytest.mark.parametrize(("blocked", "is_problem"), [([True, True], True), ([True, False], False), ([False], False)])
def test_a_run_whose_terminal_calls_were_all_denied(me, cron, blocked, is_problem):
    me.store([denied := run(HOUR / 2)])
    fire(cron, HOUR / 2)
    call = {"ts": iso(NOW - HOUR / 2 + 5), "session_id": denied["session_id"], "tool": "terminal", "decision": "deny"}
    write(me.home / "tool-policy" / "decisions.jsonl", [call | {"blocked": each} for each in blocked])
    assert [problem["detail"] for problem in problems(me)] == ["The policy denied every terminal call"] * is_problem
    assert me.json("jobs")["jobs"][0]["ok"] is not is_problem
    assert me.json("report")["total"]["ended_badly"] == len(me.json("runs", "--failed")) == is_problem
    assert (me.json("show", "last")["result"] != "ok") is is_problem


def test_a_limit_that_denied_a_tool_is_named_without_the_advice_to_the_model(me, cron):
    error = {"source": "limit", "tool": "todo", "text": "[tool-policy] Rule limits.tokens denies this todo call. The"}
    me.store([run(HOUR / 2) | {"failed": True, "failed_reasons": ["over_limit"], "errors": [error]}])
    fire(cron, HOUR / 2)
    assert [problem["detail"] for problem in problems(me)] == ["Stopped by a limit of the policy: tokens"]


@pytest.mark.parametrize("blocked", [True, False])
@pytest.mark.parametrize("in_subagent", [False, True])
def test_a_limit_that_only_the_decision_log_shows(me, cron, blocked, in_subagent):
    me.store([stopped := run(HOUR / 2)])
    fire(cron, HOUR / 2)
    call = {"ts": iso(NOW - HOUR / 2 + 5), "session_id": stopped["session_id"], "tool": "terminal", "run": "r1"}
    refusal = call | {"decision": "deny", "rule": "limits.api_calls", "blocked": blocked}
    if in_subagent:
        refusal["session_id"] = "child"
    write(me.home / "tool-policy" / "decisions.jsonl", [call, call | {"tool": "delegate_task"}, refusal])
    assert [problem["detail"] for problem in problems(me)] == ["Stopped by a limit of the policy: api_calls"] * blocked
    assert me.json("jobs")["jobs"][0]["ok"] is not blocked
    assert me.json("report")["total"]["ended_badly"] == len(me.json("runs", "--failed")) == blocked


@pytest.mark.parametrize("name", ["cron/jobs.json", "cron/executions.db", "cron/ticker_heartbeat", "kanban.db"])
@pytest.mark.parametrize("content", [b"\xff{ not what it should be" * 40, b'{"jobs": 7}', b"[1]", None])
def test_a_broken_store_is_named_and_the_rest_stands(me, cron, name, content):
    me.store([run(HOUR, **ended())])
    (me.home / name).unlink(missing_ok=True)
    if content is None:
        (me.home / name).mkdir()
    else:
        (me.home / name).write_bytes(content)
    assert [(problem["kind"], problem["name"]) for problem in problems(me)] == [
        ("ended_badly", "cron:digest"),
        ("store", name),
    ]
    for command in ("jobs", "report", "failures", "export prometheus"):
        assert name in me.run(*command.split()).stderr


def test_a_broken_config_is_named_and_keeps_the_stores_unread(me, cron):
    fire(cron, HOUR, error=SCRIPT_ERROR)
    me.configure("hermes_stores: perhaps")
    assert [(problem["kind"], problem["name"]) for problem in problems(me)] == [("store", "eval/config.yaml")]


def test_fields_of_any_type_give_no_traceback(me, cron):
    for odd in (None, 7, [], {"a": 1}, "\ud800"):
        cron.change(ID, **dict.fromkeys(set(cron.jobs[ID]) - {"id"}, odd))
        assert [job["id"] for job in me.json("jobs")["jobs"]] == [ID]


def test_text_from_the_stores_is_masked_and_stays_text(me, cron):
    cron.change(ID, name=f"{HOSTILE} token=hunter2", no_agent=True)
    fire(cron, HOUR, error=f"{SCRIPT_ERROR} MYSQL_PWD=hunter2 \x1b[2J")
    for command in ("jobs", "jobs --json", "check", "report", "failures", "panel --out -", "export prometheus"):
        output = me.run(*command.split(), code=None).output
        assert "secret" in output
        assert "hunter2" not in output and "\x1b" not in output
    assert "<img" not in me.text("panel", "--out", "-")


def test_filters_apply_to_what_only_the_stores_know(me, cron, tmp_path):
    ops = Cron(me.home / "profiles" / "ops")
    ops.job(OTHER, "backup", no_agent=True)
    fire(ops, HOUR, OTHER, error=SCRIPT_ERROR)
    assert found(me) == found(me, "-p", "ops") == found(me, "--type", "backup") == [("ended_badly", OTHER)]
    assert found(me, "--store", me.file) == [("ended_badly", OTHER)]
    assert found(me, "-p", "default") == found(me, "--type", "digest") == found(me, "--model", "local") == []
    assert found(me, "--until", "2h") == found(me, "--store", write(tmp_path / "web2.jsonl", [record()])) == []


def test_jobs_json_as_an_editor_saves_it(me, cron):
    expected = me.json("jobs")
    for encoding in ("utf-8-sig", "utf-16"):
        (cron.folder / "jobs.json").write_text(json.dumps(list(cron.jobs.values())), encoding)
        assert me.json("jobs") == expected
