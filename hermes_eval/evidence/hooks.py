"""Join the lines of the policy's two hook files to the runs that they came from."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hermes_tool_policy.common.homes import Home
from hermes_tool_policy.logs import read_decisions, read_metrics

from ..store.run import StoredRun, moment, text

SLACK_S = 1.0  # a hook and the log do not read the clock at the same instant
OVERLAPPING = 8  # more turns of one session than ever run at once

Line = dict[str, Any]


@dataclass
class Hooked:
    """A run's lines in the hook files."""

    requests: list[Line] = field(default_factory=list)
    decisions: list[Line] = field(default_factory=list)


def is_denial(line: Line) -> bool:
    """Whether the policy blocked a call, or would have in enforce mode."""
    return line.get("decision") == "deny" or line.get("blocked") is True


def profile_dirs(home: Home) -> dict[str, Path]:
    """The profiles of a home, none if only stores were given and there is no home."""
    return home.all_profiles() if home.root.is_dir() else {}


def join(home: Home, runs: Sequence[StoredRun], *, decisions: bool = True) -> list[Hooked]:
    """For each run, the lines of its session that were written while it ran."""
    joined = [Hooked() for _ in runs]
    for profile, folder in profile_dirs(home).items():
        members = [index for index, run in enumerate(runs) if run.labels.job[0] == profile]
        if not members:
            continue
        requests = [line for line in read_metrics(folder) if line.get("event") == "pre_api_request"]
        calls = list(read_decisions(folder)) if decisions else []
        if not requests and not calls:
            continue
        sessions: dict[str, list[int]] = defaultdict(list)
        for index in members:
            for session in set(runs[index].sessions()):
                sessions[session].append(index)
        for name, lines in (("requests", requests), ("decisions", calls)):
            by_session: dict[str, list[Line]] = defaultdict(list)
            for line in lines:
                by_session[text(line.get("session_id")) or ""].append(line)
            for session in sorted(sessions.keys() & by_session.keys()):
                for index, line in _assign(runs, sessions[session], by_session[session]):
                    getattr(joined[index], name).append(line)
    return joined


def _assign(runs: Sequence[StoredRun], turns: list[int], lines: list[Line]) -> Iterable[tuple[int, Line]]:
    """Give each line of one session to the turn that was running, the latest if a review overlaps it."""
    spans = sorted((runs[index].at or 0, _end(runs[index]), index) for index in turns)
    assigned = []
    for line in lines:
        if at := moment(line.get("ts")):
            begun = bisect_right(spans, (at + SLACK_S, math.inf))
            near = spans[max(begun - OVERLAPPING, 0) : begun][::-1]
            owners = (
                index for slack in (0, SLACK_S) for start, end, index in near if start - slack <= at <= end + slack
            )
            if (owner := next(owners, None)) is not None:
                assigned.append((owner, line))
    if not assigned and len(turns) == 1:  # the run has no times, or its log was read in another time zone
        return [(turns[0], line) for line in lines]
    return assigned


def _end(run: StoredRun) -> float:
    """A run with no ending keeps its session until the next one starts."""
    return (run.ended or 0) if run.wall_s is not None or run.at is None else math.inf
