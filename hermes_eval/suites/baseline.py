"""Read an earlier report, and set a run beside it task by task."""

from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from hermes_tool_policy.common.errors import Error

from ..store.run import mapping, mappings, moment, number, spelt_number, texts
from ..trials.trace import Json
from .evidence import read_report
from .results import GRADED, STATUSES, BaselineComparison, Figures, Report, TaskComparison

MAX_TRIALS = 10_000  # of one task

TaskKey = tuple[str, str]  # the eval, which is empty if the report names none, and the task's id


@dataclass(frozen=True)
class Baseline:
    """What a gate needs of an earlier report."""

    path: Path
    figures: dict[TaskKey, Figures]  # of the graded tasks
    task_hashes: dict[TaskKey, object]
    conditions: dict[str, object]
    hard_failures: dict[TaskKey, tuple[str, ...]]  # the names of graders


def read_baseline(path: Path) -> Baseline:
    """Read a report, which may be written by hand: a result needs only `task_id`, and `status` or `passed`."""
    report = read_report(path)
    baseline = Baseline(path, {}, {}, _conditions(report), {})
    for result in report["results"]:
        key = (str(result.get("eval") or ""), str(result["task_id"]).strip())
        baseline.task_hashes[key] = result.get("task_sha256")
        baseline.hard_failures[key] = texts(result.get("hard_failures"))
        status = str(result.get("status") or "").strip().upper()
        if not status and isinstance(result.get("passed"), bool):
            status = "PASS" if result["passed"] else "FAIL"
        if status not in STATUSES:
            raise Error(f"{path}: {result['task_id']}: expected `passed`, or a `status` of {', '.join(STATUSES)}")
        trials = [trial for trial in mappings(result.get("trials")) if trial.get("status") in GRADED]
        attempts = [first for trial in trials for first in mappings(trial.get("attempts"))[:1]]
        if result.get("passes") is not None and result.get("graded"):
            passes, graded = spelt_number(result.get("passes")), spelt_number(result["graded"])
            if passes is None or graded is None or passes % 1 or graded % 1 or not passes <= graded <= MAX_TRIALS:
                raise Error(f"{path}: {result['task_id']}: expected counts, with `passes` <= `graded` <= {MAX_TRIALS}")
            if graded:
                baseline.figures[key] = _figures(int(passes), int(graded), attempts)
        elif status in GRADED:
            baseline.figures[key] = _figures(int(status == "PASS"), 1, attempts)
    if not baseline.figures:
        raise Error(f"{path}: no task in this report was graded, so it is no baseline")
    return baseline


def compare(report: Report, baseline: Baseline) -> BaselineComparison:
    """Set the graded tasks that both runs have side by side, and list what else differs. This decides nothing."""
    compared = BaselineComparison(str(baseline.path.absolute()), changed=_changes(report, baseline))
    unmatched = dict(baseline.figures)
    for result in [result for result in report.results if result.status != "DEFERRED"]:
        task, tally = result.task, result.tally
        key = (task.eval, task.id)
        if key not in unmatched:
            key = ("", task.id)
        before = unmatched.pop(key, None)
        if before and tally.graded:
            traces = [trial.attempts[0].trace for trial in result.trials if trial.status in GRADED]
            after = _figures(tally.passes, tally.graded, [vars(trace) for trace in traces])
            compared.tasks.append(TaskComparison(task.id, task.eval, task.kind, task.holdout, before, after))
            is_unproven = set(baseline.hard_failures[key]) & set(result.not_checked)
            if before.pass_rate < 1 == after.pass_rate and not is_unproven:
                compared.fixed.append(task.id)
    compared.missing = [task_id for _, task_id in unmatched]
    if compared.tasks:
        compared.pass_rate_before = fmean(one.before.pass_rate for one in compared.tasks)
        compared.pass_rate_after = fmean(one.after.pass_rate for one in compared.tasks)
    compared.broke = [one.task_id for one in compared.tasks if one.before.pass_rate == 1 > one.after.pass_rate]
    return compared


def _figures(passes: int, graded: int, attempts: list[Json]) -> Figures:
    """Work out a task's figures from the first attempt of each graded trial."""
    records = [mapping(attempt.get("vector")) for attempt in attempts]
    return Figures(
        passes=passes,
        graded=graded,
        pass_rate=passes / graded,
        tokens=_mean([_tokens(record) for record in records]),
        api_calls=_mean([number(record.get("api_calls")) for record in records]),
        tool_calls=_mean([number(record.get("tool_calls")) for record in records]),
        seconds=_mean([seconds_of(attempt) for attempt in attempts]),
        cost=_mean([number(attempt.get("cost")) for attempt in attempts], digits=9),
    )


def seconds_of(attempt: Json) -> float | None:
    """Return how long an attempt took, with Hermes' start and the graders."""
    start, end = moment(attempt.get("started_at")), moment(attempt.get("ended_at"))
    if start is None or end is None:
        return None
    return end - start


def _tokens(record: Json) -> float | None:
    read, written = number(record.get("input_tokens")), number(record.get("output_tokens"))
    if read is None or written is None:
        return None
    return read + written


def _mean(values: list[float | None], digits: int = 3) -> float | None:
    known = [value for value in values if value is not None]
    if not known:
        return None
    return round(fmean(known), digits)


def _conditions(report: Json) -> dict[str, object]:
    """Pick the keys of a report that say what was under test. A key that the report lacks is None."""
    conditions = {key: report.get(key) for key in ("provider", "model", "hermes_version", "isolation", "toolsets")}
    if "judge" in report:
        judge = mapping(report["judge"])
        conditions["judge"] = judge.get("model", "none")
        if mapping(judge.get("calibration")).get("trusted") is False:
            conditions["judge"] = "none"
    return conditions | mapping(report.get("hashes"))


def _changes(report: Report, baseline: Baseline) -> list[str]:
    """Name the conditions and tasks that differ between the runs. What only one run states does not count."""
    changed = []
    for name, value in _conditions(
        vars(report.conditions) | {"toolsets": report.toolsets, "judge": report.judge}
    ).items():
        if value is not None and baseline.conditions.get(name) not in (None, value):
            changed.append(name)
    for task in [result.task for result in report.results]:
        if baseline.task_hashes.get((task.eval, task.id)) not in (None, task.sha256):
            changed.append(f"task {task.id}")
    return changed
