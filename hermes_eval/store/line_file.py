"""Read the lines of a JSONL file by their offsets, and tell whether the file has only grown since it was indexed."""

import io
import os
import stat
import tempfile
import weakref
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from hermes_tool_policy.common.files import GZIP
from hermes_tool_policy.common.jsonl import MAX_LINE, JsonLines, JsonObject
from hermes_tool_policy.common.text import is_utf8

CHECKED_BYTES = 4096  # at each end of the indexed part


class Progress(NamedTuple):
    """How much of a file is indexed, and what the file looked like then."""

    inode: int = 0
    modified_ns: int = 0
    size: int = 0
    checksum: int = 0


class LineFile:
    """A file that stays open, so that its offsets hold even if it is rotated or replaced meanwhile.

    A pipe, a gzipped file or one that an editor saved in another encoding has no usable offsets. It is read through a
    private temporary copy in UTF-8.
    """

    def __init__(self, file: io.BufferedReader) -> None:
        self.name = str(file.name)
        self._original = os.fstat(file.fileno())
        self._is_copy = not (stat.S_ISREG(self._original.st_mode) and _is_plain(file.peek(CHECKED_BYTES)))
        if self._is_copy:
            self._file = _plain_copy(file)
        else:
            self._file = open(os.dup(file.fileno()), "rb")  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    @property
    def inode(self) -> int:
        """The number that identifies the file through a rotation, as one that SQLite can store."""
        return self._original.st_ino % 2**63

    def progress(self) -> Progress:
        """Return the progress that stands for the whole file as it is now."""
        now = os.fstat(self._file.fileno())
        modified_ns = self._original.st_mtime_ns if self._is_copy else now.st_mtime_ns
        return Progress(self.inode, modified_ns, now.st_size, self._checksum(now.st_size))

    def has_only_grown(self, since: Progress) -> bool:
        """Say whether the indexed part is unchanged, so that indexing can go on from its end."""
        now = self.progress()
        if since.size == 0 or now == since:
            return True
        if now.inode != since.inode or now.size <= since.size:
            return False
        return self._checksum(since.size) == since.checksum and self._read(since.size - 1, 1) == b"\n"

    def texts(self, start: int, end: int) -> Iterator[tuple[int, str]]:
        """Yield each line between two offsets, with its own offset."""
        self._file.seek(start)
        while start < end and (line := self._file.readline(min(MAX_LINE, end - start))):
            yield start, line.decode(errors="replace")
            start += len(line)

    def object_at(self, offset: int) -> JsonObject:
        """Return the JSON object on the line that starts at an offset, or an empty one if the line has none."""
        self._file.seek(offset)
        text = self._file.readline(MAX_LINE).decode(errors="replace")
        return JsonLines(self.name, schema=None).parse(text) or {}

    def _checksum(self, size: int) -> int:
        length = min(size, CHECKED_BYTES)
        return zlib.crc32(self._read(0, length) + self._read(size - length, length))

    def _read(self, offset: int, length: int) -> bytes:
        return os.pread(self._file.fileno(), length, offset)


def _is_plain(head: bytes) -> bool:
    """Say whether a file that starts with these bytes is UTF-8, with a newline at the end of each line."""
    return not head.startswith(GZIP) and is_utf8(head) and b"\r{" not in head


def _plain_copy(file: io.BufferedReader) -> io.BufferedReader:
    with tempfile.TemporaryFile() as copy:
        for text in JsonLines(file).texts():
            copy.write(text.encode())
        copy.flush()
        return open(os.dup(copy.fileno()), "rb")
