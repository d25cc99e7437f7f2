"""Write and read the files that a run of a suite leaves: its report, its traces and its status."""

import contextlib
import itertools
import json
import os
import re
import time
from pathlib import Path
from typing import Any

from hermes_tool_policy.common.errors import BadFile, Error
from hermes_tool_policy.common.files import private_dir, write_atomic
from hermes_tool_policy.common.homes import Home
from hermes_tool_policy.common.jsonl import objects
from hermes_tool_policy.common.masking import mask_json
from hermes_tool_policy.common.text import to_text

from ..store.run import mappings
from ..trials.trace import Json, Trace
from .history import history_path
from .results import Report

MAX_BYTES = 200_000_000


class RunFiles:
    """Where one run's files go. Runs that start in the same second get different names."""

    def __init__(self, out: Path, name: str) -> None:
        out = out.absolute()
        private_dir(out / "traces")
        self.status, self.status_markdown = out / "status.json", out / "status.md"
        stem = f"eval-{_file_name(name)}-{time.strftime('%Y%m%d-%H%M%S')}"
        for number in itertools.count(1):
            unique = stem if number == 1 else f"{stem}-{number}"
            self.traces, self.report = out / "traces" / unique, out / f"{unique}.json"
            with contextlib.suppress(FileExistsError):
                self.traces.mkdir(0o700)  # reserves the name
                if not self.report.exists():
                    break

    def write_trace(self, position: int, trace: Trace) -> str:
        """Save a trace and return its path. The task's `position` in the run keeps equal ids of two evals apart."""
        path = self.traces / f"{position:02}-{_file_name(trace.task_id)}-trial{trace.trial}-attempt{trace.attempt}.json"
        write_json(path, trace.to_json())
        return str(path)

    def write_report(self, report: Report) -> None:
        write_json(self.report, report.to_json())
        if not any(self.traces.iterdir()):
            self.traces.rmdir()


def _read_json(path: Path) -> Any:
    """Read a report or trace, and mask it: an earlier release may have left secrets in it."""
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise BadFile(str(path), None, "", f"larger than the limit of {MAX_BYTES} bytes")
    try:
        value = json.loads(to_text(data, errors="strict"))
    except (ValueError, RecursionError) as error:
        problem = f"not JSON: {getattr(error, 'msg', error)}"
        raise BadFile(str(path), getattr(error, "lineno", None), "", problem) from None
    if isinstance(value, dict) and isinstance(value.get("schema"), int) and value["schema"] > 1:
        raise BadFile(str(path), None, "", f"schema {value['schema']} is newer than this version: upgrade hermes-eval")
    return mask_json(value)


def read_report(path: Path) -> Json:
    """Read a report. Only `results` and each result's `task_id` are checked, since it may be written by hand."""
    report = _read_json(path)
    results = report.get("results") if isinstance(report, dict) else None
    if not isinstance(results, list) or not all(isinstance(one, dict) and "task_id" in one for one in results):
        raise BadFile(str(path), None, "", "not a report: it needs `results`, each with a `task_id`")
    return dict(report)


def read_trace(home: Home, what: str | None) -> Json:
    """Read the trace file `what`. Given a task's id or nothing, read the latest such trace in suites.jsonl."""
    failures = [failure for line in objects(history_path(home), []) for failure in mappings(line.get("failures"))]
    known = [str(one["trace"]) for one in failures if one.get("trace") and what in (None, one.get("task_id"))]
    if what and os.path.isfile(what):
        path = Path(what)
    elif known:
        path = Path(known[-1])
    else:
        asked = f"{what} is no file, and no task of that id" if what else "no task"
        raise Error(f"{asked} has a trial that did not pass in {history_path(home)}")
    trace = _read_json(path)
    if not isinstance(trace, dict) or not {"task_id", "status", "messages", "tool_calls", "graders"} <= trace.keys():
        raise BadFile(str(path), None, "", "not a trace; a report names its traces under `trace`")
    return trace


def _file_name(name: str) -> str:
    return re.sub(r"[^\w.-]+", "-", name).encode()[:80].decode(errors="ignore")


def write_json(path: Path, value: Json, mode: int = 0o600) -> None:
    write_atomic(path, json.dumps(value, indent=1, ensure_ascii=False).encode(errors="replace") + b"\n", mode)
