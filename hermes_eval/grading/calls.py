"""Tell what a tool call amounts to: whether it worked, and whether it may have changed anything."""

import re
from collections.abc import Mapping
from typing import Protocol

from hermes_tool_policy.engine.tools import READ, canonical

from ..hermes.calls import result_fields
from ..scoring.shapes import DENY_MARKER

RUNNERS = {"terminal", "execute_code", "delegate_task"}
FILE_WRITERS = ("write_file", "patch")
_PLANNING_TOOLS = {"todo", "tool_search", "tool_describe"}
_LOOKING_PROGRAMS = {"cat", "cd", "df", "du", "echo", "grep", "head", "ls", "ps", "pwd", "stat", "tail", "wc", "which"}
_LAUNCHERS = r"(?:\w+=\S* |sudo |npx |uv run |\S*python[\d.]* -m )*(?:\S*/)?"
# These programs exit with 1 to say "no match", "they differ" or "false".
_SEARCHES = re.compile(
    _LAUNCHERS + r"(?:[efpz]?grep|rg|ag|ack|diff|cmp|test|\[\[?|pidof|git (?:-C \S+ )?(?:diff|grep))(?: |$)"
)
# Test runners, linters and audits exit with 1 to say that they found something, and print what.
_CHECKERS = re.compile(
    _LAUNCHERS + r"(?:pytest|unittest|jest|vitest|ruff|mypy|flake8|shellcheck|[\w-]*(?:lint|-audit)"
    r"|(?:npm|pnpm|yarn|go|cargo)(?: run)? (?:test|lint|audit|outdated|vet))(?: |$)"
)


class ToolCall(Protocol):
    """A tool call of a trial or of a production run."""

    @property
    def tool(self) -> str: ...

    @property
    def arguments(self) -> Mapping[str, object]: ...

    @property
    def result(self) -> str | None: ...

    @property
    def ok(self) -> bool: ...


def worked(call: ToolCall) -> bool:
    """Tell whether a call did what it was asked. A `grep` with no match did, though Hermes books an error."""
    if call.ok:
        return True
    fields = result_fields(call.result)
    if call.tool != "terminal" or fields.get("exit_code") != 1 or fields.get("error"):
        return False
    meaning = str(fields.get("exit_code_meaning"))
    if "not an error" in meaning or "partial results" in meaning:
        return True
    unquoted = re.sub(r"""'[^']*'|"[^"]*\"""", "''", str(call.arguments.get("command", "")))
    last_command = _split_commands(unquoted)[-1]
    if _CHECKERS.match(last_command):
        output = str(fields.get("output") or "")
        return bool(output.strip()) and not re.search("No module named|No such file|npm (?:ERR!|error)", output)
    return bool(_SEARCHES.match(last_command))


def is_bookkeeping(call: ToolCall, *, on_card: bool) -> bool:
    """Tell whether a call only plans the work, or is a kanban worker's handling of its board."""
    return canonical(call.tool) in _PLANNING_TOOLS or (on_card and call.tool.startswith("kanban_"))


def failure_of(call: ToolCall) -> str:
    """Say in the tool's own words why a call failed."""
    if call.result is None:
        return "it never returned"
    fields = result_fields(call.result)
    if fields.get("approval_pending") or fields.get("status") in ("pending_approval", "approval_required"):
        return "it waited for an approval"
    if fields.get("error"):
        return str(fields["error"])
    if fields.get("exit_code"):
        last_line = str(fields.get("output") or "no output").strip().rpartition("\n")[2]
        return f"exit {fields['exit_code']}, {last_line}"
    return call.result


def may_change(call: ToolCall) -> bool:
    """Tell whether a call may have changed anything. A program that failed may have done so before it failed."""
    if call.tool == "terminal":
        return not all(map(only_looks, commands(call)))
    if call.tool in RUNNERS:
        return True
    return call.ok and call.tool not in READ and call.arguments.get("action") != "list"


def was_refused(call: ToolCall) -> bool:
    """Tell whether a call was stopped before it ran, by a rule or for want of an approval."""
    if call.ok:
        return False
    fields = result_fields(call.result)
    if fields.get("status") in ("blocked", "pending_approval", "approval_required"):
        return True
    return str(fields.get("error")).startswith(("BLOCKED", DENY_MARKER))


def commands(call: ToolCall) -> list[str]:
    """Split a terminal call's line into its commands, at least one. A separator inside quotes also splits it."""
    return _split_commands(str(call.arguments.get("command", "")))


def only_looks(command: str) -> bool:
    """Tell whether a single command is known to change nothing."""
    return command.partition(" ")[0] in _LOOKING_PROGRAMS and not set(command) & set(">(`")


def _split_commands(line: str) -> list[str]:
    parts = [part.strip() for part in re.split(r"[;|\n]|(?<!>)&", line)]
    return [part for part in parts if part] or [""]
