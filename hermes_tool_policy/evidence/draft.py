"""Draft the least-privilege manifest that still allows what the recorded runs did."""

import glob
import json
import math
from typing import Any

from ..common.words import counted
from ..engine.checks import KINDS
from ..engine.limits import LIMITS
from ..engine.rules import Entry, Policy
from ..engine.tools import is_glob, names_tool
from .coverage import Coverage, Use

_NOT_TEXT = ("null", "true", "false")  # to YAML, without quotes


def draft(coverage: Coverage, policy: Policy) -> str:
    """A manifest that denies by default. It keeps the present denies, argument rules, overrides and tests."""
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
    lines += _limits(coverage, policy)
    lines.append("tools:")
    uses = sorted(coverage.uses, key=lambda use: use.tool)
    if any(use.tool.startswith("kanban_") for use in uses):  # a worker needs both, also if no card was blocked so far
        for tool in ("kanban_complete", "kanban_block"):
            if not any(names_tool(use.tool, tool) for use in uses):
                uses.append(Use(tool, None, 0, ran=True))
    uses = [use for use in uses if use.tool.isprintable() and not any(mark in use.tool for mark in ",|")]
    for use in uses:
        note = "to finish a card"
        if use.calls:
            note = f"{counted(use.calls, 'call')} in {counted(len(use.runs), 'run')}"
        lines.append(f"  {_flow(glob.escape(use.tool))}: {_flow(_entry(use, policy))}  # {note}")
    for entry in policy.entries:
        drafted = not is_glob(entry.key) and any(names_tool(entry.key, use.tool) for use in uses)
        if entry.action == "deny" and not drafted:
            lines.append(f"  {_flow(entry.key)}: {_flow(_combined([entry]) | {'action': 'deny'})}")
    if policy.overrides:
        lines.append("overrides:")
        lines += [f"  - {_flow(_override(policy, index, uses))}" for index in range(len(policy.overrides))]
    if policy.tests:
        lines.append("tests:")
    for example in policy.tests:
        fields = {key: value for key, value in vars(example).items() if value and key != "line"}
        lines.append(f"  - {_flow(fields)}")
    return "\n".join(lines) + "\n"


def _limits(coverage: Coverage, policy: Policy) -> list[str]:
    """The lines of `limits`: each present one, else twice the most that was used (10 at least), rounded up."""
    lines = []
    for name in LIMITS:
        peak = coverage.usage.peak(name)
        if name in policy.limits:
            lines.append(f"  {name}: {policy.limits[name]}")
        elif peak and name != "denied_calls":  # past denies say little about those of another manifest
            most = max(2 * peak, 10)
            step = 10 ** (len(str(most)) - 2)
            lines.append(f"  {name}: {math.ceil(most / step) * step}  # the most so far is {peak}")
    return ["limits:", *lines] if lines else []


def _override(policy: Policy, index: int, uses: list[Use]) -> dict[str, Any]:
    """An override, with an entry for each tool that it affects: its defaults and globs do not reach a named tool."""
    override = policy.overrides[index]
    layer = override.layer.dump()
    for use in uses:
        below, above = policy.rules_for(use.tool), policy.overridden(index).rules_for(use.tool)
        entry = _combined(above.entries)
        if entry == _combined(below.entries):
            entry = {}
        denies = above.by_name.action == "deny" and above.access in override.layer.settings.get("defaults", ())
        if denies or above.by_name.action != below.by_name.action:
            entry["action"] = above.by_name.action
        if entry:
            own_keys = [key for key in layer["tools"] if not is_glob(key) and names_tool(key, use.tool)]
            for key in own_keys or [glob.escape(use.tool)]:
                layer["tools"][key] = layer["tools"].get(key, {}) | entry
    return {"when": override.when} | {key: value for key, value in layer.items() if value}


def _entry(use: Use, policy: Policy) -> dict[str, Any]:
    """The drafted entry of a tool: its present rules, and those that each kind of check proposes."""
    rules = policy.rules_for(use.tool)
    entry = {"access": rules.access, "action": "allow", **_combined(rules.entries)}
    if not use.ran or any(present.action == "deny" for present in rules.entries):
        return entry | {"action": "deny"}
    for kind in KINDS:
        if kind.KEY not in use.incomplete:
            proposed = kind.propose(use.observed.get(kind.KEY, set()), entry.get(kind.KEY))
            if proposed is not None:
                entry[kind.KEY] = proposed
    return entry


def _combined(entries: list[Entry]) -> dict[str, Any]:
    """The reason, mode and checks of several entries, as the keys of one."""
    combined: dict[str, Any] = {}
    for entry in entries:
        if entry.reason:
            combined["reason"] = entry.reason
    modes = {entry.mode for entry in entries}
    if modes == {"observe"} or "enforce" in modes:
        combined["mode"] = "enforce" if "enforce" in modes else "observe"
    for kind in KINDS:
        checks = [check for entry in entries for check in entry.checks if isinstance(check, kind)]
        if checks:
            combined[kind.KEY] = kind.combine(checks)
    return combined


def _flow(value: object) -> str:
    """YAML in flow style, in which text stays text. A long list goes on in further lines."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(key)}: {_flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        rows = [", ".join(map(_flow, value[at : at + 8])) for at in range(0, len(value), 8)]
        return "[" + ",\n      ".join(rows) + "]"
    if isinstance(value, str) and value.isascii() and value.isidentifier() and value.lower() not in _NOT_TEXT:
        return value
    return json.dumps(value, ensure_ascii=not str(value).isprintable())
