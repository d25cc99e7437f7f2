"""The report: per agent type, how runs went and what they used."""

from collections import Counter
from itertools import islice
from operator import attrgetter
from typing import Any

from ..config import Config
from ..store import Selection, Store
from ..store.marks import read_marks
from ..store.run import Job
from ..store.selection import between
from ..store.times import iso
from .figures import MAIN_METRICS, METRICS, Batch, Pricing, batches, bill, known, spread, tally
from .reasons import regressions
from .suites import suite_trends
from .trend import edges, step_name, trend

LATEST_REGRESSIONS = 10


def build_report(
    store: Store, selection: Selection, config: Config, notes: list[str], metrics: tuple[str, ...] = METRICS
) -> dict[str, Any]:
    """All figures of the report. What had to be skipped in other files than the store is added to `notes`."""
    pricing, dated = Pricing(config.prices), between(store.runs, 0, None)
    bounds = edges(store.runs, whole_period=selection.since is not None)
    jobs, models = [], []
    costs: dict[Batch, tuple[float, int]] = {}
    for job, its in batches(store.runs).items():
        costs |= {batch: pricing.total(batch) for batch in its}
        latest = max(batch.runs[-1].at or 0 for batch in its)
        # Sorted once: the figures of the agent type and of each model then only have to merge them.
        columns = {metric: {batch: sorted(batch.column(metric)) for batch in its} for metric in metrics}
        row = _figures(its, costs, columns)
        jobs.append(job_keys(job) | row | {"last_run": iso(latest or None), "trend": trend(its, bounds)})
        for names in sorted({batch.labels.models for batch in its} - {()}):
            own = [batch for batch in its if batch.labels.models == names]
            shared = row | {"metrics": {metric: row["metrics"][metric] for metric in MAIN_METRICS}}
            figures = (
                shared if own == its else _figures(own, costs, {metric: columns[metric] for metric in MAIN_METRICS})
            )
            models.append(job_keys(job) | {"model": " → ".join(names)} | figures)
    regressed = islice(filter(attrgetter("regressed"), reversed(store.runs)), LATEST_REGRESSIONS)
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
        "total": _figures(list(costs), costs, {}),
        "agent_types": jobs,
        "models": models,
        "regressions": [
            {"run_id": run.run_id, "started_at": iso(run.at), **job_keys(run.labels.job), "metrics": regressions(run)}
            for run in regressed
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


def _figures(
    its: list[Batch], costs: dict[Batch, tuple[float, int]], columns: dict[str, dict[Batch, list[float]]]
) -> dict[str, Any]:
    figures = tally(Counter({batch.labels: len(batch.runs) for batch in its}))
    figures["regressed"] = sum(batch.regressed for batch in its)
    figures |= bill((costs[batch] for batch in its), figures["runs"])
    spreads = {metric: spread(known(values[batch] for batch in its)) for metric, values in columns.items()}
    return figures | {"metrics": spreads} if columns else figures
