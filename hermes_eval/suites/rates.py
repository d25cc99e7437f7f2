"""pass@k and pass^k, with 95% intervals."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..intervals import wilson


@dataclass(frozen=True)
class Rate:
    k: int
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Rates:
    """For each k from 1: the chance that one of k tries passes, and that all do."""

    pass_at_k: list[Rate] = field(default_factory=list)
    pass_pow_k: list[Rate] = field(default_factory=list)


def of_task(passes: int, trials: int) -> Rates:
    """Work out a task's rates for each k up to `trials`. Each interval is Wilson's for one try, extended to k."""
    rates = Rates()
    for k in range(1, trials + 1):
        low, high = wilson(passes / trials, trials)
        one_passes = 1 - _chance_of_all(trials - passes, trials, k)
        rates.pass_at_k.append(_rate(k, one_passes, 1 - (1 - low) ** k, 1 - (1 - high) ** k))
        rates.pass_pow_k.append(_rate(k, _chance_of_all(passes, trials, k), low**k, high**k))
    return rates


def of_suite(tasks: Sequence[tuple[int, int]]) -> Rates:
    """Average the rates of the tasks, given as (passes, trials), that have k trials. Each task counts once."""
    rates = Rates()
    for k in range(1, max((trials for _, trials in tasks), default=0) + 1):
        counted = [(passes, trials) for passes, trials in tasks if trials >= k]
        one_passes = sum(1 - _chance_of_all(trials - passes, trials, k) for passes, trials in counted) / len(counted)
        all_pass = sum(_chance_of_all(passes, trials, k) for passes, trials in counted) / len(counted)
        rates.pass_at_k.append(_rate(k, one_passes, *wilson(one_passes, len(counted))))
        rates.pass_pow_k.append(_rate(k, all_pass, *wilson(all_pass, len(counted))))
    return rates


def _chance_of_all(hits: int, trials: int, k: int) -> float:
    return math.comb(hits, k) / math.comb(trials, k)


def _rate(k: int, value: float, low: float, high: float) -> Rate:
    return Rate(k, round(value, 6), round(min(low, value), 6), round(max(high, value), 6))
