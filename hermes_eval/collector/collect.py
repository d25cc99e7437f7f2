"""Run one pass of the collector. A pass that finds no file changed reads none, and does not load the scorer."""

import contextlib
import fcntl
import os
import time
from collections.abc import Iterator
from datetime import tzinfo
from typing import NamedTuple

from hermes_tool_policy import __version__
from hermes_tool_policy.common.files import private_dir
from hermes_tool_policy.common.homes import Home

from .logfiles import all_log_paths, signature
from .status import Status, note_failed_pass, read_status, touch_status, write_status


class Result(NamedTuple):
    """The counts and messages of one pass."""

    added: int
    amended: int
    messages: list[str]
    failures: list[str]  # why some profiles could not be read
    panel: bool  # config.yaml asks for the panel


def collect_runs(home: Home, zone: tzinfo | None = None) -> Result:
    """Append every newly finished run of the home's chosen profiles. A bad config.yaml raises before any writing."""
    inputs = input_signatures(home)  # before they are read, so that no later change is missed
    status = read_status(home)
    if status and status.files == inputs | own_signatures(home) and (status.due is None or time.time() < status.due):
        touch_status(home)
        return Result(0, 0, status.problems, [], status.panel)

    from ..config import load_config
    from ..scoring.clock import Clock
    from .full_pass import full_pass

    config = load_config(home)
    panel = config.panel != "off"
    private_dir(home.eval_dir)
    with collector_lock(home):
        try:
            done = full_pass(home, config.settings, Clock(zone))
            files = {} if done.failures else inputs | own_signatures(home)
            problems = done.problems + done.failures
            write_status(home, Status(time.time(), problems, files, done.due, panel, _zone_name(zone)))
        except Exception as error:
            note_failed_pass(home, error)
            raise
    return Result(done.added, done.amended, done.remarks + done.problems, done.failures, panel)


@contextlib.contextmanager
def collector_lock(home: Home) -> Iterator[None]:
    """Hold the lock that orders all writers of the store, waiting for it if necessary."""
    lock = os.open(home.eval_dir, os.O_RDONLY)  # the directory itself, which no clean-up deletes
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
    finally:
        os.close(lock)


def _zone_name(zone: tzinfo | None) -> str | None:
    """Return a zone as `--tz` takes it."""
    if zone is None:
        return None
    return str(zone).removeprefix("UTC") or "UTC"  # a fixed offset prints as UTC+02:00


def own_signatures(home: Home) -> dict[str, str]:
    """Return a signature for each file that a pass writes."""
    return {name: signature(home.eval_dir / name) for name in ("eval.jsonl", "amendments.jsonl", "state.json")}


def input_signatures(home: Home) -> dict[str, str]:
    """Return a signature for each thing that decides what a pass finds: the release, the config and the logs."""
    files = {"hermes-eval": __version__, "config.yaml": signature(home.eval_dir / "config.yaml")}
    for name, directory in home.profiles().items():
        try:
            paths = all_log_paths(directory)
        except OSError:
            files[name] = "unreadable"
            continue
        for path in paths:
            files[f"{name}/{path.relative_to(directory / 'logs')}"] = signature(path)
    return files
