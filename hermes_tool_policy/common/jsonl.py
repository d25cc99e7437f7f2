"""Read files that have a JSON object on each line, such as the store, marks, ledgers and hook logs."""

import contextlib
import gzip
import io
import os
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from typing import Any

from .errors import Error
from .files import GZIP, StrPath
from .text import open_text
from .words import counted

try:
    from orjson import loads
except ImportError:  # Hermes' own environment has no orjson
    from json import loads  # type: ignore[assignment]

JsonObject = dict[str, Any]

MAX_LINE = 8 << 20  # characters; a longer line comes in pieces, which count as damaged
_PADDING = "\ufeff \t\n\0"  # what editors, `cat` and crashes leave around a line


class JsonLines:
    """Iterates over the objects of a file, and counts the lines that it skips.

    The file is read once from start to end, so it may be a pipe. It may be gzipped, and in UTF-8, -16 or -32.
    Objects of a newer `schema` than the one given are skipped; with `schema=None` all are kept.
    """

    def __init__(self, source: StrPath | io.BufferedReader, schema: int | None = 1) -> None:
        self.source = source
        self.schema = schema
        self.line = ""  # the text of the latest object
        self.line_number = 0
        self.damaged = 0
        self.first_damaged = 0  # a line number
        self.newer: Counter[str] = Counter()  # lines by schema

    def __iter__(self) -> Iterator[JsonObject]:
        for text in self.texts():
            value = self.parse(text)
            if value is not None:
                yield value

    def parse(self, text: str) -> JsonObject | None:
        """Count the next line, and return its object. Return None for a line that is empty or has to be skipped."""
        self.line_number += 1
        self.line = text.strip(_PADDING)
        if not self.line:
            return None
        try:
            value = loads(self.line)
        except (ValueError, RecursionError):
            value = None
        if not isinstance(value, dict):
            self.count_as_damaged()
        elif value.get("schema") == self.schema or self._accepts(value.get("schema")):
            return value
        return None

    def count_as_damaged(self) -> None:
        """Count the latest line as damaged. A caller does so with an object that is not of the kind it reads."""
        self.damaged += 1
        self.first_damaged = self.first_damaged or self.line_number

    def notes(self, noun: str = "line") -> list[str]:
        """Describe the skipped lines, in a sentence for each cause."""
        notes = []
        if self.damaged == 1:
            notes.append(f"{self.source}: skipped 1 damaged line (line {self.first_damaged})")
        elif self.damaged:
            notes.append(
                f"{self.source}: skipped {self.damaged} damaged lines (the first is line {self.first_damaged})"
            )
        for schema, count in self.newer.items():
            notes.append(
                f"{self.source}: skipped {counted(count, noun)} of schema {schema}, newer than the schema"
                f" {self.schema} that this version reads: upgrade hermes-eval"
            )
        return notes

    def _accepts(self, schema: object) -> bool:
        """Say whether a line of this schema can be read. If it cannot, count it as newer or as damaged."""
        if schema is None or self.schema is None:
            return True
        if not re.fullmatch(r" *[0-9]{1,15}(\.[0-9]+)? *", str(schema)):
            self.count_as_damaged()
            return False
        number = float(str(schema))
        if number > self.schema:
            self.newer[str(number).removesuffix(".0")] += 1
        return number <= self.schema

    def texts(self) -> Iterator[str]:
        """Yield the lines of the file as text, each with a newline if it has any line end."""
        with contextlib.ExitStack() as stack:
            file: Any = self.source
            if not isinstance(file, io.BufferedReader):
                file = stack.enter_context(open(file, "rb"))
            name = file.name
            try:
                if file.peek(2).startswith(GZIP):
                    file = stack.enter_context(gzip.GzipFile(fileobj=file))
                with open_text(file, file.peek(4)) as text:
                    while line := text.readline(MAX_LINE):
                        yield line
            except (EOFError, zlib.error, gzip.BadGzipFile) as error:
                raise Error(f"{name}: damaged gzip file: {error}") from None


def objects(path: StrPath, notes: list[str]) -> list[JsonObject]:
    """Read all objects of a small schema 1 file, which need not exist. Skipped lines are described in `notes`."""
    if not os.path.exists(path):
        return []
    lines = JsonLines(path)
    found = list(lines)
    notes.extend(lines.notes())
    return found
