"""Draft the least-privilege manifest that still allows what the recorded runs did."""

import glob
import json
from typing import Any

from ..common.words import counted
from ..engine.checks import KINDS
from ..engine.rules import Entry, Policy
from ..engine.tools import is_glob, names_tool
from .coverage import Coverage, Use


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
    if policy.log:
        lines.append(f"log: {_flow(policy.log)}")
    lines.append("tools:")
    uses = sorted(coverage.uses, key=lambda use: use.tool)
    if any(use.tool.startswith("kanban_") for use in uses):  # a worker needs both, also if no card was blocked so far
        for tool in ("kanban_complete", "kanban_block"):
            if not any(names_tool(use.tool, tool) for use in uses):
                uses.append(Use(tool, None, 0, ran=True))
    for use in uses:
        note = "to finish a card"
        if use.calls:
            note = f"{counted(use.calls, 'call')} in {counted(len(use.runs), 'run')}"
        if use.tool.isprintable() and not any(mark in use.tool for mark in ",|"):
            lines.append(f"  {_flow(glob.escape(use.tool))}: {_flow(_entry(use, policy))}  # {note}")
    for entry in policy.entries:
        drafted = not is_glob(entry.key) and any(names_tool(entry.key, use.tool) for use in uses)
        if entry.action == "deny" and not drafted:
            lines.append(f"  {_flow(entry.key)}: {_flow(_combined([entry]) | {'action': 'deny'})}")
    return "\n".join(lines) + "\n"


def _entry(use: Use, policy: Policy) -> dict[str, Any]:
    """The drafted entry of a tool: its present rules, and those that each kind of check proposes."""
    rules = policy.rules_for(use.tool)
    entry = {"access": rules.access, "action": "allow", **_combined(rules.entries)}
    if not use.ran or any(present.action == "deny" for present in rules.entries):
        return entry | {"action": "deny"}
    for kind in KINDS:
        if kind.KEY not in use.incomplete:
            proposed = kind.propose(use.observed.get(kind.KEY, set()), entry.get(kind.KEY))
            if proposed:
                entry[kind.KEY] = proposed
    return entry


def _combined(entries: list[Entry]) -> dict[str, Any]:
    """The reason and the checks of several entries, as the keys of one."""
    combined: dict[str, Any] = {}
    for entry in entries:
        if entry.reason:
            combined["reason"] = entry.reason
    for kind in KINDS:
        checks = [check for entry in entries for check in entry.checks if isinstance(check, kind)]
        if checks:
            combined[kind.KEY] = kind.combine(checks)
    return combined


def _flow(value: object) -> str:
    """YAML on one line, in which text stays text."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(key)}: {_flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_flow, value)) + "]"
    if isinstance(value, str) and value.isascii() and value.isidentifier() and value.lower() != "null":
        return value
    return json.dumps(value, ensure_ascii=not str(value).isprintable())
