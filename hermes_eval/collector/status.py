"""`status.json`: when the last pass was, what it had to say, and what the files looked like then."""

import os
from typing import NamedTuple

import orjson

from hermes_tool_policy.common.files import write_atomic
from hermes_tool_policy.common.homes import Home

SCHEMA = 1
STALLED_S = 3600  # four missed passes of the timer


class Status(NamedTuple):
    """What the last pass found."""

    last_pass: float  # epoch seconds: the file's mtime, since a pass with nothing new only touches it
    problems: list[str]
    files: dict[str, str]  # signatures; while they hold there is nothing to do
    due: float | None  # unless this time has come, at which a silent run is given up or a problem expires
    panel: bool


def _path(home: Home) -> str:
    return os.path.join(home.eval_dir, "status.json")


def read_status(home: Home) -> Status | None:
    """None if the collector has not run, or the file is damaged."""
    try:
        with open(_path(home), "rb") as file:
            saved = orjson.loads(file.read())
            last_pass = os.fstat(file.fileno()).st_mtime
        problems = [str(problem) for problem in saved["problems"]]
        due = None if saved["due"] is None else float(saved["due"])
        return Status(last_pass, problems, saved["files"], due, saved["panel"])
    except (OSError, ValueError, LookupError, TypeError):
        return None


def write_status(home: Home, status: Status) -> None:
    """Replace the file."""
    fields = {"problems": status.problems, "files": status.files, "due": status.due, "panel": status.panel}
    write_atomic(_path(home), orjson.dumps({"schema": SCHEMA, **fields}, option=orjson.OPT_APPEND_NEWLINE))


def touch_status(home: Home) -> None:
    """Note a pass that found nothing new."""
    os.utime(_path(home))
