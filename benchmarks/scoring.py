"""score-run and the collector against a plain loop: `python -m benchmarks.scoring`."""

import itertools
import re
import shutil
import subprocess
import sys
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

from .measure import BIN, best, finish, process, report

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
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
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


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        homes = {size: Path(folder, str(size)) for size in (20, 100, 200)}
        for size, home in homes.items():
            write_log(home / "logs" / "agent.log", size)

        def command(program: str, size: int) -> list[object]:
            if program == "score-run":
                return [BIN / "score-run", "--home", homes[size], homes[size] / "logs" / "agent.log"]
            return [BIN / "hermes-eval", "collect", "--home", homes[size]]

        def afresh(program: str, size: int):
            return lambda: (shutil.rmtree(homes[size] / "eval", ignore_errors=True), process(*command(program, size))())

        plain = process(sys.executable, "-c", PLAIN_LOOP, homes[100] / "logs" / "agent.log")
        for program in ("score-run", "collect"):
            loop, small, middle, large = best([plain, *(afresh(program, size) for size in homes)], rounds=20)
            speeds = f"{100 / middle:.0f} MB/s against {100 / loop:.0f}"
            what = f"{program}: times as fast as the plain loop on 100 MB"
            if program == "score-run":
                report(what, loop / middle, speeds, at_least=1.5)
            else:  # it also finds regressions and syncs its files
                print(f"     {what}: {loop / middle:.3g} ({speeds})")
            report(f"{program}: time per MB, 200 MB over 20 MB", large / 10 / small, f"{large:.2f} s", at_most=1.2)
            shutil.rmtree(homes[200] / "eval", ignore_errors=True)
            peak = int(subprocess.check_output([sys.executable, "-c", PEAK, *command(program, 200)])) / 1024
            report(f"{program}: peak memory in MB on 200 MB", peak, "resident", at_most=100)

        store = homes[200] / "eval" / "eval.jsonl"
        lines = store.read_bytes().splitlines(keepends=True)
        with store.open("ab") as file:
            for number, line in zip(range(100_000 - len(lines)), itertools.cycle(lines)):
                file.write(re.sub(rb'"run_id":"\w+"', b'"run_id":"%016x"' % number, line))
        (store.parent / "config.yaml").write_text("tool_errors_allowed: 1\n")
        idle = process(*command("collect", 200))
        idle()
        base, ours = best([process(sys.executable, "-c", "import click, orjson"), idle], rounds=30)
        what = "collect: a pass with nothing new and 100,000 runs, over importing click and orjson"
        report(what, ours / base, f"{ours * 1000:.0f} ms", at_most=2)
    finish()


if __name__ == "__main__":
    main()
