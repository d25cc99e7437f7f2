"""Is the tool policy's hook really firing? Compares the runs in agent.log with the calls in decisions.jsonl."""

import functools
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.homes import Home
from hermes_tool_policy.common.words import counted
from hermes_tool_policy.engine.in_force import FOLDER
from hermes_tool_policy.engine.journal import DECISIONS
from hermes_tool_policy.logs import moment, read_decisions, text
from hermes_tool_policy.status import Status, status
from hermes_tool_policy.wiring.profile import read_record

from .. import score_files
from ..collector.logfiles import log_paths
from .finding import Finding

_SLACK_S = 1
_RECENT_S = 7 * 86400  # before the newest run; older silence no longer counts
_NAMED = 10
_FAILED = re.compile(
    rb"(\S+ [\d:]+),\d+ WARNING (?:\[\S+\] )?\S+: shell hook (?:failed|timed out after \S+) "
    rb"\(event=pre_tool_call command=.*hermes.tool.policy"
)

Record = dict[str, Any]
Times = dict[str | Path, list[float]]


def check(home: Home) -> list[Finding]:
    """The findings for each chosen profile that has a policy."""
    findings = []
    call_times = functools.cache(lambda: _call_times(home))
    for name, profile_dir in home.profiles().items():
        try:
            found = list(_check_profile(profile_dir, call_times))
        except (OSError, Error) as error:
            found = [Finding("problem", "hook", f"cannot be checked: {error}")]
        findings += [finding._replace(text=f"profile {name}: {finding.text}") for finding in found]
    return findings or [Finding("note", "hook", "no tool policy is set up")]


def _check_profile(profile_dir: Path, call_times: Callable[[], Times]) -> Iterator[Finding]:
    state, record = status(profile_dir), read_record(profile_dir)
    if not (state.manifest or state.adapters or state.last_fired):
        return
    if state.error:
        yield Finding("problem", "hook", f"the manifest is broken: {state.error}")
    for problem in state.problems:
        yield Finding("problem", "hook", problem)
    if not state.adapters:
        yield Finding("note", "hook", "the hook is not installed; `hermes-tool-policy install` does that")
        if record and not record.get("adapter"):
            return  # it was uninstalled on purpose
    paths = log_paths(profile_dir)
    runs = [run for run in score_files(paths) if run["session_id"]] if paths else []
    turns = defaultdict(list)
    for run in runs:
        turns[run["session_id"]].append(_start(run))
    runs = [run for run in runs if run["tool_calls"] and moment(run, "started_at")]
    silent = [run for run in runs if not _was_seen(run, call_times(), profile_dir, turns[run["session_id"]])]
    since = max(_watched_since(profile_dir, state, record), max(map(_start, runs), default=0) - _RECENT_S)
    recent, earlier = [run for run in silent if _start(run) >= since], [run for run in silent if _start(run) < since]
    watched = len(runs) - len(earlier)
    if failures := [at for at in _failures(paths) if (moment({"ts": at}) or 0) + 1 > since]:
        summary = f"Hermes could not run the shell hook and let a call through (times: {len(failures)})"
        yield Finding("problem", "hook", f"{summary}; see agent.log at {failures[-1]}")
    if recent:
        causes = "an unapproved shell hook, a surface without hooks, safe mode, a gateway not restarted or a full disk"
        summary = (
            f"the hook was silent in {len(recent)} of {counted(watched, 'run')} whose tools ran: {_sessions(recent)}"
        )
        yield Finding("problem", "hook", f"{summary}. Usual causes: {causes}")
    elif watched:
        every = f"all {watched} runs" if watched > 1 else "the one run"
        yield Finding("ok", "hook", f"mode {state.mode or 'none'}; the hook fired in {every} that used tools")
    else:
        when = "lately" if earlier else "yet"
        yield Finding("note", "hook", f"no run has used a tool {when}, so nothing shows that the hook fires")
    if earlier:
        summary = f"the hook was silent in {counted(len(earlier), 'run')} from before the install, or over a week back"
        yield Finding("note", "hook", f"{summary}: {_sessions(earlier)}")


def _failures(paths: list[Path]) -> Iterator[str]:
    """When Hermes gave up on our shell hook for one call, which can be in a run that has other decisions."""
    for path in paths:
        with path.open("rb") as log:
            for line in log:
                if b"shell hook" in line and (found := _FAILED.match(line)):
                    yield found[1].decode("ascii", "replace")


def _start(run: Record) -> float:
    return moment(run, "started_at") or 0


def _sessions(runs: list[Record]) -> str:
    names = list(dict.fromkeys(run["session_id"] for run in reversed(runs)))
    return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED} more" if len(names) > _NAMED else "")


def _watched_since(profile_dir: Path, state: Status, record: dict[str, Any]) -> float:
    """From when decisions.jsonl should have every run. With no sign of when the hook was set up: always."""
    oldest = next(filter(None, map(moment, read_decisions(profile_dir))), 0)
    since = moment(record) or 0
    if not since and oldest and state.manifest:
        since = min(oldest, Path(state.manifest).lstat().st_mtime)
    return max(since, oldest) if (profile_dir / FOLDER / f"{DECISIONS}.1").exists() else since


def _call_times(home: Home) -> Times:
    """When the hook fired, by session or else by profile. A shared gateway logs several profiles' runs in one place."""
    times: Times = defaultdict(list)
    for profile_dir in home.all_profiles().values():
        for line in read_decisions(profile_dir):
            times[text(line, "session_id") or profile_dir].append(moment(line) or 0)
    return times


def _was_seen(run: Record, times: Times, profile_dir: Path, turn_starts: list[float]) -> bool:
    own = [at for session in (run["session_id"], *run.get("later_session_ids", ())) for at in times.get(session, ())]
    if own and len(turn_starts) == 1:
        return True  # no need to trust that agent.log's local times are in our zone
    start, end = _start(run), (moment(run, "ended_at") or math.inf) + _SLACK_S
    if end == math.inf and run["agent_type"] != "review":  # only a review goes on beside its session's next turn
        end = min((later for later in turn_starts if later > start), default=end)
    return any(start <= at <= end for at in (*own, *times.get(profile_dir, ())))
