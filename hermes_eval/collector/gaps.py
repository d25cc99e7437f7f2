"""`gaps.jsonl`: the periods whose runs may be missing from the store. They are kept for good."""

import math
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import orjson

from hermes_tool_policy.common.files import append_line
from hermes_tool_policy.common.jsonl import JsonObject, objects

GAPS = "gaps.jsonl"
_EXPLANATIONS = {
    "rotated_away": "the log rotated away unread",
    "not_understood": "lines of the log were not understood",
}


class Gap(NamedTuple):
    """A period of one profile's log that the collector could not read."""

    profile: str
    since: float | None  # epoch seconds; None if no line had been read before the gap
    until: float
    cause: str  # rotated_away or not_understood

    @property
    def explanation(self) -> str:
        """The cause in words, such as "the log rotated away unread"."""
        return _EXPLANATIONS.get(self.cause, self.cause)


def gaps_between(eval_dir: Path, since: float | None = None, until: float | None = None) -> list[Gap]:
    """Return the gaps of all profiles that overlap a period, oldest first.

    `eval_dir` is the folder of an eval.jsonl. The times are epoch seconds, and None leaves that end open.
    """
    found = []
    for gap in _read_gaps(eval_dir):
        if since is not None and gap.until < since:
            continue
        if until is not None and gap.since is not None and gap.since >= until:
            continue
        found.append(gap)
    return sorted(found, key=lambda gap: gap.until)


def keep_gaps(eval_dir: Path, gaps: list[Gap]) -> None:
    """Append those of the gaps that are not stored yet. The caller holds the collector's lock."""
    for gap in gaps:
        line = {"schema": 1, "profile": gap.profile, "since": _iso(gap.since), "until": _iso(gap.until)}
        line["cause"] = gap.cause
        if _parse(line) not in _read_gaps(eval_dir):
            append_line(eval_dir / GAPS, orjson.dumps(line))


def _read_gaps(eval_dir: Path) -> list[Gap]:
    """Read the file. A gap that was found twice, as after a killed pass, is given once with its latest end."""
    by_start = {}
    for line in objects(eval_dir / GAPS, notes=[]):
        gap = _parse(line)
        if gap:
            by_start[gap.profile, gap.cause, gap.since or -math.inf] = gap
    return list(by_start.values())


def _parse(line: JsonObject) -> Gap | None:
    try:
        since = line["since"] and datetime.fromisoformat(line["since"]).timestamp()
        return Gap(str(line["profile"]), since, datetime.fromisoformat(line["until"]).timestamp(), str(line["cause"]))
    except (KeyError, TypeError, ValueError):
        return None


def _iso(epoch: float | None) -> str | None:
    if epoch is None:
        return None
    return datetime.fromtimestamp(epoch, UTC).isoformat(timespec="milliseconds")
