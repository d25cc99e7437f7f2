"""The report: per agent type, how runs went and what they used."""

from collections import Counter, defaultdict
from typing import Any

from ..config import Config
from ..store import Run, Selection, Store
from ..store.marks import read_marks
from ..store.run import Job, Kind
from ..store.selection import between
from ..store.times import iso
from .figures import METRICS, Pricing, bill, by_job, kinds, known, spread, tally
from .reasons import regressions
from .suites import suite_trends
from .trend import edges, step_name, trend

MODEL_METRICS = ("input_tokens", "wall_s")
LATEST_REGRESSIONS = 10


def build_report(store: Store, selection: Selection, config: Config, notes: list[str]) -> dict[str, Any]:
    """All figures of the report. What had to be skipped in other files than the store is added to `notes`."""
    pricing, dated = Pricing(config.prices), between(store.runs, 0, None)
    bounds = edges(store.runs, whole_period=selection.since is not None)
    jobs, models = [], []
    all_kinds: Counter[Kind] = Counter()
    all_costs: list[tuple[float, int]] = []
    for job, runs in by_job(store.runs).items():
        row, its_models, counted, costs = _job(job, runs, pricing)
        jobs.append(row | {"trend": trend(runs, bounds)})
        models += its_models
        all_kinds += counted
        all_costs += costs
    regressed = [run for run in store.runs if run.regressed]
    return {
        "schema": 1,
        "period": {
            "since": iso(selection.since),
            "until": iso(selection.until),
            "first_run": iso(dated[0].at) if dated else None,
            "last_run": iso(dated[-1].at) if dated else None,
            "trend_step": step_name(bounds),
            "trend_until": iso(bounds[-1]) if bounds else None,
        },
        "currency": config.currency if pricing else None,
        "total": tally(all_kinds) | {"regressed": len(regressed)} | bill(all_costs, len(store.runs)),
        "agent_types": jobs,
        "models": models,
        "regressions": [
            {"run_id": run.run_id, "started_at": iso(run.at), **job_keys(run.kind.job), "metrics": regressions(run)}
            for run in regressed[: -LATEST_REGRESSIONS - 1 : -1]
        ],
        "marks": [mark.as_json() for mark in read_marks(selection.home, notes) if selection.covers(mark.at)],
        "suites": suite_trends(selection, notes),
        "skipped": store.skipped(),
    }


def job_keys(job: Job) -> dict[str, str]:
    """A job as JSON output gives it."""
    return {"profile": job[0], "agent_type": job[1]}


def side_by_side(report: dict[str, Any]) -> list[dict[str, Any]]:
    """The model rows worth showing: those of agent types that used several models, else all if they differ."""
    rows: list[dict[str, Any]] = report["models"]
    used = Counter((row["profile"], row["agent_type"]) for row in rows)
    shared = [row for row in rows if used[row["profile"], row["agent_type"]] > 1]
    return shared or (rows if len({row["model"] for row in rows}) > 1 else [])


def _job(
    job: Job, runs: list[Run], pricing: Pricing
) -> tuple[dict[str, Any], list[dict[str, Any]], Counter[Kind], list[tuple[float, int]]]:
    by_models: dict[tuple[str, ...], list[Run]] = defaultdict(list)
    for run in runs:
        by_models[run.kind.models].append(run)
    models, costs = [], []
    counted: Counter[Kind] = Counter()
    values: dict[str, list[float]] = {metric: [] for metric in METRICS}
    for names, its_runs in sorted(by_models.items()):
        its_kinds, cost = kinds(its_runs), pricing.total(its_runs)
        its_values = {metric: known(its_runs, metric) for metric in METRICS}
        if names:
            row = {**job_keys(job), "model": " → ".join(names), **tally(its_kinds), **bill([cost], len(its_runs))}
            models.append(row | {"metrics": {metric: spread(its_values[metric]) for metric in MODEL_METRICS}})
        counted += its_kinds
        costs.append(cost)
        for metric in METRICS:
            values[metric] += its_values[metric]
    row = {
        **job_keys(job),
        **tally(counted),
        "regressed": sum([run.regressed for run in runs]),
        **bill(costs, len(runs)),
        "last_run": iso(runs[-1].at),
        "metrics": {metric: spread(sorted(values[metric])) for metric in METRICS},
    }
    return row, models, counted, costs
