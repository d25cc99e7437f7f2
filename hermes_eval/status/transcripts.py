"""Read what the agent did and said in the attempts at cron jobs and cards, in the form that grading takes."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from hermes_tool_policy.common.homes import Home

from ..grading.attempt import AttemptTranscript
from ..grading.reading import card_attempt, cron_attempt
from ..hermes.database import UnreadableStore
from ..hermes.kanban import CardAttempt, CardTexts, board_files, read_card_texts
from ..hermes.transcript import Transcript, read_transcript
from ..store import StoredRun
from ..store.run import text
from ..store.selection import start
from .attempts import SLACK_S
from .job import Job

_HANDED_IN = ("completed", "review_requested")  # the outcomes by which a worker says that its work is done


class NoTranscript(Exception):
    """Hermes' stores do not have an attempt's transcript, or cannot be read now."""

    def __init__(self, why: str, *, is_lasting: bool) -> None:
        super().__init__(why)
        self.is_lasting = is_lasting  # False if the store may be readable next time


@dataclass(frozen=True, slots=True)
class Answered:
    """An attempt that ended with an answer, or with its card handed in. Only such an attempt can be graded."""

    job: Job
    runs: list[StoredRun]  # its turns, in order
    booking: CardAttempt | None = None

    @property
    def last(self) -> StoredRun:
        """The attempt's last turn, which carries its grade."""
        return self.runs[-1]


def answered_attempts(job: Job, runs: list[StoredRun]) -> list[Answered]:
    """Group some of a job's ordered runs into attempts, and return those that can be graded."""
    groups: list[list[StoredRun]] = []
    for run in runs:
        if groups and run.session_id and run.session_id in groups[-1][-1].sessions():
            groups[-1].append(run)
        elif run.run_id:
            groups.append([run])
    answered = []
    for turns in groups:
        booking = _booking_of(job, turns[0])
        if job.card_id is None:
            is_answered = turns[-1].labels.outcome == "completed"
        elif booking:
            is_answered = booking.outcome in _HANDED_IN
        else:
            is_answered = any(turn.card_state in ("completed", "review") for turn in turns)
        if is_answered and turns[-1].labels.outcome:
            answered.append(Answered(job, turns, booking))
    return answered


def _booking_of(job: Job, run: StoredRun) -> CardAttempt | None:
    """Return the board's attempt during which a worker's run began."""
    if job.card:
        for booking in reversed(job.card.attempts):
            if booking.started - SLACK_S <= start(run) <= (booking.ended or start(run)) + SLACK_S:
                return booking
    return None


class TranscriptReader:
    """Reads the attempts of one question. A state.db that cannot be read is tried once."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._unreadable: dict[str, str] = {}  # why, by profile

    def read(self, answered: Answered) -> AttemptTranscript:
        """Return all that grading needs of an attempt. Raises NoTranscript."""
        turns = [self._turn(run) for run in answered.runs]
        if answered.job.card_id:
            texts = self._card_texts(answered)
            attempt = card_attempt(turns, texts.task, texts.summary, closed_as_done=True)
            attempt = replace(attempt, workspace=_folder(texts.workspace), is_retry=_is_retry(answered))
        else:
            attempt = replace(cron_attempt(turns), workspace=self.without_transcript(answered).workspace)
            if turns[-1].answer is None and not turns[-1].steps:
                raise NoTranscript("state.db has the prompt, but nothing that the agent did or said", is_lasting=True)
        logged_calls = sum(run.metric("tool_calls") or 0 for run in answered.runs)
        return replace(
            attempt,
            end_reason=text(answered.last.record().get("end_reason")) or "",
            has_all_calls=logged_calls <= len(attempt.calls),
            started=answered.runs[0].at,
            ended=answered.last.ended,
        )

    def without_transcript(self, answered: Answered) -> AttemptTranscript:
        """Return what the log and jobs.json show of an attempt, which is enough to check its files."""
        workdir = answered.job.cron.workdir if answered.job.cron else None
        return AttemptTranscript(
            task="", workspace=_folder(workdir), started=answered.runs[0].at, ended=answered.last.ended
        )

    def _turn(self, run: StoredRun) -> Transcript:
        profile = run.labels.job[0]
        if profile in self._unreadable:
            raise NoTranscript(self._unreadable[profile], is_lasting=False)
        transcript = read_transcript(self._home, run)
        if transcript.missing and transcript.missing.startswith("cannot read"):
            self._unreadable[profile] = transcript.missing
        if transcript.missing:
            raise NoTranscript(transcript.missing, is_lasting=profile not in self._unreadable)
        return transcript

    def _card_texts(self, answered: Answered) -> CardTexts:
        card = answered.job.card
        if card is None:
            return CardTexts("", "", None)
        try:
            path = board_files(self._home.root)[card.board]
            return read_card_texts(path, card.id, answered.booking.id if answered.booking else None)
        except UnreadableStore as error:
            raise NoTranscript(str(error), is_lasting=False) from None


def _is_retry(answered: Answered) -> bool:
    """Say whether another worker had the card before this one."""
    return start(answered.job.attempts[0]) < start(answered.runs[0])


def _folder(path: str | None) -> Path | None:
    if not path or "\0" in path:
        return None
    return Path(os.path.expanduser(path))
