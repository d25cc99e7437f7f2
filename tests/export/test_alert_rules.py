"""The shipped Prometheus rules, judged by promtool on what the export really writes."""

import json
import subprocess
from datetime import UTC, datetime

import pytest

from tests.suites.helpers import write
from tests.support.programs import ROOT, need, run

pytestmark = pytest.mark.slow

RULES = ROOT / "examples" / "prometheus" / "rules.yml"
MINUTES_EACH = 120


def record(number, job, failed):
    outcome = "error" if failed else "completed"
    started = datetime.now(UTC).isoformat()
    return {"run_id": f"r{number}", "agent_type": job, "started_at": started, "outcome": outcome, "failed": failed}


def scrapes(folder, *stores):
    """Series with a sample a minute: the export of each store in turn."""
    values = {}
    for place, runs in enumerate(stores):
        lines = [json.dumps(record(number, *one)) + "\n" for number, one in enumerate(runs)]
        store = write(folder, f"{place}/eval.jsonl", "".join(lines))
        for line in run("hermes-eval", "export", "prometheus", "--store", store).stdout.splitlines():
            if not line.startswith("#"):
                series, _, value = line.rpartition(" ")
                values.setdefault(series, ["_"] * len(stores))[place] = value
    return [
        {"series": series, "values": " ".join(value for value in each for _ in range(MINUTES_EACH))}
        for series, each in values.items()
    ]


def assert_firing(folder, series, expected):
    """Check the alerts that fire against `expected`, which gives all their names for each minute."""
    need("promtool")
    checks = [
        {
            "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
            "eval_time": f"{minute}m",
            "exp_samples": [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in names],
        }
        for minute, names in expected.items()
    ]
    test = {"interval": "1m", "input_series": series, "promql_expr_test": checks}
    path = write(folder, "test.json", {"rule_files": [str(RULES)], "evaluation_interval": "1m", "tests": [test]})
    done = subprocess.run(["promtool", "test", "rules", path], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("job", ["cron:known", "cron:never seen before"])
def test_a_first_failure_fires_for_an_hour(tmp_path, job):
    good = [("cron:known", False)]
    series = scrapes(tmp_path, good, [*good, (job, True)])
    both = ["HermesRunEndedBadly", "HermesProblem"]
    assert_firing(tmp_path, series, {100: [], 125: both, 170: both, 190: ["HermesProblem"]})


@pytest.mark.parametrize(("gap", "after", "fires"), [(10, 3, False), (90, 3, False), (90, 4, True)])
def test_a_gap_in_the_scrapes_neither_repeats_a_failure_nor_hides_one(tmp_path, gap, after, fires):
    failures = {"series": 'hermes_eval_runs_total{result="ended_badly"}', "values": f"3x100 stale _x{gap} {after}x200"}
    calm = {"series": "hermes_eval_problems", "values": "0x400"}
    firing = ["HermesRunEndedBadly"] if fires else []
    assert_firing(tmp_path, [failures, calm], {90: [], 165: [], 200: firing, 290: []})


def test_silence_fires_too(tmp_path):
    stalled = [{"series": "hermes_eval_collector_last_pass_timestamp_seconds", "values": "0x120"}]
    assert_firing(tmp_path, stalled, {30: [], 70: ["HermesEvalStalled", "HermesEvalAbsent"]})
