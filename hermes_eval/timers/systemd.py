"""Run the tasks as services of systemd, the user's own or the system's."""

import getpass
import os
import subprocess
from pathlib import Path

from hermes_tool_policy.common.errors import ProblemFound
from hermes_tool_policy.common.files import write_atomic
from hermes_tool_policy.common.homes import Home

from .programs import call, failure_of
from .tasks import COLLECTOR, GRADE, NAMES, Scheduler, Tasks, option_value
from .units import read_arguments, unit_files

_LINGER_DIR = Path("/var/lib/systemd/linger")


class Systemd(Scheduler):
    """One set of units, which serves one Hermes home."""

    def __init__(self, home: Home, system: bool) -> None:
        super().__init__(home)
        self.system = system
        self.label, self.folder = "system", Path("/etc/systemd/system")
        self._flags: list[str] = []
        if not system:
            config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
            self.label, self.folder, self._flags = "user", config / "systemd" / "user", ["--user"]

    def unreachable(self) -> str | None:
        """Return why this systemd does not answer, or None if it does."""
        return failure_of(self._systemctl("show", "--property=Version"))

    def tasks(self) -> Tasks:
        found = {}
        for name, arguments in self._enabled().items():
            if self._is_of_this_home(arguments):
                found[name] = arguments
        return found

    def for_other_homes(self) -> list[str]:
        """Return the names of our enabled services that work on another home."""
        return [f"{name}.service" for name, words in self._enabled().items() if not self._is_of_this_home(words)]

    def preview(self, tasks: Tasks) -> dict[str, str]:
        return {str(self.folder / name): text for name, text in unit_files(self.home, self.system, tasks).items()}

    def install(self, tasks: Tasks) -> list[str]:
        files = self.preview(tasks)
        new_files = [Path(path) for path in files if not os.path.exists(path)]
        self.folder.mkdir(parents=True, exist_ok=True)
        for path, text in files.items():
            write_atomic(path, text.encode(), 0o644)
        timers = [os.path.basename(path) for path in files if path.endswith(".timer")]
        reason = failure_of(self._systemctl("daemon-reload"))
        reason = reason or failure_of(self._systemctl("enable", "--now", *timers))
        if reason:
            self._delete(new_files)
            raise ProblemFound(
                f"systemd did not enable the timers: {reason}\n"
                "Try again from a login of this user, or pass --scheduler cron."
            )
        return list(files)

    def first_pass(self) -> None:
        reason = failure_of(self._systemctl("start", f"{COLLECTOR}.service"))
        if reason:
            advice = f"See {self.log_command(COLLECTOR)}, and hermes-eval doctor"
            raise ProblemFound(f"the timer is enabled, but the first pass failed: {reason}\n{advice}")

    def places(self) -> list[str]:
        found = []
        for name in NAMES:
            for path in (self.folder / f"{name}.timer", self.folder / f"{name}.service"):
                if path.exists():
                    found.append(str(path))
        return found

    def remove(self) -> None:
        paths = [Path(place) for place in self.places()]
        timers = [path.name for path in paths if path.suffix == ".timer"]
        if timers:
            self._systemctl("disable", "--now", *timers)
        if paths:
            self._delete(paths)
            self._systemctl("daemon-reload")

    def is_active(self, name: str) -> bool | None:
        done = self._systemctl("is-active", _timer(name))
        if done.returncode != 0 and not done.stdout.strip():
            return None
        return done.returncode == 0

    def last_pass_failed(self, name: str) -> bool:
        return self._systemctl("is-failed", f"{name}.service").stdout.strip() == "failed"

    def installed_at(self, name: str) -> float:
        return (self.folder / f"{name}.service").stat().st_mtime

    def log_command(self, name: str) -> str:
        return " ".join(["journalctl", *self._flags, "-u", f"{name}.service"])

    def left_to_do(self, tasks: Tasks) -> list[str]:
        if self.system or (_LINGER_DIR / getpass.getuser()).exists():
            return []
        return ["Keep the timers running after you log out: loginctl enable-linger $USER"]

    def _enabled(self) -> Tasks:
        """Read the tasks of all homes. Units that were written but never enabled, as on a Mac, do not count."""
        found = {}
        for name in NAMES:
            service = self.folder / f"{name}.service"
            if os.path.exists(self._link(_timer(name))) and os.access(service, os.R_OK):
                found[name] = read_arguments(service.read_text(errors="replace"))
        return found

    def _is_of_this_home(self, arguments: list[str]) -> bool:
        named = option_value(arguments, "--home")
        if named is None:
            return False
        named = named.replace("%h", str(Path.home()))  # as in a template that was copied by hand
        return os.path.realpath(named) == os.path.realpath(self.home.root)

    def _link(self, timer: str) -> Path:
        """Return the link that `systemctl enable` makes for a timer."""
        return self.folder / "timers.target.wants" / timer

    def _delete(self, paths: list[Path]) -> None:
        for path in paths:
            self._link(path.name).unlink(missing_ok=True)
            path.unlink()

    def _systemctl(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        return call("systemctl", *self._flags, *arguments)


def _timer(name: str) -> str:
    """Return the name of the timer that starts a task."""
    if name == GRADE:
        return f"{COLLECTOR}.timer"
    return f"{name}.timer"
