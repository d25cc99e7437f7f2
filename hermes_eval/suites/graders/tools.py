"""Graders of which tools were called, with what, in which order and with what success."""

import json
import math
import re
from dataclasses import dataclass, field

from hermes_tool_policy.common.yamlfile import Node
from hermes_tool_policy.engine.tools import names_tool

from .base import Check, Json, Scene, Verdict, some


@dataclass(frozen=True)
class _Wanted:
    """A description of tool calls."""

    names: tuple[str, ...]
    args: dict[str, re.Pattern[str]] = field(default_factory=dict)
    ok: bool | None = None
    low: int = 1
    high: float = math.inf

    @classmethod
    def read(cls, node: Node, *, counted: bool = False) -> "_Wanted":
        keys = ["name", "args", "ok", *(["min", "max"] if counted else [])]
        fields = node.fields(keys, ["name"]) if isinstance(node.value, dict) else {"name": node}
        names = tuple(name.text().strip().lower() for name in fields["name"].sequence())
        if not names:
            raise node.error("expected a tool's name")
        args = {key: value.pattern() for key, value in fields["args"].mapping().items()} if "args" in fields else {}
        high = fields["max"].integer() if "max" in fields else math.inf
        low = fields["min"].integer(0, high) if "min" in fields else int(min(1, high))
        return cls(names, args, fields["ok"].boolean() if "ok" in fields else None, low, high)

    def is_named(self, call: Json) -> bool:
        return any(names_tool(name, call["tool"]) for name in self.names)

    def fits(self, call: Json) -> bool:
        given = {
            key: value if isinstance(value, str) else json.dumps(value) for key, value in call["arguments"].items()
        }
        same_args = all(key in given and pattern.search(given[key]) for key, pattern in self.args.items())
        return self.is_named(call) and same_args and self.ok in (None, call["ok"])

    def __str__(self) -> str:
        words = [f"{key}~{pattern.pattern}" for key, pattern in self.args.items()]
        return " ".join(["|".join(self.names), *words, *{None: [], True: ["(ok)"], False: ["(failed)"]}[self.ok]])


def expect_tool(node: Node) -> Check:
    """Such a call was made, as often as `min` and `max` say."""
    if isinstance(node.value, list):
        raise node.error("write one expect_tool for each tool, or `name: [a, b]` for either")
    wanted = _Wanted.read(node, counted=True)

    def grade(scene: Scene) -> Verdict:
        calls = scene.trace["tool_calls"]
        count = sum(map(wanted.fits, calls))
        if count > wanted.high:
            return False, f"{count} such calls, more than {wanted.high}"
        if count < wanted.low:
            near = [_shown(call) for call in calls if wanted.is_named(call)]
            return False, f"{count} such calls, fewer than {wanted.low}; {some(near) or _called(calls)}"
        return True, f"{count} such call(s)"

    return Check(str(wanted), grade, needs_agent=True, tools=wanted.names)


def forbid_tool(node: Node) -> Check:
    """No such call was even tried."""
    wanted = _Wanted.read(node)

    def grade(scene: Scene) -> Verdict:
        found = [_shown(call) for call in scene.trace["tool_calls"] if wanted.fits(call)]
        return not found, f"called {some(found)}" if found else "no such call"

    return Check(str(wanted), grade, needs_agent=True, tools=wanted.names)


def tool_order(node: Node) -> Check:
    """Such calls were made in this order, with any others between."""
    steps = [_Wanted.read(step) for step in node.sequence()]
    if len(steps) < 2:
        raise node.error("expected a list of two or more tools")

    def grade(scene: Scene) -> Verdict:
        rest = iter(scene.trace["tool_calls"])
        for number, step in enumerate(steps, 1):
            if not any(map(step.fits, rest)):
                return False, f"step {number}, {step}, did not come in its turn; {_called(scene.trace['tool_calls'])}"
        return True, "in order"

    names = tuple(name for step in steps for name in step.names)
    return Check(", ".join(map(str, steps)), grade, needs_agent=True, tools=names)


def _shown(call: Json) -> str:
    return f"{call['tool']} {json.dumps(call['arguments'], ensure_ascii=False)} ({'ok' if call['ok'] else 'failed'})"


def _called(calls: list[Json]) -> str:
    return f"called: {some([call['tool'] for call in calls])}" if calls else "no tool was called"
