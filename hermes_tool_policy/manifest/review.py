"""Find what a valid manifest does not achieve: hollow denies, misspelt names, and a worker that cannot finish."""

import difflib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ..engine import tools
from ..engine.calls import Call
from ..engine.in_force import FOLDER, LAST_GOOD, MANIFEST
from ..engine.paths import Workspace
from ..engine.rules import Policy, Rule

_RUN_CODE = ("terminal", "execute_code")
_OTHER_ROUTES = {
    "process": "types into a running shell",
    "cronjob": "runs scripts without hooks",
    "kanban_create": "hands work to another profile",
    "computer_use": "drives the desktop",
}
_ARGUMENTS = {
    "terminal": "command background timeout workdir pty notify_on_complete watch_patterns",
    "execute_code": "code",
    "read_file": "path offset limit",
    "write_file": "path content cross_profile",
    "patch": "mode path old_string new_string replace_all patch cross_profile",
    "search_files": "pattern target path file_glob limit offset output_mode context",
    "web_search": "query limit",
    "web_extract": "urls char_limit",
    "browser_navigate": "url",
}
_MISREAD_PLACES = {
    r"\{.*,.*\}": "braces are not expanded; list each place by itself",
    r"\$\{?[A-Za-z_]": "variables are not expanded; write the path out",
    r"[ ,;](~/|/|\*\*/)": "it is read as one place; write several as [a, b]",
}


class Caution(NamedTuple):
    """One warning, and the line that it is about."""

    kind: str
    line: int | None
    text: str


def review(policy: Policy, profile_dir: Path) -> list[Caution]:
    """The warnings about a manifest, were it that profile's."""
    found = [caution for rule in policy.rules for caution in _slips(rule)]
    if not policy.spec["mode_stated"]:
        found.append(Caution("mode", None, "there is no `mode`, so it is observe and nothing is blocked"))
    return [*found, *_hollow(policy), *_rewritable(policy, profile_dir), *_kanban(policy)]


def _allowed(policy: Policy, *names: str) -> list[str]:
    return [name for name in names if policy.standing(name).by_name.action == "allow"]


def _limit(policy: Policy, tool: str) -> str | None:
    """How a tool is held back, in words."""
    if not _allowed(policy, tool):
        return "denied"
    return "limited" if policy.standing(tool).has_checks else None


def _line(policy: Policy, tool: str) -> int | None:
    return next((rule.line for rule in policy.standing(tool).rules), None)


def _hint(name: str, choices: list[str]) -> str:
    near = difflib.get_close_matches(name, choices, n=1, cutoff=0.72)
    return f"did you mean {near[0]!r}?" if near else "fine if a plugin provides it"


def _slips(rule: Rule) -> Iterator[Caution]:
    name, built_in = tools.canonical(rule.key), sorted(tools.READ | tools.WRITE)
    if not tools.is_glob(name) and not tools.builtin_access(name) and not name.startswith("mcp_"):
        hint = _hint(name, built_in)
        yield Caution("typo", rule.line, f"{rule.name}: Hermes has no built-in tool of this name; {hint}")
    local_glob = tools.is_glob(name) and not name.startswith(("*", "?", "[", "mcp", "connectors_"))
    if local_glob and not any(tools.names_tool(rule.key, tool) for tool in built_in):
        families = sorted({f"{tool.partition('_')[0]}_*" for tool in built_in if "_" in tool})
        yield Caution("typo", rule.line, f"{rule.name}: no built-in tool fits this glob; {_hint(name, families)}")
    for place in (*(rule.within or ()), *rule.never):
        for shape, advice in _MISREAD_PLACES.items():
            if re.search(shape, place.text):
                yield Caution("typo", rule.line, f"{rule.name}.paths: {place.text}: {advice}")
    known = _ARGUMENTS.get(name, "").split()
    for argument, patterns in rule.deny_args.items():
        if known and argument not in known:
            near = difflib.get_close_matches(argument, known, n=1, cutoff=0)
            text = f"{rule.name}.deny_args: {name} has no argument {argument!r}; did you mean {near[0]!r}?"
            yield Caution("typo", rule.line, text)
        for pattern in (pattern for pattern, quick_up_to in patterns.items() if quick_up_to < 20):
            text = f"{rule.name}.deny_args: {pattern} may be very slow; where it runs out of time, `on_error` decides"
            yield Caution("slow", rule.line, text)
    if rule.limits_paths and tools.builtin_access(name) and name not in tools.FILE_TOOLS and name[:4] != "mcp_":
        text = f"{rule.name}.paths sees only arguments that are paths, such as `workdir`, not what {name} then touches"
        yield Caution("hollow", rule.line, text)
    if rule.access == "read" and name in (*_RUN_CODE, "write_file", "patch"):
        yield Caution("hollow", rule.line, f"{rule.name} is classed as read, but {name} can write")


def _hollow(policy: Policy) -> Iterator[Caution]:
    def caution(tool: str, others: list[str], what: str) -> Caution:
        routes = f"{', '.join(others[:-1])} and {others[-1]} are" if others[1:] else f"{others[0]} is"
        return Caution(
            "hollow", _line(policy, tool), f"{tool} is {_limit(policy, tool)}, but {routes} allowed and can {what}"
        )

    code = _allowed(policy, *_RUN_CODE)
    for pair, what in ((("write_file", "patch"), "write"), (("read_file", "search_files"), "read")):
        free = [tool for tool in pair if not _limit(policy, tool)]
        for tool in pair:
            if tool not in free and code + free:
                yield caution(tool, code + free, f"{what} the same files")
    for tool, other in (_RUN_CODE, _RUN_CODE[::-1]):
        if _limit(policy, tool) and not _limit(policy, other):
            yield caution(tool, [other], "run the same commands")
    if not code and _limit(policy, "write_file"):
        for tool in _allowed(policy, *_OTHER_ROUTES):
            yield caution("write_file", [tool], f"get round that: it {_OTHER_ROUTES[tool]}")


def _rewritable(policy: Policy, profile_dir: Path) -> Iterator[Caution]:
    restricts = "deny" in policy.defaults.values() or any(
        rule.action == "deny" or rule.limits_paths or rule.deny_args for rule in policy.rules
    )
    folder = profile_dir / FOLDER
    locked = folder.exists() and not any(os.access(path, os.W_OK) for path in (folder, folder / MANIFEST))
    if locked or not (restricts or policy.mode == "enforce"):
        return
    routes = _allowed(policy, *_RUN_CODE)
    for tool in ("write_file", "patch"):
        calls = [
            Call(tool, {"path": str(folder / name)}, Workspace(str(profile_dir))) for name in (MANIFEST, LAST_GOOD)
        ]
        if any(policy.decide(tool, call)[0].action == "allow" for call in calls):
            routes.append(tool)
    if routes:
        advice = f"deny them, or keep the file tools out of {profile_dir} with `paths`"
        yield Caution("rewritable", None, f"the agent can rewrite this manifest with {', '.join(routes)}; {advice}")


def _kanban(policy: Policy) -> Iterator[Caution]:
    if not _allowed(policy, "kanban_complete"):
        denied = "kanban_complete is" if _allowed(policy, "kanban_block") else "kanban_complete and kanban_block are"
        text = f"{denied} denied, so a kanban worker of this profile cannot finish its card"
        yield Caution("kanban", _line(policy, "kanban_complete"), text)
