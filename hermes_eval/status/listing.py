"""List the cron jobs and cards with their statuses, as `jobs` and the panel show them."""

from dataclasses import dataclass, field

from ..hermes.cron import RUNNING
from ..store.run import ENDED_BADLY, UNKNOWN
from ..store.selection import between
from ..store.times import iso
from .cards import is_given_up
from .job import Job
from .problems import WINDOW_S
from .snapshot import RECENT_S, Snapshot
from .status import job_status

REMOVED, DISMISSED = "removed", "dismissed"


@dataclass
class Row:
    """What the rows of cron jobs and of cards have in common."""

    id: str | None  # None for a job whose runs do not tell it
    name: str
    profile: str
    agent_type: str
    state: str
    ok: bool | None  # whether it got done; None if that is not known, or not yet
    result: str | None  # of the latest attempt: a key of RESULT_WORDS, `missing` or `blocked`
    cause: str | None  # why it is not ok
    since: str | None  # from when on it has not been ok, or else when its latest attempt started
    last_run: str | None  # when the latest attempt started
    run_id: str | None  # None if that left no run
    failed_attempts: int  # that ended badly in the period, also those that left no run
    host: str | None  # only if the question covers several hosts
    job: Job = field(repr=False)

    def to_json(self) -> dict[str, object]:
        """Return the row as `jobs --json` gives it."""
        return {key: value for key, value in vars(self).items() if key != "job"}


@dataclass
class CronRow(Row):
    """A cron job. Its state is scheduled, running, paused, finished, removed, dismissed or unknown."""

    schedule: str | None = None
    next_due: str | None = None
    script_only: bool | None = None


@dataclass
class CardRow(Row):
    """A card. Its state is its board's status, or given_up, removed, dismissed or unknown."""

    board: str | None = None


@dataclass
class Listing:
    """The answer of `jobs`. What is not ok comes first."""

    schema: int
    jobs: list[CronRow]
    cards: list[CardRow]
    notes: list[str]  # on the stores of Hermes that were not used


def list_jobs(snapshot: Snapshot) -> Listing:
    """List all that Hermes' stores hold, and what they have dropped if it ran in the period, by default a day."""
    jobs = [row for row in (_cron_row(job, snapshot) for job in snapshot.cron_jobs) if _is_listed(row, snapshot)]
    cards = [_card_row(job, snapshot) for job in snapshot.cards if _is_card_listed(job, snapshot)]
    jobs.sort(key=lambda row: (row.ok is not False, row.profile, row.name))
    cards.sort(key=lambda row: row.last_run or "", reverse=True)
    cards.sort(key=lambda row: (False, None, True).index(row.ok))
    return Listing(1, jobs, cards, snapshot.notes())


def _is_listed(row: CronRow, snapshot: Snapshot) -> bool:
    job = row.job
    if job.cron or _ran_lately(job, snapshot):
        return True
    if job.is_dismissed:
        return False
    return row.result == "missing" or (not job.removed and snapshot.selection.since is None)


def _is_card_listed(job: Job, snapshot: Snapshot) -> bool:
    if job.card or _ran_lately(job, snapshot):
        return True
    has_failed = bool(job.attempts) and job.attempts[-1].labels.result == ENDED_BADLY
    return has_failed and not job.removed and not job.is_dismissed and snapshot.selection.since is None


def _ran_lately(job: Job, snapshot: Snapshot) -> bool:
    """Say whether a job that no store has ran in the period: by default a day, or a week for a card with no board."""
    since = snapshot.selection.since
    if since is None:
        since = snapshot.end - (RECENT_S if job.card_id and not job.removed else WINDOW_S)
    return bool(job.future_attempts) or (bool(job.attempts) and (job.attempts[-1].ended or 0) >= since)


def _cron_row(job: Job, snapshot: Snapshot) -> CronRow:
    row = CronRow(**vars(_row(job, job.agent_type.removeprefix("cron:"), snapshot)))
    if job.cron:
        row.name, row.state = job.cron.name, job.cron.state
        row.schedule, row.script_only = job.cron.schedule, job.cron.script_only
        row.next_due = iso(job.cron.next_due)
    elif job.sightings and not job.removed:
        row.state, row.schedule = job.sightings[-1].state, job.sightings[-1].schedule
    if job.running_since and not job.removed:
        row.state = RUNNING
    elif job.is_dismissed:
        row.state = DISMISSED
    return row


def _card_row(job: Job, snapshot: Snapshot) -> CardRow:
    row = CardRow(**vars(_row(job, job.key.id, snapshot)))
    if job.card:
        row.name, row.board = job.card.title, job.card.board
        row.state = "given_up" if is_given_up(job.card) else job.card.status
        if job.card.attempts:
            row.last_run = iso(job.card.attempts[-1].started)
    if job.is_dismissed:
        row.state = DISMISSED
    return row


def _row(job: Job, name: str, snapshot: Snapshot) -> Row:
    status, selection = job_status(job, snapshot), snapshot.selection
    attempts = job.attempts or job.future_attempts
    in_period = between(attempts, selection.since, selection.until)
    return Row(
        id=job.card_id or job.job_id,
        name=name,
        profile=job.profile,
        agent_type=job.agent_type,
        state=REMOVED if job.removed else UNKNOWN,
        ok=status.done,
        result=status.result,
        cause=status.cause,
        since=iso(status.since),
        last_run=iso(attempts[-1].at) if attempts else None,
        run_id=attempts[-1].run_id if attempts else None,
        failed_attempts=sum(attempt.labels.result == ENDED_BADLY for attempt in in_period),
        host=job.shown_host,
        job=job,
    )
