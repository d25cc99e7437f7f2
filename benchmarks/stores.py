"""What Hermes' own stores add to `check` and to the panel: `python -m benchmarks.stores [SCALE]`."""

import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import orjson

from hermes_eval.store.run import moment
from tests.support.stores import Cron, Kanban, State, iso

from .homes import DAY, example_home, read_lines, similar_run, timer_pass, write_lines
from .measure import BIN, cpu_of_children, finish, hold_to_one_core, median_times, process, report

RUNS, DAYS = 100_000, 90
JOBS, FIRINGS, CARDS, STATE_BYTES = 200, 1000, 5000, 1 << 30


def many_runs(example_store: Path, count: int) -> list[dict]:
    """Make runs like those of the example, all in the default profile."""
    rng, patterns, end = random.Random(1), read_lines(example_store), time.time() - 3600
    ends = [end - DAYS * DAY * (1 - number / count) for number in range(count)]
    return [similar_run(rng.choice(patterns), at, rng) | {"profile": "default"} for at in ends]


def write_home(home: Path, records: list[dict], card_count: int, state_bytes: int) -> None:
    """Spread the runs over the jobs and cards, and book the latest of them as Hermes would have."""
    cron_runs = [record for record in records if record["job_id"]]
    card_runs = [record for record in records if record["card_id"]]
    for number, record in enumerate(cron_runs):
        record.update(job_id=f"{number % JOBS:012x}", agent_type=f"cron:job-{number % JOBS}")
        record["job_name"] = f"job-{number % JOBS}"
    for number, record in enumerate(card_runs):
        record["card_id"] = f"t_{number * card_count // len(card_runs):08x}"
    for folder in ("eval", "logs"):
        (home / folder).mkdir(parents=True)
    (home / "logs" / "agent.log").touch()
    write_lines(home / "eval" / "eval.jsonl", records)

    cron = Cron(home)
    for number in range(JOBS):
        cron.job(f"{number:012x}", f"job-{number}", next_run_at=iso(time.time() + 86400))
    for record in cron_runs[-FIRINGS:]:
        cron.fire(record["job_id"], moment(record["started_at"]) - 1, took=record["wall_s"] + 2)
    cards, attempts = {}, []
    for record in card_runs:
        card_id, started = record["card_id"], int(moment(record["started_at"]))
        outcome = "completed" if record["outcome"] == "completed" else "crashed"
        times = {"started_at": started - 5, "ended_at": started + int(record["wall_s"]) + 1}
        attempts.append({"task_id": card_id, "status": outcome, "outcome": outcome, **times})
        cards[card_id] = {"id": card_id, "title": f"Brief {card_id}", "status": "done", "created_at": started}
    Kanban(home).insert("tasks", *(card | {"body": "Write the brief. " * 30} for card in cards.values()))
    Kanban(home).insert("task_runs", *attempts)

    prompt = "You are a careful assistant.\n" * (state_bytes // len(records) // 29)
    starts = {record["session_id"]: moment(record["started_at"]) for record in records}
    sessions = ({"id": key, "source": "cli", "started_at": at, "system_prompt": prompt} for key, at in starts.items())
    State(home).insert("sessions", *sessions)
    cron.heartbeat(time.time())


def ask(command: str, home: Path) -> dict:
    return orjson.loads(
        subprocess.run([BIN / "hermes-eval", command, "--json", "--home", home], stdout=subprocess.PIPE).stdout
    )


def main(scale: float = 1) -> None:
    hold_to_one_core()
    with tempfile.TemporaryDirectory() as scratch:
        home, bare_home = Path(scratch, "home"), Path(scratch, "bare")
        runs, cards = round(RUNS * scale), round(CARDS * scale)
        write_home(home, many_runs(example_home(Path(scratch, "example")), runs), cards, round(STATE_BYTES * scale))
        shutil.copytree(home, bare_home, ignore=shutil.ignore_patterns("cron", "*.db"))
        timer_pass(bare_home)
        timer_pass(home)
        listed = ask("jobs", home)
        if (len(listed["jobs"]), len(listed["cards"])) != (JOBS, cards):
            raise SystemExit("jobs did not read the stores")
        bare, whole = median_times([lambda: ask("check", bare_home), lambda: ask("check", home)], 5, cpu_of_children)
        stores = f"{JOBS} jobs, {cards:,} cards, {(home / 'state.db').stat().st_size >> 20} MB state.db"
        detail = f"{whole:.2f} s, {bare:.2f} s; {stores}"
        report(f"check with / without Hermes' stores, {runs:,} runs", whole / bare, detail, at_most=1.5)
        page = home / "eval" / "panel.html"
        took = median_times([process(BIN / "hermes-eval", "panel", "--home", home)], 1, cpu_of_children)[0]
        report("panel size in KB with those stores", page.stat().st_size / 1000, f"{took:.2f} s", at_most=1000)
    finish()


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
