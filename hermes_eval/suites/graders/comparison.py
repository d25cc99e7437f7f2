"""Comparisons such as `tool_calls <= 5`, over a trial's vector and final state. They are parsed, never evaluated."""

import operator
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, get_args

from hermes_tool_policy.common.yamlfile import Node, suggest
from hermes_tool_policy.engine.tools import canonical

from ...grading.results import Verdict
from ...record import METRICS, Outcome
from ...trials.trace import Trace
from .base import Grader, GradingContext

# The fields of the run record that a comparison may name, and the kind of each.
_RECORD_FIELDS = {metric.name: "number" for metric in METRICS}
_RECORD_FIELDS |= dict.fromkeys(["status", "outcome", "end_reason"], "text")
_RECORD_FIELDS |= dict.fromkeys(["hard_stopped", "interrupted", "failed", "degraded"], "boolean")
_VALUES = {"outcome": get_args(Outcome), "status": ("complete", "incomplete")}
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

    def of(self, trace: Trace) -> Any:
        """Look up this side's value in a trace. Return None if the trace lacks it."""
        if self.source == "literal":
            return self.value
        found: Any = trace.vector if self.source == "vector" else trace.final_state
        if self.source == "vector" and self.value.startswith("tools."):
            wanted = canonical(self.value.removeprefix("tools."))
            return sum(count for tool, count in found["tools"].items() if canonical(tool) == wanted)
        for key in self.value.split("."):
            found = found.get(key) if isinstance(found, dict) else None
        return found


def build(node: Node, states: Collection[str]) -> Grader:
    """Build the grader for a comparison. A name in `states` hides the same name of the run record."""
    form = _FORM.fullmatch(node.text().strip())
    if not form:
        raise node.error(f"not a comparison such as `tool_calls <= 5`; the operators are {' '.join(_OPERATORS)}")
    sides, symbol = [_side(node, form[1], states), _side(node, form[3], states)], form[2]
    named = [side for side in sides if side.source != "literal"]
    if not named:
        raise node.error("the comparison names nothing that is measured")
    problem = _mismatch({side.kind for side in sides if side.kind}, symbol)
    problem = problem or _impossible(*sides) or _impossible(*reversed(sides))
    if problem:
        raise node.error(problem)

    def grade(context: GradingContext) -> Verdict:
        for side in named:
            if side.of(context.trace) is None and side.source == "vector":
                return None, f"the log does not show {side.value}"
            if side.of(context.trace) is None:
                reason = context.trace.final_state_errors.get(side.value.split(".")[0], "it has no value")
                return False, f"{side.value}: {reason}"
        left, right = (side.of(context.trace) for side in sides)
        detail = ", ".join(f"{side.value} is {side.of(context.trace)!r}" for side in named)
        problem = _mismatch({_kind(left), _kind(right)}, symbol)
        if problem:
            return False, f"{problem}: {detail}"
        return _OPERATORS[symbol](left, right), detail

    vector = [side.value for side in named if side.source == "vector"]
    tools = tuple(canonical(name.removeprefix("tools.")) for name in vector if name.startswith("tools."))
    return Grader(f"{form[1]} {symbol} {form[3]}", grade, needs_agent=bool(vector), tools=tools)


def _side(node: Node, word: str, states: Collection[str]) -> _Side:
    if word[0] in "'\"":
        return _Side("literal", word[1:-1], "text")
    if word[0] in "-0123456789":
        return _Side("literal", float(word) if "." in word else int(word), "number")
    for name in (word.removeprefix("final_state."), word.lower()):
        if name.split(".")[0] in states:
            return _Side("final_state", name, None)
    name = word.lower()
    if name in _RECORD_FIELDS or re.fullmatch(r"tools\.\w+", name):
        return _Side("vector", name, _RECORD_FIELDS.get(name, "number"))
    if name in _WORDS:
        return _Side("literal", _WORDS[name], _kind(_WORDS[name]))
    raise node.error(f"unknown name {word!r}; {suggest(word, [*_RECORD_FIELDS, *states])} (text goes in quotes)")


def _impossible(field: _Side, other: _Side) -> str | None:
    """Say why a field can never have the other side's value, which would make `!=` always pass; else return None."""
    if field.source != "vector" or field.value not in _VALUES or other.source != "literal":
        return None
    if other.value in _VALUES[field.value]:
        return None
    return f"{field.value} is never {other.value!r}; {suggest(other.value, _VALUES[field.value])}"


def _kind(value: object) -> str:
    return {bool: "boolean", int: "number", float: "number", str: "text"}.get(type(value), type(value).__name__)


def _mismatch(kinds: set[str], symbol: str) -> str | None:
    if len(kinds) > 1:
        return f"cannot compare {' with '.join(sorted(kinds))}"
    if symbol not in ("==", "!=") and kinds - {"number"}:
        return f"{symbol} needs numbers"
    return None
