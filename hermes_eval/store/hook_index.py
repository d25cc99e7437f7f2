"""Find the lines of a profile's two hook logs through the index, so that no question reads the logs whole."""

import functools
import math
import sqlite3
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from hermes_tool_policy.common.homes import Home
from hermes_tool_policy.common.jsonl import JsonLines
from hermes_tool_policy.engine.journal import DECISIONS, METRICS
from hermes_tool_policy.logs import Line, is_real_event, open_log, with_iso_time

from .index import ANY_OF, Index, Row, as_list, id_of, index_path, memory_database, writing
from .line_file import LineFile, Progress
from .run import moment, text

# What a line of decisions.jsonl is notable for.
ORDINARY, WOULD_DENY, BLOCKED, DELEGATION = range(4)

_TABLES = """
CREATE TABLE IF NOT EXISTS hook_files (id INTEGER PRIMARY KEY, profile, inode, modified_ns, size, checksum);
CREATE TABLE IF NOT EXISTS hook_lines (
    file, offset, at, session, task, notable, PRIMARY KEY (file, offset)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS hook_lines_by_session ON hook_lines (session, task);
CREATE INDEX IF NOT EXISTS hook_lines_by_time ON hook_lines (file, at);
CREATE INDEX IF NOT EXISTS notable_hook_lines ON hook_lines (file, at, notable) WHERE notable;
"""


class HookLogs:
    """The files of decisions.jsonl and metrics.jsonl of one profile. Raises OSError if one cannot be read."""

    def __init__(self, home: Home, profile: str) -> None:
        self._profile = profile
        self._files: dict[str, dict[int, LineFile]] = {DECISIONS: {}, METRICS: {}}  # by log and id, the oldest first
        for log, by_id in self._files.items():
            with open_log(home.profile_dir(profile), log) as files:
                for file in map(LineFile, reversed(files)):
                    by_id[id_of(profile, log, file.inode)] = file
        self._index = None
        if any(self._files.values()):
            self._index = Index(index_path(home), self._update, functools.partial(_in_memory, home.root))

    def decisions(self, sessions: Collection[str]) -> Iterator[Line]:
        """Yield the tool calls of these sessions, oldest first.

        Hermes gives no session id up to 0.15 or inside execute_code. It is filled in from the task's API events.
        """
        session_of_task = self._sessions_by_task(f"session {ANY_OF}", sessions)
        rows = self._query(f"SELECT file, offset FROM hook_lines WHERE session {ANY_OF}", [as_list(sessions)])
        sessionless = f"SELECT file, offset FROM hook_lines WHERE session IS NULL AND task {ANY_OF}"
        rows += self._query(sessionless, [as_list(session_of_task)])
        for line in self._read(DECISIONS, rows):
            line["session_id"] = text(line.get("session_id")) or session_of_task.get(line.get("task_id"))
            yield line

    def events(self, sessions: Collection[str]) -> Iterator[Line]:
        """Yield the API events of these sessions, oldest first."""
        rows = self._query(f"SELECT file, offset FROM hook_lines WHERE session {ANY_OF}", [as_list(sessions)])
        return self._read(METRICS, rows)

    def notable_decisions(self, kinds: Sequence[int], since: float | None, until: float | None) -> list[Line]:
        """Return the tool calls of a period that are of these kinds, such as BLOCKED, oldest first."""
        in_period = f"file {ANY_OF} AND at >= ? AND at < ?"
        sql = f"SELECT file, offset FROM hook_lines WHERE {in_period} AND notable AND notable {ANY_OF}"
        lines = list(self._read(DECISIONS, self._query(sql, [*self._period(since, until), as_list(kinds)])))
        sessionless = [line for line in lines if not text(line.get("session_id"))]
        if sessionless:
            tasks = [text(line.get("task_id")) for line in sessionless]
            session_of_task = self._sessions_by_task(f"session IS NOT NULL AND task {ANY_OF}", tasks)
            for line, task in zip(sessionless, tasks, strict=True):
                line["session_id"] = session_of_task.get(task)
        return lines

    def count_decisions(self, since: float | None, until: float | None) -> int:
        """Count the tool calls of a period."""
        sql = f"SELECT count(*) FROM hook_lines WHERE file {ANY_OF} AND at >= ? AND at < ?"
        return sum(count for (count,) in self._query(sql, self._period(since, until)))

    def _period(self, since: float | None, until: float | None) -> list[object]:
        return [as_list(self._files[DECISIONS]), since or 0, until or math.inf]

    def _sessions_by_task(self, condition: str, values: Collection[object]) -> dict[str | None, str]:
        sql = f"SELECT DISTINCT task, session FROM hook_lines WHERE {condition} AND task NOTNULL AND +file {ANY_OF}"
        return dict(self._query(sql, [as_list(values), as_list(self._files[METRICS])]))

    def _query(self, sql: str, parameters: Sequence[object]) -> list[Row]:
        return self._index.query(sql, parameters) if self._index else []

    def _read(self, log: str, rows: list[Row]) -> Iterator[Line]:
        """Yield the lines of one log that these rows of file id and offset point to, oldest first."""
        for file_id, file in self._files[log].items():
            for offset in sorted(offset for its_file, offset in rows if its_file == file_id):
                yield with_iso_time(file.object_at(offset))

    def _update(self, connection: sqlite3.Connection) -> None:
        """Index the new lines of each file, and forget the files that were rotated away or rewritten."""
        connection.executescript(_TABLES)
        files = self._files[DECISIONS] | self._files[METRICS]
        if self._indexed(connection) == {file_id: file.progress() for file_id, file in files.items()}:
            return
        with writing(connection):
            for file_id, done in self._indexed(connection).items():
                if file_id not in files or not files[file_id].has_only_grown(done):
                    connection.execute("DELETE FROM hook_lines WHERE file = ?", (file_id,))
                    connection.execute("DELETE FROM hook_files WHERE id = ?", (file_id,))
            indexed = self._indexed(connection)
            for file_id, file in files.items():
                done, now = indexed.get(file_id, Progress()), file.progress()
                rows = _rows(file, file_id, done.size, now.size)
                connection.executemany("INSERT INTO hook_lines VALUES (?, ?, ?, ?, ?, ?)", rows)
                connection.execute("REPLACE INTO hook_files VALUES (?, ?, ?, ?, ?, ?)", (file_id, self._profile, *now))

    def _indexed(self, connection: sqlite3.Connection) -> dict[int, Progress]:
        sql = "SELECT id, inode, modified_ns, size, checksum FROM hook_files WHERE profile = ?"
        return {row[0]: Progress(*row[1:]) for row in connection.execute(sql, (self._profile,))}


@functools.lru_cache(maxsize=1)
def _in_memory(root: Path) -> sqlite3.Connection:
    """Return the one database in memory for a home's hook logs. A question looks at them several times."""
    return memory_database()


def _rows(file: LineFile, file_id: int, start: int, end: int) -> Iterator[Row]:
    reader = JsonLines(file.name, schema=None)
    for offset, written in file.texts(start, end):
        line = reader.parse(written)
        if line is not None and is_real_event(line):
            at = moment(with_iso_time(line).get("ts")) or 0
            yield file_id, offset, at, text(line.get("session_id")), text(line.get("task_id")), _notable_for(line)


def _notable_for(line: Line) -> int:
    if line.get("blocked") is True:
        return BLOCKED
    if line.get("decision") == "deny":
        return WOULD_DENY
    if line.get("tool") == "delegate_task":
        return DELEGATION
    return ORDINARY
