"""Decide whether a run may ship: pass rates against their thresholds, and tasks against a baseline."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from hermes_tool_policy.common.errors import Error

from .evidence import read_report
from .results import GRADED, STATUSES, BaselineComparison, Gate, GateGroup, Report, Tally, TaskResult
from .trace import Json

THRESHOLDS = {"regression": 0.95, "holdout": 0.9, "capability": 0.0, "stress": 0.0}
_ROUNDING = 1e-9

TaskKey = tuple[str, str]  # the eval, which is empty if the report names none, and the task's id


@dataclass(frozen=True)
class Baseline:
    """What a gate needs of an earlier report."""

    path: Path
    pass_rates: dict[TaskKey, float]  # of the graded tasks
    task_hashes: dict[TaskKey, object]
    conditions: dict[str, object]


def read_baseline(path: Path) -> Baseline:
    """Read a report, which may be written by hand: a result needs only `task_id`, and `status` or `passed`."""
    report = read_report(path)
    baseline = Baseline(path, {}, {}, _conditions(report))
    for result in report["results"]:
        key = (str(result.get("eval") or ""), str(result["task_id"]).strip())
        baseline.task_hashes[key] = result.get("task_sha256")
        status = str(result.get("status") or "").strip().upper()
        if not status and isinstance(result.get("passed"), bool):
            status = "PASS" if result["passed"] else "FAIL"
        if status not in STATUSES:
            raise Error(f"{path}: {result['task_id']}: expected `passed`, or a `status` of {', '.join(STATUSES)}")
        passes, graded = result.get("passes"), result.get("graded")
        if type(passes) is int and type(graded) is int and graded > 0:
            baseline.pass_rates[key] = passes / graded
        elif status in GRADED:
            baseline.pass_rates[key] = float(status == "PASS")
    if not baseline.pass_rates:
        raise Error(f"{path}: no task in this report was graded, so it is no baseline")
    return baseline


def _conditions(report: Json) -> dict[str, object]:
    """The keys of a report that say what was under test. One that it lacks is None."""
    conditions = {key: report.get(key) for key in ("provider", "model", "hermes_version", "isolation", "toolsets")}
    if isinstance(report.get("hashes"), dict):
        conditions.update(report["hashes"])
    return conditions


def decide(report: Report, thresholds: Mapping[str, float], baseline: Baseline | None) -> Gate:
    """The gate of a run. `thresholds` has the least pass rate of each kind of task, and of "holdout"."""
    gate = Gate()
    results = [result for result in report.results if result.status != "DEFERRED"]
    for group, threshold in thresholds.items():
        trials = [trial for result in results if result.task.gate_group == group for trial in result.trials]
        tally = Tally.of(trials)
        if trials:
            gate.groups[group] = GateGroup(tally.passes, tally.graded, tally.rate, threshold)
        if tally.rate is not None and tally.rate < threshold - _ROUNDING:
            passed = f"{tally.passes} of {tally.graded} trials passed ({tally.rate:.1%})"
            gate.reasons.append(f"{group}: {passed}, and {threshold * 100:g}% must")
    for status in ("BLOCKED", "NOT_RUN"):
        ids = [result.task.id for result in results if any(trial.status == status for trial in result.trials)]
        if ids:
            gate.reasons.append(f"{status}: {', '.join(ids)}")
    if not results:
        gate.reasons.append("there was no task to run")
    elif report.holdout and "holdout" not in gate.groups:
        gate.reasons.append("--holdout was given, but there was no holdout task to run")
    if baseline:
        gate.baseline = _compare(results, baseline, gate.reasons)
        gate.baseline.changed = _changes(report, baseline)
    gate.passed = not gate.reasons
    return gate


def _compare(results: list[TaskResult], baseline: Baseline, reasons: list[str]) -> BaselineComparison:
    """Set each task's pass rate against the baseline's. What fails the gate is added to `reasons`."""
    compared = BaselineComparison(str(baseline.path.absolute()))
    unmatched = dict(baseline.pass_rates)
    pairs: list[tuple[str, float, float]] = []  # id, rate before, rate after
    for result in results:
        key = (result.task.eval, result.task.id)
        before = unmatched.pop(key if key in unmatched else ("", result.task.id), None)
        if before is not None and result.tally.rate is not None:
            pairs.append((result.task.id, before, result.tally.rate))
    compared.missing = [task_id for _, task_id in unmatched]
    if not pairs:
        reasons.append("no graded task is also in the baseline")
        return compared
    compared.broke = [task_id for task_id, before, after in pairs if before == 1 and after < 1]
    compared.fixed = [task_id for task_id, before, after in pairs if before < 1 and after == 1]
    compared.pass_rate_before = mean_before = sum(before for _, before, _ in pairs) / len(pairs)
    compared.pass_rate_after = mean_after = sum(after for _, _, after in pairs) / len(pairs)
    if compared.broke:
        reasons.append(f"passed in the baseline and no longer: {', '.join(compared.broke)}")
    if mean_after < mean_before - _ROUNDING:
        worse = ", ".join(task_id for task_id, before, after in pairs if after < before)
        reasons.append(f"the pass rate dropped from the baseline's {mean_before:.1%} to {mean_after:.1%}: {worse}")
    return compared


def _changes(report: Report, baseline: Baseline) -> list[str]:
    """The names of the conditions and tasks that both runs state, and state differently."""
    changed = []
    for name, value in _conditions(vars(report.conditions) | {"toolsets": report.toolsets}).items():
        if value is not None and baseline.conditions.get(name) not in (None, value):
            changed.append(name)
    for task in [result.task for result in report.results]:
        if baseline.task_hashes.get((task.eval, task.id)) not in (None, task.sha256):
            changed.append(f"task {task.id}")
    return changed
