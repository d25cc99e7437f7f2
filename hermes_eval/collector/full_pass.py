"""A pass that has something to read: every chosen profile, then the state."""

import copy
from pathlib import Path
from typing import NamedTuple

from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.homes import Home

from ..scoring.clock import Clock
from ..scoring.settings import Settings
from .appender import Appender
from .follow import Moved
from .profile import ProfilePass
from .state import ProfileState, State, read_state, write_state

_ATTEMPTS = 5


class PassReport(NamedTuple):
    """What a full pass did."""

    added: int
    amended: int
    remarks: list[str]  # said once
    problems: list[str]  # of all profiles; they hold until a later pass finds otherwise
    failures: list[str]  # profiles that could not be read
    due: float | None  # when a pass has work although no file has changed


def full_pass(home: Home, settings: Settings, clock: Clock) -> PassReport:
    """Append the new runs of the home's chosen profiles, and save the state. The caller holds the lock."""
    state_path = home.eval_dir / "state.json"
    failures = []
    for leftover in [*home.eval_dir.glob(".stat*.json.*.tmp"), *home.eval_dir.glob(".eval.jsonl.*.tmp")]:
        leftover.unlink()  # of a pass or a rescore that was killed
    store = Appender(home)
    state, remarks = _recover(state_path, store)
    for name, directory in home.profiles().items():
        before = state.profiles.get(name, ProfileState())
        try:
            state.profiles[name] = _collect(name, directory, before, settings, clock, store)
        except Error as error:
            failures.append(f"{name}: {error}")
    store.flush()
    state.store, state.amendments = store.runs.mark(), store.amendments.mark()
    existing = home.all_profiles()
    state.profiles = {name: profile for name, profile in state.profiles.items() if name in existing}
    write_state(state_path, state)

    problems = []
    for name, profile in state.profiles.items():
        if profile.format_check.warning:
            problems.append(f"{name}: {profile.format_check.warning}")
        problems += [f"{name}: {problem}" for problem in [*profile.losses, *profile.file_problems]]
    due = min((profile.due for profile in state.profiles.values() if profile.due is not None), default=None)
    return PassReport(store.added, store.amended, remarks, problems, failures, due)


def _recover(state_path: Path, store: Appender) -> tuple[State, list[str]]:
    """The state to go on from, and what had to be mended or given up for it."""
    remarks = []
    for file in (store.runs, store.amendments):
        if file.mend():
            remarks.append(f"the last line of {file.path} was torn, and is now in {file.path.name}.torn")
    state = read_state(state_path)
    if state is None:
        remarks.append(f"{state_path} is damaged or of another release; reading the logs again")
        state = State()
    for file, mark in ((store.runs, state.store), (store.amendments, state.amendments)):
        if not file.still_has(mark):
            remarks.append(f"{file.path} has lost or changed lines; reading the logs again")
            state = State()
    store.resume(state.summary)
    return state, remarks


def _collect(
    name: str, directory: Path, before: ProfileState, settings: Settings, clock: Clock, store: Appender
) -> ProfileState:
    """Collect one profile, and return its state afterwards. Raises Error if its log cannot be read."""
    for _ in range(_ATTEMPTS):
        try:
            attempt = ProfilePass(name, copy.deepcopy(before), settings, clock, store)
        except ValueError:  # the tracker's part is of a later release
            attempt = ProfilePass(name, ProfileState(), settings, clock, store)
        try:
            attempt.run(directory)
        except Moved:
            continue
        except OSError as error:
            if error.filename in (str(store.runs.path), str(store.amendments.path)):
                raise
            raise Error(f"{error.filename or directory / 'logs'}: {error.strerror}") from None
        return attempt.state
    raise Error("the log was rotated each time that it was read; the next pass tries again")
