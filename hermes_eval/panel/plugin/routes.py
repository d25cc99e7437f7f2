"""The tab's one route. This file runs in Hermes' own environment, so it has hermes-eval make each page."""

import json
import subprocess
from pathlib import Path

from fastapi import APIRouter  # type: ignore[import-not-found]

PLUGIN = Path(__file__).absolute().parents[1]
PROGRAM = "from hermes_eval.cli import main; main(prog_name='hermes-eval')"
TIMEOUT_S = 120
AGAIN = "Run `hermes-eval dashboard install` again where Hermes runs: in Docker, that is inside the container."


def page(profile: str = "", run: str = "") -> dict[str, str]:
    """Return the `html` of a profile's panel or of one run, or else an `error` that says why there is none."""
    options = [f"--home={PLUGIN.parents[1]}", f"--run={run}"]
    if profile:
        options.append(f"--profile={profile}")
    try:
        python = json.loads((PLUGIN / "install.json").read_bytes())["python"]
        # -E and -P keep Hermes' PYTHONPATH and working directory out of our imports.
        command = [python, "-E", "-P", "-X", "utf8", "-c", PROGRAM, "dashboard", "page", *options]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=TIMEOUT_S)
    except subprocess.TimeoutExpired:
        return {"error": f"hermes-eval did not answer within {TIMEOUT_S} seconds."}
    except (OSError, ValueError, KeyError) as error:
        return {"error": f"hermes-eval cannot be started: {error}. {AGAIN}"}
    if done.returncode == 0 and done.stdout:
        return {"html": done.stdout.decode(errors="replace")}
    message = done.stderr.decode(errors="replace").strip()
    if done.returncode == 2:  # it ran, and names the cause
        return {"error": message.removeprefix("hermes-eval: ")}
    last_line = message.rpartition("\n")[2] or f"exit status {done.returncode}"
    return {"error": f"hermes-eval failed in {python}: {last_line}. {AGAIN}"}


router = APIRouter()
router.add_api_route("/page", page)
