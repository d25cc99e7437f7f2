"""Run our installed programs, and wait for things, as the tests of every part do."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent


def unavailable(reason):
    """Skip on a user's machine, fail in CI."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def need(program):
    """Return the path of a program that the test cannot do without."""
    return shutil.which(program) or unavailable(f"{program} is not installed")


def run(program, *args, code=0, env=None, **options):
    """Run one of our console scripts and assert its exit code, unless `code` is None."""
    options.setdefault("text", not isinstance(options.get("input"), bytes))
    command = [BIN / program, *map(str, args)]
    done = subprocess.run(command, capture_output=True, env={**os.environ, **(env or {})}, timeout=120, **options)
    assert code in (None, done.returncode), f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


def until(condition, seconds=120):
    """Wait until the condition holds, and return its value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return value
