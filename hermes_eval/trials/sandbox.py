"""Confine a trial with bubblewrap: it sees the system and Hermes read-only, its own folders, and nothing else."""

import os
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path

from .folders import Folders

_SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/etc/resolv.conf", "/nix/store"]
# Root keeps its right to read these without any capability; Hermes would take settings from the first.
_PRIVATE = ["/etc/hermes", "/etc/ssh", "/etc/ssl/private"]
_PRIVATE += ["/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-"]
_FLAGS = ["--unshare-pid", "--unshare-ipc", "--die-with-parent", "--cap-drop", "ALL"]
_FRESH = ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]


class Sandbox:
    """How a trial is started. This base class confines nothing, and `reason` says why."""

    name = "none"

    def __init__(self, reason: str) -> None:
        self.reason: str | None = reason

    def wrap(self, command: list[str], folders: Folders, *, network: bool) -> list[str]:
        """Build the command line that runs `command` with the trial's own home and temporary directory."""
        return ["env", f"HOME={folders.home}", f"TMPDIR={folders.tmp}", "sh", "-c", 'exec "$@"', "sh", *command]

    def as_the_user(self, home: Path, show: Iterable[Path]) -> "Sandbox":
        """Return a sandbox that also shows these paths, and has the trial's home at the place of the user's."""
        return self

    def shows(self, path: Path) -> bool:
        """Tell whether a real path of this machine is visible to a trial."""
        return True


class Bubblewrap(Sandbox):
    """Shows some paths read-only and hides others. The rule for the nearest parent holds; in a tie, hiding does."""

    name = "bubblewrap"

    def __init__(self, program: str, show: Iterable[Path], hide: Iterable[Path], home: Path | None = None) -> None:
        self.reason = None
        show, hide = list(show), list(hide)
        self._program, self._show, self._hide, self._home = program, show, hide, home
        wanted = [path for path in (*map(Path, _SYSTEM), *show) if os.path.exists(path)]
        self._rules = {path.resolve(): True for path in wanted if path.resolve() != Path("/")}
        self._rules |= {path.resolve(): False for path in (*map(Path, _PRIVATE), *hide) if os.path.exists(path)}
        self._arguments: list[str] = []
        for path, visible in sorted(self._rules.items()):
            if visible and not self.shows(path.parent):
                self._arguments += ["--ro-bind", str(path), str(path)]
            elif not visible and self.shows(path.parent):
                self._arguments += ["--tmpfs", str(path)] if path.is_dir() else ["--dev-bind", os.devnull, str(path)]
        for link in sorted({link for path in wanted for link in _links(path)}):
            if not self.shows(link) and link != Path("/tmp"):
                self._arguments += ["--symlink", os.readlink(link), str(link)]

    def wrap(self, command: list[str], folders: Folders, *, network: bool) -> list[str]:
        words = [self._program, *_FLAGS, *_FRESH]
        if self._home:
            words += ["--bind", str(folders.home), str(self._home)]
            command = ["env", f"HOME={self._home}", *command]
        words += [*self._arguments, "--chdir", str(folders.workspace)]
        for folder in (folders.home, folders.workspace, folders.tmp):
            words += ["--bind", str(folder), str(folder)]
        if not network:
            words.append("--unshare-net")
        return [*words, "--", *super().wrap(command, folders, network=network)]

    def as_the_user(self, home: Path, show: Iterable[Path]) -> Sandbox:
        place = home.resolve()
        if place == Path("/") or self.shows(place):  # nothing can be mounted there
            return Bubblewrap(self._program, [*self._show, *show], self._hide)
        return Bubblewrap(self._program, [*self._show, *show], self._hide, place)

    def shows(self, path: Path) -> bool:
        return next((self._rules[place] for place in (path, *path.parents) if place in self._rules), False)


def choose(show: Iterable[Path], hide: Iterable[Path]) -> Sandbox:
    """Return a bubblewrap sandbox with these rules. If that does not work here, return no sandbox and the reason."""
    program = shutil.which("bwrap")
    if not program:
        return Sandbox("bubblewrap (bwrap) is not installed")
    sandbox = Bubblewrap(program, show, hide)
    with Folders() as folders:
        command = sandbox.wrap(["true"], folders, network=True)
        try:
            done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=60)
        except (OSError, subprocess.TimeoutExpired) as error:
            return Sandbox(f"bubblewrap does not work here: {error}")
    return Sandbox(f"bubblewrap does not work here: {done.stderr.strip()}") if done.returncode else sandbox


def _links(path: Path) -> Iterator[Path]:
    """Yield each symbolic link on the way to a path that exists."""
    here = Path("/")
    for part in path.absolute().parts[1:]:
        step = here / part
        if step.is_symlink():
            yield step
            yield from _links(here / os.readlink(step))
        here = step.resolve()
