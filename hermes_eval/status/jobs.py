"""Whether each cron job and card got done."""

from dataclasses import dataclass

from ..hermes.cron import RUNNING
from ..scoring.signatures import signature
from ..store import Selection, StoredRun
from ..store.run import ENDED_BADLY, OK, UNKNOWN
from ..store.times import iso
from .missing import card_absences, job_absence, jobs_out_of_rhythm
from .modes import modes_of
from .problems import BLOCKED, MISSING, WINDOW_S, Problem, Situation, Subject
from .snapshot import Survey, Work
from .undone import block_reason, blocked_since, is_finished, is_given_up, runs_that_count


@dataclass
class Status:
    """What jobs and cards have in common."""

    id: str | None  # None for a job whose runs do not tell it
    name: str
    profile: str
    agent_type: str
    state: str
    ok: bool | None = None  # whether it got done; None if that is not known, or not yet
    result: str | None = None  # of the latest attempt: a key of RESULT_WORDS, `missing` or `blocked`
    cause: str | None = None  # why it is not ok
    last_run: str | None = None  # when the latest attempt started
    run_id: str | None = None  # None if that left no run
    failed_attempts: int = 0  # that ended badly in the period, also those that left no run


@dataclass
class JobStatus(Status):
    """A cron job. Its state is scheduled, running, paused, finished, removed or unknown."""

    schedule: str | None = None
    next_due: str | None = None
    script_only: bool | None = None


@dataclass
class CardStatus(Status):
    """A card. Its state is its board's status, or given_up, removed or unknown."""

    board: str | None = None


@dataclass
class Jobs:
    """The answer of `jobs`. What is not ok comes first."""

    schema: int
    jobs: list[JobStatus]
    cards: list[CardStatus]
    notes: list[str]  # on the stores of Hermes that were not used


def build_jobs(survey: Survey, selection: Selection) -> Jobs:
    """All that Hermes' stores hold, and what they have dropped if it ran in the period, by default the last day."""
    since = selection.since or survey.now - WINDOW_S

    def is_listed(work: Work) -> bool:
        if work.job or work.card or (not work.removed and selection.since is None):
            return True
        return any((run.ended or 0) >= since for run in work.runs[-1:] + work.future_runs)

    stuck = card_absences(survey)
    silent = {problem.subject: problem for problem in jobs_out_of_rhythm(Situation.of(survey, selection))}
    jobs = []
    for work in survey.jobs:
        absence = job_absence(work, survey.now) or silent.get(Subject.of(work))
        if absence or is_listed(work):
            jobs.append(_job(work, selection, absence))
    cards = [_card(work, selection, stuck.get(work)) for work in survey.cards if is_listed(work)]
    jobs.sort(key=lambda job: (job.ok is not False, job.profile, job.name))
    cards.sort(key=lambda card: card.last_run or "", reverse=True)
    cards.sort(key=lambda card: (False, None, True).index(card.ok))
    return Jobs(1, jobs, cards, survey.notes())


def _job(work: Work, selection: Selection, absence: Problem | None) -> JobStatus:
    name = work.agent_type.removeprefix("cron:")
    status = JobStatus(work.job_id, name, work.profile, work.agent_type, "removed" if work.removed else UNKNOWN)
    if work.job:
        status.name, status.state = work.job.name, work.job.state
        status.schedule, status.script_only = work.job.schedule, work.job.script_only
        status.next_due = iso(work.job.next_due)
    if work.running_since and not work.removed:
        status.state = RUNNING
    _add_attempts(status, work, selection)
    _add_absence(status, absence)
    return status


def _card(work: Work, selection: Selection, absence: Problem | None) -> CardStatus:
    card = work.card
    state = "removed" if work.removed else UNKNOWN
    status = CardStatus(work.card_id, work.card_id or "", work.profile, work.agent_type, state)
    _add_attempts(status, work, selection)
    if card:
        status.name, status.board, status.state = card.title, card.board, card.status
        if card.attempts:
            status.last_run = iso(card.attempts[-1].started)
    counted = runs_that_count(work)
    if counted and counted[-1].labels.result == ENDED_BADLY:
        _add_result(status, counted[-1])
    elif card and is_given_up(card):
        status.ok, status.result, status.cause = False, ENDED_BADLY, signature(card.last_error or "") or None
    elif blocked_since(work):
        status.ok, status.result, status.cause = False, BLOCKED, block_reason(work)
    elif is_finished(work) and not (card and card.is_withdrawn):
        status.ok, status.result, status.cause = True, OK, None
    else:
        status.ok, status.result, status.cause = None, None, None  # a good turn does not make a card done
    if card and is_given_up(card):
        status.state = "given_up"
    _add_absence(status, absence)
    return status


def _add_attempts(status: Status, work: Work, selection: Selection) -> None:
    runs = work.runs or work.future_runs
    status.failed_attempts = sum(selection.covers(run.at) for run in runs if run.labels.result == ENDED_BADLY)
    if runs:
        status.last_run, status.run_id = iso(runs[-1].at), runs[-1].run_id
        _add_result(status, runs[-1])


def _add_result(status: Status, run: StoredRun) -> None:
    status.result = run.labels.result
    if run.failed:
        status.ok, status.cause = False, modes_of(run)[0].title()
    elif status.result == OK:
        status.ok = True


def _add_absence(status: Status, absence: Problem | None) -> None:
    if absence:
        status.ok, status.result = False, MISSING
        status.cause = f"{absence.summary.removeprefix('missing: ').capitalize()}. {absence.detail}"
