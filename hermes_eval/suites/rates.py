"""pass@k and pass^k, with 95% intervals."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from ..intervals import wilson


def of_task(passes: int, trials: int) -> dict[str, Any]:
    """For each k up to `trials`. The intervals carry Wilson's interval of one try over to k tries."""
    low, high = wilson(passes / trials, trials) if trials else (0, 1)
    tries = range(1, trials + 1)
    return {
        "pass_at_k": [_rate(k, _any(passes, trials, k), 1 - (1 - low) ** k, 1 - (1 - high) ** k) for k in tries],
        "pass_pow_k": [_rate(k, _all(passes, trials, k), low**k, high**k) for k in tries],
    }


def of_suite(tasks: Sequence[tuple[int, int]]) -> dict[str, Any]:
    """Means over the tasks, given as (passes, trials), that have k trials. A task counts as one observation."""

    def mean(estimate: Callable[[int, int, int], float], k: int) -> dict[str, float]:
        values = [estimate(passes, trials, k) for passes, trials in tasks if trials >= k]
        value = sum(values) / len(values)
        return _rate(k, value, *wilson(value, len(values)))

    tries = range(1, max((trials for _, trials in tasks), default=0) + 1)
    return {"pass_at_k": [mean(_any, k) for k in tries], "pass_pow_k": [mean(_all, k) for k in tries]}


def _any(passes: int, trials: int, k: int) -> float:
    return 1 - _all(trials - passes, trials, k)


def _all(passes: int, trials: int, k: int) -> float:
    return math.comb(passes, k) / math.comb(trials, k)


def _rate(k: int, value: float, low: float, high: float) -> dict[str, float]:
    return {"k": k, "value": round(value, 6), "low": round(min(low, value), 6), "high": round(max(high, value), 6)}
