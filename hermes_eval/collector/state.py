"""`state.json`: how far each profile's log is read, the runs that were open there, and a summary of the store."""

import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import orjson

from hermes_tool_policy.common.files import write_atomic

from ..scoring.dialects import NATIVE
from ..scoring.events import Spill
from .appender import Summary
from .follow import Cursor
from .format_check import Evidence, FormatCheck
from .record_file import Mark
from .regressions import Baselines

# Fields may be added with a default. Any other change needs a new number, and a way up from the one before.
SCHEMA = 3
STATE = "state.json"


@dataclass
class ProfileState:
    """The state that one pass hands to the next, for one profile."""

    cursors: list[Cursor] = field(default_factory=list)  # the oldest file first
    tracker: dict[str, Any] | None = None  # in the tracker's own format
    now: str = ""  # the log's latest stamp
    by_silence: dict[str, int] = field(default_factory=dict)  # checksums of the records that rest on it, by run id
    format_check: FormatCheck = field(default_factory=FormatCheck)
    file_problems: list[str] = field(default_factory=list)  # of the files that could not be read whole
    losses: dict[str, float] = field(default_factory=dict)  # why runs may be missing, and when that was found
    empty_log: int | None = None  # the inode of agent.log, if there was no line in any file
    due: float | None = None  # when a pass has work although no file has changed
    read_by: str = ""  # the version of hermes-eval that read the log up to the cursors


@dataclass
class State:
    """The content of state.json."""

    store: Mark = (0, 0)  # of eval.jsonl when the cursors were saved
    amendments: Mark = (0, 0)
    profiles: dict[str, ProfileState] = field(default_factory=dict)
    summary: Summary = field(default_factory=Summary)


GAP = "log files rotated away unread, so runs may be missing; collect more often, or raise logging.backup_count"


def read_state(path: Path) -> State | None:
    """Return the saved state, or a fresh one if there is no file. None means damaged, or of a later release."""
    try:
        saved = orjson.loads(path.read_bytes())
        schema, checksum = saved.pop("schema"), saved.pop("checksum")
        if schema not in (1, 2, SCHEMA) or checksum != zlib.crc32(orjson.dumps(saved)):
            return None
        state = State(tuple(saved["store"]), tuple(saved.get("amendments", (0, 0))))
        for name, profile in saved["profiles"].items():
            state.profiles[name] = _profile(_from_schema_1(profile) if schema == 1 else profile)
        if schema == SCHEMA:  # schema 2 has baselines by a job's name, so its summary is made anew
            state.summary = Summary(**saved["summary"] | {"baselines": Baselines(**saved["summary"]["baselines"])})
    except FileNotFoundError:
        return State()
    except (ValueError, LookupError, TypeError, AttributeError):
        return None
    return state


def _profile(saved: dict[str, Any]) -> ProfileState:
    state = ProfileState(**saved)
    state.cursors = [Cursor(**cursor) for cursor in saved["cursors"]]
    for cursor in state.cursors:
        if cursor.spill:
            cursor.spill = Spill(*cursor.spill)
    state.format_check = FormatCheck(**saved["format_check"])
    state.format_check.evidence = Evidence(**saved["format_check"]["evidence"])
    return state


def _from_schema_1(saved: dict[str, Any]) -> dict[str, Any]:
    """Convert a profile's state of schema 1, whose cursors stood after the last whole record of the log."""
    for cursor in saved["cursors"]:
        del cursor["skipping"]
        cursor.update(start=cursor["offset"], dialect=NATIVE)
    check = {key: saved.pop(key) for key in ("last_complete", "incomplete_streak", "last_run_unread")}
    check.update(warning=saved.pop("doubt"), evidence={}, saw_info=True)
    losses = {GAP: saved.pop("gap_found")}
    return saved | {"format_check": check, "losses": {text: at for text, at in losses.items() if at}}


def write_state(path: Path, state: State) -> None:
    """Save the state, unless the file already has this content."""
    body = orjson.dumps(state, default=list)
    content = orjson.dumps({"schema": SCHEMA, "checksum": zlib.crc32(body), **orjson.loads(body)}) + b"\n"
    if not path.exists() or path.read_bytes() != content:
        write_atomic(path, content)
