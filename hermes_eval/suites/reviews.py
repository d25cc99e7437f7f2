"""People's verdicts on the tasks of a report. They stand beside the machine's, and change no status, rate or gate."""

import stat
from dataclasses import asdict, dataclass, field
from pathlib import Path

from hermes_tool_policy.common.errors import BadFile, Error
from hermes_tool_policy.common.files import locked
from hermes_tool_policy.common.yamlfile import suggest

from ..trials.trace import Json, now
from .evidence import read_report, write_json


@dataclass(frozen=True)
class Review:
    passed: bool
    by: str
    note: str | None
    at: str = field(default_factory=now)


def add(path: Path, task: str, review: Review) -> Json:
    """Append a review to the `reviews` of a task, named as ID or EVAL/ID. Returns that task's result."""
    _find(read_report(path), task, path)  # so that a mistake leaves no lock file
    with locked(path.resolve().with_name(".reviews.lock")):
        report = read_report(path)
        result = _find(report, task, path)
        if not isinstance(result.setdefault("reviews", []), list):
            raise BadFile(str(path), None, f"{task}: reviews", "expected a list")
        result["reviews"].append(asdict(review))
        write_json(path, report, stat.S_IMODE(path.stat().st_mode))
    return result


def _find(report: Json, task: str, path: Path) -> Json:
    results: list[Json] = report["results"]
    found = [one for one in results if task in (str(one["task_id"]), _full_name(one))]
    if not found:
        raise Error(f"no task {task!r} in {path}; {suggest(task, [str(one['task_id']) for one in results])}")
    if len(found) > 1:
        raise Error(f"{path} has the task {task!r} more than once: name one of {', '.join(map(_full_name, found))}")
    return found[0]


def _full_name(result: Json) -> str:
    return f"{result.get('eval')}/{result['task_id']}"
