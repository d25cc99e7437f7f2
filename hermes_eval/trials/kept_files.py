"""Keep the files that a tape has, and those that the agent writes, away from the real ones."""

import contextlib
import shlex
from collections.abc import Callable
from pathlib import Path

from .folders import inside, read_text
from .tape import SHELL_WORD, Tape


class KeptFiles:
    """A folder in the trial that holds each file under its absolute path, so that real tools can read it."""

    def __init__(self, root: Path, tape: Tape, is_visible: Callable[[Path], bool]) -> None:
        """Keep files in a folder. `is_visible` tells whether the sandbox shows a real path."""
        self.root = root
        self.written: set[str] = set()  # the paths that the agent changed
        self._tape, self._is_visible = tape, is_visible
        root.mkdir()
        for path, content in tape.files().items():
            with contextlib.suppress(OSError, ValueError):  # such as a name that is too long
                self.put(path, content)

    def place(self, path: str) -> Path:
        """Return where the file of an absolute path is kept. Raises OSError if a link leads elsewhere."""
        place = inside(self.root, path.lstrip("/"))
        if not place:
            raise OSError(f"{path} cannot be kept")
        return place

    def put(self, path: str, content: str) -> None:
        """Keep a file with this text."""
        place = self.place(path)
        place.parent.mkdir(parents=True, exist_ok=True)
        place.write_text(content, "utf-8", "replace")

    def prepare_patch(self, path: str, otherwise: str) -> None:
        """Make sure that a file is kept: a copy of the real one if the sandbox shows it, else the text `otherwise`."""
        if self.place(path).exists():
            return
        real = Path(path).resolve()
        content = otherwise
        if self._is_visible(real):
            content = read_text(real.parent, real.name) or otherwise
        if content:
            self.put(path, content)

    def locate(self, path: str) -> str | None:
        """Return the kept file for an absolute path, or the kept folder if the sandbox has no real one."""
        place = inside(self.root, path.lstrip("/"))
        with contextlib.suppress(OSError):
            if place and place.is_file():
                return str(place)
            real = Path(path).resolve()
            is_shown = real.exists() and self._is_visible(real)
            if place and place.is_dir() and place != self.root and not is_shown:
                return str(place)
        return None

    def redirect(self, command: str, cwd: str) -> tuple[str, set[str]]:
        """Point the words of a command line that name kept files at them. Also return the paths that it names."""
        pieces, named = [], set()
        position, previous = 0, ""
        for found in SHELL_WORD.finditer(command):
            word = "".join(found.groups(""))
            path = self._tape.absolute(word, cwd)
            if previous == "cd":
                cwd = path
            previous = word
            located = word and self.locate(path)
            if located:
                named.add(path)
                pieces += [command[position : found.start()], shlex.quote(located)]
                position = found.end()
        return "".join(pieces) + command[position:], named

    def texts(self) -> dict[str, str]:
        """Return the text of each file that the agent wrote and did not delete, by absolute path."""
        found = {}
        for path in sorted(self.written):
            content = read_text(self.root, path.lstrip("/"))
            if content is not None:
                found[path] = content
        return found
