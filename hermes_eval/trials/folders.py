"""The throw-away directories of one attempt, and safe reading of what an agent left in them."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

MAX_FILE_BYTES = 20_000_000


class Folders:
    """A home, a workspace and a temporary directory, whose names say nothing of the task."""

    def __init__(self) -> None:
        self.root = Path(tempfile.mkdtemp(prefix="hermes-")).resolve()
        self.home, self.workspace, self.tmp = self.root / "home", self.root / "workspace", self.root / "tmp"
        self.hermes_home = self.home / ".hermes"
        for folder in (self.home, self.workspace, self.tmp, self.hermes_home):
            folder.mkdir(0o700)

    def __enter__(self) -> "Folders":
        return self

    def __exit__(self, *_: object) -> None:
        for _entry in _entries(self.root):  # unlocks each directory
            pass
        with contextlib.suppress(RecursionError):
            shutil.rmtree(self.root, ignore_errors=True)

    def remove_unsafe_entries(self) -> list[str]:
        """Remove pipes, sockets and links that lead out, so that no grader can open them. Returns their paths."""
        removed = []
        for folder in (self.workspace, self.home):
            if folder.is_symlink() or not folder.is_dir():
                folder.unlink(missing_ok=True)
                folder.mkdir(0o700)
            for entry in _entries(folder):
                path = Path(entry.path)
                if entry.is_symlink():
                    is_safe = bool(inside(folder, path)) or _is_venv_python(path)
                else:
                    is_safe = entry.is_file() or entry.is_dir()
                if not is_safe:
                    path.unlink()
                    removed.append(str(path.relative_to(self.root)))
        return removed


def fill(folder: Path, files: Mapping[str, str]) -> None:
    """Create files, as programs if they start with `#!`. A name that ends in `/` is a directory."""
    for name, text in files.items():
        path = folder / name
        for parent in reversed([path, *path.parents] if name.endswith("/") else path.parents):
            if not parent.is_dir():
                parent.mkdir(0o700)
        if not name.endswith("/"):
            path.touch(0o700 if text.startswith("#!") else 0o600)
            path.write_text(text, "utf-8")


def inside(folder: Path, path: str | Path) -> Path | None:
    """Follow the links in a path. Return where it leads if that is in the folder, and else None."""
    try:
        real = Path(os.path.realpath(folder / path))
    except (ValueError, RecursionError):
        return None
    return real if real.is_relative_to(folder) else None


def read_text(folder: Path, path: str | Path) -> str | None:
    """Read a regular file in the folder, or return None if there is none. A file past the limit raises OSError."""
    real = inside(folder, path)
    if not real or not os.path.isfile(real):
        return None
    if real.stat().st_size > MAX_FILE_BYTES:
        raise OSError(f"{path} is larger than the limit of {MAX_FILE_BYTES} bytes")
    return real.read_text("utf-8", "replace")


def names(folder: Path) -> list[str]:
    """List everything below a folder, relative to it, without following a link."""
    return sorted(os.path.relpath(entry.path, folder) for entry in _entries(folder))


def first_few(items: list[str]) -> str:
    """Join names for a message, such as: `a, b, c, d, e and 3 more`."""
    if len(items) > 5:
        return f"{', '.join(items[:5])} and {len(items) - 5} more"
    return ", ".join(items)


def _is_venv_python(link: Path) -> bool:
    target = os.path.realpath(link)
    named = link.name.startswith("python") and os.path.basename(target).startswith("python")
    return named and link.parent.name == "bin" and os.path.isfile(target) and os.access(target, os.X_OK)


def _entries(top: Path) -> Iterator[os.DirEntry[str]]:
    """Yield everything below a folder. A directory that the agent locked is unlocked first."""
    waiting = [str(top)]
    while waiting:
        folder = waiting.pop()
        with contextlib.suppress(OSError):
            if not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
                os.chmod(folder, 0o700)
            for entry in list(os.scandir(folder)):
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(entry.path)
                yield entry
