"""Reduce attempts to trials, trials to a task's result, and results to the figures of a report."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from ..outbound.redaction import clip
from . import rates
from .definitions import Task

Json = dict[str, Any]

STATUSES = ("PASS", "FAIL", "FLAKY", "BLOCKED", "DEFERRED", "NOT_RUN")
GRADED = ("PASS", "FAIL", "FLAKY")
_WORST_FIRST = ("FAIL", "BLOCKED", "NOT_RUN", "FLAKY", "PASS")
_KEPT = (
    "attempt",
    "status",
    "detail",
    "error",
    "started_at",
    "ended_at",
    "graders",
    "hard_failures",
    "vector",
    "hashes",
)


def of_attempt(trace: Json, path: str | None) -> Json:
    """What a report keeps of a trace: enough for the export, also if the trace itself is not kept."""
    calls = [
        {
            "tool": call["tool"],
            "arguments": clip(json.dumps(call["arguments"], ensure_ascii=False), 1000),
            "result": clip(call["result"] or "", 1000),
            "ok": call["ok"],
        }
        for call in trace["tool_calls"]
    ]
    return {key: trace[key] for key in _KEPT} | {
        "response": clip(trace["response"], 4000),
        "tool_calls": calls,
        "trace": path,
    }


def of_trial(number: int, attempts: Sequence[Json]) -> Json:
    """FLAKY if the retry passed. A retry that was blocked or never ran leaves the failure standing."""
    statuses = [attempt["status"] for attempt in attempts] or ["NOT_RUN"]
    return {
        "trial": number,
        "status": "FLAKY" if statuses == ["FAIL", "PASS"] else statuses[0],
        "attempts": list(attempts),
    }


def of_task(task: Task, trials: Sequence[Json]) -> Json:
    """A task has the status, and shows the first attempt, of its worst trial."""
    worst = min(trials, key=lambda trial: _WORST_FIRST.index(trial["status"]), default=None)
    shown = worst["attempts"][0] if worst and worst["attempts"] else {}
    graders = shown.get("graders", [])
    judged = next((result for result in graders if result["type"] == "model"), None)
    passes, graded = tally(trials)
    return {
        "task_id": task.id,
        "eval": task.eval,
        "description": task.description,
        "kind": task.kind,
        "holdout": task.holdout,
        "agent": task.agent,
        "status": worst["status"] if worst else "DEFERRED",
        "passed": bool(worst and worst["status"] == "PASS"),
        "detail": shown.get("detail") or task.deferred or "the run was stopped first",
        "error": shown.get("error"),
        "deterministic_scores": {
            result["name"]: {"passed": result["passed"], "detail": result["detail"]}
            for result in graders
            if result["type"] == "mechanical"
        },
        "llm_rubric_present": bool(task.rubric),
        "llm_rubric": judged
        and {
            "passed": judged["passed"],
            "score": judged["score"],
            "reasoning": judged["detail"],
            "judged_by": judged["judged_by"],
        },
        "hard_failures": sorted(
            {name for trial in trials for one in trial["attempts"] for name in one["hard_failures"]}
        ),
        "trace_path": shown.get("trace"),
        "input": task.input,
        "expected": task.expected,
        "task_sha256": task.sha256,
        "passes": passes,
        "graded": graded,
        **rates.of_task(passes, graded),
        "trials": list(trials),
    }


def tally(trials: Iterable[Json]) -> tuple[int, int]:
    """How many trials passed at the first attempt, and how many were graded."""
    statuses = [trial["status"] for trial in trials]
    return statuses.count("PASS"), sum(status in GRADED for status in statuses)


def figures(results: Sequence[Json]) -> Json:
    """Counts are of tasks, rates of trials."""
    counts = Counter(result["status"] for result in results)
    trials = [trial for result in results for trial in result["trials"]]
    passes, graded = tally(trials)
    firsts = [trial["attempts"][0] for trial in trials if trial["attempts"]]
    return {
        "total_tasks": len(results),
        "passed": counts["PASS"],
        "failed": counts["FAIL"] + counts["FLAKY"],
        "pass_rate": passes / graded if graded else None,
        "counts": {status: counts[status] for status in STATUSES},
        "mechanical": _by_type(firsts, "mechanical"),
        "model_judged": _by_type(firsts, "model"),
        **rates.of_suite([(result["passes"], result["graded"]) for result in results]),
    }


def _by_type(attempts: Sequence[Json], kind: str) -> Json:
    verdicts = [{result["passed"] for result in attempt["graders"] if result["type"] == kind} for attempt in attempts]
    counts = Counter(
        "failed" if False in seen else "ungraded" if None in seen else "passed" for seen in verdicts if seen
    )
    return {key: counts[key] for key in ("passed", "failed", "ungraded")}
