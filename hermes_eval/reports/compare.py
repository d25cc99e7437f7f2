"""Split runs into two arms, before and after a change or by model, and compare like with like."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import median

from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.homes import Home
from hermes_tool_policy.common.yamlfile import suggest

from ..evidence.hooks import Hooked, join
from ..record import REPORTED_METRICS
from ..store.marks import Mark, read_marks
from ..store.run import ENDED_BADLY, TOOL_ERRORS, UNKNOWN, Job, StoredRun, number
from ..store.selection import between, matches
from ..store.times import iso
from .figures import Pricing, finished
from .verdict import RATES, Arms, MetricChange, Observation, arm_sizes, find_changes, verdict
from .words import job_name, plural

HOOK_METRICS = ("approx_input_tokens", "tool_count")
COMPARED = [*RATES, *(metric.name for metric in REPORTED_METRICS), "cost", *HOOK_METRICS]
ANY_PROFILE = "*"


@dataclass
class Split:
    """The runs to compare."""

    names: tuple[str, str]  # of the two arms
    before: list[StoredRun]  # or those of the first model
    after: list[StoredRun]
    notes: list[str]  # on what was left out
    mark: Mark | None = None  # where they were split, if by time


@dataclass
class Arm:
    """One side of a comparison."""

    name: str  # before, after, or a model
    runs: int
    compared: int  # those of jobs that the other arm has too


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


def split_at(runs: list[StoredRun], mark: Mark, home: Home) -> Split:
    """The runs that started before a moment, and those from it on."""
    notes = []
    if mark.profile and not home.profile:
        home = Home(home.root, mark.profile)
        runs = [run for run in runs if run.labels.job[0] == mark.profile]
        notes.append(f"The mark was made for profile {mark.profile}, so only its runs are compared.")
    before, after = between(runs, None, mark.at), between(runs, mark.at, None)
    undated = len(runs) - len(before) - len(after)
    if undated:
        notes.append(f"Left out {plural(undated, 'run')} without a time.")
    if before and after:
        first, last = before[0].at or 0, after[-1].at or 0
        others = [
            repr(other.text) for other in read_marks(home, []) if first < other.at <= last and other.at != mark.at
        ]
        if others:
            notes.append(f"These runs also span {', '.join(others[-5:])}. --since and --until take a mark too.")
    return Split(("before", "after"), before, after, notes, mark)


def split_models(runs: list[StoredRun], first: str, second: str) -> Split:
    """The runs that used only the first model, and those that used only the second."""
    stored = sorted({model for run in runs for model in run.labels.models})
    notes, named, arms = [], [], []
    for name in (first, second):
        models = {name} if name in stored else {model for model in stored if matches([name], [model])}
        if stored and not models:
            notes.append(f"No run used {name!r}; {suggest(name, stored)}")
        named.append(models)
        arms.append([run for run in runs if run.labels.models and models.issuperset(run.labels.models)])
    if named[0] & named[1] or first == second:
        raise Error("--models needs two different models")
    either = named[0] | named[1]
    switched = sum(not either.isdisjoint(run.labels.models) for run in runs) - len(arms[0]) - len(arms[1])
    if switched:
        notes.append(f"Left out {plural(switched, 'run')} that changed model on the way, as after a fallback.")
    return Split((first, second), arms[0], arms[1], notes)


def compare_arms(split: Split, home: Home, pricing: Pricing, *, across_profiles: bool = False) -> Comparison:
    """The findings and the verdict on the second arm."""
    runs = split.before + split.after
    jobs: dict[Job, Arms] = defaultdict(lambda: ([], []))
    for index, hooked in enumerate(join(home, runs, decisions=False)):
        profile, agent_type = runs[index].labels.job
        before, after = jobs[ANY_PROFILE if across_profiles else profile, agent_type]
        arm = before if index < len(split.before) else after
        arm.append(_observe(runs[index], hooked, pricing))
    shared = {job: arms for job, arms in sorted(jobs.items()) if all(arms)}
    one_sided = {job: arms for job, arms in sorted(jobs.items()) if not all(arms)}

    notes = list(split.notes)
    if one_sided and split.before and split.after:
        names = [job_name(*job) for job in one_sided]
        notes.append(f"Left out, with runs in one arm only: {', '.join(names[:20])}.")
        types_before = {agent_type for (_, agent_type), (before, _) in one_sided.items() if before}
        types_after = {agent_type for (_, agent_type), (_, after) in one_sided.items() if after}
        if types_before & types_after:
            notes.append("If profiles do the same work under one agent type, add --across-profiles.")

    changes, tests = find_changes(shared, COMPARED)
    word, reasons = verdict(shared, changes.values())
    n_before, n_after = arm_sizes(shared.values())

    def changes_of(job: Job | None) -> list[MetricChange]:
        return [changes[job, metric] for metric in COMPARED if (job, metric) in changes]

    return Comparison(
        at=iso(split.mark.at) if split.mark else None,
        mark=split.mark.text if split.mark else None,
        schema=1,
        arms=[Arm(split.names[0], len(split.before), n_before), Arm(split.names[1], len(split.after), n_after)],
        verdict=word,
        tests=tests,
        metrics=changes_of(None),
        agent_types=[JobChanges(*job, len(old), len(new), changes_of(job)) for job, (old, new) in shared.items()],
        notes=notes + reasons,
        left_out=[LeftOut(*job, len(old) + len(new)) for job, (old, new) in one_sided.items()],
    )


def _observe(run: StoredRun, hooked: Hooked, pricing: Pricing) -> Observation:
    """A run's value of each metric. One that ended badly counts for that alone: its small usage is no saving."""
    labels = run.labels
    seen: dict[str, float | None] = {}
    if labels.result != UNKNOWN:
        seen["ended_badly"] = labels.result == ENDED_BADLY
    if finished(labels):
        seen |= run.figures()
        seen["finished_with_tool_errors"] = labels.result == TOOL_ERRORS
        seen["degraded"] = labels.degraded
        seen["cost"] = pricing.cost(run)
        for metric in HOOK_METRICS:
            values = [number(request.get(metric)) for request in hooked.requests]
            known = [value for value in values if value is not None]
            seen[metric] = median(known) if known else None
    return seen
