"""Count the tokens and the cost of a profile's day, across all its processes.

The count is one file for each local date. A process that cannot read or write that file counts on in memory, and
adds what it has counted to the file as soon as it can.
"""

from __future__ import annotations

import json
import os
import time

from .counts import FileStore
from .in_force import read_regular

_MAX_UNPRICED = 20


class Day:
    """What a profile has used on one day. Its attributes are the keys of the day's file."""

    def __init__(self, tokens: int = 0, cost: float = 0) -> None:
        self.tokens, self.cost = tokens, cost
        self.unpriced: list[str] = []  # the models whose replies are missing from `cost`
        self.restarted = False  # the file was found damaged, so what other processes had used is missing

    @classmethod
    def load(cls, data: bytes) -> Day:
        """Read a day's file. Raises ValueError if it is damaged."""
        record = json.loads(data)
        if not isinstance(record, dict):
            raise ValueError("not an object")
        tokens, cost, unpriced = record.get("tokens"), record.get("cost", 0), record.get("unpriced", [])
        if not (isinstance(tokens, int) and isinstance(cost, int | float) and isinstance(unpriced, list)):
            raise ValueError("a key has the wrong type")
        if not (tokens >= 0 and cost >= 0):
            raise ValueError("not a count")
        day = cls(tokens, cost)
        day.unpriced, day.restarted = list(map(str, unpriced)), bool(record.get("restarted"))
        return day

    def plus(self, other: Day) -> Day:
        """Return the sum of this and another count."""
        total = Day(self.tokens + other.tokens, self.cost + other.cost)
        total.unpriced = list(dict.fromkeys(self.unpriced + other.unpriced))[-_MAX_UNPRICED:]
        total.restarted = self.restarted or other.restarted
        return total

    def by_limit(self) -> dict[str, float]:
        """Return the counts under the names of the limits that cap them."""
        return {"tokens_per_day": self.tokens, "cost_per_day": self.cost}


def today() -> str:
    """Return the local date."""
    return time.strftime("%Y-%m-%d")


def day_path(profile_dir: str, date: str) -> str:
    """Return the path of the file that holds a day's count."""
    return FileStore(profile_dir).path(f"day:{date}")


def read_day(profile_dir: str, date: str) -> Day:
    """Read a day's count, which is 0 if it has no file. Raises OSError, or ValueError for a damaged file."""
    path = day_path(profile_dir, date)
    if not os.path.lexists(path):
        return Day()
    with FileStore(profile_dir):
        return Day.load(read_regular(path))


class DayCounter:
    """One process's view of one day's count: the file as it was last read, plus what is not yet in the file."""

    def __init__(self, profile_dir: str, date: str) -> None:
        import _thread  # `threading` would add to each start of the shell hook

        self._profile_dir, self.date = profile_dir, date
        self._lock = _thread.allocate_lock()
        self._saved, self._unsaved = Day(), Day()

    def used(self) -> Day:
        """Return the day's count, as far as this process can know it."""
        with self._lock:
            try:  # noqa: SIM105
                self._saved = read_day(self._profile_dir, self.date)
            except (OSError, ValueError):
                pass  # what was last read stands, and `status` reports the file
            return self._saved.plus(self._unsaved)

    def add(self, reply: Day) -> None:
        """Add what one reply used, and save the count if that is possible."""
        with self._lock:
            self._unsaved = self._unsaved.plus(reply)
            try:  # noqa: SIM105
                self._save()
            except OSError:
                pass  # the next reply tries again, and `status` reports the file

    def _save(self) -> None:
        """Move the unsaved count into the file. The first reply of a day also clears out old files."""
        store, is_first = FileStore(self._profile_dir), False
        with store:
            try:
                self._saved = Day.load(read_regular(day_path(self._profile_dir, self.date)))
            except FileNotFoundError:
                self._saved, is_first = Day(), True
            except ValueError:
                self._saved.restarted = True
            total = self._saved.plus(self._unsaved)
            store.put(f"day:{self.date}", vars(total))
            self._saved, self._unsaved = total, Day()
            if is_first:
                store.sweep()


_counters: dict[str, DayCounter] = {}  # by profile


def counter_for_today(profile_dir: str) -> DayCounter:
    """Return this process's counter for a profile. A new one starts at local midnight."""
    counter, date = _counters.get(profile_dir), today()
    if counter is None or counter.date != date:
        counter = _counters[profile_dir] = DayCounter(profile_dir, date)
    return counter
