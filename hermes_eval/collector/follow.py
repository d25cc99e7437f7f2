"""Read what is new in a profile's log files, which are known by their content and never by their name."""

import os
import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from hermes_tool_policy.common.text import is_utf8

from ..scoring.events import HEADER, Spill
from ..scoring.files import BLOCK_SIZE, HEAD_BYTES, MARK_BYTES, Content, text_blocks
from ..scoring.order import in_time_order
from ..scoring.reader import Block, LogReader
from .logfiles import LOG_NAME, all_log_paths


class Moved(Exception):
    """The error for log files that were rotated or truncated while they were being read."""


@dataclass(eq=False)
class Cursor:
    """A file's identity, and how far the file has been read. Sizes and positions are in uncompressed bytes."""

    offset: int = 0  # the file's size when it was last read
    head_length: int = 0  # of its first line
    head: int = 0  # the checksum of that line
    tail: int = 0  # the checksum of the bytes before `offset`
    start: int = 0  # reading goes on here, after passing over `lines` lines
    lines: int = 0
    waiting: bool = False  # its last record was not whole
    dialect: str | None = None  # this and `spill` are the reader's at that point
    spill: Spill | None = None
    signature: str = ""  # of a compressed file; while it holds, there is no need to uncompress it


class LogFile:
    """A log file as it was at the start of the pass. It is opened anew for each use, since there may be thousands."""

    def __init__(self, path: Path, by_signature: dict[str, Cursor]) -> None:
        self.path = path
        self._tails: dict[int, int] = {}
        with open(path, "rb") as file:
            status = os.fstat(file.fileno())
            content = Content(file)
            self.signature = f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"
            if not content.compression:
                self.size = status.st_size
            elif self.signature in by_signature:
                self.size = by_signature[self.signature].offset
                self._tails[self.size] = by_signature[self.signature].tail
            else:
                self.size = sum(map(len, content.chunks))
        self.inode, self.mtime = status.st_ino, status.st_mtime
        self.compressed, self.damage = bool(content.compression), content.damage
        self.head = content.head[: self.size]
        self.first_line = self.head[: self.head.find(b"\n") + 1] or self.head
        self.is_utf8 = is_utf8(self.head[:MARK_BYTES])

    def chunks(self, start: int, end: int) -> Iterator[bytes]:
        """Yield the bytes between two positions. Raises Moved if the path no longer leads to the same file."""
        try:
            file = open(self.path, "rb", buffering=0)  # noqa: SIM115
        except FileNotFoundError:
            raise Moved from None
        with file:
            if os.fstat(file.fileno()).st_ino != self.inode:
                raise Moved
            if self.compressed:
                position, chunks = 0, Content(file).chunks
            else:
                position, chunks = file.seek(start), iter(lambda: file.read(BLOCK_SIZE), b"")
            while position < end:
                chunk = next(chunks, b"")
                if not chunk or self._was_truncated(file.fileno()):
                    raise Moved
                yield chunk[max(start - position, 0) : end - position]
                position += len(chunk)

    def _was_truncated(self, descriptor: int) -> bool:
        return not self.compressed and os.pread(descriptor, min(self.size, HEAD_BYTES), 0) != self.head

    def tail(self, offset: int) -> int:
        """Return the checksum of the last bytes before a position."""
        if offset not in self._tails:
            self._tails[offset] = zlib.crc32(b"".join(self.chunks(max(offset - HEAD_BYTES, 0), offset)))
        return self._tails[offset]

    def is_copy_of(self, other: "LogFile") -> bool:
        """Check whether the other file starts with all of this one, as it does during copying or compressing."""
        whole_line = b"\n" in self.head or len(self.head) == HEAD_BYTES
        begins_alike = other.size >= self.size and other.head.startswith(self.head)
        return whole_line and begins_alike and self.tail(self.size) == other.tail(self.size)

    def first_and_last_stamp(self) -> tuple[str, str]:
        """Read the whole file, and return the times of its first and last record. Each is "" if there is none."""
        reader, first = LogReader(), ""
        for block in reader.read(text_blocks(self.chunks(0, self.size), self.head)):
            if not first and (header := HEADER.search("\n" + block.text)):
                first = header[1]
        return first, reader.scanner.last_stamp

    def advance(self, cursor: Cursor, lines: int, waiting: bool = False) -> None:
        """Move the cursor past `lines` lines. `waiting` says that the file ends in a record that is not whole yet."""
        cursor.offset, cursor.tail = self.size, self.tail(self.size)
        cursor.head_length, cursor.head = len(self.first_line), zlib.crc32(self.first_line)
        cursor.lines, cursor.waiting = lines, waiting
        if self.is_utf8 and not waiting:  # other encodings can be decoded only from the file's start
            cursor.start, cursor.lines = self.size, 0


class Follower:
    """A reader of what is new in one profile's log files.

    `known` are the cursors of the last pass. Creating it, and any of its methods, may raise Moved.
    """

    def __init__(self, profile_dir: Path, known: list[Cursor]) -> None:
        self.problems: list[str] = []  # one for each file that cannot be read whole
        self.all_opened = True
        self.reader = LogReader()  # as `read` leaves it
        self.all_files = self._open_all(profile_dir, known)
        self.mtime = max((file.mtime for file in self.all_files), default=0.0)
        self.files = _without_copies([file for file in self.all_files if file.size or file.damage])
        for file in self.files:
            if file.damage:
                self.problems.append(f"{file.path} is not read whole, so runs may be missing: {file.damage}")
        self.cursors = _match_cursors(self.files, known)  # for each of the files
        self._is_first_pass = not known

    def _open_all(self, profile_dir: Path, known: list[Cursor]) -> list[LogFile]:
        by_signature = {cursor.signature: cursor for cursor in known}
        paths = all_log_paths(profile_dir)
        files = []
        for path in reversed(paths):  # a writer that has reached a newer file by now is done with the older ones
            try:
                files.append(LogFile(path, by_signature))
            except OSError as error:
                if isinstance(error, FileNotFoundError) and not path.is_symlink():
                    raise Moved from None
                if path.name == LOG_NAME:
                    raise
                self.problems.append(f"{path} is not read, so runs may be missing: {error.strerror}")
                self.all_opened = False
        try:
            renamed = any(file.path.stat().st_ino != file.inode for file in files)
        except FileNotFoundError:
            raise Moved from None
        if renamed or all_log_paths(profile_dir) != paths:
            raise Moved
        return files[::-1]

    def skip_to_last(self, count: int) -> None:
        """Move the cursors on, so that only about the last `count` bytes of the log are new."""
        for file, cursor in zip(reversed(self.files), reversed(self.cursors), strict=True):
            cursor.offset = cursor.start = max(file.size - count, 0)
            count = max(count - file.size, 0)

    def read(self) -> Iterator[Block]:
        """Yield the new blocks of the files, and move the cursors along.

        A last record that is not whole is not yielded. It stays in `self.reader.rest`.
        """
        reader = LogReader()
        unfinished: list[tuple[LogFile, Cursor, int]] = []  # where `reader.rest` comes from, with their line counts
        for file, cursor in zip(self.files, self.cursors, strict=True):
            if not self._has_unread_lines(file, cursor):
                if cursor.offset:
                    reader, unfinished = LogReader(), []
                continue
            if cursor.offset:
                reader, unfinished = LogReader(cursor.dialect, cursor.spill), []
            start = cursor.start if file.is_utf8 else 0
            blocks = text_blocks(file.chunks(start, file.size), file.head)
            if not cursor.offset:
                blocks = in_time_order(blocks)
            text = _NewText(blocks, cursor.lines)
            yield from reader.read(text)
            if file.damage:
                yield from reader.finish(file.damage)

            whole_lines = text.lines - reader.rest.count("\n")
            advanced = whole_lines > 0 or not reader.rest
            if advanced or not reader.joined:
                for earlier, its_cursor, its_lines in unfinished:
                    earlier.advance(its_cursor, its_lines)
                unfinished = []
            if advanced:
                file.advance(cursor, whole_lines, waiting=bool(reader.rest))
                cursor.dialect, cursor.spill = reader.dialect, reader.scanner.spill
            if reader.rest:
                unfinished.append((file, cursor, text.lines))
        self.reader = reader
        for file, cursor in zip(self.files, self.cursors, strict=True):
            if file.compressed and not file.damage and file.size == cursor.offset:
                cursor.signature = file.signature

    def _has_unread_lines(self, file: LogFile, cursor: Cursor) -> bool:
        if not file.size:
            return self._is_first_pass  # the runs around a file that gives nothing are told of it once
        return file.size > cursor.offset or (file.size == cursor.offset and cursor.waiting)


class _NewText:
    """An iterable of text blocks that leaves out the first `skip` lines. `lines` counts all lines so far."""

    def __init__(self, blocks: Iterator[str], skip: int) -> None:
        self._blocks, self._skip = blocks, skip
        self.lines = 0

    def __iter__(self) -> Iterator[str]:
        for block in self._blocks:
            to_skip = max(self._skip - self.lines, 0)
            self.lines += block.count("\n")
            if self.lines >= self._skip:
                yield block.split("\n", to_skip)[-1]


def _without_copies(files: list[LogFile]) -> list[LogFile]:
    """Drop each file that is wholly contained in another. Of two equal files, the newer one stays."""
    alike = defaultdict(list)
    for file in files:
        alike[file.first_line].append(file)
    kept = []
    for file in files:
        others = alike[file.first_line]
        if any(other is not file and file.is_copy_of(other) for other in others):
            others.remove(file)
        else:
            kept.append(file)
    return kept


def _match_cursors(files: list[LogFile], known: list[Cursor]) -> list[Cursor]:
    """Return a cursor for each file: the known one that fits its content, or else a new one."""
    by_head = defaultdict(list)
    for cursor in known:
        by_head[cursor.head_length, cursor.head].append(cursor)
    lengths = {cursor.head_length for cursor in known}
    candidates = {}
    for file in files:
        heads = [(length, zlib.crc32(file.head[:length])) for length in lengths]
        alike = [cursor for head in heads for cursor in by_head.get(head, ())]
        candidates[file] = sorted(alike, key=lambda cursor: -cursor.offset)

    found: dict[LogFile, Cursor] = {}
    unused = set(known)
    for fits in (_has_all_that_was_read, _is_early_copy):
        for file in files:
            for cursor in candidates[file]:
                if file not in found and cursor in unused and fits(file, cursor):
                    found[file] = cursor
                    unused.remove(cursor)
    return [found.get(file) or Cursor() for file in files]


def _has_all_that_was_read(file: LogFile, cursor: Cursor) -> bool:
    return file.size >= cursor.offset and file.tail(cursor.offset) == cursor.tail


def _is_early_copy(file: LogFile, cursor: Cursor) -> bool:
    """Check whether a file is a backup that lacks the last lines that were read from the original."""
    return file.size < cursor.offset and file.path.name != LOG_NAME
