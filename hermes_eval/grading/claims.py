"""What a turn's tool calls can prove against a claim of work."""

import re
from collections.abc import Mapping, Sequence
from typing import Protocol

from hermes_tool_policy.engine.tools import READ

from .wording import Claim

RUNNERS = {"terminal", "execute_code", "delegate_task"}
_LOOKING_PROGRAMS = {"cat", "cd", "df", "du", "echo", "grep", "head", "ls", "ps", "pwd", "stat", "tail", "wc", "which"}
_TEST_COMMAND = re.compile(r"(\S*python[\d.]* -m |uv run |npx )?(\S*pytest|unittest|jest|(npm|make|cargo|go) test)\b")


class ToolCall(Protocol):
    """A call of a trial, or of a production run."""

    @property
    def tool(self) -> str: ...

    @property
    def arguments(self) -> Mapping[str, object]: ...

    @property
    def ok(self) -> bool: ...


def disproof_by_calls(claim: Claim, calls: Sequence[ToolCall]) -> str | None:
    """What in the calls shows the claim to be false. None if nothing does."""
    if claim.work == "pass":
        test_runs = [call for call in calls if _TEST_COMMAND.match(commands(call)[-1])]
        others = [call for call in calls if call not in test_runs and call.tool in RUNNERS and may_change(call)]
        last_results = {commands(call)[-1]: call.ok for call in test_runs}
        if test_runs and not others and not any(last_results.values()):
            return "the last run of the tests failed"
    if any(call.ok for call in calls) and not claim.first_person:
        return None
    if any(_could_do(call, claim.work) for call in calls):
        return None
    return "no tool call did that"


def _could_do(call: ToolCall, work: str) -> bool:
    if work == "read":
        return call.ok or call.tool in RUNNERS
    if work in ("run", "pass"):
        return call.tool in RUNNERS or may_change(call)
    if work in ("schedule", "send") and call.tool == "terminal" and not call.ok:
        return not all(map(_only_looks, commands(call)[:-1]))  # those before the last may have worked
    return may_change(call)


def may_change(call: ToolCall) -> bool:
    """Whether a call may have changed anything. A program that failed may have done so first."""
    if call.tool == "terminal":
        return not all(map(_only_looks, commands(call)))
    if call.tool in RUNNERS:
        return True
    return call.ok and call.tool not in READ and call.arguments.get("action") != "list"


def commands(call: ToolCall) -> list[str]:
    """The commands of a terminal line, at least one. A separator in quotes adds one that seems to do something."""
    return re.split(r"\s*(?:[;|\n]|(?<!>)&)+\s*", str(call.arguments.get("command", "")).strip())


def _only_looks(command: str) -> bool:
    return command.partition(" ")[0] in _LOOKING_PROGRAMS and not set(command) & set(">(`")
