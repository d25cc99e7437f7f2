"""Decide whether a run may ship: pass rates against their thresholds, and tasks against a baseline."""

from collections.abc import Mapping
from statistics import fmean

from .baseline import Baseline, compare
from .results import BaselineComparison, Gate, GateGroup, Report, Tally, TaskComparison, TaskResult, count_statuses

_ROUNDING = 1e-9
_UNGRADED = ("BLOCKED", "NOT_RUN")


def decide(report: Report, thresholds: Mapping[str, float], baseline: Baseline | None) -> Gate:
    """Decide whether a run passes. `thresholds` has the lowest pass rate for each kind of task, and for "holdout"."""
    gate = Gate()
    for name, threshold in thresholds.items():
        members = [result for result in report.results if result.task.gate_group == name]
        if any(result.trials for result in members):
            gate.groups[name] = _group(name, members, threshold, gate.reasons)
    for status in _UNGRADED:
        ids = [result.task.id for result in report.results if any(trial.status == status for trial in result.trials)]
        if ids:
            gate.reasons.append(f"{status}: {', '.join(ids)}")
    if not gate.groups:
        gate.reasons.append("there was no task to run")
    elif report.holdout and "holdout" not in gate.groups:
        gate.reasons.append("--holdout was given, but there was no holdout task to run")
    if baseline:
        gate.baseline = compare(report, baseline)
        gate.reasons += _judge_drops(gate.baseline)
        for task in gate.baseline.tasks:
            if task.dropped:
                gate.groups["holdout" if task.holdout else task.kind].passed = False
    gate.passed = not gate.reasons
    return gate


def _group(name: str, results: list[TaskResult], threshold: float, reasons: list[str]) -> GateGroup:
    """Measure a group of tasks against its threshold, and add a line to `reasons` if it falls short."""
    trials = [trial for result in results for trial in result.trials]
    tally = Tally.of(trials)
    passed = not any(trial.status in _UNGRADED for trial in trials)
    if tally.rate is not None and tally.rate < threshold - _ROUNDING:
        passed = False
        share = f"{tally.passes} of {tally.graded} trials passed ({tally.rate:.1%})"
        reasons.append(f"{name}: {share}, and {threshold * 100:g}% must")
    return GateGroup(tally.passes, tally.graded, tally.rate, threshold, passed, count_statuses(results))


def _judge_drops(compared: BaselineComparison) -> list[str]:
    """Mark the tasks whose drop from the baseline fails the gate, and return the reasons."""
    from . import chance  # a run without a baseline needs no statistics

    if not compared.tasks:
        return ["no graded task is also in the baseline"]
    strict = [task for task in compared.tasks if task.kind == "regression"]
    noisy = [task for task in compared.tasks if task.kind != "regression"]
    reasons = []

    broke = [task for task in strict if task.before.pass_rate == 1 > task.after.pass_rate]
    if broke:
        reasons.append(f"passed in the baseline and no longer: {_mark_dropped(broke)}")
    if sum(task.before.pass_rate - task.after.pass_rate for task in strict) > _ROUNDING:
        reasons.append(f"the pass rate dropped {_from_to(strict)}: {_mark_dropped(_worse(strict))}")

    pairs: list[chance.Pair] = [(task.before, task.after) for task in noisy]
    if chance.dropped_together(pairs):
        reasons.append(f"the pass rate dropped {_from_to(noisy)}, beyond chance: {_mark_dropped(_worse(noisy))}")
    else:
        for task, dropped in zip(noisy, chance.dropped_alone(pairs), strict=True):
            if dropped:
                reasons.append(f"the pass rate dropped {_from_to([task])}, beyond chance: {_mark_dropped([task])}")
    compared.within_chance = [task.task_id for task in _worse(noisy) if not task.dropped]
    compared.too_few_trials = bool(compared.within_chance) and not chance.could_show_a_drop(pairs)
    return reasons


def _worse(tasks: list[TaskComparison]) -> list[TaskComparison]:
    return [task for task in tasks if task.after.pass_rate < task.before.pass_rate]


def _mark_dropped(tasks: list[TaskComparison]) -> str:
    """Mark the tasks, and return their ids for a reason."""
    for task in tasks:
        task.dropped = True
    return ", ".join(task.task_id for task in tasks)


def _from_to(tasks: list[TaskComparison]) -> str:
    before, after = fmean(task.before.pass_rate for task in tasks), fmean(task.after.pass_rate for task in tasks)
    return f"from the baseline's {before:.1%} to {after:.1%}"
