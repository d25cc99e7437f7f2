"""Work out from its schedule when a job was due, to find a firing that is missing without a trace."""

import re
from datetime import datetime, timedelta, timezone
from itertools import pairwise, takewhile

from ..hermes.cron import CronJob
from ..store.selection import start
from ..store.times import WEEK
from .job import Job

LATE_S = 15 * 60  # the scheduler and the dispatcher tick once a minute
MINUTE_S = 60


def skipped_firing(job: Job, entry: CronJob, now: float) -> float | None:
    """Return the first time at which a job was due and did not fire, although Hermes has moved its next run on.

    A pause or a new schedule leaves the same traces. So this needs proof that the schedule already held: the last
    two firings fit it, or we saw it. Time in which we saw the job paused or changed does not count.
    Nor does a next run that lies further off than the schedule's next time: somebody has postponed that.
    """
    if entry.next_due is None:
        return None
    changed_at = _last_change(job)
    ends = [attempt.ended or 0 for attempt in job.attempts[-1:]] + [firing.ended or 0 for firing in job.firings[-1:]]
    after = max([*ends, changed_at])
    if not after and job.sightings and job.sightings[0].next_due:  # it has never run, so its first time was skipped
        after = job.sightings[0].next_due - (entry.interval_s or 2 * MINUTE_S)
    if now - after < LATE_S or not after:
        return None
    if entry.interval_s:
        is_postponed = entry.next_due > now + entry.interval_s + LATE_S
        due = None if is_postponed else _due_by_interval(job, entry.interval_s, after, entry.next_due)
    elif entry.expression:
        due = _due_by_expression(job, entry, after, now)
    else:
        return None
    if due and due < entry.next_due - MINUTE_S and now - due > LATE_S:
        return due
    return None


def firings_per_week(entry: CronJob) -> float | None:
    """Return how often a job is due in a mean week of the next four, or None if its schedule does not tell."""
    from cronsim import CronSim, CronSimError

    if entry.interval_s:
        return WEEK / entry.interval_s
    now = datetime.now()
    try:
        due = takewhile(lambda at: at <= now + timedelta(weeks=4), CronSim(entry.expression or "", now))
        return sum(1 for _ in due) / 4 or None
    except CronSimError:
        return None


def due_by_kept_schedule(job: Job) -> float | None:
    """Return when a job is due after its last attempt, by the schedule that `grade` last saw, if that can be read."""
    from cronsim import CronSim, CronSimError

    schedule = job.sightings[-1].schedule or ""
    after = max([job.sightings[-1].at, *(attempt.ended or 0 for attempt in job.attempts[-1:])])
    interval = re.fullmatch(r"every ([0-9]{1,9})m", schedule)
    if interval:
        return after + int(interval[1]) * MINUTE_S
    if not job.firings or len(schedule.split()) != 5:  # only a firing tells the zone
        return None
    zone = timezone(timedelta(seconds=job.firings[-1].utc_offset_s))
    try:
        return next(CronSim(schedule, datetime.fromtimestamp(int(after), zone))).timestamp()
    except (CronSimError, StopIteration):
        return None


def _last_change(job: Job) -> float:
    """Return when we last saw the job's state or schedule change, or 0 if we never did."""
    changes = [
        later.at
        for earlier, later in pairwise(job.sightings)
        if (earlier.state, earlier.schedule) != (later.state, later.schedule)
    ]
    return max(changes, default=0)


def _was_seen_before(job: Job, moment: float) -> bool:
    return bool(job.sightings) and job.sightings[0].at < moment


def _scheduled_starts(job: Job) -> list[float]:
    """Return when the scheduler started the job, oldest first."""
    if any(firing.started for firing in job.firings):
        return [firing.started for firing in job.firings if firing.started and not firing.by_hand]
    return [start(attempt) for attempt in job.attempts if attempt.run_id]


def _due_by_interval(job: Job, interval_s: float, after: float, next_due: float) -> float | None:
    """Return the end of the first interval after a moment, if the next run is a whole further interval away."""
    due = after + interval_s
    starts = _scheduled_starts(job)
    has_held = len(starts) > 1 and abs(starts[-1] - starts[-2] - interval_s) <= max(interval_s / 10, 2 * MINUTE_S)
    if (has_held or _was_seen_before(job, due)) and next_due - due >= interval_s - 2 * MINUTE_S:
        return due
    return None


def _due_by_expression(job: Job, entry: CronJob, after: float, now: float) -> float | None:
    """Return the first time after a moment that a cron expression names, on the clock of Hermes' next run.

    If the clocks have changed since the last firing, that firing does not fit, and nothing is returned.
    """
    from cronsim import CronSim, CronSimError  # few questions get this far

    zone = timezone(timedelta(seconds=entry.utc_offset_s))

    def first_after(moment: float) -> float:
        return next(CronSim(str(entry.expression), datetime.fromtimestamp(int(moment), zone))).timestamp()

    if len(str(entry.expression).split()) != 5:  # the libraries disagree on a sixth field
        return None
    try:
        next_due = entry.next_due or 0
        is_on_schedule = abs(first_after(next_due - MINUTE_S) - next_due) < MINUTE_S
        if not is_on_schedule or next_due > first_after(now + MINUTE_S):
            return None
        due = first_after(after + MINUTE_S)
        starts = _scheduled_starts(job)
        has_held = bool(starts) and first_after(starts[-1] - LATE_S) <= starts[-1] + MINUTE_S
        if len(starts) > 1 and first_after(starts[-2] + MINUTE_S) < starts[-1] - LATE_S:
            has_held = False  # it names a time between the last two firings, so that time has been added since
    except (CronSimError, StopIteration):
        return None
    is_same_clock = all(firing.utc_offset_s == entry.utc_offset_s for firing in job.firings[-1:])
    if is_same_clock and (has_held or _was_seen_before(job, due)):
        return due
    return None
