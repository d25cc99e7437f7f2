"""A pass that has something to read: every chosen profile, then the state."""

from pathlib import Path
from typing import NamedTuple

from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.homes import Home

from ..scoring.clock import Clock
from ..scoring.settings import Settings
from .appender import Appender
from .follow import Moved
from .profile import GAP, ProfilePass
from .state import ProfileState, State, read_state, write_state

_ATTEMPTS = 5


class Outcome(NamedTuple):
    """What a full pass did."""

    added: int
    remarks: list[str]  # said once
    problems: list[str]  # of all profiles; they hold until a later pass finds otherwise
    failures: list[str]  # profiles that could not be read
    due: float | None


def full_pass(home: Home, settings: Settings, clock: Clock, store: Appender) -> Outcome:
    """Collect. The caller holds the lock."""
    state_path, remarks, failures = home.eval_dir / "state.json", [], []
    for leftover in home.eval_dir.glob(".stat*.json.*.tmp"):  # of a pass that was killed
        leftover.unlink()
    with store.opened():
        if store.mend():
            remarks.append(f"the last line of {store.path} was torn, and is now in {store.path.name}.torn")
        state = read_state(state_path)
        if state is None:
            remarks.append(f"{state_path} is damaged or of another release; reading the logs again")
            state = State()
        elif not store.still_has(state.store):
            remarks.append(f"{store.path} has lost or changed lines; reading the logs again")
            state = State()
        for name, directory in home.profiles().items():
            try:
                state.profiles[name], unreadable = _collect(name, directory, state, settings, clock, store)
                remarks += [f"{path} is not a whole gzip file, and was left out" for path in unreadable]
            except Error as error:
                failures.append(f"{name}: {error}")
        store.sync()
        existing = home.all_profiles()
        state.profiles = {name: saved for name, saved in state.profiles.items() if name in existing}
        state.store = store.mark()
    write_state(state_path, state)

    problems = [f"{name}: {saved['doubt']}" for name, saved in state.profiles.items() if saved["doubt"]]
    problems += [f"{name}: {GAP}" for name, saved in state.profiles.items() if saved["gap_found"]]
    due = min((saved["due"] for saved in state.profiles.values() if saved["due"] is not None), default=None)
    return Outcome(store.added, remarks, problems, failures, due)


def _collect(
    name: str, directory: Path, state: State, settings: Settings, clock: Clock, store: Appender
) -> tuple[dict[str, object], list[Path]]:
    for _ in range(_ATTEMPTS):
        own = ProfileState.load(state.profiles[name]) if name in state.profiles else ProfileState()
        attempt = ProfilePass(name, own, settings, clock, store)
        try:
            attempt.run(directory)
        except Moved:
            continue
        except PermissionError as error:
            raise Error(f"{error.filename}: {error.strerror}") from None
        return own.dump(), attempt.unreadable
    raise Error("the log was rotated each time that it was read; the next pass tries again")
