"""Define the limits by which a run is judged, and the rules that give it an agent type."""

import re
from typing import NamedTuple


class Limits(NamedTuple):
    """The thresholds from which a run counts as failed or degraded."""

    context_budget_tokens: int = 100_000
    run_cap_s: float = 2700
    near_cap: float = 0.9
    repeats: int = 2
    tool_errors_allowed: int = 0


# Each finding, and when an attempt has it.
FINDINGS = {
    "nothing_worked": "It called tools, and none worked",
    "did_not_look": "It called no tool, and the job's good runs, three or more, always did. `[SILENT]` too",
    "call_as_text": "The answer is a tool call that was never made",
    "cut_off": "The stream died, the output limit was hit, or the answer stops inside a code block",
    "garbage": "The answer is a loop, or one short word where three or more good runs wrote reports",
    "report_swallowed": "A `[SILENT]` line made Hermes drop a whole report",
    "work_abandoned": "It started subagents and ended without their results",
    "claim_disproved": "The answer or the card claims work that the calls disprove",
    "expectation": "It broke the job's `expect`",
    "judged_undone": "The judge, if there is one, says so",
}


class Expect(NamedTuple):
    """What a job must do to count as done. The log shows only the first two; `grading/` checks them all."""

    tools: tuple[str, ...] = ()  # each must work at least once
    min_tool_calls: int = 0
    answer_matches: tuple[str, ...] = ()  # regular expressions
    answer_not_matches: tuple[str, ...] = ()
    must_report: bool = False  # whether [SILENT] is a failure
    differs_from_last: bool = False
    files_updated: tuple[str, ...] = ()
    check: str = ""  # a shell command that gets the answer on its standard input
    rubric: str = ""  # for the judge
    ignore: tuple[str, ...] = ()  # the FINDINGS that do not count for this job


EXACT_FACTS = ("profile", "platform", "kind")
SEARCHED_FACTS = ("prompt", "job", "model", "session")


class AgentType(NamedTuple):
    """A name and limits for the runs that fit all of `match`. With no `match`, limits for a built-in type."""

    name: str
    match: dict[str, str] | None = None
    limits: Limits = Limits()
    expect: Expect = Expect()

    def fits(self, facts: dict[str, str | None]) -> bool:
        """Check whether a run with these facts is of this agent type."""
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
    """The part of config.yaml that says how runs are scored."""

    limits: Limits = Limits()
    agent_types: tuple[AgentType, ...] = ()

    def rule_for(self, agent_type: str | None) -> AgentType:
        """Return the settings of one agent type, or the general limits if config.yaml has none for it."""
        for rule in self.agent_types:
            if rule.name == agent_type:
                return rule
        return AgentType("", None, self.limits)

    def limits_for(self, agent_type: str | None) -> Limits:
        """Return the limits of one agent type."""
        return self.rule_for(agent_type).limits
