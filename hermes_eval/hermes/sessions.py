"""Read sessions and their messages from a profile's state.db. Nothing here is masked yet."""

import functools
import sqlite3
from collections.abc import Iterator, Sized
from dataclasses import dataclass
from pathlib import Path

from hermes_tool_policy.common.homes import Home
from hermes_tool_policy.common.jsonl import JsonObject

from ..config import load_config
from ..store.run import StoredRun, mappings, number, text
from ..store.selection import start
from ..store.times import DAY
from .calls import leading_json, result_fields
from .database import UnreadableStore, columns_of, read_database

SESSIONS_AT_ONCE = 200  # each read is brief, and holds few prompts in memory
_SUMMARY_STARTS = ("[CONTEXT COMPACTION", "[CONTEXT SUMMARY]", "[PRIOR CONTEXT")
_NOT_TEXT = "\0json:"  # stands before a list of parts, such as text and an image


@dataclass(frozen=True, slots=True)
class Message:
    """One row of `messages`."""

    role: str  # user, assistant or tool
    at: float
    content: str
    requests: list[JsonObject]  # the tool calls that an assistant asks for
    call_id: str | None  # of the call that a tool message answers
    failure: str | None  # after Hermes 0.19, the error that ended a turn

    @property
    def is_summary(self) -> bool:
        """Whether compression wrote it. It may have either role."""
        return self.role != "tool" and self.content.startswith(_SUMMARY_STARTS)

    @property
    def is_from_user(self) -> bool:
        """Whether it can begin a turn."""
        return self.role == "user" and not self.is_summary


@dataclass(frozen=True)
class Opening:
    """What a session began with."""

    started_at: float
    system_prompt: str | None
    first_message: str | None  # only of a cron session
    compressed: bool  # then Hermes has written the system prompt anew


def messages_of(home: Home, run: StoredRun) -> list[Message]:
    """Read all messages of a run's sessions as they were written, also those that compression has retired.

    Raises UnreadableStore.
    """

    def read(connection: sqlite3.Connection) -> list[Message]:
        rows = connection.execute(
            f"SELECT * FROM messages WHERE session_id IN ({_placeholders(run.sessions())})"
            " AND role IN ('user', 'assistant', 'tool') AND timestamp IS NOT NULL ORDER BY id",
            run.sessions(),
        )
        return [_message(dict(row)) for row in rows]

    return read_database(_state_db(home, run.labels.job[0]), read)


def openings_of(home: Home, profile: str, runs: list[StoredRun]) -> Iterator[tuple[StoredRun, Opening]]:
    """Yield the first run of each session that Hermes still has, with what the session began with.

    The runs must be in start order. Raises UnreadableStore.

    A long session is left out if its system prompt may be of another time than that run.
    """
    path = _state_db(home, profile)
    turns: dict[str, list[StoredRun]] = {}
    for run in runs:
        if run.session_id:
            turns.setdefault(run.session_id, []).append(run)
    ids = list(turns)
    for first in range(0, len(ids), SESSIONS_AT_ONCE):
        batch = ids[first : first + SESSIONS_AT_ONCE]
        openings = read_database(path, functools.partial(_read_openings, batch))
        for session_id in batch:
            opening = openings.get(session_id)
            run, *later_runs = turns[session_id]
            if opening and opening.started_at > start(run) - DAY and not (later_runs and opening.compressed):
                yield run, opening


def _state_db(home: Home, profile: str) -> Path:
    path = home.profile_dir(profile) / "state.db"
    if not load_config(home).hermes_stores:
        raise UnreadableStore(path, "config.yaml has `hermes_stores: false`")
    return path


def _read_openings(ids: list[str], connection: sqlite3.Connection) -> dict[str, Opening]:
    system_prompt = "system_prompt"
    compressed = "(SELECT end_reason FROM sessions AS old WHERE old.id = sessions.parent_session_id) = 'compression'"
    if "system_prompt_hash" in columns_of(connection, "sessions"):  # after Hermes 0.19
        system_prompt = "coalesce((SELECT prompt FROM system_prompts WHERE hash = system_prompt_hash), system_prompt)"
    if "compacted" in columns_of(connection, "messages"):  # from Hermes 0.18
        compressed += " OR (SELECT compacted FROM messages WHERE session_id = sessions.id ORDER BY timestamp LIMIT 1)"
    first_message = """CASE WHEN id GLOB 'cron_*' THEN (
        SELECT content FROM messages WHERE session_id = sessions.id AND role = 'user' ORDER BY timestamp, id LIMIT 1
    ) END"""
    rows = connection.execute(
        f"SELECT id, started_at, {system_prompt}, {first_message}, {compressed} FROM sessions"
        f" WHERE id IN ({_placeholders(ids)})",
        ids,
    )
    return {row[0]: Opening(number(row[1]) or 0, text(row[2]), text(row[3]), bool(row[4])) for row in rows}


def _placeholders(values: Sized) -> str:
    return ", ".join("?" * len(values))


def _message(row: JsonObject) -> Message:
    content = _as_text(row.get("content"))
    failure = None
    if row.get("display_kind") == "failed_turn":
        failure = text(result_fields(row.get("display_metadata")).get("error")) or content
    requests, _ = leading_json(row.get("tool_calls"))
    at = number(row["timestamp"]) or 0
    return Message(row["role"], at, content, mappings(requests), text(row.get("tool_call_id")), failure)


def _as_text(content: object) -> str:
    """Return a message's text. Of an image or another part that is no text, only the type is given."""
    if isinstance(content, bytes):
        content = content.decode(errors="replace")
    written = str(content or "")
    if not written.startswith(_NOT_TEXT):
        return written
    parts, _ = leading_json(written.removeprefix(_NOT_TEXT))
    lines = [text(part.get("text")) or f"[{part.get('type')}]" for part in mappings(parts)]
    return "\n".join(lines) or written.removeprefix(_NOT_TEXT)
