import random

import pytest

from hermes_eval.collector.regressions import Baselines
from tests.support.logs import Log

TYPICAL = {
    "api_calls": 12,
    "tool_calls": 15,
    "input_tokens": 200_000,
    "output_tokens": 3000,
    "peak_context_tokens": 30_000,
    "latency_s": 60,
    "wall_s": 120,
}
KIND = {"profile": "default", "agent_type": "cli", "status": "complete", "outcome": "completed"}


def noisy(chance, noise):
    return KIND | {metric: round(value * chance.lognormvariate(0, noise)) for metric, value in TYPICAL.items()}


@pytest.mark.parametrize("noise", [0.1, 0.2, 0.3, 0.4])
def test_steady_noise_is_rarely_a_regression(noise):
    chance, baselines, flagged = random.Random(1), Baselines(), 0
    for _ in range(3000):
        record = noisy(chance, noise)
        flagged += bool(baselines.regressions(record))
        baselines.add(record)
    assert flagged / 3000 < 0.05


@pytest.mark.parametrize(("noise", "percent"), [(0.15, 91), (0.2, 66), (0.3, 31)])
def test_how_often_doubled_input_is_one(noise, percent):
    """The figures of docs/reference/record.md. The doubled run has the same noise as the others."""
    chance, baselines, found = random.Random(1), Baselines(), 0
    for _ in range(20):
        baselines.add(noisy(chance, noise))
    for _ in range(5000):
        doubled = noisy(chance, noise)
        doubled["input_tokens"] *= 2
        found += any(regression["metric"] == "input_tokens" for regression in baselines.regressions(doubled))
        baselines.add(noisy(chance, noise))
    assert found / 50 == pytest.approx(percent, abs=2)


def test_a_small_rise_and_unknown_values_are_none():
    baselines, small = Baselines(), KIND | dict.fromkeys(TYPICAL) | {"api_calls": 1, "wall_s": 2}
    for _ in range(10):
        baselines.add(small)
    assert baselines.regressions(small | {"api_calls": 2, "wall_s": 6, "input_tokens": 10**6}) == []


def test_the_baseline_is_completed_runs_of_the_same_type(home):
    log = Log()
    for number in range(5):
        log.run(f"chat{number}", 900_000, platform="telegram")
        log.start(f"bad{number}").reply(f"bad{number}", 900_000).end(f"bad{number}", "guardrail_halt")
        home.write(log.run(f"s{number}").take())
        home.collect()
    assert {str(record["regressions"]) for record in home.records()} == {"None"}
    home.write(log.run("same").run("doubled", 10_000).take())
    home.collect()
    assert [record["regressions"] for record in home.records()[-2:]] == [
        [],
        [
            {"metric": "input_tokens", "value": 20000, "median": 10000, "ratio": 2},
            {"metric": "peak_context_tokens", "value": 10000, "median": 5000, "ratio": 2},
        ],
    ]


@pytest.mark.parametrize(
    ("kind", "tool_calls", "flagged"),
    [
        ("cron", [2, 1, 3, 1, 2, 0], True),
        ("kanban", [1, 1, 1, 1, 1, 0], True),
        ("cron", [2, 1, 3, 1, 2, 0, 0], True),
        ("cron", [2, 1, 0, 3, 1, 2, 0], False),
        ("cron", [2, 1, 3, 1, 0], False),
        ("cron", [2, 1, 3, 1, 2, None], False),
        ("telegram", [2, 1, 3, 1, 2, 0], False),
    ],
)
def test_a_job_that_always_used_tools_and_uses_none(kind, tool_calls, flagged):
    baselines = Baselines()
    *earlier, latest = [KIND | {"kind": kind, "agent_type": kind, "tool_calls": count} for count in tool_calls]
    for record in earlier:
        baselines.add(record)
    found = [(one["metric"], one["value"], one["ratio"]) for one in baselines.regressions(latest) or []]
    assert found == [("tool_calls", 0, 0)] * flagged


def test_a_renamed_job_keeps_its_baseline_and_a_namesake_has_its_own(home):
    log = Log()
    for number, (name, job_id, tokens) in enumerate(
        [("digest", "j1", 5000)] * 5 + [("news", "j1", 50_000), ("digest", "j2", 50_000)]
    ):
        log.cron(f"Running job '{name}' (ID: {job_id})")
        home.write(log.run(f"cron_{job_id}_20260302_08000{number}", tokens, platform="cron").take())
        home.collect()
    renamed, namesake = home.records()[-2:]
    assert (renamed["regressions"][0]["ratio"], namesake["regressions"]) == (10, None)
