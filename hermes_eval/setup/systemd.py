"""Put units in place, and talk to systemd about them."""

import os
import subprocess
from pathlib import Path

from hermes_tool_policy.common.errors import ProblemFound
from hermes_tool_policy.common.files import write_atomic
from hermes_tool_policy.common.homes import Home

from .units import COLLECTOR, NAMES, serves


class Manager:
    """The system's systemd, or the user's."""

    def __init__(self, system: bool) -> None:
        self.scope, self.folder = "system", Path("/etc/systemd/system")
        self.flags: list[str] = []
        if not system:
            config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
            self.scope, self.folder, self.flags = "user", config / "systemd" / "user", ["--user"]

    def command(self, *args: str, program: str = "systemctl") -> str:
        """A command as the user would type it."""
        return " ".join([program, *self.flags, *args])

    def _call(self, *args: str) -> subprocess.CompletedProcess[str]:
        command = ["systemctl", *self.flags, *args]
        try:
            return subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=120, check=False)
        except (OSError, subprocess.TimeoutExpired) as error:
            return subprocess.CompletedProcess(command, 1, "", f"systemctl cannot be run: {error}")

    def _refusal(self, *args: str) -> str | None:
        """Call systemctl, and return why it failed, if it did."""
        done = self._call(*args)
        if done.returncode == 0:
            return None
        return done.stderr.strip().partition("\n")[0] or f"exit {done.returncode}"

    def write(self, units: dict[str, str]) -> list[Path]:
        """Write the unit files."""
        self.folder.mkdir(parents=True, exist_ok=True)
        for name, text in units.items():
            write_atomic(self.folder / name, text.encode(), 0o644)
        return [self.folder / name for name in units]

    def enable(self, timers: list[str]) -> None:
        """Start the timers, now and at each boot."""
        enable = ("enable", "--now", *timers)
        reason = self._refusal("daemon-reload") or self._refusal(*enable)
        if reason:
            raise ProblemFound(
                f"the units are written, but not enabled: {reason}\n"
                f"Where systemd can be reached, run: {self.command('daemon-reload')} && {self.command(*enable)}\n"
                "Without systemd, run `hermes-eval collect` from cron, or keep `hermes-eval collect --watch` running."
            )

    def first_pass(self) -> None:
        """Run the collector once, so that a sandbox that this machine cannot set up shows now."""
        reason = self._refusal("start", f"{COLLECTOR}.service")
        if reason:
            advice = f"See {self.journal()}, and hermes-eval doctor"
            raise ProblemFound(f"the timer is enabled, but the first pass failed: {reason}\n{advice}")

    def journal(self, name: str = COLLECTOR) -> str:
        """The command that shows a service's messages."""
        return self.command("-u", f"{name}.service", program="journalctl")

    def installed(self) -> list[Path]:
        """Our unit files that exist."""
        paths = (self.folder / f"{name}.{kind}" for name in NAMES for kind in ("timer", "service"))
        return [path for path in paths if path.exists()]

    def for_other_homes(self, home: Home) -> list[str]:
        """The names of our installed services that work on another home."""
        services = (path for path in self.installed() if path.suffix == ".service")
        return [path.name for path in services if not serves(path.read_text(errors="replace"), home)]

    def remove(self) -> list[Path]:
        """Stop the timers and delete the units, also where systemd cannot be reached."""
        paths = self.installed()
        timers = [path.name for path in paths if path.suffix == ".timer"]
        if timers:
            self._call("disable", "--now", *timers)
        for path in paths:
            (self.folder / "timers.target.wants" / path.name).unlink(missing_ok=True)
            path.unlink()
        if paths:
            self._call("daemon-reload")
        return paths

    def timer_active(self, name: str = COLLECTOR) -> bool | None:
        """Whether a timer runs; None if this systemd cannot be reached."""
        done = self._call("is-active", f"{name}.timer")
        if done.returncode != 0 and not done.stdout.strip():
            return None
        return done.returncode == 0

    def last_pass_failed(self, name: str = COLLECTOR) -> bool:
        """Whether a service ended in an error."""
        return self._call("is-failed", f"{name}.service").stdout.strip() == "failed"
