"""Read the state of a card: whether it is finished, given up, blocked, or getting nowhere."""

from collections import defaultdict
from itertools import takewhile

from hermes_tool_policy.common.masking import mask

from ..hermes.kanban import FINISHED_STATUSES, WAITING_STATUSES, Card
from ..hermes.stores import reviews_start_by_themselves
from ..scoring.settings import FINDINGS
from ..store import StoredRun
from ..store.facts import JobKey
from ..store.run import ENDED_BADLY, ProfileAndType
from ..store.selection import start
from ..store.times import DAY, HOUR
from ..words import clip, span
from .absences import Absence, held_by_pause
from .attempts import TERMINAL_DENIED, error_line
from .job import Job
from .modes import modes_of
from .problems import MISSING
from .snapshot import Snapshot

ALL_CARDS = "cards"  # the kind of a job that stands for all cards of one profile and agent type
HUNG_S = DAY
UNCLAIMED_S = DAY
HELD_S = DAY + 2 * HOUR  # Hermes' longest hold that ends by itself is a day
MOST_BLOCKS = 10  # fewer may be a worker that hands out work and waits for it

_EMPTY_SUCCESSES = (TERMINAL_DENIED, *FINDINGS)  # causes that hold even if the worker then closed its card
_HOLD_REASONS = {
    "active_pr": "a recent comment names a pull request",
    "blocker_auth": "its last error looks like a lack of quota or a bad key",
    "rate_limit_cooldown": "its last worker was rate-limited",
    "infrastructure_cooldown": "the host refused to start its last worker",
    "recent_success": "it was completed a short while ago",
}


def is_finished(job: Job) -> bool:
    """Say whether a card is done or handed on: by its board, or else by its last worker's log."""
    if job.card:
        return job.card.status in FINISHED_STATUSES
    return bool(job.attempts) and job.attempts[-1].card_state in ("completed", "review")


def is_given_up(card: Card) -> bool:
    """Say whether the dispatcher blocked the card after too many failures."""
    if card.status != "blocked":
        return False
    return card.attempts[-1].failed if card.attempts else card.last_error is not None


def blocked_since(job: Job) -> float | None:
    """Return when a worker blocked the card, if it still waits for a person."""
    if job.card is None:
        if job.attempts and not job.removed and job.attempts[-1].card_state == "blocked":
            return job.attempts[-1].ended
        return None
    if job.card.status not in ("blocked", "triage") or not job.card.attempts:
        return None
    attempt = job.card.attempts[-1]
    by_a_person = attempt.ended == attempt.started  # Hermes books that as an attempt of no length
    return attempt.ended if attempt.outcome == "blocked" and not by_a_person else None


def block_reason(job: Job) -> str:
    """Say why a card is blocked, as far as its board tells."""
    reason = error_line(job.card.attempts[-1].block_reason) if job.card else None
    return reason or "Its worker blocked it"


def attempts_that_count(job: Job) -> list[StoredRun]:
    """Return a card's attempts, less the failures that a later attempt or the operator has dealt with."""
    attempts = job.attempts + job.future_attempts
    if not attempts:
        return attempts
    last = attempts[-1] if job.card else (job.attempts or attempts)[-1]
    if job.card and job.card.attempts and (last.ended or 0) < job.card.attempts[-1].started:
        return [] if is_finished(job) or blocked_since(job) else attempts  # its last attempt left no run
    if is_finished(job):
        is_moot = last.labels.result == ENDED_BADLY and modes_of(last)[0].cause not in _EMPTY_SUCCESSES
        return [] if is_moot or (job.card and job.card.status == "archived") else [last]
    return [last] if blocked_since(job) else attempts


def card_groups(cards: list[Job], snapshot: Snapshot) -> list[Job]:
    """Gather these cards into one job for each profile and agent type. One card has too few runs to show a trend."""
    attempts: dict[ProfileAndType, list[StoredRun]] = defaultdict(list)
    for card in cards:
        attempts[card.profile, card.agent_type] += card.attempts
    has_own_job = {(job.profile, job.agent_type) for job in snapshot.others}
    groups = []
    for (profile, agent_type), runs in attempts.items():
        if runs and (profile, agent_type) not in has_own_job:
            job = Job(JobKey(ALL_CARDS, profile, agent_type), profile, agent_type, attempts=sorted(runs, key=start))
            job.dismissed_at = snapshot.joiner.dismissed_at(JobKey("type", profile, agent_type))
            groups.append(job)
    return groups


def card_absence(job: Job, snapshot: Snapshot) -> Absence | None:
    """Return how a card gets nowhere, if its board shows that it does."""
    card, now = job.card, snapshot.now
    if card is None or card.status not in ("todo", "running", *WAITING_STATUSES) or snapshot.end < now:
        return None
    absence = _held(card, now) or _going_round(card) or _unclaimed(card, snapshot) or _overrun(card, now)
    return absence and held_by_pause(absence, job, snapshot)


def _absence(card: Card, since: float, summary: str, detail: str) -> Absence:
    return Absence(since, summary, detail, f"{MISSING} {card.id} {since:.0f}")


def _held(card: Card, now: float) -> Absence | None:
    if card.hold is None or card.hold.last_tick - card.hold.since <= HELD_S or now - card.hold.last_tick > UNCLAIMED_S:
        return None
    reason = clip(mask(card.hold.reason), 100)
    if reason in _HOLD_REASONS:
        reason = f"{_HOLD_REASONS[reason]} ({reason})"
    what = "its review is" if card.status == "review" else "ready, but"
    summary = f"{what} held back by the dispatcher for {span(now - card.hold.since)}"
    return _absence(card, card.hold.since, summary, f"No worker is started, because {reason}")


def _going_round(card: Card) -> Absence | None:
    """Find a worker that waits for a card that does not exist. It is started again at once, for ever."""
    ended = [attempt for attempt in card.attempts if attempt.ended]
    blocks = list(takewhile(lambda attempt: attempt.outcome == "blocked", reversed(ended)))
    if len(blocks) < MOST_BLOCKS or card.status == "review":
        return None
    summary = f"blocked by its worker {len(blocks)} times in a row, and started again each time"
    return _absence(card, blocks[-1].started, summary, "Link it to the card that it waits for, or block it by hand")


def _unclaimed(card: Card, snapshot: Snapshot) -> Absence | None:
    if card.status not in WAITING_STATUSES or card.assignee is None:
        return None
    is_being_held = card.hold is not None and snapshot.now - card.hold.last_tick <= UNCLAIMED_S
    since = max([card.changed or 0, *(attempt.ended or 0 for attempt in card.attempts)])
    waited_s = snapshot.now - since
    if not since or waited_s <= UNCLAIMED_S or is_being_held:
        return None
    if snapshot.now - snapshot.hermes.last_worked.get(card.assignee, 0) < UNCLAIMED_S:
        return None  # its assignee is busy with other cards
    if card.status == "ready":
        summary = f"ready for {span(waited_s)}, and no worker has taken it"
        return _absence(card, since, summary, f"Check that the gateway runs, and that {card.assignee} is a profile")
    if not _awaits_an_agents_review(card, snapshot):
        return None
    summary = f"in review for {span(waited_s)}, and no reviewer has started"
    return _absence(card, since, summary, "Check that the gateway runs")


def _awaits_an_agents_review(card: Card, snapshot: Snapshot) -> bool:
    """Say whether a card in review was handed to another profile. Any other may be waiting for a person."""
    is_handed_on = bool(card.attempts) and card.attempts[-1].profile not in (None, card.assignee)
    is_profile = card.assignee in snapshot.hermes.profiles
    return is_handed_on and is_profile and reviews_start_by_themselves(snapshot.selection.home)


def _overrun(card: Card, now: float) -> Absence | None:
    if card.status != "running":
        return None
    started = card.attempts[-1].started if card.attempts else now
    time_up = card.claim_expires or now
    if card.max_runtime_s:
        time_up = min(time_up, started + card.max_runtime_s)
    if now - time_up > HOUR:
        summary = f"still marked as running, {span(now - time_up)} after its time ran out"
        return _absence(card, time_up, summary, "No dispatcher has taken it back: check that the gateway runs")
    if not card.max_runtime_s and now - started > HUNG_S:
        summary = f"no result after {span(now - started)}"
        return _absence(card, started, summary, "It has no time limit, and its worker may hang")
    return None
