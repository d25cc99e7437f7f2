"""Keep the small records that outlast one event: in memory for the plugin, and in files where processes share them.

Each store is a context manager that holds its lock. Call `get` and `put` only inside it.
"""

from __future__ import annotations

import fcntl
import json
import os
import time

from .in_force import FOLDER, digest, read_regular

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

COUNTS = f"{FOLDER}/counts"
KEEP_DAYS = 7
_MAX_IN_MEMORY = 10_000
_LOCK_WAIT_S = 1


class MemoryStore:
    """The records of one process. Past a fixed number, those that were written longest ago are dropped."""

    def __init__(self) -> None:
        import threading

        self._lock = threading.Lock()
        self._records: dict[str, dict[str, Any]] = {}

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def get(self, key: str) -> dict[str, Any]:
        """Return a copy of a record, or an empty one if there is none."""
        return dict(self._records.get(key, ()))

    def put(self, key: str, record: dict[str, Any]) -> None:
        """Keep a record."""
        self._records.pop(key, None)
        self._records[key] = record
        if len(self._records) > _MAX_IN_MEMORY:
            del self._records[next(iter(self._records))]


class FileStore:
    """The records of a profile, a JSON file each. The lock is on their folder; one that stays held is ignored."""

    def __init__(self, profile_dir: str) -> None:
        self._folder = f"{profile_dir}/{COUNTS}"

    def __enter__(self) -> None:
        if not os.path.isdir(self._folder):
            os.makedirs(self._folder, 0o700, exist_ok=True)
        self._descriptor = os.open(self._folder, os.O_RDONLY | os.O_DIRECTORY)
        deadline = time.monotonic() + _LOCK_WAIT_S
        while time.monotonic() < deadline:
            try:
                fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return
            except BlockingIOError:
                time.sleep(0.002)
            except OSError:
                return  # a file system without locks

    def __exit__(self, *_: object) -> None:
        os.close(self._descriptor)

    def path(self, key: str) -> str:
        """Return the path of a record's file."""
        return f"{self._folder}/{key.partition(':')[0]}-{digest(ascii(key).encode(), 8)}.json"

    def get(self, key: str) -> dict[str, Any]:
        """Read a record. It is empty if its file is missing or damaged."""
        try:
            return dict(json.loads(read_regular(self.path(key))))
        except (FileNotFoundError, ValueError, TypeError):
            return {}

    def put(self, key: str, record: dict[str, Any]) -> None:
        """Keep a record. It is written over the old one, which needs no new space on a full disk."""
        data = json.dumps(record).encode()
        descriptor = os.open(self.path(key), os.O_WRONLY | os.O_CREAT | os.O_NONBLOCK, 0o600)
        try:
            os.ftruncate(descriptor, os.write(descriptor, data))
        finally:
            os.close(descriptor)

    def sweep(self) -> None:
        """Delete the records that have not been written for a week."""
        for entry in list(os.scandir(self._folder)):
            if entry.stat().st_mtime < time.time() - KEEP_DAYS * 86400:
                os.unlink(entry.path)
