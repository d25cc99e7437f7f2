"""A tool call, as the argument rules see it."""

from __future__ import annotations

import json

from .paths import PathPattern, Unresolved, Workspace
from .regexes import Undecided, first_match
from .targets import Targets, find_targets, searched_names
from .tools import canonical

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MAX_VALUES = 100_000


class Call:
    """A call that is about to run. `args` is None if its arguments could not be read."""

    def __init__(self, tool: str, args: dict[str, Any] | None, workspace: Workspace) -> None:
        self.tool = canonical(tool)
        self.args = args
        self.workspace = workspace
        self._targets: Targets | None = None

    def targets(self) -> Targets:
        """The paths that it names."""
        if self._targets is None:
            if self.args is None:
                self._targets = Targets()
                self._targets.unresolved.append("<arguments>")
            else:
                self._targets = find_targets(self.tool, self.args, self.workspace)
        return self._targets

    def search_reaches(self, pattern: PathPattern, directory: str, root: str) -> bool:
        """Whether this search of a directory can show a file that a wildcard pattern covers."""
        if not self.workspace.is_local():
            raise Unresolved
        return pattern.found_in(directory, root, searched_names(self.args or {}))

    def matching(self, argument: str, patterns: dict[str, int]) -> str | None:
        """A pattern that is found in the argument with this lower-case name."""
        if self.args is None:
            raise Undecided("the arguments could not be read")
        found = [text for name, value in self.args.items() if str(name).lower() == argument for text in texts(value)]
        return first_match(patterns, found) if found else None


def texts(value: object) -> list[str]:
    """What patterns are tried on: a text itself; of a list or mapping each value, and all of them joined by spaces."""
    if isinstance(value, str):
        return [value]
    found, ahead = [], [value]
    for _ in range(MAX_VALUES):
        item = ahead.pop()
        if isinstance(item, dict | list | tuple):
            ahead += reversed(item.values() if isinstance(item, dict) else item)
        elif item is not None:
            found.append(json.dumps(item) if isinstance(item, bool) else str(item))
        if not ahead:
            return [*found, " ".join(found)] if len(found) > 1 else found
    raise Undecided(f"an argument holds more than {MAX_VALUES} values")
