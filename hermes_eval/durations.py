"""Lengths of time as people type them."""

import re

HOUR, DAY, WEEK = 3600, 86400, 7 * 86400
_UNITS = {
    ("s", "sec", "second"): 1,
    ("m", "min", "minute"): 60,
    ("h", "hr", "hour"): HOUR,
    ("d", "day"): DAY,
    ("w", "wk", "week"): WEEK,
    ("mo", "month"): 30 * DAY,
    ("y", "yr", "year"): 365 * DAY,
}
_AGE = re.compile(r"(?:last |past |-)?(\d+(?:\.\d+)?) ?([a-z]+?)s?(?: ago)?")
_ONE_UNIT = re.compile(r"^(?:(?:the )?(?:last|past)|an?|one) (?=[a-z])")  # `last week` is `1 week`


def duration(typed: str) -> float | None:
    """Convert a length of time such as `7d`, `36 hours`, `2 weeks ago` or `last week` to seconds."""
    found = _AGE.fullmatch(_ONE_UNIT.sub("1 ", " ".join(typed.lower().split())))
    for spellings, seconds in _UNITS.items():
        if found and found[2] in spellings:
            return float(found[1]) * seconds
    return None
