"""Find what is worth telling once although the job may be ok: a first deny, a fallback, a limit that is near."""

import shlex
from collections.abc import Iterator
from typing import NamedTuple

from hermes_tool_policy.engine.limits import amount
from hermes_tool_policy.status import nearly_used_day_limits

from ..record import BACKFILLED
from ..store import StoredRun
from ..store.hooks import profile_dirs
from ..store.run import ENDED_BADLY, TOOL_ERRORS
from ..store.selection import between
from ..words import percent, plural
from .attempts import Attempt
from .job import Job
from .job_problems import attempt_keys
from .problems import ProblemQuery, Subject


class Notice(NamedTuple):
    """One thing that needs no action now, and that a person would not want to find out about later."""

    key: str  # it is told once for each key
    subject: Subject
    at: float | None
    summary: str
    detail: str
    command: str
    is_needless: bool = False  # an alert on the same run says as much, so it only counts as told


def find_notices(query: ProblemQuery) -> Iterator[Notice]:
    """Yield the notices of the attempts in the query's period and of today's limits, told or not, oldest first."""
    snapshot = query.snapshot
    for job in snapshot.cron_jobs + snapshot.cards:
        for attempt in between(job.attempts, query.since, None):
            yield from _denied(attempt, job, query)
            if len(attempt.labels.models) > 1:
                yield _fell_back(attempt, job)
    home = snapshot.selection.home
    for profile, folder in profile_dirs(home).items():
        for use in nearly_used_day_limits(folder) if home.includes(profile) else ():
            scope = f" for {use.when}" if use.when else ""
            yield Notice(
                key=f"limit {profile} {use.limit} {use.when} {use.date}",
                subject=Subject("tool policy", profile),
                at=None,
                summary=f"{percent(use.used / use.max if use.max else 1)} of today's {use.limit}{scope} is used",
                detail=f"{amount(use.used)} of {amount(use.max)}. At the limit, runs are stopped until tomorrow",
                command=f"hermes-tool-policy status -p {shlex.quote(profile)}",
            )


def _denied(attempt: StoredRun, job: Job, query: ProblemQuery) -> Iterator[Notice]:
    run = attempt.original if isinstance(attempt, Attempt) else attempt
    denies = query.snapshot.denies.get(run) if run else None
    if denies is None:
        return
    is_needless = denies.cause is not None or _was_told(attempt, query)
    for rule, calls in denies.rules.items():
        summary = f"the policy denied {plural(calls, 'call')}, for the first time by this rule"
        detail = f"Rule {rule}. Further denies by it are not sent"
        key = f"denied {_owner(job)} {rule}"
        yield Notice(key, Subject.of(job), attempt.at, summary, detail, _show(attempt), is_needless)


def _fell_back(attempt: StoredRun, job: Job) -> Notice:
    first, *others = attempt.labels.models
    summary = f"fell back from {first} to {', '.join(others)}"
    detail = f"Check why {first} failed, and what the other model costs. Further such runs are not sent"
    key = f"fallback {_owner(job)} {first} {others[-1]}"
    is_needless = attempt.labels.result == ENDED_BADLY or attempt.record().get(BACKFILLED) is True
    if attempt.labels.result == ENDED_BADLY:
        key += " in vain"  # a later fallback that keeps the job going is still news
    return Notice(key, Subject.of(job), attempt.at, summary, detail, _show(attempt), is_needless)


def _was_told(attempt: StoredRun, query: ProblemQuery) -> bool:
    return any(map(query.is_told, attempt_keys(TOOL_ERRORS, attempt)))


def _owner(job: Job) -> str:
    """Name whose first time a notice tells of. Each card is new, so the cards of one profile count as one."""
    return f"{job.profile}/{job.agent_type}" if job.card_id else str(job.key)


def _show(attempt: StoredRun) -> str:
    return f"hermes-eval show {attempt.run_id}"
