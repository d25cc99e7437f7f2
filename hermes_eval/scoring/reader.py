"""Read the files of a log, oldest first, and find their events in bounded memory."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from typing import IO, NamedTuple

from . import dialects
from .events import Event, Scanner, Spill, remark
from .files import Content, text_blocks
from .order import in_time_order
from .shapes import OPEN_RECORD, STAMP

Source = str | os.PathLike[str] | IO[bytes]

MAX_LINE = 2 << 20  # characters
LONG_LINE = f"a line longer than {MAX_LINE >> 20} MiB was skipped"
_RECORD_START = re.compile(rf"[\ufeff\0]*{STAMP} [A-Z]+ ")
_OPEN_RECORD = re.compile(OPEN_RECORD)


class Block(NamedTuple):
    """Some whole lines in the form in which Hermes writes them, and their events."""

    text: str
    events: list[Event]


class LogReader:
    """A reader of one log file after another.

    To go on in the middle of a file, pass the `dialect` and `spill` that the reader had at that point.
    """

    def __init__(self, dialect: str | None = None, spill: Spill | None = None) -> None:
        self.dialect = dialect
        self.scanner = Scanner(spill)
        self.rest = ""  # the beginning of a record, which waits for its end
        self.joined = False  # the current file goes on with a record that the file before it began
        self._first_file = True

    def read(self, texts: Iterable[str]) -> Iterator[Block]:
        """Yield the whole records in the text of the next file. A record that is not whole stays in `rest`."""
        self.joined = bool(self.rest)
        for index, text in enumerate(texts):
            if index == 0 and not self._first_file and not self._goes_on_with(text):
                self.joined = False
                yield from self.finish()
            yield from self._take(text)
        self._first_file = False
        yield Block("", [self.scanner.reached()])

    def finish(self, damage: str | None = None) -> Iterator[Block]:
        """Read `rest` as it is, since no more of it will come. `damage` says why, if the file was not whole."""
        if damage:
            yield Block("", [remark(damage)])
        if len(self.rest) > MAX_LINE:
            yield Block("", [remark(LONG_LINE)])
        elif self.rest:
            yield self._scan(self.rest + "\n")
        yield Block("", [self.scanner.reached()])
        self.rest, self.dialect, self.scanner = "", None, Scanner()

    def _goes_on_with(self, text: str) -> bool:
        return bool(self.rest) and self.dialect in (None, dialects.NATIVE) and not _RECORD_START.match(text)

    def _take(self, text: str) -> Iterator[Block]:
        line_end = text.find("\n")
        if line_end < 0:
            if len(self.rest) <= MAX_LINE:
                self.rest += text
            return
        if len(self.rest) + line_end > MAX_LINE:
            yield Block("", [remark(LONG_LINE)])
            text = text[line_end + 1 :]
        else:
            text = self.rest + text
        end = _end_of_whole_records(text)
        self.rest = text[end:]
        yield self._scan(text[:end])

    def _scan(self, lines: str) -> Block:
        lines = dialects.tidy(lines)
        self.dialect = dialects.detect(lines, self.dialect)
        if self.dialect is None:
            return Block(lines, [])
        lines = dialects.rewrite(lines, self.dialect)
        return Block(lines, self.scanner.scan(lines))


def _end_of_whole_records(text: str) -> int:
    """Return where the whole lines of a text end, leaving out a record that goes on in a later line."""
    end = text.rfind("\n") + 1
    open_record = _OPEN_RECORD.search(text, max(0, end - 600), end)
    if open_record:
        return text.rfind("\n", 0, open_record.start()) + 1
    return end


def read_log(sources: Iterable[Source]) -> Iterator[Block]:
    """Yield the blocks of a log whose files are paths or binary streams. Raises OSError if one cannot be opened."""
    reader = LogReader()
    for source in sources:
        with open(source, "rb") if isinstance(source, str | os.PathLike) else nullcontext(source) as file:
            content = Content(file)
            yield from reader.read(in_time_order(text_blocks(content.chunks, content.head)))
        if content.damage:
            yield from reader.finish(content.damage)
    yield from reader.finish()
