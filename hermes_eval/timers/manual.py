"""List the tasks for `hermes-eval tick`, and leave it to the user to call that. launchd and cron build on this."""

import os
import shlex

from hermes_tool_policy.common.errors import BadFile, Error, ProblemFound
from hermes_tool_policy.common.files import private_dir, write_atomic

from . import tick
from .tasks import COLLECTOR, Scheduler, Tasks, program
from .tick import PASS, TIMERS, Timers, log_path, timers_path

_HOW_OFTEN = {PASS: "every 15 minutes", "gate": "every day", "failures": "every Monday"}


class Manual(Scheduler):
    """The tasks in `timers.json`. A subclass adds the entries that make its scheduler call `tick`."""

    label = "manual"

    def tasks(self) -> Tasks:
        try:
            timers = tick.read_timers(self.home)
        except BadFile:
            return {}
        if timers.scheduler != self.label:
            return {}
        return timers.tasks

    def preview(self, tasks: Tasks) -> dict[str, str]:
        timers = self._timers_with(tasks)
        return {str(timers_path(self.home)): timers.text(), **self._entries(self._commands(timers.tasks))}

    def install(self, tasks: Tasks) -> list[str]:
        if self.home.root.stat().st_uid != os.geteuid():
            raise Error(f"{self.home.root} belongs to another user; run this command as that user")
        path, timers = timers_path(self.home), self._timers_with(tasks)
        places = list(self.preview(tasks))
        self._add_entries(self._commands(timers.tasks))
        private_dir(path.parent)
        if not path.exists() or path.read_bytes() != timers.text().encode():
            write_atomic(path, timers.text().encode())
        return places

    def first_pass(self) -> None:
        if not tick.run_task(self.home, tick.read_timers(self.home), COLLECTOR):
            raise ProblemFound(f"the timer is set, but the first pass failed; see {log_path(self.home, COLLECTOR)}")

    def places(self) -> list[str]:
        if self.tasks():
            return [str(timers_path(self.home))]
        return []

    def remove(self) -> None:
        if self.tasks():
            timers_path(self.home).unlink()

    def is_active(self, name: str) -> bool | None:
        return None

    def last_pass_failed(self, name: str) -> bool:
        return tick.last_run_failed(self.home, name)

    def installed_at(self, name: str) -> float:
        return timers_path(self.home).stat().st_mtime

    def log_command(self, name: str) -> str:
        return shlex.join(["cat", str(log_path(self.home, name))])

    def left_to_do(self, tasks: Tasks) -> list[str]:
        return [f"Run this {_HOW_OFTEN[timer]}: {shlex.join(words)}" for timer, words in self._commands(tasks).items()]

    def _timers_with(self, tasks: Tasks) -> Timers:
        return Timers(self.label, os.environ.get("PATH", os.defpath), self.tasks() | tasks)

    def _commands(self, tasks: Tasks) -> dict[str, list[str]]:
        """Return the `tick` command of each timer that has one of these tasks."""
        commands = {}
        for timer, names in TIMERS.items():
            if tasks.keys() & names:
                commands[timer] = [str(program()), "tick", timer, "--home", str(self.home.root)]
        return commands

    def _entries(self, commands: dict[str, list[str]]) -> dict[str, str]:
        """Return the texts that make the scheduler run these commands, by their places."""
        return {}

    def _add_entries(self, commands: dict[str, list[str]]) -> None:
        """Hand those texts to the scheduler. Raises ProblemFound if it refuses them."""


def timer_of(name: str) -> str:
    """Return the timer of `tick` that runs a task."""
    return next(timer for timer, names in TIMERS.items() if name in names)
