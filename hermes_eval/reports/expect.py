"""The answer of `expect`: a definition of done for one job, and the past runs that it would have failed."""

from dataclasses import dataclass

from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.homes import Home

from ..grading.attempt import AttemptTranscript
from ..grading.proposal import broken_entries, propose_expect
from ..status.job import Job
from ..status.naming import subjects_named
from ..status.problems import Subject
from ..status.snapshot import take_snapshot
from ..status.transcripts import NoTranscript, TranscriptReader, answered_attempts
from ..store import Selection, StoredRun
from ..store.run import ENDED_BADLY
from ..store.selection import start
from ..store.times import iso

MOST_READ = 50  # of the job's latest attempts


@dataclass
class FailedRun:
    """A past run that the proposed `expect` would have failed."""

    run_id: str | None
    started_at: str | None
    counts_as_done: bool  # without the proposal
    why: list[str]


@dataclass
class Proposal:
    """The answer of `expect`."""

    agent_type: str  # the key under `agent_types` in config.yaml
    expect: dict[str, object]
    runs: int  # whose transcripts were read
    good_runs: int
    would_fail: list[FailedRun]


def propose(home: Home, typed: str, now: float) -> Proposal:
    """Propose an `expect` for the cron job, or the type of cards, that the user named. Raises Error if it cannot."""
    snapshot = take_snapshot(Selection(home, reviews=False), now)
    jobs = _jobs_named(typed, snapshot.cron_jobs, snapshot.cards)
    agent_type = jobs[0].agent_type
    answered = [one for job in jobs for one in answered_attempts(job, job.attempts)]
    answered.sort(key=lambda one: start(one.last))
    reader = TranscriptReader(home)
    read: dict[StoredRun, AttemptTranscript] = {}
    why_none = "none of its runs ended with an answer"
    for one in answered[-MOST_READ:]:
        try:
            read[one.last] = reader.read(one)
            why_none = "each of its runs failed"
        except NoTranscript as missing:
            why_none = str(missing)
    good = [attempt for run, attempt in read.items() if run.labels.result != ENDED_BADLY]
    if not good:
        raise Error(f"{agent_type} has no good run to learn from: {why_none}")
    expect = propose_expect(good)
    entries = {key: value for key, value in expect._asdict().items() if value}
    proposal = Proposal(agent_type, entries, len(read), len(good), [])
    for run, why in zip(read, broken_entries(expect, list(read.values())), strict=True):
        if why:
            proposal.would_fail.append(FailedRun(run.run_id, iso(run.at), run.labels.result != ENDED_BADLY, why))
    return proposal


def _jobs_named(typed: str, cron_jobs: list[Job], cards: list[Job]) -> list[Job]:
    """Return the one cron job of this name, or the cards of one agent type, which a card's id may stand for."""
    jobs_of = {Subject.of(job): [job] for job in cron_jobs}
    for card in cards:
        same_type = jobs_of.setdefault(Subject(card.agent_type, card.profile, card.agent_type), [])
        same_type.append(card)
        jobs_of[Subject.of(card)] = same_type
    named = subjects_named(typed, jobs_of, "job")
    if len(named) > 1:
        choices = ", ".join(f"{subject.title} ({subject.job_id or 'cards'})" for subject in named[:10])
        raise Error(f"{typed!r} fits {len(named)} jobs: {choices}. Give one id, or the profile with -p")
    return jobs_of[named[0]]
