"""The writing end of eval.jsonl. Its caller holds the collector's lock."""

import contextlib
import os
import zlib
from collections.abc import Iterator
from pathlib import Path

import orjson

from ..scoring.clock import seconds
from ..scoring.run import Run
from ..scoring.score import Record
from .regressions import Baselines

_TAIL_BYTES = 512
_CRON = "\0cron"  # the key under which all cron runs are found, for a failure that names no session
_CRON_SLACK_S = 60


class Appender:
    """Appends records that the file does not have. It reads the file once, and only when there is one to add."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._ids: set[str] = set()
        self._baselines = Baselines()
        self._indexed = [0, 0]  # the mark up to which the two are known
        self._current = False  # this pass has brought them up to date
        self._spans: dict[str, list[tuple[float, float]]] | None = None
        self._file = -1
        self.added = 0

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        """Open the file for one pass."""
        self._file = os.open(self.path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)
        self._spans, self._current, self.added = None, False, 0
        try:
            yield
            self._indexed = self.mark() if self._current else self._indexed
        except BaseException:
            self._indexed = [-1, 0]
            raise
        finally:
            os.close(self._file)

    def mark(self, size: int | None = None) -> list[int]:
        """The file's size, and a checksum of the bytes before it."""
        size = os.fstat(self._file).st_size if size is None else size
        start = max(size - _TAIL_BYTES, 0)
        return [size, zlib.crc32(os.pread(self._file, size - start, start))]

    def still_has(self, mark: list[int]) -> bool:
        """Whether the file has only grown since that mark."""
        return 0 <= mark[0] <= os.fstat(self._file).st_size and self.mark(mark[0]) == mark

    def mend(self) -> bool:
        """End a last line that lacks its newline, or move a torn one to eval.jsonl.torn and return True."""
        size = start = os.fstat(self._file).st_size
        while start:
            block_start = max(start - 65536, 0)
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
        with open(os.open(f"{self.path}.torn", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "wb") as aside:
            aside.write(last + b"\n")
        os.ftruncate(self._file, start)
        return True

    def _stored(self, offset: int) -> Iterator[Record]:
        with open(self._file, "rb", closefd=False) as file:
            file.seek(offset)
            yield from filter(None, map(_parse, file))

    def _index(self) -> None:
        if not self.still_has(self._indexed):
            self._ids, self._baselines, self._indexed = set(), Baselines(), [0, 0]
        for record in self._stored(self._indexed[0]):
            self._ids.add(str(record.get("run_id")))
            self._baselines.add(record)

    def has_whole_of(self, fragment: Run) -> bool:
        """Whether a run whose start is gone from the log was stored while it was still there."""
        if self._spans is None:
            self._spans = {}
            for record in self._stored(0):
                first, last = (seconds(str(record.get(key))[:23]) for key in ("started_at", "last_seen_at"))
                later = record.get("later_session_ids")
                for session in (record.get("session_id"), *(later if isinstance(later, list) else ())):
                    open_ended = first and not record.get("ended_at")
                    self._spans.setdefault(str(session), []).append((first, float("inf") if open_ended else last))
                if record.get("kind") == "cron":
                    self._spans.setdefault(_CRON, []).append((first or last, last + _CRON_SLACK_S))
        spans = self._spans.get(fragment.session or _CRON, ())
        return any(first <= seconds(fragment.first) <= last for first, last in spans)

    def append(self, records: list[Record]) -> None:
        """Add those that are new, each with its regressions."""
        if not records:
            return
        if not self._current:
            self._index()
            self._current = True
        lines = bytearray()
        for record in records:
            if record["run_id"] not in self._ids:
                self._ids.add(record["run_id"])
                record["regressions"] = self._baselines.regressions(record)
                self._baselines.add(record)
                lines += orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE)
                self.added += 1
        self._write(lines)

    def _write(self, data: bytes | bytearray) -> None:
        """All of it or, on a full disk, none."""
        size = os.fstat(self._file).st_size
        try:
            while data:
                data = data[os.write(self._file, data) :]
        except OSError as error:
            os.ftruncate(self._file, size)
            raise OSError(error.errno, error.strerror, str(self.path)) from None

    def sync(self) -> None:
        """Make what was appended survive a power cut."""
        os.fsync(self._file)


def _parse(line: bytes) -> Record | None:
    try:
        record = orjson.loads(line.removeprefix(b"\xef\xbb\xbf"))
    except ValueError:
        return None
    return record if isinstance(record, dict) else None
