"""Real jobs for the tests to rehearse."""

import hashlib
import json
import subprocess

from tests.support.programs import BIN
from tests.support.schemas import validate

PRICES = "prices:\n  qwen3-30b: {input: 3, output: 15}\n  cheap: {input: 0.3, output: 1.5}\n"

# One process fires the job as the scheduler's tick does. Hermes names a session by the second in which it starts.
FIRE = """
import sys, time, hermes_logging
from cron.jobs import trigger_job
from cron.scheduler import tick
hermes_logging.setup_logging()
for _ in range(int(sys.argv[2])):
    time.sleep(1)
    trigger_job(sys.argv[1])
    tick(verbose=False)
"""


def fire(hermes, job, times):
    done = hermes.execute(hermes.executable.with_name("python"), "-c", FIRE, job, str(times))
    assert done.returncode == 0, done.stderr


def collect(hermes, config=PRICES):
    (hermes.home / "eval").mkdir(exist_ok=True)
    (hermes.home / "eval" / "config.yaml").write_text(config)
    done = hermes.execute(BIN / "hermes-eval", "collect")
    assert done.returncode == 0, done.stderr


def run_rehearse(hermes, *flags, code=0):
    command = [*hermes.network.enter, BIN / "hermes-eval", "rehearse", *map(str, flags)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=1800, cwd=hermes.cwd, env=hermes.env)
    assert done.returncode == code, done.stdout + done.stderr
    return done


def rehearse(hermes, *flags, code=0):
    report = json.loads(run_rehearse(hermes, *flags, "--json", code=code).stdout)
    validate("rehearsal", report)
    return report


def fingerprints(home):
    """Return every file of a home but our reports and our index."""
    files = [path for path in home.rglob("*") if path.is_file() and path.parent.name != "rehearsals"]
    files = [path for path in files if path.relative_to(home).parts[:2] != ("eval", "index.db")]
    return {path: hashlib.sha256(path.read_bytes()).hexdigest() for path in files}
