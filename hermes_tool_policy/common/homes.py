"""Where Hermes keeps its root home and its profiles."""

import os
from pathlib import Path

from .errors import Error

DEFAULT_PROFILE = "default"


class Home:
    """A root home, and the profile that the user chose in it, if any."""

    def __init__(self, root: Path, profile: str | None = None) -> None:
        self.root = root
        self.profile = profile

    @classmethod
    def find(cls, home: str | os.PathLike[str] | None = None, profile: str | None = None) -> "Home":
        """Resolve `--home` and `-p`. A home that is itself `ROOT/profiles/NAME` means that profile of ROOT."""
        root = Path(os.path.abspath(os.path.expanduser(home or os.environ.get("HERMES_HOME") or "~/.hermes")))
        if root.parent.name == "profiles":
            return cls(root.parent.parent, profile or root.name)
        return cls(root, profile)

    @property
    def eval_dir(self) -> Path:
        """The scorer's own directory, shared by all profiles."""
        return self.root / "eval"

    def profile_dir(self, name: str) -> Path:
        """Where a profile's home is, or would be."""
        return self.root if name == DEFAULT_PROFILE else self.root / "profiles" / name

    def all_profiles(self) -> dict[str, Path]:
        """Every profile that exists, by name."""
        if not self.root.is_dir():
            raise Error(f"no Hermes home at {self.root}: pass --home DIR or set HERMES_HOME")
        folder = self.root / "profiles"
        named = sorted(path for path in folder.iterdir() if path.is_dir()) if folder.is_dir() else []
        return {DEFAULT_PROFILE: self.root} | {path.name: path for path in named if path.name != DEFAULT_PROFILE}

    def profiles(self) -> dict[str, Path]:
        """The chosen profile, or all of them if none was chosen."""
        found = self.all_profiles()
        if self.profile is None:
            return found
        if self.profile not in found:
            raise Error(f"no profile {self.profile!r} in {self.root}; it has: {', '.join(found)}")
        return {self.profile: found[self.profile]}

    def one_profile(self) -> tuple[str, Path]:
        """Name and directory of the chosen profile, or of the default one."""
        return next(iter(self.profiles().items()))
