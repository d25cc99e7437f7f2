"""The tracker's part of state.json.

A key may be added if its absence means what it did before. Any other change needs another FORMAT and an upgrade.
"""

import dataclasses
import json
from typing import Any

from hermes_tool_policy.common.masking import mask

from .jobs import Job
from .open_runs import OpenRuns
from .owners import Call
from .run import Run, ToolError
from .signatures import MAX_SIGNATURE_LENGTH

FORMAT = 2  # format 1 has no such key
Saved = dict[str, Any]

# A saved run: in each section, the key and the field of Run that it fills. A value as in a fresh run is left out.
_SECTIONS = {
    "is": {
        "state": "state", "started": "started", "identity": "identity", "platform": "platform", "kind": "kind",
        "rule": "rule", "job_id": "job_id", "job_name": "job_name", "card_id": "card_id",
        "later_sessions": "later_sessions", "fold": "start_fold", "profile": "profile",
    },
    "did": {
        "provider": "provider", "models": "models", "replies": "replies", "no_usage": "replies_without_usage",
        "tools": "tools", "results": "results", "timed_out": "timed_out", "errors": "errors", "notes": "notes",
        "missed": "missed", "flags": "flags", "card": "card_state", "last_turn": "last_turn", "usage": "usage",
    },
    "step": {
        "call": "call_number", "sequential": "sequential_calls", "parallel": "has_parallel_calls",
        "failure": "last_failure", "copies": "copies", "lines": "lines_seen", "compressing": "compressing",
    },
    "silence": {
        "parents": "possible_parents", "waiters": "waiters", "waited_until": "waited_until", "calls": "progress",
        "sweeps": "idle_sweeps",
    },
    "end": {"at": "end", "outcome": "outcome", "reason": "end_reason", "calls": "end_calls", "fold": "end_fold"},
}  # fmt: skip

# Format 1 has each run flat. These are its keys that differ from the field's or metric's name.
_FORMAT_1_KEYS = {
    "timed_out": "abandoned", "sequential_calls": "marks", "has_parallel_calls": "batched",
    "lines_seen": "echoes", "possible_parents": "parents",
    "peak_context_tokens": "peak_tokens", "latency_s": "latency", "max_latency_s": "max_latency",
}  # fmt: skip
_FRESH = Run(0, None, "", "", "")


def save(runs: OpenRuns, stamp: str, speaker: int, stray_notes: list[str]) -> Saved:
    """Convert the tracker's state to JSON values that share no object with it."""
    saved = {
        "format": FORMAT,
        "stamp": stamp,
        "fold": runs.fold,
        "crowded_at": runs.crowded_at,
        "count": runs.count,
        "speaker": speaker,
        "stray_notes": stray_notes,
        "runs": [_save_run(run) for run in runs.by_number.values()],
        "undecided": [_save_run(run) for run in runs.undecided],
        "kept": [_save_run(run) for run in runs.kept.values()],
        "unclaimed": runs.unclaimed,
        "platforms": runs.platforms,
        "endings": runs.endings,
        "held": [
            [call.stamp, call.name, call.duration, call.size, call.error, [run.number for run in call.owners]]
            for call in runs.held.calls
        ],
        "jobs": [dataclasses.astuple(job) for job in runs.jobs.by_id.values()],
        "skills_missing": runs.jobs.skills_missing,
        "last_job_ending": runs.jobs.last_ending,
    }
    return dict(json.loads(json.dumps(saved, default=sorted)))


def _save_run(run: Run) -> Saved:
    saved: Saved = {"number": run.number, "session": run.session, "times": [run.first, run.step_start, run.last]}
    saved["totals"] = {metric: value for metric, value in run.totals.items() if value}
    for section, keys in _SECTIONS.items():
        for key, name in keys.items():
            if getattr(run, name) != getattr(_FRESH, name):
                saved.setdefault(section, {})[key] = getattr(run, name)
    return saved


def load(saved: Saved) -> tuple[OpenRuns, str, int, list[str]]:
    """Rebuild the arguments of `save` from its result. Raises ValueError if that is damaged or of a later release."""
    saved = json.loads(json.dumps(saved))
    try:
        if "format" not in saved:
            saved = _upgrade(saved)
        if saved["format"] != FORMAT:
            raise ValueError(f"the tracker's state has format {saved['format']!r}, and this release reads {FORMAT}")
        return _load_runs(saved), saved["stamp"], saved["speaker"], saved["stray_notes"]
    except (LookupError, TypeError, AttributeError) as error:
        raise ValueError(f"the tracker's state is damaged ({error!r})") from None


def _load_runs(saved: Saved) -> OpenRuns:
    runs = OpenRuns()
    runs.count = saved["count"]
    runs.fold = saved["fold"]
    runs.crowded_at = saved["crowded_at"]
    runs.endings = {session: (stamp, summary) for session, (stamp, summary) in saved["endings"].items()}
    for run in map(_load_run, saved["runs"]):
        runs.add(run)
        runs.list_as_child(run)
    for run in map(_load_run, saved["undecided"]):
        runs.list_as_child(run)
        runs.finish(run)
    for run in map(_load_run, saved.get("kept", [])):
        runs.keep(run)
    runs.platforms = saved.get("platforms", {})
    runs.unclaimed = saved.get("unclaimed", [])
    runs.jobs.skills_missing = saved.get("skills_missing", {})
    for stamp, name, duration, size, error, numbers in saved["held"]:
        owners = [runs.by_number[number] for number in numbers]
        runs.held.hold(Call(stamp, name, duration, size, error and ToolError(*error), owners))
    for job in saved["jobs"]:
        runs.jobs.add(Job(*job))
    runs.jobs.last_ending = saved["last_job_ending"]
    return runs


def _load_run(saved: Saved) -> Run:
    first, step_start, last = saved["times"]
    fields: Saved = {"totals": _FRESH.totals | saved["totals"]}
    for section, keys in _SECTIONS.items():
        for key, value in saved.get(section, {}).items():
            fresh = getattr(_FRESH, keys[key])
            if isinstance(fresh, tuple | set):  # JSON has only lists
                value = type(fresh)(value)
            fields[keys[key]] = value
    return Run(saved["number"], saved["session"], first, last, step_start, **fields)


def _upgrade(old: Saved) -> Saved:
    """Convert a state of format 1 to the current format. That format masked less, so its texts are masked here."""
    held = []
    for call in old["held"]:
        if call["error"]:
            call["error"][1] = mask(call["error"][1])[:MAX_SIGNATURE_LENGTH]
        held.append([call["stamp"], call["name"], call["duration"], call["size"], call["error"], call["owners"]])
    return old | {
        "format": FORMAT,
        "crowded_at": "",
        "runs": [_upgrade_run(run) for run in old["runs"]],
        "undecided": [_upgrade_run(run) for run in old["unplaced"]],
        "endings": {session: (stamp, mask(summary)) for session, (stamp, summary) in old["closed"].items()},
        "held": held,
        "jobs": [
            [job["id"], job["name"] and mask(job["name"]), job["stamp"], job["state"], job["run"]]
            for job in old["jobs"]
        ],
        "last_job_ending": mask(old["last_job_ending"]),
    }


def _upgrade_run(old: Saved) -> Saved:
    if old["superseded"]:
        old["state"] = "superseded"
    elif old["dead"]:
        old["state"] = "dead" if old["asleep"] else "revived"
    else:
        old["state"] = "idle" if old["asleep"] else "active"
    old["job_name"] = old["job_name"] and mask(old["job_name"])
    old["end_reason"] = old["end_reason"] and mask(old["end_reason"])
    old["models"] = [mask(model) for model in old["models"]]
    for error in old["errors"]:
        error["text"] = mask(error["text"])[:MAX_SIGNATURE_LENGTH]

    def old_values(names: dict[str, str]) -> Saved:
        old_keys = {key: _FORMAT_1_KEYS.get(name, name) for key, name in names.items()}
        return {key: old[old_key] for key, old_key in old_keys.items() if old_key in old}

    run: Saved = {
        "number": old["number"],
        "session": old["session"],
        "times": [old["first"], old["since"], old["last"]],
    }
    run["totals"] = old_values({metric: metric for metric in _FRESH.totals})
    return run | {section: old_values(keys) for section, keys in _SECTIONS.items()}
