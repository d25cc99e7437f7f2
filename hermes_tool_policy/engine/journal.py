"""Append whole lines to a size-capped log, from any number of threads and processes, without ever waiting."""

import json
import os
import time

DECISIONS = "decisions.jsonl"
METRICS = "metrics.jsonl"
SCHEMA = 1

_APPEND = os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_NONBLOCK | os.O_NOCTTY
_encode = json.JSONEncoder(separators=(",", ":"), default=repr).encode


def now() -> str:
    """Return the time in ISO 8601, with milliseconds and offset."""
    second, millisecond = divmod(time.time_ns() // 1_000_000, 1000)
    return f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(second))}.{millisecond:03}+00:00"


def append(folder: str, name: str, line: dict[str, object], max_bytes: int, backups: int) -> None:
    """Add one line. The kernel keeps a single write in append mode whole, so writers take no lock."""
    text = _encode(line)
    if "\\ud" in text:  # strict JSON readers refuse half a surrogate pair
        text = json.dumps(line, separators=(",", ":"), ensure_ascii=False)
        text = _encode(json.loads(text.encode("utf-8", "replace")))
    data, path = f"{text}\n".encode(), f"{folder}/{name}"
    try:
        descriptor = os.open(path, _APPEND, 0o600)
    except FileNotFoundError:
        try:  # noqa: SIM105
            os.mkdir(folder, 0o700)
        except FileExistsError:
            pass
        descriptor = os.open(path, _APPEND, 0o600)
    try:
        size = os.lseek(descriptor, 0, os.SEEK_END)  # fails on a pipe or a terminal
        if size and os.pread(descriptor, 1, size - 1) != b"\n" and _has_settled(descriptor, size):
            data = b"\n" + data  # a full disk or a crash left half a line
        os.write(descriptor, data)
        if size + len(data) >= max_bytes:
            _rotate(descriptor, path, backups, overdue=size >= 2 * max_bytes + 2**20)
    finally:
        os.close(descriptor)


def _has_settled(descriptor: int, size: int) -> bool:
    """Tell whether a log still has this size, and so whether its unfinished last line is not being written now."""
    os.utime(descriptor)  # returns only after a write that is under way has ended
    return os.fstat(descriptor).st_size == size


def _rotate(descriptor: int, path: str, backups: int, overdue: bool) -> None:
    """Shift NAME to NAME.1 and so on. Whoever holds the file's lock does it; a lock that stays held is ignored."""
    import fcntl

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        if not overdue:
            return
    if not os.path.samestat(os.fstat(descriptor), os.stat(path)):
        return
    for number in range(backups - 1, 0, -1):
        if os.path.lexists(f"{path}.{number}"):
            os.replace(f"{path}.{number}", f"{path}.{number + 1}")
    os.replace(path, f"{path}.1")
