"""`status.json`: when the last pass was, what it had to say, and what the files looked like then."""

import os
from typing import NamedTuple

import orjson

from hermes_tool_policy.common.files import write_atomic
from hermes_tool_policy.common.homes import Home

SCHEMA = 1
STALLED_S = 3600  # four missed passes of the timer


class Status(NamedTuple):
    """The collector's last word."""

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
            status = Status(os.fstat(file.fileno()).st_mtime, *(saved[key] for key in Status._fields[1:]))
        return status._replace(problems=list(map(str, status.problems)), due=status.due and float(status.due))
    except (OSError, ValueError, LookupError, TypeError):
        return None


def write_status(home: Home, status: Status) -> None:
    """Replace the file."""
    fields = {key: getattr(status, key) for key in Status._fields[1:]}
    write_atomic(_path(home), orjson.dumps({"schema": SCHEMA, **fields}, option=orjson.OPT_APPEND_NEWLINE))


def touch_status(home: Home) -> None:
    """Note a pass that found nothing new."""
    os.utime(_path(home))
