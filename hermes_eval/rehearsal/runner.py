"""Play every recording to both arms, and end with a report whatever happens on the way."""

import contextlib
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

from hermes_tool_policy.common.masking import mask

from .. import words
from ..grading.chat import JudgeError
from ..grading.expect import entry_name
from ..grading.judge import JOB_DONE_RUBRIC, Judge
from ..grading.results import Check
from ..store.times import iso
from ..suites.graders.base import call_with_limit
from ..trials.processes import Stopped
from .arms import Arm
from .recordings import RecordedJob, Recording
from .results import Pair, Preference
from .trial import Played, play

GIVE_UP_AFTER = 2  # pairs that could not be tried, if no pair could
_PREFERENCES: dict[str, Preference] = {"first": "current", "second": "candidate", "tie": "tie"}


@dataclass
class Runner:
    """One rehearsal. It tells its progress through `tell`. Setting `stop` ends it early."""

    recorded: RecordedJob
    arms: tuple[Arm, Arm]
    judge: Judge | None
    allowed_commands: tuple[str, ...]
    tell: Callable[[str], None]
    stop: threading.Event = field(default_factory=threading.Event)
    warnings: list[str] = field(default_factory=list)
    _finished: list[Pair] = field(default_factory=list)
    _trials_done: int = 0
    _lock: threading.Lock = field(default_factory=threading.Lock)  # guards `_trials_done`

    def run(self, jobs: int) -> list[Pair]:
        """Return the pairs that were finished, in the order of their runs. `jobs` trials run at a time."""
        recordings = self.recorded.recordings
        with ThreadPoolExecutor(jobs) as pool:
            try:
                pairs = list(pool.map(self._run_pair, range(len(recordings)), recordings))
            except BaseException:
                self.stop.set()
                raise
        return [pair for pair in pairs if pair]

    def _run_pair(self, index: int, recording: Recording) -> Pair | None:
        if len(self._finished) >= GIVE_UP_AFTER and all(pair.has_error for pair in self._finished):
            return None
        order = list(self.arms)
        if index % 2:  # the second to ask a provider may find its prompt in the cache
            order.reverse()
        try:
            played = {arm.name: self._run_trial(recording, arm) for arm in order}
            current, candidate = (played[arm.name] for arm in self.arms)
            pair = Pair(recording.run.run_id, iso(recording.run.at) or "", current.trial, candidate.trial)
            self._add_preference(pair, current, candidate)
        except Stopped:
            return None
        self._finished.append(pair)
        return pair

    def _run_trial(self, recording: Recording, arm: Arm) -> Played:
        began = time.monotonic()
        played = play(self.recorded, recording, arm, self.allowed_commands, self.stop)
        self.warnings += played.warnings
        trial, expect = played.trial, self.recorded.expect
        news = f"could not be tried: {trial.error}"
        if played.grade:
            self._add_judgement(played)
            trial.findings += played.grade.findings_under(expect)
            trial.done = not trial.findings
            for check in played.grade.checks_under(expect):
                if check.kind == "expectation" and check.outcome == "not_checked":
                    trial.not_checked.append(f"{check.name} ({check.detail})")
            news = "done"
            if trial.findings:
                news = f"not done ({trial.findings[0].kind})"
        with self._lock, contextlib.suppress(OSError):  # the terminal may be gone
            self._trials_done += 1
            count = f"[{self._trials_done}/{2 * len(self.recorded.recordings)}]"
            took = words.span(time.monotonic() - began)
            self.tell(f"{count} run {(recording.run.run_id or '')[:8]}, {arm.name}: {news}, in {took}")
        return played

    def _add_judgement(self, played: Played) -> None:
        """Ask the judge whether the job was done, and whether the job's rubric was met."""
        judge, attempt, grade = self.judge, played.attempt, played.grade
        if not (judge and attempt and grade):
            return
        questions = [("judged_undone", "judged_undone", JOB_DONE_RUBRIC)]
        own_rubric = self.recorded.expect.rubric
        if own_rubric:
            questions.append(("expectation", entry_name("rubric", own_rubric), own_rubric))
        for kind, name, rubric in questions:
            try:
                verdict = call_with_limit(partial(judge.verdict, rubric, attempt), math.inf, self.stop)
            except JudgeError as error:
                verdict = (None, str(error))
                self.warnings.append(mask(f"the judge gave no grade: {error}"))
            grade.checks.append(Check.of(kind, name, verdict))

    def _add_preference(self, pair: Pair, current: Played, candidate: Played) -> None:
        """Ask the judge which answer is better, if both arms got the job done."""
        judge, first, second = self.judge, current.attempt, candidate.attempt
        if not (judge and first and second and pair.both_done):
            return
        try:
            preference, reason = call_with_limit(lambda: judge.compare(first, second), math.inf, self.stop)
            pair.preferred, pair.preference_reason = _PREFERENCES[preference], mask(reason)
        except JudgeError as error:
            self.warnings.append(mask(f"the judge compared no answers: {error}"))
