"""The files that a run leaves: its report, traces and status, and its line in suites.jsonl."""

import itertools
import json
import os
import re
import time
from pathlib import Path
from typing import Any

from hermes_tool_policy.common.errors import BadFile, Error
from hermes_tool_policy.common.files import append_line, private_dir, write_atomic
from hermes_tool_policy.common.homes import Home

from ..store.lines import objects
from ..store.run import mappings

Json = dict[str, Any]

MAX_BYTES = 200_000_000
PROMOTE_AFTER = 3  # runs in a row


class Evidence:
    """The place of one run's files."""

    def __init__(self, out: Path, name: str) -> None:
        self.out = out.absolute()
        private_dir(self.out / "traces")
        stem = f"eval-{_safe(name)}-{time.strftime('%Y%m%d-%H%M%S')}"
        for suffix in itertools.chain([""], (f"-{number}" for number in itertools.count(2))):
            self.traces, self.report = self.out / "traces" / f"{stem}{suffix}", self.out / f"{stem}{suffix}.json"
            try:
                self.traces.mkdir(0o700)  # reserves the name against a run that starts in the same second
            except FileExistsError:
                continue
            if not self.report.exists():
                break

    def write_trace(self, place: int, trace: Json) -> str:
        """`place` is the task's, which keeps equal ids of two evals apart."""
        path = (
            self.traces / f"{place:02}-{_safe(trace['task_id'])}-trial{trace['trial']}-attempt{trace['attempt']}.json"
        )
        _write(path, trace)
        return str(path)

    def write_status(self, status: Json) -> None:
        _write(self.out / "status.json", status)

    def write_report(self, report: Json) -> None:
        _write(self.report, report)
        if not any(self.traces.iterdir()):
            self.traces.rmdir()


def history(home: Home, notes: list[str]) -> list[Json]:
    """The lines of suites.jsonl."""
    return objects(home.eval_dir / "suites.jsonl", notes)


def remember(home: Home, report: Json) -> None:
    """Append the run to suites.jsonl."""
    failures = [
        {
            "task_id": result["task_id"],
            "trial": trial["trial"],
            "status": trial["status"],
            "graders": [one["name"] for one in trial["attempts"][0]["graders"] if one["passed"] is False],
            "detail": trial["attempts"][0]["detail"][:500],
            "trace": trial["attempts"][0]["trace"],
        }
        for result in report["results"]
        for trial in result["trials"]
        if trial["attempts"] and trial["status"] != "PASS"
    ]
    name = report["eval_name"] + " (some tasks)" * report["partial"]  # or its rate and gate would pass for the suite's
    line = {"schema": 1, "ts": report["timestamp"], "name": name}
    line |= {key: report[key] for key in ("holdout", "model", "counts", "pass_rate")}
    line |= {"gate_passed": report["gate"]["passed"], "report": report["report"], "failures": failures}
    append_line(
        home.eval_dir / "suites.jsonl",
        json.dumps(line | {"capability": _capability(report)}, separators=(",", ":")).encode(),
    )


def to_promote(home: Home, report: Json) -> list[str]:
    """The capability tasks that passed, unchanged and on this model, in this run and in the ones before it."""
    earlier = [line.get("capability") for line in history(home, []) if line.get("model") == report["model"]]
    runs = [*(run for run in earlier if isinstance(run, dict)), _capability(report)]
    return [
        result["task_id"]
        for result in report["results"]
        if (key := result["task_sha256"]) in runs[-1]
        and [run[key] for run in runs if key in run][-PROMOTE_AFTER:] == [True] * PROMOTE_AFTER
    ]


def _capability(report: Json) -> dict[str, bool]:
    graded = [result for result in report["results"] if result["status"] in ("PASS", "FAIL", "FLAKY")]
    return {result["task_sha256"]: result["passed"] for result in graded if result["kind"] == "capability"}


def read_json(path: Path) -> Any:
    """A report or trace, also after an editor or a Windows shell saved it."""
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1) if os.fstat(file.fileno()).st_size <= MAX_BYTES else None
    if data is None or len(data) > MAX_BYTES:
        raise BadFile(str(path), None, "", f"larger than the limit of {MAX_BYTES} bytes")
    try:
        value = json.loads(data.removesuffix(b"\x1a"))
    except (ValueError, RecursionError) as error:
        raise BadFile(
            str(path), getattr(error, "lineno", None), "", f"not JSON: {getattr(error, 'msg', error)}"
        ) from None
    if isinstance(value, dict) and isinstance(value.get("schema"), int) and value["schema"] > 1:
        raise BadFile(str(path), None, "", f"schema {value['schema']} is newer than this version: upgrade hermes-eval")
    return value


def read_report(path: Path) -> Json:
    """A report, of which only `results` and each result's `task_id` are certain."""
    report = read_json(path)
    results = report.get("results") if isinstance(report, dict) else None
    if not isinstance(results, list) or not all(isinstance(one, dict) and "task_id" in one for one in results):
        raise BadFile(str(path), None, "", "not a report: it needs `results`, each with a `task_id`")
    return dict(report)


def read_trace(home: Home, what: str | None) -> Json:
    """A trace file, or the latest trace in suites.jsonl of the task with that id, or of any task."""
    failures = [failure for line in history(home, []) for failure in mappings(line.get("failures"))]
    known = [str(one["trace"]) for one in failures if one.get("trace") and what in (None, one.get("task_id"))]
    if what and os.path.isfile(what):
        path = Path(what)
    elif known:
        path = Path(known[-1])
    else:
        asked = f"{what} is no file, and no task of that id" if what else "no task"
        raise Error(f"{asked} has a trial that did not pass in {home.eval_dir / 'suites.jsonl'}")
    trace = read_json(path)
    if not isinstance(trace, dict) or not {"task_id", "status", "messages", "tool_calls", "graders"} <= trace.keys():
        raise BadFile(str(path), None, "", "not a trace; a report names its traces under `trace`")
    return trace


def _safe(name: str) -> str:
    return re.sub(r"[^\w.-]+", "-", name).encode()[:80].decode(errors="ignore")


def _write(path: Path, value: Json) -> None:
    write_atomic(path, json.dumps(value, indent=1, ensure_ascii=False).encode(errors="replace") + b"\n")
