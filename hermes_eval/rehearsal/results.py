"""What a rehearsal found: its trials, their pairs, and the figures of each arm."""

from dataclasses import asdict, dataclass, field
from statistics import fmean
from typing import Literal

from ..grading.results import Finding
from ..trials.player import KINDS
from ..trials.trace import Json

Outcome = Literal["won", "lost", "tied", "inconclusive"]  # from the candidate's side
Preference = Literal["current", "candidate", "tie"]


@dataclass
class Trial:
    """One play of a recording by one arm. Its texts are masked."""

    done: bool | None = None  # None if it could not be run or graded; `error` says why
    error: str | None = None
    findings: list[Finding] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)  # entries of `expect`, each with the reason
    answer: str = ""
    calls: list[Json] = field(default_factory=list)  # each with `tool`, `arguments`, `result` and `status`
    call_counts: dict[str, int] = field(default_factory=lambda: dict.fromkeys(KINDS, 0))
    refused: list[str] = field(default_factory=list)
    acted: bool = False  # whether it made a call that would have changed something
    files: dict[str, str] = field(default_factory=dict)  # the text of each file that it wrote
    cost: float | None = None
    tokens: float | None = None
    seconds: float | None = None


@dataclass
class Pair:
    """One recording, played by both arms."""

    run_id: str | None
    started_at: str  # of the real run
    current: Trial
    candidate: Trial
    preferred: Preference | None = None  # by the judge, if both arms got the job done
    preference_reason: str | None = None

    @property
    def outcome(self) -> Outcome:
        """Tell whether the candidate got the job done where the current arm did not, or the reverse."""
        if self.why_inconclusive:
            return "inconclusive"
        if self.candidate.done == self.current.done:
            return "tied"
        if self.candidate.done:
            return "won"
        return "lost"

    @property
    def why_inconclusive(self) -> str | None:
        """Say why this pair shows nothing, or return None. An arm may have failed only because a call was not run."""
        for name, trial in (("the current arm", self.current), ("the candidate", self.candidate)):
            if trial.done is None:
                return f"{name} could not be tried: {trial.error}"
            if not trial.done and trial.call_counts["refused"]:
                return f"{name} was not done after a call that was not run: {', '.join(trial.refused[:3])}"
        return None

    @property
    def has_error(self) -> bool:
        """Tell whether an arm could not be tried, as when its provider was down."""
        return self.current.done is None or self.candidate.done is None

    @property
    def both_done(self) -> bool:
        """Tell whether both arms got the job done."""
        return bool(self.current.done and self.candidate.done)

    @property
    def is_same_work(self) -> bool:
        """Tell whether the costs of the arms can be compared. Work that was skipped or not run is no saving."""
        current, candidate = self.current, self.candidate
        return self.both_done and current.acted == candidate.acted and current.refused == candidate.refused

    def to_json(self) -> Json:
        return asdict(self) | {"outcome": self.outcome, "why_inconclusive": self.why_inconclusive}


@dataclass(frozen=True)
class ArmFigures:
    """The trials of one arm, summed up. Cost, tokens and seconds are those of a mean trial."""

    trials: int
    done: int
    calls: dict[str, int]
    cost: float | None
    tokens: float | None
    seconds: float | None

    @classmethod
    def of(cls, trials: list[Trial]) -> "ArmFigures":
        """Sum up the trials that could be run."""
        ran = [trial for trial in trials if trial.done is not None]
        return cls(
            trials=len(ran),
            done=sum(bool(trial.done) for trial in ran),
            calls={kind: sum(trial.call_counts[kind] for trial in ran) for kind in KINDS},
            cost=_mean([trial.cost for trial in ran]),
            tokens=_mean([trial.tokens for trial in ran]),
            seconds=_mean([trial.seconds for trial in ran]),
        )


def _mean(values: list[float | None]) -> float | None:
    """Return the mean, or None unless every value is known."""
    known = [value for value in values if value is not None]
    if not known or len(known) < len(values):
        return None
    return round(fmean(known), 9)
