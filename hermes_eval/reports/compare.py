"""Split runs into two arms, before and after a change or by model, and compare like with like."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import median
from typing import Any, NamedTuple

from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.homes import Home
from hermes_tool_policy.common.yamlfile import suggest

from ..evidence.hooks import Hooked, join
from ..store.marks import Mark, read_marks
from ..store.run import ENDED_BADLY, TOOL_ERRORS, UNKNOWN, Job, StoredRun, number
from ..store.selection import between, matches
from .figures import METRICS, Pricing, finished
from .verdict import RATES, Observation, judge
from .words import job_name, plural

HOOK_METRICS = ("approx_input_tokens", "tool_count")
ANY_PROFILE = "*"


class Split(NamedTuple):
    """Two arms, what to call them, and what the reader should know about them."""

    names: tuple[str, str]
    arms: tuple[list[StoredRun], list[StoredRun]]
    notes: list[str]


def split_at(runs: list[StoredRun], mark: Mark, home: Home) -> Split:
    """The runs that started before a moment, and those from it on."""
    notes = []
    if mark.profile and not home.profile:
        runs = [run for run in runs if run.labels.job[0] == mark.profile]
        notes.append(f"The mark was made for profile {mark.profile}, so only its runs are compared.")
    before, after = between(runs, None, mark.at), between(runs, mark.at, None)
    if undated := len(runs) - len(before) - len(after):
        notes.append(f"Left out {plural(undated, 'run')} without a time.")
    if before and after:
        marks = read_marks(Home(home.root, home.profile or mark.profile), [])
        first, last = before[0].at or 0, after[-1].at or 0
        if others := [repr(other.text) for other in marks if first < other.at <= last and other.at != mark.at]:
            notes.append(f"These runs also span {', '.join(others[-5:])}. --since and --until take a mark too.")
    return Split(("before", "after"), (before, after), notes)


def split_models(runs: list[StoredRun], first: str, second: str) -> Split:
    """The runs that used only the first model, and those that used only the second."""
    stored = sorted({model for kind in {run.labels for run in runs} for model in kind.models})
    named = [{name} if name in stored else {m for m in stored if matches([name], [m])} for name in (first, second)]
    if named[0] & named[1] or first == second:
        raise Error("--models needs two different models")
    notes = [
        f"No run used {name!r}; {suggest(name, stored)}"
        for name, found in zip((first, second), named, strict=True)
        if stored and not found
    ]
    one, other = ([run for run in runs if run.labels.models and found >= {*run.labels.models}] for found in named)
    either = named[0] | named[1]
    if switched := sum(not either.isdisjoint(run.labels.models) for run in runs) - len(one) - len(other):
        notes.append(f"Left out {plural(switched, 'run')} that changed model on the way, as after a fallback.")
    return Split((first, second), (one, other), notes)


def compare_arms(split: Split, home: Home, pricing: Pricing, *, across_profiles: bool = False) -> dict[str, Any]:
    """The findings and the verdict on the second arm."""
    runs = [*split.arms[0], *split.arms[1]]
    jobs: dict[Job, tuple[list[Observation], list[Observation]]] = defaultdict(lambda: ([], []))
    for index, (run, hooked) in enumerate(zip(runs, join(home, runs, decisions=False), strict=True)):
        job = (ANY_PROFILE, run.labels.job[1]) if across_profiles else run.labels.job
        jobs[job][index >= len(split.arms[0])].append(observe(run, hooked, pricing))
    shared = {job: arms for job, arms in sorted(jobs.items()) if all(arms)}
    result = judge(shared, (*RATES, *METRICS, "cost", *HOOK_METRICS))
    lone = sorted(jobs.keys() - shared.keys())
    notes = list(split.notes)
    if lone and all(split.arms):
        notes.append(f"Left out, with runs in one arm only: {', '.join(job_name(*job) for job in lone[:20])}.")
        if {job[1] for job in lone if jobs[job][0]} & {job[1] for job in lone if jobs[job][1]}:
            notes.append("If profiles do the same work under one agent type, add --across-profiles.")
    return {
        "schema": 1,
        "arms": [
            {"name": name, "runs": len(arm), "compared": sum(len(arms[index]) for arms in shared.values())}
            for index, (name, arm) in enumerate(zip(split.names, split.arms, strict=True))
        ],
        **result,
        "left_out": [{"profile": job[0], "agent_type": job[1], "runs": sum(map(len, jobs[job]))} for job in lone],
        "notes": notes + result["notes"],
    }


def observe(run: StoredRun, hooked: Hooked, pricing: Pricing) -> Observation:
    """A run's value of each metric. One that ended badly counts for that alone: its small usage is no saving."""
    kind = run.labels
    seen: dict[str, float | None] = {"ended_badly": None if kind.result == UNKNOWN else kind.result == ENDED_BADLY}
    if finished(kind):
        seen |= {"finished_with_tool_errors": kind.result == TOOL_ERRORS, "degraded": kind.degraded}
        seen |= run.figures()
        seen["cost"] = pricing.cost(run)
        if hooked.requests:
            seen |= {metric: _typical(hooked.requests, metric) for metric in HOOK_METRICS}
    return seen


def _typical(requests: Sequence[dict[str, Any]], key: str) -> float | None:
    values = [value for request in requests if (value := number(request.get(key))) is not None]
    return median(values) if values else None
