"""Resolve a path as Hermes' tools will, and match it against the path patterns of a rule."""

from __future__ import annotations

import errno
import os
from fnmatch import fnmatchcase

from .tools import is_glob

MAX_PATH = 4096
MAX_LINKS = 40
MAX_SEARCH_ENTRIES = 200_000


class Unresolved(Exception):
    """It cannot be known for certain where a path leads."""


class Workspace:
    """The directories that one call's paths are resolved against, as far as they are known outside Hermes."""

    def __init__(self, profile_dir: str, cwd: str | None = None) -> None:
        self.profile_dir = profile_dir
        self._cwd = cwd
        self._plain = "/"  # the last directory found to have no symlink in its path
        # Whether the file tools work on this machine's files, rather than in a container or over SSH.
        self.is_local = os.environ.get("TERMINAL_ENV", "").strip().lower() in ("", "local")

    def cwd(self) -> str | None:
        """Return the task's working directory, which `cd` moves, or None if it is not certain."""
        return self._cwd

    def shell_cwd(self) -> str | None:
        """Return the directory where the terminal's next command starts. The file tools may be in another."""
        return self.cwd()

    def user_home(self) -> str:
        """Return the directory that `~` means in a manifest."""
        return (os.environ.get("HERMES_REAL_HOME") or os.environ.get("HOME") or os.path.expanduser("~")).rstrip("/")

    def tool_home(self) -> str | None:
        """Return what `~` means to the file tools, or None if that depends on the release of Hermes."""
        home = self.user_home()
        process_home = os.environ.get("HOME") or home
        if home != process_home.rstrip("/") or os.access(self.profile_dir + "/home/", os.F_OK):
            return None
        return home

    def absolute(self, path: str) -> str:
        """Make a file tool's path absolute, by putting in the home or the working directory. Raises Unresolved."""
        if path.startswith("/"):
            return path
        if not self.is_local or path.startswith("-"):  # the file tools' shell commands would take it for an option
            raise Unresolved
        first, _, rest = path.partition("/")
        if first == "~":
            base = self.tool_home()
        elif first.startswith("~") and first.isprintable():
            base = os.path.expanduser(first)
        else:
            base, rest = self.cwd(), path
        if base is None or not f"{base}/".startswith("/"):
            raise Unresolved
        return f"{base}/{rest}"

    def follow(self, path: str) -> tuple[str, list[str]]:
        """Follow the symlinks of an absolute path. Return where it leads, and its name before each symlink."""
        if len(path) > MAX_PATH or not (path.isprintable() or _is_text(path)):
            raise Unresolved
        if not self.is_local:
            if ".." in path.split("/"):
                raise Unresolved
            return os.path.normpath("/" + path.lstrip("/")), []
        done, _, name = path.rpartition("/")
        ahead = [name]  # the names still to follow, the next one last
        if not self._is_plain(done):
            done, ahead = "", path.split("/")[::-1]
        aliases: list[str] = []
        while ahead:
            name = ahead.pop()
            if not name or name == ".":
                continue
            if name == "..":
                done = done.rpartition("/")[0]
                continue
            here = f"{done}/{name}"
            try:
                target = os.readlink(here)
            except OSError as error:
                if error.errno == errno.ENAMETOOLONG:
                    raise Unresolved from None
                done = here
                continue
            if len(aliases) == MAX_LINKS or here.startswith("/proc/"):  # /proc/self differs in the tool's process
                raise Unresolved
            aliases.append(os.path.normpath("/".join([here, *reversed(ahead)])))
            ahead += reversed(target.split("/"))
            if target.startswith("/"):
                done = ""
        return done or "/", aliases

    def _is_plain(self, folder: str) -> bool:
        """Ask Linux whether a directory's path has no symlink. That takes three system calls at any depth."""
        if self._plain.startswith(folder + "/"):
            return True
        try:
            descriptor = os.open(folder, os.O_PATH | os.O_DIRECTORY)
            try:
                plain = folder != "/" and os.readlink(f"/proc/self/fd/{descriptor}") == folder
            finally:
                os.close(descriptor)
        except (OSError, AttributeError):
            return False
        if plain:
            self._plain = folder + "/"
        return plain


def _is_text(path: str) -> bool:
    return "\0" not in path and not any("\ud800" <= char <= "\udfff" for char in path)


def folded(name: str) -> str:
    """Return one spelling for all the names that a disk may take for the same, by letter case or Unicode form."""
    if name.isascii():
        return name.lower()
    import unicodedata

    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", name).casefold())


def _under(path: str, root: str) -> bool:
    return path == root or path.startswith(root + "/")


class PathPattern:
    """A directory, file or glob. It covers what it names and everything below that."""

    def __init__(self, text: str) -> None:
        self.text = text
        names = text.split("/")
        if names[0] not in ("", "~"):
            names = ["", "**", *names]
        while names[-1] in ("**", "") and len(names) > 1:
            names.pop()
        fixed = next((index for index, name in enumerate(names) if is_glob(name)), len(names))
        self._root = "/".join(names[:fixed])  # empty for the file system's root
        self._globs = [(name, is_glob(name)) for name in names[fixed:]]
        self.has_wildcard = bool(self._globs)

    def root(self, workspace: Workspace) -> str:
        """Return the part of the pattern before its first wildcard, with `~` put in."""
        return workspace.user_home() + self._root[1:] if self._root.startswith("~") else self._root

    def roots(self, workspace: Workspace, *, profile_home: bool = False) -> list[str]:
        """List the root as written and where it leads now. With `profile_home`, `~` also means the profile's home."""
        if not self._root:
            return [""]
        roots = [self.root(workspace)]
        if profile_home and self._root[0] == "~" and os.access(workspace.profile_dir + "/home", os.F_OK):
            roots.append(f"{workspace.profile_dir}/home{self._root[1:]}")
        for root in tuple(roots):
            try:
                real, aliases = workspace.follow(root)
            except Unresolved:
                continue
            if aliases:
                roots.append(real.rstrip("/"))
        return roots

    def covers(self, path: str, root: str) -> bool:
        """Say whether the pattern, starting at one of its roots, covers an absolute path."""
        if not _under(path, root):
            return False
        if not self.has_wildcard:
            return True
        names = path[len(root) + 1 :].split("/") if len(path) > len(root) + 1 else []
        reached = [0]  # how many of the names the globs so far can have used up
        for glob, wild in self._globs:
            if glob == "**":
                reached = list(range(reached[0], len(names) + 1))
            else:
                ahead = (at for at in reached if at < len(names))
                reached = [at + 1 for at in ahead if names[at] == glob or (wild and fnmatchcase(names[at], glob))]
            if not reached:
                return False
        return True

    def may_be_in(self, directory: str, root: str) -> bool:
        """Say whether a directory can hold what the pattern covers. With a wildcard, only `found_in` is sure."""
        directory = directory.rstrip("/")
        return _under(root, directory) or (self.has_wildcard and _under(directory, root))

    def found_in(self, directory: str, root: str, file_glob: str) -> bool:
        """Look through a directory for a covered file whose name fits `file_glob`, without following symlinks."""
        folders, left = [max(directory, root, key=len)], MAX_SEARCH_ENTRIES
        while folders:
            try:
                with os.scandir(folders.pop()) as entries:
                    for entry in entries:
                        left -= 1
                        if left < 0:
                            raise Unresolved
                        if entry.is_dir(follow_symlinks=False):
                            folders.append(entry.path)
                        elif self.covers(entry.path, root) and fnmatchcase(entry.name, file_glob):
                            return True
            except OSError:
                continue  # the search cannot read it either
        return False


class AnySpellingPattern(PathPattern):
    """A pattern under `never`, which covers a place in any letter case and Unicode form.

    A Mac's disk takes `~/.SSH` for `~/.ssh`. The disk is not asked, since it may be remote and can differ by directory.
    """

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._folded = PathPattern(folded(text))
        # Folding can narrow these: `[!a-z]` no longer fits `A`, and `?` no longer fits `ß`, which becomes `ss`.
        self._also_as_written = "[" in text or "?" in text

    def covers(self, path: str, root: str) -> bool:
        """Say whether the pattern covers an absolute path, however either is spelt."""
        if self._folded.covers(folded(path), folded(root)):
            return True
        return self._also_as_written and super().covers(path, root)

    def may_be_in(self, directory: str, root: str) -> bool:
        """Say whether a directory can hold what the pattern covers, however either is spelt."""
        return super().may_be_in(folded(directory), folded(root))
