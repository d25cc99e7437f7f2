"""Read what was said and which tools were called from a trial's state.db."""

import contextlib
import sqlite3

from ..hermes.calls import leading_json, requested_calls, split_result, succeeded, whole_result
from .folders import Folders, inside
from .trace import Message, ToolCall, Trace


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
    saved_results = [folders.tmp / "hermes-results", folders.hermes_home / "cache" / "spillover"]
    unanswered: dict[tuple[str, str], list[list[ToolCall]]] = {}  # some providers use one id for many calls
    for session, role, content, requests, call_id in rows:
        text = str(content or "").removeprefix("\0json:")
        if role == "tool":
            if unanswered.get((session, call_id)):
                calls = unanswered[session, call_id].pop(0)
                shown = split_result(text, len(calls))
                whole = split_result(whole_result(text, saved_results), len(calls))
                for index, call in enumerate(calls):
                    call.result, call.ok = shown[index], succeeded(whole[index])
            continue
        message = Message(role, text, [])
        for request in leading_json(requests)[0] or []:
            calls = [ToolCall(*asked, subagent=session != session_id) for asked in requested_calls(request)]
            unanswered.setdefault((session, request.get("id")), []).append(calls)
            for call in calls:
                message.calls.append(len(trace.tool_calls))
                trace.tool_calls.append(call)
        if session == session_id:
            trace.messages.append(message)
            trace.response = text if role == "assistant" and not message.calls else ""
