"""The five figures against their levels."""

import json
import re
import shutil

import pytest

from tests.answers.stores import DAY, HOUR, ended
from tests.support.programs import ROOT
from tests.support.schemas import validate

from .test_gates import problems, suite_ran


def level(me, name, *flags):
    [found] = [one for one in me.json("report", *flags)["levels"] if one["name"].startswith(name)]
    return found["value"], found["status"]


def test_without_data_nothing_is_measured(me, tmp_path):
    suite_ran(me, changes={"experiment": ["soul"]}, regression=0, holdout=0, capability=0)
    levels = me.json("report")["levels"]
    assert [(one["value"], one["status"]) for one in levels] == [(None, "not_measured")] * 5
    defaults = [(0.95, 0.9), (0.9, 0.8), (None, 0.5), (24 * HOUR, 48 * HOUR), (0.1, 0.2)]
    assert [(one["target"], one["alert"]) for one in levels] == defaults
    assert re.search(r"Regression pass rate +- +95% or more +under 90% +not measured", me.text("report", "--all"))
    me.run("panel", "--out", tmp_path / "panel.html")
    assert "Levels" not in (tmp_path / "panel.html").read_text()
    assert problems(me) == []


@pytest.mark.parametrize(("rate", "status"), [(0.95, "on_target"), (0.9, "off_target"), (0.89, "alert")])
def test_a_pass_rate_at_its_levels_is_at_most_one_problem(me, rate, status):
    suite_ran(me, regression=rate, holdout=1)
    assert (level(me, "regression"), level(me, "holdout")) == ((rate, status), (1, "on_target"))
    assert problems(me) == ["nightly gate: failed"] * (status == "alert")


def test_the_worst_suite_is_shown_and_a_holdout_outlasts_runs_without_it(me):
    suite_ran(me, regression=0.92, holdout=0.93), suite_ran(me, regression=0.94)
    suite_ran(me, changes={"name": "other"})
    assert (level(me, "regression"), level(me, "holdout")) == ((0.94, "off_target"), (0.93, "on_target"))


def test_a_report_of_the_release_gives_its_rate(me):
    shutil.copytree(ROOT / "tests/released/v1/suites", me.home / "eval", dirs_exist_ok=True)
    me.now = max(me.now, 1_800_000_000)
    me.configure("gates: {notes: 1d}")
    assert level(me, "regression") == (0.5, "alert")
    assert problems(me, "--ignore", "missing") == ["notes gate: failed"]


@pytest.mark.parametrize(
    ("rates", "status"),
    [
        ([0.6], "pending"),
        ([0.2, 0.3], "off_target"),
        ([0.2, 0.3, 0.4], "alert"),
        ([0.2, 0.3, 0.5], "on_target"),
        ([0.7, 0.7, 0.7], "off_target"),
        ([1, 1], "on_target"),
    ],
)
def test_capability_should_rise_and_is_an_alert_after_three_runs(me, rates, status):
    for rate in rates:
        suite_ran(me, capability=rate)
    assert level(me, "capability") == (rates[-1], status)
    assert problems(me) == ["nightly gate: capability pass rate 40%, which is under 50%"] * (status == "alert")


def test_the_pass_rate_of_a_suite_that_is_run_by_hand_is_no_alert(me):
    for _ in range(3):
        suite_ran(me, capability=0.2, changes={"scheduled": False})
    assert (level(me, "capability"), problems(me), me.notify()) == ((0.2, "off_target"), [], "")
    me.configure("gates: {nightly: 1d}")
    assert level(me, "capability") == (0.2, "alert")
    assert problems(me) == ["nightly gate: capability pass rate 20%, which is under 50%"]


def test_an_alert_level_is_told_once_and_recovers_only_when_the_figure_does(me):
    me.configure("levels: {regression_pass_rate: {target: 99%, alert: 0.97}}")
    suite_ran(me, regression=0.96)
    assert "nightly gate: regression pass rate 96%, which is under 97%" in me.notify()
    assert me.notify() == ""
    suite_ran(me, regression=0.5)
    message = me.notify()
    assert "nightly gate: failed" in message and "ecovered" not in message
    suite_ran(me, regression=0.98)
    assert me.notify().count("Recovered: nightly gate") == 1


def test_the_time_to_tell_is_to_the_first_delivery(me):
    me.notify()
    assert level(me, "time") == (None, "not_measured")
    me.failed(), me.wait(500), me.notify()
    me.wait(DAY)
    assert "Reminder" in me.notify()
    me.ran(), me.notify()
    assert level(me, "time") == (pytest.approx(600, abs=0.1), "on_target")
    validate("told", json.loads((me.home / "eval" / "notify-state.json").read_text()))
    assert level(me, "time", "--type", "cli") == (None, "not_measured")


@pytest.mark.parametrize("notifier", ["cannot send", "has stopped"])
def test_a_failure_that_was_never_told_counts_with_its_wait(me, notifier):
    me.failed(), me.notify(), me.ran(), me.notify()
    me.failed(), me.ran()
    if notifier == "cannot send":
        me.notify_in_vain()
    assert level(me, "time") == (pytest.approx(200, abs=0.1), "pending")
    me.wait(10 * DAY)
    assert level(me, "time") == (pytest.approx(10 * DAY + 200, abs=0.1), "alert")
    assert problems(me) == []
    me.configure("levels: {time_to_tell: {check: true}}")
    assert problems(me) == ["time to tell: 10d, which is over 2d"]


def test_a_muted_failure_does_not_wait(me):
    me.notify(), me.run("mute", "digest", "--for", "5d"), me.failed()
    assert level(me, "time") == (None, "not_measured")


def test_modes_that_recur_are_those_of_failures_and_fail_check_only_if_asked(me):
    me.ran(ago=3 * DAY, **ended("interrupted")), me.ran(ago=2 * DAY, **ended())
    assert level(me, "recurrence") == (None, "not_measured")
    me.ran(ago=20 * DAY)
    assert level(me, "recurrence") == (0, "on_target")
    me.ran(ago=19 * DAY, **ended())
    assert level(me, "recurrence") == (me.json("failures", "--since", "7d")["recurrence_rate"], "alert")
    assert problems(me) == []
    me.configure("levels: {Recurrence-Rate: {check: yes}}")
    assert problems(me) == ["recurrence rate: 50%, which is over 20%"]


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("regresion_pass_rate: {}", "regression_pass_rate"),
        ("holdout_pass_rate: {alert: 80}", "write it like 90% or 0.9"),
        ("holdout_pass_rate: {alert: nan}", "is not a share"),
        ("holdout_pass_rate: {target: 70%}", "`alert` (80%) must not be above `target` (70%)"),
        ("time_to_tell: {alert: 48}", "is not a length of time"),
        ("time_to_tell: {alert: 1h}", "must not be below"),
        ("recurrence_rate: {target: rising}", "is not a share"),
        ("recurrence_rate: {runs: 2}", "unknown key"),
    ],
)
def test_a_mistake_in_the_levels_is_named(me, written, message):
    me.configure(f"levels:\n  {written}")
    assert message in me.refused("report")
