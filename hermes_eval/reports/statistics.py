"""Two arms compared within strata, with no assumption about the shape of the data and no random numbers."""

import functools
import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate, chain, product
from statistics import NormalDist, fmean
from typing import NamedTuple

from ..intervals import wilson

MOST_POINTS = 150  # a larger sample is stood for by this many of its quantiles
EXACT_PAIRS = 2500  # the rank test of one stratum is exact up to this many pairs

Stratum = tuple[Sequence[float], Sequence[float]]  # one job's values in the first arm and the second, neither empty


class Estimate(NamedTuple):
    """Each arm's level with the strata mixed alike in both, and the change with its interval."""

    before: float
    after: float
    change: float
    low: float
    high: float


def weight(stratum: Stratum) -> float:
    """Weigh how much a stratum says about a difference, which is little if either arm is small."""
    first, second = map(len, stratum)
    return first * second / (first + second)


def ratio_change(strata: Sequence[Stratum], alpha: float) -> Estimate:
    """Return the arms' medians and their ratio less 1, with the rank test's interval, widened to include that ratio."""
    before, after = _median(strata, 0), _median(strata, 1)
    change = _ratio(before, after) - 1
    low, high = _rank_interval(strata, alpha)
    return Estimate(before, after, change, min(low, change), max(high, change))


def _rank_interval(strata: Sequence[Stratum], alpha: float) -> tuple[float, float]:
    """Return the least and the greatest relative change that van Elteren's rank test does not reject.

    The interval is closed, so ties count against a change. It is -1 to infinity if there are too few values.
    """
    groups: list[tuple[Sequence[float], float]] = []
    variance = thinning_error = 0.0
    for before, after in strata:
        rank_weight = len(before) * len(after) / (len(before) + len(after) + 1)
        pair_ratios = [_ratio(old, new) for old, new in product(_thin(before), _thin(after))]
        groups.append((pair_ratios, rank_weight / len(pair_ratios)))
        variance += rank_weight / 12
        thinned_arms = sum(len(arm) > MOST_POINTS for arm in (before, after))
        thinning_error += rank_weight * thinned_arms / (2 * MOST_POINTS)
    ratios = _WeightedValues(groups)

    # `tail` is the share of the ratios that the interval leaves out at each end.
    small, large = sorted(map(len, strata[0]))
    if len(strata) == 1 and large <= MOST_POINTS and small * large <= EXACT_PAIRS:
        tail = (_exact_critical(small, large, alpha) + 0.5) / (small * large)
    else:
        continuity = min(pair_weight for _, pair_weight in groups)
        tail = 0.5 - (_z(alpha) * math.sqrt(variance) + thinning_error + continuity) / ratios.total
    low, high = 0.0, math.inf
    if tail > 0:
        low, high = ratios.quantile(tail), ratios.quantile(1 - tail)
    return low - 1, high - 1


def _ratio(old: float, new: float) -> float:
    if old:
        return new / old
    return math.inf if new else 1.0


def _median(strata: Sequence[Stratum], arm: int) -> float:
    """Return the median of arm 0 or 1, with each stratum counting by its weight."""
    return _WeightedValues([(stratum[arm], weight(stratum) / len(stratum[arm])) for stratum in strata]).quantile(0.5)


def mean_change(strata: Sequence[Stratum], alpha: float) -> Estimate:
    """Return the arms' means and their ratio less 1, with the delta method's interval for the ratio's logarithm.

    A few wild values mislead that method, so the interval is widened to include 0 unless the rank test agrees.
    """
    (before, before_variance), (after, after_variance) = _mean(strata, 0), _mean(strata, 1)
    ratio = _ratio(before, after)
    rank_low, rank_high = _rank_interval(strata, alpha)
    if not before or not after:  # there is no logarithm
        return Estimate(before, after, ratio - 1, min(rank_low, ratio - 1), max(rank_high, ratio - 1))
    z = _z(alpha)
    degrees_of_freedom = max(min(sum(len(stratum[arm]) - 1 for stratum in strata) for arm in (0, 1)), 1)
    t = z + (z**3 + z) / (4 * degrees_of_freedom)  # Student's quantile, by Fisher's expansion
    spread = math.exp(t * math.sqrt(before_variance / before**2 + after_variance / after**2))
    low, high = ratio / spread - 1, ratio * spread - 1
    if rank_low <= 0:
        low = min(low, 0)
    if rank_high >= 0:
        high = max(high, 0)
    return Estimate(before, after, ratio - 1, low, high)


def _mean(strata: Sequence[Stratum], arm: int) -> tuple[float, float]:
    """Return the mean of arm 0 or 1, with each stratum counting by its weight, and the variance of that mean."""
    total = sum(map(weight, strata))
    mean = variance_of_mean = 0.0
    for stratum in strata:
        values, share = stratum[arm], weight(stratum) / total
        own_mean = fmean(values)
        variance = own_mean**2  # a lone value may be off by its own size
        if len(values) > 1:
            variance = math.fsum((value - own_mean) ** 2 for value in values) / (len(values) - 1)
        mean += share * own_mean
        variance_of_mean += share**2 * variance / len(values)
    return mean, variance_of_mean


def rate_change(strata: Sequence[Stratum], alpha: float) -> Estimate:
    """Estimate the change of a rate between two arms, by Mantel-Haenszel and with Newcombe's interval.

    The interval is widened to include 0 unless the exact stratified test also finds a difference.
    """
    before, before_low, before_high = _rate(strata, 0, alpha)
    after, after_low, after_high = _rate(strata, 1, alpha)
    low = after - before - math.hypot(after - after_low, before_high - before)
    high = after - before + math.hypot(after_high - after, before - before_low)
    if (low > 0 or high < 0) and min(rate_tails(strata)) > alpha / 2:
        low, high = min(low, 0), max(high, 0)
    return Estimate(before, after, after - before, low, high)


def _rate(strata: Sequence[Stratum], arm: int, alpha: float) -> tuple[float, float, float]:
    """Return the weighted share of ones in arm 0 or 1, and the two ends of its interval."""
    total = sum(map(weight, strata))
    parts = [(weight(stratum) / total, stratum[arm]) for stratum in strata]
    rate = min(1.0, sum(share * sum(values) / len(values) for share, values in parts))
    effective_size = 1 / sum(share**2 / len(values) for share, values in parts)
    low, high = wilson(rate, effective_size, _z(alpha))
    return rate, low, high


def rate_tails(strata: Sequence[Stratum]) -> tuple[float, float]:
    """Return the exact chances of so few ones in the second arm, and of so many, if the arms were alike."""
    least, chances = 0, [1.0]  # chances[i] is that of least + i ones
    for before, after in strata:
        offset, own = _hypergeometric(len(before), len(after), round(sum(before) + sum(after)))
        summed = [0.0] * (len(chances) + len(own) - 1)
        for shift, chance in enumerate(own):
            for index, other in enumerate(chances, shift):
                summed[index] += chance * other
        least, chances = _trim(least + offset, summed)
    seen = round(sum(sum(after) for _, after in strata)) - least
    return sum(chances[: max(seen + 1, 0)]), sum(chances[max(seen, 0) :])


class _WeightedValues:
    """Groups of values, each with the weight that every one of its values has."""

    def __init__(self, groups: list[tuple[Sequence[float], float]]) -> None:
        self.groups = [(sorted(values), each) for values, each in groups]
        self.values = sorted(chain.from_iterable(values for values, _ in self.groups))
        self.total = self._weight_up_to(math.inf)

    def _weight_up_to(self, value: float) -> float:
        return sum(bisect_right(values, value) * each for values, each in self.groups)

    def quantile(self, share: float) -> float:
        """Return the value that has this share of the weight below it, or the mean of the two that it falls between."""
        target = share * self.total
        rounding = self.total * 1e-9
        last = len(self.values) - 1
        low = bisect_left(self.values, target - rounding, hi=last, key=self._weight_up_to)
        high = bisect_right(self.values, target + rounding, hi=last, key=self._weight_up_to)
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
    """Return the largest Mann-Whitney U that is significant for arms of these sizes, or -1 if none is.

    The counts of each U are the coefficients of a Gaussian binomial.
    """
    ways = [1] + [0] * (small * large)
    for factor in range(1, small + 1):
        for index in range(len(ways) - 1, large + factor - 1, -1):
            ways[index] -= ways[index - large - factor]
        for index in range(factor, len(ways)):
            ways[index] += ways[index - factor]
    return bisect_right(list(accumulate(ways)), alpha / 2 * math.comb(small + large, small)) - 1


def _hypergeometric(first: int, second: int, ones: int) -> tuple[int, list[float]]:
    """Return how the ones would fall into the second arm by chance.

    The result is the fewest that it can have, and the chance of each number from there up.
    """
    counts = range(max(0, ones - first), min(second, ones) + 1)
    all_ways = _log_comb(first + second, ones)
    chances = [math.exp(_log_comb(second, k) + _log_comb(first, ones - k) - all_ways) for k in counts]
    return _trim(counts.start, chances)


def _log_comb(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def _trim(least: int, chances: list[float]) -> tuple[int, list[float]]:
    """Drop the negligible chances at both ends."""
    kept = [index for index, chance in enumerate(chances) if chance > 1e-15]
    return least + kept[0], chances[kept[0] : kept[-1] + 1]
