"""Decide on a call: first by the tool's name, then by the checks of its entries."""

from __future__ import annotations

import functools

from .calls import Call, Undecided
from .checks import KINDS
from .checks.base import Check, Decision, first_denial
from .tools import builtin_access, is_glob, names_tool, same_key

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .examples import Example

_MAKE_PLAIN = "Do not retry it unchanged: make the call plain, with names and values spelt out, or go on without it."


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
        self.mode = settings.get("mode")  # None: the manifest's

    @classmethod
    def load(cls, key: str, dumped: dict[str, Any]) -> Entry:
        """Rebuild an entry from what `dump` returned."""
        settings = dict(dumped)
        checks = [kind(settings.pop(kind.KEY)) for kind in KINDS if kind.KEY in dumped]
        return cls(key, settings, checks)

    def dump(self) -> dict[str, Any]:
        """Return the entry as a manifest would spell it."""
        return self.settings | {check.KEY: check.dump() for check in self.checks}

    def decide(self, call: Call) -> Decision | None:
        """Run the entry's checks on a call. Return the first deny, with the entry's name and reason, or None."""
        denial = first_denial([check.decide for check in self.checks], call)
        if denial is None:
            return None
        return Decision("deny", f"{self.name}.{denial.rule}", f"{denial.reason}. {self.reason}".rstrip(), denial.advice)


class ToolRules:
    """All that a manifest says about one tool: the entries that apply, its class, and the decision by name."""

    def __init__(self, tool: str, entries: list[Entry], defaults: dict[str, str], mode: str | None) -> None:
        self.entries = entries
        modes = {entry.mode or mode for entry in entries}
        self.mode = next((strictest for strictest in ("enforce", "observe") if strictest in modes), mode)
        # Globs that fit the same tool can differ in mode. One that is only observed must not hide another's deny.
        self._strictest = [entry for entry in entries if (entry.mode or mode) == self.mode]
        self._milder = [
            entry for entry in entries if entry not in self._strictest and (entry.mode or mode) == "observe"
        ]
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
            for entries, mode in ((self._strictest, self.mode), (self._milder, "observe")):
                for entry in entries:
                    if entry.action == action:
                        return Decision(action, entry.name, entry.reason).in_mode(mode)
        reason = next((entry.reason for entry in self.entries if entry.reason), f"It counts as a {self.access} tool")
        return Decision(defaults[self.access], f"defaults.{self.access}", reason).in_mode(self.mode)

    def decide(self, call: Call) -> Decision:
        """Decide on a call to the tool. Raises Undecided if no check denies it and one cannot be applied."""
        denied = self.by_name.action == "deny"
        if not self.checks or (denied and self.by_name.mode == self.mode):
            return self.by_name
        denial = first_denial([entry.decide for entry in self._strictest], call)
        if denial:
            return denial.in_mode(self.mode)
        if denied or not self._milder:
            return self.by_name
        try:
            denial = first_denial([entry.decide for entry in self._milder], call)
        except Undecided:
            return self.by_name  # an entry that is only observed must not block a call through `on_error`
        return denial.in_mode("observe") if denial else self.by_name


class Override:
    """One item of `overrides`: the runs that it fits, and the part of a manifest that is laid over the rest."""

    def __init__(self, when: dict[str, list[str]], layer: Policy, line: int | None = None) -> None:
        self.when, self.layer, self.line = when, layer, line

    def fits(self, kind: str, job_id: str | None, job_name: str | None) -> bool:
        """Say whether the override applies to a run: every key of its `when` must fit."""
        if kind not in self.when.get("kind", [kind]):
            return False
        if "job" not in self.when:
            return True
        names = {name.strip().casefold() for name in (job_id, job_name) if name}
        return any(job.casefold() in names for job in self.when["job"])

    def describe(self) -> str:
        """Put the override's `when` into words, such as `kind cron`."""
        return " and ".join(f"{key} {' or '.join(values)}" for key, values in self.when.items())


class Policy:
    """A manifest, ready to decide. `settings` are its plain keys, and `revision` is its file's hash."""

    def __init__(self, settings: dict[str, Any], entries: list[Entry], revision: str | None = None) -> None:
        self.settings, self.entries, self.revision = settings, entries, revision
        self.mode: str | None = settings.get("mode")  # None: there is no manifest
        if revision and not self.mode:
            self.mode = "observe"
        self.on_error: str = settings.get("on_error", "deny")  # if it is not stated, see `unchecked`
        self.defaults: dict[str, str] = {"read": "allow", "write": "allow"} | settings.get("defaults", {})
        self.log: dict[str, float] = settings.get("log", {})
        self.limits: dict[str, float] = settings.get("limits", {})
        self.prices: dict[str, dict[str, float]] = settings.get("prices", {})  # by model, with the keys of a Price
        self.overrides: list[Override] = []
        self.tests: list[Example] = []  # only if it was just parsed
        self.override: int | None = None  # the index of the override that was laid over the manifest to make this
        self.max_log_bytes = int(self.log.get("max_mb", 32) * 2**20)
        self.log_backups = int(self.log.get("backups", 3))
        self.unusable = bool(self.mode) and not revision  # it stands in for a broken manifest that asks to fail closed
        self.rules_for = functools.lru_cache(maxsize=2000)(self._rules_for)
        self.overridden = functools.cache(self._overridden)

    @classmethod
    def load(cls, dumped: dict[str, Any], revision: str | None = None) -> Policy:
        """Rebuild a policy from what `dump` returned."""
        settings = dict(dumped)
        entries = [Entry.load(key, entry) for key, entry in settings.pop("tools").items()]
        overrides = settings.pop("overrides", [])
        policy = cls(settings, entries, revision)
        for override in overrides:
            layer = dict(override)
            policy.overrides.append(Override(layer.pop("when"), cls.load(layer)))
        return policy

    def dump(self) -> dict[str, Any]:
        """Return the policy as a manifest would spell it, in JSON types."""
        dumped = self.settings | {"tools": {entry.key: entry.dump() for entry in self.entries}}
        if self.overrides:
            dumped["overrides"] = [{"when": override.when} | override.layer.dump() for override in self.overrides]
        return dumped

    def follows_runs(self) -> bool:
        """Say whether a decision can depend on the run that a call is in."""
        counted = any(check.KEY == "max_calls" for entry in self.entries for check in entry.checks)
        return bool(self.limits or self.overrides or counted)

    def for_run(self, kind: str, job_id: str | None = None, job_name: str | None = None) -> Policy:
        """Return the policy for one run: this one, under the first override that fits."""
        for index, override in enumerate(self.overrides):
            if override.fits(kind, job_id, job_name):
                return self.overridden(index)
        return self

    def _overridden(self, index: int) -> Policy:
        """Lay one override over this policy. Entries for the same tool are merged, however its name is spelt."""
        layer = self.overrides[index].layer
        tools = {entry.key: entry.dump() for entry in self.entries}
        for entry in layer.entries:
            same = [other.key for other in self.entries if same_key(other.key, entry.key)]
            for key in same or [entry.key]:
                tools[key] = _laid_over(tools.get(key), entry.dump())
        policy = Policy.load(_laid_over(self.settings, layer.settings) | {"tools": tools}, self.revision)
        policy.override = index
        return policy

    def _rules_for(self, tool: str) -> ToolRules:
        """Gather the rules for a tool: its own entry if it has one, else every glob that fits its name."""
        fitting = [entry for entry in self.entries if names_tool(entry.key, tool)]
        own = [entry for entry in fitting if not is_glob(entry.key)]
        return ToolRules(tool, own or fitting, self.defaults, self.mode)

    def decide(self, tool: str, call: Call) -> tuple[Decision, str | None]:
        """Decide on a call, whatever the mode. Also return why the call could not be checked, or None."""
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
        return self.unchecked(tool, why), why

    def unchecked(self, tool: str, why: str) -> Decision:
        """Decide on a call that could not be checked. `tool` is "" if not even that is known.

        A stated `on_error` decides. Without one, the call is denied if a rule could have denied it.
        """
        action, mode = self.on_error, self.rules_for(tool).mode
        if "on_error" not in self.settings:
            modes = self._modes_of_denies(tool)
            if "enforce" in modes:
                mode = "enforce"
            elif "observe" in modes:
                mode = "observe"
            else:
                action = "allow"
        return Decision(action, "on_error", f"It could not be checked: {why}", _MAKE_PLAIN).in_mode(mode)

    def _modes_of_denies(self, tool: str) -> set[str | None]:
        """Collect the mode of each rule that can deny a call to this tool, or to any tool if it is ""."""
        if tool:
            rules = self.rules_for(tool)
            modes = {entry.mode or self.mode for entry in rules.entries if entry.checks}
            if rules.by_name.action == "deny":
                modes.add(rules.by_name.mode)
            return modes
        modes = {entry.mode or self.mode for entry in self.entries if entry.checks or entry.action == "deny"}
        if "deny" in self.defaults.values():
            modes.add(self.mode)
        return modes


def _laid_over(below: Any, above: Any) -> Any:
    """Merge two values of a manifest. Mappings are merged key by key; any other value replaces the one below it."""
    if not (isinstance(below, dict) and isinstance(above, dict)):
        return above
    return below | {key: _laid_over(below.get(key), value) for key, value in above.items()}
