"""Read the kanban boards: each card, and each attempt of a worker at it."""

import sqlite3
from dataclasses import dataclass, field
from pathlib import Path

from hermes_tool_policy.common.masking import mask

from ..store.run import LAST_MOMENT, moment, spelt_number, text, texts
from .calls import result_fields
from .database import columns_of, has_tables, read_database

FINISHED_STATUSES = ("done", "review", "archived")  # nothing more is asked of the worker
WAITING_STATUSES = ("ready", "review")  # the dispatcher may start a worker
_HARMLESS_OUTCOMES = (None, "completed", "blocked", "scheduled", "review_requested", "changes_requested")
_OPTIONAL_COLUMNS = ("assignee", "claim_expires", "max_runtime_seconds", "last_failure_error")
_HOLD = "respawn_guarded"  # the dispatcher writes this event at every tick for a card that it holds back
# These events bring a card no nearer to a worker, so they end neither its wait nor a hold.
_NOT_MOVES = (_HOLD, "commented", "heartbeat", "edited", "reprioritized", "attached", "attachment_removed")


@dataclass(slots=True)
class CardAttempt:
    """One row of `task_runs`. Times are epoch seconds, and the texts are not masked yet."""

    id: int
    started: float
    ended: float | None  # None while it runs
    outcome: str | None  # in Hermes' words
    error: str | None
    block_reason: str | None
    profile: str | None = None  # of its worker

    @property
    def failed(self) -> bool:
        """Whether the worker failed. That a person took the card away from it is no failure."""
        if self.outcome == "reclaimed":
            return self.error is not None and not self.error.startswith("manual_reclaim")
        return self.outcome not in _HARMLESS_OUTCOMES


@dataclass(frozen=True, slots=True)
class Hold:
    """The dispatcher's refusal to start a worker for a card that waits for one."""

    since: float
    last_tick: float  # when it last refused
    reason: str  # in Hermes' words, such as active_pr


@dataclass(slots=True)
class Card:
    """One row of `tasks`."""

    board: str
    id: str
    raw_title: str
    status: str  # in Hermes' words: triage, todo, scheduled, ready, running, blocked, review, done or archived
    assignee: str | None  # a profile
    changed: float | None  # when it was made or, if it waits for a worker, when it was last moved or assigned
    claim_expires: float | None  # a living dispatcher keeps this in the future while a worker runs
    max_runtime_s: float | None
    last_error: str | None  # not masked yet; cleared when a person unblocks the card
    attempts: list[CardAttempt] = field(default_factory=list)  # oldest first
    hold: Hold | None = None

    @property
    def title(self) -> str:
        """The card's title, masked. Most titles of a large board are never shown, and masking takes time."""
        return mask(self.raw_title)

    @property
    def is_withdrawn(self) -> bool:
        """Whether the card was archived without having been done."""
        return self.status == "archived" and not any(attempt.outcome == "completed" for attempt in self.attempts)


@dataclass(frozen=True, slots=True)
class CardTexts:
    """What a card asks for, and what one attempt wrote on it. The texts are not masked yet."""

    task: str  # the title and the body
    summary: str
    workspace: str | None


def read_card_texts(path: Path, card_id: str, attempt_id: int | None) -> CardTexts:
    """Read the long texts of one card and one of its attempts. Raises UnreadableStore."""

    def read(connection: sqlite3.Connection) -> CardTexts:
        card = dict(connection.execute("SELECT * FROM tasks WHERE id = ?", (card_id,)).fetchone() or {})
        attempt = dict(connection.execute("SELECT * FROM task_runs WHERE id = ?", (attempt_id,)).fetchone() or {})
        task = "\n\n".join(texts([card.get("title"), card.get("body")]))
        summary = "\n\n".join(dict.fromkeys(texts([attempt.get("summary"), card.get("result")])))
        return CardTexts(task, summary, text(card.get("workspace_path")))

    return read_database(path, read)


def board_files(root: Path) -> dict[str, Path]:
    """Return where the database of each board is, or for the default board would be."""
    further = sorted(root.glob("kanban/boards/*/kanban.db"))
    return {path.parent.name: path for path in further} | {"default": root / "kanban.db"}


def read_cards(board: str, path: Path) -> list[Card] | None:
    """Read the cards of one board, or return None if Hermes has not set the file up yet. Raises UnreadableStore."""
    return read_database(path, lambda connection: _cards(board, connection))


def _cards(board: str, connection: sqlite3.Connection) -> list[Card] | None:
    if not has_tables(connection):
        return None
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
            changed=_time(created),
            claim_expires=_time(expires),
            max_runtime_s=spelt_number(max_runtime),
            last_error=text(error),
        )
    _add_attempts(cards, connection)
    if columns_of(connection, "task_events"):
        for card_id, card in cards.items():
            if card.status in WAITING_STATUSES:
                _add_events(card, card_id, connection)
    return list(cards.values())


def _add_attempts(cards: dict[object, Card], connection: sqlite3.Connection) -> None:
    """Give each card its attempts. One with a time that cannot be read goes by its other time, or else its card's."""
    worker = "profile" if "profile" in columns_of(connection, "task_runs") else "NULL"
    sql = f"""SELECT task_id, id, started_at, ended_at, outcome, error, CASE outcome WHEN 'blocked' THEN summary END,
              {worker} FROM task_runs ORDER BY id"""
    for card_id, number, started_at, ended_at, outcome, error, reason, profile in connection.execute(sql):
        card = cards.get(card_id)
        if card is None:
            continue
        ended = _time(ended_at)
        started = _time(started_at) or ended or card.changed or 0
        if ended is None and ended_at is not None:
            ended = started
        card.attempts.append(
            CardAttempt(number, started, ended, text(outcome), text(error), text(reason), text(profile))
        )
    for card in cards.values():
        card.attempts.sort(key=lambda attempt: attempt.started)


def _add_events(card: Card, card_id: object, connection: sqlite3.Connection) -> None:
    """Note when a waiting card was last moved, and whether the dispatcher has been holding it back."""
    events = "SELECT id, created_at, payload FROM task_events WHERE task_id = ?"
    moves = f"{events} AND kind NOT IN ({', '.join('?' * len(_NOT_MOVES))}) ORDER BY id DESC LIMIT 1"
    move = connection.execute(moves, (card_id, *_NOT_MOVES)).fetchone()
    if move:
        card.changed = _time(move["created_at"]) or card.changed
    holds, values = f"{events} AND kind = ? AND id > ? ORDER BY id", (card_id, _HOLD, move["id"] if move else 0)
    first = connection.execute(f"{holds} LIMIT 1", values).fetchone()
    if first is None:
        return
    latest = connection.execute(f"{holds} DESC LIMIT 1", values).fetchone()
    since, last_tick = _time(first["created_at"]), _time(latest["created_at"])
    if since and last_tick:
        card.hold = Hold(since, last_tick, text(result_fields(latest["payload"]).get("reason")) or "no reason given")


def _time(value: object) -> float | None:
    """Read a time in epoch seconds, as Hermes writes it, or in milliseconds or ISO 8601, as other writers have."""
    seconds = spelt_number(value)
    if seconds is None:
        return moment(value)
    if seconds >= LAST_MOMENT:
        seconds /= 1000
    return float(seconds) if 0 < seconds < LAST_MOMENT else None
