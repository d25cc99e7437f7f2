"""Which stores to read and which of their runs to keep."""

import difflib
import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from hermes_tool_policy.common.homes import Home

from .run import REVIEW, Labels, StoredRun


class JobName(NamedTuple):
    """A name that a job has, or had."""

    profile: str
    job_id: str | None
    agent_type: str


@dataclass(frozen=True)
class Selection:
    """The filters that all commands share. `since` is inclusive and `until` exclusive, both in epoch seconds."""

    home: Home
    stores: tuple[Path, ...] = ()
    agent_types: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    since: float | None = None
    until: float | None = None
    reviews: bool = True
    card_ids: frozenset[str] | None = None  # None for runs of any card, or of none
    known_jobs: tuple[JobName, ...] = ()  # from Hermes' stores and config.yaml; they need not have a run

    def has_own_store(self) -> bool:
        """Whether the runs asked for include those of this home."""
        own = (self.home.eval_dir / "eval.jsonl").resolve()
        return not self.stores or own in map(Path.resolve, self.stores)

    def admits_job(self, profile: str, job_id: str | None, agent_type: str) -> bool:
        """Whether a job passes the filters on profile and agent type, by its id or by this name."""
        if not self.home.includes(profile):
            return False
        return job_id in self.agent_types or matches(self.agent_types, [agent_type, agent_type.removeprefix("cron:")])

    def admitted(self, stored: set[Labels]) -> set[Labels]:
        """Those that pass the filters on names. Any name that a cron job has had stands for all its runs."""
        names = self.job_names(stored)
        asked_for = {name for name in names if self.admits_job(*name)}
        cron_names = [name for name in names if name.job_id and name.agent_type.startswith("cron:")]
        cron_jobs = {(name.profile, name.job_id) for name in cron_names if name in asked_for}
        asked_for.update(name for name in cron_names if (name.profile, name.job_id) in cron_jobs)
        return {
            labels
            for labels in stored
            if _job_name(labels) in asked_for
            and matches(self.models, labels.models)
            and matches(self.hosts, [labels.host or ""])
        }

    def job_names(self, stored: set[Labels]) -> set[JobName]:
        """The names of all jobs of the chosen profiles."""
        names = {*map(_job_name, stored), *self.known_jobs}
        return {name for name in names if self.home.includes(name.profile)}

    def unknown_filters(self, stored: set[Labels]) -> list[str]:
        """A sentence for each filter that fits nothing known, with the nearest name."""
        jobs = self.job_names(stored)
        profiles = {labels.job[0] for labels in stored}
        if self.home.root.is_dir():
            profiles.update(self.home.all_profiles())
        unknown = [fits_nothing("profile", typed, profiles) for typed in self.home.chosen if typed not in profiles]
        if not stored and not jobs:
            return unknown
        for typed in self.agent_types:
            alone = replace(self, agent_types=(typed,))
            if not any(alone.admits_job(*job) for job in jobs):
                unknown.append(fits_nothing("job or agent type", typed, {job.agent_type for job in jobs}))
        models = {model for labels in stored for model in labels.models}
        unknown += [fits_nothing("model", typed, models) for typed in self.models if not matches([typed], models)]
        hosts = {labels.host for labels in stored if labels.host}
        unknown += [fits_nothing("host", typed, hosts) for typed in self.hosts if not matches([typed], hosts)]
        return unknown

    def hides_review(self, labels: Labels) -> bool:
        """Whether these are background reviews that nobody asked for. Another name may be shared with real runs."""
        named = labels.job[1] == REVIEW and REVIEW in map(str.lower, self.agent_types)
        return labels.review and not self.reviews and not named

    def covers(self, at: float | None) -> bool:
        """Whether a moment is in the period. An unknown one is only if there is no period."""
        if at is None:
            return self.since is None and self.until is None
        return (self.since is None or at >= self.since) and (self.until is None or at < self.until)


def _job_name(labels: Labels) -> JobName:
    return JobName(labels.job[0], labels.job_id, labels.job[1])


def fits_nothing(what: str, typed: str, known: set[str]) -> str:
    """`No model fits 'lokal'; the nearest is 'local'.`"""
    if not known:
        return f"No {what} fits {typed!r}; none is known."
    by_spelling = {name.lower().removeprefix("cron:"): name for name in sorted(known)}
    nearest = difflib.get_close_matches(typed.lower().removeprefix("cron:"), by_spelling, n=1, cutoff=0)[0]
    return f"No {what} fits {typed!r}; the nearest is {by_spelling[nearest]!r}."


def matches(patterns: Sequence[str], names: Iterable[str]) -> bool:
    """Whether there is no pattern, or a name fits one: in any letter case, with `*` for any text."""
    if not patterns:
        return True
    either = "|".join(".*".join(map(re.escape, pattern.strip().split("*"))) for pattern in patterns)
    return any(re.fullmatch(either, name.strip(), re.IGNORECASE | re.DOTALL) for name in names)


def start(run: StoredRun) -> float:
    """The order of runs: by start, those without a time first."""
    return run.at or 0


def between(runs: list[StoredRun], since: float | None, until: float | None) -> list[StoredRun]:
    """Those of the ordered runs that started in a period."""
    if since is None and until is None:
        return runs
    first = bisect_left(runs, max(since or 0, 1e-9), key=start)  # runs without a time are in no period
    if until is None:
        return runs[first:]
    return runs[first : bisect_left(runs, until, key=start)]
