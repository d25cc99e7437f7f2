"""Find Hermes' root home and its profiles, by one rule for all commands."""

import contextlib
import os
import shlex
from pathlib import Path

from .errors import Error
from .files import StrPath
from .masking import remember_environment, remember_profile

DEFAULT_PROFILE = "default"


def _named_home(option: StrPath | None) -> StrPath:
    """Return the home that the user named by `--home` or else by HERMES_HOME, or an empty text."""
    return option or os.environ.get("HERMES_HOME", "").strip()


def _require(folder: Path) -> None:
    if not folder.is_dir():
        raise Error(f"no Hermes home at {folder}: check --home DIR, or HERMES_HOME")


class Home:
    """A root home, and the profiles that the user chose in it. If none was chosen, all of them count."""

    def __init__(self, root: Path, *profiles: str | None) -> None:
        self.root = root
        self.chosen = tuple(dict.fromkeys(name for name in profiles if name is not None))

    @classmethod
    def find(cls, home: StrPath | None = None, *profiles: str | None, check: bool = False) -> "Home":
        """Resolve `--home`, else HERMES_HOME, else ~/.hermes. `ROOT/profiles/NAME` means that profile of ROOT.

        With `check`, a home that the user named must exist. ~/.hermes need not: see `require`.
        Every command starts here, so this also tells the masker of the home's secrets.
        """
        named = _named_home(home)
        folder = Path(os.path.abspath(os.path.expanduser(named or "~/.hermes")))
        if check and named:
            _require(folder)
        if folder.parent.name != "profiles":
            found = cls(folder, *profiles)
        elif any(profiles):
            found = cls(folder.parent.parent, *profiles)
        else:
            found = cls(folder.parent.parent, folder.name)
        found.remember_secrets()
        return found

    def remember_secrets(self) -> None:
        """Have the masker mask the secrets of each profile's `.env`, and of our environment, by their values.

        A process that runs for long calls this before each pass, to learn of new keys.
        """
        remember_environment()
        remember_profile(self.root)
        with contextlib.suppress(Error, OSError):  # the command that needs these folders reports them
            for folder in self.all_profiles().values():
                remember_profile(folder)

    def require(self) -> None:
        """Raise Error unless the home exists."""
        _require(self.root)

    @property
    def profile(self) -> str | None:
        """Return the chosen profile if there is exactly one. A command that takes several should use `includes`."""
        if len(self.chosen) == 1:
            return self.chosen[0]
        return None

    def includes(self, profile: str) -> bool:
        """Say whether a profile counts: it was chosen, or none was."""
        return not self.chosen or profile in self.chosen

    @property
    def eval_dir(self) -> Path:
        """Return hermes-eval's own directory, which all profiles share."""
        return self.root / "eval"

    def profile_dir(self, name: str) -> Path:
        """Return the directory of a profile, whether or not it exists."""
        if name == DEFAULT_PROFILE:
            return self.root
        return self.root / "profiles" / name

    def all_profiles(self) -> dict[str, Path]:
        """Return the directory of every profile that exists, by name."""
        self.require()
        found = {DEFAULT_PROFILE: self.root}
        folder = self.root / "profiles"
        if folder.is_dir():
            for path in sorted(folder.iterdir()):
                if path.is_dir() and not path.name.startswith("."):  # Hermes notes deleted profiles in .deleted
                    found.setdefault(path.name, path)
        return found

    def profiles(self) -> dict[str, Path]:
        """Return the directories of the chosen profiles by name, or of all if none was chosen."""
        found = self.all_profiles()
        for name in self.chosen:
            if name not in found:
                raise Error(f"no profile {name!r} in {self.root}; it has: {', '.join(found)}")
        return {name: path for name, path in found.items() if self.includes(name)}

    def one_profile(self) -> tuple[str, Path]:
        """Return the name and directory of the chosen profile, or of the default one."""
        return next(iter(self.profiles().items()))


def policy_command(profile_dir: Path, words: str) -> str:
    """Spell a command of `hermes-tool-policy` for advice, in backticks and with the flags that name this profile."""
    home = Home.find(profile_dir)
    options = ["-p", home.profile or DEFAULT_PROFILE]
    if home.root != Home.find().root:
        options += ["--home", str(home.root)]
    return f"`hermes-tool-policy {words} {shlex.join(options)}`"
