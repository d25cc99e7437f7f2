"""Define the commands that run on a timer, and what each kind of scheduler must do with them."""

import sys
from abc import ABC, abstractmethod
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.homes import Home

# The names of the tasks, which are also those of their systemd units.
COLLECTOR = "hermes-eval"
GRADE = "hermes-eval-grade"
GATE = "hermes-eval-gate"
FAILURES = "hermes-eval-failures"
NOTIFY = "hermes-eval-notify"
NAMES = (COLLECTOR, GRADE, GATE, FAILURES, NOTIFY)

FAILURES_FILE = "failures.md"  # in eval/; it gets the output of the task FAILURES

Tasks = dict[str, list[str]]  # by a task's name, the arguments of `hermes-eval`


class Gate(NamedTuple):
    """The suite that the daily gate runs, and where."""

    suite: str
    evals_dir: Path
    hermes: Path
    profile: str | None
    like_profile: bool = False


class Scheduler(ABC):
    """A program of the operating system that starts the tasks of one Hermes home on time."""

    label: str  # fits "the … timer"

    def __init__(self, home: Home) -> None:
        self.home = home

    @abstractmethod
    def tasks(self) -> Tasks:
        """Return the tasks that are installed and enabled for this home."""

    @abstractmethod
    def preview(self, tasks: Tasks) -> dict[str, str]:
        """Return the texts that `install` would write, by their places."""

    @abstractmethod
    def install(self, tasks: Tasks) -> list[str]:
        """Add or replace these tasks, start their timers, and return the places that were written."""

    @abstractmethod
    def first_pass(self) -> None:
        """Run the collector as the timer will. Raises ProblemFound if it fails."""

    @abstractmethod
    def places(self) -> list[str]:
        """Return the files and entries that `remove` would delete."""

    @abstractmethod
    def remove(self) -> None:
        """Stop the timers and delete their files and entries."""

    @abstractmethod
    def is_active(self, name: str) -> bool | None:
        """Say whether the timer of a task is running. Returns None if that cannot be found out."""

    @abstractmethod
    def last_pass_failed(self, name: str) -> bool:
        """Say whether the latest run of a task ended in an error."""

    @abstractmethod
    def installed_at(self, name: str) -> float:
        """Return when an installed task was written, in epoch seconds."""

    @abstractmethod
    def log_command(self, name: str) -> str:
        """Return the shell command that shows the messages of a task."""

    @abstractmethod
    def left_to_do(self, tasks: Tasks) -> list[str]:
        """Return what the user must still do for these tasks to run unattended."""


def program() -> Path:
    """Find this installation's `hermes-eval`. Raises Error if it has none."""
    path = Path(sys.argv[0]).absolute()
    if path.name != "hermes-eval" or not path.is_file():
        path = Path(sys.executable).with_name("hermes-eval")
    if not path.is_file():
        raise Error(f"cannot find the hermes-eval program; it is not at {path}")
    return path


def collector_tasks(home: Home, zone: str | None) -> Tasks:
    """Return the tasks that every installation has: `collect`, and `grade` after it."""
    collect = ["collect", *_home_options(home, home.profile)]
    if zone:
        collect.append(f"--tz={zone}")
    return {COLLECTOR: collect, GRADE: ["grade", *_home_options(home, None)]}


def gate_task(home: Home, gate: Gate) -> Tasks:
    """Return the task that runs a suite every day."""
    words = ["run", f"--suite={gate.suite}", "--evals-dir", str(gate.evals_dir), "--hermes", str(gate.hermes)]
    words += ["--standalone", *_home_options(home, gate.profile)]
    if gate.like_profile:
        words.append("--like-profile")
    return {GATE: words}


def notify_task(home: Home, hermes: Path | None) -> Tasks:
    """Return the task that sends alerts. `hermes` is None when a command of the user's sends them."""
    words = ["notify", *_home_options(home, home.profile)]
    if hermes:
        words += ["--hermes", str(hermes)]
    return {NOTIFY: words}


def failures_task(home: Home) -> Tasks:
    """Return the task that writes the weekly report of failures."""
    return {FAILURES: ["failures", "--week", "last", "--markdown", "--save", *_home_options(home, home.profile)]}


def option_value(arguments: list[str], flag: str) -> str | None:
    """Return the value of an option among a task's arguments, or None if it is not given."""
    for word, following in pairwise([*arguments, None]):
        if word == flag:
            return following
        if word and word.startswith(f"{flag}="):
            return word.partition("=")[2]
    return None


def _home_options(home: Home, profile: str | None) -> list[str]:
    options = ["--home", str(home.root)]
    if profile:
        options += ["-p", profile]
    return options
