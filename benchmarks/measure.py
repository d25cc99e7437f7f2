"""Time rivals in turns within one run, and print each ratio against its target."""

import os
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

BIN = Path(sys.executable).parent
missed: list[str] = []

# A process starts with the peak of its parent, so a small Python stands between the benchmark and the command.
_PEAK_OF_CHILD = """
import resource, subprocess, sys
code = subprocess.run(sys.argv[2:], stdout=subprocess.DEVNULL).returncode
if code != int(sys.argv[1]):
    sys.exit(f"exit code {code}")
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def hold_to_one_core() -> None:
    """Keep this process, and all that it starts, on one core."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def cpu_of_children() -> float:
    """Return the user and system seconds of all finished child processes: a clock that other load hardly moves."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def peak_memory_mb(*command: object, code: int = 0) -> float:
    """Run a command that should exit with `code`, and return the most memory that it held."""
    return int(subprocess.check_output([sys.executable, "-c", _PEAK_OF_CHILD, str(code), *map(str, command)])) / 1024


def process(
    *command: object, stdin: bytes = b"", env: dict[str, str] | None = None, code: int = 0
) -> Callable[[], object]:
    """Make a rival of a whole process, which should exit with `code`."""
    words, environment = list(map(str, command)), {**os.environ, **(env or {})}

    def run() -> None:
        done = subprocess.run(words, input=stdin, env=environment, stdout=subprocess.DEVNULL)
        if done.returncode != code:
            raise subprocess.CalledProcessError(done.returncode, words)

    return run


def median_times(
    rivals: Sequence[Callable[[], object]], rounds: int, clock: Callable[[], float] = time.perf_counter
) -> list[float]:
    """Return the median time of each rival in seconds. They take turns, so that a busy moment hits all alike."""
    times: list[list[float]] = [[] for _ in rivals]
    for _ in range(rounds):
        for index, rival in enumerate(rivals):
            began = clock()
            rival()
            times[index].append(clock() - began)
    return [statistics.median(taken) for taken in times]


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
