"""Check `paths`: the places that a call's files must be `within`, and the places where they may `never` be."""

from __future__ import annotations

import os
import re

from ..calls import Call, Undecided
from ..paths import AnySpellingPattern, PathPattern, Unresolved, Workspace
from ..targets import Targets
from ..tools import FILE_TOOLS, builtin_access
from .base import Check, Decision

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from ...common.yamlfile import Node

Places = dict[str, list[str]]  # under `within` and `never`

_MAX_PROPOSED = 8
_GIVE_ABSOLUTE = "Do not retry it unchanged: give an absolute path."
_GIVE_NARROWER = "Do not retry it unchanged: give the absolute path of a narrower directory."
_MISREAD_PLACES = {
    r"\{.*,.*\}": "braces are not expanded; list each place by itself",
    r"\$\{?[A-Za-z_]": "variables are not expanded; write the path out",
    r"[ ,;](~/|/|\*\*/)": "it is read as one place; write several as [a, b]",
}


class Paths(Check):
    """Denies a call with a path that breaks `never` or `within`, or that is not certain."""

    KEY = "paths"

    def __init__(self, value: Places) -> None:
        self.places = value
        self.within = [PathPattern(text) for text in value.get("within", ())]
        self.never: list[PathPattern] = [AnySpellingPattern(text) for text in value.get("never", ())]
        self._has_commands = False

    @classmethod
    def parse(cls, node: Node) -> Paths | None:
        value = {}
        for name, places in node.fields(("within", "never")).items():
            if places.value == "~":  # YAML reads a lone ~ as nothing
                value[name] = ["~"]
            elif places.is_null and name == "within":
                raise places.error("expected a list of directories; `[]` allows none")
            elif places.sequence() or name == "within":
                value[name] = [_place(item, name) for item in places.sequence()]
        return cls(value) if value else None

    def dump(self) -> Places:
        return self.places

    def link(self, checks: Sequence[Check]) -> None:
        self._has_commands = any(check.KEY == "commands" for check in checks)  # which has warnings of its own

    def decide(self, call: Call) -> Decision | None:
        return self.judge(call.targets(), call)

    def judge(self, targets: Targets, call: Call) -> Decision | None:
        """Judge some paths of a call by `never` and `within`. Return a deny, or None."""
        workspace = call.workspace
        never = [(pattern, root) for pattern in self.never for root in pattern.roots(workspace, profile_home=True)]
        for path in targets.paths + targets.aliases:
            for pattern, root in never:
                if pattern.covers(path, root):
                    return Decision("deny", "paths.never", f"The path {path} is off limits ({pattern.text})")
        for path in targets.paths:
            if "within" in self.places and not self._is_within(path, workspace):
                allowed = ", ".join(self.places["within"][:10]) or "none"
                return Decision("deny", "paths.within", f"The path {path} is outside the allowed places ({allowed})")
        if targets.unresolved:
            reason = f"The path {targets.unresolved[0]} cannot be resolved for certain"
            return Decision("deny", "paths", reason, _GIVE_ABSOLUTE)
        if call.tool == "search_files":
            return _decide_search(call, never)
        return None

    def _is_within(self, path: str, workspace: Workspace) -> bool:
        for pattern in self.within:  # as written first, which costs no look at the disk
            if pattern.covers(path, pattern.root(workspace)):
                return True
        return any(pattern.covers(path, root) for pattern in self.within for root in pattern.roots(workspace))

    def explain(self) -> str:
        return "; ".join(f"{name} [{', '.join(places)}]" for name, places in self.places.items())

    def warnings(self, tool: str) -> Iterator[tuple[str, str]]:
        for place in self.within + self.never:
            for shape, advice in _MISREAD_PLACES.items():
                if re.search(shape, place.text):
                    yield "typo", f"paths: {place.text}: {advice}"
        if builtin_access(tool) and tool not in FILE_TOOLS and not tool.startswith("mcp_") and not self._has_commands:
            yield "hollow", f"paths sees only arguments that are paths, such as `workdir`, not what {tool} then touches"

    @classmethod
    def combine(cls, checks: Sequence[Paths]) -> Places:
        value = {}
        limits = [check.places["within"] for check in checks if "within" in check.places]
        if limits:
            value["within"] = _in_all(limits)
        never = [pattern.text for check in checks for pattern in check.never]
        if never:
            value["never"] = never
        return value

    @classmethod
    def observe(cls, call: Call) -> list[str]:
        if call.tool == "terminal":
            return _redirected(call)
        if call.tool not in ("write_file", "patch"):
            return []
        targets = call.targets()
        if targets.unresolved:
            raise Undecided("a path was not certain")
        return targets.paths

    @classmethod
    def propose(cls, observed: set[str], present: Places | None) -> Places | None:
        if all(path.endswith("/") for path in observed) or (present and "within" in present):
            return present
        return (present or {}) | {"within": _places_for(observed)}


def _place(node: Node, kind: str) -> str:
    """Read one place under `within` or `never`, and return it in normal form."""
    if node.value == "~":
        return "~"
    text = node.text().strip()
    first = text.partition("/")[0]
    if not text or not text.isprintable() or len(text) > 4096:
        raise node.error("expected a path")
    if "$" in first or "%" in first:
        raise node.error("variables are not expanded; write the path out, or start it with ~/")
    if "\\" in text:
        raise node.error("write the path with / and without backslashes")
    if first.startswith("~") and first != "~":
        text = os.path.expanduser(text)
        if text.startswith("~"):
            raise node.error(f"no user {first[1:]!r}; did you mean '~/{text[1:]}'?")
    elif first in (".", "..") or (kind == "within" and first not in ("", "~", "**")):
        raise node.error(f"{text!r} is relative, and the working directory moves; start it with /, ~/ or **/")
    if ".." in text.split("/"):
        raise node.error("write the path without `..`")
    return os.path.normpath(text).replace("//", "/")


def _decide_search(call: Call, never: list[tuple[PathPattern, str]]) -> Decision | None:
    """Deny a search of a directory that holds a `never` place. The disk is read only if the names cannot tell."""
    searches = [(path, pattern, root) for path in call.targets().paths for pattern, root in never]
    for path, pattern, root in sorted(searches, key=lambda search: search[1].has_wildcard):
        try:
            if pattern.may_be_in(path, root) and (not pattern.has_wildcard or call.search_reaches(pattern, path, root)):
                return Decision("deny", "paths.never", f"A search of {path} would reach {pattern.text}", _GIVE_NARROWER)
        except Unresolved:
            return Decision("deny", "paths.never", f"A search of {path} might reach {pattern.text}", _GIVE_NARROWER)
    return None


def _in_all(limits: list[list[str]]) -> list[str]:
    """List the places that, as written, lie inside every one of several `within` lists."""
    places = list(dict.fromkeys(place for limit in limits for place in limit))
    for limit in limits:
        starts = tuple(place.removesuffix("/**").rstrip("/") + "/" for place in limit)
        places = [place for place in places if f"{place}/".startswith(starts)]
    return places


def _redirected(call: Call) -> list[str]:
    """List the files that a terminal call writes, and its `workdir` with a final `/`, since `paths` judges both."""
    try:
        effects = call.effects()
        return [*(effects.writes.paths if effects else ()), *(f"{path}/" for path in call.targets().paths)]
    except Undecided:
        return []


def _places_for(paths: set[str]) -> list[str]:
    """Pick a few directories that hold all the paths. A file directly in a home, or above one, is listed itself."""
    import glob

    places = set()
    for path in paths:
        folder = os.path.normpath(os.path.dirname(path))
        places.add(os.path.normpath(path) if _is_too_wide(folder) else folder)
    places = {place for place in places if place.isprintable() and "\\" not in place and not _is_too_wide(place)}
    for depth in range(max((place.count("/") for place in places), default=0), 0, -1):
        places = {place for place in places if not places.intersection(_parents(place))}
        if len(places) <= _MAX_PROPOSED:
            break
        deepest = {place for place in places if place.count("/") == depth and not _is_too_wide(os.path.dirname(place))}
        places = (places - deepest) | {os.path.dirname(place) for place in deepest}
    return sorted(map(glob.escape, places))


def _parents(path: str) -> list[str]:
    return [path[:at] for at, char in enumerate(path) if char == "/"]


def _is_too_wide(folder: str) -> bool:
    """Say whether a directory is a user's home, a profile's, or Hermes' own, or lies above the user's home."""
    home = Workspace("").user_home()
    holds_home = any(f"{place}/".startswith(folder.rstrip("/") + "/") for place in (home, os.path.realpath(home)))
    return (
        holds_home
        or re.fullmatch(r"/root|/(home|Users)(/[^/]+)?|.*/\.hermes(/profiles(/[^/]+)?)?(/home)?", folder) is not None
    )
