"""Read a profile's decisions.jsonl and metrics.jsonl, across rotated files."""

import contextlib
import io
import math
import os
import stat
from bisect import bisect_left
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path

from .common.files import StrPath
from .common.jsonl import JsonLines, JsonObject
from .engine.in_force import FOLDER
from .engine.journal import DECISIONS, METRICS

Line = JsonObject

Period = tuple[float, float]  # in epoch seconds

_TAIL = 2**20  # bytes
_BLOCK = 2**16  # bytes; a search for a time comes this near


def read_decisions(profile_dir: StrPath, period: Period | None = None) -> Iterator[Line]:
    """Yield every tool call, oldest first, without damaged lines and the calls of `hermes hooks test`.

    Hermes gives no session id up to 0.15 or inside execute_code; it is filled in from the task's API events.
    A `period` is found without reading the rest, and so lines that are out of order may be missed.
    """
    sessions: dict[str | None, str] | None = None
    for line in _read(profile_dir, DECISIONS, period):
        if not line.get("session_id") and text(line, "task_id"):
            if sessions is None:
                sessions = _sessions_by_task(profile_dir, period)
            line["session_id"] = sessions.get(line["task_id"])
        yield line


def _sessions_by_task(profile_dir: StrPath, period: Period | None) -> dict[str | None, str]:
    sessions: dict[str | None, str] = {}
    for line in _read(profile_dir, METRICS, period):
        if text(line, "session_id"):
            sessions.setdefault(text(line, "task_id"), line["session_id"])
    return sessions


def read_metrics(profile_dir: StrPath) -> Iterator[Line]:
    """Yield every API event, oldest first, without damaged lines and the events of `hermes hooks test`."""
    return _read(profile_dir, METRICS)


def last_time(profile_dir: StrPath, name: str) -> str | None:
    """Return the `ts` of a log's newest line that came from a whole event. It is read from the log's end."""
    line = last_line(profile_dir, name, lambda line: bool(line.get("tool") or line.get("event")))
    return str(line["ts"]) if line else None


def last_line(profile_dir: StrPath, name: str, wanted: Callable[[Line], bool]) -> Line | None:
    """Return a log's newest line that has a time and is wanted."""
    with open_log(profile_dir, name) as files:
        for file in files:
            tail = max(0, os.fstat(file.fileno()).st_size - _TAIL)
            for start in (tail, 0):
                newest = None
                for line in _lines(file, start):
                    if wanted(line) and moment(line) is not None:
                        newest = line
                if newest:
                    return newest
    return None


def text(line: Line, key: str) -> str | None:
    """Return a field of a line, if it is text and not empty."""
    value = line.get(key)
    return value if value and isinstance(value, str) else None


def moment(line: Line, key: str = "ts") -> float | None:
    """Return a time field of a line, in epoch seconds."""
    try:
        return datetime.fromisoformat(line[key]).timestamp()
    except (KeyError, TypeError, ValueError, OverflowError):
        return None


def _read(profile_dir: StrPath, name: str, period: Period | None = None) -> Iterator[Line]:
    with open_log(profile_dir, name) as files:
        for file in reversed(files):
            yield from _lines_in(file, period) if period else _lines(file)


def _lines_in(file: io.BufferedReader, period: Period) -> Iterator[Line]:
    """Yield the lines of a period, whose start is found by bisection."""

    def time_at(offset: int) -> float:
        return next(filter(None, map(moment, _lines(file, offset))), math.inf)

    since, until = period
    offsets = range(_BLOCK, os.fstat(file.fileno()).st_size, _BLOCK)
    for line in _lines(file, bisect_left(offsets, since, key=time_at) * _BLOCK):
        at = moment(line) or 0
        if at > until:
            return
        if at >= since:
            yield line


def _lines(file: io.BufferedReader, start: int = 0) -> Iterator[Line]:
    """Yield the lines of an open file from a byte offset on. The file stays open."""
    with open(file.fileno(), "rb", closefd=False) as view:
        view.seek(start)
        for line in JsonLines(view, schema=None):
            if is_real_event(line):
                yield with_iso_time(line)


def is_real_event(line: Line) -> bool:
    """Say whether a line comes from a run, and not from a call that `hermes hooks test` made up."""
    return not line.get("probe")


def with_iso_time(line: Line) -> Line:
    """Return the line with its `ts` in ISO 8601, also if another writer gave it in epoch seconds."""
    at = line.get("ts")
    if isinstance(at, int | float) and 1e9 < at < 1e10:
        line["ts"] = datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds")
    return line


def _open_without_waiting(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NONBLOCK)  # in case it is a named pipe


@contextlib.contextmanager
def open_log(profile_dir: StrPath, name: str) -> Iterator[list[io.BufferedReader]]:
    """Open the files of a log, newest first. A rotation meanwhile moves them the same way, so none is missed."""
    folder = Path(profile_dir, FOLDER)
    numbers = {0} | {int(path.suffix[1:]) for path in folder.glob(f"{name}.*") if path.suffix[1:].isdecimal()}
    numbers |= {number + 1 for number in numbers}  # where a rotation would move each
    files: dict[int, io.BufferedReader] = {}
    with contextlib.ExitStack() as stack:
        for number in sorted(numbers):
            path = folder / (f"{name}.{number}" if number else name)
            with contextlib.suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError):
                file = stack.enter_context(open(path, "rb", opener=_open_without_waiting))
                status = os.fstat(file.fileno())
                if stat.S_ISREG(status.st_mode):
                    files.setdefault(status.st_ino, file)
        yield list(files.values())
