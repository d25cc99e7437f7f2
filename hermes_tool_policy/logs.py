"""Read a profile's decisions.jsonl and metrics.jsonl, across rotated files."""

import contextlib
import os
import stat
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, BinaryIO

import orjson

from .common.files import StrPath
from .engine.in_force import FOLDER
from .engine.journal import DECISIONS, METRICS

Line = dict[str, Any]

_MAX_LINE = 2**22
_TAIL = 2**20


def read_decisions(profile_dir: StrPath) -> Iterator[Line]:
    """Every tool call, oldest first. Damaged lines, and calls that `hermes hooks test` made up, are left out.

    Hermes gives no session id up to 0.15 or inside execute_code; it is filled in from the task's API events.
    """
    sessions: dict[str | None, str] | None = None
    for line in _read(profile_dir, DECISIONS):
        if not line.get("session_id") and (task := text(line, "task_id")):
            if sessions is None:
                sessions = {}
                for metric in read_metrics(profile_dir):
                    if session := text(metric, "session_id"):
                        sessions.setdefault(text(metric, "task_id"), session)
            line["session_id"] = sessions.get(task)
        yield line


def read_metrics(profile_dir: StrPath) -> Iterator[Line]:
    """Every API event, oldest first, with the same lines left out."""
    return _read(profile_dir, METRICS)


def last_time(profile_dir: StrPath, name: str) -> str | None:
    """The `ts` of a log's newest line that came from a whole event, read from the log's end."""
    with _open_all(profile_dir, name) as files:
        for file in files:
            for start in dict.fromkeys((max(0, os.fstat(file.fileno()).st_size - _TAIL), 0)):
                file.seek(start)
                real = (line for line in _lines(file) if line.get("tool") or line.get("event"))
                if times := [line["ts"] for line in real if moment(line) is not None]:
                    return str(times[-1])
    return None


def text(line: Line, key: str) -> str | None:
    """A field of a line, if it is text and not empty."""
    value = line.get(key)
    return value if value and isinstance(value, str) else None


def moment(line: Line, key: str = "ts") -> float | None:
    """A time field of a line, in epoch seconds."""
    try:
        return datetime.fromisoformat(line[key]).timestamp()
    except (KeyError, TypeError, ValueError, OverflowError):
        return None


def _read(profile_dir: StrPath, name: str) -> Iterator[Line]:
    with _open_all(profile_dir, name) as files:
        for file in reversed(files):
            yield from _lines(file)


def _lines(file: BinaryIO) -> Iterator[Line]:
    while raw := file.readline(_MAX_LINE):
        try:
            line = orjson.loads(raw.removeprefix(b"\xef\xbb\xbf"))
        except orjson.JSONDecodeError:
            continue
        if isinstance(line, dict) and not line.get("probe"):
            if isinstance(at := line.get("ts"), int | float) and 1e9 < at < 1e10:  # another writer's epoch seconds
                line["ts"] = datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds")
            yield line


@contextlib.contextmanager
def _open_all(profile_dir: StrPath, name: str) -> Iterator[list[BinaryIO]]:
    """A log's files, newest first. A rotation meanwhile moves them the same way, so that none is missed."""
    folder = Path(profile_dir, FOLDER)
    numbers = [int(path.suffix[1:]) for path in folder.glob(f"{name}.*") if path.suffix[1:].isdecimal()]
    files: dict[int, BinaryIO] = {}
    with contextlib.ExitStack() as stack:
        for number in sorted({0, 1, *numbers, *(number + 1 for number in numbers)}):
            path = folder / (f"{name}.{number}" if number else name)
            with contextlib.suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError):
                file = stack.enter_context(open(path, "rb", opener=lambda at, how: os.open(at, how | os.O_NONBLOCK)))
                status = os.fstat(file.fileno())
                if stat.S_ISREG(status.st_mode):
                    files.setdefault(status.st_ino, file)
        yield list(files.values())
