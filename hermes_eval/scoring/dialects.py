"""Rewrite logs that passed through journalctl, docker, grep, an editor or a clipboard into Hermes' own form."""

import json
import re
from collections import Counter
from typing import NamedTuple

from .shapes import LEVEL, NO_STAMP, SHAPES, STAMP

# How much of Hermes' header the lines of a slice have. Lines with less are the continuation of a record.
NATIVE, STAMPED, LEVELLED, BARE = "native", "stamped", "levelled", "bare"

_SAMPLE_LINES = 200
_HEADER_ROOM = 600  # characters from the start of a line
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_OTHER_LINE = re.compile(r"\n(?!(?s:.{4}-.{5} .{8},))(.+)")  # one that does not start like Hermes' timestamp
_NATIVE = re.compile(rf"{STAMP} [A-Z]+ ")
_TAG = r"\[(?P<tag>[^\]\s]+)\]"
_TIME = r"(?:(?P<day>[12]\d{3}[-/]\d\d[-/]\d\d)[ T](?P<time>\d\d:\d\d:\d\d)(?:[.,](?P<ms>\d{3})\d*)?\s+)?"
_HEADER = re.compile(rf"{_TIME}(?<![A-Za-z])\[?(?P<level>{LEVEL})\]?\s+(?:{_TAG}\s+)?(?P<logger>[\w.-]+): ", re.ASCII)
# That of `hermes -v`.
_VERBOSE_HEADER = re.compile(rf"{_TIME}- (?P<logger>[\w.-]+) - (?P<level>{LEVEL})(?: {_TAG})? - ", re.ASCII)
_CLOCK = r"\d\d:\d\d:\d\d[\d.,]*"
_TIME_OF_DAY = re.compile(_CLOCK)
_PREFIX = re.compile(
    r"(?:[\w./~-]*log[\w.-]*[:-])?(?:\s*\d+[:\t]|\d+-(?!\d\d-))?"  # grep -Hn, cat -n
    rf"(?:(?:[A-Z][a-z]{{2}} +\d+ {_CLOCK}|\d{{4}}-\d\d-\d\dT{_CLOCK}\S*) (?!{LEVEL} )\S+ \S+: )?"  # journalctl
    rf"(?:[\w.-]+ +\| )?(?:\[?\d{{4}}-\d\d-\d\dT{_CLOCK}\S* (?:std(?:out|err) [FP] )?)?(?:> )*"  # docker, quoting
)
_HEADS = "|".join(re.escape(shape.head) for shape in SHAPES)
_BARE = re.compile(
    rf"\s*(?:(?P<level>{LEVEL})\s+)?(?:{_TAG} )?(?:(?P<logger>[a-z_.]+): )??(?=(?:\[subagent-\d+\] ?)?(?:{_HEADS}))"
)


class _Line(NamedTuple):
    text: str  # without any prefix
    dialect: str | None = None  # if it can start a record
    record: str = ""  # with Hermes' header
    known_prefix: bool = False  # nothing unknown stands before its header


def tidy(text: str) -> str:
    """Remove the NULs, colour codes and odd spaces that a crash, a terminal or a clipboard adds to a log."""
    for junk, meant in (("\0", ""), ("\ufeff", ""), ("\xa0", " ")):
        if junk in text:  # much quicker than a `replace` that finds nothing
            text = text.replace(junk, meant)
    if "\x1b" in text:
        return _COLOUR.sub("", text)
    return text


def _unwrap(line: str) -> str:
    """Return a line's text without the JSON around it in docker's files or in `journalctl -o json`."""
    if not (line.startswith("{") and ('"log"' in line or '"MESSAGE"' in line)):
        return line
    try:
        fields = json.loads(line)
    except (ValueError, RecursionError):
        return line
    text = fields.get("log", fields.get("MESSAGE"))
    if not isinstance(text, str):
        return line
    return tidy(text.rstrip("\r\n").encode(errors="replace").decode())  # JSON can spell half a character


def _parse(line: str) -> _Line:
    line = _unwrap(line)
    if line.startswith('{"'):  # JSON of an unknown shape, in which a record's text is escaped
        return _Line(line)
    prefix = _PREFIX.match(line, 0, _HEADER_ROOM)
    assert prefix  # each of its parts is optional
    text = line[prefix.end() :]
    bare = _BARE.match(text)
    if bare and not (bare["level"] and bare["logger"]):
        return _Line(text, BARE, _as_record(NO_STAMP, bare))
    header = _HEADER.search(line, 0, _HEADER_ROOM) or _VERBOSE_HEADER.search(line, 0, _HEADER_ROOM)
    if not header:
        return _Line(text)
    if not header["day"]:
        return _Line(text, LEVELLED, _as_record(NO_STAMP, header))
    stamp = f"{header['day'].replace('/', '-')} {header['time']},{header['ms'] or '000'}"
    return _Line(text, STAMPED, _as_record(stamp, header), known_prefix=header.start() <= prefix.end())


def _as_record(stamp: str, header: re.Match[str]) -> str:
    tag = f"[{header['tag']}] " if header["tag"] else ""
    message = header.string[header.end() :]
    return f"{stamp} {header['level'] or 'INFO'} {tag}{header['logger'] or 'unknown'}: {message}"


def stamp_and_level(line: str) -> tuple[str, str] | None:
    """Return the stamp and the level of a line that starts a record, in any dialect, or else None."""
    if not _NATIVE.match(line):
        parsed = _parse(line)
        if parsed.dialect != STAMPED:
            return None
        line = parsed.record
    day, time, level, _ = line.split(" ", 3)
    return f"{day} {time}", level


def detect(block: str, so_far: str | None) -> str | None:
    """Return the dialect that most of a block's first records have. A file that has shown stamps keeps its own."""
    if so_far in (NATIVE, STAMPED):
        return so_far
    votes: Counter[str] = Counter()
    for line in block.split("\n"):
        dialect = NATIVE if _NATIVE.match(line) else _parse(line).dialect
        if dialect:
            votes[dialect] += 1
        if votes.total() >= _SAMPLE_LINES:
            break
    if not votes:
        return so_far
    winner = max((NATIVE, STAMPED, LEVELLED, BARE), key=lambda dialect: votes[dialect])
    if so_far and winner in (LEVELLED, BARE):
        return so_far
    return winner


def rewrite(block: str, dialect: str) -> str:
    """Rewrite a block of whole lines from a dialect into the form in which Hermes wrote them."""
    if dialect == NATIVE:
        return _OTHER_LINE.sub(_rewrite_pasted_line, "\n" + block)[1:]
    lines = []
    for line in map(_parse, block.split("\n")):
        if line.dialect == dialect or (dialect, line.dialect) == (BARE, LEVELLED):
            lines.append(line.record)
        elif _NATIVE.match(line.text):
            lines.append(f" {line.text}")  # text that only looks like a record
        else:
            lines.append(line.text)
    return "\n".join(lines)


def _rewrite_pasted_line(found: re.Match[str]) -> str:
    """Rewrite a line of another form in a log of Hermes' own form, as when two slices were pasted together.

    Only a line with a whole header becomes a record. Any other is the continuation of one, and stays as it is.
    """
    if not _TIME_OF_DAY.search(found[1]):  # as in most lines of a traceback, which are slow to parse
        return found[0]
    line = _parse(found[1])
    if line.known_prefix:
        return f"\n{line.record}"
    return found[0]
