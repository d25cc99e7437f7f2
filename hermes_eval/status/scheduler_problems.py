"""Find the troubles that keep many jobs from running at once: a stopped scheduler, a pause, or lost jobs."""

import shlex
from collections import defaultdict
from collections.abc import Iterator

from ..hermes.cron import SCHEDULED
from ..hermes.stores import Scheduler
from ..words import plural, span
from .absences import PAUSE, VANISHED
from .job import Job
from .problems import JOBS_COMMAND, MISSING, Problem, ProblemQuery, Subject
from .snapshot import Snapshot
from .status import job_status

STOPPED_S = 10 * 60
SCHEDULER, LOST_JOBS = "scheduler", "job list"


def stopped_schedulers(query: ProblemQuery) -> Iterator[Problem]:
    """Yield a problem for each profile with a scheduled job whose scheduler has stopped, or fails at every tick."""
    snapshot, now = query.snapshot, query.snapshot.now
    in_use = {job.profile for job in snapshot.cron_jobs if job.cron and job.cron.state == SCHEDULED}
    for scheduler in snapshot.hermes.schedulers:
        if scheduler.profile not in in_use or scheduler.heartbeat is None or snapshot.end < now:
            continue  # without a heartbeat file, only the jobs can tell
        if now - scheduler.heartbeat > STOPPED_S:
            since = scheduler.heartbeat
            summary, detail = f"stopped: no heartbeat for {span(now - since)}", "No job fires until the gateway runs"
        elif scheduler.last_good_tick and now - scheduler.last_good_tick > STOPPED_S:
            since = scheduler.last_good_tick
            summary, detail = f"every tick has failed for {span(now - since)}", "See `Cron tick error` in agent.log"
        else:
            continue
        is_driven_from_outside = last_scheduled_firing(scheduler) > since + STOPPED_S
        if not is_driven_from_outside and scheduler.profile not in _paused_profiles(snapshot):
            keys = [f"{MISSING} scheduler {scheduler.profile} {since:.0f}"]
            yield Problem(MISSING, Subject(SCHEDULER, scheduler.profile), since, summary, detail, keys, JOBS_COMMAND)


def last_scheduled_firing(scheduler: Scheduler) -> float:
    """Return when a profile's scheduler, or an outside one in its place, last started a job; 0 if it never did."""
    return max((firing.started or 0 for firing in scheduler.firings if not firing.by_hand), default=0)


def forgotten_pause(query: ProblemQuery) -> Iterator[Problem]:
    """Yield one problem if `hermes pause` keeps jobs or cards waiting, however many they are."""
    snapshot = query.snapshot
    if not snapshot.hermes.paused_since:
        return
    waiting = jobs_held_by(PAUSE, snapshot)
    if waiting:
        since = min(snapshot.hermes.paused_since[job.profile] for job in waiting)
        summary = (
            f"paused by `hermes pause` for {span(snapshot.now - since)}, with {plural(len(waiting), 'job')} waiting"
        )
        detail = "No job fires and no card starts until you run `hermes resume`"
        keys = [f"{MISSING} pause {since:.0f}"]
        yield Problem(MISSING, Subject(SCHEDULER), since, summary, detail, keys, JOBS_COMMAND, topic=PAUSE)


def vanished_jobs(query: ProblemQuery) -> Iterator[Problem]:
    """Yield a problem for each profile most of whose jobs left jobs.json at once, as after a failed update."""
    by_profile = defaultdict(list)
    for job in jobs_held_by(VANISHED, query.snapshot):
        by_profile[job.profile, job.shown_host].append(job)
    for (profile, host), jobs in by_profile.items():
        gone = jobs[0].sightings[-1]
        summary = f"{len(jobs)} of {gone.out_of} cron jobs vanished at once"
        names = ", ".join(job.sightings[-1].name for job in jobs)
        detail = f"Restore cron/jobs.json, or dismiss this if you removed them: {names}"
        keys = [f"{MISSING} {profile} {job.job_id} {VANISHED}" for job in jobs]
        command = f"hermes-eval dismiss {shlex.quote(LOST_JOBS)} -p {shlex.quote(profile)}"
        yield Problem(MISSING, Subject(LOST_JOBS, profile, host=host), gone.at, summary, detail, keys, command)


def jobs_held_by(shared_cause: str, snapshot: Snapshot) -> list[Job]:
    """Return the jobs that do not run for a cause that they share, less those that the user has dismissed."""
    candidates = [job for job in snapshot.cron_jobs if job.removed]
    if shared_cause == PAUSE:
        candidates = [job for job in snapshot.cron_jobs + snapshot.cards if job.profile in snapshot.hermes.paused_since]
    held = []
    for job in candidates:
        absence = job_status(job, snapshot).absence
        if absence and absence.shared_cause == shared_cause and not job.is_dismissed:
            held.append(job)
    return held


def _paused_profiles(snapshot: Snapshot) -> set[str]:
    return {job.profile for job in jobs_held_by(PAUSE, snapshot)}
