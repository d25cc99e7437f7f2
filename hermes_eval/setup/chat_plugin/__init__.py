"""Add /jobs, /why and /mute to Hermes. This file runs in Hermes' environment, so it starts hermes-eval to answer."""

import asyncio
import functools
import json
import subprocess
from pathlib import Path
from typing import Any

PLUGIN = Path(__file__).absolute().parent
PROGRAM = "from hermes_eval.cli import main; main(prog_name='hermes-eval')"
TIMEOUT_S = 25  # Hermes' terminal chat waits for 30
LONGEST = 500  # characters after a command
COMMANDS = {
    "jobs": ("Show which jobs are not getting done", ""),
    "why": ("Show why a job failed", "JOB"),
    "mute": ("Send no alerts about a job for a while", "JOB 2d"),
}
NOT_HERE = (
    "hermes-eval cannot be started from Hermes, so nothing was checked or muted. "
    "Run `hermes-eval setup` again where Hermes runs: in Docker, that is inside the container."
)


def register(ctx: Any) -> None:
    """Register the commands. Hermes calls this when it loads the plugin."""
    for name, (description, hint) in COMMANDS.items():
        ctx.register_command(name, functools.partial(handle, name), description=description, args_hint=hint)


async def handle(command: str, typed: str) -> str:
    """Answer in a thread, so that the gateway goes on serving its other chats."""
    return await asyncio.to_thread(answer, command, typed)


def answer(command: str, typed: str) -> str:
    """Return the reply to a command. It never raises, because the gateway would then report an unknown command."""
    if len(typed) > LONGEST:
        return f"That is too long for a job's name: the limit is {LONGEST} characters."
    try:
        python = json.loads((PLUGIN / "install.json").read_bytes())["python"]
        # -E and -P keep Hermes' PYTHONPATH and working directory out of our imports.
        words = [python, "-E", "-P", "-X", "utf8", "-c", PROGRAM, "chat", "answer", f"--home={PLUGIN.parents[1]}"]
        words += ["--", command, typed.replace("\0", "")]
        done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, timeout=TIMEOUT_S)
    except subprocess.TimeoutExpired:
        return f"hermes-eval did not answer within {TIMEOUT_S} seconds. Try again."
    except (OSError, ValueError, KeyError):
        return NOT_HERE
    if done.returncode == 0 and done.stdout:
        return done.stdout.decode(errors="replace").strip()
    if b"ModuleNotFoundError" in done.stderr:
        return NOT_HERE
    return "hermes-eval failed, so jobs may be failing unseen. At a terminal, run: hermes-eval doctor"
