"""Compare two arms of runs, like with like."""

import shlex
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from hermes_tool_policy.common.homes import Home

from ..record import REPORTED_METRICS
from ..status.costs import Costs
from ..store.hooks import Hooked, join
from ..store.marks import Mark
from ..store.run import ENDED_BADLY, TOOL_ERRORS, UNKNOWN, ProfileAndType, StoredRun, number
from ..store.times import iso
from ..words import job_name, plural
from .arms import Split, latest_names
from .figures import finished
from .verdict import FEWEST_TO_TEST, RATES, Arms, MetricChange, Observation, arm_sizes, find_changes, verdict

HOOK_METRICS = ("approx_input_tokens", "tool_count")
COMPARED = [*RATES, *(metric.name for metric in REPORTED_METRICS), "cost", *HOOK_METRICS]
ANY_PROFILE = "*"


@dataclass
class Arm:
    """One side of a comparison."""

    name: str  # before, after, or a model
    runs: int
    compared: int  # those of jobs that the other arm has too
    ends_at: list[Mark]  # the neighbouring marks that cut it short


@dataclass
class JobChanges:
    """The comparison within one job."""

    profile: str  # `*` across profiles
    agent_type: str
    n_before: int  # runs
    n_after: int
    metrics: list[MetricChange]


@dataclass
class LeftOut:
    """A job with runs in one arm only."""

    profile: str
    agent_type: str
    runs: int
    arm: str  # the name of the one that has them


@dataclass
class Comparison:
    """The answer of `compare`."""

    at: str | None  # when the second arm begins; None for models
    mark: str | None  # the text of the mark at that time
    schema: int
    arms: list[Arm]
    verdict: str  # on the second arm: worse, better, mixed, no_clear_change or not_enough_data
    tests: int  # how many shared the error budget
    metrics: list[MetricChange]  # over all jobs together
    agent_types: list[JobChanges]
    notes: list[str]  # for the reader
    left_out: list[LeftOut]
    command: str | None  # that would compare fairly, if the arms did different jobs


def compare_arms(
    split: Split, home: Home, costs: Costs, *, across_profiles: bool = False, typed: Sequence[str] = ()
) -> Comparison:
    """Compare the second arm with the first, and give one verdict. Advice builds on `typed`, the command line."""
    runs = split.before + split.after
    jobs: dict[ProfileAndType, Arms] = defaultdict(lambda: ([], []))
    names = latest_names(runs)
    for index, hooked in enumerate(join(home, runs, decisions=False)):
        profile, agent_type = names[index]
        before, after = jobs[ANY_PROFILE if across_profiles else profile, agent_type]
        arm = before if index < len(split.before) else after
        arm.append(_observe(runs[index], hooked, costs))
    shared = {job: arms for job, arms in sorted(jobs.items()) if all(arms)}
    for before, _ in shared.values():
        _count_work_of_failed_runs(before)
    left_out = []
    for job, (before, after) in sorted(jobs.items()):
        if job not in shared:
            left_out.append(LeftOut(*job, len(before) + len(after), split.names[0 if before else 1]))

    notes, command = split.notes + costs.notes, None
    if left_out and split.before and split.after:
        notes += _jobs_of_one_arm(split, left_out)
        advice, flags = _fair_comparison(split, left_out, any_shared=bool(shared))
        if flags:
            notes.append(advice)
            command = shlex.join([*typed, *flags])

    changes, tests = find_changes(shared, COMPARED)
    word, reasons = verdict(shared, changes.values())
    n_before, n_after = arm_sizes(shared.values())

    def changes_of(job: ProfileAndType | None) -> list[MetricChange]:
        return [changes[job, metric] for metric in COMPARED if (job, metric) in changes]

    return Comparison(
        at=iso(split.mark.at) if split.mark else None,
        mark=split.mark.text if split.mark else None,
        schema=1,
        arms=[
            Arm(split.names[0], len(split.before), n_before, split.ends[0]),
            Arm(split.names[1], len(split.after), n_after, split.ends[1]),
        ],
        verdict=word,
        tests=tests,
        metrics=changes_of(None),
        agent_types=[JobChanges(*job, len(old), len(new), changes_of(job)) for job, (old, new) in shared.items()],
        notes=notes if command and not shared else notes + reasons,
        left_out=left_out,
        command=command,
    )


def _jobs_of_one_arm(split: Split, left_out: list[LeftOut]) -> list[str]:
    """Write a sentence for each arm that has jobs which the other lacks."""
    sentences = []
    for arm in split.names:
        jobs = sorted((job for job in left_out if job.arm == arm), key=lambda job: -job.runs)
        names = [f"{job_name(job.profile, job.agent_type)}, {plural(job.runs, 'run')}" for job in jobs[:20]]
        if len(jobs) > len(names):
            names.append(f"{len(jobs) - len(names)} more")
        if names and split.mark:
            sentences.append(f"Left out, with runs only {arm}: {'; '.join(names)}.")
        elif names:
            sentences.append(f"Left out, since only {arm} did them: {'; '.join(names)}.")
    return sentences


def _fair_comparison(split: Split, left_out: list[LeftOut], *, any_shared: bool) -> tuple[str, list[str]]:
    """Say what would make the arms alike, with the flags to add for it; no flags if there is no advice."""
    first, second = ({job.agent_type for job in left_out if job.arm == arm} for arm in split.names)
    if first & second:
        return "If profiles do the same work under one agent type, add --across-profiles.", ["--across-profiles"]
    if any_shared or split.mark:
        return "", []
    busiest = max(left_out, key=lambda job: job.runs)
    (other,) = set(split.names) - {busiest.arm}
    name = job_name(busiest.profile, busiest.agent_type)
    advice = f"The models have no job in common. Let {other} do {name} for about 20 runs, then compare on that job."
    return advice, ["--agent-type", busiest.agent_type]


def _count_work_of_failed_runs(before: list[Observation]) -> None:
    """Let a job's failed runs show that it needs tools, if hardly any of its runs finished.

    Otherwise a job that stops failing because it stops working would be `better`.
    """
    if sum("no_tool_calls" in run for run in before) < FEWEST_TO_TEST:
        for index, run in enumerate(before):
            if run.get("failed_at_work"):
                before[index] = {**run, "no_tool_calls": False}


def _observe(run: StoredRun, hooked: Hooked, costs: Costs) -> Observation:
    """Return a run's value of each metric. One that ended badly gives no usage, since stopping early is no saving."""
    labels = run.labels
    seen: dict[str, float | None] = {}
    if labels.result != UNKNOWN:
        seen["ended_badly"] = labels.result == ENDED_BADLY
        seen["job_not_done"] = labels.result == ENDED_BADLY and labels.outcome == "completed"
        seen["failed_at_work"] = labels.result == ENDED_BADLY and bool(run.metric("tool_calls"))
    if finished(labels):
        seen |= run.figures()
        seen["finished_with_tool_errors"] = labels.result == TOOL_ERRORS
        seen["degraded"] = labels.degraded
        if "tool_calls" in seen:
            seen["no_tool_calls"] = seen["tool_calls"] == 0
        if costs:
            seen["cost"] = costs.of(run).amount
        for metric in HOOK_METRICS:
            values = [number(request.get(metric)) for request in hooked.requests]
            known = [value for value in values if value is not None]
            seen[metric] = median(known) if known else None
    return seen
