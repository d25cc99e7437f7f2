"""What chance is allowed against a baseline, what is shown beside it, and pinned models."""

import json
import math

import pytest

from benchmarks.gates import ALL_DROP, ONE_DROPS, USUAL, failure_rate
from hermes_eval.suites import chance
from hermes_eval.suites.baseline import read_baseline
from hermes_eval.suites.results import Tally

from .helpers import probe, report_of, run_eval, task, write

pytestmark = pytest.mark.slow

URL = "http://127.0.0.1:9/v1"  # never called: the runs that name it stop first


def test_an_unchanged_rerun_passes_and_a_drop_is_caught():
    assert failure_rate(USUAL, USUAL, trials=5, reruns=200) <= 0.05
    assert failure_rate(USUAL, ALL_DROP, trials=5, reruns=100) >= 0.95
    assert failure_rate(USUAL, ONE_DROPS, trials=20, reruns=40) >= 0.7


@pytest.mark.parametrize("rate", [0.2, 0.5, 0.85])
def test_the_exact_chance_of_a_false_alarm_is_within_its_limit(rate):
    runs = [(Tally(passes, 5), math.comb(5, passes) * rate**passes * (1 - rate) ** (5 - passes)) for passes in range(6)]
    pairs = [((before, after), one * other) for before, one in runs for after, other in runs]
    alarms = 0
    for first, first_chance in pairs:
        for second, second_chance in pairs:
            if chance.dropped_together([first, second]) or any(chance.dropped_alone([first, second])):
                alarms += first_chance * second_chance
    assert 0 < alarms <= 0.05


def baseline(folder, **passes):
    results = [{"task_id": name, "passed": count == 5, "passes": count, "graded": 5} for name, count in passes.items()]
    return ["--baseline", write(folder, "old.json", {"results": results}), "--no-retry", "--min-pass-rate", 0]


@pytest.mark.parametrize(("kind", "code"), [("capability", 0), ("stress", 0), ("regression", 1)])
def test_one_failed_trial_counts_only_for_regression(tmp_path, kind, code):
    fails_once = probe("a", f"test -e {tmp_path}/ran || {{ touch {tmp_path}/ran; false; }}", kind=kind)
    gate = report_of(tmp_path, [fails_once], *baseline(tmp_path, a=5), "--trials", 5, code=code)["gate"]
    assert gate["baseline"]["within_chance"] == ([] if code else ["a"])
    assert gate["groups"][kind]["passed"] is (code == 0)


def test_a_task_that_collapses_is_caught_although_others_improve(tmp_path):
    tasks = [probe("a", "false"), probe("b"), probe("c")]
    flags = [*baseline(tmp_path, a=5, b=2, c=2), "--trials", 5]
    gate = report_of(tmp_path, tasks, *flags, kind="capability", code=1)["gate"]
    assert gate["reasons"] == ["the pass rate dropped from the baseline's 100.0% to 0.0%, beyond chance: a"]


def test_the_summary_has_both_runs_and_says_when_trials_are_too_few(tmp_path):
    write(tmp_path, "evals/e.json", {"kind": "capability", "tasks": [probe("a", "false")]})
    lines = [" ".join(line.split()) for line in run_eval(tmp_path, *baseline(tmp_path, a=5)).stdout.splitlines()]
    first = lines.index("task run pass rate tokens API calls tool calls time cost")
    assert lines[first + 1] == "a baseline 100% (5/5) - - - - -"
    assert lines[first + 2].startswith("this run 0% (0/1) - - - ") and lines[first + 2].endswith("s -")
    assert "Worse, and too few --trials to tell any drop from chance: a" in lines


@pytest.mark.parametrize(("passes", "graded"), [(4, 5), (4.0, 5.0), ("4", "5")])
def test_counts_in_a_baseline_may_be_spelt_otherwise(tmp_path, passes, graded):
    path = write(
        tmp_path, "old.json", {"results": [{"task_id": "a", "passed": False, "passes": passes, "graded": graded}]}
    )
    assert read_baseline(path).figures["", "a"].pass_rate == 0.8


def test_a_run_on_another_model_than_the_pinned_one_is_refused_unless_asked_for(tmp_path):
    write(tmp_path, "evals/e.json", {"model": "big", "tasks": [task("a", "tool_calls < 5")]})
    write(tmp_path, "home/config.yaml", {"model": {"default": "live", "provider": "custom", "base_url": URL}})
    assert "pinned to the model 'big', not 'live'" in run_eval(tmp_path, code=2).stderr
    assert "--allow-other-model" in run_eval(tmp_path, "--model", "small", "--dry-run", code=2).stderr
    assert not (tmp_path / "home" / "eval").exists()

    stand_in = ["--hermes", "false", "--isolation", "none", "--json"]
    assert json.loads(run_eval(tmp_path, *stand_in, "--model", "big", code=1).stdout)["warnings"] == []
    allowed = json.loads(run_eval(tmp_path, *stand_in, "--allow-other-model", code=1).stdout)
    assert allowed["model"] == "live" and "pinned to the model 'big'" in allowed["warnings"][0]


def test_a_suite_pins_the_model_of_its_evals(tmp_path):
    write(tmp_path, "evals/e.json", {"tasks": [task("a", "tool_calls < 5")]})
    write(tmp_path, "evals/suites/s.yaml", "model: big\nevals: [e]")
    assert "'big'" in run_eval(tmp_path, "--suite", "s", "--model", "small", "--base-url", URL, code=2).stderr
    write(tmp_path, "evals/e.json", {"model": "small", "tasks": []})
    assert "e.json:1: model: the suite pins another" in run_eval(tmp_path, "--suite", "s", code=2).stderr


def test_baseline_last_is_the_latest_whole_run_that_was_no_experiment(tmp_path):
    tasks = [probe("a"), probe("b")]
    write(tmp_path, "evals/e.json", {"tasks": tasks})
    assert "run it once without the flag" in run_eval(tmp_path, "--baseline", "last", code=2).stderr
    report_of(tmp_path, tasks)
    whole = report_of(tmp_path, tasks)
    report_of(tmp_path, tasks, "--task", "a")
    report_of(tmp_path, tasks, "--toolsets", "file")

    compared = report_of(tmp_path, [probe("a"), probe("b", "false")], "--baseline", "last", code=1)["gate"]["baseline"]

    assert whole["report"] in compared.values() and compared["broke"] == ["b"]
