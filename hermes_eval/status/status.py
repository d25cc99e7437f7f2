"""Decide whether a job got done. Every command, page, alert and export takes its verdict from `job_status`."""

from dataclasses import dataclass
from itertools import chain, takewhile

from ..store import StoredRun
from ..store.run import ENDED_BADLY, OK, TOOL_ERRORS
from ..store.selection import start
from .absences import Absence, cron_absence
from .attempts import error_line
from .cards import attempts_that_count, block_reason, blocked_since, card_absence, is_finished, is_given_up
from .job import Job
from .modes import modes_of
from .problems import BLOCKED, MISSING
from .snapshot import Snapshot


@dataclass(frozen=True)
class Status:
    """Whether a job got done, why not, and since when."""

    done: bool | None  # None if that is not known, or not yet
    result: str | None = None  # a key of RESULT_WORDS, or `missing` or `blocked`
    cause: str | None = None  # why it is not done, in the error's own words
    since: float | None = None  # when it stopped getting done, or else when its latest attempt began
    absence: Absence | None = None  # how it fails to run; for a card, also beside a failed attempt


def job_status(job: Job, snapshot: Snapshot) -> Status:
    """Return the status of one of the snapshot's jobs."""
    if job.card_id:
        return _card_status(job, snapshot)
    absence = cron_absence(job, snapshot)
    if absence:
        return _absent(absence)
    attempts = job.attempts or job.future_attempts
    if not attempts:
        return Status(None)
    latest = attempts[-1]
    if is_failure(latest, job, snapshot):
        return _failed(latest, job, snapshot)
    if latest.labels.result in (OK, TOOL_ERRORS):
        return Status(True, latest.labels.result, since=latest.at)
    return Status(None, latest.labels.result, since=latest.at)


def is_failure(attempt: StoredRun, job: Job, snapshot: Snapshot) -> bool:
    """Say whether an attempt left its job undone. Tool errors do so only where config.yaml limits them."""
    if attempt.labels.result == TOOL_ERRORS:
        return snapshot.config.alert_rule(job.agent_type).on_tool_errors
    return attempt.labels.result == ENDED_BADLY


def streak_start(last: StoredRun, job: Job, snapshot: Snapshot) -> float | None:
    """Return when the unbroken row of failures began that ends with this attempt, however long ago."""
    attempts = job.attempts + job.future_attempts
    read = [attempt for attempt in attempts[: attempts.index(last)] if start(attempt) >= job.read_from]
    unread = (attempt for attempt in snapshot.earlier_attempts(job) if start(attempt) < start(last))
    earlier = chain(reversed(read), unread)
    first = last
    for attempt in takewhile(lambda attempt: attempt.at and is_failure(attempt, job, snapshot), earlier):
        first = attempt
    return first.at


def _card_status(job: Job, snapshot: Snapshot) -> Status:
    card, absence = job.card, card_absence(job, snapshot)
    counted = attempts_that_count(job)
    latest = counted[-1] if counted else None
    if absence and card and card.hold:
        return _absent(absence)
    if latest and (latest.labels.result == ENDED_BADLY or (is_finished(job) and is_failure(latest, job, snapshot))):
        return _failed(latest, job, snapshot, absence)
    if absence:
        return _absent(absence)
    if card and is_given_up(card):
        return Status(False, ENDED_BADLY, error_line(card.last_error), card.changed)
    if blocked_since(job):
        return Status(False, BLOCKED, block_reason(job), blocked_since(job))
    if is_finished(job) and not (card and card.is_withdrawn):
        return Status(True, OK, since=job.attempts[-1].at if job.attempts else None)
    return Status(None)  # a good turn does not make a card done


def _failed(attempt: StoredRun, job: Job, snapshot: Snapshot, absence: Absence | None = None) -> Status:
    cause = modes_of(attempt)[0].in_own_words()
    return Status(False, attempt.labels.result, cause, streak_start(attempt, job, snapshot), absence)


def _absent(absence: Absence) -> Status:
    """Return the status of a job that does not run. One that waits with the rest of its profile has not failed."""
    summary = absence.summary.removeprefix("missing: ")
    cause = f"{summary[0].upper()}{summary[1:]}. {absence.detail}"
    return Status(None if absence.shared_cause else False, MISSING, cause, absence.since, absence)
