"""List the jobs and cards of the panel's table, in the order in which a reader needs them."""

from dataclasses import dataclass
from typing import NamedTuple

from ..hermes.cron import PAUSED
from ..status.cards import ALL_CARDS, card_groups
from ..status.job import Job
from ..status.listing import DISMISSED, REMOVED, Listing, Row
from ..status.problems import BLOCKED, KINDS, MISSING, Problem, Subject
from ..status.snapshot import Snapshot
from ..status.status import is_failure, job_status
from ..store import StoredRun
from ..store.run import ENDED_BADLY, TOOL_ERRORS, UNKNOWN, moment

LATEST_CARDS = 1000  # a card that is not done is listed however old it is
STRIP_LENGTH = 14  # attempts


class Badge(NamedTuple):
    """A result as a shape and a word, so that it does not depend on colour."""

    icon: str  # a symbol of icons.html
    label: str


OK_BADGE = Badge("good", "Ok")
UNKNOWN_BADGE = Badge("idle", "Not known")


@dataclass(eq=False)
class Entry:
    """One job or card, with what `status/` says of it."""

    job: Job
    subject: Subject
    name: str  # as its owner knows it
    badge: Badge
    cause: str | None  # why it is not done
    row: Row | None  # None for what `jobs` does not list, such as chats
    problem: Problem | None
    needs_attention: bool

    @property
    def last_run(self) -> float | None:
        """When its latest attempt began. A card's board may know of one that left no run."""
        if self.row:
            return moment(self.row.last_run)
        return self.job.attempts[-1].at if self.job.attempts else None

    @property
    def strip(self) -> list[StoredRun]:
        """Its latest attempts, oldest first."""
        return self.job.attempts[-STRIP_LENGTH:]

    @property
    def about(self) -> str:
        """A few words on what it is: a card's column, or a cron job's schedule and any unusual state."""
        state = self.row.state.replace("_", " ") if self.row else UNKNOWN
        parts = [getattr(self.row, "schedule", None) or self._kind()]
        if state != UNKNOWN and (self.job.card_id or state != "scheduled"):
            parts.append(state)
        if self.job.shown_host:
            parts.append(f"on {self.job.shown_host}")
        return " · ".join(parts)

    def _kind(self) -> str:
        if self.job.card_id:
            return "card"
        if self.job.key.kind == ALL_CARDS:
            return "cards"
        return "job" if self.job.is_cron else "not scheduled"


def list_entries(snapshot: Snapshot, listing: Listing, problems: list[Problem]) -> list[Entry]:
    """Return what `jobs` lists, the runs that belong to no job, and every other job that has a problem.

    What needs attention comes first, then the jobs, then the cards that ran, and last those that never started.
    """
    rows = {row.job: row for row in (*listing.jobs, *listing.cards)}
    problem_of = {problem.subject.id: problem for problem in reversed(problems)}
    others = set(snapshot.others)
    entries = []
    for job in [*snapshot.jobs, *card_groups(snapshot.cards, snapshot)]:
        subject = Subject.of(job)
        problem = problem_of.get(subject.id)
        is_other_in_period = job in others and job.attempts and snapshot.selection.covers(job.attempts[-1].at)
        if job in rows or problem or is_other_in_period:
            entries.append(new_entry(job, snapshot, rows.get(job), problem))
    rank = {problem.id: place for place, problem in enumerate(problems)}

    def order(entry: Entry) -> tuple[object, ...]:
        place = rank[entry.problem.id] if entry.problem else len(rank)
        if entry.job.card_id:
            return place, not entry.needs_attention, 2, -(entry.last_run or 0), -_changed(entry.job)
        return place, not entry.needs_attention, int(not entry.job.is_cron), entry.name.casefold(), entry.job.profile

    return sorted(entries, key=order)


def without_old_cards(entries: list[Entry]) -> list[Entry]:
    """Leave out the cards after the latest LATEST_CARDS, unless they need attention."""
    cards = [entry for entry in entries if entry.job.card_id and not entry.needs_attention]
    left_out = set(cards[LATEST_CARDS:])
    return [entry for entry in entries if entry not in left_out]


def new_entry(job: Job, snapshot: Snapshot, row: Row | None = None, problem: Problem | None = None) -> Entry:
    """Describe one job, from its row in `jobs` if it has one."""
    if row:
        done, result, cause = row.ok, row.result, row.cause
    else:
        status = job_status(job, snapshot)
        done, result, cause = status.done, status.result, status.cause
    badge = _status_badge(job, done, result)
    if problem and job.key.kind == ALL_CARDS:
        badge, cause = _kind_badge(problem.kind), problem.detail
    is_left_undone = row is not None and done is False and row.state not in (PAUSED, REMOVED, DISMISSED)
    return Entry(job, Subject.of(job), _name(job, row), badge, cause, row, problem, bool(problem) or is_left_undone)


def attempt_badge(attempt: StoredRun, job: Job, snapshot: Snapshot) -> Badge:
    """Return how one attempt went. A tool error that the agent got past leaves it ok."""
    if is_failure(attempt, job, snapshot):
        return _kind_badge(attempt.labels.result)
    if attempt.card_state == BLOCKED:
        return _kind_badge(BLOCKED)
    if attempt.labels.result == UNKNOWN:
        return UNKNOWN_BADGE
    return OK_BADGE


def _status_badge(job: Job, done: bool | None, result: str | None) -> Badge:
    if done:
        return OK_BADGE
    if result in (ENDED_BADLY, TOOL_ERRORS, MISSING, BLOCKED):
        return _kind_badge(str(result))
    if not job.attempts and not (job.card and job.card.attempts):
        return Badge("idle", "Not started" if job.card_id else "No run yet")
    if job.card and not job.card.is_withdrawn:
        return Badge("idle", "Not done yet")
    return UNKNOWN_BADGE


def _kind_badge(kind: str) -> Badge:
    return Badge(KINDS[kind].icon, KINDS[kind].label)


def _name(job: Job, row: Row | None) -> str:
    if job.card:
        return row.name if row else job.card.title
    if job.cron and not job.has_namesake:
        return job.cron.name
    if job.agent_type == "kanban" and not job.card_id:
        return "All cards"
    return Subject.of(job).label


def _changed(job: Job) -> float:
    """Return when a card was made or last changed, or 0 if its board is not known."""
    return (job.card and job.card.changed) or 0
