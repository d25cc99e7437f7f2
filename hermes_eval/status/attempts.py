"""Join runs to what Hermes booked for them, so that each attempt at a job is one, whichever source knows of it."""

import re
from bisect import bisect_right
from dataclasses import dataclass, fields, replace

from hermes_tool_policy.common.jsonl import JsonObject

from ..hermes.cron import COMPLETED, DELIVERY_S, FAILED, RUNNING, Firing
from ..hermes.kanban import CardAttempt
from ..scoring.settings import FINDINGS
from ..scoring.signatures import signature
from ..store.run import ENDED_BADLY, METRIC_INDEX, OK, TOOL_ERRORS, UNKNOWN, Labels, StoredRun, moment, texts
from ..store.selection import start
from ..store.times import HOUR
from ..words import clip
from .bookings import kept_error

SLACK_S = 2  # the boards count in whole seconds
START_UP_S = 120  # a worker's first turn begins at most this long after its attempt
ZONE_STEP_S = 900  # time zones differ by multiples of this
WIDEST_ZONE_GAP_S = 26 * HOUR
LONGEST_LINE = 300  # characters of an error
TERMINAL_DENIED = "terminal_denied"

_CARD_CAUSES = {  # by an attempt's outcome; any other failure is a crash
    "timed_out": "worker_timed_out",
    "stale": "worker_timed_out",
    "spawn_failed": "worker_not_started",
    "rate_limited": "provider_error",
    "gave_up": "given_up",
}
_EXIT_STATUS = re.compile(r"(?:Script|pid \d+) ((?:exited with code|killed by signal) -?\d+)\s*(?:std(?:err|out):)?")


@dataclass(slots=True, eq=False)
class Attempt(StoredRun):
    """An attempt at a job that differs from what the log alone shows: its run corrected, or no run at all."""

    original: StoredRun | None = None  # the run as it is stored; None if the log does not have it
    booking: str | None = None  # names the firing or attempt, the same before and after its run is collected
    cause: str | None = None  # a key of modes.TITLES; None if the record tells best
    raw_error: str | None = None
    zone_error_s: float = 0  # by how much the stored time was too late

    @property
    def error(self) -> str | None:
        """The error on one line, with only its secrets masked."""
        return error_line(self.raw_error)

    @property
    def error_signature(self) -> str | None:
        """The error without the parts that vary, by which failures are grouped. An exit status stays."""
        status, message = _status_and_message(self.raw_error)
        return ": ".join(texts([status, signature(message)])) or None

    @property
    def is_overruled(self) -> bool:
        """Whether its result is not the one that the log gave."""
        return self.original is not None and self.original.labels.result != self.labels.result

    def record(self) -> JsonObject:
        """Return the stored record, with the verdict that the other evidence gives and a note on why."""
        record = StoredRun.record(self)
        if not self.is_overruled:
            return record
        reasons: list[str] = []
        note = "the log has no ending, but Hermes has not booked a failure"
        if self.cause:
            reasons = list(dict.fromkeys([self._reason(), *texts(record.get("failed_reasons"))]))
            note = ": ".join(texts(["failed by evidence beyond the log", self.cause, self.error]))
        notes = [*texts(record.get("notes")), note]
        return record | {"failed": self.failed, "failed_reasons": reasons, "notes": notes}

    def _reason(self) -> str:
        """Return its cause as one of a record's `failed_reasons`."""
        if self.labels.result == TOOL_ERRORS:
            return TOOL_ERRORS
        if self.cause in ("not_delivered", "card_left_open", TERMINAL_DENIED, *FINDINGS):
            return str(self.cause)
        return "job_failed"


def error_line(error: str | None) -> str | None:
    """Put an error on one line, with only its secrets masked. Of a long output the end is kept, where causes stand."""
    status, message = _status_and_message(error)
    message = " ".join(message.split())
    if status and len(message) > LONGEST_LINE:
        message = "…" + message[-LONGEST_LINE:]
    return ": ".join(texts([status, clip(message, LONGEST_LINE + 1)])) or None


def _status_and_message(error: str | None) -> tuple[str, str]:
    """Split an error into a process's exit status, if it starts with one, and what the process said."""
    message = kept_error(error) or ""
    status = _EXIT_STATUS.match(message)
    if status is None:
        return "", message
    errors, _, output = message[status.end() :].partition("\nstdout:")
    return status[1], errors if errors.strip() else output


def overruled(run: StoredRun, cause: str, error: str | None, result: str = ENDED_BADLY) -> Attempt:
    """Return a copy of a run that has failed for a cause which its record does not show."""
    attempt = as_attempt(run, result)
    attempt.cause, attempt.raw_error = cause, error
    return attempt


def as_attempt(run: StoredRun, result: str | None = None) -> Attempt:
    """Return a copy of a run that can be corrected, with another result if one is given."""
    if isinstance(run, Attempt):
        copy = replace(run)
    else:
        copy = Attempt(**{field.name: getattr(run, field.name) for field in fields(run)}, original=run)
    if result:
        copy.labels = replace(run.labels, result=result)
    return copy


def has_run(attempt: StoredRun) -> bool:
    """Say whether the log shows a run of this attempt."""
    return not isinstance(attempt, Attempt) or attempt.original is not None


def _without_run(at: float, ended: float | None, labels: Labels) -> Attempt:
    figures = {"wall_s": ended and ended - at}
    return Attempt(at, None, labels, False, tuple(map(figures.get, METRIC_INDEX)))


def _failed(run: StoredRun, booking: str, cause: str, error: str | None) -> Attempt:
    """Return the run as one that Hermes booked as failed. Its own cause stays, unless the log only saw it stop."""
    copy = as_attempt(run, ENDED_BADLY)
    copy.booking = booking
    only_stopped = run.labels.outcome in (None, UNKNOWN) or (run.card_id and run.labels.outcome == "interrupted")
    if run.labels.result != ENDED_BADLY or only_stopped:
        copy.cause, copy.raw_error = cause, error
    return copy


def _take_run(runs: list[StoredRun], started: float, ended: float | None) -> StoredRun | None:
    """Remove from the ordered runs, and return, the last one that was under way between two moments."""
    index = len(runs) if ended is None else bisect_right(runs, ended, key=start)
    if index and (runs[index - 1].ended or 0) >= started:
        return runs.pop(index - 1)
    return None


def join_firings(runs: list[StoredRun], firings: list[Firing], labels: Labels) -> list[StoredRun]:
    """Merge a job's runs and firings into its attempts, oldest first. `labels` are for firings that left no run."""
    if not firings:
        return runs
    rest = _in_hermes_zone(runs, firings)
    joined: list[StoredRun] = []
    for firing in reversed(firings):
        if firing.status == RUNNING and firing is not firings[-1]:
            continue  # it or the next was started by hand, so it may have died or be under way
        run = _take_run(rest, firing.started or firing.at - DELIVERY_S, firing.ended)
        if run is None and firing.status == RUNNING:
            continue
        run = run or _without_run(firing.at, firing.ended, labels)
        booking = f"firing {firing.job_id} {firing.id}"
        if firing.status == FAILED and not (firing.was_interrupted and firing.delivered):
            cause = "script_failed" if firing.script_failed else "job_failed"
            run = _failed(run, booking, cause, firing.error)
        elif firing.delivery_error:
            run = _failed(run, booking, "not_delivered", firing.delivery_error)
        elif _seems_dead(run):
            run = as_attempt(run, OK if firing.status == COMPLETED else UNKNOWN)
        joined.append(run)
    return sorted(rest + joined, key=start)


def _seems_dead(run: StoredRun) -> bool:
    """Say whether a run is failed only because the log fell silent, as it does during a long tool call."""
    if run.labels.outcome != UNKNOWN or run.labels.result != ENDED_BADLY or getattr(run, "cause", None):
        return False
    return run.record().get("failed_reasons") == ["no_ending"]


def _in_hermes_zone(runs: list[StoredRun], firings: list[Firing]) -> list[StoredRun]:
    """Return the runs, with true times for those that were read in a wrong zone.

    The log's times have no zone. A session id holds the start by Hermes' own clock, and a firing that clock's offset.
    """
    first = bisect_right(runs, firings[0].at - WIDEST_ZONE_GAP_S, key=start)
    starts = [(firing.started or firing.at - DELIVERY_S) + firing.utc_offset_s - SLACK_S for firing in firings]
    corrected = runs[:first]
    for run in runs[first:]:
        clock = _session_clock(run)
        begun = bisect_right(starts, clock)
        if begun:
            firing = firings[begun - 1]
            true_start = clock - firing.utc_offset_s
            is_its_firing = true_start <= (firing.ended or firing.at + START_UP_S)
            if is_its_firing and not firing.at - SLACK_S <= start(run) <= (firing.ended or 0):
                run = _moved(run, _zone_gap(start(run) - true_start))
        corrected.append(run)
    return sorted(corrected, key=start)


def _session_clock(run: StoredRun) -> float:
    """Return the time that ends a cron session's id, read as if it were UTC; 0 if there is none."""
    stamp = (run.session_id or "")[-len("20260314_093000") :]
    return moment(f"{stamp.replace('_', 'T')}Z") or 0


def _zone_gap(seconds: float) -> float:
    """Return the gap between two zones that explains why a run seems to start this much too late, or else 0."""
    gap = round(seconds / ZONE_STEP_S) * ZONE_STEP_S
    if abs(gap) <= WIDEST_ZONE_GAP_S and -SLACK_S <= seconds - gap <= START_UP_S:
        return gap
    return 0


def _moved(run: StoredRun, zone_error_s: float) -> StoredRun:
    if not zone_error_s:
        return run
    copy = as_attempt(run)
    copy.at, copy.zone_error_s = start(run) - zone_error_s, zone_error_s
    return copy


def join_attempts(runs: list[StoredRun], card_id: str, attempts: list[CardAttempt], labels: Labels) -> list[StoredRun]:
    """Merge a card's runs and failed attempts, oldest first. `labels` are for attempts that left no run."""
    rest = _in_board_zone(runs, attempts)
    joined: list[StoredRun] = []
    for attempt in reversed(attempts):
        run = _take_run(rest, attempt.started, attempt.ended and attempt.ended + SLACK_S)
        if attempt.failed:
            run = run or _without_run(attempt.started, attempt.ended, labels)
            run = _failed(run, f"attempt {card_id} {attempt.id}", *_attempt_cause(attempt))
            run.card_id = card_id
        elif run and _seems_dead(run):
            run = as_attempt(run, OK if attempt.ended else UNKNOWN)
        if run:
            joined.append(run)
    return sorted(rest + joined, key=start)


def _attempt_cause(attempt: CardAttempt) -> tuple[str, str | None]:
    if "protocol violation" in (attempt.error or ""):
        return "card_left_open", None
    return _CARD_CAUSES.get(attempt.outcome or "", "worker_crashed"), attempt.error or attempt.outcome


def _in_board_zone(runs: list[StoredRun], attempts: list[CardAttempt]) -> list[StoredRun]:
    """Return the runs, moved if the first fits no attempt where it is, and fits one in another time zone."""
    if not runs or not attempts or any(_covers(attempt, start(runs[0])) for attempt in attempts):
        return list(runs)
    gaps = (_zone_gap(start(runs[0]) - attempt.started) for attempt in attempts)
    gap = next(filter(None, gaps), 0)
    return [_moved(run, gap) for run in runs]


def _covers(attempt: CardAttempt, at: float) -> bool:
    return attempt.started - START_UP_S <= at <= (attempt.ended or at) + START_UP_S
