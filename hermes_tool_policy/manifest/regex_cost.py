"""Bound the time that a regular expression can take, from its shape alone."""

import math
from re import _parser  # type: ignore[attr-defined]
from typing import Any

_STEPS = 30_000_000  # a few tenths of a second at the very worst


def quick_up_to(pattern: str) -> int:
    """The length of text up to which a search is sure to be quick; 0 if it may take exponential time."""
    try:
        ways, degree = _choices(_parser.parse(pattern))
        return int((_STEPS / ways / (1 + len(pattern) / 50)) ** (1 / (degree + 1)))
    except (OverflowError, RecursionError):
        return 0


def _choices(items: Any) -> tuple[float, int]:
    """(w, d): from one position of a text of length n, the items can be tried in at most w * n**d ways."""
    ways, degree = 1.0, 0
    for code, value in items:
        kind, own = str(code), (1.0, 0)
        if kind.endswith("_REPEAT"):
            low, high, body = value
            inner_ways, inner_degree = _choices(body)
            if high <= 8:
                own = (high - low + 1) * inner_ways**high, inner_degree * high
            else:
                own = (1.0 if (inner_ways, inner_degree) == (1, 0) else math.inf), 1
        elif kind == "BRANCH":
            branches = [_choices(branch) for branch in value[1]]
            own = sum(branch[0] for branch in branches), max(branch[1] for branch in branches)
        elif kind in ("SUBPATTERN", "ASSERT", "ASSERT_NOT"):
            own = _choices(value[-1])
        elif kind == "ATOMIC_GROUP":
            own = _choices(value)
        elif kind not in ("LITERAL", "NOT_LITERAL", "ANY", "IN", "AT"):
            own = math.inf, 0
        ways, degree = ways * own[0], degree + own[1]
    return ways, degree
