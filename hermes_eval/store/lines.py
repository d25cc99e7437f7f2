"""The lines of a JSONL file, also after it was compressed, or saved by a Windows program."""

import codecs
import io
import itertools
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, AnyStr

import orjson

from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.words import counted

from .run import plain, spelt_number

SCHEMA = 1
MAX_LINE_BYTES = 8 << 20  # a longer line comes in pieces, which are no JSON


def lines(path: Path) -> Iterator[bytes]:
    """Each line as UTF-8. The file is read once from start to end, so it may be a pipe."""
    with io.BufferedReader(io.FileIO(path), 1 << 16) as file:
        head = file.peek(4)
        if head.startswith(b"\x1f\x8b"):
            import gzip

            try:
                yield from _bounded(gzip.GzipFile(fileobj=file).readline)
            except (EOFError, zlib.error, gzip.BadGzipFile) as error:
                raise Error(f"{path}: damaged gzip file: {error}") from None
        elif head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            yield from map(str.encode, _bounded(io.TextIOWrapper(file, "utf-16", "replace").readline))
        elif b"\r" in head and b"\n" not in head:
            yield from map(str.encode, _bounded(io.TextIOWrapper(file, "utf-8", "replace").readline))
        else:
            yield from _bounded(file.readline)


def _bounded(readline: Callable[[int], AnyStr]) -> Iterator[AnyStr]:
    return itertools.takewhile(bool, map(readline, itertools.repeat(MAX_LINE_BYTES)))


def tidy(line: bytes) -> bytes:
    """A line without the byte order mark, padding and end-of-file mark that editors and crashes leave."""
    return line.removeprefix(codecs.BOM_UTF8).strip(b" \t\r\n\0\x1a")


def newer_schema(line: dict[str, Any]) -> float | None:
    """The schema of a line if it is newer than ours. One that is no number raises ValueError."""
    schema = SCHEMA if line.get("schema") is None else spelt_number(line["schema"])
    if schema is None:
        raise ValueError
    return plain(schema) if schema > SCHEMA else None


def objects(path: Path, notes: list[str]) -> list[dict[str, Any]]:
    """The schema 1 objects of a small file, none if it does not exist. What was skipped is added to `notes`."""
    found, damaged, newer = [], 0, set()
    for line in filter(None, map(tidy, lines(path))) if path.exists() else ():
        try:
            value = orjson.loads(line)
            if schema := newer_schema(value):
                newer.add(schema)
            else:
                found.append(value)
        except (ValueError, AttributeError):
            damaged += 1
    if damaged:
        notes.append(f"{path}: skipped {counted(damaged, 'damaged line')}")
    notes.extend(f"{path}: skipped lines of schema {schema}, which is newer: upgrade hermes-eval" for schema in newer)
    return found
