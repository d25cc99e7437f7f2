"""Check `max_calls`: how often a tool may run in one run."""

from __future__ import annotations

from ...common.words import counted
from ..calls import Call, Undecided
from .base import Check, Decision

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from ...common.yamlfile import Node


class MaxCalls(Check):
    """Denies a call once the run and its subagents have made this many to the tool. Denied calls do not count."""

    KEY = "max_calls"

    def __init__(self, value: int) -> None:
        self.most = value

    @classmethod
    def parse(cls, node: Node) -> MaxCalls:
        return cls(node.integer(0))

    def dump(self) -> int:
        return self.most

    def decide(self, call: Call) -> Decision | None:
        if call.earlier is None:
            raise Undecided("the run's earlier calls are not known")
        if call.earlier < self.most:
            return None
        return Decision("deny", "max_calls", f"One run may make at most {counted(self.most, 'call')} to it")

    def explain(self) -> str:
        return f"at most {counted(self.most, 'call')} in one run, with those of its subagents"

    @classmethod
    def combine(cls, checks: Sequence[MaxCalls]) -> int:
        return min(check.most for check in checks)
