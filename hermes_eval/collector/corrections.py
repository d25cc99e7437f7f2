"""Decide which record stands when the log shows a stored run again."""

from collections.abc import Container

from ..record import BACKFILLED, usage_of
from ..scoring.settings import Settings
from ..scoring.verdict import rejudge
from .record_file import Record

IN_SEVERAL_LOGS = "the logs of several profiles show this run, so its profile is not known; it is filed under the first"
TIMES = ("started_at", "ended_at", "last_seen_at")
_NOT_FROM_THE_LINES = ("host", "profile", "regressions", BACKFILLED)
_NEVER_FALL = ("tool_calls", "api_errors", "input_tokens")  # while a log keeps all the lines of a complete run
_FINAL_REASONS = ("job_failed", "over_limit", "attachment_lost")  # no later line of the log undoes these


def log_time(value: object) -> str:
    """Return a record's time without its offset, which is how the log showed it, or "" if there is no time."""
    return value[:23] if isinstance(value, str) else ""


def corrected(stored: Record, fresh: Record, profiles: Container[str], rejudging: bool = False) -> Record:
    """Choose between a run's stored record and a fresh one from the log, and return the record that should stand.

    The fresh one wins if its lines say something new, unless lines are missing from it. With `rejudging` it also wins
    if only config.yaml has changed. The result keeps the stored host, profile and regressions. `profiles` are the names
    of the existing profiles, which tell a renamed profile from a run that two logs show.
    """
    notes = stored.get("notes")
    noted = isinstance(notes, list) and IN_SEVERAL_LOGS in notes
    in_another_log = stored.get("profile") != fresh["profile"] and str(stored.get("profile")) in profiles
    best = stored
    if not _lacks_lines(fresh, stored) and ((rejudging and not in_another_log) or _has_new_facts(fresh, stored)):
        best = fresh | {key: stored[key] for key in _NOT_FROM_THE_LINES if key in stored}
    if (noted or in_another_log) and isinstance(best.get("notes"), list) and IN_SEVERAL_LOGS not in best["notes"]:
        best = best | {"notes": [*best["notes"], IN_SEVERAL_LOGS]}
    return best


def _lacks_lines(fresh: Record, stored: Record) -> bool:
    """Check whether lines that made the stored record are gone, as when a log is read again after a rotation."""
    if any(stored.get(key) and not fresh[key] for key in ("started_at", "ended_at", "job_id", "card_id")):
        return True
    if fresh["job_id"] and not fresh["job_name"] and stored.get("job_name", stored.get("agent_type")):
        return "job_name" in stored or stored["agent_type"] != f"cron:{fresh['job_id']}"
    if stored.get("kind") == "subagent" and fresh["kind"] != "subagent":
        return True
    if _lacks_a_failure(fresh, stored):
        return True
    if stored.get("status") == "complete":
        return fresh["status"] != "complete" or any(_has_fallen(stored.get(key), fresh[key]) for key in _NEVER_FALL)
    return not fresh["ended_at"] and log_time(fresh["last_seen_at"]) < log_time(stored.get("last_seen_at"))


def _lacks_a_failure(fresh: Record, stored: Record) -> bool:
    """Check whether the line that made the stored run fail is gone, as opposed to undone by a later line."""
    stored_reasons = stored.get("failed_reasons")
    if not isinstance(stored_reasons, list):
        return False
    gone = [reason for reason in stored_reasons if reason not in fresh["failed_reasons"]]
    if any(reason in _FINAL_REASONS for reason in gone):
        return True
    shows_failed_delivery = any(error["source"] == "delivery" for error in fresh["errors"])
    return "not_delivered" in gone and not shows_failed_delivery


def _has_fallen(stored: object, fresh: int | None) -> bool:
    return isinstance(stored, int) and (fresh or 0) < stored


def _has_new_facts(fresh: Record, stored: Record) -> bool:
    """Check whether the records differ in more than the config, host, time zone and release that made them."""
    try:
        old, new = _facts(stored), _facts(fresh)
    except ValueError:  # someone has edited it
        return True
    return usage_of(stored) != usage_of(fresh) or any(old[key] != new[key] for key in new if key in stored)


def _facts(record: Record) -> Record:
    facts = rejudge(record, Settings())
    facts |= dict.fromkeys(_NOT_FROM_THE_LINES) | {key: log_time(record.get(key)) for key in TIMES}
    facts["usage"] = None  # compared apart, since older records only imply it
    if isinstance(facts.get("notes"), list):
        facts["notes"] = [note for note in facts["notes"] if note != IN_SEVERAL_LOGS]
    return facts
