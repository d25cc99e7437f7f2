"""A profile's recorded calls, each with the run that made it."""

import bisect
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from ..logs import Line, moment, read_decisions, read_metrics, text

Run = tuple[str | None, str | None, int]


def calls_by_run(profile_dir: Path, days: float | None = None) -> Iterator[tuple[Run | None, Line]]:
    """Each call, oldest first, with a key for its run; None if the line has no id at all.

    A run is a turn. Up to 0.15 Hermes gives no turn id, and a task's turns are told apart by their first API request.
    """
    since = time.time() - days * 86400 if days else None
    starts: dict[str | None, list[float]] | None = None
    latest_turn: dict[str, Run] = {}
    for line in read_decisions(profile_dir):
        task, turn, session = text(line, "task_id"), text(line, "turn_id"), text(line, "session_id")
        # Hermes' own turn ids name their task and outlast a change of session. Any other counts within its session.
        run: Run | None = None
        if turn and f":{task}:" in turn:
            run = (None, turn, 0)
        elif turn:
            run = (session, turn, 0)
        if task and run:
            latest_turn[task] = run
        elif task:
            run = latest_turn.get(task)  # a call from inside execute_code
        if not text(line, "tool") or (since and (moment(line) or 0) < since):
            continue
        if run:
            yield run, line
        elif task or session:
            if starts is None:
                starts = _turn_starts(profile_dir)
            yield (session, task, bisect.bisect(starts.get(task or session, []), moment(line) or 0)), line
        else:
            yield None, line


def _turn_starts(profile_dir: Path) -> dict[str | None, list[float]]:
    starts = defaultdict(list)
    for line in read_metrics(profile_dir):
        at = moment(line)
        if at and line.get("event") == "pre_api_request" and line.get("api_call_count") == 1:
            starts[text(line, "task_id") or text(line, "session_id")].append(at)
    return {task: sorted(times) for task, times in starts.items()}


def strings(line: Line, key: str) -> list[str]:
    """The texts in a list field of a line."""
    value = line.get(key)
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []
