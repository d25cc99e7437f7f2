"""Derive from each job's status and recent attempts the one problem that it has, if any."""

from collections.abc import Iterator

from ..hermes.cron import SCHEDULED
from ..hermes.kanban import Card
from ..record import BACKFILLED
from ..store import StoredRun
from ..store.run import ENDED_BADLY, RESULT_WORDS
from ..store.selection import between
from ..store.times import DAY
from ..words import plural
from .absences import Absence, out_of_rhythm
from .attempts import Attempt
from .cards import ALL_CARDS, attempts_that_count, blocked_since, card_groups, is_given_up
from .job import Job
from .modes import modes_of
from .problems import BLOCKED, JOBS_COMMAND, MISSING, REGRESSIONS, SAMPLES, Problem, ProblemQuery, Subject
from .regressions import regressions_of
from .snapshot import Snapshot
from .status import Status, is_failure, job_status, streak_start
from .streaks import beyond_blips, flapping_attempts

FLAPPING = "flapping"
MOST_READ = 50  # failures whose records are read to count a problem's causes


def job_problems(query: ProblemQuery) -> Iterator[Problem]:
    """Yield the problem of each cron job, card and agent type that has one."""
    # Something may be making cards on a schedule, if config.yaml gives them an agent type of their own.
    named_cards = [card for card in query.snapshot.cards if card.agent_type != "kanban"]
    for job in [*query.snapshot.jobs, *card_groups(named_cards, query.snapshot)]:
        problem = job_problem(job, query)
        if problem:
            yield problem


def job_problem(job: Job, query: ProblemQuery) -> Problem | None:
    """Return the gravest of a job's troubles that go on, or else of those that are over. It has the keys of all."""
    if job.is_dismissed or job.is_paused:
        return None
    if job.key.kind == ALL_CARDS:
        return _absence_problem(job, out_of_rhythm(job, query.snapshot))
    status = job_status(job, query.snapshot)
    failure = _failure(job, status, query)
    absence_problem = _absence_problem(job, status.absence)
    in_order = [absence_problem, failure] if status.result == MISSING else [failure, absence_problem]
    in_order += [_blocked(job, status, query), _regression(job, query)]
    troubles = [trouble for trouble in in_order if trouble and query.wants(trouble)]
    if not troubles:
        return None
    problem = next((trouble for trouble in troubles if trouble.ongoing or trouble.flapping), troubles[0])
    problem.keys = [key for trouble in troubles for key in trouble.keys]
    return problem


def attempt_keys(kind: str, attempt: StoredRun) -> list[str]:
    """Return the keys that tell of an attempt: by its run and by its booking, as either may be seen first."""
    booking = attempt.booking if isinstance(attempt, Attempt) else None
    names = [name for name in (attempt.run_id, booking) if name] or [str((attempt.labels.job, attempt.at))]
    return [f"{kind} {name}" for name in names]


def _absence_problem(job: Job, absence: Absence | None) -> Problem | None:
    if absence is None or absence.shared_cause:
        return None
    subject, keys, topic = Subject.of(job), [absence.key], absence.host or ""
    return Problem(MISSING, subject, absence.since, absence.summary, absence.detail, keys, JOBS_COMMAND, topic=topic)


def _failure(job: Job, status: Status, query: ProblemQuery) -> Problem | None:
    """Return the problem of the attempts that failed in the period, or of an earlier one that is still the latest."""
    snapshot = query.snapshot
    given_up = job.card if job.card and is_given_up(job.card) else None
    attempts = attempts_that_count(job) if job.card_id else job.attempts + job.future_attempts
    failures = {attempt for attempt in attempts if attempt.failed and _deserves_alert(attempt, job, snapshot)}
    if not failures:
        return _given_up_unstarted(job, given_up, status, snapshot) if given_up else None
    if not given_up and not (job.card_id and len(attempts) == 1 and job.card and job.card.status != "ready"):
        final = failures & {attempts[-1]} if _has_no_next_firing(job) else set()
        failures = final | beyond_blips(attempts, failures, snapshot.config.alert_rule(job.agent_type).after)
    # A run that started earlier and ended in the period counts too; none lasts more than a day.
    recent = [run for run in between(attempts, query.since - DAY, None) if (run.ended or 0) >= query.since]
    flagged = [attempt for attempt in recent if attempt in failures]
    how_many = f"{len(flagged)} of {plural(len(recent), 'run')}"
    latest = (job.attempts or attempts)[-1]
    if not flagged and latest in failures and _must_be_mended(job, query):
        flagged, how_many = [latest], "its latest run"
    flaps = flapping_attempts(job.attempts, failures, snapshot.end) if job.is_cron and not job.removed else []
    if flaps and not flagged and _must_be_mended(job, query):
        flagged = [attempt for attempt in flaps if attempt in failures][-1:]
    untold = [attempt for attempt in flagged if not _is_told(attempt, latest, query)]
    if given_up and flagged:
        return _given_up(job, given_up, flagged, snapshot)
    if not untold:
        return None
    if len(untold) < len(flagged):
        how_many = plural(len(untold), "more run")
    problem = _attempts_problem(job, untold, snapshot)
    problem.summary = f"{how_many} {RESULT_WORDS[problem.kind]}"
    problem.ongoing = latest in failures
    if flaps:
        failed = sum(attempt in failures for attempt in flaps)
        problem.summary = f"{FLAPPING}: {failed} of its last {len(flaps)} runs {RESULT_WORDS[problem.kind]}"
        problem.since, problem.flapping = flaps[0].at, True
    return problem


def _has_no_next_firing(job: Job) -> bool:
    """Say whether a cron job was a one-off or has used up its repeats. Its last failure is then no blip."""
    if job.cron:
        return not job.cron.has_runs_left
    if job.sightings:
        return job.removed and not job.sightings[-1].recurs
    return job.is_cron and job.removed


def _deserves_alert(attempt: StoredRun, job: Job, snapshot: Snapshot) -> bool:
    """Say whether an attempt is a failure that nobody watched. Whoever stops a chat knows that it stopped."""
    if not is_failure(attempt, job, snapshot):
        return False
    is_chat = not job.is_cron and not job.card_id and job.agent_type in (attempt.labels.platform, "subagent")
    if not is_chat or attempt.labels.outcome != "interrupted":
        return True
    mode = modes_of(attempt)[0]
    return mode.cause != "interrupted" or mode.text is not None  # the text names the watchdog or shutdown that did it


def _is_told(attempt: StoredRun, latest: StoredRun, query: ProblemQuery) -> bool:
    """Say whether a failure is no news: it was told, or it is over and only an upgrade brought it to light."""
    if query.told is None:
        return False
    if any(map(query.is_told, attempt_keys(attempt.labels.result, attempt))):
        return True
    return attempt is not latest and attempt.record().get(BACKFILLED) is True


def _must_be_mended(job: Job, query: ProblemQuery) -> bool:
    """Say whether a failure of the job's latest attempt stays a problem until a later one goes well."""
    if query.period_only:
        return False
    if job.card:
        return job.card.status in ("ready", "running") or is_given_up(job.card)
    if job.cron:
        return job.cron.state == SCHEDULED or job.cron.paused_by_hermes or job.cron.has_runs_left
    return job.is_cron and not job.removed


def _attempts_problem(job: Job, failures: list[StoredRun], snapshot: Snapshot) -> Problem:
    """Return the problem of these failures without its summary. It dates from the first, and has the last's cause."""
    latest = failures[-1]
    mode, *_ = modes_of(latest)
    detail = mode.in_own_words()
    other_causes = {other for attempt in failures[-MOST_READ:] for other in modes_of(attempt)} - {mode}
    if other_causes:
        detail += f" (and {plural(len(other_causes), 'other cause')})"
    keys = [key for attempt in failures for key in attempt_keys(attempt.labels.result, attempt)]
    samples = [attempt.run_id for attempt in reversed(failures) if attempt.run_id][:SAMPLES]
    command = f"hermes-eval show {latest.run_id}" if latest.run_id else JOBS_COMMAND
    since = streak_start(failures[0], job, snapshot)
    return Problem(latest.labels.result, Subject.of(job), since, "", detail, keys, command, samples, cause=mode.key())


def _given_up(job: Job, card: Card, failures: list[StoredRun], snapshot: Snapshot) -> Problem:
    """Return the problem of a card that Hermes has stopped trying, which is news even if each failure was told."""
    count = sum(attempt.failed for attempt in card.attempts)
    problem = _attempts_problem(job, failures, snapshot)
    problem.summary = f"given up after {plural(count, 'failed attempt')}" if count else "given up"
    problem.keys.append(f"{ENDED_BADLY} given up {card.id} {count}")
    problem.cause = "given up"
    return problem


def _given_up_unstarted(job: Job, card: Card, status: Status, snapshot: Snapshot) -> Problem | None:
    if card.attempts or snapshot.end < snapshot.now:
        return None
    keys = [f"{ENDED_BADLY} given up {card.id} 0"]
    return Problem(ENDED_BADLY, Subject.of(job), status.since, "given up", status.cause or "", keys, JOBS_COMMAND)


def _blocked(job: Job, status: Status, query: ProblemQuery) -> Problem | None:
    """Return the problem of a card that a worker could not finish and left to a person."""
    since = blocked_since(job) if status.result == BLOCKED else None
    until = query.snapshot.selection.until
    if since is None or (until and since >= until):
        return None
    if since < query.since and (job.card is None or query.period_only):
        return None
    samples = [attempt.run_id for attempt in job.attempts[-1:] if attempt.run_id]
    keys = [f"{BLOCKED} {job.card_id} {since:.0f}"]
    summary = "blocked, and waits for a person"
    return Problem(BLOCKED, Subject.of(job), since, summary, status.cause or "", keys, JOBS_COMMAND, samples)


def _regression(job: Job, query: ProblemQuery) -> Problem | None:
    """Return the problem of a cron job's latest regression. Cards and chats differ too much from one another."""
    if not job.is_cron or not any(attempt.regressed for attempt in job.attempts):
        return None
    for regression in reversed(regressions_of(job.attempts)):
        news = [run for run in regression.news() if (run.ended or 0) >= query.since]
        if not news:
            continue
        runs = regression.runs
        keys = [key for run in news for key in attempt_keys(REGRESSIONS, run)]
        detail = "; ".join(rise.text for rise in regression.rises(runs[-1])[:2])
        samples = [str(run.run_id) for run in reversed(runs)][:SAMPLES]
        summary = f"{plural(len(runs), 'run')} in a row regressed" if len(runs) > 1 else "1 run regressed"
        command = f"hermes-eval show {samples[0]}"
        problem = Problem(REGRESSIONS, Subject.of(job), runs[0].at, summary, detail, keys, command, samples)
        problem.ongoing, problem.usual = runs[-1] is job.attempts[-1], regression.usual
        return problem
    return None
