"""Search with an operator's regular expressions in bounded time.

Python cannot interrupt a search outside the main thread, and a search stalls every other thread meanwhile. So one
that could be slow runs in a child process with a time limit.
"""

from __future__ import annotations

import functools
import json
import re
import sys
from re import _parser  # type: ignore[attr-defined]

from .calls import Undecided

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_CHILD = """
import json, re, signal, sys
def stop(*_): raise TimeoutError
signal.signal(signal.SIGVTALRM, stop)
patterns, texts = json.load(sys.stdin)
answer = None
for pattern in patterns:
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, max(0.05, 1 / len(patterns)))
        found = any(re.search(pattern, text) for text in texts)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    except TimeoutError:
        answer = False
        continue
    if found:
        answer = pattern
        break
print(json.dumps(answer))
"""
_CHILD_TIMEOUT_S = 4
_STEPS = 30_000_000  # a few tenths of a second at the very worst
_UNBOUNDED = float("inf")


def first_match(patterns: list[str], texts: list[str]) -> str | None:
    """Return a pattern that is found in one of the texts, or None. Raises Undecided if a search ran out of time."""
    length = sum(map(len, texts))
    slow = []
    for pattern in patterns:
        if length > quick_up_to(pattern):
            slow.append(pattern)
        elif any(re.search(pattern, text) for text in texts):
            return pattern
    return _in_child(slow, texts) if slow else None


def _in_child(patterns: list[str], texts: list[str]) -> str | None:
    """Search in a child process that has a time limit, and return the first pattern that is found."""
    import subprocess

    command, question = [sys.executable, "-ISc", _CHILD], json.dumps([patterns, texts]).encode()
    try:
        done = subprocess.run(command, input=question, capture_output=True, timeout=_CHILD_TIMEOUT_S, check=True)
        answer: str | bool | None = json.loads(done.stdout)
    except subprocess.TimeoutExpired:
        answer = False
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        raise Undecided(f"a deny_args search could not run ({type(error).__name__})") from None
    if isinstance(answer, bool):
        raise Undecided("a deny_args pattern ran out of time")
    return answer


@functools.cache
def quick_up_to(pattern: str) -> int:
    """Return the length of text up to which a search is sure to be quick, or 0 if it may take exponential time."""
    try:
        ways, degree = _choices(_parser.parse(pattern))
        return int((_STEPS / ways / (1 + len(pattern) / 50)) ** (1 / (degree + 1)))
    except (OverflowError, RecursionError):
        return 0


def _choices(items: Any) -> tuple[float, int]:
    """Bound a parsed pattern's backtracking. Return (w, d): at most w * n**d tries from one place in n characters."""
    ways, degree = 1.0, 0
    for code, value in items:
        kind, own = str(code), (1.0, 0)
        if kind.endswith("_REPEAT"):
            low, high, body = value
            inner_ways, inner_degree = _choices(body)
            if high <= 8:
                own = (high - low + 1) * inner_ways**high, inner_degree * high
            elif (inner_ways, inner_degree) == (1, 0):
                own = 1.0, 1
            else:
                own = _UNBOUNDED, 1
        elif kind == "BRANCH":
            branches = [_choices(branch) for branch in value[1]]
            own = sum(branch[0] for branch in branches), max(branch[1] for branch in branches)
        elif kind in ("SUBPATTERN", "ASSERT", "ASSERT_NOT"):
            own = _choices(value[-1])
        elif kind == "ATOMIC_GROUP":
            own = _choices(value)
        elif kind not in ("LITERAL", "NOT_LITERAL", "ANY", "IN", "AT"):
            own = _UNBOUNDED, 0
        ways, degree = ways * own[0], degree + own[1]
    return ways, degree
