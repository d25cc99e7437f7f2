"""Describe a tool call to the checks: its paths, hosts, command and arguments, each worked out when first asked for."""

from __future__ import annotations

import json

from .hosts import MAX_VALUES, Hosts, find_hosts
from .paths import PathPattern, Unresolved, Workspace
from .targets import Targets, find_targets, searched_names
from .tools import FILE_TOOLS, canonical

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .bash.effects import Effects


class Undecided(Exception):
    """A check cannot be applied to a call. The text says why, and holds nothing of the call."""


class Unjudgeable(Undecided):
    """The cause is the call itself and not a gap in the log, so `replay` knows that `on_error` would decide."""


class Argument:
    """The texts of one argument. If `why_partial` is set, they are only pieces of it."""

    def __init__(self, texts: list[str], why_partial: str = "") -> None:
        self.texts, self.why_partial = texts, why_partial


class Call:
    """A call that is about to run. `args` is None if its arguments could not be read."""

    def __init__(self, tool: str, args: dict[str, object] | None, workspace: Workspace) -> None:
        self.tool = canonical(tool)
        self.args = args
        self.workspace = workspace
        self.earlier: int | None = 0  # how many calls to this tool its run has made; None if that is not known
        self.cleared: set[str] = set()  # a digest of each `deny_args` pattern that its whole argument does not match
        self._targets: Targets | None = None
        self._effects: Effects | None = None
        self._hosts: Hosts | None = None

    def targets(self) -> Targets:
        """Return the paths that the call names."""
        if self._targets is None:
            if self.args is None:
                self._targets = Targets()
                self._targets.unresolved.append("<arguments>")
            else:
                self._targets = find_targets(self.tool, self.args, self.workspace)
        return self._targets

    def effects(self) -> Effects | None:
        """Return what the call's command can do, or the line that `process` types into a program.

        None if it has neither.
        """
        if self._effects is not None:
            return self._effects
        from .bash.effects import Effects, effects_of  # not above: most calls need no parser

        if self.args is None:
            return Effects(unreadable="the arguments could not be read")
        line = self.args.get("data" if self.tool == "process" else "command")
        if not line:
            return None
        if not isinstance(line, str):
            return Effects(unreadable="it is not text")
        if self.tool == "process" and self.args.get("action") != "submit" and not line.endswith("\n"):
            return Effects(unreadable="it is typed only in part")
        directory = self._shell_directory(self.args.get("workdir")) if ">" in line else None  # for redirections
        self._effects = effects_of(line, self.workspace, directory)
        return self._effects

    def _shell_directory(self, workdir: object) -> str | None:
        """Return the directory in which the call's command starts, or None if that is not certain."""
        if self.tool != "terminal":
            return None
        if not workdir:
            return self.workspace.shell_cwd() if self.workspace.is_local else None
        if not isinstance(workdir, str) or not workdir.startswith(("/", "~/")) or ".." in workdir:
            return None
        try:
            return self.workspace.absolute(workdir)
        except Unresolved:
            return None

    def hosts(self) -> Hosts:
        """Return the hosts of the call's URLs. A URL in what a file tool writes or looks for is only text."""
        if self.args is None:
            raise Undecided("the arguments could not be read")
        if self._hosts is None:
            self._hosts = Hosts() if self.tool in FILE_TOOLS else find_hosts(self.args)
        return self._hosts

    def search_reaches(self, pattern: PathPattern, directory: str, root: str) -> bool:
        """Tell whether this call, a search of a directory, can show a file that a wildcard pattern covers."""
        if not self.workspace.is_local:
            raise Unresolved
        return pattern.found_in(directory, root, searched_names(self.args or {}))

    def argument(self, name: str) -> Argument:
        """Return the argument with this lower-case name. It has no texts if the call lacks it."""
        if self.args is None:
            raise Undecided("the arguments could not be read")
        return Argument([text for key, value in self.args.items() if str(key).lower() == name for text in texts(value)])


def texts(value: object) -> list[str]:
    """List the texts of an argument on which patterns are tried.

    A text gives itself. A list or a mapping gives each of its values, and all of them joined by spaces.
    """
    if isinstance(value, str):
        return [value]
    found, ahead = [], [value]
    for _ in range(MAX_VALUES):
        item = ahead.pop()
        if isinstance(item, dict):
            ahead += reversed(item.values())
        elif isinstance(item, list | tuple):
            ahead += reversed(item)
        elif isinstance(item, bool):
            found.append(json.dumps(item))
        elif item is not None:
            found.append(str(item))
        if not ahead:
            if len(found) > 1:
                found.append(" ".join(found))
            return found
    raise Undecided(f"an argument holds more than {MAX_VALUES} values")
