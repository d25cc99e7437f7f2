"""Read one of Hermes' SQLite databases without changing it, adding a file beside it or holding up its writer."""

import shutil
import sqlite3
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TypeVar

from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.masking import mask

T = TypeVar("T")

LOCK_WAIT_S = 1.0
TRIES = 20
PAUSE_S = 0.02
_WAL_FLAG_AT = 18  # this byte of the file is 2 if the database uses a write-ahead log


class UnreadableStore(Error):
    """A store of Hermes that is locked, broken or of an unknown shape."""

    def __init__(self, path: Path, why: str) -> None:
        super().__init__(f"cannot read {path}: {why}")
        self.path, self.why = path, why


def read_database(path: Path, read: Callable[[sqlite3.Connection], T]) -> T:
    """Call `read` with a connection that sees one consistent state, and return its result. Rows are sqlite3.Row.

    `read` is called again if Hermes wrote meanwhile, so it must fetch all that it needs and change nothing.
    Raises UnreadableStore, also for a file that does not exist.
    """
    for _ in range(TRIES):
        before = _fingerprint(path)
        try:
            result, had_lock = _read_once(path, read)
            if had_lock or _fingerprint(path) == before:
                return result
        except (sqlite3.Error, OSError) as error:
            is_being_written = _awaits_index(error) or _fingerprint(path) != before
            if _is_locked(error) or not is_being_written:
                raise UnreadableStore(path, _why(error)) from None
        time.sleep(PAUSE_S)
    raise UnreadableStore(path, "it was being written during every read")


def _read_once(path: Path, read: Callable[[sqlite3.Connection], T]) -> tuple[T, bool]:
    """Read once, and return the result and whether SQLite's locks vouch for it.

    `mode=ro` alone will not do. Without a -wal file it creates one, and a -shm file, or fails on a read-only mount.
    """
    if not path.is_file():
        raise UnreadableStore(path, "there is no such file")
    wal = _beside(path, "-wal")
    if not _uses_wal(path):
        return _query(path, "mode=ro", read), True
    if not wal.exists():
        return _query(path, "immutable=1", read), False
    try:
        return _query(path, "mode=ro&readonly_shm=1", read), True
    except sqlite3.OperationalError as error:
        if _is_locked(error) or _beside(path, "-shm").exists():
            raise
    # A -wal file without its index, as in a restored backup. SQLite has to write the index, so it gets a copy.
    with tempfile.TemporaryDirectory() as folder:
        shutil.copyfile(path, Path(folder, path.name))
        shutil.copyfile(wal, Path(folder, f"{path.name}-wal"))
        return _query(Path(folder, path.name), "mode=ro", read), False


def _query(path: Path, options: str, read: Callable[[sqlite3.Connection], T]) -> T:
    uri = f"{path.absolute().as_uri()}?{options}"
    with closing(sqlite3.connect(uri, uri=True, timeout=LOCK_WAIT_S)) as connection:
        connection.row_factory = sqlite3.Row
        connection.text_factory = lambda data: data.decode(errors="replace")
        connection.execute("BEGIN")
        return read(connection)


def _uses_wal(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(_WAL_FLAG_AT)
        return file.read(1) == b"\x02"


def _beside(path: Path, suffix: str) -> Path:
    """Return the path of a side file, which SQLite keeps beside the file that a link leads to."""
    return Path(f"{path.resolve()}{suffix}")


def _fingerprint(path: Path) -> list[tuple[int, int, int] | None]:
    """Return the inode, size and time of the database and its side files, which differ after any write."""
    found: list[tuple[int, int, int] | None] = []
    for suffix in ("", "-wal", "-shm"):
        try:
            stat = _beside(path, suffix).stat()
            found.append((stat.st_ino, stat.st_size, stat.st_mtime_ns))
        except (OSError, RuntimeError):  # the latter for a loop of links
            found.append(None)
    return found


def _is_locked(error: Exception) -> bool:
    return "is locked" in str(error)


def _awaits_index(error: Exception) -> bool:
    """Say whether a writer has opened the -shm file but not yet filled it, which a reader may not do."""
    return getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_READONLY_RECOVERY


def _why(error: Exception) -> str:
    if isinstance(error, OSError):
        return error.strerror or str(error)
    if _is_locked(error):
        return "it is locked"
    if str(error).startswith("no such "):
        return f"it has an unknown shape ({error})"
    return f"it is broken ({mask(str(error))})"


def has_tables(connection: sqlite3.Connection) -> bool:
    """Say whether a database was ever set up. Any program that opens a missing one leaves an empty file."""
    return connection.execute("SELECT 1 FROM sqlite_master LIMIT 1").fetchone() is not None


def columns_of(connection: sqlite3.Connection, table: str) -> set[str]:
    """Return the names of a table's columns, which differ between releases of Hermes; none if it is absent."""
    return {row["name"] for row in connection.execute("SELECT name FROM pragma_table_info(?)", (table,))}
