"""Decide whether a run may ship: pass rates against their thresholds, and tasks against a baseline."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hermes_tool_policy.common.errors import Error

from .evidence import read_report
from .results import GRADED, STATUSES, tally

Json = dict[str, Any]

THRESHOLDS = {"regression": 0.95, "holdout": 0.9, "capability": 0.0, "stress": 0.0}
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Baseline:
    """An earlier report, and (passes, graded trials) of each of its graded tasks, by eval and id."""

    path: Path
    report: Json
    tasks: dict[tuple[str | None, str], tuple[int, int]]


def read_baseline(path: Path) -> Baseline:
    """A result needs only `task_id`, and `status` or `passed`."""
    report, tasks = read_report(path), {}
    for result in report["results"]:
        flag = result.get("passed")
        implied = ("PASS" if flag else "FAIL") if isinstance(flag, bool) else ""
        status = str(result.get("status") or implied).strip().upper()
        if status not in STATUSES:
            raise Error(f"{path}: {result['task_id']}: expected `passed`, or a `status` of {', '.join(STATUSES)}")
        counted = result.get("passes"), result.get("graded")
        if all(type(count) is int for count in counted) and counted[1] > 0:
            counts = counted
        elif status in GRADED:
            counts = int(status == "PASS"), 1
        else:
            continue
        tasks[str(result["eval"]) if result.get("eval") else None, str(result["task_id"]).strip()] = counts
    if not tasks:
        raise Error(f"{path}: no task in this report was graded, so it is no baseline")
    return Baseline(path, report, tasks)


def decide(report: Json, thresholds: Mapping[str, float], baseline: Baseline | None) -> Json:
    """The gate passes if there is no reason against it."""
    results = [result for result in report["results"] if result["status"] != "DEFERRED"]
    groups, reasons = {}, []
    for group, threshold in thresholds.items():
        members = [result for result in results if ("holdout" if result["holdout"] else result["kind"]) == group]
        if not members:
            continue
        passes, graded = tally(trial for result in members for trial in result["trials"])
        rate = passes / graded if graded else None
        groups[group] = {"passes": passes, "graded": graded, "pass_rate": rate, "threshold": threshold}
        if rate is not None and rate < threshold - _ROUNDING:
            reasons.append(f"{group}: {passes} of {graded} trials passed ({rate:.1%}), and {threshold * 100:g}% must")
    for status in ("BLOCKED", "NOT_RUN"):
        if ids := [result["task_id"] for result in results if any(one["status"] == status for one in result["trials"])]:
            reasons.append(f"{status}: {', '.join(ids)}")
    if not results:
        reasons.append("there was no task to run")
    elif report["holdout"] and "holdout" not in groups:
        reasons.append("--holdout was given, but there was no holdout task to run")
    compared = baseline and _compare(report, results, baseline, reasons)
    return {"passed": not reasons, "reasons": reasons, "groups": groups, "baseline": compared}


def _compare(report: Json, results: Sequence[Json], baseline: Baseline, reasons: list[str]) -> Json:
    unmatched, pairs = dict(baseline.tasks), []
    for result in results:
        before = unmatched.pop((result["eval"], result["task_id"]), None) or unmatched.pop(
            (None, result["task_id"]), None
        )
        if before and result["graded"]:
            pairs.append((result["task_id"], before[0] / before[1], result["passes"] / result["graded"]))
    broke = [task for task, before, after in pairs if after < before == 1]
    was, now = (sum(pair[arm] for pair in pairs) / len(pairs) if pairs else None for arm in (1, 2))
    if broke:
        reasons.append(f"passed in the baseline and no longer: {', '.join(broke)}")
    if was is None or now is None:
        reasons.append("no graded task is also in the baseline")
    elif now < was - _ROUNDING:
        worse = ", ".join(task for task, before, after in pairs if after < before)
        reasons.append(f"the pass rate dropped from the baseline's {was:.1%} to {now:.1%}: {worse}")
    earlier = baseline.report
    return {
        "report": str(baseline.path.absolute()),
        "pass_rate_before": was,
        "pass_rate_after": now,
        "broke": broke,
        "fixed": [task for task, before, after in pairs if before < after == 1],
        "missing": [task for _, task in unmatched],
        "changed": [
            name
            for name, (old, new) in _conditions(earlier, report).items()
            if old is not None and new is not None and old != new
        ],
    }


def _conditions(before: Json, after: Json) -> dict[str, tuple[object, object]]:
    hashes = before["hashes"] if isinstance(before.get("hashes"), dict) else {}
    found = {
        key: (before.get(key), after[key]) for key in ("provider", "model", "hermes_version", "isolation", "toolsets")
    }
    found |= {key: (hashes.get(key), value) for key, value in after["hashes"].items()}
    then = {
        (str(result.get("eval")), str(result["task_id"])): result.get("task_sha256") for result in before["results"]
    }
    return found | {
        f"task {result['task_id']}": (then.get((result["eval"], result["task_id"])), result["task_sha256"])
        for result in after["results"]
    }
