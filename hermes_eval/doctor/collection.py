"""Is the timer active, was the last pass recent, and is the log understood? Nothing here writes."""

import os
import time
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from hermes_tool_policy.common.errors import BadFile
from hermes_tool_policy.common.homes import Home
from hermes_tool_policy.common.words import counted

from ..collector import doubts
from ..collector.follow import TAIL_BYTES
from ..collector.state import ProfileState
from ..collector.status import STALLED_S, read_status
from ..config import load_config
from ..scoring.clock import Clock
from ..scoring.events import Scanner
from ..scoring.settings import Settings
from ..scoring.slices import decode
from ..scoring.tracker import Tracker
from ..systemd.manager import Manager
from .finding import Finding

_SAMPLE_BYTES = 4 << 20


def check_timer(home: Home) -> Iterator[Finding]:
    """Ask the user's systemd and the system's."""
    answers = {manager: manager.timer_active() for manager in (Manager(system=False), Manager(system=True))}
    active = next((manager for manager, answer in answers.items() if answer), None)
    if active:
        yield Finding("ok", "timer", f"the {'user' if active.flags else 'system'} timer is active")
        for name in active.for_other_homes(home):
            yield Finding("problem", "timer", f"{name} works on another home than {home.root}")
        if active.last_pass_failed():
            yield Finding("problem", "timer", f"its last pass failed; see `{active.journal()}`")
    elif False in answers.values():
        advice = "run `hermes-eval install`, or pass --no-timer if you collect some other way"
        yield Finding("problem", "timer", f"the timer is not active; {advice}")
    else:
        yield Finding("note", "timer", "no timer is active: systemd cannot be reached from here")


def check(home: Home) -> Iterator[Finding]:
    """The config, the last pass and each chosen profile's log."""
    profiles = home.profiles()
    try:
        load_config(home)
    except BadFile as error:
        yield Finding("problem", "config", str(error))
    status = read_status(home)
    if status is None:
        yield Finding("problem", "collector", "no pass yet; run `hermes-eval install` or `hermes-eval collect`")
    else:
        age, when = time.time() - status.last_pass, datetime.fromtimestamp(status.last_pass).astimezone()
        text = f"the last pass was {max(age, 0) / 60:.0f} min ago, at {when:%Y-%m-%d %H:%M %Z}"
        yield Finding("problem" if age > STALLED_S else "ok", "collector", text)
    for name, directory in profiles.items():
        level, topic, text = _check_log(directory / "logs" / "agent.log")
        text = f"{name}: {text}"
        known = [problem for problem in status.problems if problem.startswith(f"{name}: ")] if status else []
        yield from (Finding("problem", "log", problem) for problem in known if problem != text)
        if level == "problem" or not known:
            yield Finding(level, topic, text)


def _check_log(path: Path) -> Finding:
    try:
        with path.open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - _SAMPLE_BYTES, 0))
            text = decode(file.read(_SAMPLE_BYTES).rpartition(b"\n")[0] + b"\n")
    except FileNotFoundError:
        return Finding("note", "log", f"no log yet at {path}")
    except OSError as error:
        return Finding("problem", "log", f"{path}: {error.strerror}")
    tracker, state = Tracker(Settings(), Clock()), ProfileState()
    tracker.feed(Scanner().scan(text))
    for run in tracker.take_finished():
        doubts.observe(run, state)
    if doubt := doubts.doubt(text[-TAIL_BYTES:], tracker, state):
        return Finding("problem", "log", doubt)
    if not (count := tracker.runs_seen):
        return Finding("note", "log", "agent.log shows no run yet; `hermes -z` logs none")
    return Finding("ok", "log", f"the log is understood: {counted(count, 'run')} in the latest lines")
