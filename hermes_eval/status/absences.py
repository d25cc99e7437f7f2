"""Find the cron jobs that do not run: overdue, skipped, switched off by a fault, vanished, or out of their rhythm."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import takewhile

from hermes_tool_policy.common.homes import Home

from ..hermes.cron import FINISHED, SCHEDULED, CronJob
from ..store import StoredRun
from ..store.selection import between, start
from ..store.times import HOUR
from ..words import span, when
from .job import Job
from .problems import MISSING
from .rhythm import PAUSES_FROM_S, RECENT, is_planned_pause, lateness
from .schedules import LATE_S, due_by_kept_schedule, skipped_firing
from .sightings import GONE
from .snapshot import CLOCK_SLACK_S, Snapshot

HUNG_S = 12 * HOUR  # while a firing runs, Hermes skips the job's later ones
PAUSE, VANISHED = "pause", "vanished"  # the causes that many jobs share, and that are one problem for them all


@dataclass(frozen=True)
class Absence:
    """The way in which a job fails to run, in the words of its problem."""

    since: float | None
    summary: str
    detail: str
    key: str  # of its problem
    shared_cause: str | None = None  # PAUSE or VANISHED
    host: str | None = None  # on which it stopped, if its rhythm tells


def cron_absence(job: Job, snapshot: Snapshot) -> Absence | None:
    """Return how a cron job or an agent type fails to run, by Hermes' schedule or else by the rhythm of its runs."""
    is_about_now = snapshot.end == snapshot.now
    if job.cron and is_about_now:
        absence = _against_schedule(job, job.cron, snapshot.now)
        return absence and held_by_pause(absence, job, snapshot)
    if job.removed:
        return _vanished(job, snapshot) if is_about_now else None
    is_stopped = job.is_paused or (job.cron and job.cron.state != SCHEDULED)
    if is_stopped or job.running_since or (job.sightings and job.sightings[-1].state == FINISHED):
        return None
    absence = out_of_rhythm(job, snapshot)
    if absence and not snapshot.selection.stores and _is_running(job, snapshot.selection.home):
        return None
    return absence or _against_kept_schedule(job, snapshot)


def held_by_pause(absence: Absence, job: Job, snapshot: Snapshot) -> Absence:
    """Name `hermes pause` as the cause of an absence, if that holds the job's profile."""
    paused_since = snapshot.hermes.paused_since.get(job.profile)
    if paused_since is None or job.running_since or (job.card and job.card.status == "running"):
        return absence
    detail = f"`hermes pause` has held all new work since {when(paused_since)}"
    return Absence(absence.since, absence.summary, detail, absence.key, PAUSE)


def _against_schedule(job: Job, entry: CronJob, now: float) -> Absence | None:
    last = job.attempts[-1].at if job.attempts else None
    history = f"it last ran at {when(last)}" if last else "it has never run"

    def absence(since: float | None, summary: str, detail: str) -> Absence:
        return Absence(since, f"missing: {summary}", detail, f"{MISSING} {job.profile} {entry.id} {since or 0:.0f}")

    if entry.state == FINISHED and entry.has_runs_left:
        return absence(last, "marked as completed, though it recurs", f"Hermes will not run it again; {history}")
    if entry.state != SCHEDULED:
        return None
    if job.running_since and job.running_since < now + CLOCK_SLACK_S:
        began = job.running_since
        if now - began < HUNG_S:
            return None
        return absence(began, f"no result after {span(now - began)}", f"Its run of {when(began)} has not ended")
    if entry.next_due is None:
        return absence(last, "no next run", f"Hermes has no time for its next run; {history}")
    if now - entry.next_due > LATE_S:
        due = entry.next_due
        return absence(due, f"overdue by {span(now - due)}", f"It was due at {when(due)}; {history}")
    skipped = skipped_firing(job, entry, now)
    if skipped:
        detail = f"It was due at {when(skipped)}, and Hermes moved on to {when(entry.next_due)}; {history}"
        return absence(skipped, "a firing was skipped", detail)
    return None


def _against_kept_schedule(job: Job, snapshot: Snapshot) -> Absence | None:
    """Return the absence of another host's job that is long overdue, though it has too few runs to show a rhythm."""
    if not snapshot.selection.stores or not job.sightings or snapshot.end < snapshot.now:
        return None
    due = due_by_kept_schedule(job)
    if due is None or snapshot.now - due < HUNG_S:  # a firing that is under way is not kept
        return None
    last = max(map(start, job.attempts[-1:]), default=job.sightings[0].at)
    namesakes = [other for other in snapshot.cron_jobs if other.key == job.key and other.attempts]
    if any(start(other.attempts[0]) > last for other in namesakes):
        return None  # it has moved to another host
    summary = f"missing: overdue by {span(snapshot.now - due)}"
    detail = f"It was due at {when(due)}, by its last known schedule"
    return Absence(due, summary, detail, f"{MISSING} {job.profile} {job.job_id} {job.host} {due:.0f}")


def _vanished(job: Job, snapshot: Snapshot) -> Absence | None:
    """Return the absence of a job that left jobs.json together with most others, unless it was made again."""
    if not job.sightings or job.sightings[-1].state != GONE:
        return None
    gone = job.sightings[-1]
    if gone.vanished < 2 or gone.vanished * 2 <= gone.out_of:
        return None
    if any((entry.profile, entry.name) == (job.profile, gone.name) for entry in snapshot.hermes.jobs):
        return None
    detail = f"{gone.vanished} of {gone.out_of} recurring jobs left jobs.json at once"
    return Absence(gone.at, "missing: vanished", detail, f"{MISSING} {job.profile} {job.job_id} vanished", VANISHED)


def out_of_rhythm(job: Job, snapshot: Snapshot) -> Absence | None:
    """Return the absence of a regular job that is overdue on a host, unless it went on under another host name."""
    now = min(snapshot.end, snapshot.collected_until)
    by_host = _by_host(job.attempts)
    for host in sorted(by_host, key=str):
        runs = by_host[host]
        late = lateness(runs, now)
        if late is None or _has_moved(runs, job, late.usual_s, snapshot):
            continue
        last = start(runs[-1])
        earlier = takewhile(lambda run: start(run) > last - PAUSES_FROM_S, snapshot.earlier_attempts(job))  # noqa: B023
        starts = sorted({run.at for run in [*earlier, *runs] if run.at and run.labels.host in (host, None)})
        if is_planned_pause(starts, late.usual_s, late.silence_s):
            continue
        summary = f"missing: no run for {span(now - last)}"
        if len(by_host) > 1:
            summary += f" on {host}"
        precision_s = 10 if late.usual_s < 600 else 60
        every = span(round(late.usual_s / precision_s) * precision_s)
        detail = f"It ran about every {every}, last at {when(last)} (a rhythm learnt from its runs, not a schedule)"
        key = f"{MISSING} {(job.profile, job.agent_type)} {host} {last:.0f}"
        return Absence(last + late.usual_s, summary, detail, key, host=host)
    return None


def _by_host(attempts: list[StoredRun]) -> dict[str | None, list[StoredRun]]:
    """Sort attempts by their host. Those that left no run go with the latest run."""
    latest = next((attempt.labels.host for attempt in reversed(attempts) if attempt.labels.host), None)
    by_host = defaultdict(list)
    for attempt in attempts:
        by_host[attempt.labels.host or latest].append(attempt)
    return by_host


def _has_moved(own: list[StoredRun], job: Job, usual_s: float, snapshot: Snapshot) -> bool:
    """Say whether the job went on elsewhere. A host that ran it at the same times has a job of its own."""
    runs = job.attempts
    if job.host:
        runs = sorted(
            (run for other in snapshot.cron_jobs if other.key == job.key for run in other.attempts), key=start
        )
    later = {run.labels.host for run in between(runs, start(own[-1]), None)}
    beside = {own[-1].labels.host, None}
    for run in own[-RECENT:]:
        beside.update(other.labels.host for other in between(runs, start(run) - usual_s / 2, start(run) + usual_s / 2))
    return bool(later - beside)


def _is_running(job: Job, home: Home) -> bool:
    """Say whether the collector saw a run of this job under way. One that fell silent is stored, and does not count."""
    from ..collector.state import read_state  # these load the whole scorer
    from ..scoring import saved_state

    state = read_state(home.eval_dir / "state.json")
    profile = state.profiles.get(job.profile) if state else None
    if profile is None or profile.tracker is None or job.job_id is None:
        return False
    try:
        open_runs, *_ = saved_state.load(profile.tracker)
    except ValueError:
        return False
    stored = {attempt.session_id for attempt in job.attempts}
    return any(run.job_id == job.job_id and run.session not in stored for run in open_runs.by_number.values())
