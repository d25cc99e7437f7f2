"""Hermes' own stores, made by hand. Tables have those of Hermes 0.19's columns that a test may need.

Times are seconds since the epoch. As in Hermes, databases use WAL and have no side files once they are closed.
"""

import hashlib
import itertools
import json
import sqlite3
import time
from contextlib import closing, contextmanager
from datetime import UTC, datetime

EXECUTIONS = {
    "executions": """id TEXT PRIMARY KEY, job_id TEXT NOT NULL, source TEXT NOT NULL, process_id TEXT NOT NULL,
        pid INTEGER NOT NULL, process_started_at INTEGER, status TEXT NOT NULL, claimed_at TEXT NOT NULL,
        started_at TEXT, finished_at TEXT, error TEXT""",
}
KANBAN = {
    "tasks": """id TEXT PRIMARY KEY, title TEXT NOT NULL, body TEXT, assignee TEXT, status TEXT NOT NULL,
        created_at INTEGER NOT NULL, started_at INTEGER, completed_at INTEGER, claim_expires INTEGER, result TEXT,
        consecutive_failures INTEGER NOT NULL DEFAULT 0, worker_pid INTEGER, last_failure_error TEXT,
        max_runtime_seconds INTEGER, last_heartbeat_at INTEGER, current_run_id INTEGER, max_retries INTEGER,
        session_id TEXT, block_kind TEXT""",
    "task_runs": """id INTEGER PRIMARY KEY AUTOINCREMENT, task_id TEXT NOT NULL, profile TEXT, status TEXT NOT NULL,
        claim_expires INTEGER, max_runtime_seconds INTEGER, last_heartbeat_at INTEGER, started_at INTEGER NOT NULL,
        ended_at INTEGER, outcome TEXT, summary TEXT, metadata TEXT, error TEXT""",
    "task_events": """id INTEGER PRIMARY KEY AUTOINCREMENT, task_id TEXT NOT NULL, run_id INTEGER, kind TEXT NOT NULL,
        payload TEXT, created_at INTEGER NOT NULL""",
    "task_links": "parent_id TEXT NOT NULL, child_id TEXT NOT NULL",
}
STATE = {
    "sessions": """id TEXT PRIMARY KEY, source TEXT NOT NULL, model TEXT, model_config TEXT, system_prompt TEXT,
        parent_session_id TEXT, started_at REAL NOT NULL, ended_at REAL, end_reason TEXT, cwd TEXT, title TEXT,
        billing_provider TEXT, estimated_cost_usd REAL, actual_cost_usd REAL, cost_status TEXT, profile_name TEXT""",
    "messages": """id INTEGER PRIMARY KEY AUTOINCREMENT, session_id TEXT NOT NULL, role TEXT NOT NULL, content TEXT,
        tool_call_id TEXT, tool_calls TEXT, tool_name TEXT, timestamp REAL NOT NULL, token_count INTEGER,
        finish_reason TEXT, reasoning TEXT, observed INTEGER DEFAULT 0, active INTEGER NOT NULL DEFAULT 1,
        compacted INTEGER NOT NULL DEFAULT 0""",
}
INDEXES = {
    "executions": "job_id, claimed_at DESC, id DESC",
    "task_runs": "task_id, started_at",
    "task_events": "task_id, created_at",
    "messages": "session_id, timestamp",
}
_numbers = itertools.count(1)


def iso(at):
    return None if at is None else datetime.fromtimestamp(at, UTC).isoformat()


def fingerprints(folder):
    """Return the SHA-256 of every file under a folder, but for those in our own eval/."""
    files = [path for path in folder.rglob("*") if path.is_file() and "eval" not in path.relative_to(folder).parts]
    return {str(path.relative_to(folder)): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


class Database:
    """One SQLite file, made on first use."""

    def __init__(self, path, tables):
        self.path, self.tables = path, tables

    @contextmanager
    def open(self):
        """Return a writer's connection. It commits at the end."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self.path)) as connection, connection:
            connection.executescript("PRAGMA synchronous=OFF; PRAGMA journal_mode=WAL")
            for table, columns in self.tables.items():
                connection.execute(f"CREATE TABLE IF NOT EXISTS {table} ({columns})")
                if table in INDEXES:
                    connection.execute(f"CREATE INDEX IF NOT EXISTS idx_{table} ON {table} ({INDEXES[table]})")
            yield connection

    def insert(self, table, *rows):
        with self.open() as connection:
            for row in rows:
                marks = ", ".join("?" * len(row))
                connection.execute(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks})", list(row.values()))


class Cron:
    """The cron/ folder of a profile's home. Its scheduler is alive, until `heartbeat` says otherwise."""

    def __init__(self, profile_home):
        self.folder = profile_home / "cron"
        self.folder.mkdir(parents=True, exist_ok=True)
        self.executions = Database(self.folder / "executions.db", EXECUTIONS)
        self.jobs = {}
        self.heartbeat(time.time())

    def heartbeat(self, at, success=None):
        (self.folder / "ticker_heartbeat").write_text(str(at))
        (self.folder / "ticker_last_success").write_text(str(success or at))

    def job(self, job_id, name, **fields):
        """Add an hourly job that is due in half an hour. `fields` replace those of jobs.json."""
        self.jobs[job_id] = {
            "id": job_id,
            "name": name,
            "prompt": "Write the digest.",
            "skills": [],
            "model": None,
            "script": None,
            "no_agent": False,
            "schedule": {"kind": "interval", "minutes": 60, "display": "every 60m"},
            "schedule_display": "every 60m",
            "repeat": {"times": None, "completed": 0},
            "enabled": True,
            "state": "scheduled",
            "paused_at": None,
            "created_at": iso(time.time() - 1800),
            "next_run_at": iso(time.time() + 1800),
            "last_run_at": None,
            "last_status": None,
            "last_error": None,
            "last_delivery_error": None,
            "deliver": "local",
        }
        self.change(job_id, **fields)

    def change(self, job_id, **fields):
        self.jobs[job_id].update(fields)
        self.save()

    def remove(self, job_id):
        del self.jobs[job_id]
        self.save()

    def save(self):
        content = {"jobs": list(self.jobs.values()), "updated_at": iso(time.time())}
        (self.folder / "jobs.json").write_text(json.dumps(content))

    def fire(self, job_id, at, *, took=70, error=None, delivery_error=None, status=None, source="builtin"):
        """Book one firing as Hermes does: in executions.db and, once it is over, in jobs.json."""
        status = status or ("failed" if error else "completed")
        end = None if status in ("claimed", "running") else at + took
        times = {"claimed_at": iso(at), "started_at": iso(at), "finished_at": iso(end)}
        owner = {"source": source, "process_id": "gateway", "pid": 4242}
        row = {"id": f"{next(_numbers):032x}", "job_id": job_id, "status": status, "error": error}
        self.executions.insert("executions", row | times | owner)
        if status in ("completed", "failed") and job_id in self.jobs:
            result = {"last_status": "error" if error else "ok", "last_error": error}
            self.change(job_id, last_run_at=iso(end), last_delivery_error=delivery_error, **result)


class Kanban(Database):
    """A board of the root home."""

    def __init__(self, root, board=None):
        folder = root / "kanban" / "boards" / board if board else root
        super().__init__(folder / "kanban.db", KANBAN)

    def card(self, card_id, title, status, **columns):
        row = {"id": card_id, "title": title, "status": status, "assignee": "default", "created_at": int(time.time())}
        self.insert("tasks", row | columns)

    def attempt(self, card_id, at, outcome, *, took=70, **columns):
        """Add one worker's try at a card. Without an outcome it is still running."""
        status = {None: "running", "completed": "done"}.get(outcome, outcome)
        times = {"started_at": int(at), "ended_at": int(at + took) if outcome else None}
        row = {"task_id": card_id, "profile": "default", "status": status, "outcome": outcome}
        self.insert("task_runs", row | times | columns)

    def event(self, card_id, at, kind, **payload):
        row = {"task_id": card_id, "kind": kind, "payload": json.dumps(payload), "created_at": int(at)}
        self.insert("task_events", row)


class State(Database):
    """The state.db of a profile's home."""

    def __init__(self, profile_home):
        super().__init__(profile_home / "state.db", STATE)

    def session(self, session_id, at, **columns):
        self.insert("sessions", {"id": session_id, "source": "cli", "started_at": at} | columns)

    def message(self, session_id, at, role, content, **columns):
        self.insert("messages", {"session_id": session_id, "timestamp": at, "role": role, "content": content} | columns)
