"""How an agent type's runs went over time, in about 30 equal steps."""

import math
from datetime import date, timedelta
from itertools import pairwise
from typing import Any

from ..store.run import ENDED_BADLY, TOOL_ERRORS, Run
from ..store.selection import between
from ..store.times import DAY, HOUR, iso, midnight
from .figures import finished, kinds, known, quantile

DEFAULT_DAYS = 28
MOST_STEPS = 32
FEWEST_RUNS = 3  # on each side, to give a change
METRICS = ("input_tokens", "wall_s")


def edges(runs: list[Run], whole_period: bool) -> list[float]:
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


def trend(runs: list[Run], bounds: list[float]) -> dict[str, Any]:
    """Each step's counts and medians, and the change of the medians in the last quarter of the steps.

    Medians are of finished runs, so that dying early does not look like thrift.
    """
    steps = []
    values: dict[str, list[list[float]]] = {metric: [] for metric in METRICS}
    for start, end in pairwise(bounds):
        inside = between(runs, start, end)
        counted = kinds(inside)
        step: dict[str, Any] = {"start": iso(start), "runs": len(inside)}
        for name, result in (("ended_badly", ENDED_BADLY), ("finished_with_tool_errors", TOOL_ERRORS)):
            step[name] = sum(count for kind, count in counted.items() if kind.result == result)
        whole = set(filter(finished, counted))
        inside = [run for run in inside if run.kind in whole]
        for metric in METRICS:
            values[metric].append(known(inside, metric))
            step[metric] = quantile(values[metric][-1], 0.5)
        steps.append(step)
    split = len(steps) - math.ceil(len(steps) / 4)
    changes = {f"{metric}_change": _change(lists[:split], lists[split:]) for metric, lists in values.items()}
    return {"recent_since": iso(bounds[split]) if steps else None, **changes, "steps": steps}


def step_name(bounds: list[float]) -> str:
    """`hour`, `day` or `3 days`."""
    seconds = bounds[-1] - bounds[-2] if bounds else DAY
    number, unit = (round(seconds / DAY), "day") if seconds > DAY / 2 else (round(seconds / HOUR), "hour")
    return unit if number == 1 else f"{number} {unit}s"


def _change(earlier: list[list[float]], recent: list[list[float]]) -> float | None:
    sides: list[list[float]] = [[], []]
    for side, lists in zip(sides, (earlier, recent), strict=True):
        for values in lists:
            side += values
    before, after = (quantile(sorted(side), 0.5) if len(side) >= FEWEST_RUNS else None for side in sides)
    return after / before - 1 if before and after is not None else None
