"""Read what was said and which tools were called from a trial's state.db."""

import contextlib
import json
import re
import sqlite3
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .folders import inside

Json = dict[str, Any]

_REFUSED = re.compile(r"\s*(Error\b|Tool '[^']*' does not exist|Skipped: |\[Tool execution (cancelled|skipped))")


@dataclass
class Transcript:
    """The messages of a trial. `calls` also holds those of its subagents."""

    messages: list[Json] = field(default_factory=list)  # role, content, calls (places in `calls`)
    calls: list[Json] = field(default_factory=list)  # tool, arguments, result, ok, subagent

    @property
    def response(self) -> str:
        """The final answer; empty if the agent never gave one."""
        last = self.messages[-1] if self.messages else None
        return last["content"] if last and last["role"] == "assistant" and not last["calls"] else ""


def read(hermes_home: Path, session_id: str) -> Transcript:
    """Raises sqlite3.Error if the database is missing or damaged."""
    path = inside(hermes_home, "state.db")
    if not path or not path.is_file():
        raise sqlite3.OperationalError("there is no state.db")
    # Opened in place: after a signal everything is still in the write-ahead log.
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.text_factory = lambda raw: raw.decode(errors="replace")
        rows = database.execute("SELECT session_id, role, content, tool_calls, tool_call_id FROM messages ORDER BY id")
        transcript = Transcript()
        waiting: dict[tuple[str, str], list[Json]] = {}  # some providers use one id for many calls
        for session, role, content, requested, call_id in rows:
            text = str(content or "").removeprefix("\0json:")
            if role == "tool":
                if calls := waiting.get((session, call_id)):
                    calls.pop(0).update(result=text, ok=succeeded(text))
                continue
            first = len(transcript.calls)
            for request in _parsed(requested, list) or []:
                transcript.calls.append(_call(request) | {"subagent": session != session_id})
                waiting.setdefault((session, request.get("id")), []).append(transcript.calls[-1])
            if session == session_id:
                places = list(range(first, len(transcript.calls)))
                transcript.messages.append({"role": role, "content": text, "calls": places})
    return transcript


def result_fields(result: str | None) -> Json:
    """The JSON object that a tool result starts with, or an empty one. Hermes may append a warning to it."""
    return _parsed(result, dict) or {}


def succeeded(result: str) -> bool:
    """Judged by the result's own fields: a file that holds the word "error" was still read."""
    fields = result_fields(result)
    if not fields:
        return not _REFUSED.match(result)
    bad_status = fields.get("status") in ("error", "blocked", "timeout", "interrupted")
    return not (fields.get("error") or fields.get("exit_code") or fields.get("success") is False or bad_status)


def _call(request: Json) -> Json:
    function = request.get("function") or {}
    name, written = str(function.get("name")), function.get("arguments")
    arguments = _parsed(written, dict)
    if name == "tool_call" and arguments and "name" in arguments:  # the bridge to deferred tools
        name, arguments = str(arguments["name"]), _parsed(arguments.get("arguments"), dict) or {}
    return {
        "tool": name,
        "arguments": {"raw": written} if arguments is None else arguments,
        "result": None,
        "ok": False,
    }


def _parsed(value: object, kind: type) -> Any:
    if isinstance(value, str):
        try:
            value = json.JSONDecoder(parse_constant=str).raw_decode(value.lstrip())[0]
        except (ValueError, RecursionError):
            return None
    return value if isinstance(value, kind) else None
