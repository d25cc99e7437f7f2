"""Turn round a log that a viewer, `tac` or `journalctl -r` has listed newest first."""

import itertools
from collections.abc import Iterator

from .dialects import stamp_and_level, tidy

_SAMPLE_RECORDS = 60


def in_time_order(texts: Iterator[str]) -> Iterator[str]:
    """Yield a file's blocks of text, oldest line first. A file that runs backwards is read whole and reversed."""
    first = next(texts, "")
    if _runs_backwards(first):
        yield _turned_round(first + "".join(texts))
    elif first:
        yield first
        yield from texts


def _runs_backwards(text: str) -> bool:
    """Check whether most of a text's first records are newest first. Threads put only a few out of order."""
    headers = filter(None, map(stamp_and_level, tidy(text).split("\n")))
    stamps = [stamp for stamp, _ in itertools.islice(headers, _SAMPLE_RECORDS)]
    falls = sum(later < earlier for earlier, later in itertools.pairwise(stamps))
    rises = sum(later > earlier for earlier, later in itertools.pairwise(stamps))
    return falls >= 2 and falls > 3 * rises


def _turned_round(text: str) -> str:
    lines = tidy(text).strip("\n").split("\n")
    headers = [stamp_and_level(line) for line in lines]
    if not _records_are_whole(headers):
        return "\n".join(reversed(lines)) + "\n"
    starts = [index for index, header in enumerate(headers) if header]
    records = ["\n".join(lines[start:end]) for start, end in itertools.pairwise([*starts, len(lines)])]
    return "\n".join(reversed(records)) + "\n"


def _records_are_whole(headers: list[tuple[str, str] | None]) -> bool:
    """Check whether a reversed log has each record's further lines below its header, and not above it.

    Most records with further lines are warnings and errors, so the levels around such lines tell.
    """
    votes = 0
    levels = [(index, header[1]) for index, header in enumerate(headers) if header]
    for (above, level_above), (below, level_below) in itertools.pairwise(levels):
        if below > above + 1:
            votes += (level_above != "INFO") - (level_below != "INFO")
    return votes > 0
