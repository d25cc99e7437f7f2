"""How the answers and `grade` grow with history, as whole processes: `python -m benchmarks.answers [SCALE]`.

A SCALE such as 0.05 shrinks the large homes, to try the benchmark out. The targets are for the full size.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import orjson

from tests.support.story import Story

from .homes import example_home, timer_pass, with_older_runs
from .measure import BIN, cpu_of_children, finish, hold_to_one_core, median_times, peak_memory_mb, process, report

FEW_RUNS, MANY_RUNS, DECISION_BYTES = 2000, 200_000, 128 << 20
WHOLE_REPORT_RUNS = 100_000
ROUNDS = 7
BARE = "import orjson, sys\nfor line in open(sys.argv[1], 'rb'): orjson.loads(line)"
# Each question about recent runs, with its exit code.
QUESTIONS = {"check": 1, "jobs": 0, "show last --type inbox-triage": 0, "report --since 7d": 0, "panel --since 7d": 0}


def command(words: str, home: Path) -> list[object]:
    return [BIN / "hermes-eval", *words.split(), "--home", home]


def ask(words: str, home: Path) -> dict:
    return orjson.loads(subprocess.run(command(f"{words} --json", home), stdout=subprocess.PIPE).stdout)


def last_week(home: Path) -> list[object]:
    """Return what two homes must agree on, if their times are to be set against each other."""
    problems = [problem["id"] for problem in ask("check", home)["problems"]]
    total, shown = ask("report --since 7d", home)["total"], ask("show last --type inbox-triage", home)
    return [problems, total["runs"], total["failed"], shown["run_id"], shown["requests"]]


def recent_questions(small: Path, large: Path, sizes: str) -> None:
    if last_week(small) != last_week(large):
        raise SystemExit(f"the homes differ in their last week:\n{last_week(small)}\n{last_week(large)}")
    for words, code in QUESTIONS.items():
        rivals = [process(*command(words, home), code=code) for home in (small, large)]
        few, many = median_times(rivals, ROUNDS, cpu_of_children)
        report(f"{words}, {sizes}", many / few, f"{many:.2f} s, {few:.2f} s", at_most=1.5)
        peak = peak_memory_mb(*command(words, large), code=code)
        report(f"{words}, peak MB", peak, "on the large home", at_most=80)


def grade_one_attempt(home: Path, started: float) -> float:
    """Let a job fire and the collector store its run. Return the CPU seconds of the pass of `grade` that follows."""
    story = Story(home)
    [job_id] = [job["id"] for job in story.cron.jobs.values() if job["name"] == "inbox-triage"]
    story.fire(job_id, started)
    story.write_log()
    process(*command("collect", home))()
    attempts = home / "eval" / "attempts.jsonl"
    size, began = attempts.stat().st_size, cpu_of_children()
    process(*command("grade", home))()
    if attempts.stat().st_size == size:
        raise SystemExit("grade did not keep the new attempt")
    return cpu_of_children() - began


def new_attempts(small: Path, large: Path, sizes: str) -> None:
    times: dict[Path, list[float]] = {small: [], large: []}
    for minutes_ago in range(ROUNDS, 0, -1):
        for home, taken in times.items():
            taken.append(grade_one_attempt(home, time.time() - 60 * minutes_ago))
    few, many = map(statistics.median, times.values())
    report(f"grade with one new attempt, {sizes}", many / few, f"{many:.2f} s, {few:.2f} s", at_most=1.5)


def whole_history(home: Path, runs: int) -> None:
    store = home / "eval" / "eval.jsonl"
    answer = ask("report", home)
    if answer["total"]["runs"] + answer["skipped"]["reviews"] != runs:
        raise SystemExit("report did not count every run")
    targets = {"report": 2, "panel": 3}
    rivals = [process(sys.executable, "-c", BARE, store), *(process(*command(name, home)) for name in targets)]
    bare, *times = median_times(rivals, ROUNDS, cpu_of_children)
    for (name, target), took in zip(targets.items(), times, strict=True):
        report(f"{name} / orjson.loads, {runs:,} runs", took / bare, f"{took:.2f} s, {bare:.2f} s", at_most=target)
    report("panel size in KB", (home / "eval" / "panel.html").stat().st_size / 1000, f"{runs:,} runs", at_most=500)
    peak = peak_memory_mb(*command("runs --json", home))
    report("runs --json, peak MB", peak, f"{runs:,} runs, {store.stat().st_size >> 20} MB", at_most=150)


def main(scale: float = 1) -> None:
    hold_to_one_core()
    os.environ["TZ"] = "UTC"  # in which Story writes its log lines
    many_runs, whole_report_runs = round(MANY_RUNS * scale), round(WHOLE_REPORT_RUNS * scale)
    with tempfile.TemporaryDirectory() as scratch:
        example = Path(scratch, "example")
        example_home(example)
        large = with_older_runs(example, Path(scratch, "large"), many_runs, round(DECISION_BYTES * scale))
        small = with_older_runs(example, Path(scratch, "small"), FEW_RUNS)
        timer_pass(large)
        sizes = f"{many_runs:,} / {FEW_RUNS:,} runs"
        recent_questions(small, large, sizes)
        new_attempts(small, large, sizes)
        whole_history(with_older_runs(example, Path(scratch, "whole"), whole_report_runs), whole_report_runs)
    finish()


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
