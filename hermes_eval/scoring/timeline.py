"""Find a stored run in the log again, and list what it did step by step."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from .clock import Clock, seconds
from .recorder import run_id
from .run import ApiCall
from .score import Source, runs_in
from .settings import Settings
from .tracker import Tracker


class Step(NamedTuple):
    """One event of a run. `offset_s` is from the run's start to the end of the step."""

    offset_s: float | None
    kind: str  # start, api, api_error, tool, tool_error, note or end
    label: str
    duration_s: float | None
    detail: str


def timeline(log_paths: Iterable[Source], record: Mapping[str, object]) -> list[Step]:
    """Return the steps of a record's run, or an empty list if the logs no longer have its first line."""
    wanted = str(record.get("run_id"))
    return timelines(log_paths, {wanted}).get(wanted, [])


def timelines(log_paths: Iterable[Source], run_ids: Collection[str]) -> dict[str, list[Step]]:
    """Return the steps of these runs, by run id. A run that the logs no longer have is left out."""
    found = {}
    for run in runs_in(log_paths, Tracker(Settings(), Clock(), keep_steps=True)):
        if run_id(run) in run_ids:
            steps = []
            for stamp, kind, label, duration, detail in run.events or ():
                offset = round(seconds(stamp) - seconds(run.first), 3) if stamp else None
                steps.append(Step(offset, kind, label, float(duration) if duration else None, detail))
            found[run_id(run)] = sorted(steps, key=lambda step: step.offset_s or 0)
        if len(found) == len(run_ids):
            break
    return found


def logged_api_calls(log_paths: Iterable[Source]) -> dict[str | None, list[ApiCall]]:
    """Return the API calls of every run in the logs, by run id."""
    runs = runs_in(log_paths, Tracker(Settings(), Clock(), keep_steps=True))
    return {run_id(run): run.api_calls for run in runs}
