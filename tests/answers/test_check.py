import json
import os
import shutil
import time
from datetime import datetime

import pytest

from hermes_eval.status.rhythm import is_planned_pause, lateness
from hermes_eval.store import Selection, load
from hermes_tool_policy.common.homes import Home
from tests.support.programs import ROOT
from tests.support.schemas import validate

from .stores import DAY, HOUR, NOW, TOOL_ERRORS, ended, record, write

CRON = {"agent_type": "cron:digest", "platform": "cron"}
FIVEFOLD = {"input_tokens": 50_000, "regressions": [{"metric": "input_tokens", "value": 50_000, "median": 10_000}]}


def kinds(me, *args):
    return [problem["kind"] for problem in me.json("check", *args, code=None)["problems"]]


def test_silent_when_well(me):
    old, review = record(3 * DAY, **ended()), record(agent_type="review", **ended())
    me.store([old, review, "{torn", *(record(hour * HOUR, **CRON) for hour in range(1, 9))])
    assert me.run("check").output == ""
    assert kinds(me, "--since", "4d") == kinds(me, "--include-reviews") == ["ended_badly"]


def test_each_kind_of_flagged_run_is_told_apart_with_its_beginning(me):
    streak = [record(ago, agent_type="kanban", **ended()) for ago in (3 * DAY, 2 * DAY, HOUR)]
    me.store([record(4 * DAY, agent_type="kanban"), *streak, record(**TOOL_ERRORS), record(**CRON | FIVEFOLD)])
    me.configure("tool_errors_allowed: 0")
    text = me.text("check", code=1)
    assert f"kanban: 1 of 1 run ended badly, since {datetime.fromtimestamp(NOW - 3 * DAY):%F %H:%M}" in text
    assert "cli: 1 of 1 run finished with tool errors" in text
    assert "50,000 against a median of 10,000" in text
    assert kinds(me, "--ignore", "tool_errors") == ["ended_badly", "regressions"]


def test_once_tells_each_thing_once_and_misses_nothing(me):
    runs = [record(**ended()), *(record(hour * HOUR, **CRON) for hour in range(9, 19))]
    me.store(runs)
    assert kinds(me, "--once") == ["missing", "ended_badly"]
    assert me.run("check", "--once").output == ""
    assert kinds(me) == kinds(me, "--state", me.home / "other.json") == ["missing", "ended_badly"]

    state = me.home / "eval" / "check-state.json"
    validate("told", saved := json.loads(state.read_text()))
    state.write_text(json.dumps(saved | {"last_pass": NOW - 5 * DAY}))
    me.store([*runs, late := record(4 * DAY, **ended())])
    (problem,) = me.json("check", "--once", code=1)["problems"]
    assert (problem["samples"], problem["summary"]) == ([late["run_id"]], "1 more run ended badly")
    assert kinds(me, "--once") == []

    state.write_text("{")
    assert "damaged" in me.run("check", "--once", code=1).stderr


def test_what_the_release_has_told_is_not_told_again(me, monkeypatch):
    shutil.copytree(ROOT / "tests" / "released" / "v1" / "check", me.home / "eval")
    state = me.home / "eval" / "check-state.json"
    released = json.loads(state.read_text())
    later = released["last_check"] + 900
    monkeypatch.setattr(time, "time", lambda: later)
    me.configure("tool_errors_allowed: 0")
    assert kinds(me) == ["collector", "missing", "tool_errors"]
    assert me.run("check", "--once").output == ""
    validate("told", saved := json.loads(state.read_text()))
    assert (saved["last_pass"], saved["keys"].keys()) == (later, released["told"].keys())


def test_a_stalled_collector_is_told_and_makes_no_job_missing(me):
    write(me.home / "logs" / "agent.log", [])
    me.run("collect")
    assert me.run("check").output == ""
    me.store([record(hour * HOUR, **CRON) for hour in range(9, 19)])
    assert kinds(me) == ["missing"]
    os.utime(me.home / "eval" / "status.json", (time.time() - 8.5 * HOUR,) * 2)
    assert kinds(me) == ["collector"]
    assert "stalled: no pass for 8h" in me.text("check", "--once", code=1)
    assert kinds(me, "--once") == []


def test_a_log_that_grows_while_the_store_does_not(me):
    me.store([record(5 * HOUR)])
    os.utime(me.file, (NOW - 5 * HOUR,) * 2)
    assert kinds(me) == []
    write(me.home / "logs" / "agent.log", ["more"])
    assert kinds(me) == ["collector"]


def test_records_that_cannot_be_read_are_not_taken_for_health(me):
    me.store([record(), record(schema=2)])
    assert "schema 2" in me.text("check", code=1)


def test_a_job_that_stopped_on_one_of_two_hosts(me):
    both = [record(hour * HOUR, host=host, **CRON) for host, last in (("a", 1), ("b", 9)) for hour in range(last, 20)]
    me.store(both)
    assert "on b" in me.text("check", code=1)
    me.store([run for run in both if run["host"] == "b"] + [record(host="c", **CRON)])
    assert kinds(me) == []  # it moved


def at(day, hour):
    return datetime(2026, 6, day, hour).timestamp()  # the 1st is a Monday


WEEKDAYS = [day for day in range(1, 20) if day % 7 not in (6, 0)]
OFFICE_HOURS = [at(day, hour) for day in WEEKDAYS for hour in range(9, 18)]


@pytest.mark.parametrize(
    ("starts", "quiet_until", "missing_at"),
    [
        ([at(1, hour) for hour in range(10)], at(1, 10), at(1, 11)),
        ([at(day, 7) for day in range(1, 6)], at(6, 12), at(6, 21)),
        ([at(day, 7) for day in (1, 2, 3, 9, 10, 11, 12)], at(13, 12), at(13, 21)),
        ([at(day, 9) for day in WEEKDAYS], at(22, 10), at(22, 23)),
        ([at(day, hour) for day in range(1, 9) for hour in (9, 17)], at(9, 10), at(9, 23)),
        (OFFICE_HOURS, at(22, 9), at(22, 11)),
        (OFFICE_HOURS[:-9], at(19, 9), at(19, 11)),
        (OFFICE_HOURS[:-5], at(19, 13), at(19, 15)),
    ],
    ids=["hourly", "daily", "after an outage", "weekdays", "twice a day", "weekend", "night", "midday"],
)
def test_a_job_is_missing_only_when_its_schedule_does_not_explain_the_silence(me, starts, quiet_until, missing_at):
    me.store([record(at=start, **CRON) for start in starts])
    runs = load(Selection(Home(me.home))).runs

    def overdue(runs, now):
        late = lateness(runs, now)
        return late and not is_planned_pause(starts, *late)

    assert not any(overdue(runs, now) for now in range(int(starts[-1]), int(quiet_until) + 1, 600))
    assert overdue(runs, missing_at)
    assert overdue(runs, missing_at + 400 * DAY)


def test_work_that_people_start_is_never_missing(me):
    chats = [
        record(hour * HOUR, agent_type=name, platform=name) for hour in range(9, 19) for name in ("cli", "telegram")
    ]
    me.store(chats + [record(hour**2 * HOUR, agent_type="briefs") for hour in range(9, 19)])
    assert kinds(me) == []
    me.store([record(hour * HOUR, agent_type="briefs") for hour in range(9, 19)])
    assert kinds(me) == ["missing"]
