"""Run the installed tasks where there is no systemd. launchd, cron or the user's own loop calls `hermes-eval tick`.

This does what the units do: it keeps the tasks in order, limits their time, and keeps their messages.
"""

import contextlib
import json
import os
import subprocess
from dataclasses import asdict, dataclass, field
from pathlib import Path

from hermes_tool_policy.common.errors import BadFile
from hermes_tool_policy.common.files import private_dir, write_atomic
from hermes_tool_policy.common.homes import Home

from .tasks import COLLECTOR, FAILURES, FAILURES_FILE, GATE, GRADE, NOTIFY, Tasks, program

PASS = "pass"
TIMERS = {PASS: (COLLECTOR, GRADE, NOTIFY), "gate": (GATE,), "failures": (FAILURES,)}  # with their tasks, in order

_TIMEOUT_S = 30 * 60
_GATE_TIMEOUT_S = 6 * 3600
_SUCCESS = b"exit status 0\n"  # the last line of a task's log


@dataclass
class Timers:
    """The contents of `timers.json`."""

    scheduler: str  # launchd, cron or manual
    path: str  # the PATH of whoever installed the tasks; that of launchd and cron has only the system's programs
    tasks: Tasks = field(default_factory=dict)
    schema: int = 1

    def text(self) -> str:
        """Return the text of the file."""
        return json.dumps(asdict(self), indent=2) + "\n"


def timers_path(home: Home) -> Path:
    """Return where the installed tasks are listed."""
    return home.eval_dir / "timers.json"


def log_path(home: Home, name: str) -> Path:
    """Return the file that holds the messages of a task's latest run."""
    return home.eval_dir / "timers" / f"{name}.log"


def read_timers(home: Home) -> Timers:
    """Read the installed tasks. Raises BadFile if the file is missing or damaged."""
    try:
        saved = json.loads(timers_path(home).read_bytes())
        tasks = {name: list(map(str, arguments)) for name, arguments in saved["tasks"].items()}
        return Timers(str(saved["scheduler"]), str(saved["path"]), tasks)
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        raise BadFile(str(timers_path(home)), None, "", "missing or damaged; run `hermes-eval setup`") from None


def run_timer(home: Home, timer: str) -> list[str]:
    """Run each installed task of a timer, also after one has failed. Returns the names of those that failed."""
    timers = read_timers(home)
    failed = []
    for name in TIMERS[timer]:
        if name in timers.tasks and not run_task(home, timers, name):
            failed.append(name)
    return failed


def run_task(home: Home, timers: Timers, name: str) -> bool:
    """Run one task, keep its messages, and say whether it worked."""
    timeout_s = _TIMEOUT_S
    if name == GATE:
        timeout_s = _GATE_TIMEOUT_S
    command = [str(program()), *timers.tasks[name]]
    env = {**os.environ, "PATH": timers.path}
    try:
        done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=timeout_s)
    except subprocess.TimeoutExpired:
        done = subprocess.CompletedProcess(command, 1, b"", f"killed after {timeout_s} seconds\n".encode())
    with contextlib.suppress(OSError):  # on a full disk the next task must still send its alert
        private_dir(log_path(home, name).parent)
        write_atomic(log_path(home, name), done.stdout + done.stderr + f"exit status {done.returncode}\n".encode())
    if name == FAILURES and done.returncode == 0:
        write_atomic(home.eval_dir / FAILURES_FILE, done.stdout)
    return done.returncode == 0


def last_run_failed(home: Home, name: str) -> bool:
    """Say whether the log of a task ends in an error."""
    path = log_path(home, name)
    return path.exists() and not path.read_bytes().endswith(_SUCCESS)
