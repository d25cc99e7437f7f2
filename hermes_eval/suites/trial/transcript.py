"""Read what was said and which tools were called from a trial's state.db."""

import contextlib
import json
import re
import sqlite3
from pathlib import Path
from typing import Any

from ..trace import Json, Message, ToolCall, Trace
from .folders import inside

_REFUSED = re.compile(r"\s*(Error\b|Tool '[^']*' does not exist|Skipped: |\[Tool execution (cancelled|skipped))")


def read(hermes_home: Path, session_id: str, trace: Trace) -> None:
    """Add a session's messages and answer to the trace, and its calls with those of its subagents.

    Raises sqlite3.Error if the database is missing or damaged.
    """
    path = inside(hermes_home, "state.db")
    if not path or not path.is_file():
        raise sqlite3.OperationalError("there is no state.db")
    # Opened in place: after a signal everything is still in the write-ahead log.
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.text_factory = lambda raw: raw.decode(errors="replace")
        query = "SELECT session_id, role, content, tool_calls, tool_call_id FROM messages ORDER BY id"
        rows = database.execute(query).fetchall()
    unanswered: dict[tuple[str, str], list[ToolCall]] = {}  # some providers use one id for many calls
    for session, role, content, requests, call_id in rows:
        text = str(content or "").removeprefix("\0json:")
        if role == "tool":
            if unanswered.get((session, call_id)):
                call = unanswered[session, call_id].pop(0)
                call.result, call.ok = text, succeeded(text)
            continue
        message = Message(role, text, [])
        for request in _parsed(requests, list) or []:
            call = _call(request, subagent=session != session_id)
            unanswered.setdefault((session, request.get("id")), []).append(call)
            message.calls.append(len(trace.tool_calls))
            trace.tool_calls.append(call)
        if session == session_id:
            trace.messages.append(message)
            trace.response = text if role == "assistant" and not message.calls else ""


def result_fields(result: str | None) -> Json:
    """The JSON object that a tool result starts with, or an empty one. Hermes may append a warning to it."""
    return _parsed(result, dict) or {}


def succeeded(result: str) -> bool:
    """Whether a call succeeded, by its result's own fields: a file that holds the word "error" was still read."""
    fields = result_fields(result)
    if not fields:
        return not _REFUSED.match(result)
    bad_status = fields.get("status") in ("error", "blocked", "timeout", "interrupted")
    return not (fields.get("error") or fields.get("exit_code") or fields.get("success") is False or bad_status)


def _call(request: Json, *, subagent: bool) -> ToolCall:
    function = request.get("function") or {}
    name, written = str(function.get("name")), function.get("arguments")
    arguments = _parsed(written, dict)
    if name == "tool_call" and arguments and "name" in arguments:  # the bridge to deferred tools
        name, arguments = str(arguments["name"]), _parsed(arguments.get("arguments"), dict) or {}
    return ToolCall(name, {"raw": written} if arguments is None else arguments, subagent=subagent)


def _parsed(value: object, kind: type) -> Any:
    if isinstance(value, str):
        try:
            value = json.JSONDecoder(parse_constant=str).raw_decode(value.lstrip())[0]
        except (ValueError, RecursionError):
            return None
    return value if isinstance(value, kind) else None
