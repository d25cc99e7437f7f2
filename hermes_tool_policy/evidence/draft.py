"""Draft the least-privilege manifest that still allows what the recorded runs did."""

import contextlib
import glob
import json
import math
from collections import Counter
from typing import Any

from ..common.words import counted
from ..engine.calls import Undecided
from ..engine.checks import KINDS
from ..engine.limits import COST_LIMITS, LIMITS, amount
from ..engine.paths import Workspace
from ..engine.rules import Entry, Policy
from ..engine.tools import canonical, is_glob, names_tool
from .coverage import Coverage, ToolUse, job_names
from .recorded import RecordedCall

_NOT_TEXT = ("null", "true", "false")  # to YAML, without quotes
# Past denies say little about those of another manifest, and a past cost may lack the models that have no price.
_NEVER_PROPOSED = ("denied_calls", *COST_LIMITS)


def draft(coverage: Coverage, policy: Policy) -> str:
    """Write a manifest that denies by default, and adds no rule that would block a call that ran.

    It keeps the present denies, argument rules, limits, prices, overrides and tests.
    """
    calls = sum(use.calls for use in coverage.uses)
    lines = [
        f"# Drafted from {counted(calls, 'call')} in {counted(coverage.runs, 'run')}. Read it, then try it",
        "# with `hermes-tool-policy replay`. A tool that these runs did not use is denied.",
    ]
    if coverage.unseen_jobs:
        lines.append(_comment(f"These jobs had no run, so it may block them: {job_names(coverage.unseen_jobs)}"))
    lines.append("mode: observe")
    if "on_error" in policy.settings:
        lines.append(f"on_error: {policy.on_error}")
    lines.append("defaults: {read: deny, write: deny}")
    if policy.log:
        lines.append(f"log: {_flow(policy.log)}")
    lines += _limits(coverage, policy)
    if policy.prices:
        lines.append(f"prices: {_flow(policy.prices)}")
    lines.append("tools:")
    uses = sorted(coverage.uses, key=lambda use: use.tool)
    if any(use.tool.startswith("kanban_") for use in uses):  # a worker needs both, also if no card was blocked so far
        for tool in ("kanban_complete", "kanban_block"):
            if not any(names_tool(use.tool, tool) for use in uses):
                uses.append(ToolUse(tool, None, 0, ran=True))
    uses = [use for use in uses if use.tool.isprintable() and not any(mark in use.tool for mark in ",|")]
    too_narrow = _calls_against_proposals(coverage, uses, policy)
    for use in uses:
        lines += _tool_lines(use, policy, too_narrow[canonical(use.tool)])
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
    """Write the `limits` section. A present limit is kept; a new one is twice the most that was used, 10 at least."""
    lines = []
    for name in LIMITS:
        peak = coverage.usage.peak(name)
        if name in policy.limits:
            lines.append(f"  {name}: {amount(policy.limits[name])}")
        elif peak and name not in _NEVER_PROPOSED:
            most = max(2 * int(peak), 10)
            step = 10 ** (len(str(most)) - 2)
            lines.append(f"  {name}: {math.ceil(most / step) * step}  # the most so far is {peak}")
    return ["limits:", *lines] if lines else []


def _override(policy: Policy, index: int, uses: list[ToolUse]) -> dict[str, Any]:
    """Copy an override, and add an entry for each tool that it affects.

    The draft names every tool, and an override's defaults and globs do not reach a tool that is named.
    """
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


def _tool_lines(use: ToolUse, policy: Policy, calls_against: int) -> list[str]:
    """Write a tool's entry. If its proposed rules would block calls that ran, they follow as a comment instead."""
    note = "to finish a card"
    if use.calls:
        note = f"{counted(use.calls, 'call')} in {counted(len(use.runs), 'run')}"
    key, entry, proposals = _flow(glob.escape(use.tool)), _kept_entry(use, policy), _proposals(use, policy)
    if not calls_against:
        return [f"  {key}: {_flow(entry | proposals)}  # {note}"]
    lines = [f"  {key}: {_flow(entry)}  # {note}"]
    lines.append(f"  # This narrower entry may block {counted(calls_against, 'call')} that ran; `replay` shows which:")
    for line in f"{key}: {_flow(entry | proposals)}".split("\n"):
        lines.append(f"  # {line}")
    return lines


def _kept_entry(use: ToolUse, policy: Policy) -> dict[str, Any]:
    """Return a tool's entry with its present rules alone. It is allowed if it ran and no entry denies it."""
    rules = policy.rules_for(use.tool)
    entry = {"access": rules.access, "action": "allow", **_combined(rules.entries)}
    if not use.ran or any(present.action == "deny" for present in rules.entries):
        entry["action"] = "deny"
    return entry


def _proposals(use: ToolUse, policy: Policy) -> dict[str, Any]:
    """Return the rules that each kind of check would add to a tool's entry, from the calls that ran."""
    entry = _kept_entry(use, policy)
    proposals: dict[str, Any] = {}
    if entry["action"] == "deny":
        return proposals
    for kind in KINDS:
        if kind.KEY not in use.incomplete:
            proposed = kind.propose(use.observed.get(kind.KEY, set()), entry.get(kind.KEY))
            if proposed != entry.get(kind.KEY):
                proposals[kind.KEY] = proposed
    return proposals


def _calls_against_proposals(coverage: Coverage, uses: list[ToolUse], policy: Policy) -> Counter[str]:
    """Count for each tool the calls that ran, that no kept rule denies, and that its proposals do not clearly pass."""
    entries: dict[str, tuple[Entry, Entry]] = {}  # without the proposals and with them
    for use in uses:
        kept, proposals = _kept_entry(use, policy), _proposals(use, policy)
        if proposals:
            entries[canonical(use.tool)] = Entry.load(use.tool, kept), Entry.load(use.tool, kept | proposals)
    counts: Counter[str] = Counter()
    workspace = Workspace(str(coverage.history.profile_dir))
    for event in coverage.history.events():
        if not event.is_call or event.line.get("blocked") is True:
            continue
        call = RecordedCall(event.line, workspace)
        if call.tool in entries and _is_stricter(*entries[call.tool], call):
            counts[call.tool] += 1
    return counts


def _is_stricter(kept: Entry, proposed: Entry, call: RecordedCall) -> bool:
    """Tell whether a check that `proposed` adds or narrows may stop a call which no check of `kept` denies."""
    with contextlib.suppress(Undecided):
        if kept.decide(call):
            return False
    unchanged = kept.dump()
    try:
        return any(check.decide(call) for check in proposed.checks if check.dump() != unchanged.get(check.KEY))
    except Undecided:
        return True


def _comment(text: str) -> str:
    """Make a YAML comment of one line, whatever characters the text has."""
    return "# " + "".join(filter(str.isprintable, text))


def _combined(entries: list[Entry]) -> dict[str, Any]:
    """Merge the reasons, modes and checks of several entries into the keys of one."""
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
    """Write a value as YAML in flow style, with quotes wherever text could be misread.

    A long list takes several lines.
    """
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(key)}: {_flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        rows = [", ".join(map(_flow, value[at : at + 8])) for at in range(0, len(value), 8)]
        return "[" + ",\n      ".join(rows) + "]"
    if isinstance(value, str) and value.isascii() and value.isidentifier() and value.lower() not in _NOT_TEXT:
        return value
    return json.dumps(value, ensure_ascii=not str(value).isprintable())
