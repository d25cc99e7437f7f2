"""score-run and the collector against a plain loop: `python -m benchmarks.scoring`."""

import gzip
import itertools
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from .measure import BIN, cpu_of_children, finish, hold_to_one_core, median_times, peak_memory_mb, process, report

RECORDED = Path(__file__).parents[1] / "examples" / "recorded"
PLAIN_LOOP = r"""
import collections, re, sys
header = re.compile(r"(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d,\d{3}) ([A-Z]+) (?:\[(\S+)\] )?([\w.]+): (.*)")
usage = re.compile(r"API call #\d+: .* in=(\d+) out=(\d+)")
totals = collections.defaultdict(collections.Counter)
for line in open(sys.argv[1], encoding="utf-8", errors="replace"):
    if found := header.match(line):
        stamp, level, session, logger, message = found.groups()
        total = totals[session]
        if tokens := usage.match(message):
            total["calls"] += 1
            total["in"] += int(tokens[1])
            total["out"] += int(tokens[2])
        elif message.startswith(("tool ", "Tool ")):
            total["tools"] += 1
print(len(totals))
"""


def write_log(path: Path, megabytes: int) -> None:
    """Repeat the recorded logs, each time with other session ids and three hours later."""
    text = "".join(log.read_text() for log in sorted(RECORDED.rglob("agent.log")))
    parts = re.split(r"(?m)(^\d{4}-\d\d-\d\d \d\d|(?<![\d-])\d{8}(?=_\d{6}))", text)
    path.parent.mkdir(parents=True)
    with path.open("w") as file:
        for copy in itertools.count():
            moved = {
                part: f"{int(part) + copy}"
                if part.isdigit()
                else f"{datetime.fromisoformat(part) + timedelta(hours=3 * copy):%Y-%m-%d %H}"
                for part in set(parts[1::2])
            }
            file.write("".join(moved.get(part, part) for part in parts))
            if file.tell() >= megabytes * 1e6:
                return


def one_run(number: int) -> str:
    """Return the lines of a small run. Later numbers start later."""
    stamp = f"{datetime(2026, 1, 1) + timedelta(minutes=number):%Y-%m-%d %H:%M:%S},000"
    header = f"{stamp} INFO [s{number}] agent.conversation_loop:"
    return (
        f"{header} conversation turn: session=s{number} model=m provider=p platform=cli history=0 msg='Go'\n"
        f"{header} API call #1: model=m provider=p in=900 out=50 total=950 latency=1.0s\n"
        f"{header} Turn ended: reason=text_response(finish_reason=stop) model=m api_calls=1/90 budget=1/90 "
        f"tool_turns=0 last_msg_role=assistant response_len=9 session=s{number}\n"
    )


def collect(home: Path) -> Callable[[], object]:
    return process(BIN / "hermes-eval", "collect", "--home", home)


def afresh(home: Path, rival: Callable[[], object]) -> Callable[[], object]:
    return lambda: (shutil.rmtree(home / "eval", ignore_errors=True), rival())


def long_logs(folder: Path) -> None:
    homes = {size: folder / f"{size} MB" for size in (20, 100, 200)}
    for size, home in homes.items():
        write_log(home / "logs" / "agent.log", size)
    plain = process(sys.executable, "-c", PLAIN_LOOP, homes[100] / "logs" / "agent.log")
    commands = {
        "score-run": lambda home: [BIN / "score-run", "--home", home, home / "logs" / "agent.log"],
        "collect": lambda home: [BIN / "hermes-eval", "collect", "--home", home],
    }
    for program, command in commands.items():
        rivals = [afresh(home, process(*command(home))) for home in homes.values()]
        loop, small, middle, large = median_times([plain, *rivals], rounds=5, clock=cpu_of_children)
        speeds = f"{100 / middle:.0f} MB/s against {100 / loop:.0f}"
        what = f"{program}: times as fast as the plain loop on 100 MB"
        if program == "score-run":
            report(what, loop / middle, speeds, at_least=0.5)
        else:  # it also finds regressions and syncs its files
            print(f"     {what}: {loop / middle:.3g} ({speeds})")
        report(f"{program}: time per MB, 200 MB over 20 MB", large / 10 / small, f"{large:.2f} s", at_most=1.2)
        shutil.rmtree(homes[200] / "eval", ignore_errors=True)
        peak = peak_memory_mb(*command(homes[200]))
        report(f"{program}: peak memory in MB on 200 MB", peak, "resident", at_most=100)


def large_store(folder: Path) -> None:
    homes = {count: folder / f"{count} runs" for count in (1000, 100_000)}
    for count, home in homes.items():
        (home / "logs").mkdir(parents=True)
        (home / "logs" / "agent.log").write_text("".join(map(one_run, range(count))))
        collect(home)()

    def with_a_new_run(home: Path, numbers: Iterator[int]) -> None:
        with (home / "logs" / "agent.log").open("a") as file:
            file.write(one_run(next(numbers)))
        collect(home)()

    for which, first in (("the latest", 200_000), ("older than the stored", -100)):
        small, large = median_times(
            [partial(with_a_new_run, home, itertools.count(first)) for home in homes.values()], 10
        )
        what = f"collect: a pass with one new run, {which}, 100,000 stored over 1,000"
        report(what, large / small, f"{large * 1000:.0f} ms", at_most=2)
    base, idle = median_times(
        [process(sys.executable, "-c", "import click, orjson"), collect(homes[100_000])], rounds=30
    )
    what = "collect: a pass with nothing new and 100,000 runs, over importing click and orjson"
    report(what, idle / base, f"{idle * 1000:.0f} ms", at_most=2)


def many_backups(folder: Path) -> None:
    homes = {count: folder / f"{count} backups" for count in (275, 1100)}
    for count, home in homes.items():
        (home / "logs").mkdir(parents=True)
        for number in range(count):
            text = "".join(one_run(number * 10 + run) for run in range(10))
            (home / "logs" / f"agent.log.{count - number}.gz").write_bytes(gzip.compress(text.encode()))
    few, many = median_times([afresh(home, collect(home)) for home in homes.values()], rounds=5, clock=cpu_of_children)
    report("collect: time per backup, 1,100 over 275", many / 4 / few, f"{many:.2f} s", at_most=1.2)


def main() -> None:
    hold_to_one_core()
    with tempfile.TemporaryDirectory() as folder:
        long_logs(Path(folder))
        large_store(Path(folder))
        many_backups(Path(folder))
    finish()


if __name__ == "__main__":
    main()
