"""Counts, rates, medians and cost of a group of runs."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter, gt
from typing import Any, cast

from ..config import Price
from ..store.run import ENDED_BADLY, FIGURES, LARGEST, OK, TOOL_ERRORS, UNKNOWN, Job, Labels, StoredRun, plain

METRICS = ("api_calls", "tool_calls", "input_tokens", "output_tokens", "peak_context_tokens", "latency_s", "wall_s")
MAIN_METRICS = ("input_tokens", "wall_s")  # those of trends, of models side by side and of the panel


class Batch:
    """The runs of one kind, in start order, as columns: these can be summed and sorted without a loop in Python."""

    def __init__(self, runs: list[StoredRun]) -> None:
        self.runs, self.labels = runs, runs[0].labels
        self.regressed = sum(map(attrgetter("regressed"), runs))
        self._table = memoryview(b"".join(map(attrgetter("packed"), runs))).cast("d")

    def column(self, name: str) -> list[float]:
        """One of FIGURES for each run. Pass it through `known` to be rid of the values that are not."""
        return cast(list[float], self._table[FIGURES.index(name) :: len(FIGURES)].tolist())


def batches(runs: Iterable[StoredRun]) -> dict[Job, list[Batch]]:
    """The batches of each profile and agent type."""
    groups: dict[Labels, list[StoredRun]] = defaultdict(list)
    for run in runs:
        groups[run.labels].append(run)
    jobs: dict[Job, list[Batch]] = {job: [] for job in sorted({kind.job for kind in groups})}
    for kind, its_runs in groups.items():
        jobs[kind.job].append(Batch(its_runs))
    return jobs


def by_job(runs: Iterable[StoredRun]) -> dict[Job, list[StoredRun]]:
    """The runs of each profile and agent type, in the order given."""
    groups: dict[Job, list[StoredRun]] = defaultdict(list)
    for run in runs:
        groups[run.labels.job].append(run)
    return dict(sorted(groups.items()))


def kinds(runs: Iterable[StoredRun]) -> Counter[Labels]:
    """How many runs there are of each kind."""
    return Counter(map(attrgetter("labels"), runs))


def finished(kind: Labels) -> bool:
    """Whether such runs were seen whole and reached their answer, so that their usage is that of the whole task."""
    return kind.complete and kind.result in (OK, TOOL_ERRORS)


def tally(counted: Counter[Labels]) -> dict[str, Any]:
    """Counts and rates. A run whose record does not say is in neither the count nor the rate's base."""
    results: Counter[object] = Counter()
    for kind, count in counted.items():
        results[kind.result] += count
        results[kind.degraded] += count
    judged = counted.total() - results[UNKNOWN]
    figures: dict[str, Any] = {"runs": counted.total(), "unknown": results[UNKNOWN]}
    for name, count, base in (
        ("failed", results[ENDED_BADLY] + results[TOOL_ERRORS], judged),
        ("ended_badly", results[ENDED_BADLY], judged),
        ("finished_with_tool_errors", results[TOOL_ERRORS], judged),
        ("degraded", results[True], results[True] + results[False]),
    ):
        figures |= {name: count, f"{name}_rate": count / base if base else None}
    return figures


def known(columns: Iterable[list[float]]) -> list[float]:
    """The known values of several columns, in rising order."""
    values: list[float] = []
    for column in columns:
        values += column
    values.sort()
    del values[bisect_left(values, LARGEST) :], values[: bisect_left(values, 0)]
    return values


def quantile(ordered: Sequence[float], share: float) -> float | None:
    """Interpolated between the two nearest values, as spreadsheets and NumPy do."""
    if not ordered:
        return None
    index, rest = divmod(share * (len(ordered) - 1), 1)
    low = ordered[int(index)]
    return plain(round(low + rest * (ordered[int(index) + 1] - low), 6) if rest else low)


def spread(ordered: Sequence[float]) -> dict[str, Any]:
    """How many values there are, their median, their 90th percentile and their sum."""
    total = plain(round(sum(ordered), 3)) if ordered else None
    return {"n": len(ordered), "median": quantile(ordered, 0.5), "p90": quantile(ordered, 0.9), "sum": total}


class Pricing:
    """Prices runs from the operator's list."""

    def __init__(self, prices: Mapping[str, Price]) -> None:
        self._prices = {name.casefold(): price for name, price in prices.items()}
        self._rates: dict[Labels, tuple[float, float, float] | None] = {}

    def __bool__(self) -> bool:
        return bool(self._prices)

    def _rate(self, kind: Labels) -> tuple[float, float, float] | None:
        # A record does not split its tokens by model, so several models can be priced only if they cost the same.
        found = [self._prices.get(model.casefold()) for model in kind.models]
        rates = {(price.input, price.output, price.cached) if price else None for price in found}
        return self._rates.setdefault(kind, rates.pop() if len(rates) == 1 else None)

    def _price(self, kind: Labels, sent: float | None, received: float | None, cached: float | None) -> float | None:
        rate = self._rates.get(kind) or self._rate(kind)
        if rate is None or sent is None or received is None:
            return None
        cached = min(cached or 0, sent)
        return ((sent - cached) * rate[0] + received * rate[1] + cached * rate[2]) / 1e6

    def cost(self, run: StoredRun) -> float | None:
        """What a run cost, or None without a price or without its tokens. Input tokens include the cached ones."""
        return self._price(run.labels, run.input_tokens, run.output_tokens, run.cached_tokens) if self._prices else None

    def total(self, batch: Batch) -> tuple[float, int]:
        """The cost of the runs that can be priced, and how many those are."""
        if self._rate(batch.labels) is None:
            return 0, 0
        sent, received, cached = (batch.column(f"{name}_tokens") for name in ("input", "output", "cached"))
        totals = sum(sent), sum(received), sum(cached)
        if min(min(received), min(cached)) >= 0 and max(totals) < LARGEST and not any(map(gt, cached, sent)):
            return self._price(batch.labels, *totals) or 0, len(sent)
        costs = [cost for cost in map(self.cost, batch.runs) if cost is not None]
        return sum(costs), len(costs)


def bill(totals: Iterable[tuple[float, int]], runs: int) -> dict[str, Any]:
    """Totals of `Pricing.total` as figures, with the runs that they leave out."""
    cost, priced = map(sum, zip((0, 0), *totals, strict=True))
    return {
        "cost": round(cost, 9) if priced else None,
        "cost_per_run": round(cost / priced, 9) if priced else None,
        "unpriced_runs": runs - priced,
    }
