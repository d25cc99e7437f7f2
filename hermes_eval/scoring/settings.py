"""The limits by which a run is judged, and the rules that give it an agent type."""

import re
from typing import NamedTuple


class Limits(NamedTuple):
    """From where on a run is failed or degraded."""

    context_budget_tokens: int = 100_000
    run_cap_s: float = 2700
    near_cap: float = 0.9
    repeats: int = 2
    tool_errors_allowed: int = 0


class Expect(NamedTuple):
    """What a run must do to count as done."""

    tools: tuple[str, ...] = ()  # call each of these at least once
    min_tool_calls: int = 0


EXACT_FACTS = ("profile", "platform", "kind")
SEARCHED_FACTS = ("prompt", "job", "model", "session")


class AgentType(NamedTuple):
    """A name and limits for the runs that fit all of `match`. With no `match`, limits for a built-in type."""

    name: str
    match: dict[str, str] | None = None
    limits: Limits = Limits()
    expect: Expect = Expect()

    def fits(self, facts: dict[str, str | None]) -> bool:
        """Whether a run with these facts is of this type."""
        if self.match is None:
            return False
        for key, wanted in self.match.items():
            value = facts[key]
            if value is None or not (
                value.lower() == wanted.lower() if key in EXACT_FACTS else re.search(wanted, value)
            ):
                return False
        return True


class Settings(NamedTuple):
    """All that config.yaml says about scoring."""

    limits: Limits = Limits()
    agent_types: tuple[AgentType, ...] = ()

    def rule_for(self, agent_type: str | None) -> AgentType:
        """What is set for one agent type; the general limits if nothing is."""
        for rule in self.agent_types:
            if rule.name == agent_type:
                return rule
        return AgentType("", None, self.limits)

    def limits_for(self, agent_type: str | None) -> Limits:
        """The limits of one agent type."""
        return self.rule_for(agent_type).limits
