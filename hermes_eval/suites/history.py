"""Keep suites.jsonl, which has a line for each run of a suite, and look things up in it."""

import json
from dataclasses import asdict
from pathlib import Path

from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.files import append_line
from hermes_tool_policy.common.homes import DEFAULT_PROFILE, Home
from hermes_tool_policy.common.jsonl import objects

from ..store.run import mapping
from ..trials.trace import Json
from .results import GRADED, Report, Tally

PROMOTE_AFTER = 3  # runs in a row


def history_path(home: Home) -> Path:
    return home.eval_dir / "suites.jsonl"


def append_run(home: Home, report: Report, *, shares_name: bool, is_scheduled: bool) -> None:
    """Add the run's line. An eval that shares its name with a suite must not pass for it."""
    name = f"{report.name} (eval)" if shares_name else report.name
    line = {
        "schema": 1,
        "ts": report.started_at,
        "name": f"{name} (some tasks)" if report.partial else name,  # or it would pass for the whole
        "holdout": report.holdout,
        "model": report.conditions.model,
        "counts": report.counts(),
        "pass_rate": Tally.of(report.trials()).rate,
        "gate_passed": report.gate.passed,
        "report": report.path,
        "failures": _failures(report),
        "capability": _capability(report),
        "profile": report.profile,
        "experiment": report.experiment,
        "scheduled": is_scheduled,
        "copied": report.copied is not None,
        "groups": {name: asdict(group) for name, group in report.gate.groups.items()},
    }
    append_line(history_path(home), json.dumps(line, separators=(",", ":")).encode())


def last_report(home: Home, name: str, *, shares_name: bool) -> Path:
    """Find the report for `--baseline last`: that of the suite's latest whole run on this profile.

    An experiment counts only if every run was one. Raises Error if there is no such run.
    """
    if shares_name:
        name = f"{name} (eval)"
    runs = []
    for line in objects(history_path(home), []):
        is_whole = line.get("pass_rate") is not None and not mapping(line.get("counts")).get("NOT_RUN")
        is_of_profile = line.get("profile") in (None, home.profile or DEFAULT_PROFILE)
        if line.get("name") == name and is_whole and is_of_profile:
            runs.append(line)
    runs = [line for line in runs if not line.get("experiment")] or runs
    if not runs:
        raise Error(f"--baseline last: {history_path(home)} has no whole run of {name!r}; run it once without the flag")
    return Path(str(runs[-1].get("report")))


def to_promote(home: Home, report: Report) -> list[str]:
    """List the capability tasks that passed, unchanged and on this model, in this run and the two before it.

    Experiments do not count.
    """
    if report.experiment:
        return []
    lines = [line for line in objects(history_path(home), []) if not line.get("experiment")]
    lines = [line for line in lines if line.get("model") == report.conditions.model]
    earlier = [line["capability"] for line in lines if isinstance(line.get("capability"), dict)]
    ids = []
    for task in [result.task for result in report.results if result.status == "PASS"]:
        passes = [run[task.sha256] for run in earlier if task.sha256 in run] + [True]
        if task.kind == "capability" and len(passes) >= PROMOTE_AFTER and all(passes[-PROMOTE_AFTER:]):
            ids.append(task.id)
    return ids


def _failures(report: Report) -> list[Json]:
    failures = []
    for result in report.results:
        for trial in result.trials:
            if trial.attempts and trial.status != "PASS":
                first = trial.attempts[0]
                failure = {
                    "task_id": result.task.id,
                    "trial": trial.number,
                    "status": trial.status,
                    "graders": [grader.name for grader in first.trace.graders if grader.passed is False],
                    "detail": first.trace.detail[:500],
                    "trace": first.path,
                    "holdout": result.task.holdout,
                }
                failures.append(failure)
    return failures


def _capability(report: Report) -> dict[str, bool]:
    """Map the hash of each graded capability task to whether it passed."""
    graded = [result for result in report.results if result.status in GRADED and result.task.kind == "capability"]
    return {result.task.sha256: result.status == "PASS" for result in graded}
