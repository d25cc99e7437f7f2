"""Compare a run with the recent history of its cron job, or else of its agent type."""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass, field

from ..record import BACKFILLED, METRICS, Regression, RegressionRule

WINDOW = 20  # runs
NEEDED = 5
RATIO = 1.5
_RULES = {metric.name: metric.regression for metric in METRICS if metric.regression}
_INNER_DEVIATIONS = 2.4  # how many standard deviations the inner 80% of a window span
_FAR_BEYOND_ALL = 1.45  # times the largest value: outside the spread, however wide that is

History = dict[str, list[float | None]]  # each metric's latest values


@dataclass
class Baselines:
    """The metrics of the last complete, completed runs, by profile and then by `_group`."""

    histories: dict[str, dict[str, History]] = field(default_factory=dict)

    def add(self, record: Mapping[str, object]) -> None:
        """Add a stored run to its baseline, if the run is complete and ended with an answer."""
        if not _ended_well(record) or record.get(BACKFILLED):  # a backfilled run is not among the latest
            return
        by_group = self.histories.setdefault(str(record.get("profile")), {})
        history = by_group.setdefault(_group(record), {})
        for metric in _RULES:
            values = history.setdefault(metric, [])
            values.append(_known(record.get(metric)))
            del values[:-WINDOW]

    def regressions(self, record: Mapping[str, object]) -> list[Regression] | None:
        """Return the metrics in which a run left its baseline, or None if the baseline has too few runs."""
        history = self.histories.get(str(record.get("profile")), {}).get(_group(record), {})
        if record.get(BACKFILLED) or all(len(values) < NEEDED for values in history.values()):
            return None
        found = []
        for metric, rule in _RULES.items():
            value = _known(record.get(metric))
            earlier = sorted([one for one in history.get(metric, ()) if one is not None])
            if value is None or len(earlier) < NEEDED:
                continue
            median = statistics.median(earlier)
            rose = (
                value >= RATIO * median
                and value - median >= rule.least_rise
                and value > _top_of_usual_spread(earlier, median, rule)
            )
            if rose or (metric == "tool_calls" and value == 0 and median and _needs_tools(record, history[metric])):
                ratio = round(value / median, 2) if median else None
                found.append(Regression(metric=metric, value=value, median=round(float(median), 3), ratio=ratio))
        return found


def is_as_usual(figures: Mapping[str, float], medians: Mapping[str, float]) -> bool:
    """Check whether a run's figures are back near earlier medians, whatever the baseline has become since."""
    for metric in medians.keys() & _RULES.keys():
        value, median = figures.get(metric), medians[metric]
        if value is None or (metric == "tool_calls" and value == 0 and median):
            return False
        if value >= RATIO * median and value - median >= _RULES[metric].least_rise:
            return False
    return True


def same_figures(one: Mapping[str, object], other: Mapping[str, object]) -> bool:
    """Check whether two records of a run agree in everything that its regressions depend on."""
    return all(one.get(key) == other.get(key) for key in (*_RULES, "agent_type", "job_id", "status", "outcome"))


def _group(record: Mapping[str, object]) -> str:
    """Name the runs with which this one is compared. A cron job goes by its id, which a rename does not change."""
    if record.get("job_id"):
        return f"job {record['job_id']}"
    return f"type {record.get('agent_type')}"


def _needs_tools(record: Mapping[str, object], tool_calls: list[float | None]) -> bool:
    """Check whether this run is a job's answer, and the job's earlier runs all used tools.

    The latest runs without tools do not count, so that the second such run is noticed too. A chat need not use tools.
    """
    is_job = record.get("kind") in ("cron", "kanban") or record.get("agent_type") != record.get("kind")
    counts = [count for count in tool_calls if count is not None]
    while counts and not counts[-1]:
        counts.pop()
    return is_job and _ended_well(record) and len(counts) >= NEEDED and all(counts)


def _ended_well(record: Mapping[str, object]) -> bool:
    return record.get("status") == "complete" and record.get("outcome") == "completed"


def _known(value: object) -> float | None:
    if isinstance(value, int | float) and not isinstance(value, bool) and value >= 0:
        return value
    return None


def _top_of_usual_spread(ordered: list[float], median: float, rule: RegressionRule) -> float:
    """Return the top of a metric's usual spread.

    It is estimated on a log scale from the inner 80% of the values, so that a few wild runs do not hide the next.
    """
    trim = len(ordered) // 10
    low, high = ordered[trim], ordered[-1 - trim]
    limit = median * ((high + 1) / (low + 1)) ** (rule.deviations / _INNER_DEVIATIONS)
    return float(max(high, min(limit, ordered[-1] * _FAR_BEYOND_ALL)))
