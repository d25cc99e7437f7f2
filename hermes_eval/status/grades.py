"""Give each attempt its grade, stored or made on the spot, and fail the attempts that have a finding."""

from bisect import bisect_left
from dataclasses import dataclass, replace
from typing import NamedTuple

from hermes_tool_policy.common.homes import Home

from ..config import Config
from ..grading.attempt import AttemptTranscript, Outline
from ..grading.grade import HISTORY_LENGTH, Grade, grade_attempt
from ..grading.results import Check
from ..scoring.settings import Expect
from ..store import StoredRun
from ..store.archive import Archive
from ..store.facts import Fact
from ..store.recent import EARLIER
from ..store.run import ENDED_BADLY
from ..store.selection import start
from ..store.times import DAY, HOUR, WEEK
from .attempts import overruled
from .job import Job, key_of
from .transcripts import Answered, NoTranscript, TranscriptReader, answered_attempts

GRADING = "grading"  # the type of the fact
FRESH_S = 2 * DAY  # an older attempt is not put to the judge or to a user's command, so a first pass stays cheap
SETTLED_S = HOUR  # a transcript that is still missing this long after its attempt will not come
MOST_LOOKED_BACK = 5 * HISTORY_LENGTH  # attempts among which a job's good ones are sought


class Reach(NamedTuple):
    """Which of the attempts without a stored grade are graded: each cron job's latest, and the latest of all cards."""

    latest: int  # however old they are
    recent_s: float
    most_recent: int  # of those within `recent_s`


QUESTION = Reach(EARLIER, DAY + HOUR, 300)
PASS = Reach(500, WEEK, 20_000)


@dataclass
class NewGrade:
    """A grade that is not stored yet."""

    answered: Answered
    attempt: AttemptTranscript  # without its calls, unless the judge may want them
    grade: Grade

    def to_fact(self) -> Fact:
        """Return the line that keeps this grade."""
        run = self.answered.last
        kinds = dict.fromkeys(check.kind for check in self.grade.checks if check.outcome == "failed")
        failure = " ".join(kinds) or None
        return Fact(
            GRADING, str(run.run_id), key_of(run.labels, run.card_id), start(run), self.grade.to_json(), failure
        )


class Grades:
    """The grades of one question's attempts. No user's command is run here, and no judge is asked."""

    def __init__(self, archive: Archive, home: Home, config: Config, why_not_read: str | None, now: float) -> None:
        self._archive, self._config, self._why_not_read, self._now = archive, config, why_not_read, now
        self._reader = TranscriptReader(home)
        self._known: dict[str | None, Grade] = {}  # by run id
        self.new: list[NewGrade] = []

    def expect_of(self, job: Job, run: StoredRun) -> Expect:
        """Return the `expect` of an attempt. A cron job goes by its latest name, and a card by each worker's type."""
        agent_type = run.labels.job[1] if job.card_id else job.agent_type
        return self._config.settings.rule_for(agent_type).expect

    def grade_new(self, cron_jobs: list[Job], cards: list[Job], reach: Reach, end: float) -> None:
        """Grade the attempts within reach that have no stored grade."""
        wanted = []
        for job in cron_jobs:
            wanted += answered_attempts(job, _within(reach, job.attempts, end))
        latest_runs = {job.attempts[-1]: job for job in cards if job.attempts}
        for run in _within(reach, sorted(latest_runs, key=start), end):
            wanted += answered_attempts(latest_runs[run], latest_runs[run].attempts)
        stored = self._archive.stored_ids(GRADING, [str(answered.last.run_id) for answered in wanted])
        for answered in wanted:
            if answered.last.run_id not in stored and answered.last.labels.store == self._archive.own_store:
                self._grade(answered)

    def apply(self, jobs: list[Job]) -> None:
        """Put a failed copy in the place of each attempt of these jobs that has a finding under today's config."""
        starts = [start(run) for job in jobs for run in job.attempts[:1] + job.attempts[-1:]]
        if not starts:
            return
        self._remember(self._archive.failed_facts(GRADING, min(starts) - 2 * DAY, max(starts) + 2 * DAY))  # any zone
        rules = self._config.settings.agent_types
        by_outline = {rule.name for rule in rules if _goes_by_outline(rule.expect)}
        for job in jobs:
            if job.agent_type in by_outline:
                self._load(job.attempts)
        if not self._known:
            return
        for job in jobs:
            for index, run in enumerate(job.attempts):
                if run.run_id in self._known:
                    job.attempts[index] = self._with_findings(job, run)

    def checks_of(self, job: Job, run: StoredRun) -> list[Check]:
        """List what was checked of one run, and how each check came out."""
        self._load([run])
        grade = self._known.get(run.run_id) or Grade.without_transcript(self._why_ungraded(job, run))
        checks = grade.checks_under(self.expect_of(job, run))
        if self._config.judge and all(check.kind != "judged_undone" for check in checks):
            checks.append(Check("judged_undone", "judged_undone", "not_checked", "it was not put to the judge"))
        return checks

    def why_unchecked(self, runs: list[StoredRun]) -> list[str]:
        """Say, for each of these runs whose answer could not be checked, why that is."""
        self._load(runs)
        reasons = []
        for run in runs:
            grade = self._known.get(run.run_id)
            if grade and grade.outline is None:
                reasons.append(grade.checks[0].detail)
        return reasons

    def _why_ungraded(self, job: Job, run: StoredRun) -> str:
        if self._why_not_read:
            return self._why_not_read
        first, last = (bisect_left(job.attempts, start(run) + shift, key=start) for shift in (-DAY, DAY))
        for answered in answered_attempts(job, job.attempts[first:last]):
            if answered.last.run_id == run.run_id:
                return "it is from before `hermes-eval grade` kept grades, or from another host"
            if run.run_id in [turn.run_id for turn in answered.runs]:
                return f"the attempt's grade is with its last turn, {answered.last.run_id}"
        if job.card_id:
            return "its worker did not hand the card in"
        return "the run did not end with an answer"

    def _grade(self, answered: Answered) -> None:
        job, run = answered.job, answered.last
        expect = self.expect_of(job, run)
        age_s = self._now - (run.ended or 0)
        try:
            if self._why_not_read:
                raise NoTranscript(self._why_not_read, is_lasting=False)
            attempt = self._reader.read(answered)
        except NoTranscript as missing:
            grade = self._known[run.run_id] = Grade.without_transcript(str(missing))
            has_no_store = self._why_not_read or str(missing).endswith("no such file")
            if (missing.is_lasting and age_s > SETTLED_S) or (expect.files_updated and has_no_store):
                self.new.append(NewGrade(answered, self._reader.without_transcript(answered), grade))
            return
        grade = self._known[run.run_id] = grade_attempt(attempt, expect, *self._history(job, run, expect))
        if not self._config.judge or age_s > FRESH_S:
            attempt = replace(attempt, calls=(), notices=(), task_data="")
        self.new.append(NewGrade(answered, attempt, grade))

    def _history(self, job: Job, run: StoredRun, expect: Expect) -> tuple[list[Outline], Outline | None]:
        """Return the outlines of a job's good attempts before a run, and of the last one that delivered an answer."""
        position = bisect_left(job.attempts, start(run), key=start)
        earlier = job.attempts[max(0, position - MOST_LOOKED_BACK) : position]
        self._load(earlier)
        good: list[Outline] = []
        last = None
        for other in reversed(earlier):
            grade = self._known.get(other.run_id)
            if grade is None or grade.outline is None:
                continue
            if last is None and not grade.outline.silent:
                last = grade.outline
            if other.labels.result != ENDED_BADLY and not grade.findings_under(expect):
                good.insert(0, grade.outline)
            if last and len(good) >= HISTORY_LENGTH:
                break
        return good, last

    def _with_findings(self, job: Job, run: StoredRun) -> StoredRun:
        """Return a run as failed by its first finding. One that had failed already keeps its own cause.

        That does not hold for a card that was handed in, where a bad ending after the handing in counts for nothing.
        """
        findings = self._known[run.run_id].findings_under(self.expect_of(job, run))
        has_own_cause = run.labels.result == ENDED_BADLY and (not job.card_id or getattr(run, "cause", None))
        if not findings or has_own_cause:
            return run
        return overruled(run, findings[0].kind, findings[0].evidence)

    def _load(self, runs: list[StoredRun]) -> None:
        wanted = [run.run_id for run in runs if run.run_id and run.run_id not in self._known]
        if wanted:
            self._remember(list(self._archive.facts_by_id(GRADING, wanted).values()))

    def _remember(self, facts: list[Fact]) -> None:
        """Read stored grades. With `hermes_stores: false`, those that came from a transcript are left out."""
        for fact in facts:
            try:
                grade = Grade.from_json(fact.details)
            except (LookupError, TypeError, AttributeError):
                grade = Grade.without_transcript("its stored grade is damaged")
            if self._config.hermes_stores or grade.outline is None:
                self._known.setdefault(fact.id, grade)


def _within(reach: Reach, runs: list[StoredRun], end: float) -> list[StoredRun]:
    """Return the last of some ordered runs, as far as a reach goes."""
    recent = len(runs) - bisect_left(runs, end - reach.recent_s, key=start)
    return runs[-max(reach.latest, min(recent, reach.most_recent)) :]


def _goes_by_outline(expect: Expect) -> bool:
    """Say whether an `expect` can fail an attempt whose stored grade has no failed check."""
    return bool(expect.tools or expect.min_tool_calls or expect.must_report or expect.differs_from_last)
