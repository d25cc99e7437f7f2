"""A file of run records as bytes: whole lines are appended, and a run's line is found. The caller holds the lock."""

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
    """The JSON object on a line, if it holds one."""
    try:
        record = orjson.loads(line.removeprefix(codecs.BOM_UTF8))
    except ValueError:
        return None
    return record if isinstance(record, dict) else None


def as_line(record: Record) -> bytes:
    """A record as it is stored."""
    return orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE)


class RecordFile:
    """eval.jsonl or amendments.jsonl, which need not exist. Raises Error for one that another line would damage."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._searches = 0
        self._places: dict[bytes, int] | None = None  # where each run's line starts; read only if it is needed
        head = self._read(0, BLOCK_SIZE)
        require_appendable(path, head[:4])
        if compression_of(head) or _NOT_JSON_LINES.match(head.removeprefix(codecs.BOM_UTF8)):
            raise Error(f"{path} is not plain text with one JSON object on each line, so nothing was added to it")

    def size(self) -> int:
        """In bytes."""
        return self.path.stat().st_size if self.path.exists() else 0

    def _read(self, start: int, end: int) -> bytes:
        if not self.size():
            return b""
        with open(self.path, "rb") as file:
            return os.pread(file.fileno(), end - start, start)

    def lines(self, offset: int = 0) -> Iterator[bytes]:
        """The lines from a place on."""
        if self.size():
            with open(self.path, "rb", buffering=BLOCK_SIZE) as file:
                file.seek(offset)
                yield from file

    def records(self, offset: int = 0) -> Iterator[Record]:
        """Those lines that hold a record."""
        return filter(None, map(parse, self.lines(offset)))

    def latest(self) -> dict[str, Record]:
        """The last record of each run, by its id."""
        return {str(record.get("run_id")): record for record in self.records()}

    def find(self, run_id: str) -> Record | None:
        """The record with this id, if the file has it whole."""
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
        """Bring `_places` up to date with the lines from a place on."""
        if self._places is None:
            return
        for line in self.lines(place):
            found = _RUN_ID.search(line)
            if found:
                self._places[found[1]] = place
            place += len(line)

    def append(self, data: bytes) -> None:
        """Add all of the data durably or, on a full disk, none."""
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
        """End a last line that lacks its newline, or move a torn one to NAME.torn and return True."""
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
        """What `still_has` needs to know the file as it is."""
        return self._mark_at(self.size())

    def still_has(self, mark: Mark) -> bool:
        """Whether the file has only grown since that mark."""
        return 0 <= mark[0] <= self.size() and self._mark_at(mark[0]) == mark

    def _mark_at(self, size: int) -> Mark:
        return size, zlib.crc32(self._read(max(size - _TAIL_BYTES, 0), size))
