"""`state.json`: how far each profile's log is read, and the runs that were open there."""

import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import orjson

from hermes_tool_policy.common.files import write_atomic

from ..scoring.events import Spill
from .follow import Cursor

# Fields may be added with a default. Any other change needs a new number, and the logs are then read again.
SCHEMA = 1


@dataclass(slots=True)
class ProfileState:
    """All that one pass hands to the next, for one profile."""

    cursors: list[Cursor] = field(default_factory=list)  # the oldest file first
    tracker: dict[str, Any] | None = None
    now: str = ""  # the log's latest stamp
    last_complete: int = 0  # the number of the latest complete run
    incomplete_streak: int = 0  # recorded runs since then
    last_run_unread: bool = False  # the latest one had lines that were not understood, or only warnings
    doubt: str | None = None  # why the log seems not to be understood
    gap_found: float = 0  # when logs were last found to have rotated away unread
    due: float | None = None

    @classmethod
    def load(cls, saved: dict[str, Any]) -> "ProfileState":
        """From a private copy of what was saved."""
        state = cls(**orjson.loads(orjson.dumps(saved)))
        state.cursors = [Cursor(**{**one, "spill": one["spill"] and Spill(*one["spill"])}) for one in saved["cursors"]]
        return state

    def dump(self) -> dict[str, Any]:
        """As plain JSON values."""
        saved: dict[str, Any] = orjson.loads(orjson.dumps(self, default=list))
        return saved


@dataclass(slots=True)
class State:
    """The whole file. `store` is the size and last bytes' checksum of eval.jsonl when it was written."""

    store: list[int] = field(default_factory=lambda: [0, 0])
    profiles: dict[str, dict[str, Any]] = field(default_factory=dict)

    def encode(self) -> bytes:
        """The file's content."""
        body = {"store": self.store, "profiles": self.profiles}
        return orjson.dumps({"schema": SCHEMA, "checksum": zlib.crc32(orjson.dumps(body)), **body}) + b"\n"


def read_state(path: Path) -> State | None:
    """The saved state; a fresh one if there is none; None if it is damaged or of another release."""
    try:
        saved = orjson.loads(path.read_bytes())
        state = State(saved["store"], saved["profiles"])
        return state if orjson.loads(state.encode()) == saved else None
    except FileNotFoundError:
        return State()
    except (ValueError, LookupError, TypeError):
        return None


def write_state(path: Path, state: State) -> None:
    """Replace the file, if that changes it."""
    if read_state(path) != state or not path.exists():
        write_atomic(path, state.encode())
