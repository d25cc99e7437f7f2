"""Sum up how an agent type's runs went over time, in about 30 equal steps."""

import math
from collections import Counter
from dataclasses import dataclass, field
from datetime import date, timedelta
from itertools import pairwise

from hermes_tool_policy.common.results import INLINE

from ..record import HEADLINE_METRICS
from ..store.run import ENDED_BADLY, TOOL_ERRORS, StoredRun
from ..store.selection import between
from ..store.times import DAY, HOUR, iso, midnight
from .figures import finished, known_values, quantile

DEFAULT_DAYS = 28
MOST_STEPS = 32
RECENT_S = 7 * DAY + HOUR  # a week of steps, also when the clocks go back in it
FEWEST_RUNS = 3  # on each side, to give a change


@dataclass
class Step:
    """The runs that started in one step of time."""

    start: str | None
    runs: int
    ended_badly: int
    finished_with_tool_errors: int
    medians: dict[str, float | None] = field(metadata=INLINE)  # of each headline metric


@dataclass
class Recent:
    """The last quarter of the steps, or the last week if that is shorter."""

    since: str | None
    medians: dict[str, float | None] = field(metadata=INLINE)  # of each headline metric


@dataclass
class Trend:
    """A job's runs over time. Medians are of finished runs, so that dying early does not look like thrift."""

    recent_since: str | None  # where the last quarter of the steps begins
    changes: dict[str, float | None] = field(metadata=INLINE)  # `METRIC_change`: its median then against before
    steps: list[Step]
    recent: Recent


def step_edges(dated: list[StoredRun], whole_period: bool) -> list[float]:
    """Return where each step starts and where the last one ends, over all these runs or their last four weeks."""
    if not dated:
        return []
    first, last = dated[0].at or 0, dated[-1].at or 0
    last_day = date.fromtimestamp(last)
    for step_s in (HOUR, 3 * HOUR):
        if last - first < step_s * (MOST_STEPS - 1):
            origin = first - (first - midnight(last_day)) % step_s
            steps = int((last - origin) // step_s) + 1
            return [origin + step_s * index for index in range(steps + 1)]
    days = (last_day - date.fromtimestamp(first)).days + 1
    if not whole_period:
        days = min(days, DEFAULT_DAYS)
    step_days = math.ceil(days / MOST_STEPS)
    steps = math.ceil(days / step_days)
    return [max(midnight(last_day + timedelta(days=1 - step_days * back)), 1) for back in range(steps, -1, -1)]


def step_name(edges: list[float]) -> str:
    """Name the length of a step, as in `hour`, `day` or `3 days`."""
    seconds = edges[-1] - edges[-2] if edges else DAY
    unit, unit_s = ("day", DAY) if seconds > DAY / 2 else ("hour", HOUR)
    number = round(seconds / unit_s)
    return unit if number == 1 else f"{number} {unit}s"


def trend(runs: list[StoredRun], edges: list[float]) -> Trend:
    """Work out the trend of one job's runs, which must be in start order."""
    names = [metric.name for metric in HEADLINE_METRICS]
    if not edges:
        return Trend(None, {f"{name}_change": None for name in names}, [], Recent(None, dict.fromkeys(names)))
    finished_runs = [run for run in between(runs, edges[0], None) if finished(run.labels)]
    steps = []
    for start, end in pairwise(edges):
        results = Counter(run.labels.result for run in between(runs, start, end))
        medians = _medians(between(finished_runs, start, end))
        steps.append(Step(iso(start), results.total(), results[ENDED_BADLY], results[TOOL_ERRORS], medians))
    recent_since = edges[len(steps) - math.ceil(len(steps) / 4)]
    earlier, recent = between(finished_runs, None, recent_since), between(finished_runs, recent_since, None)
    changes = {f"{name}_change": _change(known_values(earlier, name), known_values(recent, name)) for name in names}
    week_start = recent_since
    if edges[-1] - recent_since > RECENT_S:
        week_start = edges[-1] - 7 * DAY
    last_week = Recent(iso(week_start), _medians(between(finished_runs, week_start, None)))
    return Trend(iso(recent_since), changes, steps, last_week)


def _medians(runs: list[StoredRun]) -> dict[str, float | None]:
    return {metric.name: quantile(known_values(runs, metric.name), 0.5) for metric in HEADLINE_METRICS}


def _change(earlier: list[float], recent: list[float]) -> float | None:
    before, after = quantile(earlier, 0.5), quantile(recent, 0.5)
    if not before or after is None or min(len(earlier), len(recent)) < FEWEST_RUNS:
        return None
    return after / before - 1
