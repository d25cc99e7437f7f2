"""Find the job that `rehearse JOB` names."""

import time

from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.homes import Home

from ..status.job import Job
from ..status.naming import subjects_named
from ..status.problems import Subject
from ..status.snapshot import take_snapshot
from ..store import Selection
from ..store.selection import matches
from ..words import card_name


def find_job(home: Home, typed: str) -> Job:
    """Return the one cron job or card with this name, title or id. Raises Error if there is none, or several."""
    snapshot = take_snapshot(Selection(home, reviews=False), time.time(), whole=True)
    if snapshot.hermes.why_not_read:
        raise Error(f"a rehearsal needs Hermes' stores, and {snapshot.hermes.why_not_read}")
    found = [job for job in snapshot.cards if job.card and matches([typed], [job.card.title])]
    jobs = [*snapshot.cron_jobs, *snapshot.cards]
    try:
        named = subjects_named(typed, [Subject.of(job) for job in jobs], "cron job or card")
        found += [job for job in jobs if Subject.of(job) in named and job not in found]
    except Error:
        if not found:
            raise
    found = [job for job in found if not job.removed] or found
    if len(found) > 1:
        choices = "".join(f"\n  {_label(job)}" for job in found[:10])
        raise Error(f"{typed!r} fits {len(found)} jobs. Give one of their ids:{choices}")
    return found[0]


def _label(job: Job) -> str:
    if job.card:
        return card_name(job.card.id, job.card.title)
    return f"{job.key.id}  {job.agent_type} (-p {job.profile})"
