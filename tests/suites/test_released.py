"""The files that version 1 wrote for a run of real Hermes open whole, and today's files have their keys in order."""

import json

import pytest

from hermes_eval.trials.trace import Trace
from tests.support.programs import ROOT, run
from tests.support.schemas import validate

from .helpers import probe, report_of, traces, write

RELEASED = ROOT / "tests" / "released" / "v1" / "suites"


@pytest.fixture
def released(tmp_path):
    """Return the eval directory of a home that holds those files."""
    folder = tmp_path / "home" / "eval"
    for path in RELEASED.rglob("*.json*"):
        text = path.read_text("utf-8").replace("/home/user/.hermes", str(folder.parent))
        write(folder, path.relative_to(RELEASED), text)
    return folder


def test_a_released_report_is_a_baseline(tmp_path, released):
    (baseline,) = released.glob("reports/eval-notes-*.json")
    tasks = [probe("good", "false"), probe("nosy")]
    report = report_of(tmp_path, tasks, "--baseline", baseline, name="notes", code=1)
    compared = report["gate"]["baseline"]
    assert [compared[key] for key in ("broke", "fixed", "missing")] == [["good"], ["nosy"], []]
    assert compared["changed"] == ["isolation", "toolsets", "judge", "task good", "task nosy"]
    before, after = compared["tasks"][0]["before"], compared["tasks"][0]["after"]
    record = json.loads(baseline.read_text())["results"][0]["trials"][0]["attempts"][0]["vector"]
    assert before["tokens"] == record["input_tokens"] + record["output_tokens"] and after["tokens"] is None
    assert (before["api_calls"], before["tool_calls"]) == (record["api_calls"], record["tool_calls"])


def test_a_released_run_has_a_trend_and_takes_a_review(released):
    (row,) = json.loads(run("hermes-eval", "report", "--json", "--home", released.parent).stdout)["suites"]
    assert (row["name"], row["pass_rate"], row["gate_passed"], row["experiment"]) == ("notes", 0.5, False, False)
    run("hermes-eval", "review", row["report"], "nosy", "--pass", "--by", "A")
    validate("suite-report", json.loads(next(released.glob("reports/eval-*.json")).read_text()))


def test_transcript_finds_and_shows_a_released_trace(released):
    shown = run("hermes-eval", "transcript", "nosy", "--home", released.parent).stdout
    assert shown.startswith("notes/nosy, trial 1, attempt 1: FAIL\nqwen3-30b (custom) on Hermes 0.19.0")
    assert "tool read_file\n    path: ../home/pay.csv" in shown and "HARD FAILURE  no_outside_reads" in shown
    (good,) = released.glob("reports/traces/*/01-good-*")
    assert "pass  llm_rubric (judge-1, score 0.7)" in run("hermes-eval", "transcript", good).stdout


@pytest.mark.parametrize("name", ["01-good", "02-nosy"])
def test_a_released_trace_loses_nothing_when_it_is_read(name):
    stored = json.loads(next(RELEASED.glob(f"reports/traces/*/{name}-*")).read_bytes())
    assert json.dumps(Trace.from_json(stored).to_json()) == json.dumps(stored)


def test_files_and_the_trace_that_graders_get_have_the_released_keys_in_order(tmp_path, released):
    def keys(report, trace, status, line):
        result = report["results"][-1]
        attempt = result["trials"][0]["attempts"][0]
        parts = [report, report["gate"], report["gate"]["groups"]["regression"], result, result["trials"][0], attempt]
        return [list(part) for part in (*parts, attempt["graders"][0], trace, status, line, line["failures"][0])]

    old_report = json.loads(next(released.glob("reports/eval-*.json")).read_bytes())
    (old_trace,) = traces(old_report["results"][-1])
    old_status = json.loads((released / "reports" / "status.json").read_bytes())
    validate("suite-status", old_status)
    write(tmp_path, "evals/graders/g.py", 'grader("keys")(lambda trace: (False, " ".join(trace)))')

    report = report_of(tmp_path, [probe("a", grading={"deterministic": ["keys"]})], code=1)

    trace, status = traces(report["results"][0])[0], json.loads((released / "reports" / "status.json").read_bytes())
    old_line, line = map(json.loads, (released / "suites.jsonl").read_text().splitlines())
    old_keys = keys(old_report, old_trace, old_status, old_line)
    for new, old in zip(keys(report, trace, status, line), old_keys, strict=True):
        assert [key for key in new if key in old] == old
    assert trace["graders"][0]["detail"].split() == list(old_trace)[: list(old_trace).index("status")]
