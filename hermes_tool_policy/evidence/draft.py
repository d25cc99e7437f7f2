"""Draft the least-privilege manifest that still allows what the recorded runs did."""

import glob
import json
import posixpath
from typing import Any

from ..common.words import counted
from ..engine.rules import Policy, Rule
from ..engine.tools import is_glob, names_tool
from .coverage import Coverage, Use

_MAX_DIRECTORIES = 8


def draft(coverage: Coverage, policy: Policy) -> str:
    """A manifest that denies by default. It keeps the denies and argument rules of the present one."""
    calls = sum(use.calls for use in coverage.uses)
    lines = [
        f"# Drafted from {counted(calls, 'call')} in {counted(coverage.runs, 'run')}. Read it, then try it",
        "# with `hermes-tool-policy replay`. A tool that these runs did not use is denied.",
        "mode: observe",
        f"on_error: {policy.on_error}",
        "defaults: {read: deny, write: deny}",
    ]
    if log := {key: policy.spec[key] for key in ("max_mb", "backups") if key in policy.spec}:
        lines.append(f"log: {_flow(log)}")
    lines.append("tools:")
    uses = sorted(coverage.uses, key=lambda use: use.tool)
    if any(use.tool.startswith("kanban_") for use in uses):  # a worker needs both, also if no card was blocked so far
        endings = ("kanban_complete", "kanban_block")
        uses += [
            Use(tool, None, 0, ran=True) for tool in endings if not any(names_tool(use.tool, tool) for use in uses)
        ]
    for use in uses:
        if use.tool.isprintable() and not any(mark in use.tool for mark in ",|"):
            note = (
                f"{counted(use.calls, 'call')} in {counted(len(use.runs), 'run')}" if use.calls else "to finish a card"
            )
            lines.append(f"  {_flow(glob.escape(use.tool))}: {_flow(_entry(use, policy))}  # {note}")
    for rule in policy.rules:
        if rule.action == "deny" and (is_glob(rule.key) or not any(names_tool(rule.key, use.tool) for use in uses)):
            lines.append(f"  {_flow(rule.key)}: {_flow(_carried([rule]) | {'action': 'deny'})}")
    return "\n".join(lines) + "\n"


def _entry(use: Use, policy: Policy) -> dict[str, Any]:
    standing = policy.standing(use.tool)
    denied = not use.ran or any(rule.action == "deny" for rule in standing.rules)
    entry = {"access": standing.access, "action": "deny" if denied else "allow", **_carried(standing.rules)}
    writes = use.tool in ("write_file", "patch") and use.all_paths_known and not denied
    if writes and "within" not in entry.get("paths", {}) and (directories := _directories(use.paths)):
        entry["paths"] = {**entry.get("paths", {}), "within": directories}
    return entry


def _carried(rules: list[Rule]) -> dict[str, Any]:
    entry: dict[str, Any] = {}
    if limits := [[pattern.text for pattern in rule.within] for rule in rules if rule.within is not None]:
        entry["paths"] = {"within": _in_all(limits)}
    for rule in rules:
        if rule.reason:
            entry["reason"] = rule.reason
        for pattern in rule.never:
            entry.setdefault("paths", {}).setdefault("never", []).append(pattern.text)
        for argument, patterns in rule.deny_args.items():
            entry.setdefault("deny_args", {}).setdefault(argument, []).extend(patterns)
    return entry


def _in_all(limits: list[list[str]]) -> list[str]:
    """The places that, as written, lie inside every one of several `within` lists."""
    places = dict.fromkeys(place for limit in limits for place in limit)
    starts = [tuple(place.removesuffix("/**").rstrip("/") + "/" for place in limit) for limit in limits]
    return [place for place in places if all(map(f"{place}/".startswith, starts))]


def _directories(paths: set[str]) -> list[str]:
    """A few directories that hold all the paths; none if they cannot be written down or only `/` would do."""
    if not all(path.startswith("/") and path.isprintable() and "\\" not in path for path in paths):
        return []
    folders = {tuple(posixpath.dirname(posixpath.normpath(path)).rstrip("/").split("/")) for path in paths}
    depth = max(map(len, folders), default=0)
    while True:
        folders = {folder for folder in folders if not any(folder[:end] in folders for end in range(len(folder)))}
        if len(folders) <= _MAX_DIRECTORIES:
            return [] if ("",) in folders else sorted(glob.escape("/".join(folder)) for folder in folders)
        depth -= 1
        folders = {folder[:depth] for folder in folders}


def _flow(value: object) -> str:
    """YAML on one line, in which text stays text."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(key)}: {_flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_flow, value)) + "]"
    if isinstance(value, str) and value.isascii() and value.isidentifier() and value.lower() != "null":
        return value
    return json.dumps(value, ensure_ascii=not str(value).isprintable())
