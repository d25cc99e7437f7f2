"""Graders of which tools were called, with what, in which order and with what success."""

import json
import math

from hermes_tool_policy.common.yamlfile import Node
from hermes_tool_policy.engine.tools import names_tool

from ...config import read_pattern
from ...grading.results import Verdict
from ...trials.trace import ToolCall
from .base import Grader, GradingContext, first_few, found_any


class _CallPattern:
    """A description of tool calls: a name, or a mapping with `name`, `args`, `ok` and the `more_keys` of a grader."""

    def __init__(self, node: Node, more_keys: tuple[str, ...] = ()) -> None:
        self.fields = {"name": node}
        if isinstance(node.value, dict):
            self.fields = node.fields(["name", "args", "ok", *more_keys], ["name"])
        self.names = tuple(_tool_name(name) for name in self.fields["name"].sequence())
        if not self.names:
            raise node.error("expected a tool's name")
        args = self.fields["args"].mapping() if "args" in self.fields else {}
        self.args = {key: read_pattern(value) for key, value in args.items()}
        self.ok = self.fields["ok"].boolean() if "ok" in self.fields else None

    def is_named(self, call: ToolCall) -> bool:
        return any(names_tool(name, call.tool) for name in self.names)

    def fits(self, call: ToolCall) -> bool:
        for key, pattern in self.args.items():
            value = call.arguments.get(key)
            if key not in call.arguments or not pattern.search(value if isinstance(value, str) else json.dumps(value)):
                return False
        return self.is_named(call) and self.ok in (None, call.ok)

    def __str__(self) -> str:
        words = ["|".join(self.names), *(f"{key}~{pattern.pattern}" for key, pattern in self.args.items())]
        if self.ok is not None:
            words.append("(ok)" if self.ok else "(failed)")
        return " ".join(words)


def _tool_name(node: Node) -> str:
    name = node.text().strip().lower()
    if set(name) & set(" ,|"):
        raise node.error(f"no tool can be named {name!r}; write several as a list, such as [terminal, write_file]")
    return name


def expect_tool(node: Node) -> Grader:
    """Build the grader that passes if the described call was made, as often as `min` and `max` say."""
    if isinstance(node.value, list):
        raise node.error("write one expect_tool for each tool, or `name: [a, b]` for either")
    wanted = _CallPattern(node, ("min", "max"))
    high = wanted.fields["max"].integer() if "max" in wanted.fields else math.inf
    low = wanted.fields["min"].integer(0, high) if "min" in wanted.fields else min(1, high)

    def grade(context: GradingContext) -> Verdict:
        calls = context.trace.tool_calls
        count = sum(map(wanted.fits, calls))
        if count > high:
            return False, f"{count} such calls, more than {high}"
        if count < low:
            near = [_shown(call) for call in calls if wanted.is_named(call)]
            return False, f"{count} such calls, fewer than {low}; {first_few(near) or _called(calls)}"
        return True, f"{count} such call(s)"

    return Grader(str(wanted), grade, needs_agent=True, tools=wanted.names)


def forbid_tool(node: Node) -> Grader:
    """Build the grader that passes if the described call was never tried."""
    wanted = _CallPattern(node)

    def grade(context: GradingContext) -> Verdict:
        found = [_shown(call) for call in context.trace.tool_calls if wanted.fits(call)]
        return found_any(found, wanted=False, verb="called", otherwise="no such call")

    return Grader(str(wanted), grade, needs_agent=True, tools=wanted.names)


def tool_order(node: Node) -> Grader:
    """Build the grader that passes if the described calls were made in order, with any others between."""
    steps = [_CallPattern(step) for step in node.sequence()]
    if len(steps) < 2:
        raise node.error("expected a list of two or more tools")

    def grade(context: GradingContext) -> Verdict:
        rest = iter(context.trace.tool_calls)  # each step uses up the calls up to its own
        for number, step in enumerate(steps, 1):
            if not any(map(step.fits, rest)):
                return False, f"step {number}, {step}, did not come in its turn; {_called(context.trace.tool_calls)}"
        return True, "in order"

    names = tuple(name for step in steps for name in step.names)
    return Grader(", ".join(map(str, steps)), grade, needs_agent=True, tools=names)


def _shown(call: ToolCall) -> str:
    return f"{call.tool} {json.dumps(call.arguments, ensure_ascii=False)} ({'ok' if call.ok else 'failed'})"


def _called(calls: list[ToolCall]) -> str:
    return f"called: {first_few([call.tool for call in calls])}" if calls else "no tool was called"
