"""From the observations of two arms to a finding per metric and one verdict."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from ..store.run import Job
from .statistics import Stratum, rate_change, rate_tails, ratio_change, weight

RATES = ("ended_badly", "finished_with_tool_errors", "degraded")
CONTEXT = ("tool_count",)  # shown, but neither better nor worse in itself
ALPHA = 0.04  # for all findings together: half for the rates, half for the rest
SMALLEST_CHANGE = 0.05  # of a median; less is not worth a verdict
FEWEST_TO_TEST = 5  # runs in each arm
FEWEST_TO_CLEAR = 8  # to say that nothing changed

Observation = Mapping[str, float | None]  # one run's value of each metric
Arms = tuple[Sequence[Observation], Sequence[Observation]]


def judge(jobs: Mapping[Job, Arms], metrics: Sequence[str]) -> dict[str, Any]:
    """Test each metric over all agent types together and in each alone; every job has runs in both arms."""
    strata: dict[tuple[Job | None, str], list[Stratum]] = {}
    for metric in metrics:
        own = {job: (_values(arms[0], metric), _values(arms[1], metric)) for job, arms in jobs.items()}
        own = {job: stratum for job, stratum in own.items() if all(stratum)}
        if own:
            strata[None, metric] = list(own.values())
            strata |= {(job, metric): [stratum] for job, stratum in own.items()}
    # A metric that only one agent type has is tested once, not both alone and "together".
    twins = {key for key in strata if key[0] and len(strata[None, key[1]]) == 1}
    families: dict[bool, dict[bool, list[tuple[Job | None, str]]]] = {}
    for key, its in strata.items():
        if key not in twins and key[1] not in CONTEXT and _enough(its) and _varies(its):
            families.setdefault(key[1] in RATES, {}).setdefault(key[0] is None, []).append(key)
    alphas = {
        key: ALPHA / 2 / len(levels) / len(keys)
        for levels in families.values()
        for keys in levels.values()
        for key in keys
    }
    rows = {key: _row(key[1], its, alphas.get(key, ALPHA)) for key, its in strata.items() if key not in twins}
    rows |= {key: rows[None, key[1]] for key in twins}
    sizes = [sum(len(arms[arm]) for arms in jobs.values()) for arm in (0, 1)]
    verdict, notes = _verdict({row["finding"] for row in rows.values()}, strata.get((None, "ended_badly"), []), sizes)
    return {
        "verdict": verdict,
        "tests": len(alphas),
        "metrics": [rows[None, metric] for metric in metrics if (None, metric) in rows],
        "agent_types": [
            {
                "profile": job[0],
                "agent_type": job[1],
                "n_before": len(before),
                "n_after": len(after),
                "metrics": [rows[job, metric] for metric in metrics if (job, metric) in rows],
            }
            for job, (before, after) in jobs.items()
        ],
        "notes": notes,
    }


def _values(observations: Sequence[Observation], metric: str) -> list[float]:
    return [value for observation in observations if (value := observation.get(metric)) is not None]


def _sizes(strata: Sequence[Stratum]) -> list[int]:
    return [sum(len(stratum[arm]) for stratum in strata) for arm in (0, 1)]


def _enough(strata: Sequence[Stratum]) -> bool:
    return min(_sizes(strata)) >= FEWEST_TO_TEST and sum(map(weight, strata)) >= FEWEST_TO_TEST / 2


def _varies(strata: Sequence[Stratum]) -> bool:
    return any(len({*before, *after}) > 1 for before, after in strata)


def _row(metric: str, strata: Sequence[Stratum], alpha: float) -> dict[str, Any]:
    is_rate = metric in RATES
    estimate = (rate_change if is_rate else ratio_change)(strata, alpha)
    enough = _enough(strata) and (estimate.low, estimate.high) != (-1, math.inf)
    finding = "no_clear_change" if enough else "not_enough_data"
    if metric in CONTEXT:
        finding = "not_judged"
    elif enough and (is_rate or abs(estimate.change) >= SMALLEST_CHANGE):
        finding = "worse" if estimate.low > 0 else "better" if estimate.high < 0 else finding
    before, after, change, low, high = (round(value, 9) if value < math.inf else None for value in estimate)
    n_before, n_after = _sizes(strata)
    return {
        "metric": metric,
        "kind": "rate" if is_rate else "median",
        "n_before": n_before,
        "n_after": n_after,
        "before": before,
        "after": after,
        "change": change,
        "interval": [low, high] if enough else None,
        "finding": finding,
    }


def _verdict(findings: set[str], endings: Sequence[Stratum], sizes: list[int]) -> tuple[str, list[str]]:
    if "worse" in findings:
        return "mixed" if "better" in findings else "worse", []
    if "better" in findings:
        if endings and rate_tails(endings)[1] < 0.1:
            note = "Some figures fell, but more runs ended badly, and the figures leave those out: not called better."
            return "no_clear_change", [note]
        return "better", []
    if min(sizes) < FEWEST_TO_CLEAR or "no_clear_change" not in findings:
        return "not_enough_data", [
            f"Each arm needs about {FEWEST_TO_CLEAR} runs of the same agent types; 20 are better."
        ]
    return "no_clear_change", []
