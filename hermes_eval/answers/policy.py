"""Each profile's policy mode, and what it denied."""

from collections import Counter
from typing import Any

from hermes_tool_policy.engine.in_force import FOLDER
from hermes_tool_policy.logs import read_decisions

from ..store import Selection
from ..store.run import moment, text
from .hooks import is_denial, profile_dirs

COMMONEST = 3


def policies(selection: Selection) -> list[dict[str, Any]]:
    """One row for each chosen profile that has a manifest or a decision log. Counts are of the chosen period."""
    rows = []
    for profile, folder in profile_dirs(selection.home).items():
        if selection.home.profile not in (None, profile) or not (folder / FOLDER).is_dir():
            continue
        from hermes_tool_policy.status import status  # it brings a YAML parser along

        calls, last_mode = 0, None
        denials: Counter[tuple[bool, str]] = Counter()
        for line in read_decisions(folder):
            last_mode = text(line.get("mode"))
            if selection.covers(None) or selection.covers(moment(line.get("ts"))):
                calls += 1
                if is_denial(line):
                    denials[line.get("blocked") is True, text(line.get("tool")) or "?"] += 1
        state = status(folder)
        if state.mode or state.error or last_mode:
            tools = Counter(tool for _, tool in denials.elements())
            rows.append(
                {
                    "profile": profile,
                    "mode": state.mode,
                    "last_mode": last_mode,
                    "error": state.error,
                    "last_fired": state.last_fired,
                    "calls": calls,
                    "blocked": sum(count for (blocked, _), count in denials.items() if blocked),
                    "would_deny": sum(count for (blocked, _), count in denials.items() if not blocked),
                    "tools": tools.most_common(COMMONEST),
                }
            )
    return rows
