"""Find each job's latest change, and let `compare` judge the runs before and after it."""

import shlex
from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

from hermes_tool_policy.common.homes import Home

from ..record import HEADLINE_METRICS
from ..reports.arms import Split
from ..reports.changes import LEAD_RUNS, MOST_SWITCHES, Change, changes_in
from ..reports.compare import Comparison, compare_arms
from ..reports.verdict import MetricChange
from ..status.attempts import has_run
from ..status.costs import Costs
from ..status.job import Job
from ..status.snapshot import Snapshot
from ..store import StoredRun
from ..store.marks import Mark, read_marks
from ..store.selection import between, start
from ..store.times import DAY, iso

SEARCHED_S = 28 * DAY  # changes are looked for this far back, and in each job's LEAD_RUNS runs before that
ARM_RUNS = 30  # the most runs that are compared on each side of a change
TURN_RUNS = 10  # a model that comes back within this many runs was never given up
MOST_COMPARED = 5000  # runs; looking for a change in one means reading its prompt from state.db
FEWEST_SAMPLES = 100  # of one job
SHOWN_METRICS = (*(metric.name for metric in HEADLINE_METRICS), "cost")


@dataclass
class LatestChange:
    """What changed last for one job, and the runs on both sides of that."""

    what: list[str]  # the user's marks, and then the edits that were found
    before: list[StoredRun]
    after: list[StoredRun]

    @property
    def at(self) -> float:
        """When the job first ran with the change."""
        return start(self.after[0])


@dataclass
class Effect:
    """A job's latest change, with the answer of `compare`."""

    change: LatestChange
    comparison: Comparison
    command: str  # compares the same runs

    @property
    def metrics(self) -> list[MetricChange]:
        """Tokens, time and cost where they are known, and any other figure that the verdict rests on."""
        by_name = {metric.metric: metric for metric in self.comparison.metrics}
        shown = [by_name.pop(name) for name in SHOWN_METRICS if name in by_name]
        findings = {metric.finding for metric in shown}
        for metric in by_name.values():
            if metric.finding in ("worse", "better") and (metric.kind == "rate" or metric.finding not in findings):
                shown.append(metric)
        return shown

    @property
    def cost(self) -> MetricChange | None:
        """The change in the cost of a run, if it is a clear one."""
        for metric in self.comparison.metrics:
            if metric.metric == "cost" and metric.finding in ("worse", "better") and metric.change is not None:
                return metric
        return None


def latest_changes(snapshot: Snapshot, jobs: list[Job]) -> dict[Job, LatestChange]:
    """Return the latest change of each job that has runs on both sides of one."""
    since = snapshot.end - SEARCHED_S
    runs_of = {}
    for job in jobs:
        attempts = between(job.attempts, None, since)[-LEAD_RUNS:] + between(job.attempts, since, None)
        runs_of[job] = list(filter(has_run, attempts))
    changes = _find_changes(list(runs_of.values()), snapshot.selection.home)
    marks = read_marks(snapshot.selection.home, [])
    found = {}
    for job, runs in runs_of.items():
        change = _latest_change(runs, changes, [mark for mark in marks if mark.profile in (None, job.profile)])
        if change:
            found[job] = change
    return found


def measure_effect(job: Job, change: LatestChange, home: Home, costs: Costs) -> Effect:
    """Compare the runs after a job's change with those before it."""
    split = Split(("before", "after"), change.before, change.after, [], Mark(change.at))
    words = ["hermes-eval", "compare", "-p", job.profile, "--type", job.job_id or job.agent_type]
    times = {"--since": start(change.before[0]), "--at": change.at, "--until": start(change.after[-1]) + 1}
    for option, at in times.items():
        words += [option, str(iso(at))]
    return Effect(change, compare_arms(split, home, costs), shlex.join(words))


def _latest_change(runs: list[StoredRun], changes: list[Change], marks: list[Mark]) -> LatestChange | None:
    """Split a job's runs at its latest mark or edit. The first arm reaches back no further than the one before."""
    if not runs:
        return None
    events = [(mark.at, str(mark.text)) for mark in marks]
    switches = sum(old != new for old, new in pairwise(_models(runs)))
    for change in changes:
        if change.touched(runs[-1]) and not (switches > MOST_SWITCHES and _is_a_turn(change, runs)):
            events.append((change.at, change.summary))
    by_first_run = defaultdict(list)
    for at, what in events:
        first_run = bisect_left(runs, at, key=start)
        if 0 < first_run < len(runs):
            by_first_run[first_run].append(what)
    if not by_first_run:
        return None
    *_, previous, latest = [0, *sorted(by_first_run)]
    return LatestChange(by_first_run[latest], runs[previous:latest][-ARM_RUNS:], runs[latest:][:ARM_RUNS])


def _is_a_turn(change: Change, runs: list[StoredRun]) -> bool:
    """Say whether a change of model is no more than two models taking turns: both are in use on one side of it."""
    if change.kind != "model":
        return False
    both = {line[1:] for line in change.lines}
    place = bisect_left(runs, change.at, key=start)
    sides = runs[max(place - TURN_RUNS, 0) : place], runs[place : place + TURN_RUNS]
    return any(both.issubset(_models(side)) for side in sides)


def _models(runs: list[StoredRun]) -> list[str]:
    """List the model that each run began with."""
    return [run.labels.models[0] for run in runs if run.labels.models]


def _find_changes(jobs: list[list[StoredRun]], home: Home) -> list[Change]:
    """Find the changes in these jobs' runs.

    Of too many runs a sample is searched first, and then also all the runs between two samples that differ.
    """
    runs = sorted((run for job in jobs for run in job), key=start)
    if len(runs) <= MOST_COMPARED:
        return changes_in(runs, home, [])
    compared: set[StoredRun] = set()
    for job in jobs:
        stride = min(len(runs) // MOST_COMPARED, len(job) // FEWEST_SAMPLES) + 1
        compared.update(job[:LEAD_RUNS], job[::-stride])
    for change in changes_in([run for run in runs if run in compared], home, []):
        compared.update(between(runs, change.not_before, change.at))
    return changes_in([run for run in runs if run in compared], home, [])
