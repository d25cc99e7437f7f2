"""Each profile's policy mode, and what it denied."""

from collections import Counter
from pathlib import Path
from typing import Any

from hermes_tool_policy.engine.in_force import FOLDER
from hermes_tool_policy.logs import read_decisions

from ..evidence.hooks import is_denial, profile_dirs
from ..store import Selection
from ..store.run import moment, text

COMMONEST = 3


def policies(selection: Selection, notes: list[str]) -> list[dict[str, Any]]:
    """One row for each chosen profile that has a manifest or a decision log. Counts are of the chosen period."""
    rows = []
    for profile, folder in profile_dirs(selection.home).items():
        try:
            if selection.home.profile in (None, profile) and (folder / FOLDER).is_dir():
                rows.append({"profile": profile, **_policy(folder, selection)})
        except OSError as error:
            notes.append(f"The policy of profile {profile} cannot be read: {error.strerror}.")
    return [row for row in rows if row["mode"] or row["error"] or row["calls"]]


def _policy(folder: Path, selection: Selection) -> dict[str, Any]:
    from hermes_tool_policy.status import status  # it brings a YAML parser along

    calls, last_mode, denials = 0, None, []
    for line in read_decisions(folder):
        last_mode = text(line.get("mode"))
        if selection.covers(None) or selection.covers(moment(line.get("ts"))):
            calls += 1
            if is_denial(line):
                denials.append(line)
    state, blocked = status(folder), sum(line.get("blocked") is True for line in denials)
    return {
        "mode": state.mode,
        "last_mode": last_mode,
        "error": state.error,
        "last_fired": state.last_fired,
        "calls": calls,
        "blocked": blocked,
        "would_deny": len(denials) - blocked,
        "tools": Counter(text(line.get("tool")) or "?" for line in denials).most_common(COMMONEST),
    }
