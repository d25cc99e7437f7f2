"""Read a live profile's files once for all trials, and rewrite the paths in them that lead to the live home."""

import hashlib
import os
import re
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from hermes_tool_policy.common.errors import Error

from .credentials import MessagingCredentials

TRIAL_HOME = "/HERMES_HOME_OF_THE_TRIAL"  # stands for a path that differs from trial to trial
MAX_FILES = 20_000
MAX_BYTES = 200_000_000

# What a home holds of live work and of credentials. Not even a link or a hook's command brings it along.
_PRIVATE = [".env*", "auth.*", "config.yaml*", "state.db*", "sessions", "cron", "kanban*", "logs", "eval"]
_PRIVATE += ["gateway*", "platforms", "pairing", "whatsapp", "channel_directory.json", "mcp-tokens", "*oauth*.json"]
_PRIVATE += ["profiles", "active_profile", "tool-policy", "backups", "state-snapshots"]
_LITTER = [".git", "__pycache__", "*.log", "*.md.lock", ".DS_Store"]
_NOT_COPIED = {".env": "it may hold credentials", "node_modules": "installed packages are not copied"}
_INSTALLED = ("hermes-agent", "node")  # where Hermes' installer puts programs in a home


@dataclass(frozen=True)
class File:
    data: bytes
    executable: bool
    sha256: str  # of the bytes as they were read


class Snapshot:
    """Files by their path in a trial's Hermes home. Links are followed, so a trial only ever has plain files."""

    def __init__(self, homes: list[Path], hidden: list[Path]) -> None:
        """`homes` are the profile's directory and the root home. No link is followed into `hidden`."""
        self.files: dict[str, File] = {}
        self.folders: set[str] = set()  # that a copied file or setting expects to exist
        self.environments: set[Path] = set()  # installed programs in the live home, which are used in place
        self.left_out: list[str] = []
        self.messaging = MessagingCredentials(os.environ, {})  # which are taken out of each text file
        self._homes = [spelling for home in homes for spelling in (home, home.resolve())]
        self._hidden = [path.resolve() for path in hidden]
        self._bytes = 0
        self._spellings = {str(home): home for home in self._homes}
        for home in self._homes:
            if home.is_relative_to(Path.home()):
                below = home.relative_to(Path.home())
                self._spellings |= {f"{start}/{below}": home for start in ("~", "$HOME", "${HOME}")}
        starts = "|".join(map(re.escape, sorted(self._spellings, key=len, reverse=True)))
        self._live_path = re.compile(rf"(?<![\w.])({starts})(?![\w-]|\.\w)((?:/[\w.@+-]+)*)")

    def add(self, source: Path, name: str, above: tuple[Path, ...] = ()) -> None:
        """Add a file or a whole folder under that name. `above` has the folders that led to it."""
        real = Path(os.path.realpath(source))
        if real in above or any(fnmatch(source.name, pattern) for pattern in _LITTER):
            return
        reason = self._why_not(source, real)
        if reason:
            self.left_out.append(f"{name} ({reason})")
        elif real.is_dir():
            for child in sorted(source.iterdir()):
                self.add(child, f"{name}/{child.name}", (*above, real))
        else:
            self._bytes += real.stat().st_size
            if len(self.files) >= MAX_FILES or self._bytes > MAX_BYTES:
                limit = f"{MAX_FILES} files or {MAX_BYTES // 1_000_000} MB"
                raise Error(f"there is more than {limit} to copy into each trial; the limit was reached at {source}")
            self.put(name, real.read_bytes(), executable=os.access(real, os.X_OK))

    def put(self, name: str, data: bytes, *, executable: bool = False, relocate: bool = True) -> None:
        """Add a file with this content."""
        sha256 = hashlib.sha256(data).hexdigest()
        if relocate and b"\0" not in data:
            written = data.decode(errors="surrogateescape")
            text = self.messaging.remove_from(written)
            if text != written:
                self.left_out.append(f"a messaging credential in {name}")
            data = self.relocate(text).encode(errors="surrogateescape")
        self.files[name] = File(data, executable, sha256)

    def remove(self, folder: str) -> None:
        """Forget all that is in a folder."""
        self.files = {name: file for name, file in self.files.items() if not name.startswith(f"{folder}/")}

    def relocate(self, value: Any) -> Any:
        """Rewrite each path of the live home in a text or JSON value, so that it starts with TRIAL_HOME."""
        if isinstance(value, dict):
            return {key: self.relocate(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.relocate(item) for item in value]
        if isinstance(value, str) and any(spelling in value for spelling in self._spellings):
            return self._live_path.sub(self._relocate_path, value)
        return value

    def name_in_home(self, path: Path) -> Path | None:
        """Make a path relative to the live home, or return None if it lies outside."""
        for home in self._homes:
            if path.is_relative_to(home):
                return path.relative_to(home)
        return None

    def is_private(self, path: Path) -> bool:
        """Tell whether a path holds live work, a credential or a whole home."""
        if any(home.is_relative_to(path) for home in self._homes):
            return True
        parts = (self.name_in_home(path) or Path()).parts
        if len(parts) > 2 and parts[0] == "profiles":  # profiles share skills through links
            parts = parts[2:]
        return bool(parts) and any(fnmatch(parts[0], pattern) for pattern in _PRIVATE)

    def environment_of(self, path: Path) -> Path | None:
        """Find the virtual environment or installed program in the live home that a path is part of."""
        for folder in (path, *path.parents):
            name = self.name_in_home(folder)
            if name and name.parts and (str(name) in _INSTALLED or os.path.isfile(folder / "pyvenv.cfg")):
                return folder
        return None

    def write(self, hermes_home: Path) -> None:
        """Create the files in a trial. What the task itself has put there stays."""
        for folder in self.folders | {os.path.dirname(name) for name in self.files}:
            (hermes_home / folder).mkdir(0o700, parents=True, exist_ok=True)
        for name, file in self.files.items():
            path = hermes_home / name
            if not path.exists():
                path.write_bytes(file.data.replace(TRIAL_HOME.encode(), bytes(hermes_home)))
                path.chmod(0o700 if file.executable else 0o600)

    def _why_not(self, source: Path, real: Path) -> str | None:
        if not (os.path.isfile(real) or os.path.isdir(real)):
            return "neither a file nor a folder"
        if self.is_private(real):
            return "it leads to live work or credentials"
        if real in self._hidden or (source.is_symlink() and any(map(real.is_relative_to, self._hidden))):
            return "it leads to the evals or their reports"
        if os.path.isfile(real / "pyvenv.cfg"):
            return _NOT_COPIED["node_modules"]
        return _NOT_COPIED.get(source.name)

    def _relocate_path(self, found: re.Match[str]) -> str:
        below = os.path.normpath(found[2].lstrip("/"))
        live = self._spellings[found[1]] / below
        environment = self.environment_of(live)
        if environment:
            self.environments.add(environment)
            return str(live)
        if not below.startswith((".", "profiles")):
            folder = below if os.path.isdir(live) else os.path.dirname(below)
            if os.path.isdir(self._spellings[found[1]] / folder):
                self.folders.add(folder)
        if found[1].endswith(("~/.hermes", "HOME/.hermes", "HOME}/.hermes")):  # a trial's home has that name too
            return found[0]
        return TRIAL_HOME + found[2]
