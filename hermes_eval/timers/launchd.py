"""Run the tasks as launchd agents of the user, on a Mac."""

import os
import plistlib
import time
import zlib
from pathlib import Path

from hermes_tool_policy.common.errors import ProblemFound
from hermes_tool_policy.common.files import write_atomic

from .manual import Manual, timer_of
from .programs import call, failure_of
from .tasks import Tasks
from .tick import PASS, TIMERS

# Unlike an interval, a calendar time that passes while the Mac sleeps is made up for when it wakes.
_CALENDARS = {
    PASS: [{"Minute": 0}, {"Minute": 15}, {"Minute": 30}, {"Minute": 45}],
    "gate": [{"Hour": 5, "Minute": 30}],
    "failures": [{"Weekday": 1, "Hour": 7, "Minute": 5}],
}
_TRIES = 3  # launchd refuses an agent while the one that it replaces is still stopping


class Launchd(Manual):
    """One property list in ~/Library/LaunchAgents for each timer."""

    label = "launchd"

    def places(self) -> list[str]:
        plists = [str(self._plist(timer)) for timer in TIMERS if self._plist(timer).exists()]
        return [*super().places(), *plists]

    def remove(self) -> None:
        for timer in TIMERS:
            if self._plist(timer).exists():
                call("launchctl", "bootout", self._target(timer))
                self._plist(timer).unlink()
        super().remove()

    def is_active(self, name: str) -> bool | None:
        return call("launchctl", "print", self._target(timer_of(name))).returncode == 0

    def left_to_do(self, tasks: Tasks) -> list[str]:
        return ["Keep this Mac awake and stay logged in: launchd runs the timers only then."]

    def _entries(self, commands: dict[str, list[str]]) -> dict[str, str]:
        entries = {}
        for timer, command in commands.items():
            agent = {
                "Label": self._label(timer),
                "ProgramArguments": command,
                "StartCalendarInterval": _CALENDARS[timer],
                "RunAtLoad": timer == PASS,
            }
            entries[str(self._plist(timer))] = plistlib.dumps(agent).decode()
        return entries

    def _add_entries(self, commands: dict[str, list[str]]) -> None:
        entries = self._entries(commands)
        for timer in commands:
            path = self._plist(timer)
            data = entries[str(path)].encode()
            if path.exists() and path.read_bytes() == data and self.is_active(TIMERS[timer][0]):
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomic(path, data, 0o644)
            reason = self._load(timer)
            if reason:
                path.unlink()
                raise ProblemFound(
                    f"launchd did not take the timers: {reason}\n"
                    "Try again while you are logged in at the Mac's screen, or pass --scheduler cron."
                )

    def _load(self, timer: str) -> str | None:
        """Load a timer's agent in place of any earlier one. Returns why that failed, if it did."""
        call("launchctl", "bootout", self._target(timer))
        call("launchctl", "enable", self._target(timer))
        reason = None
        for number in range(_TRIES):
            time.sleep(number)
            reason = failure_of(call("launchctl", "bootstrap", _domain(), str(self._plist(timer))))
            if reason is None:
                break
        return reason

    def _label(self, timer: str) -> str:
        """Name a timer's agent. A checksum of the home's path keeps the agents of two homes apart."""
        return f"hermes-eval.{timer}.{zlib.crc32(bytes(self.home.root)):08x}"

    def _plist(self, timer: str) -> Path:
        return Path.home() / "Library" / "LaunchAgents" / f"{self._label(timer)}.plist"

    def _target(self, timer: str) -> str:
        return f"{_domain()}/{self._label(timer)}"


def _domain() -> str:
    return f"gui/{os.getuid()}"
