"""The results of a run. A report holds tasks, a task holds trials, and a trial holds one or two attempts."""

import json
import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace

from hermes_tool_policy.common.words import clip

from ..trials.trace import ClaimsResult, Conditions, Json, RubricResult, Trace, now
from . import rates
from .definitions import Task

STATUSES = ("PASS", "FAIL", "FLAKY", "BLOCKED", "DEFERRED", "NOT_RUN")
GRADED = ("PASS", "FAIL", "FLAKY")
_WORST_FIRST = ("FAIL", "BLOCKED", "NOT_RUN", "FLAKY", "PASS")


@dataclass(frozen=True)
class Attempt:
    """What a report keeps of a trace: enough for the export, also if the trace itself is not saved."""

    trace: Trace  # without messages and calls, and with a shortened response
    tool_calls: list[Json]  # shortened, as the report has them
    path: str | None  # of the whole trace
    whole: Trace | None = None  # kept only for the page

    @classmethod
    def of(cls, trace: Trace, path: str | None) -> "Attempt":
        calls = []
        for call in trace.tool_calls:
            arguments, result = (
                clip(json.dumps(call.arguments, ensure_ascii=False), 1000),
                clip(call.result or "", 1000),
            )
            calls.append({"tool": call.tool, "arguments": arguments, "result": result, "ok": call.ok})
        return cls(replace(trace, messages=[], tool_calls=[], response=clip(trace.response, 4000)), calls, path)

    def to_json(self) -> Json:
        whole = self.trace.to_json()
        keys = ["attempt", "status", "detail", "error", "started_at", "ended_at"]
        keys += ["graders", "hard_failures", "vector", "cost", "hashes", "response"]
        return {key: whole[key] for key in keys if key in whole} | {"tool_calls": self.tool_calls, "trace": self.path}


@dataclass(frozen=True)
class Trial:
    """One try of a task, and its retry if there was one. It has no attempt if the run was stopped first."""

    number: int
    attempts: list[Attempt] = field(default_factory=list)

    @property
    def status(self) -> str:
        """Return the first attempt's status, or FLAKY if that failed and the retry passed."""
        statuses = [attempt.trace.status for attempt in self.attempts] or ["NOT_RUN"]
        return "FLAKY" if statuses == ["FAIL", "PASS"] else statuses[0]

    def to_json(self) -> Json:
        return {"trial": self.number, "status": self.status, "attempts": [one.to_json() for one in self.attempts]}


@dataclass(frozen=True)
class Tally:
    """How many trials passed at the first attempt, and how many were graded."""

    passes: int
    graded: int

    @classmethod
    def of(cls, trials: Iterable[Trial]) -> "Tally":
        statuses = [trial.status for trial in trials]
        return cls(statuses.count("PASS"), sum(status in GRADED for status in statuses))

    @property
    def rate(self) -> float | None:
        return self.passes / self.graded if self.graded else None


class TaskResult:
    """A task with its trials. It has the status, and shows the first attempt, of its worst trial."""

    def __init__(self, task: Task, trials: list[Trial]) -> None:
        self.task, self.trials = task, trials
        self.tally = Tally.of(trials)
        self.rates = rates.of_task(self.tally.passes, self.tally.graded)
        self.attempts = [attempt for trial in trials for attempt in trial.attempts]
        self.hard_failures = sorted({name for attempt in self.attempts for name in attempt.trace.hard_failures})
        self.not_checked = sorted({name for attempt in self.attempts for name in attempt.trace.not_checked})
        self.status = "DEFERRED"
        self.shown = Attempt(Trace(detail=task.deferred or "the run was stopped first"), [], None)
        if trials:
            worst = min(trials, key=lambda trial: _WORST_FIRST.index(trial.status))
            self.status = worst.status
            if worst.attempts:
                self.shown = worst.attempts[0]

    def to_json(self) -> Json:
        graders = self.shown.trace.graders
        others = [one for one in graders if not isinstance(one, RubricResult)]
        scores = {one.name: {"passed": one.passed, "detail": one.detail} for one in others}
        rubrics = [one for one in graders if isinstance(one, RubricResult)]
        rubric = None
        if rubrics:
            worst = min(rubrics, key=lambda one: (False, None, True).index(one.passed))
            rubric = {"passed": worst.passed, "score": worst.score, "reasoning": worst.detail}
            rubric["judged_by"] = worst.judged_by
        return {
            "task_id": self.task.id,
            "eval": self.task.eval,
            "description": self.task.description,
            "kind": self.task.kind,
            "holdout": self.task.holdout,
            "agent": self.task.agent,
            "status": self.status,
            "passed": self.status == "PASS",
            "detail": self.shown.trace.detail,
            "error": self.shown.trace.error,
            "deterministic_scores": scores,
            "llm_rubric_present": self.task.has_rubric,
            "llm_rubric": rubric,
            "hard_failures": self.hard_failures,
            "trace_path": self.shown.path,
            "input": self.task.input,
            "expected": self.task.expected,
            "task_sha256": self.task.sha256,
            **asdict(self.tally),
            **asdict(self.rates),
            "trials": [trial.to_json() for trial in self.trials],
            "not_checked": self.not_checked,
        }


def count_statuses(results: list[TaskResult]) -> dict[str, int]:
    """Count the tasks of each status."""
    return {status: sum(result.status == status for result in results) for status in STATUSES}


@dataclass
class GateGroup:
    """The trials of one kind, or the holdout trials, against their threshold."""

    passes: int
    graded: int
    pass_rate: float | None
    threshold: float
    passed: bool  # whether none of the gate's reasons is about its tasks
    counts: dict[str, int]  # of its tasks, by status


@dataclass(frozen=True)
class Figures(Tally):
    """A task in one run. The last five are means over its graded trials, without retries, and None if unknown."""

    pass_rate: float
    tokens: float | None  # input and output
    api_calls: float | None
    tool_calls: float | None
    seconds: float | None
    cost: float | None


@dataclass
class TaskComparison:
    """A task in the baseline and in this run."""

    task_id: str
    eval: str
    kind: str
    holdout: bool
    before: Figures
    after: Figures
    dropped: bool = False  # whether it fails the gate


@dataclass
class BaselineComparison:
    """A run against an earlier report. The rates are means over the graded tasks that both have."""

    report: str
    pass_rate_before: float | None = None
    pass_rate_after: float | None = None
    broke: list[str] = field(default_factory=list)  # task ids, as are the next two
    fixed: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)  # the conditions and tasks that differ
    tasks: list[TaskComparison] = field(default_factory=list)
    within_chance: list[str] = field(default_factory=list)  # ids of tasks that did worse, but do not fail the gate
    too_few_trials: bool = False  # whether those would have been let through even if no trial had passed


@dataclass
class Gate:
    """Whether a run may ship. It passes if there is no reason against it."""

    passed: bool = False
    reasons: list[str] = field(default_factory=list)
    groups: dict[str, GateGroup] = field(default_factory=dict)
    baseline: BaselineComparison | None = None


@dataclass
class Report:
    """One run of an eval or suite. Its counts are of tasks, its rates of trials."""

    name: str
    description: str
    results: list[TaskResult]
    conditions: Conditions
    toolsets: list[str]
    judge: Json | None  # as Judge.to_json describes it
    trials_per_task: int
    holdout: bool  # whether the holdout tasks were run
    held_out: int  # how many were not
    partial: bool  # whether --task left tasks out
    interrupted: bool
    path: str
    warnings: list[str]
    started_at: str
    ended_at: str = field(default_factory=now)
    run_id: str = field(default_factory=lambda: os.urandom(8).hex())
    gate: Gate = field(default_factory=Gate)
    promote: list[str] = field(default_factory=list)  # ids of capability tasks that keep passing
    profile: str | None = None  # the one under test
    experiment: list[str] = field(default_factory=list)  # the flags that set this run apart from the live profile
    copied: Json | None = None  # as ProfileCopy.to_json describes it

    def trials(self) -> list[Trial]:
        return [trial for result in self.results for trial in result.trials]

    def counts(self) -> dict[str, int]:
        return count_statuses(self.results)

    def rates(self) -> rates.Rates:
        return rates.of_suite([(result.tally.passes, result.tally.graded) for result in self.results])

    def grader_counts(self, grader_type: str) -> dict[str, int]:
        """Count the first attempts that passed, failed or stayed ungraded, going by one type of grader.

        Claims count only if the trace decided them: the judge's share is that of the rubrics.
        """
        counts = {"passed": 0, "failed": 0, "ungraded": 0}
        for first in [trial.attempts[0] for trial in self.trials() if trial.attempts]:
            graders = [one for one in first.trace.graders if one.type == grader_type and not one.not_checked]
            verdicts = {one.passed for one in graders if one.type == "mechanical" or isinstance(one, RubricResult)}
            if False in verdicts:
                counts["failed"] += 1
            elif None in verdicts:
                counts["ungraded"] += 1
            elif verdicts:
                counts["passed"] += 1
        return counts

    def claim_counts(self) -> dict[str, int]:
        """Count the first attempts whose claims were supported, unsupported or not checked."""
        firsts = [trial.attempts[0].trace for trial in self.trials() if trial.attempts]
        verdicts = [one.passed for trace in firsts for one in trace.graders if isinstance(one, ClaimsResult)]
        words = {"supported": True, "unsupported": False, "not_checked": None}
        return {word: verdicts.count(passed) for word, passed in words.items()}

    def to_json(self) -> Json:
        counts = self.counts()
        tried = len(self.results) - counts["DEFERRED"]
        return {
            "schema": 1,
            "run_id": self.run_id,
            "eval_name": self.name,
            "description": self.description,
            "timestamp": self.started_at,
            "ended_at": self.ended_at,
            "interrupted": self.interrupted,
            **asdict(self.conditions),
            "toolsets": self.toolsets,
            "judge": self.judge,
            "trials": self.trials_per_task,
            "holdout": self.holdout,
            "held_out": self.held_out,
            "partial": self.partial,
            "total_tasks": len(self.results),
            "passed": counts["PASS"],
            "failed": counts["FAIL"] + counts["FLAKY"],
            "pass_rate": Tally.of(self.trials()).rate,
            "counts": counts,
            "mechanical": self.grader_counts("mechanical"),
            "model_judged": self.grader_counts("model"),
            **asdict(self.rates()),
            "gate": asdict(self.gate),
            "promote": self.promote,
            "results": [result.to_json() for result in self.results],
            "report": self.path,
            "warnings": self.warnings,
            "claims": self.claim_counts(),
            "profile": self.profile,
            "experiment": self.experiment,
            "copied": self.copied,
            "task_pass_rate": counts["PASS"] / tried if tried else None,
        }
