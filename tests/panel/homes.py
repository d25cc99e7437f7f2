"""A home with one profile for each thing that the panel must get right."""

import json

from tests.answers.stores import DAY, HOUR, NOW, Operator, ended, record, stamp, write
from tests.support.stores import Cron, Kanban, State

MARKUP = '<img src=x onerror="alert()">'
LONG_NAME = "Collect the nightly figures of every shop and send them to " * 3
LAST_ERROR = "RuntimeError: HTTP 402: the account has no credit left"
OUTPUT = "\n".join(f"copying file {number} {MARKUP}" for number in range(100)) + "\ntar: No space left on device"
GATE_REASON = "passed in the baseline and no longer: " + ", ".join(f"task-{number}" for number in range(60))
PRICES = "prices: {local: {input: 1, output: 1}, other: {input: 9, output: 9}}"


def cron_run(ago, job_id, name, profile="default", **fields):
    return record(ago, agent_type=f"cron:{name}", job_id=job_id, platform="cron", profile=profile, **fields)


def three_healthy_jobs(folder):
    """Write three healthy jobs, with a failure that came twice and is long over."""
    cron, runs = Cron(folder), []
    for name in ("digest", "inbox", "links"):
        cron.job(name, name)
        runs += [cron_run(hours * HOUR, name, name) for hours in range(1, 20)]
    return runs + [cron_run(days * DAY, "inbox", "inbox", **ended("error", "disk_full")) for days in (3, 9)]


def many_cards(root):
    """Write 300 cards, of which 200 never started."""
    board, runs = Kanban(root), []
    cards = [{"id": f"t_{n:08x}", "title": f"Translate page {n}.", "created_at": int(NOW)} for n in range(300)]
    board.insert("tasks", *(card | {"assignee": "board", "status": "done"} for card in cards[:100]))
    board.insert("tasks", *(card | {"assignee": "board", "status": "todo"} for card in cards[100:]))
    for number, card in enumerate(cards[:100]):
        runs.append(record(HOUR + number * 100, agent_type="kanban", card_id=card["id"], profile="board"))
    return runs


def changed_jobs(folder):
    """Write `report`, which uses 59% more since an edit two days ago, and `turns`, whose two models take turns."""
    cron, state, runs = Cron(folder), State(folder), []
    for name in ("report", "turns"):
        cron.job(name, name)
    for number in range(112):
        ago, factor = (number * 6 + 1) * HOUR, 1.59 if number < 8 else 1
        usage = {"input_tokens": round(10_000 * factor), "output_tokens": round(1000 * factor), "wall_s": 60 * factor}
        run = cron_run(ago, "report", "report", "costs", **usage)
        state.session(run["session_id"], NOW - ago, system_prompt="Be brief." + "\nThink twice." * (number < 8))
        runs += [run, cron_run(ago, "turns", "turns", "costs", models=[("local", "other")[number % 2]])]
    return runs


def failing_jobs(root, folder):
    cron, state = Cron(folder), State(folder)
    cron.job("sync", "sync")
    older = cron_run(3 * HOUR, "sync", "sync", "docs", **ended("error", "the_older_cause"))
    latest = cron_run(HOUR, "sync", "sync", "docs", **ended("error", "the_latest_cause"))
    at, session = NOW - HOUR, latest["session_id"]
    cron.fire("sync", at - 1, error=LAST_ERROR)
    state.session(session, at)
    state.message(session, at, "user", "Sync the docs.")
    for number in range(7):
        call = {"id": f"c{number}", "function": {"name": "read_file", "arguments": "{}"}}
        state.message(session, at + 1 + number, "assistant", "", tool_calls=json.dumps([call]))
        result = json.dumps({"error": f"File not found: page-{number}.md"})
        state.message(session, at + 1 + number, "tool", result, tool_call_id=call["id"])
    cron.job("backup", "backup", no_agent=True)
    cron.fire("backup", NOW - 2 * HOUR, error=f"Script exited with code 2\nstderr:\n{OUTPUT}")
    runs = [older, latest]
    for city in ("Oslo", "Rome"):
        cron.job(city, LONG_NAME + city)
        runs.append(cron_run(HOUR, city, LONG_NAME + city, "docs"))

    verdict = {"gate": {"reasons": [GATE_REASON], "baseline": {"broke": ["task-59"]}}}
    report = write(root / "eval" / "reports" / "nightly.json", [verdict])
    failures = [{"task_id": task, "graders": ["check"], "detail": f"{task} got 10"} for task in ("flaky", "task-59")]
    line = {"schema": 1, "ts": stamp(NOW - HOUR), "name": "nightly", "profile": "docs", "scheduled": True, "groups": {}}
    result = {"gate_passed": False, "pass_rate": 0.5, "report": str(report), "failures": failures}
    write(root / "eval" / "suites.jsonl", [line | result])
    return runs


def forgotten_card(root):
    """Write a card whose worker crashed days ago, and that nobody has tried again."""
    board = Kanban(root)
    board.card("t_0000dead", "Mend the old index", "todo", assignee="board", created_at=int(NOW - 9 * DAY))
    board.attempt("t_0000dead", NOW - 5 * DAY, "crashed", error="pid 7 killed by signal 9", profile="board")


def fill_home(root):
    """Write the profiles default, board, costs and docs, and return the home's operator."""
    folders = {name: root / "profiles" / name for name in ("board", "costs", "docs")}
    for folder in folders.values():
        write(folder / "config.yaml", ["{}"])
    runs = three_healthy_jobs(root) + many_cards(root) + changed_jobs(folders["costs"])
    runs += failing_jobs(root, folders["docs"])
    forgotten_card(root)
    operator = Operator(root)
    operator.store(sorted(runs, key=lambda run: run["started_at"]))
    operator.configure(PRICES)
    return operator
