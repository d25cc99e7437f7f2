"""Counts, rates, medians and cost of a group of runs."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..pricing import RunCost
from ..store.run import (
    ENDED_BADLY,
    METRIC_INDEX,
    OK,
    TOOL_ERRORS,
    UNKNOWN,
    Labels,
    ProfileAndType,
    StoredRun,
    plain,
)


def by_job(runs: Iterable[StoredRun]) -> dict[ProfileAndType, list[StoredRun]]:
    """Sort runs by their profile and agent type, in the order given."""
    groups: dict[ProfileAndType, list[StoredRun]] = defaultdict(list)
    for run in runs:
        groups[run.labels.job].append(run)
    return dict(sorted(groups.items()))


def finished(kind: Labels) -> bool:
    """Say whether runs with these labels were seen whole and reached their answer.

    Only then is their usage that of the whole task.
    """
    return kind.complete and kind.result in (OK, TOOL_ERRORS)


def quantile(ordered: Sequence[float], share: float) -> float | None:
    """Interpolated between the two nearest values, as spreadsheets and NumPy do."""
    if not ordered:
        return None
    index, rest = divmod(share * (len(ordered) - 1), 1)
    low = ordered[int(index)]
    return plain(round(low + rest * (ordered[int(index) + 1] - low), 6) if rest else low)


@dataclass
class Tally:
    """How a group of runs went. A run whose record does not say is in neither a count nor its rate's base."""

    runs: int
    unknown: int
    failed: int
    failed_rate: float | None
    ended_badly: int
    ended_badly_rate: float | None
    finished_with_tool_errors: int
    finished_with_tool_errors_rate: float | None
    degraded: int
    degraded_rate: float | None

    @staticmethod
    def of(runs: Iterable[StoredRun]) -> "Tally":
        """Count the runs."""
        results: Counter[str] = Counter()
        degraded: Counter[bool | None] = Counter()
        for labels, count in Counter(run.labels for run in runs).items():
            results[labels.result] += count
            degraded[labels.degraded] += count
        judged = results.total() - results[UNKNOWN]
        failed = results[ENDED_BADLY] + results[TOOL_ERRORS]
        return Tally(
            runs=results.total(),
            unknown=results[UNKNOWN],
            failed=failed,
            failed_rate=_rate(failed, judged),
            ended_badly=results[ENDED_BADLY],
            ended_badly_rate=_rate(results[ENDED_BADLY], judged),
            finished_with_tool_errors=results[TOOL_ERRORS],
            finished_with_tool_errors_rate=_rate(results[TOOL_ERRORS], judged),
            degraded=degraded[True],
            degraded_rate=_rate(degraded[True], degraded[True] + degraded[False]),
        )


def _rate(count: int, base: int) -> float | None:
    return count / base if base else None


def known_values(runs: Iterable[StoredRun], metric: str) -> list[float]:
    """Return the values of one metric that are known, in rising order."""
    index = METRIC_INDEX[metric]
    return sorted([value for run in runs if (value := run.values[index]) is not None])


@dataclass(frozen=True)
class Spread:
    """The known values of one metric in a group of runs."""

    n: int
    median: float | None
    p90: float | None
    sum: float | None

    @classmethod
    def of(cls, runs: Iterable[StoredRun], metric: str) -> "Spread":
        """Sum up one of record.METRICS."""
        return cls._of_ordered(known_values(runs, metric))

    @classmethod
    def of_each(cls, runs: Sequence[StoredRun], metrics: Iterable[str]) -> dict[str, "Spread"]:
        """Sum up several of record.METRICS, by name, in one walk through the runs. There must be a run."""
        columns = list(zip(*(run.values for run in runs), strict=True))
        spreads = {}
        for metric in metrics:
            known = [value for value in columns[METRIC_INDEX[metric]] if value is not None]
            spreads[metric] = cls._of_ordered(sorted(known))
        return spreads

    @classmethod
    def _of_ordered(cls, values: list[float]) -> "Spread":
        if not values:
            return cls(0, None, None, None)
        return cls(len(values), quantile(values, 0.5), quantile(values, 0.9), plain(round(sum(values), 3)))


@dataclass
class Bill:
    """What a group of runs cost, and how many of them that leaves out in whole or in part."""

    cost: float | None  # of all that could be priced; None if nothing could
    cost_per_run: float | None  # of the runs that could be priced whole
    unpriced_runs: int

    @classmethod
    def of(cls, costs: Sequence[RunCost]) -> "Bill":
        """Sum up the costs of some runs."""
        whole, parts = [], []
        whole_runs = unpriced_runs = 0
        for cost in costs:
            amount = cost.amount
            if amount is None:
                parts.append(cost.known_amount)
                unpriced_runs += cost.runs
            else:
                whole.append(amount)
                whole_runs += cost.runs
        if not costs or (parts and not any(cost.is_partly_known for cost in costs)):
            return cls(None, None, unpriced_runs)
        per_run = round(math.fsum(whole) / whole_runs, 9) if whole else None
        return cls(round(math.fsum(whole + parts), 9), per_run, unpriced_runs)
