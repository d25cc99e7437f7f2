"""Join runs to what Hermes booked for them, so that each attempt at a job or card is one run, whoever knows of it."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace

from hermes_tool_policy.common.homes import Home
from hermes_tool_policy.common.jsonl import JsonObject
from hermes_tool_policy.logs import read_decisions

from ..hermes.cron import COMPLETED, DELIVERY_S, FAILED, RUNNING, CronJob, Firing
from ..hermes.kanban import Attempt, Card
from ..scoring.signatures import signature
from ..store.hooks import decisions_of, profile_dirs
from ..store.run import ENDED_BADLY, METRIC_INDEX, OK, TOOL_ERRORS, UNKNOWN, Labels, StoredRun, moment, text, texts
from ..store.selection import start
from ..store.times import HOUR

SLACK_S = 2  # the boards count in whole seconds
START_UP_S = 120  # a worker's first turn begins at most this long after its attempt
ZONE_STEP_S = 900  # time zones differ by multiples of this
WIDEST_ZONE_GAP_S = 26 * HOUR
TERMINAL_DENIED = "terminal_denied"

_CARD_CAUSES = {  # by an attempt's outcome; any other failure is a crash
    "timed_out": "worker_timed_out",
    "stale": "worker_timed_out",
    "spawn_failed": "worker_not_started",
    "rate_limited": "provider_error",
    "gave_up": "given_up",
}
_EXIT_STATUS = re.compile(r"(?:Script|pid \d+) ((?:exited with code|killed by signal) -?\d+)\s*(?:std(?:err|out):)?")
_TRACEBACK = re.compile(r"Traceback \(most recent call last\):\n(?: .*\n)*")


@dataclass(slots=True, eq=False)
class BookedRun(StoredRun):
    """A run whose result or time other evidence corrects, or an attempt that left no run."""

    original: StoredRun | None = None  # None if the log does not have it
    booking: str | None = None  # names the firing or attempt, the same before and after its run is collected
    cause: str | None = None  # a key of reports.modes.TITLES; None if the record tells best
    raw_error: str | None = None
    zone_error_s: float = 0  # by how much the stored time was too late

    @property
    def error(self) -> str | None:
        """The booked error, masked as the log's errors are. An exit status stays."""
        message = _TRACEBACK.sub("", self.raw_error or "")
        status = _EXIT_STATUS.match(message)
        if status:
            return f"{status[1]}: {signature(message[status.end() :])}".removesuffix(": ")
        return signature(message) or None

    @property
    def is_overruled(self) -> bool:
        """Whether its result is not the one that the log gave."""
        return self.original is not None and self.original.labels.result != self.labels.result

    def record(self) -> JsonObject:
        """The stored record, with the verdict that the other evidence gives and a note on why."""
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
        """Its cause as one of a record's `failed_reasons`."""
        if self.labels.result == TOOL_ERRORS:
            return TOOL_ERRORS
        if self.cause in ("not_delivered", "card_left_open", TERMINAL_DENIED):
            return str(self.cause)
        return "job_failed"


def _booked(run: StoredRun, result: str | None = None) -> BookedRun:
    """A copy of a run that can be corrected, with another result if one is given."""
    if isinstance(run, BookedRun):
        copy = replace(run)
    else:
        copy = BookedRun(**{field.name: getattr(run, field.name) for field in fields(run)}, original=run)
    if result:
        copy.labels = replace(run.labels, result=result)
    return copy


def _unlogged(at: float, ended: float | None, labels: Labels) -> BookedRun:
    figures = {"wall_s": ended and ended - at}
    return BookedRun(at, None, labels, False, tuple(map(figures.get, METRIC_INDEX)))


def _failed(run: StoredRun, booking: str, cause: str, error: str | None) -> BookedRun:
    """The run as one that Hermes booked as failed. Its own cause stays, unless the log only saw it stop."""
    copy = _booked(run, ENDED_BADLY)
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


def with_last_firing(firings: list[Firing], job: CronJob | None) -> list[Firing]:
    """A job's firings, with the one that jobs.json tells of. On Hermes 0.19 only that knows of a lost delivery."""
    last = job.last_firing if job else None
    if last is None:
        return firings
    for index, firing in reversed(list(enumerate(firings))):
        if firing.at <= last.at <= (firing.ended or last.at) + START_UP_S:
            status = FAILED if firing.status == FAILED else last.status
            merged = replace(firing, status=status, ended=firing.ended or last.ended, error=firing.error or last.error)
            merged.delivery_error = last.delivery_error or firing.delivery_error
            return [*firings[:index], merged, *firings[index + 1 :]]
    return sorted([*firings, last], key=lambda firing: firing.at)


def join_firings(runs: list[StoredRun], firings: list[Firing], labels: Labels, script_only: bool) -> list[StoredRun]:
    """One job's runs and firings as one history, oldest first. `labels` are for firings that left no run."""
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
        run = run or _unlogged(firing.at, firing.ended, labels)
        booking = f"firing {firing.job_id} {firing.id}"
        if firing.status == FAILED:
            cause = "script_failed" if script_only or firing.script_failed else "job_failed"
            run = _failed(run, booking, cause, firing.error)
        elif firing.delivery_error:
            run = _failed(run, booking, "not_delivered", firing.delivery_error)
        elif _seems_dead(run):
            run = _booked(run, OK if firing.status == COMPLETED else UNKNOWN)
        joined.append(run)
    return sorted(rest + joined, key=start)


def _seems_dead(run: StoredRun) -> bool:
    """Whether it is failed only because the log fell silent, as it does during a long tool call."""
    if run.labels.outcome != UNKNOWN or run.labels.result != ENDED_BADLY or getattr(run, "cause", None):
        return False
    return run.record().get("failed_reasons") == ["no_ending"]


def _in_hermes_zone(runs: list[StoredRun], firings: list[Firing]) -> list[StoredRun]:
    """The runs, with true times for those that were read in a wrong zone.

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
    """The time that ends a cron session's id, read as if it were UTC; 0 if there is none."""
    stamp = (run.session_id or "")[-len("20260314_093000") :]
    return moment(f"{stamp.replace('_', 'T')}Z") or 0


def _zone_gap(seconds: float) -> float:
    """The difference between two zones that explains why a run seems to start this much too late, or else 0."""
    gap = round(seconds / ZONE_STEP_S) * ZONE_STEP_S
    if abs(gap) <= WIDEST_ZONE_GAP_S and -SLACK_S <= seconds - gap <= START_UP_S:
        return gap
    return 0


def _moved(run: StoredRun, zone_error_s: float) -> StoredRun:
    if not zone_error_s:
        return run
    copy = _booked(run)
    copy.at, copy.zone_error_s = start(run) - zone_error_s, zone_error_s
    return copy


def join_attempts(runs: list[StoredRun], card: Card, labels: Labels) -> list[StoredRun]:
    """One card's runs and failed attempts as one history, oldest first. `labels` are for attempts that left no run."""
    rest = _in_board_zone(runs, card.attempts)
    joined: list[StoredRun] = []
    for attempt in reversed(card.attempts):
        run = _take_run(rest, attempt.started, attempt.ended and attempt.ended + SLACK_S)
        if attempt.failed:
            run = run or _unlogged(attempt.started, attempt.ended, labels)
            run = _failed(run, f"attempt {card.id} {attempt.id}", *_attempt_cause(attempt))
            run.card_id = card.id
        elif run and _seems_dead(run):
            run = _booked(run, OK if attempt.ended else UNKNOWN)
        if run:
            joined.append(run)
    return sorted(rest + joined, key=start)


def _attempt_cause(attempt: Attempt) -> tuple[str, str | None]:
    if "protocol violation" in (attempt.error or ""):
        return "card_left_open", None
    return _CARD_CAUSES.get(attempt.outcome or "", "worker_crashed"), attempt.error or attempt.outcome


def _in_board_zone(runs: list[StoredRun], attempts: list[Attempt]) -> list[StoredRun]:
    """The runs, moved if the first fits no attempt where it is, and fits one in another time zone."""
    if not runs or not attempts or any(_covers(attempt, start(runs[0])) for attempt in attempts):
        return list(runs)
    gaps = (_zone_gap(start(runs[0]) - attempt.started) for attempt in attempts)
    gap = next(filter(None, gaps), 0)
    return [_moved(run, gap) for run in runs]


def _covers(attempt: Attempt, at: float) -> bool:
    return attempt.started - START_UP_S <= at <= (attempt.ended or at) + START_UP_S


def denied_runs(home: Home, runs: Sequence[StoredRun]) -> Iterator[BookedRun]:
    """Corrected copies of the runs that met a limit, or whose `terminal` calls were all blocked.

    Hermes logs a blocked `terminal` call as a success, so only the decision log shows either.
    """
    sessions, limits = _refusals(home)
    if not sessions:
        return
    calls: Counter[StoredRun] = Counter()
    denied: Counter[StoredRun] = Counter()
    stopped: dict[StoredRun, str] = {}
    for run, line in decisions_of(home, [run for run in runs if not sessions.isdisjoint(run.sessions())]):
        limit = limits.get(text(line.get("run")))
        if limit:
            stopped[run] = limit
        if line.get("tool") == "terminal":
            calls[run] += 1
            if line.get("blocked") is True:
                denied[run] += 1
    for run in dict.fromkeys([*stopped, *denied]):
        if run.labels.result == ENDED_BADLY:
            continue
        if run in stopped:
            copy = _booked(run, ENDED_BADLY)
            copy.cause, copy.raw_error = "over_limit", stopped[run]
            yield copy
        elif denied[run] == calls[run]:
            unattended = run.cron or run.card_id  # in a chat, somebody saw the refusal
            copy = _booked(run, ENDED_BADLY if unattended else TOOL_ERRORS)
            copy.cause = TERMINAL_DENIED
            yield copy


def _refusals(home: Home) -> tuple[set[str | None], dict[str | None, str]]:
    """The sessions that `denied_runs` must look at, and by the policy's `run` key the limit that blocked a call."""
    sessions = set()
    limits: dict[str | None, str] = {}
    delegations = set()  # a limit that a subagent meets is its parent's too
    for profile, folder in profile_dirs(home).items():
        for line in read_decisions(folder) if home.includes(profile) else ():
            if line.get("tool") == "delegate_task":
                delegations.add((text(line.get("run")), text(line.get("session_id"))))
            if line.get("blocked") is not True:
                continue
            run, rule = text(line.get("run")), text(line.get("rule")) or ""
            if run and rule.startswith("limits."):
                limits.setdefault(run, rule.removeprefix("limits."))
            if run in limits or line.get("tool") == "terminal":
                sessions.add(text(line.get("session_id")))
    return sessions | {session for run, session in delegations if run in limits}, limits
