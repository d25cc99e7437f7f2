"""Make homes of any size from the example history, as the timers would have left them."""

import os
import random
import shutil
import sqlite3
import sys
import time
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import orjson

from hermes_eval.store.run import moment
from tests.support.programs import ROOT
from tests.support.stores import iso

from .measure import BIN, process

DAY = 86400
EXAMPLE_DAYS, OLDER_DAYS = 22, 365  # the example history is younger than the first, and older runs fill the second
KEPT_FIRINGS = 1000  # by Hermes, in each profile
DECISION_FILE_BYTES = 32 << 20  # at which the policy rotates its log


def example_home(home: Path) -> Path:
    """Write and collect the example history, and return its store."""
    process(sys.executable, ROOT / "examples" / "make_history.py", home)()
    process(BIN / "hermes-eval", "collect", "--home", home)()
    return home / "eval" / "eval.jsonl"


def read_lines(path: Path) -> list[dict]:
    return [orjson.loads(line) for line in path.read_bytes().splitlines()]


def write_lines(path: Path, lines: list[dict]) -> None:
    path.write_bytes(b"".join(orjson.dumps(line) + b"\n" for line in lines))


def similar_run(record: dict, ended: float, rng: random.Random) -> dict:
    """Copy a run with new ids, another time and slightly different figures."""
    run = record | {"run_id": f"{rng.getrandbits(64):016x}"}
    run["session_id"] = f"{record['session_id']}_{run['run_id']}"
    for key in ("input_tokens", "output_tokens", "peak_context_tokens"):
        run[key] = round(run[key] * rng.uniform(0.9, 1.1))
    run.update(started_at=iso(ended - run["wall_s"]), ended_at=iso(ended), last_seen_at=iso(ended))
    return run


def with_older_runs(example: Path, home: Path, runs: int, decision_bytes: int = 0) -> Path:
    """Copy the example home, and put older runs of its cron jobs and chats before its own, up to `runs` in all.

    Their firings are booked, kept by a pass of `grade`, and then pruned as Hermes does. One in fifty has an amendment.
    """
    shutil.copytree(example, home, ignore=shutil.ignore_patterns("eval.jsonl", "state.json", "status.json", "index*"))
    records = read_lines(example / "eval" / "eval.jsonl")
    patterns = [record for record in records if not record["card_id"]]
    rng, count = random.Random(1), runs - len(records)
    end = time.time() - EXAMPLE_DAYS * DAY
    older = [
        similar_run(rng.choice(patterns), end - OLDER_DAYS * DAY * (1 - number / count), rng) for number in range(count)
    ]
    write_lines(home / "eval" / "eval.jsonl", older)
    write_lines(home / "eval" / "amendments.jsonl", older[::50])
    book_firings(home, older)
    if decision_bytes:
        add_decisions(home, [run for run in older if run["profile"] == "default"], decision_bytes)
    timer_pass(home)
    prune_firings(home)
    timer_pass(home)
    return home


def book_firings(home: Path, runs: list[dict]) -> None:
    rows = defaultdict(list)
    for run in runs:
        if run["job_id"]:
            started, ended = iso(moment(run["started_at"]) - 0.1), iso(moment(run["ended_at"]) + 0.1)
            status, error = "completed", None
            if run["outcome"] == "error":
                status, error = "failed", "RuntimeError: HTTP 503: Loading model"
            folder = home if run["profile"] == "default" else home / "profiles" / run["profile"]
            rows[folder].append((run["run_id"], run["job_id"], "builtin", status, started, started, ended, error))
    columns = "id, job_id, source, status, claimed_at, started_at, finished_at, error"
    for folder, firings in rows.items():
        with closing(sqlite3.connect(folder / "cron" / "executions.db")) as database, database:
            database.executemany(f"INSERT INTO executions ({columns}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)", firings)


def prune_firings(home: Path) -> None:
    for path in home.rglob("executions.db"):
        with closing(sqlite3.connect(path, isolation_level=None)) as database:
            latest = f"SELECT id FROM executions ORDER BY claimed_at DESC LIMIT {KEPT_FIRINGS}"
            database.execute(f"DELETE FROM executions WHERE id NOT IN ({latest})")
            database.execute("VACUUM")


def add_decisions(home: Path, runs: list[dict], size: int) -> None:
    """Fill the default profile's rotated decision logs with calls like the example's, shared out among the runs."""
    log = home / "tool-policy" / "decisions.jsonl"
    patterns = read_lines(log)
    rng, lines, written = random.Random(1), [], 0
    count = size * len(patterns) // log.stat().st_size
    while written < size:
        run = runs[max(0, len(runs) - 1 - len(lines) * len(runs) // count)]  # the newest first
        call = rng.choice(patterns) | {"ts": run["ended_at"], "session_id": run["session_id"]}
        lines.append(orjson.dumps(call) + b"\n")
        written += len(lines[-1])
    per_file = len(lines) * DECISION_FILE_BYTES // size + 1
    for number, first in enumerate(range(0, len(lines), per_file), 1):
        rotated = log.with_name(f"{log.name}.{number}")
        rotated.write_bytes(b"".join(reversed(lines[first : first + per_file])))
        last_write = moment(orjson.loads(lines[first])["ts"])
        os.utime(rotated, (last_write, last_write))


def timer_pass(home: Path) -> None:
    """Do what the schedulers and our timer do while nothing fires."""
    for path in (*home.rglob("ticker_heartbeat"), *home.rglob("ticker_last_success")):
        path.write_text(str(time.time()))
    for command in ("collect", "grade"):
        process(BIN / "hermes-eval", command, "--home", home)()
