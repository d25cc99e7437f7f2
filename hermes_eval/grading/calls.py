"""Tell what a tool call amounts to: whether it worked, and whether it may have changed anything."""

import re
from collections.abc import Mapping
from typing import Protocol

from hermes_tool_policy.engine.tools import READ, canonical

from ..hermes.calls import result_fields
from ..scoring.shapes import DENY_MARKER
from ..store.run import mappings

RUNNERS = {"terminal", "execute_code", "delegate_task"}
FILE_WRITERS = ("write_file", "patch")
_PLANNING_TOOLS = {"todo", "tool_search", "tool_describe"}
_LOOKING_PROGRAMS = {"cat", "cd", "df", "du", "echo", "grep", "head", "ls", "ps", "pwd", "stat", "tail", "wc", "which"}
_LAUNCHERS = r"(?:\w+=\S* |sudo |npx |uv run |\S*python[\d.]* -m )*(?:\S*/)?"
# These programs exit with 1 to say "no match", "they differ" or "false".
_SEARCHES = re.compile(
    _LAUNCHERS + r"(?:[efpz]?grep|rg|ag|ack|diff|cmp|test|\[\[?|pidof|git (?:-C \S+ )?(?:diff|grep))(?: |$)"
)
# These run a command on another host or in a container, and pass its exit code on.
_REMOTE = re.compile(_LAUNCHERS + r"(?:ssh|(?:docker|podman|kubectl)(?: compose)? exec) ")
_REMOTE_SEARCH = re.compile(r"""[\s'"|](?:[efpz]?grep|rg|pidof|test) [^;|&\n]*$""")
# These queries give their answer as an exit code, such as "the service is stopped" or "there are updates".
_QUERIES_BY_EXIT_CODE = {
    1: re.compile(_LAUNCHERS + r"(?:systemctl (?:--user )?is-(?:failed|system-running)|needs-restarting)(?: |$)"),
    3: re.compile(_LAUNCHERS + r"systemctl (?:--user )?(?:is-active|status)(?: |$)"),
    100: re.compile(_LAUNCHERS + r"(?:dnf|yum) (?:-\S+ )*check-update(?: |$)"),
}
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
        return not _errors_of_failed_batch(call)
    fields = result_fields(call.result)
    exit_code = fields.get("exit_code")
    if call.tool != "terminal" or not isinstance(exit_code, int) or fields.get("error"):
        return False
    line = str(call.arguments.get("command", ""))
    output = str(fields.get("output") or "").strip()
    last_command = _deciding_command(line)
    query = _QUERIES_BY_EXIT_CODE.get(exit_code)
    if query and query.match(last_command):
        return not output.startswith("Failed to ")
    if exit_code != 1:
        return False
    meaning = str(fields.get("exit_code_meaning"))
    if "not an error" in meaning or "partial results" in meaning:
        return True
    if _CHECKERS.match(last_command):
        return bool(output) and not re.search("No module named|No such file|npm (?:ERR!|error)", output)
    if _REMOTE.match(last_command):
        return output in ("", "0") and bool(_REMOTE_SEARCH.search(line[-1000:]))
    return bool(_SEARCHES.match(last_command))


def _errors_of_failed_batch(call: ToolCall) -> list[str]:
    """Return the errors of a call whose every page or subagent failed. Hermes gives such a call no error of its own."""
    if call.tool not in ("web_extract", "delegate_task"):
        return []
    errors = []
    for part in mappings(result_fields(call.result).get("results")):
        if not part.get("error") or part.get("content") or part.get("summary"):
            return []
        errors.append(str(part["error"]))
    return errors


def _deciding_command(line: str) -> str:
    """Return the command that gave a failed line its exit code: the last one, or the one before `&& echo`."""
    unquoted = re.sub(r"""'[^']*'|"[^"]*\"""", "''", line)
    parts = _split_commands(unquoted)
    while len(parts) > 1 and parts[-1].startswith(("echo ", "printf ")) and ">" not in parts[-1]:
        parts.pop()
    return parts[-1]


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
    return "; ".join(_errors_of_failed_batch(call)) or call.result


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
