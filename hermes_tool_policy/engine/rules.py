"""Decide on a call: first by the tool's name, then by its arguments."""

from __future__ import annotations

from .paths import PathPattern, Unresolved
from .regexes import Undecided
from .tools import builtin_access, is_glob, names_tool

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .calls import Call

MARKER = "[tool-policy]"
_GIVE_UP = "Do not retry it or work around it: carry on without it, or say that it is not allowed."
_REPHRASE = "Do not retry it unchanged: {}."
_MAX_REMEMBERED = 2000


class Decision:
    """`allow` or `deny`, the rule that says so, and why."""

    __slots__ = ("action", "advice", "reason", "rule")

    def __init__(self, action: str, rule: str, reason: str = "", advice: str = _GIVE_UP) -> None:
        self.action, self.rule, self.reason, self.advice = action, rule, reason, advice

    def message(self, tool: str) -> str:
        """What the model is told when the call is blocked."""
        reason = self.reason if self.reason.endswith((".", "!", "?")) or not self.reason else self.reason + "."
        return " ".join(filter(None, (f"{MARKER} Rule {self.rule} denies this {tool} call.", reason, self.advice)))


class Rule:
    """One entry under `tools`."""

    def __init__(self, spec: dict[str, Any]) -> None:
        self.key: str = spec["key"]
        self.name = f"tools.{self.key}"
        self.line: int = spec["line"]
        self.access: str | None = spec.get("access")
        self.action: str | None = spec.get("action")
        self.reason: str = spec.get("reason", "")
        self.within = [PathPattern(text) for text in spec["within"]] if "within" in spec else None
        self.never = [PathPattern(text) for text in spec.get("never", ())]
        self.deny_args: dict[str, dict[str, int]] = spec.get("deny_args", {})
        self.limits_paths = self.within is not None or bool(self.never)

    def _deny(self, part: str, why: str, advice: str = _GIVE_UP) -> Decision:
        return Decision("deny", f"{self.name}.{part}", f"{why}. {self.reason}".rstrip(), advice)

    def check_paths(self, call: Call) -> Decision | None:
        """A deny if a path of the call breaks `never` or `within`, or is not certain."""
        targets, workspace = call.targets(), call.workspace
        never = [(pattern, root) for pattern in self.never for root in pattern.roots(workspace, profile_home=True)]
        for path in targets.paths + targets.aliases:
            for pattern, root in never:
                if pattern.covers(path, root):
                    return self._deny("paths.never", f"The path {path} is off limits ({pattern.text})")
        if self.within is not None:
            for path in targets.paths:
                if not _is_within(path, self.within, call):
                    allowed = ", ".join(pattern.text for pattern in self.within[:10]) or "none"
                    return self._deny("paths.within", f"The path {path} is outside the allowed places ({allowed})")
        if targets.unresolved:
            why = f"The path {targets.unresolved[0]} cannot be resolved for certain"
            return self._deny("paths", why, _REPHRASE.format("give an absolute path"))
        return self._check_search(call, never) if call.tool == "search_files" else None

    def _check_search(self, call: Call, never: list[tuple[PathPattern, str]]) -> Decision | None:
        advice = _REPHRASE.format("give the absolute path of a narrower directory")
        pairs = [(path, p, root, p.inside(path, root)) for path in call.targets().paths for p, root in never]
        for path, pattern, root, inside in sorted(pairs, key=lambda pair: pair[3] is None):  # the certain ones first
            try:
                if inside or (inside is None and call.search_reaches(pattern, path, root)):
                    return self._deny("paths.never", f"A search of {path} would reach {pattern.text}", advice)
            except Unresolved:
                return self._deny("paths.never", f"A search of {path} might reach {pattern.text}", advice)
        return None

    def check_argument(self, call: Call, argument: str) -> Decision | None:
        """A deny if one of the argument's patterns is found in it."""
        pattern = call.matching(argument, self.deny_args[argument])
        if pattern is None:
            return None
        return self._deny(f"deny_args.{argument}", f"Its {argument} matches {pattern[:200]}")


def _is_within(path: str, patterns: list[PathPattern], call: Call) -> bool:
    for pattern in patterns:  # as written first, which costs no look at the disk
        if pattern.covers(path, pattern.root(call.workspace)):
            return True
    return any(pattern.covers(path, root) for pattern in patterns for root in pattern.roots(call.workspace))


class Standing:
    """All that a manifest says about one tool."""

    def __init__(self, tool: str, rules: list[Rule], defaults: dict[str, str]) -> None:
        self.rules = rules
        stated = {rule.access for rule in rules}
        access = "write" if "write" in stated else "read" if "read" in stated else builtin_access(tool)
        self.known = bool(access or rules)
        self.access = access or "write"
        self.arguments = {argument for rule in rules for argument in rule.deny_args}
        self.has_checks = bool(self.arguments) or any(rule.limits_paths for rule in rules)
        own = [rule for action in ("deny", "allow") for rule in rules if rule.action == action]
        if own:
            self.by_name = Decision(str(own[0].action), own[0].name, own[0].reason)
        else:
            reason = next((rule.reason for rule in rules if rule.reason), f"It counts as a {self.access} tool")
            self.by_name = Decision(defaults[self.access], f"defaults.{self.access}", reason)

    def decide(self, call: Call) -> Decision:
        """The decision on a call. Raises Undecided if no rule denies it and one cannot be applied."""
        if not self.has_checks or self.by_name.action == "deny":
            return self.by_name
        doubt = None
        for rule in self.rules:
            for argument in (None, *rule.deny_args) if rule.limits_paths else rule.deny_args:
                try:
                    denial = rule.check_paths(call) if argument is None else rule.check_argument(call, argument)
                except Undecided as error:
                    doubt = doubt or error
                    continue
                if denial:
                    return denial
        if doubt:
            raise doubt
        return self.by_name


class Policy:
    """A manifest, ready to decide. `spec` is what manifest.parse makes of the file."""

    def __init__(self, spec: dict[str, Any], revision: str | None = None) -> None:
        self.spec, self.revision = spec, revision
        self.mode: str | None = spec.get("mode")  # None: there is no manifest
        self.on_error: str = spec.get("on_error", "allow")
        self.defaults: dict[str, str] = {"read": "allow", "write": "allow", **spec.get("defaults", {})}
        self.max_log_bytes = int(spec.get("max_mb", 32) * 2**20)
        self.log_backups: int = spec.get("backups", 3)
        self.unusable = "unusable" in spec  # a broken manifest that asks to fail closed
        self.rules = [Rule(rule) for rule in spec.get("tools", ())]
        self._standings: dict[str, Standing] = {}

    def standing(self, tool: str) -> Standing:
        """The rules for a tool: its own entry if it has one, else every glob that fits."""
        standing = self._standings.get(tool)
        if standing is None:
            rules = [rule for rule in self.rules if names_tool(rule.key, tool)]
            standing = Standing(tool, [rule for rule in rules if not is_glob(rule.key)] or rules, self.defaults)
            if len(self._standings) < _MAX_REMEMBERED:
                self._standings[tool] = standing
        return standing

    def decide(self, tool: str, call: Call) -> tuple[Decision, str | None]:
        """The decision whatever the mode, and the error if `on_error` had to make it."""
        try:
            if not tool:
                raise Undecided("the event names no tool")
            if self.unusable:
                raise Undecided("the manifest is broken, and there is no earlier good one")
            return self.standing(tool).decide(call), None
        except Exception as error:
            why = str(error) if isinstance(error, Undecided) else f"internal error ({type(error).__name__})"
            return Decision(self.on_error, "on_error", f"It could not be checked: {why}"), why
