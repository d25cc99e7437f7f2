"""Open `eval/index.db`, the SQLite cache that lets a question read only the lines that it needs.

The index holds nothing that the JSONL files lack, so the answer to any trouble with it is to build it again: on disk
if that can be done, else in memory.
"""

import contextlib
import hashlib
import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import orjson

from hermes_tool_policy.common.homes import Home

FILE = "index.db"
LOCK_WAIT_S = 2.0
ANY_OF = "IN (SELECT value FROM json_each(?))"  # its parameter comes from `as_list`

Row = tuple[Any, ...]

# These say nothing against the file itself, which another process may be using.
_PASSING_ERRORS = ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_FULL", "SQLITE_IOERR")


class OutdatedIndex(Exception):
    """The index describes files or settings that have since been replaced."""


class Index:
    """A connection to an index that is up to date.

    `update` adds the tables and lines that a connection lacks, or raises OutdatedIndex. Without a `path`, or where the
    file cannot be used, the index is built in the connection that `in_memory` returns.
    """

    def __init__(
        self,
        path: Path | None,
        update: Callable[[sqlite3.Connection], None],
        in_memory: Callable[[], sqlite3.Connection],
    ) -> None:
        self._path = path
        self._update = update
        self._in_memory = in_memory
        self._connection = self._open()

    def query(self, sql: str, parameters: Sequence[object] = ()) -> list[Row]:
        """Return the rows of a query. Damage that only this query finds is mended first."""
        try:
            return self._connection.execute(sql, parameters).fetchall()
        except sqlite3.DatabaseError as error:
            self._connection = self._replace(error)
            return self._connection.execute(sql, parameters).fetchall()

    def _open(self) -> sqlite3.Connection:
        try:
            return self._open_file()
        except (sqlite3.DatabaseError, OSError, OutdatedIndex) as error:
            return self._replace(error)

    def _open_file(self) -> sqlite3.Connection:
        """Update the file. Only the owner of its folder may write it, or a call under sudo would lock the timer out."""
        if self._path is None:
            raise FileNotFoundError
        mode = "ro"
        if _owns_folder_of(self._path):
            mode = "rw"
            if not self._path.exists():
                self._path.touch(0o600)
        uri = f"{self._path.absolute().as_uri()}?mode={mode}"
        connection = sqlite3.connect(uri, uri=True, timeout=LOCK_WAIT_S, isolation_level=None)
        try:
            self._update(connection)
        except BaseException:
            connection.close()
            raise
        return connection

    def _replace(self, cause: Exception) -> sqlite3.Connection:
        """Build the index anew. The old file is deleted, not emptied, so that a question that has it open can end."""
        is_passing = getattr(cause, "sqlite_errorname", "").startswith(_PASSING_ERRORS)
        with contextlib.suppress(sqlite3.DatabaseError, OSError, OutdatedIndex):
            if self._path and not is_passing and _owns_folder_of(self._path):
                self._path.unlink(missing_ok=True)
                return self._open_file()
        connection = self._in_memory()
        self._update(connection)
        return connection


def index_path(home: Home) -> Path:
    """Return where the home's index is, or would be."""
    return home.eval_dir / FILE


def id_of(*parts: object) -> int:
    """Return a number that stands for these values. It is the same in an index that was built anew."""
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=6).digest(), signed=True)


def as_list(values: Iterable[object]) -> str:
    """Return any number of values as the one parameter that ANY_OF takes."""
    return orjson.dumps(list(values)).decode()


def memory_database() -> sqlite3.Connection:
    """Return a new, empty database in memory."""
    return sqlite3.connect(":memory:", isolation_level=None)


@contextlib.contextmanager
def writing(connection: sqlite3.Connection) -> Iterator[None]:
    """Hold the write lock. The changes are kept if the block ends without an error, and else none is."""
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        yield


def _owns_folder_of(path: Path) -> bool:
    return path.parent.stat().st_uid == os.geteuid()
