"""Split runs into the two arms of a comparison: before and after a change, or by model."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.yamlfile import suggest

from ..store.marks import Mark, read_marks
from ..store.run import ProfileAndType, StoredRun
from ..store.selection import Selection, between, matches, start
from ..words import plural, when
from .changes import Change


@dataclass
class Split:
    """The runs to compare."""

    names: tuple[str, str]  # of the two arms
    before: list[StoredRun]  # or those of the first model
    after: list[StoredRun]
    notes: list[str]  # on what was left out
    mark: Mark | None = None  # where they were split, if by time
    ends: tuple[list[Mark], list[Mark]] = field(default_factory=lambda: ([], []))  # the marks that cut each arm short


def split_at(runs: list[StoredRun], mark: Mark, selection: Selection, changes: Sequence[Change] = ()) -> Split:
    """Split runs into those that started before a moment, and those from it on.

    Each arm ends at the neighbouring mark, unless the selection has a `since` or an `until` for that side.
    Each of `changes` is a mark too, for the jobs that it touched.
    """
    split = Split(("before", "after"), [], [], [], mark)
    if mark.profile and not selection.home.profile:
        runs = [run for run in runs if run.labels.job[0] == mark.profile]
        split.notes.append(f"The mark was made for profile {mark.profile}, so only its runs are compared.")
    undated = sum(run.at is None for run in runs)
    if undated:
        split.notes.append(f"Left out {plural(undated, 'run')} without a time.")
    marks = read_marks(selection.home, [])
    groups: dict[ProfileAndType, list[StoredRun]] = defaultdict(list)
    for run, (profile, agent_type) in zip(runs, latest_names(runs), strict=True):
        # A time or a found change may be a marked one, which each job meets at its own next run.
        groups[profile, "" if mark in marks else agent_type].append(run)

    marks = [other for other in marks if other != mark]
    spanned: set[Mark] = set()
    for (profile, _), own_runs in groups.items():
        own_marks = [other for other in marks if other.profile in (None, profile)]
        found = [change for change in changes if change.mark is None and change.touched(own_runs[-1])]
        own_marks += [Mark(change.at, f"{change.id}, {change.summary}") for change in found]
        own_marks.sort(key=lambda other: other.at)
        before, after = between(own_runs, None, mark.at), between(own_runs, mark.at, None)
        # A mark with no run between it and this one belongs to the same change, so it ends no arm.
        earlier = [other for other in own_marks if before and start(before[0]) < other.at <= start(before[-1])]
        later = [other for other in own_marks if after and start(after[0]) < other.at <= start(after[-1])]
        if earlier and selection.since is None:
            before = between(before, earlier[-1].at, None)
            split.ends[0].append(earlier[-1])
        if later and selection.until is None:
            after = between(after, None, later[0].at)
            split.ends[1].append(later[0])
        if before and after:
            spanned.update(other for other in own_marks if start(before[0]) < other.at <= start(after[-1]))
        split.before += before
        split.after += after

    split.before.sort(key=start)
    split.after.sort(key=start)
    split.ends = (list(dict.fromkeys(split.ends[0])), list(dict.fromkeys(split.ends[1])))
    for end in split.ends[0]:
        split.notes.append(f'"Before" begins at the mark {_named(end)}; --since widens it.')
    for end in split.ends[1]:
        split.notes.append(f'"After" ends at the mark {_named(end)}; --until widens it.')
    if spanned:
        names = [repr(other.text) for other in sorted(spanned, key=lambda other: other.at)]
        split.notes.append(f"These runs also span {', '.join(names[-5:])}, which the verdict cannot tell apart.")
    return split


def latest_names(runs: list[StoredRun]) -> list[ProfileAndType]:
    """Return the profile and agent type of each run. A renamed cron job goes by the name of its latest run."""
    latest = {_identity(run): run.labels.job for run in sorted(runs, key=start)}
    return [latest[_identity(run)] for run in runs]


def _identity(run: StoredRun) -> ProfileAndType:
    """Return what groups a run: its cron job's id, or the agent type if config.yaml gave it one of its own."""
    profile, agent_type = run.labels.job
    if run.labels.job_id and agent_type.startswith("cron:"):
        return profile, run.labels.job_id
    return profile, agent_type


def _named(mark: Mark) -> str:
    if mark.profile:
        return f"{mark.text!r} ({when(mark.at)}) in profile {mark.profile}"
    return f"{mark.text!r} ({when(mark.at)})"


def split_models(runs: list[StoredRun], first: str, second: str, stored: set[str]) -> Split:
    """Split runs into those that used only the first model, and those that used only the second.

    `stored` has the models of all runs, whatever the filters. A name that fits none of them raises Error.
    """
    notes, named, arms = [], [], []
    for name in (first, second):
        models = {name} if name in stored else {model for model in stored if matches([name], [model])}
        if stored and not models:
            raise Error(f"--models: no stored run used {name!r}; {suggest(name, sorted(stored))}")
        named.append(models)
        arms.append([run for run in runs if run.labels.models and models.issuperset(run.labels.models)])
        if models and not arms[-1]:
            notes.append(f"None of the chosen runs used only {name!r}.")
    if named[0] & named[1] or first == second:
        raise Error("--models needs two different models")
    either = named[0] | named[1]
    switched = sum(not either.isdisjoint(run.labels.models) for run in runs) - len(arms[0]) - len(arms[1])
    if switched:
        notes.append(f"Left out {plural(switched, 'run')} that changed model on the way, as after a fallback.")
    return Split((first, second), arms[0], arms[1], notes)
