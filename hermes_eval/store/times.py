"""Times and weeks as people type them, in local time unless they carry an offset.

dateutil's parser is not used: it takes `7` for a date, `monday` for the next one and `GMT+3` for three hours west.
"""

import contextlib
import re
from datetime import date, datetime, time, timedelta

from hermes_tool_policy.common.errors import Error

from ..durations import DAY as DAY
from ..durations import HOUR as HOUR
from ..durations import WEEK as WEEK
from ..durations import duration as duration

_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_CLOCK = re.compile(
    r"(?:^|(?:,? at |,? |(?<=\d)t))(\d\d?)(?=:| ?[ap]m)(?::(\d\d))?(?::(\d\d(?:[.,]\d+)?))? ?([ap]m)?"
    r" ?(z|utc|gmt|[-+]\d\d(?::?\d\d)?)?$"
)


class AmbiguousDate(Error):
    """A date that could be read two ways."""


def parse_time(typed: str, now: float, *, end: bool = False) -> float:
    """Convert a typed time to epoch seconds. A bare day means its start, or with `end` the start of the next."""
    words = " ".join(typed.lower().split())
    if words == "now":
        return now
    age = duration(words)
    if age is not None:
        return max(now - age, 0)
    if re.fullmatch(r"@?\d{10}(\.\d+)?", words):
        return float(words.lstrip("@"))
    with contextlib.suppress(ValueError, OverflowError, OSError):
        today = date.fromtimestamp(now)
        clock = _CLOCK.search(words)
        if clock:
            day = _day(words[: clock.start()], today) if clock.start() else today
            return datetime.combine(day, _time_of_day(clock)).timestamp()
        if re.fullmatch(r"\d{8}t\d{4,6}\S*", words):
            return datetime.fromisoformat(words.upper()).timestamp()
        day = _day(words, today)
        if end and words == "this week":
            day += timedelta(weeks=1)
        elif end:
            day += timedelta(days=1)
        return midnight(day)
    raise Error(
        f"{typed!r} is not a time that exists; write it like 7d, 36h, yesterday, 2026-03-14 or '2026-03-14 09:30'"
    )


def parse_week(typed: str, now: float) -> tuple[float, float]:
    """Return the start and end of the week, Monday to Sunday, meant by `last`, `this`, `2026-W11` or a day."""
    words = typed.strip().lower().removesuffix(" week")
    day = date.fromtimestamp(now)
    numbered = re.fullmatch(r"(?:(\d{4})[- ]?w|w?)(\d\d?)", words)
    try:
        if words in ("last", "previous"):
            day -= timedelta(weeks=1)
        elif numbered:
            day = date.fromisocalendar(int(numbered[1] or day.isocalendar().year), int(numbered[2]), 1)
        elif words not in ("this", "current"):
            day = date.fromtimestamp(parse_time(typed, now))
        monday = day - timedelta(days=day.weekday())
        return midnight(monday), midnight(monday + timedelta(weeks=1))
    except AmbiguousDate:
        raise
    except (ValueError, OverflowError, Error):
        raise Error(f"{typed!r} is not a week; write last, this, 2026-W11 or a date in the week") from None


def midnight(day: date) -> float:
    """Return when a local day starts, in epoch seconds."""
    return datetime.combine(day, time()).timestamp()


def iso(at: float | None) -> str | None:
    """Format a moment as JSON output gives it: ISO 8601 in local time, with its offset."""
    return None if at is None else datetime.fromtimestamp(at).astimezone().isoformat(timespec="seconds")


def _time_of_day(clock: re.Match[str]) -> time:
    digits, minute, second, half, zone = clock.groups()
    hour = int(digits)
    if half:
        if not 1 <= hour <= 12:
            raise ValueError
        hour %= 12
    if half == "pm":
        hour += 12
    if zone in ("z", "utc", "gmt"):
        zone = "Z"
    return time.fromisoformat(f"{hour:02}:{minute or '00'}:{second or '00'}{zone or ''}")


def _position(word: str, names: str) -> int | None:
    """Find which of the names starts with this word of three letters or more, counted from 0."""
    for index, name in enumerate(names.split()):
        if len(word) > 2 and name.startswith(word):
            return index
    return None


def _day(words: str, today: date) -> date:
    """Return the day that the words name, or raise ValueError.

    A weekday, or a date without a year, means the latest such day.
    """
    if words == "today":
        return today
    if words == "yesterday":
        return today - timedelta(days=1)
    if words == "this week":
        return today - timedelta(days=today.weekday())
    if words.startswith("last ") and _position(words.removeprefix("last "), _WEEKDAYS) is not None:
        return _day(words.removeprefix("last "), today - timedelta(days=1))
    weekday = _position(words, _WEEKDAYS)
    if weekday is not None:
        return today - timedelta(days=(today.weekday() - weekday) % 7)
    if re.fullmatch(r"\d{8}", words):
        return date.fromisoformat(words)
    parts = re.split(r"[-/., ]+", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", words))
    parts = [part for part in parts if part and _position(part, _WEEKDAYS) is None]
    for part in parts:
        month = _position(part, _MONTHS)
        if month is not None:
            return _day_of_month(month + 1, [other for other in parts if other != part], today)
    first, second, third = map(int, parts)
    if len(parts[0]) == 4:
        return date(first, second, third)
    if len(parts[2]) != 4:
        raise AmbiguousDate(f"{words!r} is ambiguous: write the year first and in full, like 2026-03-14")
    if first != second and 0 < first <= 12 and 0 < second <= 12:
        either = f"{date(third, first, second)} or {date(third, second, first)}"
        raise AmbiguousDate(f"{words!r} is ambiguous: write {either}")
    return date(third, min(first, second), max(first, second))


def _day_of_month(month: int, numbers: list[str], today: date) -> date:
    """Make a date from a named month and the numbers beside it: a day, and perhaps a year."""
    if len(numbers) == 1:
        if (month, int(numbers[0])) > (today.month, today.day):
            return date(today.year - 1, month, int(numbers[0]))
        return date(today.year, month, int(numbers[0]))
    day, year = numbers
    if len(day) == 4:
        day, year = year, day
    if len(year) == 2:
        year = f"20{year}"
    return date(int(year), month, int(day))
