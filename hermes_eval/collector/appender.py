"""The writing end of eval.jsonl. Its caller holds the collector's lock."""

import codecs
import math
import mmap
import os
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import orjson

from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.files import append_line, require_appendable

from ..record import RunRecord
from ..scoring.clock import seconds
from ..scoring.files import BLOCK_SIZE, compression_of
from ..scoring.run import Run
from .regressions import Baselines

_TAIL_BYTES = 512
_RUN_ID = re.compile(rb'"run_id": *"(\w+)"')
_NOT_JSON_LINES = re.compile(rb"\s*\[\s*[{\]]|\s*\{\s*\n|[^\n]*\r\{")  # an array, an indented object, bare CRs
_FEW_SEARCHES = 10  # for more, an index of the whole file is quicker
_CRON_SLACK_S = 60


@dataclass
class Summary:
    """What a pass needs to know of the first `size` bytes of eval.jsonl, so that it need not read them."""

    size: int = 0
    latest_start: str = ""  # by the log's clock; a run that starts later cannot be among them
    baselines: Baselines = field(default_factory=Baselines)

    def add(self, record: Mapping[str, object]) -> None:
        """Take a stored run into account."""
        start = _log_time(record.get("started_at")) or _log_time(record.get("last_seen_at"))
        self.latest_start = max(self.latest_start, start)
        self.baselines.add(record)


def check_appendable(path: Path) -> None:
    """Raise Error if the file was saved in a form that one more line of UTF-8 would damage."""
    if not path.exists():
        return
    with open(path, "rb") as file:
        head = file.read(BLOCK_SIZE)
    require_appendable(path, head[:4])
    if compression_of(head) or _NOT_JSON_LINES.match(head.removeprefix(codecs.BOM_UTF8)):
        raise Error(f"{path} is not plain text with one JSON object on each line, so nothing was added to it")


class Appender:
    """eval.jsonl, open for one pass. It appends the records that the file does not have."""

    def __init__(self, path: Path) -> None:
        check_appendable(path)
        self.path = path
        self.summary = Summary()
        self.added = 0
        self._searches = 0
        self._places: dict[bytes, int] | None = None  # where each run's line starts; read only if it is needed
        self._file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)

    def close(self) -> None:
        """End the pass."""
        os.close(self._file)

    def _size(self) -> int:
        return os.fstat(self._file).st_size

    def _tail(self, size: int) -> int:
        start = max(size - _TAIL_BYTES, 0)
        return zlib.crc32(os.pread(self._file, size - start, start))

    def still_has(self, size: int, tail: int) -> bool:
        """Whether the file has only grown since it had that size and checksum."""
        return 0 <= size <= self._size() and self._tail(size) == tail

    def mend(self) -> bool:
        """End a last line that lacks its newline, or move a torn one to eval.jsonl.torn and return True."""
        size = start = self._size()
        while start:
            block_start = max(start - BLOCK_SIZE, 0)
            newline = os.pread(self._file, start - block_start, block_start).rfind(b"\n")
            start = block_start + newline + 1
            if newline >= 0:
                break
        if start == size:
            return False
        last = os.pread(self._file, size - start, start)
        if _parse(last):
            self._write(b"\n")
            return False
        append_line(f"{self.path}.torn", last)
        os.ftruncate(self._file, start)
        return True

    def resume(self, summary: Summary) -> None:
        """Go on from an earlier summary of the file, and take in the lines that it does not cover."""
        self.summary = summary
        for record in filter(None, map(_parse, self._lines(summary.size))):
            summary.add(record)

    def _lines(self, offset: int) -> Iterator[bytes]:
        with open(self.path, "rb", buffering=BLOCK_SIZE) as file:
            file.seek(offset)
            yield from file

    def stored(self, run_id: str) -> Mapping[str, object] | None:
        """The record with this id, if the file has it whole."""
        place = self._place_of(run_id.encode())
        if place is None:
            return None
        return _parse(next(self._lines(place)))

    def _place_of(self, run_id: bytes) -> int | None:
        """Where the run's line starts."""
        self._searches += 1
        if self._searches <= _FEW_SEARCHES and self._size():
            with mmap.mmap(self._file, 0, access=mmap.ACCESS_READ) as content:
                at = content.rfind(b'"%s"' % run_id)
                return None if at < 0 else content.rfind(b"\n", 0, at) + 1
        if self._places is None:
            self._searches, self._places, place = _FEW_SEARCHES, {}, 0
            for line in self._lines(0):
                found = _RUN_ID.search(line)
                if found:
                    self._places[found[1]] = place
                place += len(line)
        return self._places.get(run_id)

    @cached_property
    def _spans(self) -> dict[str | None, list[tuple[float, float]]]:
        """From when to when the stored runs of each session went. Those of all cron runs are also under None."""
        spans: dict[str | None, list[tuple[float, float]]] = defaultdict(list)
        for record in filter(None, map(_parse, self._lines(0))):
            first = seconds(_log_time(record.get("started_at")))
            last = seconds(_log_time(record.get("last_seen_at")))
            if record.get("kind") == "cron":
                spans[None].append((first or last, last + _CRON_SLACK_S))
            if first and not record.get("ended_at"):
                last = math.inf
            spans[str(record.get("session_id"))].append((first, last))
            later_sessions = record.get("later_session_ids")
            if isinstance(later_sessions, list):
                for session in later_sessions:
                    spans[str(session)].append((first, last))
        return spans

    def has_whole_of(self, fragment: Run) -> bool:
        """Whether a run whose start is gone from the log was stored while it was still there."""
        return any(first <= seconds(fragment.first) <= last for first, last in self._spans[fragment.session or None])

    def append(self, records: list[RunRecord]) -> None:
        """Add those that are new, each with its regressions."""
        lines: dict[str, bytes] = {}
        for record in records:
            run_id = str(record.run_id)
            may_be_stored = _log_time(record.started_at) <= self.summary.latest_start
            if run_id in lines or (may_be_stored and self.stored(run_id)):
                continue
            record.regressions = self.summary.baselines.regressions(record.to_json())
            fields = record.to_json()
            self.summary.add(fields)
            lines[run_id] = orjson.dumps(fields, option=orjson.OPT_APPEND_NEWLINE)
        place = self._size()
        self._write(b"".join(lines.values()))
        self.added += len(lines)
        if self._places is not None:
            for run_id, line in lines.items():
                self._places[run_id.encode()] = place
                place += len(line)

    def _write(self, data: bytes) -> None:
        """Append all of the data or, on a full disk, none."""
        size = self._size()
        try:
            while data:
                data = data[os.write(self._file, data) :]
        except OSError as error:
            os.ftruncate(self._file, size)
            raise OSError(error.errno, error.strerror, str(self.path)) from None

    def sync(self) -> tuple[int, int]:
        """Make what was appended survive a power cut. Returns the file's size and checksum, for `still_has`."""
        os.fsync(self._file)
        self.summary.size = self._size()
        return self.summary.size, self._tail(self.summary.size)


def _log_time(value: object) -> str:
    """A time of a record without its offset, which is how the log showed it. Empty if there is none."""
    return value[:23] if isinstance(value, str) else ""


def _parse(line: bytes) -> Mapping[str, object] | None:
    try:
        record = orjson.loads(line.removeprefix(codecs.BOM_UTF8))
    except ValueError:
        return None
    return record if isinstance(record, dict) else None
