"""Check that the collector's last pass was recent and that it understands the logs. Nothing here writes."""

import time
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from hermes_tool_policy.common.errors import BadFile, Error
from hermes_tool_policy.common.hermes_config import parse_hermes_config
from hermes_tool_policy.common.homes import Home
from hermes_tool_policy.common.words import counted

from ..collector.follow import Follower, Moved
from ..collector.format_check import FormatCheck
from ..collector.record_file import AMENDMENTS, STORE, RecordFile
from ..collector.status import STALLED_S, read_status
from ..config import load_config
from ..scoring.clock import Clock
from ..scoring.settings import Settings
from ..scoring.tracker import Tracker
from .finding import Finding

_SAMPLE_BYTES = 4 << 20


def check(home: Home) -> Iterator[Finding]:
    """Check the config, the last pass and each chosen profile's log."""
    profiles = home.profiles()
    try:
        load_config(home)
    except BadFile as error:
        yield Finding("problem", "config", str(error))
    try:
        RecordFile(home.eval_dir / STORE)
        RecordFile(home.eval_dir / AMENDMENTS)
    except (Error, OSError) as error:
        yield Finding("problem", "collector", str(error))
    status = read_status(home)
    if status is None:
        yield Finding("problem", "collector", "no pass yet; run `hermes-eval setup` or `hermes-eval collect`")
    else:
        age = time.time() - status.last_pass
        when = datetime.fromtimestamp(status.last_pass).astimezone()
        text = f"the last pass was {max(age, 0) / 60:.0f} min ago, at {when:%Y-%m-%d %H:%M %Z}"
        yield Finding("problem" if age > STALLED_S else "ok", "collector", text)
    if status and status.failure:
        yield Finding("problem", "collector", status.failure)
    known = status.problems if status else []
    for name, directory in profiles.items():
        problems = [problem for problem in known if problem.startswith(f"{name}: ")]
        findings = [Finding(level, topic, f"{name}: {text}") for level, topic, text in _check_log(directory)]
        problems += [finding.text for finding in findings if finding.level == "problem"]
        if problems:
            findings = [Finding("problem", "log", problem) for problem in dict.fromkeys(problems)]
        yield from findings
        if _serves_other_profiles(directory):
            text = "its gateway serves several profiles; up to Hermes 0.19 their chats may be stored under this one"
            yield Finding("note", "log", f"{name}: {text}")


def _serves_other_profiles(profile_dir: Path) -> bool:
    path = profile_dir / "config.yaml"
    try:
        config = parse_hermes_config(path.read_bytes(), str(path))
    except (Error, OSError):
        return False
    sections = [config, config.get("gateway")]
    return any(isinstance(section, dict) and section.get("multiplex_profiles") for section in sections)


def _check_log(profile_dir: Path) -> Iterator[Finding]:
    """Read the end of a profile's log afresh, as the collector would."""
    tracker, format_check = Tracker(Settings(), Clock()), FormatCheck()
    try:
        log = Follower(profile_dir, known=[])
        log.skip_to_last(_SAMPLE_BYTES)
        for block in log.read():
            format_check.see_block(block)
            tracker.feed(block.events)
    except Moved:
        yield Finding("note", "log", "the log was rotated while it was read; run doctor again")
        return
    except OSError as error:
        yield Finding("problem", "log", f"{error.filename}: {error.strerror}")
        return
    for run in tracker.take_finished():
        format_check.see_run(run)
    format_check.conclude(tracker)
    for problem in log.problems:
        yield Finding("problem", "log", problem)
    if format_check.warning:
        yield Finding("problem", "log", format_check.warning)
    elif not log.all_files:
        yield Finding("note", "log", f"no log yet at {profile_dir / 'logs' / 'agent.log'}")
    elif not tracker.runs_seen:
        yield Finding("note", "log", "agent.log shows no run yet; `hermes -z` logs none")
    else:
        yield Finding("ok", "log", f"the log is understood: {counted(tracker.runs_seen, 'run')} in the latest lines")
