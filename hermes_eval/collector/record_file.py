"""Append whole lines to a file of run records, and find a run's line in it. A writer must hold the lock."""

import codecs
import mmap
import os
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import orjson

from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.files import append_line, require_appendable

from ..scoring.files import BLOCK_SIZE, compression_of

STORE, AMENDMENTS, SUPERSEDED = "eval.jsonl", "amendments.jsonl", "superseded.jsonl"
Record = dict[str, Any]  # as stored: any release may have written it, and anyone may have edited it
Mark = tuple[int, int]  # a file's size, and the checksum of its last bytes

_TAIL_BYTES = 512
_RUN_ID = re.compile(rb'"run_id": *"(\w+)"')
_NOT_JSON_LINES = re.compile(rb"\s*\[\s*[{\]]|\s*\{\s*\n|[^\n]*\r\{")  # an array, an indented object, bare CRs
_FEW_SEARCHES = 10  # for more, an index of the whole file is quicker


def parse(line: bytes) -> Record | None:
    """Return the JSON object on a line, or None if the line holds none."""
    try:
        record = orjson.loads(line.removeprefix(codecs.BOM_UTF8))
    except ValueError:
        return None
    return record if isinstance(record, dict) else None


def as_line(record: Record) -> bytes:
    """Encode a record as one line of the store."""
    return orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE)


class RecordFile:
    """A file of records, such as eval.jsonl, which need not exist yet.

    Creating it raises Error if the file is in a form that an appended line would damage.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._searches = 0
        self._places: dict[bytes, int] | None = None  # where each run's line starts; read only if it is needed
        head = self._read(0, BLOCK_SIZE)
        require_appendable(path, head[:4])
        if compression_of(head) or _NOT_JSON_LINES.match(head.removeprefix(codecs.BOM_UTF8)):
            raise Error(f"{path} is not plain text with one JSON object on each line, so nothing was added to it")

    def size(self) -> int:
        """Return the file's size in bytes, or 0 if it does not exist."""
        return self.path.stat().st_size if self.path.exists() else 0

    def _read(self, start: int, end: int) -> bytes:
        if not self.size():
            return b""
        with open(self.path, "rb") as file:
            return os.pread(file.fileno(), end - start, start)

    def lines(self, offset: int = 0) -> Iterator[bytes]:
        """Yield the file's lines from a byte offset on."""
        if self.size():
            with open(self.path, "rb", buffering=BLOCK_SIZE) as file:
                file.seek(offset)
                yield from file

    def records(self, offset: int = 0) -> Iterator[Record]:
        """Yield the records from a byte offset on, and skip the lines that hold none."""
        return filter(None, map(parse, self.lines(offset)))

    def latest(self) -> dict[str, Record]:
        """Return the last record of each run, by run id."""
        return {str(record.get("run_id")): record for record in self.records()}

    def find(self, run_id: str) -> Record | None:
        """Return the record with this run id, or None if the file has no whole line for it."""
        place = self._place_of(run_id.encode())
        if place is None:
            return None
        return parse(next(self.lines(place)))

    def _place_of(self, run_id: bytes) -> int | None:
        self._searches += 1
        if self._places is None and self._searches <= _FEW_SEARCHES and self.size():
            with open(self.path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                at = content.rfind(b'"%s"' % run_id)
                return None if at < 0 else content.rfind(b"\n", 0, at) + 1
        if self._places is None:
            self._places = {}
            self._index(0)
        return self._places.get(run_id)

    def _index(self, place: int) -> None:
        """Add the positions of the lines from a byte offset on to `_places`, if that index is in use."""
        if self._places is None:
            return
        for line in self.lines(place):
            found = _RUN_ID.search(line)
            if found:
                self._places[found[1]] = place
            place += len(line)

    def append(self, data: bytes) -> None:
        """Append the data and sync it. If that fails, as on a full disk, none of the data stays in the file."""
        size = self.size()
        file = os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        try:
            while data:
                data = data[os.write(file, data) :]
            os.fsync(file)
        except OSError as error:
            os.ftruncate(file, size)
            raise OSError(error.errno, error.strerror, str(self.path)) from None
        finally:
            os.close(file)
        self._index(size)

    def mend(self) -> bool:
        """Repair a last line that lacks its newline, and return whether it was torn.

        A whole record gets its newline. A torn one is moved to the file NAME.torn.
        """
        size = start = self.size()
        while start:
            block_start = max(start - BLOCK_SIZE, 0)
            newline = self._read(block_start, start).rfind(b"\n")
            start = block_start + newline + 1
            if newline >= 0:
                break
        if start == size:
            return False
        last = self._read(start, size)
        if parse(last):
            self.append(b"\n")
            return False
        append_line(f"{self.path}.torn", last)
        os.truncate(self.path, start)
        return True

    def mark(self) -> Mark:
        """Return the file's size and a checksum of its end, for a later call of `has_only_grown_since`."""
        return self._mark_at(self.size())

    def has_only_grown_since(self, mark: Mark) -> bool:
        """Check whether the file has only been appended to since the mark was taken."""
        return 0 <= mark[0] <= self.size() and self._mark_at(mark[0]) == mark

    def _mark_at(self, size: int) -> Mark:
        return size, zlib.crc32(self._read(max(size - _TAIL_BYTES, 0), size))
