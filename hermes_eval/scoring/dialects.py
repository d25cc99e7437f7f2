"""Rewrite logs that passed through journalctl, docker, grep, an editor or a clipboard into Hermes' own form."""

import json
import re
from collections import Counter

from .shapes import LEVEL, NO_STAMP, SHAPES, STAMP
from .slices import without_colours

# How much of Hermes' header the lines of a slice have. Lines with less are the continuation of a record.
NATIVE, STAMPED, LEVELLED, BARE = "native", "stamped", "levelled", "bare"

_SAMPLE_LINES = 200
_NATIVE = re.compile(rf"{STAMP} [A-Z]+ ")
_TAG = r"\[(?P<tag>[^\]\s]+)\]"
_TIME = r"(?:(?P<day>[12]\d{3}[-/]\d\d[-/]\d\d)[ T](?P<time>\d\d:\d\d:\d\d)(?:[.,](?P<ms>\d{3})\d*)?\s+)?"
_HEADER = re.compile(rf"{_TIME}(?<![A-Za-z])\[?{LEVEL}\]?\s+(?:{_TAG}\s+)?(?P<logger>[\w.-]+): ", re.ASCII)
_VERBOSE_HEADER = re.compile(rf"{_TIME}- (?P<logger>[\w.-]+) - {LEVEL}(?: {_TAG})? - ", re.ASCII)  # `hermes -v`
_CLOCK = r"\d\d:\d\d:\d\d[\d.,]*"
_PREFIX = re.compile(
    r"(?:[\w./~-]*log[\w.-]*[:-])?(?:\s*\d+[:\t]|\d+-(?!\d\d-))?"  # grep -Hn, cat -n
    rf"(?:(?:[A-Z][a-z]{{2}} +\d+ {_CLOCK}|\d{{4}}-\d\d-\d\dT{_CLOCK}\S*) (?!{LEVEL} )\S+ \S+: )?"  # journalctl
    rf"(?:[\w.-]+ +\| )?(?:\[?\d{{4}}-\d\d-\d\dT{_CLOCK}\S* (?:std(?:out|err) [FP] )?)?(?:> )*"  # docker, quoting
)
_HEADS = "|".join(re.escape(shape.head) for shape in SHAPES)
_BARE = re.compile(
    rf"\s*(?:{LEVEL}\s+)?(?:{_TAG} )?(?:(?P<logger>[a-z_.]+): )??(?=(?:\[subagent-\d+\] ?)?(?:{_HEADS}))"
)


def _unwrap(line: str) -> str:
    """The text of a line, without colours and without the JSON of docker's files or `journalctl -o json`."""
    if line.startswith("{") and ('"log"' in line or '"MESSAGE"' in line):
        try:
            fields = json.loads(line)
        except (ValueError, RecursionError):
            return line
        text = fields.get("log", fields.get("MESSAGE"))
        line = text.rstrip("\r\n").encode(errors="replace").decode() if isinstance(text, str) else line
    return without_colours(line)


def _read(line: str) -> tuple[str | None, str, str]:
    """A line's dialect if it can start a record, the line with Hermes' header, and the line without any prefix."""
    prefix = _PREFIX.match(line)
    rest = line[prefix.end() if prefix else 0 :]
    found, dialect = _BARE.match(rest), BARE
    if found and not (found["logger"] and re.match(rf"\s*{LEVEL}", rest)):
        stamp, message = NO_STAMP, rest[found.end() :]
    elif found := _HEADER.search(line, 0, 600) or _VERBOSE_HEADER.search(line, 0, 600):
        dialect, message = STAMPED if found["day"] else LEVELLED, line[found.end() :]
        stamp = f"{found['day'].replace('/', '-')} {found['time']},{found['ms'] or '000'}" if found["day"] else NO_STAMP
    else:
        return None, "", rest
    tag = f"[{found['tag']}] " if found["tag"] else ""
    return dialect, f"{stamp} INFO {tag}{found['logger'] or 'unknown'}: {message}", rest


def detect(block: str) -> str | None:
    """The dialect that most of the block's first records have; None if it has no record."""
    votes: Counter[str] = Counter(dict.fromkeys((NATIVE, STAMPED, LEVELLED, BARE), 0))
    for line in block.split("\n"):
        if dialect := NATIVE if _NATIVE.match(line) else _read(_unwrap(line))[0]:
            votes[dialect] += 1
            if votes.total() >= _SAMPLE_LINES:
                break
    return max(votes, key=votes.__getitem__) if votes.total() else None


def ends_with_prefix(block: str) -> bool:
    """Whether the block's last line is a record behind a known prefix, as when two slices were pasted together."""
    prefix = _PREFIX.match(block, start := block.rfind("\n", 0, -1) + 1)
    return bool(prefix and prefix.end() > start and _NATIVE.match(block, prefix.end()))


def rewrite(block: str, dialect: str) -> str:
    """A block of whole lines as Hermes would have written it."""
    if dialect == NATIVE:
        return block
    accepted = (STAMPED,) if dialect == STAMPED else (LEVELLED,) if dialect == LEVELLED else (BARE, LEVELLED)
    lines = []
    for line in block.split("\n"):
        found, record, rest = _read(_unwrap(line))
        lines.append(record if found in accepted else f" {rest}" if _NATIVE.match(rest) else rest)
    return "\n".join(lines)
