"""Times and weeks as people type them, in local time unless they carry an offset."""

import contextlib
import re
from datetime import date, datetime, time, timedelta

from hermes_tool_policy.common.errors import Error

HOUR, DAY, WEEK = 3600, 86400, 7 * 86400
_UNITS = {
    **dict.fromkeys(("s", "sec", "second"), 1),
    **dict.fromkeys(("m", "min", "minute"), 60),
    **dict.fromkeys(("h", "hr", "hour"), HOUR),
    **dict.fromkeys(("d", "day"), DAY),
    **dict.fromkeys(("w", "wk", "week"), WEEK),
    **dict.fromkeys(("mo", "month"), 30 * DAY),
    **dict.fromkeys(("y", "yr", "year"), 365 * DAY),
}
_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_AGE = re.compile(r"(?:last |past |-)?(\d+(?:\.\d+)?) ?([a-z]+?)s?(?: ago)?")
_CLOCK = re.compile(
    r"(?:^|(?:,? at |,? |(?<=\d)t))(\d\d?)(?=:| ?[ap]m)(?::(\d\d))?(?::(\d\d(?:[.,]\d+)?))? ?([ap]m)?"
    r" ?(z|utc|gmt|[-+]\d\d(?::?\d\d)?)?$"
)


class AmbiguousDate(Error):
    """A date that could be read two ways."""


def duration(typed: str) -> float | None:
    """The seconds in `7d`, `36 hours` or `2 weeks ago`."""
    found = _AGE.fullmatch(" ".join(typed.lower().split()))
    return float(found[1]) * _UNITS[found[2]] if found and found[2] in _UNITS else None


def parse_time(typed: str, now: float, *, end: bool = False) -> float:
    """Epoch seconds. A day without a time of day means its start, or with `end` the start of the next."""
    words = " ".join(typed.lower().split())
    if words == "now":
        return now
    if (age := duration(words)) is not None:
        return max(now - age, 0)
    if re.fullmatch(r"@?\d{10}(\.\d+)?", words):
        return float(words.lstrip("@"))
    with contextlib.suppress(ValueError, OverflowError, OSError):
        today = date.fromtimestamp(now)
        if clock := _CLOCK.search(words):
            day = _day(words[: clock.start()], today) if clock.start() else today
            return datetime.combine(day, _time_of_day(clock)).timestamp()
        if re.fullmatch(r"\d{8}t\d{4,6}\S*", words):
            return datetime.fromisoformat(words.upper()).timestamp()
        return midnight(_day(words, today) + timedelta(days=end))
    raise Error(
        f"{typed!r} is not a time that exists; write it like 7d, 36h, yesterday, 2026-03-14 or '2026-03-14 09:30'"
    )


def parse_week(typed: str, now: float) -> tuple[float, float]:
    """Start and end of the week, Monday to Sunday, meant by `last`, `this`, `2026-W11` or one of its days."""
    words, today = typed.strip().lower(), date.fromtimestamp(now)
    if words in ("last", "previous", "this", "current"):
        day = today - timedelta(weeks=words in ("last", "previous"))
    else:
        try:
            if found := re.fullmatch(r"(?:(\d{4})[- ]?w|w?)(\d\d?)", words):
                day = date.fromisocalendar(int(found[1] or today.isocalendar().year), int(found[2]), 1)
            else:
                day = date.fromtimestamp(parse_time(typed, now))
            midnight(day + timedelta(weeks=1)), midnight(day - timedelta(weeks=1))
        except AmbiguousDate:
            raise
        except (ValueError, OverflowError, Error):
            raise Error(f"{typed!r} is not a week; write last, this, 2026-W11 or a date in the week") from None
    monday = day - timedelta(days=day.weekday())
    return midnight(monday), midnight(monday + timedelta(weeks=1))


def midnight(day: date) -> float:
    """When a local day starts."""
    return datetime.combine(day, time()).timestamp()


def iso(at: float | None) -> str | None:
    """A moment as JSON output gives it."""
    return None if at is None else datetime.fromtimestamp(at).astimezone().isoformat(timespec="seconds")


def _time_of_day(clock: re.Match[str]) -> time:
    hour, minute, second, half, offset = clock.groups()
    if half and not 1 <= int(hour) <= 12:
        raise ValueError
    hours = int(hour) % 12 + 12 * (half == "pm") if half else int(hour)
    zone = "Z" if offset in ("z", "utc", "gmt") else offset or ""
    return time.fromisoformat(f"{hours:02}:{minute or '00'}:{second or '00'}{zone}")


def _named(word: str, names: str) -> int | None:
    return next((index for index, name in enumerate(names.split()) if len(word) > 2 and name.startswith(word)), None)


def _day(words: str, today: date) -> date:
    if words in ("today", "yesterday"):
        return today - timedelta(days=words == "yesterday")
    if (weekday := _named(words, _WEEKDAYS)) is not None:
        return today - timedelta(days=(today.weekday() - weekday) % 7)
    if re.fullmatch(r"\d{8}", words):
        return date.fromisoformat(words)
    parts = [part for part in re.split(r"[-/., ]+", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", words)) if part]
    parts = [part for part in parts if _named(part, _WEEKDAYS) is None]
    for part in parts:
        if (month := _named(part, _MONTHS)) is not None:
            day, *year = sorted((other for other in parts if other != part), key=lambda other: len(other) == 4)
            if year:
                (digits,) = year
                return date(int(digits) + 2000 * (len(digits) == 2), month + 1, int(day))
            return date(today.year - ((month + 1, int(day)) > (today.month, today.day)), month + 1, int(day))
    first, second, third = map(int, parts)
    if len(parts[0]) == 4:
        return date(first, second, third)
    if len(parts[2]) != 4:
        raise AmbiguousDate(f"{words!r} is ambiguous: write the year first and in full, like 2026-03-14")
    if first != second and 0 < first <= 12 and 0 < second <= 12:
        either = f"{date(third, first, second)} or {date(third, second, first)}"
        raise AmbiguousDate(f"{words!r} is ambiguous: write {either}")
    return date(third, min(first, second), max(first, second))
