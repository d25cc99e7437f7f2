"""Tell a blip from an outage, and both from a job that flaps, by the pattern of its attempts."""

from itertools import groupby
from typing import NamedTuple

from ..store import StoredRun
from ..store.selection import start
from ..store.times import DAY

FLAPS = 3  # separate rows of failures, in the last day or the last few attempts
LAST_FEW = 10
STEADY = 3  # attempts with one result that end flapping, if that is also twice as many as in any row before


class Streak(NamedTuple):
    """Attempts in a row that all failed, or that all did not."""

    failed: bool
    attempts: list[StoredRun]


def streaks_of(attempts: list[StoredRun], failures: set[StoredRun]) -> list[Streak]:
    """Split a job's attempts into streaks, oldest first."""
    return [Streak(failed, list(row)) for failed, row in groupby(attempts, key=failures.__contains__)]


def beyond_blips(attempts: list[StoredRun], failures: set[StoredRun], alert_after: int) -> set[StoredRun]:
    """Return the failures that stand in a row of at least `alert_after`."""
    kept = set()
    for streak in streaks_of(attempts, failures):
        if streak.failed and len(streak.attempts) >= alert_after:
            kept.update(streak.attempts)
    return kept


def flapping_attempts(attempts: list[StoredRun], failures: set[StoredRun], now: float) -> list[StoredRun]:
    """Return the recent attempts from the first failure on if the job fails and recovers by turns, else none."""
    last_day = sum(start(attempt) >= now - DAY for attempt in attempts)
    streaks = streaks_of(attempts[-max(last_day, LAST_FEW) :], failures)
    if sum(streak.failed for streak in streaks) < FLAPS:
        return []
    if not streaks[0].failed:
        del streaks[0]
    *earlier, current = streaks
    longest = max(len(streak.attempts) for streak in earlier if streak.failed == current.failed)
    if len(current.attempts) >= max(STEADY, 2 * longest + 1):
        return []
    return [attempt for streak in streaks for attempt in streak.attempts]
