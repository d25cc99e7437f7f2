"""The answer of `cost`: money by job and by model, against the period before."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from ..hermes.cron import SCHEDULED, CronJob
from ..pricing import RunCost, Source, by_source
from ..status.costs import read_costs
from ..status.schedules import firings_per_week
from ..status.snapshot import Snapshot
from ..store.selection import between
from ..store.times import DAY, WEEK, iso
from ..words import when
from .figures import Bill

MONTH_S = 30 * DAY
SHORTEST_FOR_A_RATE_S = DAY  # less would miss or overweigh the daily jobs


class Periods(NamedTuple):
    """The period that is asked about and the one that it is set against, in epoch seconds. Both are equally long."""

    since: float
    until: float
    earlier_since: float
    earlier_until: float


@dataclass
class ModelCostRow:
    """What a job spent on one model."""

    model: str
    runs: int
    cost: float | None  # None if nothing gives the model a price
    unpriced_runs: int
    sources: list[Source]


@dataclass
class JobCost:
    """What one cron job, or one other agent type, cost."""

    profile: str
    agent_type: str
    name: str
    job_id: str | None
    runs: int
    cost: float | None  # of all that could be priced; None if nothing could
    unpriced_runs: int  # those of which a part, or all, is not in `cost`
    previous: float | None  # the cost in the period before; None if that is not known
    previous_unpriced_runs: int
    per_month: float | None  # what 30 days come to at this rate
    models: list[ModelCostRow]  # the dearest first


@dataclass
class CostReport:
    """The answer of `cost`."""

    schema: int
    currency: str
    since: str | None
    until: str | None
    previous_since: str | None
    previous_until: str | None
    runs: int
    total: float | None
    unpriced_runs: int
    previous: float | None
    previous_unpriced_runs: int
    per_month: float | None
    jobs: list[JobCost]  # the dearest first
    sources: dict[Source, float]  # the part of `total` that comes from each
    unpriced_models: dict[str, int]  # the runs of each model that could not be priced
    notes: list[str]


def periods_of(since: float | None, until: float | None, now: float) -> Periods:
    """Return the period, by default the last seven days, and the one before it.

    A period that is not over, such as this week, is set against the same part of the one before.
    """
    end = now if until is None else until
    if since is None:
        since = min(end, now) - WEEK
        end = min(end, now)
    length = max(end - since, 0)
    elapsed = max(min(end, now) - since, 0)
    return Periods(since, since + elapsed, since - length, since - length + elapsed)


def build_cost_report(snapshot: Snapshot, periods: Periods) -> CostReport:
    """Sum up the costs of both periods. The snapshot must cover both."""
    runs = between(snapshot.store.runs, periods.earlier_since, None)
    costs = read_costs(snapshot, runs)
    first_run = snapshot.store.archive.first_and_last_start()[0]
    if first_run is None:  # nothing is stored yet, but the logs may show runs
        first_run = runs[0].at if runs and runs[0].at else periods.until
    covered_s = periods.until - max(periods.since, first_run)
    has_previous = first_run < periods.earlier_until
    notes = costs.notes + snapshot.gaps()
    if has_previous and first_run > periods.earlier_since + DAY:
        notes.append(f"The period before is covered only from the first stored run, at {when(first_run)}.")

    entries = {(job.profile, job.job_id): job.cron for job in snapshot.cron_jobs}
    jobs = []
    all_current: list[RunCost] = []
    all_previous: list[RunCost] = []
    for group, its_runs in snapshot.group(runs).items():
        current = [costs.of(run) for run in between(its_runs, periods.since, None)]
        previous = [costs.of(run) for run in between(its_runs, periods.earlier_since, periods.earlier_until)]
        if not current and not previous:
            continue
        all_current += current
        all_previous += previous
        cost, unpriced = _sum(current)
        earlier = _sum(previous) if has_previous else (None, 0)
        per_month = None
        if cost is not None and covered_s >= SHORTEST_FOR_A_RATE_S:
            entry = entries.get((group.profile, group.job_id))
            per_month = round(cost * MONTH_S / _time_for_rate(entry, len(current), periods.until, covered_s), 9)
        jobs.append(JobCost(*group, len(current), cost, unpriced, *earlier, per_month, _by_model(current)))
    jobs.sort(key=lambda job: (-(job.cost or 0), -job.runs))

    total, unpriced = _sum(all_current)
    previous_total, previous_unpriced = _sum(all_previous) if has_previous else (None, 0)
    total_per_month = None
    if total is not None and covered_s >= SHORTEST_FOR_A_RATE_S:
        total_per_month = round(math.fsum(job.per_month or 0 for job in jobs), 9)
    return CostReport(
        schema=1,
        currency=costs.pricing.currency,
        since=iso(periods.since),
        until=iso(periods.until),
        previous_since=iso(periods.earlier_since),
        previous_until=iso(periods.earlier_until),
        runs=len(all_current),
        total=total,
        unpriced_runs=unpriced,
        previous=previous_total,
        previous_unpriced_runs=previous_unpriced,
        per_month=total_per_month,
        jobs=jobs,
        sources=by_source(all_current),
        unpriced_models={row.model: row.unpriced_runs for row in _by_model(all_current) if row.unpriced_runs},
        notes=notes,
    )


def _time_for_rate(entry: CronJob | None, runs: int, until: float, covered_s: float) -> float:
    """Return the seconds that a job's runs stand for: the period, or less for a recurring job created in it.

    That is the job's age, but at least the time in which its schedule has so many runs. One run of a daily job
    thus stands for a day, even an hour after the job was created.
    """
    if not entry or not entry.created or entry.state != SCHEDULED or not entry.has_runs_left:
        return covered_s
    age_s = until - entry.created
    if not 0 < age_s < covered_s:
        return covered_s
    per_week = firings_per_week(entry)
    if not per_week or not runs:
        return covered_s
    return max(age_s, runs * WEEK / per_week)


def _sum(costs: list[RunCost]) -> tuple[float | None, int]:
    """Return the known cost of these runs, and how many of them it leaves out in whole or in part."""
    if not costs:
        return 0.0, 0
    bill = Bill.of(costs)
    return bill.cost, bill.unpriced_runs


def _by_model(costs: list[RunCost]) -> list[ModelCostRow]:
    runs: Counter[str] = Counter()
    amounts = defaultdict(list)
    sources = defaultdict(set)
    for cost in costs:
        for model, part in cost.models.items():
            runs[model] += 1
            if part.source and part.amount is not None:
                amounts[model].append(part.amount)
                sources[model].add(part.source)
    rows = []
    for model, count in runs.items():
        total = round(math.fsum(amounts[model]), 9) if amounts[model] else None
        rows.append(ModelCostRow(model, count, total, count - len(amounts[model]), sorted(sources[model])))
    return sorted(rows, key=lambda row: (-(row.cost or 0), row.model))
