"""Is the tool policy's hook really firing? Compares the runs in agent.log with the calls in decisions.jsonl."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.homes import Home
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


def check(home: Home) -> list[Finding]:
    """The findings for each chosen profile that has a policy."""
    findings = []
    for name, profile_dir in home.profiles().items():
        try:
            found = list(_check_profile(home, profile_dir))
        except (OSError, Error) as error:
            found = [Finding("problem", "hook", f"cannot be checked: {error}")]
        findings += [finding._replace(text=f"profile {name}: {finding.text}") for finding in found]
    return findings or [Finding("note", "hook", "no tool policy is set up")]


def _check_profile(home: Home, profile_dir: Path) -> Iterator[Finding]:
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
    turns = Counter(run["session_id"] for run in runs)
    runs = [run for run in runs if run["tool_calls"] and moment(run, "started_at")]
    times = _call_times(home, profile_dir)
    silent = [run for run in runs if not _was_seen(run, times, turns[run["session_id"]])]
    since = max(_watched_since(profile_dir, state, record), max(map(_start, runs), default=0) - _RECENT_S)
    recent, earlier = [run for run in silent if _start(run) >= since], [run for run in silent if _start(run) < since]
    watched = len(runs) - len(earlier)
    if failures := [at for at in _failures(paths) if (moment({"ts": at}) or 0) + 1 > since]:
        summary = f"Hermes could not run the shell hook and let a call through (times: {len(failures)})"
        yield Finding("problem", "hook", f"{summary}; see agent.log at {failures[-1]}")
    if recent:
        causes = "an unapproved shell hook, a surface without hooks, safe mode, a gateway not restarted or a full disk"
        summary = f"the hook was silent in {len(recent)} of {watched} runs whose tools ran: {_sessions(recent)}"
        yield Finding("problem", "hook", f"{summary}. Usual causes: {causes}")
    elif watched:
        yield Finding(
            "ok", "hook", f"mode {state.mode or 'none'}; the hook fired in all {watched} runs that used tools"
        )
    else:
        yield Finding("note", "hook", "no run has used a tool yet, so nothing shows that the hook fires")
    if earlier:
        summary = f"{len(earlier)} runs from before the install, or over a week back, have no decisions"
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


def _call_times(home: Home, profile_dir: Path) -> dict[str | None, list[float]]:
    """When the hook fired, by session. A shared gateway logs the runs of other profiles here too."""
    times = defaultdict(list)
    for other in home.all_profiles().values():
        for line in read_decisions(other):
            if (session := text(line, "session_id")) or other == profile_dir:
                times[session].append(moment(line) or 0)
    return times


def _was_seen(run: Record, times: dict[str | None, list[float]], turns_in_session: int) -> bool:
    own = [at for session in (run["session_id"], *run.get("later_session_ids", ())) for at in times.get(session, ())]
    if own and turns_in_session == 1:
        return True  # no need to trust that agent.log's local times are in our zone
    end = moment(run, "ended_at") or float("inf")
    return any(_start(run) <= at <= end + _SLACK_S for at in (*own, *times.get(None, ())))
