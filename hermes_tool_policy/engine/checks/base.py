"""Define what every kind of check provides, and the decision that it returns."""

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
    """The answer to a call: `allow` or `deny`, the rule that says so, why, and advice for the model after a deny."""

    def __init__(self, action: str, rule: str, reason: str = "", advice: str = GIVE_UP) -> None:
        self.action, self.rule, self.reason, self.advice = action, rule, reason, advice
        self.mode: str | None = None  # of the entry or the manifest that it came from

    def in_mode(self, mode: str | None) -> Decision:
        """Set the mode, and return the decision."""
        self.mode = mode
        return self

    @property
    def blocks(self) -> bool:
        """Say whether the call must not run: it is denied, and the rule is enforced."""
        return self.action == "deny" and self.mode == "enforce"

    def message(self, tool: str) -> str:
        """Build the text that the model gets when the call is blocked."""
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
        """Read the check under KEY. Return None if it restricts nothing. A mistake raises `node.error(...)`."""

    @abstractmethod
    def dump(self) -> Any:
        """Return the check's value as a manifest would spell it, in JSON types. last-good.json keeps this."""

    @abstractmethod
    def decide(self, call: Call) -> Decision | None:
        """Return a deny whose rule starts with KEY, or None. Raises Undecided if the call does not show enough.

        `replay` passes a call that was read from the log, so ask the call's methods and never `call.args`.
        """

    @abstractmethod
    def explain(self) -> str:
        """Describe what the check asks of a call, in one line for the operator."""

    @classmethod
    @abstractmethod
    def combine(cls, checks: Sequence[Self]) -> Any:
        """Merge several checks for a draft. Return the dump of one check that is no looser than all of them."""

    def link(self, checks: Sequence[Check]) -> None:  # noqa: B027
        """Meet the checks of the same entry, for a check that relies on another."""

    def warnings(self, tool: str) -> Iterable[tuple[str, str]]:
        """List likely mistakes in this check for `check`. Each is a kind of warning and a text that starts with KEY."""
        return ()

    def arguments(self) -> Iterable[str]:
        """Name the arguments, in lower case, that the log should keep so that `replay` can run this check."""
        return ()

    @classmethod
    def observe(cls, call: Call) -> Iterable[str]:
        """List what a draft must allow for a call that ran. Raises Undecided if the log does not show it all."""
        return ()

    def unlisted(self, observed: Iterable[str]) -> list[str]:
        """List the results of `observe` that this check's `allow` list lacks, for `coverage`."""
        return []

    @classmethod
    def propose(cls, observed: set[str], present: Any) -> Any:
        """Draft this check: narrow the dump `present` (None if the tool has no such check) to what was observed."""
        return present


def first_denial(deciders: Iterable[Callable[[Call], Decision | None]], call: Call) -> Decision | None:
    """Ask each decider and return the first deny. If none denies and one raised Undecided, raise that again."""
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
