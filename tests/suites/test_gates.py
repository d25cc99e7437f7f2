"""Gates, baselines, repeated trials and promotion, through the command, on tasks that need no agent."""

import itertools
import json

import pytest

from hermes_eval.suites import rates
from tests.support.programs import run

from .helpers import by_id, probe, report_of, run_eval, statuses, write

pytestmark = pytest.mark.slow

LOW = {"regression": 0}  # so that only a baseline can fail the gate


def probes(passing, failing, **keys):
    return [
        probe(f"{word}-{n}-{len(keys)}", word, **keys)
        for word, count in (("true", passing), ("false", failing))
        for n in range(count)
    ]


def counting(folder, passes_when):
    """Return a command whose result depends on how often it has run."""
    return f"echo >> {folder}/count; n=$(wc -l < {folder}/count); test {passes_when}"


@pytest.mark.parametrize(
    ("tasks", "keys", "flags", "code"),
    [
        (probes(19, 1), {}, [], 0),
        (probes(18, 1), {}, [], 1),
        (probes(1, 1), {"gate": {"regression": 0.5}}, [], 0),
        (probes(1, 1), {"gate": {"regression": 0.5}}, ["--min-pass-rate", 0.6], 1),
        (probes(1, 0) + probes(0, 1, kind="capability"), {}, [], 0),
        (probes(1, 0) + probes(0, 1, holdout=True), {}, [], 0),
        (probes(9, 1, holdout=True), {}, ["--holdout"], 0),
        (probes(20, 0) + probes(8, 1, holdout=True), {}, ["--holdout"], 1),
        (probes(1, 1, holdout=True), {}, ["--holdout", "--min-holdout-rate", 0.5], 0),
        (probes(1, 0), {}, ["--holdout"], 1),
        (probes(1, 0, holdout=True), {}, [], 1),
        (probes(1, 0, deferred="later"), {}, ["--min-pass-rate", 0], 1),
        (probes(1, 0) + probes(0, 1, deferred="later"), {}, [], 0),
        ([], {}, [], 1),
    ],
)
def test_the_gate(tmp_path, tasks, keys, flags, code):
    assert report_of(tmp_path, tasks, "--jobs", 4, *flags, code=code, **keys)["gate"]["passed"] is (code == 0)


def test_a_flaky_trial_is_no_pass_and_a_hard_failure_gets_no_retry(tmp_path):
    check = counting(tmp_path, "$((n % 2)) = 0")
    hard = probe("hard", grading={"deterministic": [{"check": "true"}], "hard_failures": [{"check": check}]})
    report = report_of(tmp_path, [probe("flaky", check), hard], code=1)
    assert (statuses(report), report["pass_rate"]) == ({"flaky": "FLAKY", "hard": "FAIL"}, 0)
    assert [len(result["trials"][0]["attempts"]) for result in report["results"]] == [2, 1]


def test_a_hermes_that_does_not_start_blocks_even_the_lowest_gate(tmp_path):
    broken = write(tmp_path, "hermes", "#!/bin/sh\necho 'ImportError: no openai' >&2\nexit 1\n")
    broken.chmod(0o700)
    tasks = [
        *probes(1, 0),
        {"id": "a", "input": "Go.", "kind": "capability", "grading": {"deterministic": ["tool_calls < 5"]}},
    ]
    flags = ["--hermes", broken, "--model", "m", "--base-url", "http://127.0.0.1:9/v1", "--min-pass-rate", 0]
    report = report_of(tmp_path, tasks, *flags, code=1)
    assert report["gate"]["reasons"] == ["BLOCKED: a"] and "ImportError: no openai" in by_id(report)["a"]["error"]


def test_repeated_trials(tmp_path):
    report = report_of(tmp_path, [probe("a", counting(tmp_path, "$n != 2"))], "--trials", 4, "--no-retry", code=1)
    (result,) = report["results"]
    assert [trial["status"] for trial in result["trials"]] == ["PASS", "FAIL", "PASS", "PASS"]
    assert [rate["value"] for rate in result["pass_pow_k"]] == [0.75, 0.5, 0.25, 0]
    assert [rate["value"] for rate in report["pass_at_k"]] == [0.75, 1, 1, 1]
    assert (result["pass_at_k"][0]["low"], result["pass_at_k"][0]["high"]) == pytest.approx((0.3006, 0.9544), abs=1e-4)
    assert "pass^3 100% (21% to 100%)" in run_eval(tmp_path, "--trials", 3).stdout


def test_rates_equal_a_count_over_all_subsets():
    for trials in range(1, 7):
        for passes in range(trials + 1):
            found = rates.of_task(passes, trials)
            for by_k, rule in ((found.pass_at_k, any), (found.pass_pow_k, all)):
                for rate in by_k:
                    subsets = list(itertools.combinations([n < passes for n in range(trials)], rate.k))
                    assert rate.value == pytest.approx(sum(map(rule, subsets)) / len(subsets), abs=1e-6)
                    assert 0 <= rate.low <= rate.value <= rate.high <= 1


def test_a_baseline_names_what_flipped_even_at_the_same_rate(tmp_path):
    before = report_of(tmp_path, [probe("a"), probe("b", "false"), probe("c"), probe("d")], gate=LOW)
    flags = ["--baseline", before["report"]]
    assert report_of(tmp_path, [probe("a"), probe("b", "false")], *flags, gate=LOW)["gate"]["passed"]

    report = report_of(tmp_path, [probe("a", "false"), probe("b"), probe("c")], *flags, gate=LOW, code=1)

    compared = report["gate"]["baseline"]
    assert [compared[key] for key in ("broke", "fixed", "missing")] == [["a"], ["b"], ["d"]]
    assert compared["changed"] == ["task a", "task b"]


def test_a_baseline_written_by_hand_or_by_hermes_cortex(tmp_path):
    old = tmp_path / "old.json"
    old.write_text(json.dumps({"results": [{"task_id": "a", "passed": True}]}), "utf-16")
    gate = report_of(tmp_path, [probe("a", "false")], "--baseline", old, gate=LOW, code=1)["gate"]
    assert gate["baseline"]["broke"] == ["a"]
    assert "baseline" in report_of(tmp_path, [probe("z")], "--baseline", old, code=1)["gate"]["reasons"][0]
    for text, message in [
        ("{", "not JSON"),
        ("[]", "not a report"),
        ('{"results": []}', "no baseline"),
        ('{"results": [{"task_id": "a", "status": "ok"}]}', "a `status` of"),
        ('{"results": [{"task_id": "a", "passed": true, "passes": 6, "graded": 5}]}', "`passes` <= `graded`"),
    ]:
        old.write_text(text)
        assert message in run_eval(tmp_path, "--baseline", old, code=2).stderr


def test_a_run_of_some_tasks_has_a_trend_of_its_own(tmp_path):
    tasks = [probe("a"), probe("b", "false"), probe("c", holdout=True)]
    report_of(tmp_path, tasks, "--task", "a", "--task", "b", code=1)
    report_of(tmp_path, tasks, "--task", "a")
    lines = map(json.loads, (tmp_path / "home" / "eval" / "suites.jsonl").read_text().splitlines())
    assert [(line["name"], line["pass_rate"]) for line in lines] == [("e", 0.5), ("e (some tasks)", 1)]


def test_a_capability_task_that_keeps_passing_is_suggested(tmp_path):
    tasks = [probe("steady"), probe("late", counting(tmp_path, "$n != 1")), probe("old", kind="regression")]
    suggested = [report_of(tmp_path, tasks, "--no-retry", kind="capability")["promote"] for _ in range(4)]
    assert suggested == [[], [], ["steady"], ["steady", "late"]]
    assert len(list((tmp_path / "home" / "eval" / "reports").glob("eval-e-*.json"))) == 4


def test_output_is_safe_for_a_terminal_and_free_of_keys(tmp_path):
    write(tmp_path, "evals/e.json", {"tasks": [probe("../a", r"printf '\033[2J'; echo $SOME_API_KEY; false")]})
    shown = run_eval(tmp_path, "--standalone", code=1, env={"SOME_API_KEY": "a-key-12345678"}).stdout
    shown += run("hermes-eval", "transcript", "--home", tmp_path / "home").stdout
    assert "\033" not in shown and "a-key-12345678" not in shown and shown.count("<secret>") == 2
    assert len(list(tmp_path.glob("home/eval/reports/traces/*/*.json"))) == 2
    assert "no task of that id" in run("hermes-eval", "transcript", "b", "--home", tmp_path / "home", code=2).stderr


@pytest.mark.parametrize(("group", "keys"), [("regression", {}), ("holdout", {"holdout": True})])
def test_a_lenient_eval_does_not_lower_the_default_gate_of_another(tmp_path, group, keys):
    write(tmp_path, "evals/lenient.json", {"gate": {group: 0.5}, "tasks": [probe("a"), probe("b")], **keys})
    write(tmp_path, "evals/plain.json", {"tasks": [probe("c", "false")], **keys})
    write(tmp_path, "evals/suites/s.json", {"evals": ["lenient", "plain"]})
    flags = ["--suite", "s", *(["--holdout"] if keys else [])]

    assert f"{group}: 2 of 3 trials passed" in run_eval(tmp_path, *flags, code=1).stdout

    write(tmp_path, "evals/suites/s.json", {"evals": ["lenient", "plain"], "gate": {group: 0.5}})
    assert "Gate: passed" in run_eval(tmp_path, *flags).stdout


@pytest.mark.parametrize("flag", ["--min-pass-rate", "--min-holdout-rate"])
def test_a_threshold_that_is_no_number_is_refused(tmp_path, flag):
    write(tmp_path, "evals/e.json", {"tasks": [probe("a", "false")]})
    assert "expected a number from 0 to 1" in run_eval(tmp_path, flag, "nan", code=2).stderr
