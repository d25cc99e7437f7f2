"""The report: per agent type, how runs went and what they used."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from hermes_tool_policy.common.results import INLINE

from ..pricing import RunCost, Source, by_source
from ..record import HEADLINE_METRICS, REPORTED_METRICS, Metric
from ..status.costs import read_costs
from ..status.levels import Figure, build_levels
from ..status.listing import CardRow, CronRow, list_jobs
from ..status.problems import Lead
from ..status.reasons import Rise, rises
from ..status.snapshot import Snapshot
from ..store import StoredRun
from ..store.marks import Mark, read_marks
from ..store.reading import Skipped
from ..store.selection import between
from ..store.suites import SuiteTrend, suite_trends
from ..store.times import iso
from .changes import leads
from .figures import Bill, Spread, Tally
from .trend import Trend, step_edges, step_name, trend

LATEST_REGRESSIONS = 10


@dataclass
class Period:
    """What the figures cover."""

    since: str | None  # as asked for
    until: str | None
    first_run: str | None  # as found
    last_run: str | None
    trend_step: str  # such as `hour` or `3 days`
    trend_until: str | None  # the end of the last step


@dataclass
class Totals:
    """How a group of runs went, and what it cost."""

    tally: Tally = field(metadata=INLINE)
    regressed: int  # runs with a regression
    bill: Bill = field(metadata=INLINE)


@dataclass
class JobReport:
    """The runs of one agent type in one profile."""

    profile: str
    agent_type: str
    name: str  # the agent type, with the job's id if another job has the same
    job_id: str | None  # of a cron job that the agent type is named after
    totals: Totals = field(metadata=INLINE)
    metrics: dict[str, Spread]  # by name
    last_run: str | None  # when the latest started
    trend: Trend


@dataclass
class ModelReport:
    """Those of a job's runs that used one model."""

    profile: str
    agent_type: str
    name: str
    job_id: str | None
    model: str  # `A → B` for runs that fell back
    totals: Totals = field(metadata=INLINE)
    metrics: dict[str, Spread]  # the headline ones, by name


@dataclass
class RegressedRun:
    """A run that used clearly more than its job usually does."""

    run_id: str | None
    started_at: str | None
    profile: str
    agent_type: str
    metrics: list[Rise]
    lead: Lead | None


@dataclass
class Report:
    """The answer of `report`."""

    schema: int
    period: Period
    currency: str | None  # None if neither config.yaml nor Hermes gives any price
    total: Totals
    agent_types: list[JobReport]
    models: list[ModelReport]
    regressions: list[RegressedRun]  # the latest few, latest first
    marks: list[Mark]  # those of the period
    suites: list[SuiteTrend]
    skipped: Skipped  # the store's lines that were not used
    jobs: list[CronRow]  # the cron jobs that are not ok, or had a failed attempt in the period
    cards: list[CardRow]  # the cards that are not ok
    levels: list[Figure]
    gaps: list[str]  # a sentence for each stretch of the period whose log could not be read
    without_a_run: int  # failed attempts of the period that left no run; they are in `jobs`, and not in `total`
    cost_sources: dict[Source, float]  # the part of the total cost that comes from each

    def side_by_side(self) -> list[ModelReport]:
        """Choose the rows by model that are worth showing.

        They are those of agent types that used several models, or else all rows if their models differ.
        """
        models_used = Counter((row.profile, row.name) for row in self.models)
        several = [row for row in self.models if models_used[row.profile, row.name] > 1]
        if not several and len({row.model for row in self.models}) > 1:
            return self.models
        return several


def build_report(snapshot: Snapshot, notes: list[str], metrics: Sequence[Metric] = REPORTED_METRICS) -> Report:
    """Work out all figures of the report. What had to be skipped in other files is added to `notes`.

    `metrics` are those to sum up for each agent type. They include the headline ones.
    """
    store, selection = snapshot.store, snapshot.selection
    statuses = list_jobs(snapshot)
    notes += snapshot.unreadable_notes()
    costs = read_costs(snapshot, store.runs)
    notes += costs.notes
    dated = between(store.runs, 0, None)
    edges = step_edges(dated, whole_period=selection.since is not None)
    jobs, models = [], []
    all_costs: list[RunCost] = []
    for job, runs in snapshot.group(store.runs).items():
        by_model = defaultdict(list)
        for run in runs:
            by_model[run.labels.models].append(run)
        spreads = Spread.of_each(runs, [metric.name for metric in metrics])
        job_costs: list[RunCost] = []
        for names, model_runs in sorted(by_model.items()):
            model_costs = costs.of_all(names, model_runs) if costs else []
            job_costs += model_costs
            if not names:
                continue
            if len(by_model) == 1:
                headlines = {metric.name: spreads[metric.name] for metric in HEADLINE_METRICS}
            else:
                headlines = Spread.of_each(model_runs, [metric.name for metric in HEADLINE_METRICS])
            models.append(ModelReport(*job, " → ".join(names), _totals(model_runs, model_costs), headlines))
        all_costs += job_costs
        jobs.append(JobReport(*job, _totals(runs, job_costs), spreads, iso(runs[-1].at), trend(runs, edges)))
    regressed = [run for run in reversed(store.runs) if run.regressed][:LATEST_REGRESSIONS]
    lead_of = leads(regressed, store, selection.home)
    first_run, last_run = (iso(dated[0].at), iso(dated[-1].at)) if dated else (None, None)
    trend_until = iso(edges[-1]) if edges else None
    return Report(
        schema=1,
        period=Period(iso(selection.since), iso(selection.until), first_run, last_run, step_name(edges), trend_until),
        currency=costs.pricing.currency if costs else None,
        total=_totals(store.runs, all_costs),
        agent_types=jobs,
        models=models,
        regressions=[
            RegressedRun(run.run_id, iso(run.at), *run.labels.job, rises(run), lead_of.get(run)) for run in regressed
        ],
        marks=[mark for mark in read_marks(selection.home, notes) if selection.covers(mark.at)],
        suites=suite_trends(selection, notes),
        skipped=store.skipped(),
        jobs=[job for job in statuses.jobs if job.ok is False or job.failed_attempts],
        cards=[card for card in statuses.cards if card.ok is False],
        levels=build_levels(snapshot),
        gaps=snapshot.gaps(),
        without_a_run=sum(attempt.failed and selection.covers(attempt.at) for attempt in snapshot.without_run),
        cost_sources=by_source(all_costs),
    )


def _totals(runs: list[StoredRun], costs: list[RunCost]) -> Totals:
    """Sum up some runs. `costs` covers all of them, or is empty if nothing gives any price."""
    bill = Bill.of(costs) if costs else Bill(None, None, len(runs))
    return Totals(Tally.of(runs), sum(run.regressed for run in runs), bill)
