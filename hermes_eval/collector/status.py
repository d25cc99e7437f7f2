"""`status.json`: when the last pass was, what it had to say, and what the files looked like then.

A pass that fails may be unable to write that file, as on a full disk. It leaves the file `failed-pass` instead,
which says so even when it is empty.
"""

import contextlib
import os
from typing import NamedTuple

import orjson

from hermes_tool_policy.common.files import write_atomic
from hermes_tool_policy.common.homes import Home

SCHEMA = 1
STALLED_S = 3600  # four missed passes of the timer
_STATUS, _FAILED_PASS = "status.json", "failed-pass"
_NO_ROOM = "it could not even note why, so the disk is probably full"


class Status(NamedTuple):
    """The outcome of the last pass that did its work, and of any pass that failed since."""

    last_pass: float  # epoch seconds: the file's mtime, since a pass with nothing new only touches it
    problems: list[str]  # `failure` is among them
    files: dict[str, str]  # signatures; while they hold there is nothing to do
    due: float | None  # unless this time has come, at which a silent run is given up or a problem expires
    panel: bool
    zone: str | None = None  # the `--tz` of the pass
    failure: str | None = None  # if a later pass failed: a sentence that says why


def read_status(home: Home) -> Status | None:
    """Return the collector's status, or None if it has not run or its file is damaged."""
    status = _read_status_file(home)
    marker = home.eval_dir / _FAILED_PASS
    try:
        reason, failed_at = marker.read_text(errors="replace"), marker.stat().st_mtime
    except OSError:
        return status
    failure = f"the last pass failed, so new runs are not being stored: {reason or _NO_ROOM}"
    if status is None:
        status = Status(failed_at, [], {}, None, False)
    return status._replace(problems=[failure, *status.problems], files={}, failure=failure)


def _read_status_file(home: Home) -> Status | None:
    try:
        with open(home.eval_dir / _STATUS, "rb") as file:
            saved = orjson.loads(file.read())
            last_pass = os.fstat(file.fileno()).st_mtime
        problems = [str(problem) for problem in saved["problems"]]
        due = None if saved["due"] is None else float(saved["due"])
        return Status(last_pass, problems, dict(saved["files"]), due, saved["panel"], saved.get("zone"))
    except (OSError, ValueError, LookupError, TypeError):
        return None


def write_status(home: Home, status: Status) -> None:
    """Save the status of a pass that did its work, and forget any pass that failed before it."""
    fields = {
        "schema": SCHEMA,
        "problems": status.problems,
        "files": status.files,
        "due": status.due,
        "panel": status.panel,
        "zone": status.zone,
    }
    write_atomic(home.eval_dir / _STATUS, orjson.dumps(fields, option=orjson.OPT_APPEND_NEWLINE))
    (home.eval_dir / _FAILED_PASS).unlink(missing_ok=True)


def touch_status(home: Home) -> None:
    """Note a pass that found nothing new."""
    os.utime(home.eval_dir / _STATUS)


def note_failed_pass(home: Home, error: Exception) -> None:
    """Make `read_status` report a failed pass, with the error if the disk has room for it. This never raises."""
    marker = home.eval_dir / _FAILED_PASS
    reason = str(error) or type(error).__name__
    if isinstance(error, OSError) and error.filename:
        reason = f"{error.filename}: {error.strerror}"
    with contextlib.suppress(OSError):
        try:
            marker.touch(mode=0o600)
        except OSError:  # not even an empty file can be made, but one that exists can be renamed
            os.replace(home.eval_dir / _STATUS, marker)
        marker.write_text(reason, errors="replace")
