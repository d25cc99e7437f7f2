"""Two arms compared within strata, with no assumption about the shape of the data and no random numbers."""

import functools
import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate, chain
from statistics import NormalDist
from typing import NamedTuple

from ..intervals import wilson

MOST_POINTS = 150  # a larger sample is stood for by this many of its quantiles
EXACT_PAIRS = 2500  # the rank test of one stratum is exact up to this many pairs

Stratum = tuple[Sequence[float], Sequence[float]]  # the values of the first arm and of the second, neither empty


class Estimate(NamedTuple):
    """Each arm's level with the strata mixed alike in both, and the change with its interval."""

    before: float
    after: float
    change: float
    low: float
    high: float


def weight(stratum: Stratum) -> float:
    """How much a stratum says about a difference: little, if either arm is small."""
    first, second = map(len, stratum)
    return first * second / (first + second)


def ratio_change(strata: Sequence[Stratum], alpha: float) -> Estimate:
    """The Hodges-Lehmann ratio less 1, with the interval that inverts van Elteren's stratified rank test.

    The interval is closed, so ties count against a change. It is -1 to infinity if there are too few values.
    """
    ratios: list[tuple[Sequence[float], float]] = []
    variance = slack = 0.0
    for before, after in strata:
        pairs, size = len(before) * len(after), len(before) + len(after) + 1
        first, second = _thin(before), _thin(after)
        share = pairs / size / (len(first) * len(second))
        ratios.append(([b / a if a else math.inf if b else 1.0 for a in first for b in second], share))
        variance += pairs / size / 12
        slack += pairs / size * ((len(first) < len(before)) + (len(second) < len(after))) / (2 * MOST_POINTS)
    ordered = _Weighted(ratios)
    sizes = [len(arm) for arm in strata[0]]
    if len(strata) == 1 and not slack and math.prod(sizes) <= EXACT_PAIRS:
        tail = (_exact_critical(min(sizes), max(sizes), alpha) + 0.5) / math.prod(sizes)
    else:
        tail = 0.5 - (_z(alpha) * math.sqrt(variance) + slack + min(share for _, share in ratios)) / ordered.total
    low, high = (ordered.quantile(tail), ordered.quantile(1 - tail)) if tail > 0 else (0, math.inf)
    before_level, after_level = (
        _Weighted([(stratum[arm], weight(stratum) / len(stratum[arm])) for stratum in strata]) for arm in (0, 1)
    )
    return Estimate(before_level.quantile(0.5), after_level.quantile(0.5), ordered.quantile(0.5) - 1, low - 1, high - 1)


def rate_change(strata: Sequence[Stratum], alpha: float) -> Estimate:
    """The Mantel-Haenszel difference of the shares of ones, with Newcombe's interval.

    The interval is widened to include 0 unless the exact stratified test also finds a difference.
    """
    total = sum(map(weight, strata))
    arms = []
    for arm in (0, 1):
        parts = [(weight(stratum) / total, stratum[arm]) for stratum in strata]
        rate = min(1.0, sum(share * sum(values) / len(values) for share, values in parts))
        effective_size = 1 / sum(share**2 / len(values) for share, values in parts)
        arms.append((rate, *wilson(rate, effective_size, _z(alpha))))
    (before, before_low, before_high), (after, after_low, after_high) = arms
    low = after - before - math.hypot(after - after_low, before_high - before)
    high = after - before + math.hypot(after_high - after, before - before_low)
    if (low > 0 or high < 0) and min(rate_tails(strata)) > alpha / 2:
        low, high = min(low, 0), max(high, 0)
    return Estimate(before, after, after - before, low, high)


def rate_tails(strata: Sequence[Stratum]) -> tuple[float, float]:
    """The exact chances, were the arms alike, of so few ones in the second arm, and of so many."""
    least, chances = 0, [1.0]
    for before, after in strata:
        offset, own = _hypergeometric(len(before), len(after), round(sum(before) + sum(after)))
        summed = [0.0] * (len(chances) + len(own) - 1)
        for shift, chance in enumerate(own):
            for index, other in enumerate(chances, shift):
                summed[index] += chance * other
        least, chances = _trim(least + offset, summed)
    seen = round(sum(sum(after) for _, after in strata)) - least
    return sum(chances[: max(seen + 1, 0)]), sum(chances[max(seen, 0) :])


class _Weighted:
    """Groups of values, each with the weight that every one of its values has."""

    def __init__(self, groups: list[tuple[Sequence[float], float]]) -> None:
        self.groups = [(sorted(values), each) for values, each in groups]
        self.values = sorted(chain.from_iterable(values for values, _ in self.groups))
        self.total = self._up_to(math.inf)

    def _up_to(self, value: float) -> float:
        return sum(bisect_right(values, value) * each for values, each in self.groups)

    def quantile(self, share: float) -> float:
        """Midway between two values if the share falls exactly between them."""
        target, rounding, last = share * self.total, self.total * 1e-9, len(self.values) - 1
        low = bisect_left(self.values, target - rounding, hi=last, key=self._up_to)
        high = bisect_right(self.values, target + rounding, hi=last, key=self._up_to)
        return (self.values[low] + self.values[high]) / 2


def _thin(values: Sequence[float]) -> Sequence[float]:
    if len(values) <= MOST_POINTS:
        return values
    ordered = sorted(values)
    return [ordered[int((index + 0.5) * len(ordered) / MOST_POINTS)] for index in range(MOST_POINTS)]


def _z(alpha: float) -> float:
    return NormalDist().inv_cdf(1 - alpha / 2)


@functools.cache
def _exact_critical(small: int, large: int, alpha: float) -> int:
    """The largest Mann-Whitney U that is significant, or -1. U's counts are a Gaussian binomial's coefficients."""
    ways = [1] + [0] * (small * large)
    for factor in range(1, small + 1):
        for index in range(len(ways) - 1, large + factor - 1, -1):
            ways[index] -= ways[index - large - factor]
        for index in range(factor, len(ways)):
            ways[index] += ways[index - factor]
    return bisect_right(list(accumulate(ways)), alpha / 2 * math.comb(small + large, small)) - 1


def _hypergeometric(first: int, second: int, ones: int) -> tuple[int, list[float]]:
    def log_comb(n: int, k: int) -> float:
        return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)

    least, every = max(0, ones - first), log_comb(first + second, ones)
    counts = range(least, min(second, ones) + 1)
    return _trim(least, [math.exp(log_comb(second, k) + log_comb(first, ones - k) - every) for k in counts])


def _trim(least: int, chances: list[float]) -> tuple[int, list[float]]:
    kept = [index for index, chance in enumerate(chances) if chance > 1e-15]
    return least + kept[0], chances[kept[0] : kept[-1] + 1]
