"""Speed of `report` and `panel` and memory of `runs` and `show`, as whole processes: `python -m benchmarks.answers`."""

import random
import subprocess
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path

import orjson

from tests.support.hermes import Hermes
from tests.support.network import Network
from tests.support.programs import ROOT
from tests.support.scripted_model import ScriptedModel

from .measure import BIN, cpu_of_children, finish, hold_to_one_core, median_times, peak_memory_mb, process, report

RUNS, DAYS, AGENT_TYPES = 100_000, 90, 24
DECISION_FILES, DECISION_FILE_BYTES = 4, 32 << 20
BARE = "import orjson, sys\nfor line in open(sys.argv[1], 'rb'): orjson.loads(line)"

# Runs in Hermes' environment, and gives `hermes insights` a session for each of our runs.
FILL_SESSIONS = """
import json, sys
from hermes_state import SessionDB
db = SessionDB()
for run in map(json.loads, open(sys.argv[1])):
    session = run["run_id"]
    db.create_session(session, run["platform"], model=run["models"][0])
    db.update_token_counts(session, input_tokens=run["input_tokens"], output_tokens=run["output_tokens"])
    for tool in run["tools"]:
        db.append_message(session, "tool", "result", tool_name=tool)
    db.end_session(session, "done")
"""


def example_home(home: Path) -> Path:
    """Collect the example history, and return its store."""
    process(sys.executable, ROOT / "examples" / "make_history.py", home)()
    process(BIN / "hermes-eval", "collect", "--home", home)()
    return home / "eval" / "eval.jsonl"


def enlarge(store: Path) -> None:
    """Replace the store by many runs that are like its own, with new ids, times and figures."""
    rng, now = random.Random(1), time.time()
    records = [orjson.loads(line) for line in store.read_bytes().splitlines()]
    copies = AGENT_TYPES // len({record["agent_type"] for record in records} - {"review"})
    with store.open("wb") as file:
        for index in range(RUNS):
            record, at = dict(rng.choice(records)), now - DAYS * 86400 * (1 - index / RUNS) - 3600
            record["run_id"] = f"{rng.getrandbits(64):016x}"
            if record["agent_type"] != "review":
                record["agent_type"] += f"-{rng.randrange(copies)}"
            for key in ("input_tokens", "output_tokens", "peak_context_tokens", "latency_s", "wall_s"):
                record[key] = round(record[key] * rng.uniform(0.9, 1.1), 3 if key.endswith("_s") else None)
            for key, moment in (("started_at", at - record["wall_s"]), ("ended_at", at)):
                record[key] = datetime.fromtimestamp(moment).astimezone().isoformat(timespec="milliseconds")
            file.write(orjson.dumps(record) + b"\n")


def show_beside_large_logs(home: Path) -> None:
    """The rotated decision logs repeat the example's lines, so the shown run's session has its share of them."""
    log = home / "profiles" / "docs" / "tool-policy" / "decisions.jsonl"
    lines = log.read_bytes()
    rotated = [log.with_name(f"{log.name}.{number + 1}") for number in range(DECISION_FILES)]
    for path in rotated:
        path.write_bytes(lines * (DECISION_FILE_BYTES // len(lines) + 1))
    command = [BIN / "hermes-eval", "show", "last", "--type", "kanban", "-p", "docs", "--json", "--home", home]
    if not orjson.loads(subprocess.check_output(command))["exact_repeats"]:
        raise SystemExit("show did not find its run in the decision logs")
    size = sum(path.stat().st_size for path in rotated) >> 20
    report("show, peak MB", peak_memory_mb(*command), f"beside {size} MB of decision logs", at_most=150)
    for path in rotated:
        path.unlink()


def amend(store: Path) -> None:
    """Correct one run in fifty."""
    corrected = store.read_bytes().splitlines(keepends=True)[::50]
    store.with_name("amendments.jsonl").write_bytes(b"".join(corrected))


def against_insights(folder: Path, home: Path, store: Path) -> None:
    """Both run in a network namespace with loopback alone, since Hermes would call out."""
    network = Network()
    try:
        with ScriptedModel(network.listen()) as model:
            hermes = Hermes("0.19.0", folder / "user", network, model)
            hermes.execute(hermes.executable.with_name("python"), "-c", FILL_SESSIONS, store).check_returncode()
            runs = len(store.read_bytes().splitlines())
            if str(runs) not in (printed := hermes.command("insights")):
                raise SystemExit(f"hermes insights does not see the {runs} sessions:\n{printed}")
            commands = [(hermes.executable, "insights"), (BIN / "hermes-eval", "report", "--home", home)]
            theirs, ours = median_times(
                [lambda c=command: hermes.execute(*c).check_returncode() for command in commands], 7
            )
    finally:
        network.close()
    report(f"report / hermes insights, {runs} runs", ours / theirs, f"{ours:.3f} s, {theirs:.3f} s", at_most=0.5)


def main() -> None:
    hold_to_one_core()
    with tempfile.TemporaryDirectory() as scratch:
        home, page = Path(scratch, "home"), Path(scratch, "panel.html")
        store = example_home(home)
        against_insights(Path(scratch), home, store)
        show_beside_large_logs(home)
        enlarge(store)
        amend(store)
        peak = peak_memory_mb(BIN / "hermes-eval", "runs", "--json", "--home", home)
        report("runs --json, peak MB", peak, f"{RUNS:,} runs, {store.stat().st_size >> 20} MB", at_most=150)
        rivals = {
            "report": process(BIN / "hermes-eval", "report", "--home", home),
            "panel": process(BIN / "hermes-eval", "panel", "--home", home, "--out", page),
        }
        bare, *times = median_times([process(sys.executable, "-c", BARE, store), *rivals.values()], 7, cpu_of_children)
        for name, took in zip(rivals, times, strict=True):
            report(f"{name} / orjson.loads, {RUNS:,} runs", took / bare, f"{took:.2f} s, {bare:.2f} s", at_most=3)
        report("panel size in KB", page.stat().st_size / 1000, f"{AGENT_TYPES} agent types", at_most=500)
    finish()


if __name__ == "__main__":
    main()
