"""Find out whether a profile's tool policy is in force, for check, the panel, doctor, status and explain.

Three things are asked in turn: the profile's files, Hermes' warnings, and whether its runs have decisions. The first
that finds a trouble explains what the later ones would find, so that one trouble is one problem.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hermes_tool_policy import logs
from hermes_tool_policy.common.homes import Home, policy_command
from hermes_tool_policy.common.words import counted
from hermes_tool_policy.engine import in_force
from hermes_tool_policy.engine.journal import DECISIONS, METRICS
from hermes_tool_policy.wiring.holding import count_troubles
from hermes_tool_policy.wiring.loader import PLUGIN, loaded_package
from hermes_tool_policy.wiring.profile import (
    CONFIG,
    Trouble,
    install_advice,
    may_have_policy,
    read_record,
    read_wiring,
    rejected_manifest,
)

from ..collector.logfiles import log_paths
from ..scoring.score import score_files
from ..store.hooks import is_plainly_decided, undecided
from ..store.run import StoredRun, moment
from ..store.selection import start
from ..store.times import DAY

MANIFEST, UNDECIDED = "manifest", "undecided"  # causes of troubles
RECENT_S = 7 * DAY  # before a profile's newest run with tools; older silence no longer counts
FEW = 20  # runs; for more, one pass over a log is quicker than a search for each
NAMED = 10  # sessions

_HEAD = r"(\d{4}-\d\d-\d\d [\d:]{8}(?:,\d+)?) [A-Z]+ (?:\[\S+\] )?[\w.-]+: "
_LOAD_FAILED = re.compile(
    rf"{_HEAD}(Failed to load plugin '{PLUGIN}': .*|Plugin '{PLUGIN}' has no register.*"
    rf"|Failed to parse .*/{PLUGIN}/plugin\.yaml: .*|{PLUGIN} is not in force: .*?(?=\. Run `|$))"
)
_PLUGINS_LOADED = re.compile(rf"{_HEAD}Plugin discovery complete")
_HOOK_FAILED = re.compile(
    rf"{_HEAD}shell hook (?:failed|timed out after \S+|exited \S+) \(event=pre_tool_call command=.*hermes.tool.policy"
)


@dataclass
class Enforcement:
    """The answer for one profile. With no policy, or after `uninstall`, it is empty."""

    troubles: list[Trouble] = field(default_factory=list)
    watched: list[StoredRun] = field(default_factory=list)  # the recent runs that should have decisions, oldest first
    silent: list[StoredRun] = field(default_factory=list)  # those that an UNDECIDED trouble is about


def enforcement(home: Home, profile: str, runs: Sequence[StoredRun] | None = None) -> Enforcement:
    """Find out what keeps a profile's policy from being in force.

    `runs` are stored runs of any profile, oldest first. Without them the profile's agent.log is scored.
    """
    try:
        return _enforcement(home, profile, runs)
    except OSError as error:
        what = f"cannot tell whether it is in force: {error.filename}: {error.strerror}"
        return Enforcement([Trouble("unreadable", what, "let this user read that file")])


def _enforcement(home: Home, profile: str, runs: Sequence[StoredRun] | None) -> Enforcement:
    folder = home.profile_dir(profile)
    if not may_have_policy(folder):
        return Enforcement()
    wiring, record, manifest = read_wiring(folder), read_record(folder), in_force.load(str(folder))
    installed = bool(wiring.adapters or record.get("adapter") or loaded_package(folder))
    awaits_install = not record and manifest.policy.mode == "enforce"
    if not (installed or awaits_install):
        return Enforcement()

    since = _watched_since(folder)
    if runs is None:
        runs = logged_runs(home, profile, since)
    turns = [run for run in runs if run.labels.job[0] == profile and not run.labels.review]
    found = Enforcement(list(wiring.troubles), _watched(turns, since))
    if not found.troubles and "plugin" in wiring.adapters:
        found.troubles += _failed_load(folder, since)
    if not found.troubles:
        found.silent = _still_silent(home, found.watched, turns)
    if not found.troubles and "shell" in wiring.adapters:
        found.troubles += _failed_calls(folder, since, found)
    if not found.troubles and found.silent:
        found.troubles.append(_silence(folder, found, installed))
    if wiring.adapters:
        found.troubles += _lost_manifest(folder)
        found.troubles += count_troubles(manifest.policy, folder, wiring.adapters)
    if "plugin" in wiring.adapters and not manifest.error:
        found.troubles += rejected_manifest(folder)
    if manifest.error:
        what = f"the manifest is broken: {manifest.error}"
        found.troubles.append(Trouble(MANIFEST, what, "until it is mended the last good one counts, if there is one"))
    return found


def logged_runs(home: Home, profile: str, since: float = 0) -> list[StoredRun]:
    """Score the files of a profile's agent.log that were written to after a moment; the oldest run is first."""
    paths = _logs_since(home.profile_dir(profile), since)
    return [StoredRun.of(record) for record in score_files(paths, profile=profile)] if paths else []


def used_tools(run: StoredRun) -> bool:
    """Say whether a run must have decisions. Hermes refuses some calls of a review before any hook sees them."""
    return bool(run.at and run.session_id and run.metric("tool_calls") and not run.labels.review)


def session_names(runs: Sequence[StoredRun]) -> str:
    """List the sessions of these runs in words, the latest first."""
    names = list(dict.fromkeys(str(run.session_id) for run in reversed(runs)))
    more = f" and {len(names) - NAMED} more" if len(names) > NAMED else ""
    return ", ".join(names[:NAMED]) + more


def _logs_since(folder: Path, since: float) -> list[Path]:
    return [path for path in log_paths(folder) if path.stat().st_mtime + 1 >= since]


def _watched_since(folder: Path) -> float:
    """Return from when on decisions.jsonl should have every run.

    That is the last `install`, or the log's oldest line once it has rotated.
    """
    since = logs.moment(read_record(folder))
    oldest = next(filter(None, map(logs.moment, logs.read_decisions(folder))), None)
    if since is None:  # it was wired by hand, or not at all
        files = (folder / in_force.FOLDER / in_force.MANIFEST, folder / CONFIG)
        since = oldest or max((path.stat().st_mtime for path in files if path.exists()), default=0)
    if oldest and (folder / in_force.FOLDER / f"{DECISIONS}.1").exists():
        return max(since, oldest)
    return since


def _watched(turns: list[StoredRun], since: float) -> list[StoredRun]:
    watched: list[StoredRun] = []
    for run in reversed(turns):
        if start(run) < since:
            break
        if used_tools(run):
            since = max(since, start(run) - RECENT_S)
            watched.append(run)
    return watched[::-1]


def _still_silent(home: Home, watched: list[StoredRun], turns: list[StoredRun]) -> list[StoredRun]:
    """Return the runs that have no decision, and after which no run of the same platform had one.

    A good chat in a terminal says nothing of the gateway that runs the cron jobs. A subagent goes with its parent.
    """
    runs: list[StoredRun] = []  # the latest first
    well = set()  # platforms
    for run in reversed(watched):
        if run.labels.platform in well or run.labels.platform == "subagent":
            continue
        if len(runs) < FEW and is_plainly_decided(home, run, turns):
            well.add(run.labels.platform)
        else:
            runs.append(run)
    runs.reverse()
    without_decision = set(undecided(home, runs, turns))
    last_good = {run.labels.platform: start(run) for run in runs if run not in without_decision}
    return [run for run in runs if run in without_decision and start(run) >= last_good.get(run.labels.platform, 0)]


def _silence(folder: Path, found: Enforcement, installed: bool) -> Trouble:
    advice = "Usual causes: a gateway that was not restarted, safe mode, a surface without shell hooks, or a full disk"
    if not installed:
        advice = f"The manifest is in enforce mode, but the hook is not installed: {install_advice(folder, 'plugin')}"
    share = f"{len(found.silent)} of {counted(len(found.watched), 'run')}"
    advice = f"the hook was silent in {share} whose tools ran: {session_names(found.silent)}. {advice}"
    return Trouble(UNDECIDED, "tools ran with no decision", advice, found.silent[0].at)


def _lost_manifest(folder: Path) -> Iterator[Trouble]:
    """Yield a trouble if a manifest that enforced something is gone.

    The hook still fires, so nothing else would show it.
    """
    lost = in_force.lost_manifest(str(folder))
    if lost is None:
        return
    layers = [lost, *(override.layer for override in lost.overrides)]
    modes = [layer.mode for layer in layers] + [entry.mode for layer in layers for entry in layer.entries]
    if "enforce" in modes:
        path = folder / in_force.FOLDER / in_force.MANIFEST
        advice = f"put back {path}. If that was meant, run {policy_command(folder, 'uninstall')}"
        yield Trouble("no-manifest", "the manifest is gone, so every call is allowed", advice)


def _lines_with(folder: Path, since: float, word: bytes) -> Iterator[str]:
    """Yield the lines of agent.log that hold a word, or that name the policy."""
    for path in _logs_since(folder, since):
        with path.open("rb") as log:
            for line in log:
                if word in line or b"tool-policy" in line:
                    yield line.decode("utf-8", "replace").rstrip()


def _failed_load(folder: Path, since: float) -> Iterator[Trouble]:
    """Yield a trouble if Hermes last warned that the plugin did not load.

    A later start without that warning clears it, and so does a hook that has fired since.
    """
    failure = None
    starting = 0  # processes that have warned, and have yet to say that they are through with their plugins
    for line in _lines_with(folder, since, b"Plugin discovery"):
        warning = _LOAD_FAILED.match(line)
        if warning:
            failure = warning
            starting += 1
        elif _PLUGINS_LOADED.match(line):
            if not starting:
                failure = None
            starting = max(starting - 1, 0)
    if failure is None:
        return
    at = moment(failure[1]) or 0
    fired = [moment(logs.last_time(folder, name)) or 0 for name in (DECISIONS, METRICS)]
    if at >= max(since, *fired):
        install = policy_command(folder, "install")
        advice = f'it said "{failure[2][:300]}". Mend that or run {install}, and restart Hermes'
        yield Trouble("load", "Hermes logged that the plugin failed to load", advice, at)


def _failed_calls(folder: Path, since: float, found: Enforcement) -> Iterator[Trouble]:
    """Yield a trouble if Hermes gave up on our shell hook, in or after the last run that has a decision."""
    silent = set(found.silent)
    last_good = max((start(run) for run in found.watched if run not in silent), default=since)
    warnings = filter(None, map(_HOOK_FAILED.match, _lines_with(folder, since, b"shell hook")))
    times = [warning[1] for warning in warnings if (moment(warning[1]) or 0) >= last_good]
    if times:
        what = f"Hermes could not run the shell hook and let a call through (times: {len(times)})"
        advice = f"see agent.log at {times[-1]}. The hook is a program outside the home, which a container lacks. "
        advice += "For the plugin, which needs only the home, "
        yield Trouble("calls", what, advice + install_advice(folder, "plugin"), moment(times[0]))
