"""Turn the log's times, which are local and have no offset, into real instants."""

import functools
from datetime import UTC, datetime, timedelta, tzinfo

_EPOCH = datetime(1970, 1, 1)
Offset = tuple[float, str]  # seconds east of UTC, and as ISO 8601 writes them


@functools.lru_cache(maxsize=1024)
def seconds(stamp: str) -> float:
    """Return a stamp as seconds on the wall clock, or 0 if it is missing or invalid.

    The value ignores time zones, so it serves only for the distance between lines that are close together.
    """
    try:
        return (datetime.fromisoformat(stamp) - _EPOCH).total_seconds()
    except ValueError:
        return 0.0


def find_zone(name: str) -> tzinfo:
    """Return the zone that `--tz` names, such as Europe/Berlin, UTC or +02:00. Raises ValueError for any other."""
    import zoneinfo

    name = name.strip()
    if name.upper() in ("UTC", "Z"):
        return UTC
    try:
        zone = datetime.fromisoformat(f"2000-01-01T00:00{name}").tzinfo if name.startswith(("+", "-")) else None
        return zone or zoneinfo.ZoneInfo(name)
    except (ValueError, LookupError, OSError):
        for known in zoneinfo.available_timezones():
            if known.lower() == name.lower():
                return zoneinfo.ZoneInfo(known)
        raise ValueError(f"unknown time zone {name!r}; use a name such as Europe/Berlin, or +02:00") from None


class Clock:
    """The time zone of the log's writer; by default that of this machine."""

    def __init__(self, zone: str | tzinfo | None = None) -> None:
        self._zone = find_zone(zone) if isinstance(zone, str) else zone
        self._days: dict[str, Offset | None] = {}  # None on a day when the clocks change

    def _offset(self, local: datetime) -> Offset:
        aware = local.replace(tzinfo=self._zone) if self._zone else local.astimezone()
        # A time that the clocks skipped comes back moved, so ask for the instant and not for the offset.
        east = round((local - _EPOCH).total_seconds() - aware.timestamp())
        hours, minutes = divmod(abs(east) // 60, 60)
        return east, f"{'-' if east < 0 else '+'}{hours:02}:{minutes:02}"

    def offset(self, stamp: str, second_pass: bool = False) -> Offset:
        """Return a valid stamp's offset. `second_pass` picks the later reading of the hour that autumn repeats."""
        day = stamp[:10]
        if day not in self._days:
            midnight = datetime.fromisoformat(day)
            before, after = (self._offset(midnight + timedelta(hours=hours)) for hours in (-3, 27))
            self._days[day] = before if before == after else None
        return self._days[day] or self._offset(datetime.fromisoformat(stamp).replace(fold=second_pass))

    def ordinary_span(self, first: str, last: str) -> tuple[str, str, float] | None:
        """Return two stamps as ISO 8601 and the seconds between them, if no clock change can be involved.

        That is so if they are in order, and on one day that is known to have a single offset. Otherwise return None.
        """
        day = first[:10]
        if not ((offset := self._days.get(day)) and first <= last and last.startswith(day)):
            return None
        try:
            span = (datetime.fromisoformat(last) - datetime.fromisoformat(first)).total_seconds()
        except ValueError:
            return None
        return f"{day}T{first[11:19]}.{first[20:]}{offset[1]}", f"{day}T{last[11:19]}.{last[20:]}{offset[1]}", span

    def repeated(self, stamp: str) -> bool:
        """Check whether the wall clock shows this time twice, because the clocks go back."""
        return bool(seconds(stamp)) and self.offset(stamp)[0] > self.offset(stamp, True)[0]

    def went_back(self, before: str, after: str) -> bool:
        """Check whether two stamps that follow each other in the log show the clocks going back."""
        return self.repeated(after) and self.repeated(before) and seconds(before) - seconds(after) > 60

    def place(self, stamp: str, second_pass: bool = False) -> tuple[float, str] | tuple[None, None]:
        """Return a stamp as epoch seconds and as ISO 8601, or two Nones if it is missing."""
        if not (local := seconds(stamp)):
            return None, None
        east, suffix = self._days.get(stamp[:10]) or self.offset(stamp, second_pass)
        return local - east, f"{stamp[:10]}T{stamp[11:19]}.{stamp[20:]}{suffix}"

    def least_between(self, earlier: str, later: str) -> float:
        """Return the fewest real seconds that can lie between two stamps, or 0 if one is missing."""
        start, end = self.place(earlier, True)[0], self.place(later)[0]
        return 0.0 if start is None or end is None else max(0.0, end - start)
