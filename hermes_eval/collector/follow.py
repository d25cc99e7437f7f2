"""Read what is new in a profile's log files, which are known by their content and never by their name."""

import gzip
import os
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ..scoring.events import Event, Scanner, Spill, remark
from ..scoring.slices import BLOCK_BYTES, LONG_LINE, Lines, decode, starts_record
from .logfiles import log_paths

TAIL_BYTES = 64 * 1024
_PRINT_BYTES = 512


class Moved(Exception):
    """The files were rotated or truncated while they were read."""


@dataclass(slots=True, eq=False)
class Cursor:
    """How far one file has been read, with checksums of its first line and of the bytes before that point."""

    offset: int = 0
    head_length: int = 0
    head: int = 0
    tail: int = 0
    skipping: bool = False
    spill: Spill | None = None


class Progress(NamedTuple):
    """Where a pass stopped."""

    cursors: list[Cursor]
    unfinished: bool  # the newest file ends in mid-line
    tail: str  # its last whole lines


class LogFile:
    """An open file, as long as it was when opened. A gzipped one reads as its content."""

    def __init__(self, path: Path, stack: ExitStack) -> None:
        self.path = path
        raw = stack.enter_context(open(path, "rb", buffering=0))  # noqa: SIM115
        status = os.fstat(raw.fileno())
        self.inode, self.mtime = status.st_ino, status.st_mtime
        self._file = stack.enter_context(gzip.GzipFile(fileobj=raw)) if path.suffix == ".gz" else raw
        self.size = self._file.seek(0, os.SEEK_END)
        self.head = self.read(0, _PRINT_BYTES)

    def read(self, start: int, end: int) -> bytes:
        start = max(start, 0)
        self._file.seek(start)
        return self._file.read(max(min(end, self.size) - start, 0))

    def check(self) -> None:
        """Raise Moved if the file was truncated since it was opened."""
        if self.path.suffix != ".gz" and self.read(0, _PRINT_BYTES) != self.head:
            raise Moved

    def tail(self, offset: int) -> int:
        return zlib.crc32(self.read(offset - _PRINT_BYTES, offset))

    def begins_as(self, cursor: Cursor) -> bool:
        return zlib.crc32(self.head[: cursor.head_length]) == cursor.head

    def is_copy_of(self, other: "LogFile") -> bool:
        """Whether all of this file is the beginning of the other, as in the middle of a copy-and-truncate."""
        begins_alike = other.size >= self.size and other.head.startswith(self.head)
        whole_line = b"\n" in self.head or len(self.head) == _PRINT_BYTES
        return begins_alike and whole_line and self.tail(self.size) == other.tail(self.size)

    def advance(self, cursor: Cursor, offset: int) -> None:
        cursor.offset, cursor.tail = offset, self.tail(offset)
        cursor.head_length = min(offset, self.head.find(b"\n") + 1 or len(self.head))
        cursor.head = zlib.crc32(self.head[: cursor.head_length])
        self.check()


class Follower:
    """One look at a profile's files. Close `stack` when done."""

    def __init__(self, profile_dir: Path, stack: ExitStack) -> None:
        self.unreadable: list[Path] = []
        self.files: list[LogFile] = []
        paths = log_paths(profile_dir)
        # Newest first: a writer that has reached a newer file by now is done with the older ones.
        for path in reversed(paths):
            try:
                file = LogFile(path, stack)
            except FileNotFoundError:
                raise Moved from None
            except (EOFError, zlib.error, gzip.BadGzipFile):
                self.unreadable.append(path)  # perhaps still being compressed
                continue
            self.files.insert(0, file)
        try:
            if log_paths(profile_dir) != paths or any(file.path.stat().st_ino != file.inode for file in self.files):
                raise Moved
        except FileNotFoundError:
            raise Moved from None
        self.mtime = max((file.mtime for file in self.files), default=0.0)
        for file in list(self.files):
            if not file.size or any(other is not file and file.is_copy_of(other) for other in self.files):
                self.files.remove(file)

    def locate(self, known: list[Cursor]) -> list[Cursor]:
        """For each file its cursor: one of the known, or a new one."""
        left = sorted(known, key=lambda cursor: -cursor.offset)
        found: dict[LogFile, Cursor] = {}
        for exact in (True, False):
            for file in self.files:
                for cursor in left if file not in found else ():
                    if exact:
                        same = file.begins_as(cursor) and file.size >= cursor.offset
                        same = same and file.tail(cursor.offset) == cursor.tail
                    else:  # a copy that was made before the last lines that we read
                        same = file.begins_as(cursor) and file.size < cursor.offset and file.path.name != "agent.log"
                    if same:
                        found[file] = cursor
                        left.remove(cursor)
                        break
        return [found.get(file) or Cursor() for file in self.files]

    def read(self, cursors: list[Cursor], abandoned: bool) -> Iterator[list[Event] | Progress]:
        """The events of the new lines, a block at a time, and at last how far that went.

        A last line without its newline waits for the rest, which may come in the next file, unless the log is
        `abandoned`.
        """
        lines = Lines()
        torn: list[tuple[LogFile, Cursor]] = []  # the files that `lines.rest` comes from
        for file, cursor in zip(self.files, cursors, strict=True):
            if cursor.offset or starts_record(file.head):
                lines, torn = Lines(), []
            lines.skipping |= cursor.skipping
            scanner, position = Scanner(cursor.spill), cursor.offset
            while position < file.size:
                chunk = file.read(position, position + BLOCK_BYTES)
                file.check()
                if not chunk:
                    raise Moved
                position += len(chunk)
                block, dropped = lines.add(chunk)
                if dropped:
                    yield [remark(LONG_LINE)]
                yield scanner.scan(decode(block))
            if abandoned and file is self.files[-1]:
                yield scanner.scan(decode(lines.finish()))
            if (done := position - len(lines.rest)) > cursor.offset:
                for earlier, its_cursor in torn:
                    earlier.advance(its_cursor, earlier.size)
                file.advance(cursor, done)
                cursor.skipping, cursor.spill, torn = lines.skipping, scanner.spill, []
                yield [scanner.reached()]
            torn.append((file, cursor))
        end = min(cursors[-1].offset, self.files[-1].size) if self.files else 0
        tail = decode(self.files[-1].read(end - TAIL_BYTES, end)) if self.files else ""
        yield Progress([cursor for cursor in cursors if cursor.offset], bool(lines.rest), tail)
