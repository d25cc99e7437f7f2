import re
import statistics

import pytest

from .stores import DAY, HOUR, NOW, REGRESSED, TOOL_ERRORS, ended, record, stamp, write


def test_the_two_kinds_of_failure_stay_apart_and_reviews_stay_out(me):
    both = ended("interrupted") | {"failed_reasons": ["interrupted", "tool_errors"], "degraded": True}
    flagged = [both, ended("unknown"), TOOL_ERRORS, REGRESSED, {"outcome": "unknown"}]
    me.store(
        [*(record(**flags) for flags in flagged), *(record() for _ in range(6)), record(agent_type="review", **both)]
    )
    total = me.json("report")["total"]
    assert (total["runs"], total["unknown"], total["regressed"], total["degraded"]) == (11, 1, 1, 1)
    assert (total["failed_rate"], total["ended_badly_rate"], total["finished_with_tool_errors_rate"]) == (0.3, 0.2, 0.1)
    text = me.text("report", "--all")
    assert "3 (30%) failed: 2 (20%) ended badly, 1 (10%) finished with tool errors" in text
    assert "1 background review" in text
    assert "input tokens 30,000 against a median of 10,000 (3.0×)" in text
    assert me.json("report", "--include-reviews")["total"]["ended_badly"] == 3
    assert me.json("report", "--agent-type", "review")["total"]["runs"] == 1


def test_figures_equal_those_computed_from_the_records(demo):
    runs, text = demo.json("runs"), demo.text("report", "--all")
    rows = demo.json("report")["agent_types"]
    all_denied = {run["run_id"] for run in demo.json("runs", "--failed") if not run["failed"]}
    for run_id in all_denied:
        assert demo.json("show", run_id)["why"][0]["reason"] == "terminal_denied"
    assert len(rows) == 6
    for row in rows:
        own = [run for run in runs if (run["profile"], run["agent_type"]) == (row["profile"], row["agent_type"])]
        assert row["runs"] == len(own) == sum(step["runs"] for step in row["trend"]["steps"])
        assert row["failed"] == sum(run["failed"] or run["run_id"] in all_denied for run in own)
        assert row["regressed"] == sum(bool(run["regressions"]) for run in own)
        for metric, spread in row["metrics"].items():
            values = [run[metric] for run in own]
            assert spread["median"] == pytest.approx(statistics.median(values))
            assert spread["p90"] == pytest.approx(statistics.quantiles(values, n=10, method="inclusive")[-1])
        assert "{median:,.0f} / {p90:,.0f}".format(**row["metrics"]["input_tokens"]) in text


def test_cost_needs_a_price_and_names_what_it_leaves_out(me):
    used = {"input_tokens": 1_000_000, "cached_tokens": 400_000, "output_tokens": 100_000}
    me.store(
        [
            record(models=["hosted"], **used),
            record(models=["hosted"], input_tokens=None),
            record(models=["hosted", "local"], **used),
            record(models=["hosted"], agent_type="whole", **used),
            record(models=["gpt-4o"], agent_type="other", **used),
        ]
    )
    assert me.json("report")["total"]["cost"] is None
    assert "Cost" not in me.text("report")
    me.configure("currency: EUR\nprices: {hosted: {input: 3, output: 15, cached: 0.5}, local: {input: 0, output: 0}}")
    rows = me.json("report")["agent_types"]
    assert [(row["cost"], row["unpriced_runs"]) for row in rows] == [(3.5, 2), (None, 1), (3.5, 0)]
    assert "Cost: 7.00* EUR (* 3 runs could not be priced in full)" in me.text("report")


def test_the_trend_is_of_finished_runs(me):
    runs = [record(day * DAY, input_tokens=15_000 if day < 5 else 10_000) for day in range(60)]
    me.store(runs + [record(input_tokens=10, **ended()) for _ in range(20)])
    trend = me.json("report")["agent_types"][0]["trend"]
    assert (len(trend["steps"]), trend["input_tokens_change"], trend["wall_s_change"]) == (28, 0.5, 0)
    assert sum(step["ended_badly"] for step in trend["steps"]) == 20
    assert sum(step["runs"] for step in me.json("report", "--since", "90d")["agent_types"][0]["trend"]["steps"]) == 80


def test_suite_trends_and_failed_trials(me):
    failure = {"task_id": "escape", "status": "FAIL", "graders": ["forbid_tool"], "trace": "out/escape.json"}
    suite = {"schema": 1, "name": "nightly", "model": "local", "holdout": False}
    lines = [
        suite | {"ts": stamp(NOW - DAY), "pass_rate": 1, "gate_passed": True, "failures": []},
        "{torn",
        suite | {"ts": stamp(NOW - HOUR), "pass_rate": 0.75, "gate_passed": False, "failures": [failure]},
        suite | {"ts": stamp(NOW - HOUR), "pass_rate": None, "holdout": True, "failures": 3, "counts": []},
    ]
    write(me.home / "eval" / "suites.jsonl", lines)
    nightly, holdout = me.json("report")["suites"]
    assert [run["pass_rate"] for run in nightly["history"]] == [1, 0.75]
    assert (holdout["name"], holdout["pass_rate"]) == ("nightly (holdout)", None)
    done = me.run("report", "--all")
    assert re.search(r"nightly .* FAILED .* 100% +75%", done.stdout)
    assert "1 damaged line" in done.stderr
    assert "75%" in me.text("panel", "--out", "-")
    (mode,) = me.json("failures", "--since", "1d")["trial_modes"]
    assert (mode["title"], mode["samples"]) == ("Trial failed: escape (forbid_tool)", ["out/escape.json"])


def test_answers_change_no_file(demo):
    def snapshot():
        return {path: path.stat().st_mtime_ns for path in demo.home.rglob("*")}

    demo.run("runs")  # the first answer builds the index
    before = snapshot()
    for command in ("runs", "show last", "report", "compare", "failures", "check", "export csv", "export prometheus"):
        demo.run(*command.split(), code=int(command == "check"))
    demo.run("panel", "--out", "-")
    assert snapshot() == before


def test_it_is_one_table_unless_all_is_asked_for(demo):
    text = demo.text("report")
    assert (text.count("\nJob "), "cron:" in text, "gent type" in text) == (1, False, False)
    assert len(text.splitlines()) < 40 < len(demo.text("report", "--all").splitlines())
    for job in demo.json("report")["jobs"]:
        assert f"\n{job['name']} " in text
    assert "Not done: " in text
