"""What the kanban boards know: each card, and each attempt of a worker at it."""

import sqlite3
from dataclasses import dataclass, field
from pathlib import Path

from hermes_tool_policy.common.masking import mask

from ..store.run import LAST_MOMENT, text
from .database import UnreadableStore, columns_of, read_database

FINISHED_STATUSES = ("done", "review", "archived")  # nothing more is asked of the worker
_HARMLESS_OUTCOMES = (None, "completed", "blocked", "scheduled", "review_requested", "changes_requested")
_OPTIONAL_COLUMNS = ("assignee", "claim_expires", "max_runtime_seconds", "last_failure_error")


@dataclass(slots=True)
class Attempt:
    """One row of `task_runs`. Times are epoch seconds; the texts are not masked yet."""

    id: int
    started: float
    ended: float | None  # None while it runs
    outcome: str | None  # in Hermes' words
    error: str | None
    block_reason: str | None

    @property
    def failed(self) -> bool:
        """Whether the worker came to grief. That a person took the card away from it is no failure."""
        if self.outcome == "reclaimed":
            return self.error is not None and not self.error.startswith("manual_reclaim")
        return self.outcome not in _HARMLESS_OUTCOMES


@dataclass(slots=True)
class Card:
    """One row of `tasks`."""

    board: str
    id: str
    raw_title: str
    status: str  # in Hermes' words: triage, todo, scheduled, ready, running, blocked, review, done or archived
    assignee: str | None  # a profile
    changed: float  # when it was made or, if it is ready, when something last happened to it
    claim_expires: float | None  # a living dispatcher keeps this in the future while a worker runs
    max_runtime_s: float | None
    last_error: str | None  # not masked yet; cleared when a person unblocks the card
    attempts: list[Attempt] = field(default_factory=list)  # oldest first

    @property
    def title(self) -> str:
        """Its title, masked. Most titles of a large board are never shown, and masking takes time."""
        return mask(self.raw_title)

    @property
    def is_withdrawn(self) -> bool:
        """Whether it was archived without having been done."""
        return self.status == "archived" and not any(attempt.outcome == "completed" for attempt in self.attempts)


def board_files(root: Path) -> dict[str, Path]:
    """Where the database of each board is, or for the default board would be."""
    further = sorted(root.glob("kanban/boards/*/kanban.db"))
    return {path.parent.name: path for path in further} | {"default": root / "kanban.db"}


def read_cards(board: str, path: Path) -> list[Card]:
    """The cards of one board. Raises UnreadableStore."""
    try:
        return read_database(path, lambda connection: _cards(board, connection))
    except (TypeError, ValueError):
        raise UnreadableStore(path, "it has an unknown shape (a time is not in epoch seconds)") from None


def _cards(board: str, connection: sqlite3.Connection) -> list[Card]:
    present = columns_of(connection, "tasks")
    optional = ", ".join(column if column in present else "NULL" for column in _OPTIONAL_COLUMNS)
    cards = {}
    for row in connection.execute(f"SELECT id, title, status, created_at, {optional} FROM tasks"):
        card_id, title, status, created, assignee, expires, max_runtime, error = row
        cards[card_id] = Card(
            board=board,
            id=str(card_id),
            raw_title=str(title),
            status=str(status),
            assignee=text(assignee),
            changed=_seconds(created),
            claim_expires=expires and _seconds(expires),
            max_runtime_s=max_runtime and _seconds(max_runtime),
            last_error=text(error),
        )
    attempts = """SELECT task_id, id, started_at, ended_at, outcome, error, CASE outcome WHEN 'blocked' THEN summary END
                  FROM task_runs ORDER BY started_at, id"""
    for card_id, number, started, ended, outcome, error, reason in connection.execute(attempts):
        if card_id in cards:
            times = _seconds(started), ended and _seconds(ended)
            cards[card_id].attempts.append(Attempt(number, *times, text(outcome), text(error), text(reason)))
    if columns_of(connection, "task_events"):
        latest_events = """SELECT task_id, max(created_at) FROM task_events
                           WHERE task_id IN (SELECT id FROM tasks WHERE status = 'ready') GROUP BY task_id"""
        for card_id, at in connection.execute(latest_events):
            cards[card_id].changed = _seconds(at)
    return list(cards.values())


def _seconds(value: float) -> float:
    seconds = float(value)
    if not 0 <= seconds < LAST_MOMENT:
        raise ValueError(value)
    return seconds
