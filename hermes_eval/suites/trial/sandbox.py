"""Confine a trial with bubblewrap: it sees the system and Hermes read-only, its own folders, and nothing else."""

import os
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path

from .folders import Folders

_SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/etc/resolv.conf", "/nix/store"]
# Root keeps its right to read these without any capability; Hermes would take settings from the first.
_PRIVATE = [
    "/etc/hermes",
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/gshadow",
    "/etc/gshadow-",
    "/etc/ssh",
    "/etc/ssl/private",
]
_FLAGS = ["--unshare-pid", "--unshare-ipc", "--die-with-parent", "--cap-drop", "ALL"]
_FRESH = ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]


class Unconfined:
    """No sandbox, and the reason."""

    name = "none"

    def __init__(self, reason: str) -> None:
        self.reason: str | None = reason

    def wrap(self, command: list[str], folders: Folders, *, network: bool) -> list[str]:
        """The command line that runs `command` with the trial's own home and temporary directory."""
        return ["env", f"HOME={folders.home}", f"TMPDIR={folders.tmp}", "sh", "-c", 'exec "$@"', "sh", *command]

    def shows(self, path: Path) -> bool:
        """Whether a real path of this machine is visible to a trial."""
        return True


class Bubblewrap(Unconfined):
    """Of two rules for a path, the one for the nearer parent holds; for the same path, hiding."""

    name = "bubblewrap"

    def __init__(self, program: str, show: Iterable[Path], hide: Iterable[Path]) -> None:
        self.reason = None
        wanted = [path for path in (*map(Path, _SYSTEM), *show) if os.path.exists(path)]
        self._rules = {real: True for path in wanted if (real := path.resolve()) != Path("/")}
        self._rules |= {path.resolve(): False for path in (*map(Path, _PRIVATE), *hide) if os.path.exists(path)}
        self._arguments = [program, *_FLAGS, *_FRESH]
        for path, visible in sorted(self._rules.items()):
            if visible and not self.shows(path.parent):
                self._arguments += ["--ro-bind", str(path), str(path)]
            elif not visible and self.shows(path.parent):
                self._arguments += ["--tmpfs", str(path)] if path.is_dir() else ["--dev-bind", os.devnull, str(path)]
        for link in sorted({link for path in wanted for link in _links(path)}):
            if not self.shows(link) and link != Path("/tmp"):
                self._arguments += ["--symlink", os.readlink(link), str(link)]

    def wrap(self, command: list[str], folders: Folders, *, network: bool) -> list[str]:
        own = [word for folder in folders.all for word in ("--bind", str(folder), str(folder))]
        offline = [] if network else ["--unshare-net"]
        start = ["--chdir", str(folders.workspace), "--", *super().wrap(command, folders, network=network)]
        return [*self._arguments, *own, *offline, *start]

    def shows(self, path: Path) -> bool:
        return next((self._rules[place] for place in (path, *path.parents) if place in self._rules), False)


def choose(show: Iterable[Path], hide: Iterable[Path]) -> Unconfined:
    """Bubblewrap if it works here."""
    program = shutil.which("bwrap")
    if not program:
        return Unconfined("bubblewrap (bwrap) is not installed")
    sandbox = Bubblewrap(program, show, hide)
    with Folders() as folders:
        command = sandbox.wrap(["true"], folders, network=True)
        try:
            done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=60)
        except (OSError, subprocess.TimeoutExpired) as error:
            return Unconfined(f"bubblewrap does not work here: {error}")
    return Unconfined(f"bubblewrap does not work here: {done.stderr.strip()}") if done.returncode else sandbox


def _links(path: Path) -> Iterator[Path]:
    """Each symbolic link on the way to a path that exists."""
    here = Path("/")
    for part in path.absolute().parts[1:]:
        step = here / part
        if step.is_symlink():
            yield step
            yield from _links(here / os.readlink(step))
        here = step.resolve()
