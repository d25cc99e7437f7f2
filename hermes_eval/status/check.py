"""Answer `check`: all current problems, or only those that a listener has not been told."""

import contextlib
import time
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ..store import Selection
from .grade import grade_if_possible
from .health import find_problems
from .problems import KINDS, WINDOW_S, Problem, ProblemQuery
from .snapshot import Snapshot, join_inputs, open_inputs, recent_period
from .told import read_told, taking_turns, write_told


class Check(NamedTuple):
    """The problems of a snapshot, the gravest first."""

    snapshot: Snapshot
    since: float  # a trouble that was over by then was not looked at
    problems: list[Problem]


def check_now(selection: Selection, ignore: Collection[str], now: float) -> Check:
    """Find the problems of the selected period, or else the current ones. Raises Error for a filter that fits none."""
    query = _query(selection, ignore, now, min(selection.until or now, now) - WINDOW_S)
    return Check(query.snapshot, query.since, find_problems(query))


@contextlib.contextmanager
def check_once(selection: Selection, memory: Path, ignore: Collection[str]) -> Iterator[Check]:
    """Give the problems that are news. They count as told once the block has ended without an error."""
    if selection.has_own_store():
        grade_if_possible(selection.home)
    with taking_turns(memory):
        now, told = time.time(), read_told(memory)
        query = _query(selection, ignore, now, told.news_since(min(selection.until or now, now)))
        yield Check(query.snapshot, query.since, find_problems(replace(query, told=told.keys)))
        for kind in KINDS:
            if KINDS[kind].recurs and kind not in ignore and not selection.stores:
                told.forget_kind(kind)
        for problem in find_problems(query):
            told.remember(problem.keys, now)
        told.last_pass = now
        told.forget_old(now)
        write_told(memory, told)


def _query(selection: Selection, ignore: Collection[str], now: float, default_since: float) -> ProblemQuery:
    since = default_since if selection.since is None else selection.since
    snapshot = join_inputs(open_inputs(selection), now, recent_period(selection, now, since))
    snapshot.store.require_known_filters()
    return ProblemQuery(snapshot, since, period_only=selection.since is not None, ignore=ignore)
