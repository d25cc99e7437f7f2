"""Which stores to read and which of their runs to keep."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from hermes_tool_policy.common.homes import Home

from .run import REVIEW, Labels, StoredRun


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

    def admits(self, labels: Labels) -> bool:
        """Whether runs with these labels pass the filters on names."""
        profile, agent_type = labels.job
        return (
            self.home.includes(profile)
            and matches(self.agent_types, [agent_type, agent_type.removeprefix("cron:")])
            and matches(self.models, labels.models)
            and matches(self.hosts, [labels.host or ""])
        )

    def hides_review(self, labels: Labels) -> bool:
        """Whether these are background reviews that nobody asked for. Another name may be shared with real runs."""
        named = labels.job[1] == REVIEW and REVIEW in map(str.lower, self.agent_types)
        return labels.review and not self.reviews and not named

    def covers(self, at: float | None) -> bool:
        """Whether a moment is in the period. An unknown one is only if there is no period."""
        if at is None:
            return self.since is None and self.until is None
        return (self.since is None or at >= self.since) and (self.until is None or at < self.until)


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
