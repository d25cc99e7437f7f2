"""Put new attempts to the judge within `max_per_day`, and keep its count and its trouble in `judge-state.json`."""

import time
from dataclasses import asdict, dataclass
from datetime import date

import orjson

from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.files import write_atomic
from hermes_tool_policy.common.homes import Home

from ..config import JudgeSettings
from ..grading.attempt import AttemptTranscript
from ..grading.chat import JudgeDownError, JudgeError
from ..grading.expect import entry_name
from ..grading.judge import JOB_DONE_RUBRIC, Calibration, Judge
from ..grading.results import LONGEST_DETAIL, Check, Verdict, one_line
from ..outbound.http import shown
from ..scoring.settings import Expect
from .grades import FRESH_S

FILE = "judge-state.json"
LONGEST_PASS_S = 600  # a slow judge may hold up the alerts of one pass for about this long


@dataclass
class JudgeState:
    """What one pass of `grade` must know of the earlier ones."""

    judge: str = ""  # names the judge that `trusted` and `trouble` are about
    day: str = ""
    requests: int = 0  # on that day, apart from the test with the known-bad sample
    trusted: bool = False  # whether it failed that sample on that day
    trouble: str | None = None  # why it gave no grade when it was last asked
    trouble_since: float = 0


def read_judge_state(home: Home, settings: JudgeSettings, now: float) -> JudgeState:
    """Read the state as it holds today for this judge. A missing or damaged file starts it afresh."""
    name = f"{settings.model or ''} {settings.profile or shown(str(settings.url))}".strip()
    state = JudgeState(name, date.fromtimestamp(now).isoformat())
    try:
        saved = orjson.loads((home.eval_dir / FILE).read_bytes())
        if saved["day"] == state.day:
            state.requests = int(saved["requests"])
            state.trusted = saved["judge"] == name and saved["trusted"] is True
        if saved["judge"] == name and saved["trouble"]:
            state.trouble, state.trouble_since = str(saved["trouble"]), float(saved["trouble_since"])
    except (OSError, ValueError, LookupError, TypeError):
        pass
    return state


class Judging:
    """The judge's part in one pass of `grade`, whose lock also guards the state."""

    def __init__(self, home: Home, settings: JudgeSettings | None, now: float) -> None:
        self._home, self._settings, self._now = home, settings, now
        self._state = read_judge_state(home, settings, now) if settings else JudgeState()
        self._judge: Judge | None = None
        self._given_up: str | None = None  # why no further attempt of this pass is put to it
        self._deadline = time.monotonic() + LONGEST_PASS_S

    def checks(self, attempt: AttemptTranscript, expect: Expect) -> list[Check]:
        """Ask whether an attempt meets its job's rubric, if it has one, and whether the job was done."""
        checks = []
        if expect.rubric:
            verdict: Verdict = (None, "the answer is [SILENT]")
            if attempt.silenced_text is None:
                verdict = self._verdict(expect.rubric, attempt)
            checks.append(Check.of("expectation", entry_name("rubric", expect.rubric), verdict))
        if self._settings and "judged_undone" not in expect.ignore:
            checks.append(Check.of("judged_undone", "judged_undone", self._verdict(JOB_DONE_RUBRIC, attempt)))
        return checks

    def _verdict(self, rubric: str, attempt: AttemptTranscript) -> Verdict:
        if self._settings is None:
            return None, "config.yaml names no `judge`"
        if not attempt.full_answer.strip():
            return None, "the attempt ended without an answer"
        if (attempt.ended or self._now) < self._now - FRESH_S:
            return None, "the attempt was over two days old when it was first graded"
        if self._state.requests >= self._settings.max_per_day:
            return None, f"the judge had reached its max_per_day of {self._settings.max_per_day}"
        if time.monotonic() > self._deadline:
            return None, f"the judge had used up the {LONGEST_PASS_S // 60} minutes that one pass gives it"
        if self._given_up:
            return None, self._given_up
        self._state.requests += 1
        self._save()  # first, so that a request counts even if the pass is killed
        verdict = self._ask(self._settings, rubric, attempt)
        self._save()
        return verdict

    def _ask(self, settings: JudgeSettings, rubric: str, attempt: AttemptTranscript) -> Verdict:
        """Ask the judge, and note in the state how that went."""
        from ..trials.profile_judge import make_judge  # slow to import, and most passes ask no judge

        state = self._state
        try:
            self._judge = self._judge or make_judge(self._home, settings)
            if state.trusted and not self._judge.calibration:
                self._judge.calibration = Calibration(True, None, "it failed a known-bad transcript earlier today")
            verdict = self._judge.verdict(rubric, attempt)
        except (JudgeError, Error, OSError) as error:
            if not state.trouble:
                state.trouble_since = self._now
            state.trouble, state.trusted = one_line(str(error), LONGEST_DETAIL), False
            passed_its_test = self._judge and self._judge.calibration and self._judge.calibration.trusted
            if isinstance(error, JudgeDownError) or not passed_its_test:
                self._given_up = state.trouble
            return None, state.trouble
        state.trouble, state.trusted = None, True
        return verdict

    def _save(self) -> None:
        write_atomic(self._home.eval_dir / FILE, orjson.dumps({"schema": 1, **asdict(self._state)}))
