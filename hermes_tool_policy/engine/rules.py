"""Decide on a call: first by the tool's name, then by the checks of its entries."""

from __future__ import annotations

import functools

from .calls import Call, Undecided
from .checks import KINDS
from .checks.base import Check, Decision, first_denial
from .tools import builtin_access, is_glob, names_tool

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Entry:
    """One key under `tools`: a tool's name or a glob, its settings and its checks."""

    def __init__(self, key: str, settings: dict[str, str], checks: list[Check], line: int | None = None) -> None:
        self.key, self.settings, self.checks = key, settings, checks
        self.line = line  # in the manifest, if it was just parsed
        for check in checks:
            check.link(checks)
        self.name = f"tools.{key}"
        self.access = settings.get("access")
        self.action = settings.get("action")
        self.reason = settings.get("reason", "")

    @classmethod
    def load(cls, key: str, dumped: dict[str, Any]) -> Entry:
        """The entry that `dump` came from."""
        settings = dict(dumped)
        checks = [kind(settings.pop(kind.KEY)) for kind in KINDS if kind.KEY in dumped]
        return cls(key, settings, checks)

    def dump(self) -> dict[str, Any]:
        """The entry as a manifest would spell it."""
        return self.settings | {check.KEY: check.dump() for check in self.checks}

    def decide(self, call: Call) -> Decision | None:
        """The first deny of its checks, with the entry's name and reason."""
        denial = first_denial([check.decide for check in self.checks], call)
        if denial is None:
            return None
        return Decision("deny", f"{self.name}.{denial.rule}", f"{denial.reason}. {self.reason}".rstrip(), denial.advice)


class ToolRules:
    """All that a manifest says about one tool: the entries that apply, its class, and the decision by name."""

    def __init__(self, tool: str, entries: list[Entry], defaults: dict[str, str]) -> None:
        self.entries = entries
        self.checks = [check for entry in entries for check in entry.checks]
        self.arguments = {argument for check in self.checks for argument in check.arguments()}
        self.known = bool(entries or builtin_access(tool))
        stated = {entry.access for entry in entries}
        if "write" in stated:
            self.access = "write"
        elif "read" in stated:
            self.access = "read"
        else:
            self.access = builtin_access(tool) or "write"
        self.by_name = self._decide_by_name(defaults)

    def _decide_by_name(self, defaults: dict[str, str]) -> Decision:
        for action in ("deny", "allow"):
            for entry in self.entries:
                if entry.action == action:
                    return Decision(action, entry.name, entry.reason)
        reason = next((entry.reason for entry in self.entries if entry.reason), f"It counts as a {self.access} tool")
        return Decision(defaults[self.access], f"defaults.{self.access}", reason)

    def decide(self, call: Call) -> Decision:
        """The decision on a call. Raises Undecided if no check denies it and one cannot be applied."""
        if not self.checks or self.by_name.action == "deny":
            return self.by_name
        return first_denial([entry.decide for entry in self.entries], call) or self.by_name


class Policy:
    """A manifest, ready to decide. `settings` are its keys other than `tools`, and `revision` is its file's hash."""

    def __init__(self, settings: dict[str, Any], entries: list[Entry], revision: str | None = None) -> None:
        self.settings, self.entries, self.revision = settings, entries, revision
        self.mode: str | None = settings.get("mode")  # None: there is no manifest
        if revision and not self.mode:
            self.mode = "observe"
        self.on_error: str = settings.get("on_error", "allow")
        self.defaults: dict[str, str] = {"read": "allow", "write": "allow"} | settings.get("defaults", {})
        self.log: dict[str, float] = settings.get("log", {})
        self.max_log_bytes = int(self.log.get("max_mb", 32) * 2**20)
        self.log_backups = int(self.log.get("backups", 3))
        self.unusable = bool(self.mode) and not revision  # it stands in for a broken manifest that asks to fail closed
        self.rules_for = functools.lru_cache(maxsize=2000)(self._rules_for)

    @classmethod
    def load(cls, dumped: dict[str, Any], revision: str) -> Policy:
        """The policy that `dump` came from."""
        settings = dict(dumped)
        entries = [Entry.load(key, entry) for key, entry in settings.pop("tools").items()]
        return cls(settings, entries, revision)

    def dump(self) -> dict[str, Any]:
        """The policy as a manifest would spell it, in JSON types."""
        return self.settings | {"tools": {entry.key: entry.dump() for entry in self.entries}}

    def _rules_for(self, tool: str) -> ToolRules:
        """A tool's own entry if it has one, else every glob that fits."""
        fitting = [entry for entry in self.entries if names_tool(entry.key, tool)]
        own = [entry for entry in fitting if not is_glob(entry.key)]
        return ToolRules(tool, own or fitting, self.defaults)

    def decide(self, tool: str, call: Call) -> tuple[Decision, str | None]:
        """The decision whatever the mode, and the error if `on_error` had to make it."""
        if not tool:
            why = "the event names no tool"
        elif self.unusable:
            why = "the manifest is broken, and there is no earlier good one"
        else:
            try:
                return self.rules_for(tool).decide(call), None
            except Undecided as error:
                why = str(error)
            except Exception as error:
                why = f"internal error ({type(error).__name__})"
        return Decision(self.on_error, "on_error", f"It could not be checked: {why}"), why
