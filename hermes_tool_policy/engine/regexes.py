"""Search with an operator's regular expressions in bounded time.

Python cannot interrupt a search outside the main thread, and a search stalls every other thread meanwhile. So one
that could be slow runs in a child process with a time limit.
"""

from __future__ import annotations

import json
import re
import sys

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


class Undecided(Exception):
    """A rule cannot be applied to a call. The text says why, and holds nothing of the call."""


def first_match(patterns: dict[str, int], texts: list[str]) -> str | None:
    """A pattern that is found in one of the texts. Each comes with the length up to which it is sure to be quick."""
    length = sum(map(len, texts))
    slow = []
    for pattern, quick_up_to in patterns.items():
        if length > quick_up_to:
            slow.append(pattern)
        elif any(re.search(pattern, text) for text in texts):
            return pattern
    return _in_child(slow, texts) if slow else None


def _in_child(patterns: list[str], texts: list[str]) -> str | None:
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
