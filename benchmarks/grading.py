"""What grading adds to a pass of `grade`, and how it grows with an answer: `python -m benchmarks.grading [SCALE]`."""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from tests.answers.stores import record
from tests.support.stores import Cron, State

from .homes import write_lines
from .measure import BIN, cpu_of_children, finish, hold_to_one_core, median_times, report

ATTEMPTS, JOBS, CALLS = 500, 10, 10
LONG_ANSWER_BYTES = 10_000_000
CONFIG = {"agent_types": {"cron:job-0": {"expect": {"tools": ["terminal"], "answer_matches": "(?i)backup"}}}}


def prose(length: int) -> str:
    """Write a report of about this many characters, in which no two lines are the same."""
    line = "I checked host-{0:07}: its backup finished at 02:14, and /srv/backup/{0:07}.tar is whole.\n"
    return "".join(line.format(number) for number in range(length // len(line.format(0))))


def write_home(home: Path, attempts: int, answer: str) -> None:
    """Write a home with ungraded attempts of the last day, each with ten calls of 2 KB and this answer."""
    cron, state, now = Cron(home), State(home), time.time()
    for number in range(JOBS):
        cron.job(f"{number:012x}", f"job-{number}")
    result = json.dumps({"output": prose(2000), "exit_code": 0, "error": None})
    records, messages = [], []
    for number in range(attempts):
        at, job = now - 120 * (attempts - number), number % JOBS
        labels = {"platform": "cron", "kind": "cron", "agent_type": f"cron:job-{job}", "job_id": f"{job:012x}"}
        records.append(record(at=at, tools={"terminal": CALLS}, tool_calls=CALLS, **labels))
        row = {"session_id": records[-1]["session_id"], "timestamp": at + 1}
        messages.append(row | {"role": "user", "content": "Check each host's backup, and report."})
        for call in range(CALLS):
            function = {"name": "terminal", "arguments": json.dumps({"command": f"backup-status {call}"})}
            requests = json.dumps([{"id": f"c{call}", "function": function}])
            messages.append(row | {"role": "assistant", "tool_calls": requests})
            messages.append(row | {"role": "tool", "tool_call_id": f"c{call}", "content": result})
        messages.append(row | {"role": "assistant", "content": answer})
    state.insert("messages", *messages)
    (home / "eval").mkdir()
    (home / "eval" / "config.yaml").write_text(json.dumps(CONFIG))
    write_lines(home / "eval" / "eval.jsonl", records)


def first_pass(home: Path, grades: int) -> Callable[[], object]:
    """Make a rival that forgets the last pass, runs `grade`, and checks how many attempts that graded."""

    def run() -> None:
        for pattern in ("attempts.jsonl", "graded", "index.db*"):
            for path in (home / "eval").glob(pattern):
                path.unlink()
        printed = subprocess.check_output([BIN / "hermes-eval", "grade", "--json", "--home", home])
        assert json.loads(printed)["by_type"].get("grading", 0) == grades, printed

    return run


def main() -> None:
    scale = float(sys.argv[1]) if sys.argv[1:] else 1
    attempts, long_answer = int(ATTEMPTS * scale), int(LONG_ANSWER_BYTES * scale)
    hold_to_one_core()
    with tempfile.TemporaryDirectory() as folder:
        homes = {name: Path(folder, name) for name in ("graded", "ungraded", "short", "tenth", "long")}
        write_home(homes["graded"], attempts, prose(1500))
        shutil.copytree(homes["graded"], homes["ungraded"], ignore=shutil.ignore_patterns("state.db*"))
        rivals = [first_pass(homes["graded"], attempts), first_pass(homes["ungraded"], 0)]
        graded, ungraded = median_times(rivals, 3, cpu_of_children)
        detail = f"{graded:.2f} s for {attempts} attempts, and {ungraded:.2f} s without their transcripts"
        report("ms that grading adds for each new attempt", 1000 * (graded - ungraded) / attempts, detail, at_most=50)

        lengths = {"short": 1500, "tenth": long_answer // 10, "long": long_answer}
        for name, length in lengths.items():
            write_home(homes[name], 1, prose(length))
        short, tenth, long = median_times([first_pass(homes[name], 1) for name in lengths], 3, cpu_of_children)
        detail = f"{long - short:.2f} s for {long_answer / 1e6:g} MB, and {tenth - short:.2f} s for a tenth of it"
        report("time for an answer ten times as long", (long - short) / (tenth - short), detail, at_most=15)
    finish()


if __name__ == "__main__":
    main()
