"""Compare a run with the recent history of its profile and agent type."""

from collections import deque
from typing import Any

from ..scoring.score import Record

WINDOW = 20
NEEDED = 5
RATIO = 1.5

# For each metric: the least rise that matters, and how many standard deviations are still within the history's
# spread. Prompt sizes are steady and cost money; the rest have long tails.
METRICS = {
    "api_calls": (3, 4.0),
    "tool_calls": (4, 4.0),
    "input_tokens": (1000, 3.2),
    "output_tokens": (300, 4.0),
    "peak_context_tokens": (1000, 3.5),
    "latency_s": (10, 4.0),
    "wall_s": (15, 4.0),
}
_NUMBERS = (int, float)
_FAR_BEYOND_ALL = 1.45  # times the largest value: outside the spread, however wide that is


def _spread_limit(ordered: list[float], median: float, deviations: float) -> float:
    """Taken on a log scale from the inner 80%, so that a few wild runs do not hide the next one."""
    trim = len(ordered) // 10
    low, high = ordered[trim], ordered[-1 - trim]
    limit = median * ((high + 1) / (low + 1)) ** (deviations / 2.4)
    return float(max(high, min(limit, ordered[-1] * _FAR_BEYOND_ALL)))


class Baselines:
    """The metrics of the last complete, completed runs of each profile and agent type."""

    def __init__(self) -> None:
        self._history: dict[tuple[str, str], list[deque[Any]]] = {}

    def add(self, record: Record) -> None:
        """Take a stored run into account."""
        if record.get("status") == "complete" and record.get("outcome") == "completed":
            key = (str(record.get("profile")), str(record.get("agent_type")))
            if key not in self._history:
                self._history[key] = [deque(maxlen=WINDOW) for _ in METRICS]
            for values, metric in zip(self._history[key], METRICS, strict=True):
                value: Any = record.get(metric)
                values.append(value if type(value) in _NUMBERS and value >= 0 else -1)

    def regressions(self, record: Record) -> list[dict[str, Any]] | None:
        """The run's regressions; None until there is history."""
        history = self._history.get((str(record["profile"]), str(record["agent_type"])))
        if not history or len(history[0]) < NEEDED:
            return None
        found, middle = [], (len(history[0]) - 1) // 2
        for values, (metric, (rise, deviations)) in zip(history, METRICS.items(), strict=True):
            value = record[metric]
            if value is None or value < rise:
                continue
            ordered = sorted(values)
            if value < RATIO * ordered[middle]:
                continue  # as most are; unknown values only lower that middle one
            if ordered[0] < 0:
                del ordered[: ordered.count(-1)]
            if (count := len(ordered)) < NEEDED:
                continue
            median = (ordered[count // 2] + ordered[(count - 1) // 2]) / 2
            if (
                value >= RATIO * median
                and value - median >= rise
                and value > _spread_limit(ordered, median, deviations)
            ):
                ratio = round(value / median, 2) if median else None
                found.append({"metric": metric, "value": value, "median": round(median, 3), "ratio": ratio})
        return found
