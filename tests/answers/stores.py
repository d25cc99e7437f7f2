"""Hand-written stores with only the documented keys, and the command line run on them."""

import itertools
import json
import random
import time
from datetime import UTC, datetime

from click.testing import CliRunner

from hermes_eval.cli import main

NOW = time.time()
HOUR, DAY = 3600, 86400
HOSTILE = '=1+1 <img src=x onerror="alert(1)"> [a](http://example.org) "q" \\ | `x` \x1b[31m\nnext {{ 7*7 }}'
_numbers = itertools.count()


def stamp(at):
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds")


def record(ago=HOUR, *, at=None, **changes):
    """Return a good run that started `ago` seconds ago."""
    at, number = NOW - ago if at is None else at, next(_numbers)
    return {
        "schema": 1,
        "run_id": f"{random.Random(number).getrandbits(64):016x}",
        "session_id": f"session-{number:06}",
        "profile": "default",
        "host": "one",
        "platform": "cli",
        "agent_type": "cli",
        "status": "complete",
        "started_at": stamp(at),
        "ended_at": stamp(at + 60),
        "wall_s": 60.0,
        "api_calls": 4,
        "api_errors": 0,
        "tool_calls": 3,
        "tools": {"read_file": 3},
        "tool_errors": 0,
        "peak_context_tokens": 5000,
        "input_tokens": 10_000,
        "output_tokens": 1000,
        "cached_tokens": 0,
        "latency_s": 20.0,
        "max_latency_s": 8.0,
        "models": ["local"],
        "repeats": 0,
        "end_reason": "text_response(finish_reason=stop)",
        "outcome": "completed",
        "hard_stopped": False,
        "interrupted": False,
        "failed": False,
        "failed_reasons": [],
        "degraded": False,
        "degraded_reasons": [],
        "regressions": None,
        "notes": [],
        **changes,
    }


def ended(outcome="error", end_reason=None):
    reason = "no_ending" if outcome == "unknown" else outcome
    return {"outcome": outcome, "end_reason": end_reason, "failed": True, "failed_reasons": [reason]}


TOOL_ERRORS = {"failed": True, "failed_reasons": ["tool_errors"], "tool_errors": 2}
REGRESSED = {"regressions": [{"metric": "input_tokens", "value": 30_000, "median": 10_000, "ratio": 3.0}]}


def write(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line if isinstance(line, str) else json.dumps(line)}\n" for line in lines))
    return path


class Operator:
    """Someone with a Hermes home, who runs our commands in it."""

    def __init__(self, home):
        self.home, self.file = home, home / "eval" / "eval.jsonl"

    def store(self, lines):
        write(self.file, lines)

    def configure(self, text):
        write(self.home / "eval" / "config.yaml", [text])

    def run(self, *args, code=0):
        done = CliRunner().invoke(
            main, [*map(str, args), "--home", str(self.home)], catch_exceptions=False, color=False
        )
        assert code in (None, done.exit_code), f"exit {done.exit_code}\n{done.output}"
        return done

    def text(self, *args, code=0):
        return self.run(*args, code=code).stdout

    def json(self, *args, code=0):
        return json.loads(self.text(*args, "--json", code=code))

    def refused(self, *args):
        return self.run(*args, code=2).stderr
