"""A failed or overdue suite gate, in `check`, on the panel and in alerts."""

import json
import os
import shutil

import pytest

from hermes_eval.timers import tasks, units
from hermes_tool_policy.common.homes import Home
from tests.answers.stores import DAY, HOUR, stamp, write
from tests.suites.helpers import probe, report_of, run_eval
from tests.support.programs import ROOT

RECOVERED = "Recovered: nightly gate\n"


def suite_ran(me, ago=0, released=False, changes=(), **rates):
    """Add a run of the suite `nightly`, with the pass rate of each kind of task. Capability never fails."""
    groups = {}
    for kind, rate in (rates or {"regression": 1}).items():
        passed = rate >= 0.9 or kind == "capability"
        groups[kind] = {"passes": round(rate * 100), "graded": 100, "pass_rate": rate, "passed": passed}
    line = {"ts": stamp(me.now - ago), "name": "nightly", "model": "local", "holdout": "holdout" in groups}
    line["gate_passed"] = all(group["passed"] for group in groups.values())
    if not released:
        line |= {"profile": "default", "experiment": [], "groups": groups, "scheduled": True}
    with (me.home / "eval" / "suites.jsonl").open("a") as file:
        print(json.dumps(line | dict(changes)), file=file)
    if not ago:
        me.wait(60)


def problems(me, *flags):
    return [f"{one['name']}: {one['summary']}" for one in me.json("check", *flags, code=None)["problems"]]


@pytest.mark.slow
def test_a_real_run_fails_the_gate_and_only_a_real_whole_run_mends_it(me, tmp_path, monkeypatch):
    monkeypatch.undo()  # the suite runs in a process of its own, by the real clock
    report_of(tmp_path, [probe("a", "false"), probe("b")], code=1)
    assert (problems(me), me.notify()) == ([], "")  # by hand
    report_of(tmp_path, [probe("a", "false"), probe("b")], "--standalone", code=1)
    [problem] = me.json("check", code=1)["problems"]
    assert (problem["kind"], problem["name"]) == ("gate", "e gate")
    assert problem["detail"].endswith("regression: 1 of 2 trials passed (50.0%), and 95% must; did not pass: a")
    assert "Eval suite trials" in me.text(*problem["command"].split()[1:])
    me.run("panel", "--out", tmp_path / "panel.html")
    assert "<h1>The e gate needs attention</h1>" in (tmp_path / "panel.html").read_text()
    assert "e gate: failed, since" in me.notify()
    good = [probe("a"), probe("b")]
    report_of(tmp_path, good, "--soul", write(tmp_path / "soul.md", ["Be brief."]))
    report_of(tmp_path, good, "--task", "a")
    assert (problems(me), me.notify()) == (["e gate: failed"], "")
    report_of(tmp_path, good)
    report_of(tmp_path, [probe("a", "false")], "--soul", tmp_path / "soul.md", code=1)
    report_of(tmp_path, [probe("a", "false"), probe("b")], "--task", "a", code=1)
    assert problems(me) == []
    assert me.notify().endswith("Recovered: e gate\n")
    assert me.notify() == ""


@pytest.mark.parametrize(("unit", "expected"), [("mine.timer", ["e gate: failed"]), ("mine.path", [])])
def test_a_timer_of_the_users_own_makes_a_suite_scheduled(me, tmp_path, monkeypatch, unit, expected):
    monkeypatch.undo()
    write(tmp_path / "evals/e.json", [{"tasks": [probe("a", "false")]}])
    run_eval(tmp_path, code=1, env={"TRIGGER_UNIT": unit})
    assert problems(me) == expected


@pytest.mark.parametrize("how", [{"released": True}, {"changes": {"scheduled": False}}])
def test_runs_that_do_not_say_that_they_are_scheduled_alert_only_if_they_are_regular(me, how):
    for days in (3, 2, 1):
        suite_ran(me, ago=days * DAY, regression=0.5, **how)
    assert (problems(me), me.notify()) == ([], "")
    suite_ran(me, regression=0.5, **how)
    assert problems(me) == ["nightly gate: failed"]


def test_a_gate_that_keeps_failing_is_told_once_and_does_not_grow_old(me):
    suite_ran(me, regression=0.5)
    assert "nightly gate: failed" in me.notify()
    assert problems(me, "--once")
    suite_ran(me, regression=0.4)
    assert (me.notify(), problems(me, "--once")) == ("", [])
    me.wait(100 * DAY)
    assert problems(me) == ["nightly gate: failed"]
    assert problems(me, "--ignore", "gate") == problems(me, "--type", "digest") == []
    me.configure("gates: {Nightly: off}")
    assert (problems(me), me.notify()) == ([], "")


def test_a_new_live_model_mends_it_and_another_profile_does_not(me):
    (me.home / "profiles" / "docs").mkdir(parents=True)
    suite_ran(me, regression=0.5)
    suite_ran(me, changes={"profile": "docs"})
    assert (problems(me), problems(me, "-p", "docs")) == (["nightly gate: failed"], [])
    suite_ran(me, changes={"model": "newer"})
    assert problems(me) == []


@pytest.mark.slow
def test_an_eval_does_not_mend_a_suite_of_the_same_name(me, tmp_path, monkeypatch):
    monkeypatch.undo()
    write(tmp_path / "evals/more.json", [{"tasks": [probe("b", "false")]}])
    write(tmp_path / "evals/suites/daily.yaml", ["name: e", "evals: [e, more]"])
    report_of(tmp_path, [probe("a")], "--suite", "daily", "--standalone", code=1)
    assert report_of(tmp_path, [probe("a")])["eval_name"] == "e"
    assert problems(me) == ["e gate: failed"]
    assert [row["name"] for row in me.json("report")["suites"]] == ["e", "e (eval)"]
    write(tmp_path / "evals/suites/daily.yaml", ["name: e", "evals: [e]"])
    write(tmp_path / "evals/suites/broken.yaml", ["evals: ["])
    report_of(tmp_path, [probe("a")])
    assert problems(me) == []


def test_a_deleted_profile_has_no_gate(me):
    (me.home / "profiles" / "docs").mkdir(parents=True)
    suite_ran(me, regression=0.5, changes={"profile": "docs"}), suite_ran(me)
    assert len(problems(me)) == 1
    (me.home / "profiles" / "docs").rmdir()
    assert (problems(me), me.json("report")["levels"][0]["value"]) == ([], 1)


@pytest.mark.parametrize("line", ['{"schema": 1, "name": "nightly", "gate_pa', '{"schema": 2}'])
def test_a_latest_result_that_cannot_be_read_is_no_calm(me, line):
    suite_ran(me)
    with (me.home / "eval" / "suites.jsonl").open("a") as file:
        print(line, file=file)
    assert problems(me) == ["eval/suites.jsonl: its latest line cannot be read, and may be of a failed gate"]
    assert "suites.jsonl" in me.notify()
    suite_ran(me)
    assert problems(me) == []
    assert "Recovered" in me.notify()


def test_only_holdout_tasks_mend_holdout_tasks(me):
    suite_ran(me, regression=0.5, holdout=0.5)
    assert problems(me) == ["nightly gate: failed"]
    me.notify(), suite_ran(me)
    assert (problems(me), me.notify()) == (["nightly gate: failed on its holdout tasks"], "")
    suite_ran(me, regression=1, holdout=1)
    assert RECOVERED in me.notify()
    suite_ran(me, regression=0.5, holdout=0.9), suite_ran(me)
    assert problems(me) == []


@pytest.mark.parametrize(
    ("more", "less", "summary"),
    [
        ({"copied": True}, {}, "failed with --like-profile"),
        ({"copied": True}, {"profile": None}, "failed with --like-profile"),
        ({}, {"profile": None}, "failed with the profile's SOUL"),
    ],
)
def test_a_run_with_less_of_the_profile_mends_nothing(me, more, less, summary):
    suite_ran(me, regression=0.5, changes=more)
    assert "nightly gate: failed" in me.notify()
    suite_ran(me, changes=less)
    assert (problems(me), me.notify()) == ([f"nightly gate: {summary}"], "")
    suite_ran(me, regression=0.5, changes=less), suite_ran(me, changes=more)
    assert problems(me) == []
    assert RECOVERED in me.notify()


def test_what_the_release_wrote_counts(me):
    shutil.copytree(ROOT / "tests/released/v1/suites", me.home / "eval", dirs_exist_ok=True)
    me.now = max(me.now, 1_800_000_000)
    assert problems(me, "--ignore", "missing") == []
    me.configure("gates: {notes: 1d}")
    [problem] = me.json("check", "--ignore", "missing", code=1)["problems"]
    assert problem["detail"].endswith("1 of 2 trials passed (50.0%), and 95% must; did not pass: nosy")


@pytest.mark.parametrize(("soul", "is_live"), [("SOUL.md", True), ("profiles/a/SOUL.md", True), ("new/SOUL.md", False)])
def test_a_released_line_with_another_soul_or_model_is_an_experiment(me, soul, is_live):
    write(me.home / "config.yaml", ["model: {default: local}"])
    me.configure("gates: {nightly: 1d}")
    report = write(me.home / "eval" / "reports" / "r.json", [{"soul": str(me.home / soul)}])
    suite_ran(me, released=True, regression=0)
    suite_ran(me, released=True, changes={"model": "other"})
    assert problems(me) == ["nightly gate: failed"]
    suite_ran(me, released=True, changes={"report": str(report)})
    assert (problems(me) == []) == is_live


def test_a_rhythm_that_stops_is_overdue_until_the_gate_passes(me):
    for days in (4, 3, 2, 1):
        suite_ran(me, ago=days * DAY)
    assert problems(me) == []
    me.wait(DAY)
    suite_ran(me, ago=1, changes={"experiment": ["model"]})
    assert "nightly gate: overdue by 24h" in me.notify()
    me.wait(40 * DAY)
    assert (problems(me), me.notify()) == ([], "")
    suite_ran(me, regression=0)
    assert "nightly gate: failed" in me.notify()
    suite_ran(me)
    assert me.notify().count(RECOVERED) == 1


@pytest.mark.parametrize("hours", [[100], [100, 99.9, 99.8, 99.7, 99.6], [400, 330, 300, 190, 150]])
def test_runs_by_hand_set_no_rhythm(me, hours):
    for ago in hours:
        suite_ran(me, ago=ago * HOUR)
    assert problems(me) == []


def test_config_says_how_often(me):
    me.configure("gates: {nightly: 2h}")
    assert problems(me) == ["nightly gate: overdue"]
    suite_ran(me, ago=4 * HOUR)
    assert problems(me) == ["nightly gate: overdue by 2h"]
    suite_ran(me, ago=2.5 * HOUR)
    assert problems(me) == []
    me.configure("gates: {nightly: often}")
    assert "'often' is not a length of time" in me.json("check", code=1)["problems"][0]["summary"]


def test_an_installed_gate_that_never_runs_is_overdue(me, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    evals = tmp_path / "my 100% $evals"
    write(evals / "suites" / "daily.yaml", ["name: nightly", "evals: [e]"])
    gate = tasks.gate_task(Home(me.home), tasks.Gate("daily", evals, evals, None))
    enabled = {"timers.target.wants/hermes-eval-gate.timer": ""}
    for name, text in (units.unit_files(Home(me.home), False, gate) | enabled).items():
        os.utime(write(tmp_path / "config/systemd/user" / name, [text]), (me.now, me.now))
    assert problems(me) == []
    me.wait(2 * DAY)
    [problem] = me.json("check", code=1)["problems"]
    assert problem["name"] == "nightly gate" and problem["detail"].endswith("it has never run")
    assert problem["command"] == "journalctl --user -u hermes-eval-gate.service"
    suite_ran(me)
    assert problems(me) == []
