"""Gather why a suite's gate failed, for the gate's sheet."""

from dataclasses import dataclass
from typing import NamedTuple

from hermes_tool_policy.common.masking import mask

from ..status.gates import read_gates
from ..status.problems import Subject
from ..status.snapshot import Snapshot
from ..store.run import mapping, mappings, number, text, texts
from ..store.suites import SuiteResult, read_report
from ..words import percent


class FailedTask(NamedTuple):
    """A task that did not pass, with what the graders said of its first such trial."""

    id: str
    broke: bool  # whether it had passed in the baseline
    graders: tuple[str, ...]
    detail: str
    trace: str | None  # the file that `transcript` takes


@dataclass
class FailedGate:
    """The latest failed run of a gate that no later run has mended."""

    subject: Subject
    at: float
    reasons: list[str]
    tasks: list[FailedTask]


def failed_gates(snapshot: Snapshot) -> list[FailedGate]:
    """Return each gate that stands failed, also one that is no problem because it was run by hand."""
    failed = []
    for gate in read_gates(snapshot.selection, snapshot.end):
        for result in gate.failures()[-1:]:
            verdict = mapping(read_report(result.line, snapshot.selection.home).get("gate"))
            reasons = list(texts(verdict.get("reasons"))) or _missed_thresholds(result)
            broke = texts(mapping(verdict.get("baseline")).get("broke"))
            failed.append(FailedGate(gate.subject, result.at, list(map(mask, reasons)), _failed_tasks(result, broke)))
    return failed


def _missed_thresholds(result: SuiteResult) -> list[str]:
    """Word the pass rates that fell short, for a run whose report is gone."""
    reasons = []
    for name, stored in mapping(result.line.get("groups")).items():
        rate, threshold = number(mapping(stored).get("pass_rate")), number(mapping(stored).get("threshold"))
        if rate is not None and threshold is not None and rate < threshold:
            reasons.append(f"{name}: {percent(rate)} passed, and {percent(threshold)} must")
    return reasons


def _failed_tasks(result: SuiteResult, broke: tuple[str, ...]) -> list[FailedTask]:
    tasks: dict[str, FailedTask] = {}
    for trial in mappings(result.line.get("failures")):
        task_id, detail = text(trial.get("task_id")) or "?", mask(text(trial.get("detail")) or "")
        task = FailedTask(task_id, task_id in broke, texts(trial.get("graders")), detail, text(trial.get("trace")))
        tasks.setdefault(task_id, task)
    return sorted(tasks.values(), key=lambda task: not task.broke)
