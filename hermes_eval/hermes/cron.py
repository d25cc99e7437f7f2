"""Read a profile's cron/ folder: the jobs, each firing of them, and whether the scheduler lives."""

import json
import math
import sqlite3
import time
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from hermes_tool_policy.common.jsonl import JsonObject
from hermes_tool_policy.common.masking import mask

from ..store.run import LAST_MOMENT, mapping, moment, name, number, text
from .database import UnreadableStore, columns_of, has_tables, read_database

JOBS, EXECUTIONS, DELIVERIES = "jobs.json", "executions.db", "deliveries.db"
HEARTBEAT, LAST_GOOD_TICK = "ticker_heartbeat", "ticker_last_success"
LARGEST_JOBS_FILE = 64 << 20  # bytes
DELIVERY_S = 300  # a firing ends at most this long after its run
RUNNING, COMPLETED, FAILED = "running", "completed", "failed"
SCHEDULED, PAUSED, FINISHED = "scheduled", "paused", "finished"
DIED = "its process died before it ended"

_STATUSES = {"claimed": RUNNING, "running": RUNNING, "completed": COMPLETED}  # `unknown` is a scheduler that died
_GAVE_WAY = ("Fire claim lost;", "Fire claim was not acquired")
_INTERRUPTED = ("Interrupted by shutdown before terminal", "Interrupted by gateway shutdown before terminal")
_DELIVERY_ERRORS = {"failed": "delivery failed", "not_configured": "it has nowhere to go: no target is set up"}
_OPTIONAL_COLUMNS = ("source", "delivery_outcome")
_GOOD_LAST_STATUSES = ("ok", "delivery_failed", "delivery_queued")  # the job itself went well


@dataclass
class Firing:
    """One time that the scheduler started a job. Times are epoch seconds; the errors are not masked yet."""

    id: str
    job_id: str
    status: str  # running, completed or failed
    started: float | None  # jobs.json tells only the end
    ended: float | None
    utc_offset_s: float  # of Hermes' clock, by which it also names its sessions
    error: str | None = None
    delivery_error: str | None = None
    script_failed: bool = False  # the error is known to be its script's
    by_hand: bool = False  # started by `hermes cron run`, which does not wait for another firing
    delivered: bool = False  # its answer is known to have been sent

    @property
    def was_interrupted(self) -> bool:
        """Whether a shutdown kept Hermes from booking how the firing ended. It may have done all its work."""
        return (self.error or "").startswith(_INTERRUPTED)

    @property
    def at(self) -> float:
        """The firing's start, as near as is known."""
        return self.started or self.ended or 0


@dataclass
class CronJob:
    """One entry of jobs.json."""

    profile: str
    id: str
    name: str  # masked
    state: str  # scheduled, paused or finished
    paused_by_hermes: bool  # because it cannot run, so that nobody chose the pause
    schedule: str | None  # in Hermes' words, masked
    next_due: float | None
    has_script: bool
    script_only: bool
    claimed: float | None  # when the firing of a one-off job began that is still under way
    last_firing: Firing | None
    raw_prompt: str
    expression: str | None = None  # of a cron schedule
    interval_s: float | None = None  # of an interval schedule
    has_runs_left: bool = False  # it recurs, and has not reached a limit on its repeats
    repeats_left: float = math.inf  # until that limit, at which Hermes 0.19 removes the job
    utc_offset_s: float = 0  # of `next_due`
    workdir: str | None = None
    created: float | None = None

    @property
    def agent_type(self) -> str:
        """What the scorer calls its runs, unless a rule in config.yaml says otherwise."""
        return f"cron:{self.name}"

    @property
    def prompt(self) -> str:
        """The job's prompt, masked."""
        return mask(self.raw_prompt)


def read_jobs(profile: str, folder: Path) -> list[CronJob]:
    """Read the jobs of the profile whose home is `folder`. Raises UnreadableStore, also if there is no jobs.json."""
    path = folder / "cron" / JOBS
    try:
        if not path.is_file() or path.stat().st_size > LARGEST_JOBS_FILE:
            raise UnreadableStore(path, f"it is not a file of at most {LARGEST_JOBS_FILE >> 20} MiB")
        entries = json.loads(path.read_bytes(), strict=False)  # as lenient as Hermes
    except OSError as error:
        raise UnreadableStore(path, error.strerror or str(error)) from None
    except (ValueError, RecursionError):
        raise UnreadableStore(path, "it is broken (not valid JSON)") from None
    if isinstance(entries, dict):
        entries = entries.get("jobs")
    if isinstance(entries, dict):  # newer releases also take jobs by id
        entries = [{"id": job_id} | entry for job_id, entry in entries.items() if isinstance(entry, dict)] or None
    if not isinstance(entries, list) or not all(name(mapping(entry).get("id")) for entry in entries):
        raise UnreadableStore(path, "it has an unknown shape (no list of jobs with ids)")
    return [_job(profile, entry) for entry in entries]


def _job(profile: str, entry: JsonObject) -> CronJob:
    job_id = _encodable(entry["id"].strip())
    schedule = mapping(entry.get("schedule"))
    display = text(entry.get("schedule_display")) or text(schedule.get("display")) or text(schedule.get("expr"))
    next_due = moment(entry.get("next_run_at"))
    has_run_its_once = schedule.get("kind") == "once" and entry.get("last_run_at") and not next_due
    state = SCHEDULED
    if entry.get("state") == "completed" or has_run_its_once:
        state = FINISHED
    elif entry.get("state") == "paused" or not entry.get("enabled", True):
        state = PAUSED
    return CronJob(
        profile=profile,
        id=job_id,
        name=mask(_encodable(name(entry.get("name")) or job_id)),
        state=state,
        paused_by_hermes=state == PAUSED and str(entry.get("paused_reason")).startswith("Auto-paused"),
        schedule=display and mask(_encodable(display)),
        next_due=next_due if state == SCHEDULED else None,
        has_script=bool(entry.get("script")),
        script_only=bool(entry.get("no_agent")),
        claimed=moment(mapping(entry.get("run_claim")).get("at")),
        last_firing=_last_firing(job_id, entry),
        raw_prompt=_encodable(text(entry.get("prompt")) or ""),
        expression=text(schedule.get("expr")) if schedule.get("kind") == "cron" else None,
        interval_s=_interval_s(schedule),
        has_runs_left=schedule.get("kind") in ("cron", "interval") and _repeats_left(entry) > 0,
        repeats_left=_repeats_left(entry),
        utc_offset_s=_utc_offset_s(entry["next_run_at"]) if next_due else 0,
        workdir=text(entry.get("workdir")),
        created=moment(entry.get("created_at")),
    )


def _interval_s(schedule: JsonObject) -> float | None:
    minutes = number(schedule.get("minutes"))
    if schedule.get("kind") != "interval" or not minutes:
        return None
    return minutes * 60


def _repeats_left(entry: JsonObject) -> float:
    repeat = mapping(entry.get("repeat"))
    limit = number(repeat.get("times"))
    if not limit or limit < 0:
        return math.inf
    return limit - (number(repeat.get("completed")) or 0)


def _last_firing(job_id: str, entry: JsonObject) -> Firing | None:
    ended, status = moment(entry.get("last_run_at")), text(entry.get("last_status"))
    if ended is None or status is None:
        return None
    firing = Firing(f"{ended:.0f}", job_id, COMPLETED, None, ended, _utc_offset_s(entry["last_run_at"]))
    if status not in _GOOD_LAST_STATUSES:
        firing.status = FAILED
        firing.error = _encodable(text(entry.get("last_error")) or status)
    if entry.get("last_delivery_error") or status == "delivery_failed":
        firing.delivery_error = _encodable(str(entry.get("last_delivery_error") or "delivery failed"))
    return firing


def _encodable(words: str) -> str:
    """Replace half of a surrogate pair, which JSON can hold but which cannot be printed."""
    return words.encode(errors="replace").decode()


def _utc_offset_s(stamp: str) -> float:
    at = datetime.fromisoformat(stamp.strip())
    offset = at.utcoffset() if at.tzinfo else at.astimezone().utcoffset()
    return offset.total_seconds() if offset else 0


def read_firings(folder: Path) -> list[Firing]:
    """Read the firings that a profile's executions.db still holds, oldest first. Raises UnreadableStore."""
    path = folder / "cron" / EXECUTIONS
    rows = read_database(path, _execution_rows)
    firings = []
    for row in rows:
        stamp = row["claimed_at"] if moment(row["claimed_at"]) else row["finished_at"]
        started = moment(stamp)
        if started is None:
            continue  # one odd row must not hide the others
        status = _STATUSES.get(row["status"], FAILED)
        ended = None if status == RUNNING else moment(row["finished_at"]) or started
        firing = Firing(str(row["id"]), str(row["job_id"]), status, started, ended, _utc_offset_s(stamp))
        if status == FAILED:
            firing.error = text(row["error"]) or str(row["status"])
            firing.script_failed = firing.error.startswith("Script ")
        firing.by_hand = row["source"] == "direct"
        firing.delivery_error = _DELIVERY_ERRORS.get(row["delivery_outcome"])
        firings.append(firing)
    if rows and not firings:
        raise UnreadableStore(path, "it has an unknown shape (claimed_at is not a time)")
    firings.sort(key=lambda firing: firing.at)
    firings = _without_needless(firings)
    _fail_abandoned(firings)
    return firings


def add_deliveries(folder: Path, firings: list[Firing]) -> None:
    """Note on the firings what deliveries.db, a queue of newer releases, says of their answers."""

    def read(connection: sqlite3.Connection) -> list[sqlite3.Row]:
        if not has_tables(connection):
            return []
        return connection.execute("SELECT execution_id, status, error FROM deliveries WHERE NOT for_failure").fetchall()

    by_id = {firing.id: firing for firing in firings}
    for execution_id, status, error in read_database(folder / "cron" / DELIVERIES, read):
        firing = by_id.get(str(execution_id))
        if firing and status == "delivered":
            firing.delivered = True
        elif firing and status == "failed":
            firing.delivery_error = text(error) or _DELIVERY_ERRORS["failed"]


def _without_needless(firings: list[Firing]) -> list[Firing]:
    """Drop each firing that gave way to one of the same job. Newer releases book it as failed."""
    kept = []
    latest: dict[str, Firing] = {}
    for firing in firings:
        other = latest.get(firing.job_id)
        if not (firing.error or "").startswith(_GAVE_WAY):
            latest[firing.job_id] = firing
        elif other and firing.at <= (other.ended or firing.at):
            continue
        kept.append(firing)
    return kept


def _fail_abandoned(firings: list[Firing]) -> None:
    """Mark a running firing as failed if the scheduler has fired its job again, which it does only after a death.

    Hermes 0.19 books that only when a gateway starts, and so never under `hermes cron tick`.
    """
    fired_since = set()
    for firing in reversed(firings):
        if firing.by_hand or firing.at > time.time():
            continue
        if firing.status == RUNNING and firing.job_id in fired_since:
            firing.status, firing.error = FAILED, DIED
        fired_since.add(firing.job_id)


def _execution_rows(connection: sqlite3.Connection) -> list[sqlite3.Row]:
    if not has_tables(connection):
        return []
    present = columns_of(connection, "executions")
    optional = ", ".join(column if column in present else f"NULL AS {column}" for column in _OPTIONAL_COLUMNS)
    query = f"SELECT id, job_id, status, claimed_at, finished_at, error, {optional} FROM executions"
    return connection.execute(query).fetchall()


def read_tick(path: Path) -> float:
    """Read the time in one of the scheduler's two marker files. Raises UnreadableStore."""
    try:
        if path.is_file():
            at = float(path.read_bytes().split()[0])  # newer releases add a process id
            if 0 < at < LAST_MOMENT:
                return at
    except OSError as error:
        raise UnreadableStore(path, error.strerror or str(error)) from None
    except (ValueError, IndexError):
        pass
    raise UnreadableStore(path, "it has an unknown shape (no time)")
