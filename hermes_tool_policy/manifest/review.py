"""Find what a valid manifest does not achieve: ways around a rule, misspelt names, and a worker that cannot finish."""

import difflib
import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ..common.yamlfile import suggest
from ..engine import tools
from ..engine.calls import Call
from ..engine.checks.commands import Commands
from ..engine.in_force import FOLDER, LAST_GOOD, MANIFEST
from ..engine.paths import Workspace
from ..engine.rules import Entry, Policy
from ..engine.runs import cron_jobs
from ..engine.tools import RUN_CODE

_RUN_CODE = ("terminal", "execute_code")
_REACH = ("write_file", "patch", "read_file", "search_files", "web_extract", "browser_navigate")
_OTHER_ROUTES = {
    "process": "types into a running shell",
    "cronjob": "runs scripts without hooks",
    "kanban_create": "hands work to another profile",
    "computer_use": "drives the desktop",
}


class ManifestWarning(NamedTuple):
    """One warning, and the line that it is about."""

    kind: str
    line: int | None
    text: str


def review(policy: Policy, profile_dir: Path) -> list[ManifestWarning]:
    """List the warnings about a manifest, as if it were the manifest of this profile."""
    found = [warning for entry in policy.entries for warning in _entry_mistakes(entry)]
    if "mode" not in policy.settings:
        found.append(ManifestWarning("mode", None, "there is no `mode`, so it is observe and nothing is blocked"))
    found += _never_asked(policy)
    gaps = [*_ways_around(policy), *_rewritable(policy, profile_dir)]
    found += [*gaps, *_kanban(policy.for_run("kanban"))]
    for index, override in enumerate(policy.overrides):
        overridden = policy.overridden(index)
        own = [warning for entry in override.layer.entries for warning in _entry_mistakes(entry)]
        own += _fits_no_run(policy, index, profile_dir)
        for gap in (*_ways_around(overridden), *_rewritable(overridden, profile_dir)):
            if gap.text not in [known.text for known in gaps]:
                own.append(gap)
        found += [
            ManifestWarning(kind, line or override.line, f"overrides[{index}]: {text}") for kind, line, text in own
        ]
    return found


def _never_asked(policy: Policy) -> Iterator[ManifestWarning]:
    """Warn of an entry whose `commands` or `domains` seem to allow something, while `defaults` deny its tool."""
    policies = [policy, *map(policy.overridden, range(len(policy.overrides)))]
    for entry in policy.entries:
        keys = [check.KEY for check in entry.checks if check.KEY in ("commands", "domains")]
        if not keys or entry.action or tools.is_glob(entry.key):
            continue
        if all(each.rules_for(entry.key).by_name.action == "deny" for each in policies):
            rule = policy.rules_for(entry.key).by_name.rule
            text = f"{entry.name}: {rule} denies every call, whatever `{keys[0]}` allows; add `action: allow`"
            yield ManifestWarning("shadowed", entry.line, text)


def _fits_no_run(policy: Policy, index: int, profile_dir: Path) -> Iterator[ManifestWarning]:
    """Warn of an override that names a job which the profile lacks, or whose runs an earlier override takes."""
    when, jobs = policy.overrides[index].when, cron_jobs(str(profile_dir))
    known = [name.casefold() for name in (*jobs, *jobs.values())]
    for job in when.get("job", []):
        if jobs and job.casefold() not in known:
            yield ManifestWarning("typo", None, f"this profile has no cron job {job!r}; {suggest(job, known[-20:])}")
    runs: list[tuple[str, str | None]] = [("cron", job) for job in when.get("job", [])]
    for kind, job_id in runs or [(kind, None) for kind in when["kind"]]:
        first = policy.for_run(kind, job_id).override
        if first != index:
            text = f"it never applies to {job_id or kind}, as overrides[{first}] fits first"
            yield ManifestWarning("shadowed", None, text)


def _allowed(policy: Policy, *names: str) -> list[str]:
    """Pick the tools that can run: not denied by name, or denied only by an entry that is just observed."""
    decisions = {name: policy.rules_for(name).by_name for name in names}
    return [name for name, by in decisions.items() if by.action == "allow" or by.mode not in ("enforce", policy.mode)]


def _restriction(policy: Policy, tool: str) -> str | None:
    """Say how a tool is held back: "denied", "limited" by a check of its arguments, or None."""
    if not _allowed(policy, tool):
        return "denied"
    if any(check.KEY != "max_calls" for check in policy.rules_for(tool).checks):
        return "limited"
    return None


def _writing_code(policy: Policy) -> list[str]:
    """List the allowed tools that run code, except a terminal that `commands` holds to programs that only read."""
    held = any(isinstance(check, Commands) and check.holds_writes() for check in policy.rules_for("terminal").checks)
    return [tool for tool in _allowed(policy, *_RUN_CODE) if not (tool == "terminal" and held)]


def _line(policy: Policy, tool: str) -> int | None:
    return next((entry.line for entry in policy.rules_for(tool).entries), None)


def _hint(name: str, choices: list[str]) -> str:
    near = difflib.get_close_matches(name, choices, n=1, cutoff=0.72)
    return f"did you mean {near[0]!r}?" if near else "fine if a plugin provides it"


def _entry_mistakes(entry: Entry) -> Iterator[ManifestWarning]:
    """Warn of a name that fits no tool, and of likely mistakes in an entry's checks."""
    name, built_in = tools.canonical(entry.key), sorted(tools.READ | tools.WRITE)
    if name in tools.TOOLSETS:
        globs = tools.TOOLSETS[name].split()
        members = ", ".join(tool for tool in built_in if any(tools.names_tool(glob, tool) for glob in globs))
        text = f"{entry.name}: this is a toolset, not a tool, so the entry does nothing; name its tools: {members}"
        yield ManifestWarning("typo", entry.line, text)
    elif not tools.is_glob(name) and not tools.builtin_access(name) and not name.startswith("mcp_"):
        hint = _hint(name, built_in)
        yield ManifestWarning("typo", entry.line, f"{entry.name}: Hermes has no built-in tool of this name; {hint}")
    local_glob = tools.is_glob(name) and not name.startswith(("*", "?", "[", "mcp", "connectors_"))
    if local_glob and not any(tools.names_tool(entry.key, tool) for tool in built_in):
        families = sorted({f"{tool.partition('_')[0]}_*" for tool in built_in if "_" in tool})
        yield ManifestWarning(
            "typo", entry.line, f"{entry.name}: no built-in tool fits this glob; {_hint(name, families)}"
        )
    warnings = [warning for check in entry.checks for warning in check.warnings(name)]
    for kind, text in sorted(warnings, key=lambda warning: warning[0] == "hollow"):  # mistakes first
        yield ManifestWarning(kind, entry.line, f"{entry.name}.{text}")
    if entry.access == "read" and name in (*RUN_CODE, "write_file", "patch"):
        yield ManifestWarning("hollow", entry.line, f"{entry.name} is classed as read, but {name} can write")


def _ways_around(policy: Policy) -> Iterator[ManifestWarning]:
    """Warn where one tool is held back, but another allowed tool can do the same."""

    def warning(tool: str, others: list[str], what: str) -> ManifestWarning:
        routes = f"{others[0]} is"
        if len(others) > 1:
            routes = f"{', '.join(others[:-1])} and {others[-1]} are"
        text = f"{tool} is {_restriction(policy, tool)}, but {routes} allowed and can {what}"
        return ManifestWarning("hollow", _line(policy, tool), text)

    code = {"write": _writing_code(policy), "read": _allowed(policy, *_RUN_CODE)}
    for pair, what in ((("write_file", "patch"), "write"), (("read_file", "search_files"), "read")):
        free = [tool for tool in pair if not _restriction(policy, tool)]
        for tool in pair:
            if tool not in free and code[what] + free:
                yield warning(tool, code[what] + free, f"{what} the same files")
    for tool, other in (_RUN_CODE, _RUN_CODE[::-1]):
        if _restriction(policy, tool) and not _restriction(policy, other):
            yield warning(tool, [other], "run the same commands")
    has_commands = any(isinstance(check, Commands) for check in policy.rules_for("terminal").checks)
    if has_commands and not _restriction(policy, "process"):
        yield warning("terminal", ["process"], "type commands into a running shell or pager")
    for tool in ("web_extract", "browser_navigate"):
        if code["read"] and any(check.KEY == "domains" for check in policy.rules_for(tool).checks):
            yield warning(tool, code["read"], "reach any host")
    held = [tool for tool in (*_RUN_CODE, *_REACH) if _restriction(policy, tool)]
    if held and _allowed(policy, "browser_exec"):
        yield warning(held[0], ["browser_exec"], "get round that: in Hermes 0.20 and later it runs Python")
    if not code["write"] and _restriction(policy, "write_file"):
        for tool in _allowed(policy, *_OTHER_ROUTES):
            yield warning("write_file", [tool], f"get round that: it {_OTHER_ROUTES[tool]}")


def _rewritable(policy: Policy, profile_dir: Path) -> Iterator[ManifestWarning]:
    """Warn if the manifest lets the agent rewrite the manifest itself."""
    restricts = "deny" in policy.defaults.values() or any(
        entry.action == "deny" or entry.checks for entry in policy.entries
    )
    folder = profile_dir / FOLDER
    locked = folder.exists() and not any(os.access(path, os.W_OK) for path in (folder, folder / MANIFEST))
    if locked or not (restricts or policy.mode == "enforce"):
        return
    routes = _writing_code(policy)
    redirection = Call("terminal", {"command": f"> {shlex.quote(str(folder / MANIFEST))}"}, Workspace(str(profile_dir)))
    if "terminal" not in routes and policy.decide("terminal", redirection)[0].action == "allow":
        routes.append("terminal")
    for tool in ("write_file", "patch"):
        calls = [
            Call(tool, {"path": str(folder / name)}, Workspace(str(profile_dir))) for name in (MANIFEST, LAST_GOOD)
        ]
        if any(policy.decide(tool, call)[0].action == "allow" for call in calls):
            routes.append(tool)
    routes += _allowed(policy, "browser_exec")
    if routes:
        advice = f"deny them, or keep the file tools out of {profile_dir} with `paths`"
        yield ManifestWarning(
            "rewritable", None, f"the agent can rewrite this manifest with {', '.join(routes)}; {advice}"
        )


def _kanban(policy: Policy) -> Iterator[ManifestWarning]:
    """Warn if a kanban worker cannot finish its card."""
    if not _allowed(policy, "kanban_complete"):
        denied = "kanban_complete is" if _allowed(policy, "kanban_block") else "kanban_complete and kanban_block are"
        text = f"{denied} denied, so a kanban worker of this profile cannot finish its card"
        yield ManifestWarning("kanban", _line(policy, "kanban_complete"), text)
