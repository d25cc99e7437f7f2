"""Hermes' databases are read whole and left as they are, whatever state they are in."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest

from hermes_eval.hermes.database import UnreadableStore, read_database
from tests.support.stores import Kanban, fingerprints

ADD = "INSERT INTO tasks (id, title, status, created_at) VALUES ('t_2', 'second', 'ready', 1)"
HOLD = """
import sqlite3, sys
connection = sqlite3.connect(sys.argv[1], isolation_level=None)
connection.executescript(sys.argv[2])
print(flush=True)
sys.stdin.read()
"""
CHURN = """
import sqlite3, sys, time
print(flush=True)
while True:
    connection = sqlite3.connect(sys.argv[1], isolation_level=None)
    connection.executescript(
        "BEGIN; UPDATE tasks SET created_at = created_at + 1; UPDATE task_runs SET started_at = started_at + 1; COMMIT"
    )
    connection.close()
    time.sleep(0.002)
"""


@pytest.fixture
def board(tmp_path):
    board = Kanban(tmp_path / "odd ?#% home")
    board.card("t_1", "first", "ready", created_at=1)
    return board


@contextmanager
def writer(program, *args):
    command = [sys.executable, "-c", program, *args]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        try:
            yield
        finally:
            process.kill()


def titles(connection):
    return [row["title"] for row in connection.execute("SELECT title FROM tasks ORDER BY id")]


def read_and_leave_unchanged(path):
    before = fingerprints(path.parent)
    found = read_database(path, titles)
    assert fingerprints(path.parent) == before
    return found


def test_a_closed_database_gets_no_side_files(board):
    assert read_and_leave_unchanged(board.path) == ["first"]


def test_rows_in_the_wal_are_seen_under_a_live_writer_after_its_death_and_in_a_backup(board, tmp_path):
    with writer(HOLD, board.path, ADD):
        assert read_and_leave_unchanged(board.path) == ["first", "second"]
    assert read_and_leave_unchanged(board.path) == ["first", "second"]
    backup = shutil.copytree(board.path.parent, tmp_path / "backup", ignore=shutil.ignore_patterns("*-shm"))
    assert read_and_leave_unchanged(backup / "kanban.db") == ["first", "second"]


def test_a_writer_that_has_not_yet_built_its_index_is_waited_for(board, monkeypatch):
    def build_index(_seconds):
        with closing(sqlite3.connect(board.path)) as connection:
            connection.execute("SELECT 1 FROM tasks")

    with writer(HOLD, board.path, ADD):
        with open(f"{board.path}-shm", "r+b") as index:
            index.write(bytes(96))  # both copies of its header
        with pytest.raises(UnreadableStore, match="it was being written during every read"):
            read_database(board.path, titles)
        monkeypatch.setattr("hermes_eval.hermes.database.time.sleep", build_index)
        assert read_database(board.path, titles) == ["first", "second"]


def test_a_database_with_a_rollback_journal(board):
    with writer(HOLD, board.path, f"PRAGMA journal_mode=DELETE; BEGIN; {ADD}"):
        assert read_and_leave_unchanged(board.path) == ["first"]


@pytest.mark.parametrize("mode", ["journal_mode=DELETE", "locking_mode=EXCLUSIVE"])
def test_a_locked_database_is_named(board, mode):
    locker = writer(HOLD, board.path, f"PRAGMA {mode}; BEGIN EXCLUSIVE; {ADD}")
    with locker, pytest.raises(UnreadableStore, match=r"kanban\.db: it is locked"):
        read_database(board.path, titles)


@pytest.mark.parametrize(("content", "why"), [(b"not a database" * 99, "broken"), (b"", "unknown shape")])
def test_a_file_that_is_no_board_is_named(board, content, why):
    board.path.write_bytes(content)
    with pytest.raises(UnreadableStore, match=why):
        read_and_leave_unchanged(board.path)


def test_every_read_is_consistent_while_a_writer_opens_commits_and_closes(board):
    def counters(connection):
        queries = ("SELECT created_at FROM tasks", "SELECT started_at FROM task_runs")
        return tuple(connection.execute(query).fetchone()[0] for query in queries)

    board.attempt("t_1", 1, None)
    seen = set()
    with writer(CHURN, board.path):
        while len(seen) < 100:
            seen.add(read_database(board.path, counters))
    assert all(first == second for first, second in seen)
