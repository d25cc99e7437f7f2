"""Join stored runs to their lines in the policy's two hook logs."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from hermes_tool_policy.common.homes import Home
from hermes_tool_policy.logs import Line, read_decisions

from .hook_index import HookLogs
from .run import StoredRun, moment, text
from .selection import start

SLACK_S = 1.0  # a hook and the log do not read the clock at the same instant
OVERLAPPING = 8  # more turns of one session than ever run at once

LogReader = Callable[[Home, str, Collection[str]], Iterable[Line]]  # gives at least a profile's lines of these sessions


@dataclass
class Hooked:
    """A run's lines in the hook files."""

    requests: list[Line] = field(default_factory=list)
    decisions: list[Line] = field(default_factory=list)


def join(home: Home, runs: Sequence[StoredRun], *, decisions: bool = True) -> list[Hooked]:
    """Return, for each run, the lines of its session that were written while it ran."""
    joined = {run: Hooked() for run in runs}
    for run, line in requests_of(home, runs):
        joined[run].requests.append(line)
    if decisions:
        for run, line in decisions_of(home, runs):
            joined[run].decisions.append(line)
    return [joined[run] for run in runs]


def decisions_of(home: Home, runs: Sequence[StoredRun]) -> Iterator[tuple[StoredRun, Line]]:
    """Yield each tool call of these runs, with its run. Pass all turns of a session, so that each gets only its own."""
    return _join(home, runs, _read_decisions)


def requests_of(home: Home, runs: Sequence[StoredRun]) -> Iterator[tuple[StoredRun, Line]]:
    """Yield each API request of these runs, with its run."""
    return _join(home, runs, partial(_read_events, "pre_api_request"))


def replies_of(home: Home, runs: Sequence[StoredRun]) -> Iterator[tuple[StoredRun, Line]]:
    """Yield each reply of the model in these runs, with its run."""
    return _join(home, runs, partial(_read_events, "post_api_request"))


def undecided(home: Home, runs: Sequence[StoredRun], turns: Sequence[StoredRun]) -> list[StoredRun]:
    """Return those of `runs` that have no decision. `turns` holds them, and the other turns of their sessions."""
    decided = {run for run, _ in _join(home, _of_same_sessions(runs, turns), _read_decisions, anywhere=True)}
    return [run for run in runs if run not in decided]


def is_plainly_decided(home: Home, run: StoredRun, turns: Sequence[StoredRun]) -> bool:
    """Say whether the logs have a decision at a run's own time. Only `undecided` can say no for sure.

    This needs no index, which a home that uses only the policy does not keep.
    """

    def read(home: Home, profile: str, sessions: Collection[str]) -> Iterator[Line]:
        return read_decisions(home.profile_dir(profile), (start(run) - SLACK_S, _end(run) + SLACK_S))

    return any(owner is run for owner, _ in _join(home, _of_same_sessions([run], turns), read, anywhere=True))


def _of_same_sessions(runs: Sequence[StoredRun], turns: Sequence[StoredRun]) -> list[StoredRun]:
    sessions = {session for run in runs for session in run.sessions()}
    return [turn for turn in turns if not sessions.isdisjoint(turn.sessions()) and not turn.labels.review]


def is_denial(line: Line) -> bool:
    """Say whether the policy blocked a call, or would have in enforce mode."""
    return line.get("decision") == "deny" or line.get("blocked") is True


def profile_dirs(home: Home) -> dict[str, Path]:
    """Return the profiles of a home, or none if only stores were given and there is no home."""
    return home.all_profiles() if home.root.is_dir() else {}


def _read_decisions(home: Home, profile: str, sessions: Collection[str]) -> Iterator[Line]:
    return HookLogs(home, profile).decisions(sessions)


def _read_events(event: str, home: Home, profile: str, sessions: Collection[str]) -> Iterator[Line]:
    return (line for line in HookLogs(home, profile).events(sessions) if line.get("event") == event)


def _join(
    home: Home, runs: Sequence[StoredRun], read: LogReader, anywhere: bool = False
) -> Iterator[tuple[StoredRun, Line]]:
    """Match lines to runs by profile, session and time. The logs are streamed, as they can be far larger.

    `anywhere`: by session and time alone. A gateway that serves several profiles can log all their runs as its own.
    """
    for profile in profile_dirs(home):
        turns: dict[str, list[StoredRun]] = defaultdict(list)
        for run in runs:
            if anywhere or run.labels.job[0] == profile:
                for session_id in set(run.sessions()):
                    turns[session_id].append(run)
        if not turns:
            continue
        seen, matched = set(), set()
        for line in read(home, profile, turns):
            session = text(line.get("session_id")) or ""
            if session in turns:
                if session not in seen:
                    turns[session].sort(key=lambda run: (start(run), _end(run)))
                seen.add(session)
                owner = _running(turns[session], moment(line.get("ts")))
                if owner:
                    matched.add(session)
                    yield owner, line
        # A session's only run gets all its lines if none fits: it has no times, or was read in another time zone.
        unmatched = {session for session in seen - matched if len(turns[session]) == 1}
        if unmatched:
            for line in read(home, profile, unmatched):
                session = text(line.get("session_id")) or ""
                if session in unmatched:
                    yield turns[session][0], line


def _running(turns: list[StoredRun], at: float | None) -> StoredRun | None:
    """Find the turn of a session that was running at a moment. It is the later one if a review overlaps its turn."""
    if at is None:
        return None
    begun = bisect_right(turns, at + SLACK_S, key=start)
    candidates = turns[max(begun - OVERLAPPING, 0) : begun]
    for slack in (0, SLACK_S):
        for run in reversed(candidates):
            if start(run) - slack <= at <= _end(run) + slack:
                return run
    return None


def _end(run: StoredRun) -> float:
    """Return until when a run holds its session. One with no ending does so until the next starts."""
    if run.at is None:
        return 0
    wall_s = run.wall_s
    return math.inf if wall_s is None else run.at + wall_s
