"""What every kind of check provides, and the decision that it returns."""

from __future__ import annotations

from abc import ABC, abstractmethod

from ..calls import Call, Undecided

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence
    from typing import Any, Self

    from ...common.yamlfile import Node

MARKER = "[tool-policy]"
GIVE_UP = "Do not retry it or work around it: carry on without it, or say that it is not allowed."


class Decision:
    """`allow` or `deny`, the rule that says so, why, and what the model should do about a deny."""

    def __init__(self, action: str, rule: str, reason: str = "", advice: str = GIVE_UP) -> None:
        self.action, self.rule, self.reason, self.advice = action, rule, reason, advice
        self.mode: str | None = None  # of the entry or the manifest that it came from

    def in_mode(self, mode: str | None) -> Decision:
        """Set the mode, and return the decision."""
        self.mode = mode
        return self

    @property
    def blocks(self) -> bool:
        """Whether the call must not run."""
        return self.action == "deny" and self.mode == "enforce"

    def message(self, tool: str) -> str:
        """What the model is told when the call is blocked."""
        reason = self.reason
        if reason and not reason.endswith((".", "!", "?")):
            reason += "."
        return " ".join(filter(None, (f"{MARKER} Rule {self.rule} denies this {tool} call.", reason, self.advice)))


class Check(ABC):
    """One key of an entry that can deny a call which the tool's name allows."""

    KEY: str  # its key in an entry

    @abstractmethod
    def __init__(self, value: Any) -> None:
        """Build the check from what `dump` returned."""

    @classmethod
    @abstractmethod
    def parse(cls, node: Node) -> Self | None:
        """The check written under KEY; None if it restricts nothing. A mistake raises `node.error(...)`."""

    @abstractmethod
    def dump(self) -> Any:
        """Its value as a manifest would spell it, in JSON types. This is what last-good.json keeps."""

    @abstractmethod
    def decide(self, call: Call) -> Decision | None:
        """A deny whose rule starts with KEY, or None. Raises Undecided if the call does not show enough.

        `replay` passes a call that was read from the log, so ask the call's methods and never `call.args`.
        """

    @abstractmethod
    def explain(self) -> str:
        """What it asks of a call, in one line for the operator."""

    @classmethod
    @abstractmethod
    def combine(cls, checks: Sequence[Self]) -> Any:
        """For a draft: the dump of one check that is no looser than all of these together."""

    def link(self, checks: Sequence[Check]) -> None:  # noqa: B027
        """Meet the checks of the same entry, for a check that relies on another."""

    def warnings(self, tool: str) -> Iterable[tuple[str, str]]:
        """For `check`: the kind and the text, starting with KEY, of each likely slip in an entry for this tool."""
        return ()

    def arguments(self) -> Iterable[str]:
        """The arguments, in lower case, that the log should keep so that `replay` can run this check."""
        return ()

    @classmethod
    def observe(cls, call: Call) -> Iterable[str]:
        """For a draft: what to remember of a call that ran. Raises Undecided if the log does not show it all."""
        return ()

    def unlisted(self, observed: Iterable[str]) -> list[str]:
        """For `coverage`: those of a call's observations that its `allow` list lacks."""
        return []

    @classmethod
    def propose(cls, observed: set[str], present: Any) -> Any:
        """For a draft: the dump `present` (None if the tool has no such check), narrowed to what was observed."""
        return present


def first_denial(deciders: Iterable[Callable[[Call], Decision | None]], call: Call) -> Decision | None:
    """The first deny. One decider that raises Undecided hides no other's deny; it is raised again if none denies."""
    undecided = None
    for decide in deciders:
        try:
            denial = decide(call)
        except Undecided as error:
            undecided = undecided or error
            continue
        if denial:
            return denial
    if undecided:
        raise undecided
    return None
