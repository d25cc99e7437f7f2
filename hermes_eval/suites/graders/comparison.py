"""Comparisons such as `tool_calls <= 5`, over a trial's vector and final state. They are parsed, never evaluated."""

import operator
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from hermes_tool_policy.common.yamlfile import Node, suggest
from hermes_tool_policy.engine.tools import canonical

from .base import Check, Scene, Verdict

_NUMBERS = [
    *("wall_s", "api_calls", "api_errors", "tool_calls", "tool_errors", "repeats", "latency_s", "max_latency_s"),
    *("peak_context_tokens", "input_tokens", "output_tokens", "cached_tokens"),
]
VECTOR = (
    dict.fromkeys(_NUMBERS, "number")
    | dict.fromkeys(["status", "outcome", "end_reason"], "text")
    | dict.fromkeys(["hard_stopped", "interrupted", "failed", "degraded"], "boolean")
)
_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<=": operator.le,
    ">=": operator.ge,
    "<": operator.lt,
    ">": operator.gt,
}
_WORDS = {"true": True, "false": False, "completed": "completed", "complete": "complete"}
_SIDE = r"""("[^"]*"|'[^']*'|-?\d{1,18}(?:\.\d{1,18})?|[A-Za-z_][\w.]*)"""
_FORM = re.compile(rf"{_SIDE}\s*({'|'.join(_OPERATORS)})\s*{_SIDE}", re.ASCII)


@dataclass(frozen=True)
class _Side:
    source: str  # "literal", "vector" or "final_state"
    value: Any  # the literal, or a dotted name
    kind: str | None

    def of(self, scene: Scene) -> Any:
        if self.source == "literal":
            return self.value
        found = scene.trace[self.source] or {}
        if self.source == "vector" and self.value.startswith("tools."):
            wanted = canonical(self.value.removeprefix("tools."))
            return sum(count for tool, count in found["tools"].items() if canonical(tool) == wanted)
        for key in self.value.split("."):
            found = found.get(key) if isinstance(found, dict) else None
        return found


def build(node: Node, states: Collection[str]) -> Check:
    """A name of the final state hides the same name of the vector."""
    form = _FORM.fullmatch(node.text().strip())
    if not form:
        raise node.error(f"not a comparison such as `tool_calls <= 5`; the operators are {' '.join(_OPERATORS)}")
    sides, symbol = [_side(node, form[1], states), _side(node, form[3], states)], form[2]
    named = [side for side in sides if side.source != "literal"]
    if not named:
        raise node.error("the comparison names nothing that is measured")
    if problem := _mismatch({side.kind for side in sides if side.kind}, symbol):
        raise node.error(problem)

    def grade(scene: Scene) -> Verdict:
        for side in named:
            if side.of(scene) is None and side.source == "vector":
                return None, f"the log does not show {side.value}"
            if side.of(scene) is None:
                reason = scene.trace["final_state_errors"].get(side.value.split(".")[0], "it has no value")
                return False, f"{side.value}: {reason}"
        left, right = (side.of(scene) for side in sides)
        detail = ", ".join(f"{side.value} is {side.of(scene)!r}" for side in named)
        if problem := _mismatch({_kind(left), _kind(right)}, symbol):
            return False, f"{problem}: {detail}"
        return _OPERATORS[symbol](left, right), detail

    vector = [side.value for side in named if side.source == "vector"]
    tools = tuple(canonical(name.removeprefix("tools.")) for name in vector if name.startswith("tools."))
    return Check(f"{form[1]} {symbol} {form[3]}", grade, needs_agent=bool(vector), tools=tools)


def _side(node: Node, word: str, states: Collection[str]) -> _Side:
    if word[0] in "'\"":
        return _Side("literal", word[1:-1], "text")
    if word[0] in "-0123456789":
        return _Side("literal", float(word) if "." in word else int(word), "number")
    for name in (word.removeprefix("final_state."), word.lower()):
        if name.split(".")[0] in states:
            return _Side("final_state", name, None)
    if (name := word.lower()) in VECTOR or re.fullmatch(r"tools\.\w+", name):
        return _Side("vector", name, VECTOR.get(name, "number"))
    if name in _WORDS:
        return _Side("literal", _WORDS[name], _kind(_WORDS[name]))
    raise node.error(f"unknown name {word!r}; {suggest(word, [*VECTOR, *states])} (text goes in quotes)")


def _kind(value: object) -> str:
    return {bool: "boolean", int: "number", float: "number", str: "text"}.get(type(value), type(value).__name__)


def _mismatch(kinds: set[str], symbol: str) -> str | None:
    if len(kinds) > 1:
        return f"cannot compare {' with '.join(sorted(kinds))}"
    return f"{symbol} needs numbers" if symbol not in ("==", "!=") and kinds - {"number"} else None
