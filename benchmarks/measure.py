"""Time rivals in turns within one run, and print each ratio against its target."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

BIN = Path(sys.executable).parent
missed: list[str] = []


def process(*command: object, stdin: bytes = b"", env: dict[str, str] | None = None) -> Callable[[], object]:
    """A rival that is a whole process."""
    words, environment = list(map(str, command)), {**os.environ, **(env or {})}
    return lambda: subprocess.run(words, input=stdin, env=environment, stdout=subprocess.DEVNULL, check=True)


def best(rivals: Sequence[Callable[[], object]], rounds: int) -> list[float]:
    """The shortest time of each rival in seconds. They take turns, so that a busy moment hits all alike."""
    times = [float("inf")] * len(rivals)
    for _ in range(rounds):
        for index, rival in enumerate(rivals):
            began = time.perf_counter()
            rival()
            times[index] = min(times[index], time.perf_counter() - began)
    return times


def report(what: str, value: float, detail: str, *, at_least: float = 0, at_most: float = float("inf")) -> None:
    """Print one figure, and remember it if it misses its target."""
    met = at_least <= value <= at_most
    target = f">= {at_least:g}" if at_least else f"<= {at_most:g}"
    print(f"{'ok  ' if met else 'MISS'} {what}: {value:.3g} (target {target}; {detail})", flush=True)
    if not met:
        missed.append(what)


def finish() -> None:
    """Exit 1 if a target was missed."""
    sys.exit(1 if missed else 0)
