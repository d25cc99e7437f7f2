"""score-run with many runs open at once: `python -m benchmarks.open_runs`."""

import tempfile
from pathlib import Path

from tests.support.logs import Log

from .measure import BIN, cpu_of_children, finish, hold_to_one_core, median_times, process, report

RUNS = 4000
STEPS = 4


def write_log(path: Path, at_once: int) -> None:
    """Write RUNS runs in waves of `at_once`. Each step has a sequential call and two untagged parallel ones."""
    log = Log()
    for first in range(0, RUNS, at_once):
        sessions = [f"s{number}" for number in range(first, first + at_once)]
        for session in sessions:
            log.start(session, after=0.01)
        for _ in range(STEPS):
            for session in sessions:
                log.reply(session, after=0.05).tool(None, "read_file", 0.01).tool(
                    None, "search_files", 0.02, after=0.01
                )
                log.tool(session, took=0.01)
        for session in sessions:
            log.reply(session, after=0.05).end(session)
    path.write_text(log.text)


def main() -> None:
    hold_to_one_core()
    with tempfile.TemporaryDirectory() as folder:
        rivals = []
        for at_once in (50, 500):
            path = Path(folder, f"{at_once}.log")
            write_log(path, at_once)
            rivals.append(process(BIN / "score-run", "--home", folder, path))
        few, many = median_times(rivals, rounds=3, clock=cpu_of_children)
    report("score-run: the same runs, 500 open at once over 50", many / few, f"{many:.2f} s of CPU", at_most=1.5)
    finish()


if __name__ == "__main__":
    main()
