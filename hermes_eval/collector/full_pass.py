"""Run a pass that has something to read: read each chosen profile's log, then save the state."""

import copy
import glob
from pathlib import Path
from typing import NamedTuple

from hermes_tool_policy import __version__
from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.homes import Home

from ..scoring.clock import Clock
from ..scoring.settings import Settings
from .appender import Appender
from .follow import Moved
from .gaps import Gap, keep_gaps
from .profile import ProfilePass
from .record_file import AMENDMENTS, STORE
from .state import STATE, ProfileState, State, read_state, write_state

_ATTEMPTS = 5


class PassReport(NamedTuple):
    """The counts and messages of a full pass."""

    added: int
    amended: int
    remarks: list[str]  # said once
    problems: list[str]  # of all profiles; they hold until a later pass finds otherwise
    failures: list[str]  # profiles that could not be read
    due: float | None  # when a pass has work although no file has changed


class Reading(NamedTuple):
    """The result of reading the logs, apart from the records, which go to the appender."""

    state: State  # for the next pass
    gaps: list[Gap]
    remarks: list[str]
    failures: list[str]


def full_pass(home: Home, settings: Settings, clock: Clock) -> PassReport:
    """Append the new runs of the home's chosen profiles, and save the state. The caller holds the lock."""
    remove_temporary_files(home)
    store = Appender(home)
    remarks = []
    for file in (store.runs, store.amendments):
        if file.mend():
            remarks.append(f"the last line of {file.path} was torn, and is now in {file.path.name}.torn")
    reading = read_logs(home, settings, clock, store)
    keep_gaps(home.eval_dir, reading.gaps)
    state = reading.state
    state.store, state.amendments = store.runs.mark(), store.amendments.mark()
    existing = home.all_profiles()
    state.profiles = {name: profile for name, profile in state.profiles.items() if name in existing}
    write_state(home.eval_dir / STATE, state)

    problems = []
    for name, profile in state.profiles.items():
        if profile.format_check.warning:
            problems.append(f"{name}: {profile.format_check.warning}")
        problems += [f"{name}: {problem}" for problem in [*profile.losses, *profile.file_problems]]
    due = min((profile.due for profile in state.profiles.values() if profile.due is not None), default=None)
    return PassReport(store.added, store.amended, remarks + reading.remarks, problems, reading.failures, due)


def remove_temporary_files(home: Home) -> None:
    """Delete the half-written files that a killed pass or rescore has left. The caller holds the lock."""
    for name in (STORE, AMENDMENTS, STATE, "status.json"):
        path = home.eval_dir / name
        for written in (path, path.resolve()):  # a file that is a link is written beside its target
            for leftover in written.parent.glob(f".{glob.escape(written.name)}.*.tmp"):
                leftover.unlink()


def read_logs(home: Home, settings: Settings, clock: Clock, store: Appender) -> Reading:
    """Read what is new in the logs of the home's chosen profiles, and give the runs to `store`."""
    state, remarks = _load_state(home.eval_dir / STATE, store)
    gaps, failures = [], []
    for name, directory in home.profiles().items():
        before = state.profiles.get(name, ProfileState())
        try:
            done = _read_profile(name, directory, before, settings, clock, store)
            after = done.state
            if before.cursors and before.read_by != __version__:
                again = _read_profile(name, directory, ProfileState(), settings, clock, store, old_until=before.now)
                after = _state_after_upgrade(done, again)
        except Error as error:
            failures.append(f"{name}: {error}")
            continue
        after.read_by = __version__
        state.profiles[name] = after
        gaps += done.gaps
    store.flush()
    return Reading(state, gaps, remarks, failures)


def _state_after_upgrade(continued: ProfilePass, from_start: ProfilePass) -> ProfileState:
    """Choose the state to go on from, after the log was read both from the old cursors and from its start.

    The second reading knows all that this release can know. But only the first still has an open run whose start
    has rotated away.
    """
    if continued.open_run_ids() - from_start.open_run_ids() - from_start.finished_run_ids:
        return continued.state
    state = from_start.state
    state.losses = continued.state.losses  # an old gap is not warned of again
    state.now = state.now or continued.state.now
    dues = [due for due in (state.due, continued.state.due) if due is not None]
    state.due = min(dues, default=None)
    return state


def _load_state(state_path: Path, store: Appender) -> tuple[State, list[str]]:
    """Return the state to go on from, and a remark for each reason to read the logs from their start instead."""
    remarks = []
    state = read_state(state_path)
    if state is None:
        remarks.append(f"{state_path} is damaged or of another release; reading the logs again")
        state = State()
    for file, mark in ((store.runs, state.store), (store.amendments, state.amendments)):
        if not file.has_only_grown_since(mark):
            remarks.append(f"{file.path} has lost or changed lines; reading the logs again")
            state = State()
    store.resume(state.summary)
    return state, remarks


def _read_profile(
    name: str,
    directory: Path,
    before: ProfileState,
    settings: Settings,
    clock: Clock,
    store: Appender,
    old_until: str = "",
) -> ProfilePass:
    """Read one profile's log on from a state, and return the finished pass. Raises Error if it cannot be read."""
    for _ in range(_ATTEMPTS):
        try:
            attempt = ProfilePass(name, copy.deepcopy(before), settings, clock, store, old_until)
        except ValueError:  # the tracker's part is of a later release
            attempt = ProfilePass(name, ProfileState(), settings, clock, store, old_until)
        try:
            attempt.run(directory)
        except Moved:
            continue
        except OSError as error:
            if error.filename in (str(store.runs.path), str(store.amendments.path)):
                raise
            raise Error(f"{error.filename or directory / 'logs'}: {error.strerror}") from None
        return attempt
    raise Error("the log was rotated each time that it was read; the next pass tries again")
