"""Remember what `check --once` has told, so that it tells each thing a single time."""

import contextlib
from collections.abc import Iterable, Iterator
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
class Memory:
    """When the last check was, and the keys of what was told, each with the time when it was last seen."""

    last_check: float | None = None
    told: dict[str, float] = field(default_factory=dict)

    def keep(self, keys: Iterable[str], now: float, forget: str | None) -> None:
        """Note what is wrong now. Other keys of the kind `forget` are over, and news again if they return."""
        self.told = {key: at for key, at in self.told.items() if key.partition(" ")[0] != forget}
        self.told |= dict.fromkeys(keys, now)


@contextlib.contextmanager
def remembering(path: Path, now: float) -> Iterator[Memory]:
    """Lend out the memory, one process at a time, and save it only if the telling succeeded."""
    with locked(f"{path}.lock"):
        memory = _read(path)
        yield memory
        told = {key: at for key, at in memory.told.items() if now - at < KEPT_S}
        write_atomic(path, orjson.dumps({"schema": 1, "last_check": now, "told": told}))


def _read(path: Path) -> Memory:
    try:
        state = orjson.loads(path.read_bytes())
        told = {key: at for key, at in mapping(state["told"]).items() if number(at)}
        return Memory(number(state["last_check"]), told)
    except FileNotFoundError:
        return Memory()
    except (ValueError, LookupError, TypeError):
        say(f"{path} is damaged and is started afresh, so some things may be told again")
        return Memory()
