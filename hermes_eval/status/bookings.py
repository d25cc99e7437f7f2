"""Keep Hermes' firings and cards' attempts as facts, and put the kept ones together with those that it still has."""

import re
from bisect import bisect_right
from dataclasses import replace

from hermes_tool_policy.common.masking import mask

from ..hermes.cron import COMPLETED, DIED, FAILED, CronJob, Firing
from ..hermes.kanban import Card, CardAttempt
from ..scoring.signatures import signature
from ..store.facts import Fact, JobKey
from ..store.run import number, text

FIRING, CARD_ATTEMPT = "firing", "card_attempt"  # the types of the facts
LONGEST_ERROR = 2000  # characters
SAME_FIRING_S = 120  # jobs.json is written at most this long after a firing's end is booked

_TRACEBACK = re.compile(r"Traceback \(most recent call last\):\n(?: .*\n)*")


def kept_error(error: str | None) -> str | None:
    """Return an error as we keep it: masked, without a traceback's frames, and shortened in the middle if long."""
    if not error:
        return None
    error = mask(_TRACEBACK.sub("", error)).encode(errors="replace").decode()
    if len(error) <= LONGEST_ERROR:
        return error
    return f"{error[: LONGEST_ERROR // 2 - 2]} … {error[-LONGEST_ERROR // 2 + 1 :]}"


def firing_fact(job: JobKey, firing: Firing) -> Fact:
    """Return the line that keeps a firing which has ended."""
    details = vars(firing) | {"error": kept_error(firing.error), "delivery_error": kept_error(firing.delivery_error)}
    del details["job_id"]
    error = details["error"] or details["delivery_error"]
    failure = error and f"{FIRING} {firing.status}: {signature(error)}"
    return Fact(FIRING, f"{job.profile}/{job.id}/{firing.id}", job, firing.at, details, failure)


def kept_firing(fact: Fact) -> Firing:
    """Read a stored firing."""
    details = fact.details
    offset_s = details.get("utc_offset_s")
    return Firing(
        id=text(details.get("id")) or fact.id,
        job_id=fact.job.id,
        status=FAILED if details.get("status") == FAILED else COMPLETED,
        started=number(details.get("started")),
        ended=number(details.get("ended")) or fact.at,
        utc_offset_s=offset_s if isinstance(offset_s, int | float) else 0,
        error=text(details.get("error")),
        delivery_error=text(details.get("delivery_error")),
        script_failed=details.get("script_failed") is True,
        by_hand=details.get("by_hand") is True,
        delivered=details.get("delivered") is True,
    )


def card_attempt_fact(card: Card, attempt: CardAttempt) -> Fact:
    """Return the line that keeps an attempt at a card which has ended."""
    error = kept_error(attempt.error)
    details = {
        "id": attempt.id,
        "ended": attempt.ended,
        "outcome": attempt.outcome,
        "error": error,
        "block_reason": kept_error(attempt.block_reason),
        "profile": attempt.profile or card.assignee,
        "board": card.board,
        "title": card.title,
    }
    failure = f"{CARD_ATTEMPT} {attempt.outcome}: {signature(error or '')}" if attempt.failed else None
    job = JobKey("card", "", card.id)
    return Fact(CARD_ATTEMPT, card_attempt_id(card, attempt), job, attempt.started, details, failure)


def card_attempt_id(card: Card, attempt: CardAttempt) -> str:
    """Return the id of the fact that keeps an attempt."""
    return f"{card.id}/{attempt.id}"


def kept_card_attempt(fact: Fact) -> CardAttempt:
    """Read a stored attempt at a card."""
    details = fact.details
    texts = [text(details.get(key)) for key in ("outcome", "error", "block_reason", "profile")]
    return CardAttempt(int(number(details.get("id")) or 0), fact.at, number(details.get("ended")) or fact.at, *texts)


def merge_firings(kept: list[Firing], booked: list[Firing], job: CronJob | None) -> list[Firing]:
    """Return each firing of one job once, oldest first, with all that is known of it.

    Hermes forgets a failure's traces one by one, such as an output file or the last delivery error. So what any
    source has ever said of a failure stands.
    """
    last = [job.last_firing] if job and job.last_firing else []
    by_id = {firing.id: firing for firing in kept}
    for firing in booked + last:
        earlier = by_id.get(firing.id)
        by_id[firing.id] = firing if earlier is None or earlier.error == DIED else _combined(earlier, firing)
    firings = sorted((firing for firing in by_id.values() if firing.started), key=_start)
    unmatched = []
    for firing in by_id.values():
        if not firing.started and not _fold_into(firings, firing):
            unmatched.append(firing)
    firings = sorted(firings + unmatched, key=_start)
    if job and job.script_only:
        return [replace(firing, script_failed=True) if firing.status == FAILED else firing for firing in firings]
    return firings


def _fold_into(firings: list[Firing], summary: Firing) -> bool:
    """Add what jobs.json said of a firing's end to the firing that executions.db has for that time, if any."""
    begun = bisect_right(firings, summary.at, key=_start)
    for index in reversed(range(max(begun - 3, 0), begun)):  # a few may overlap, if some were started by hand
        if summary.at <= (firings[index].ended or summary.at) + SAME_FIRING_S:
            firings[index] = _combined(firings[index], summary)
            return True
    return False


def _combined(first: Firing, second: Firing) -> Firing:
    """Combine two accounts of one firing. The first one's times and error are preferred."""
    if first == second:
        return first
    statuses = (first.status, second.status)
    return replace(
        first,
        status=next((status for status in (FAILED, COMPLETED) if status in statuses), first.status),
        ended=first.ended or second.ended,
        error=first.error or second.error,
        delivery_error=max(first.delivery_error, second.delivery_error, key=lambda error: len(error or "")),
        script_failed=first.script_failed or second.script_failed,
        delivered=first.delivered or second.delivered,
    )


def _start(firing: Firing) -> float:
    return firing.at
