"""Remember what `check --once` has told, so that it tells each thing a single time."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import orjson

from hermes_tool_policy.common.commands import say
from hermes_tool_policy.common.files import locked, write_atomic

from ..store.run import mapping, number
from ..store.times import DAY

FILE = "check-state.json"
KEPT_S = 90 * DAY  # after a thing was last seen


@dataclass
class CheckState:
    """What check-state.json holds. Times are epoch seconds."""

    last_check: float | None = None
    told: dict[str, float] = field(default_factory=dict)  # the keys of problems, each with when it was last seen

    def forget(self, kind: str) -> None:
        """Drop the keys of one kind of problem, so that it is told again if it returns."""
        self.told = {key: at for key, at in self.told.items() if not key.startswith(f"{kind} ")}


@contextlib.contextmanager
def open_state(path: Path, now: float) -> Iterator[CheckState]:
    """Lock and read the state. It is saved when the block ends, unless that raises."""
    with locked(f"{path}.lock"):
        state = _read(path)
        yield state
        told = {key: at for key, at in state.told.items() if now - at < KEPT_S}
        write_atomic(path, orjson.dumps({"schema": 1, "last_check": now, "told": told}))


def _read(path: Path) -> CheckState:
    try:
        saved = orjson.loads(path.read_bytes())
        told = {key: at for key, at in mapping(saved["told"]).items() if number(at)}
        return CheckState(number(saved["last_check"]), told)
    except FileNotFoundError:
        return CheckState()
    except (ValueError, LookupError, TypeError):
        say(f"{path} is damaged and is started afresh, so some things may be told again")
        return CheckState()
