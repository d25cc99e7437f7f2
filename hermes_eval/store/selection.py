"""Choose which stores to read, and which of their runs to keep."""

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
        """Say whether the stores asked for include this home's own eval.jsonl."""
        own = (self.home.eval_dir / "eval.jsonl").resolve()
        return not self.stores or own in map(Path.resolve, self.stores)

    def admits_job(self, profile: str, job_id: str | None, agent_type: str) -> bool:
        """Say whether a job passes the filters on profile and agent type, by its id or by this name."""
        if not self.home.includes(profile):
            return False
        return job_id in self.agent_types or matches(self.agent_types, [agent_type, agent_type.removeprefix("cron:")])

    def admitted(self, stored: set[Labels]) -> set[Labels]:
        """Return the labels that pass the filters on profile, agent type, model and host.

        Any name that a cron job has had stands for all its runs, so a rename hides none.
        """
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
        """Return the names of all jobs of the chosen profiles, whether or not they have a stored run."""
        names = {*map(_job_name, stored), *self.known_jobs}
        return {name for name in names if self.home.includes(name.profile)}

    def unknown_filters(self, stored: set[Labels]) -> list[str]:
        """Return a sentence for each filter that fits nothing known, with the nearest name."""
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
        """Say whether runs with these labels are background reviews that the question leaves out.

        Asking for the agent type `review` shows them. Any other name may be shared with real runs, and does not.
        """
        named = labels.job[1] == REVIEW and REVIEW in map(str.lower, self.agent_types)
        return labels.review and not self.reviews and not named

    def covers(self, at: float | None) -> bool:
        """Say whether a moment is in the selected period. An unknown moment counts only if no period was given."""
        if at is None:
            return self.since is None and self.until is None
        return (self.since is None or at >= self.since) and (self.until is None or at < self.until)


def _job_name(labels: Labels) -> JobName:
    return JobName(labels.job[0], labels.job_id, labels.job[1])


def fits_nothing(what: str, typed: str, known: set[str]) -> str:
    """Say that a typed name fits nothing known, as in `No model fits 'lokal'; the nearest is 'local'.`"""
    if not known:
        return f"No {what} fits {typed!r}; none is known."
    by_spelling = {name.lower().removeprefix("cron:"): name for name in sorted(known)}
    nearest = difflib.get_close_matches(typed.lower().removeprefix("cron:"), by_spelling, n=1, cutoff=0)[0]
    return f"No {what} fits {typed!r}; the nearest is {by_spelling[nearest]!r}."


def matches(patterns: Sequence[str], names: Iterable[str]) -> bool:
    """Say whether one of the names fits one of the patterns, or there is no pattern.

    Letter case is ignored, and `*` stands for any text.
    """
    if not patterns:
        return True
    either = "|".join(".*".join(map(re.escape, pattern.strip().split("*"))) for pattern in patterns)
    return any(re.fullmatch(either, name.strip(), re.IGNORECASE | re.DOTALL) for name in names)


def start(run: StoredRun) -> float:
    """Return a run's start as the key by which runs are ordered. A run without a time gets 0, and comes first."""
    return run.at or 0


def between(runs: list[StoredRun], since: float | None, until: float | None) -> list[StoredRun]:
    """Return the runs that started in a period. The runs given must be in start order."""
    if since is None and until is None:
        return runs
    first = bisect_left(runs, max(since or 0, 1e-9), key=start)  # runs without a time are in no period
    if until is None:
        return runs[first:]
    return runs[first : bisect_left(runs, until, key=start)]
