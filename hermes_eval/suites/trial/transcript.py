"""Read what was said and which tools were called from a trial's state.db."""

import contextlib
import re
import sqlite3

from ...evidence.calls import leading_json, succeeded, tool_and_arguments
from ..trace import Message, ToolCall, Trace
from .folders import Folders, inside, read_text

_SAVED_TO = re.compile(r"^<persisted-output>\n.*\nFull output saved to: (.*)", re.MULTILINE)


def read(folders: Folders, session_id: str, trace: Trace) -> None:
    """Add a session's messages and answer to the trace, and its calls with those of its subagents.

    Raises sqlite3.Error if the database is missing or damaged.
    """
    path = inside(folders.hermes_home, "state.db")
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
                call.result, call.ok = text, succeeded(_whole_result(text, folders))
            continue
        message = Message(role, text, [])
        for request in leading_json(requests)[0] or []:
            call = ToolCall(*tool_and_arguments(request), subagent=session != session_id)
            unanswered.setdefault((session, request.get("id")), []).append(call)
            message.calls.append(len(trace.tool_calls))
            trace.tool_calls.append(call)
        if session == session_id:
            trace.messages.append(message)
            trace.response = text if role == "assistant" and not message.calls else ""


def _whole_result(result: str, folders: Folders) -> str:
    """Of a long result Hermes stores only the start, without the exit code. The whole is in a temporary file."""
    saved = _SAVED_TO.search(result)
    if saved:
        with contextlib.suppress(OSError):
            return read_text(folders.tmp, saved[1]) or result
    return result
