"""How an agent type's runs went over time, in about 30 equal steps."""

import math
from bisect import bisect_left
from datetime import date, timedelta
from itertools import pairwise
from typing import Any

from ..store.run import ENDED_BADLY, TOOL_ERRORS, StoredRun
from ..store.selection import between, start
from ..store.times import DAY, HOUR, iso, midnight
from .figures import MAIN_METRICS, Batch, finished, known, quantile

DEFAULT_DAYS = 28
MOST_STEPS = 32
FEWEST_RUNS = 3  # on each side, to give a change
_COUNTS = {ENDED_BADLY: ("runs", "ended_badly"), TOOL_ERRORS: ("runs", "finished_with_tool_errors")}


def edges(runs: list[StoredRun], whole_period: bool) -> list[float]:
    """Where the steps start, and the last ends: over all the runs, or their last four weeks."""
    dated = between(runs, 0, None)
    if not dated:
        return []
    first, last = dated[0].at or 0, dated[-1].at or 0
    last_day = date.fromtimestamp(last)
    for step in (HOUR, 3 * HOUR):
        if last - first < step * (MOST_STEPS - 1):
            origin = first - (first - midnight(last_day)) % step
            return [origin + step * index for index in range(int((last - origin) // step) + 2)]
    days = (last_day - date.fromtimestamp(first)).days + 1
    days = days if whole_period else min(days, DEFAULT_DAYS)
    step = math.ceil(days / MOST_STEPS)
    steps = range(math.ceil(days / step), -1, -1)
    return [max(midnight(last_day + timedelta(days=1 - step * back)), 1) for back in steps]


def trend(batches: list[Batch], bounds: list[float]) -> dict[str, Any]:
    """Each step's counts and medians, and the change of the medians in the last quarter of the steps.

    Medians are of finished runs, so that dying early does not look like thrift.
    """
    steps: list[dict[str, Any]] = [
        {"start": iso(edge), "runs": 0, "ended_badly": 0, "finished_with_tool_errors": 0} for edge in bounds[:-1]
    ]
    values: dict[str, list[list[float]]] = {metric: [[] for _ in steps] for metric in MAIN_METRICS}
    for batch in batches:
        cuts = pairwise([bisect_left(batch.runs, edge, key=start) for edge in bounds])
        counted = _COUNTS.get(batch.labels.result, ("runs",))
        metrics = {metric: batch.column(metric) for metric in MAIN_METRICS if finished(batch.labels)}
        for index, (first, end) in enumerate(cuts):
            if first < end:
                for name in counted:
                    steps[index][name] += end - first
                for metric, column in metrics.items():
                    values[metric][index] += column[first:end]
    for metric, lists in values.items():
        for index, step in enumerate(steps):
            lists[index] = known([lists[index]])
            step[metric] = quantile(lists[index], 0.5)
    split = len(steps) - math.ceil(len(steps) / 4)
    changes = {f"{metric}_change": _change(lists[:split], lists[split:]) for metric, lists in values.items()}
    return {"recent_since": iso(bounds[split]) if steps else None, **changes, "steps": steps}


def step_name(bounds: list[float]) -> str:
    """`hour`, `day` or `3 days`."""
    seconds = bounds[-1] - bounds[-2] if bounds else DAY
    number, unit = (round(seconds / DAY), "day") if seconds > DAY / 2 else (round(seconds / HOUR), "hour")
    return unit if number == 1 else f"{number} {unit}s"


def _change(earlier: list[list[float]], recent: list[list[float]]) -> float | None:
    before, after = (
        quantile(side, 0.5) if len(side) >= FEWEST_RUNS else None for side in map(known, (earlier, recent))
    )
    return after / before - 1 if before and after is not None else None
