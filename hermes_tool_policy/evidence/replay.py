"""Put the recorded calls to a draft manifest, through the engine's own rules."""

import re
from pathlib import Path
from typing import Any

from ..engine.calls import Call, texts
from ..engine.paths import PathPattern, Workspace
from ..engine.redact import GAP
from ..engine.regexes import Undecided, first_match
from ..engine.rules import Policy
from ..engine.targets import Targets
from ..engine.tools import FILE_TOOLS
from ..logs import Line, text
from .history import Run, calls_by_run, strings

_LOOKS_AROUND = re.compile(r"\(\?<?!|\$|\\Z|\^|\\A")


class RecordedCall(Call):
    """A call as far as its log line shows it. What the line does not show raises Undecided."""

    def __init__(self, line: Line, workspace: Workspace) -> None:
        super().__init__(line["tool"], None, workspace)
        self.line = line

    def targets(self) -> Targets:
        """The paths as they were resolved at the time."""
        found = Targets()
        found.paths, found.aliases = strings(self.line, "paths"), strings(self.line, "path_aliases")
        found.unresolved = strings(self.line, "unresolved_paths")
        named = bool(found.paths or found.unresolved)
        if self.line.get("paths_partial") or "paths" not in self.line or (self.tool in FILE_TOOLS and not named):
            raise Undecided("the log does not have all its paths")
        if not all(path.startswith("/") for path in found.paths):
            raise Undecided("the log has a relative path")
        return found

    def search_reaches(self, pattern: PathPattern, directory: str, root: str) -> bool:
        """Not known afterwards."""
        raise Undecided("the log does not say what the searched directory held")

    def matching(self, argument: str, patterns: dict[str, int]) -> str | None:
        """Of a shortened argument, a match in what is left counts, but the lack of one does not."""
        kept = self.line.get("args")
        if not isinstance(kept, dict):
            raise Undecided("the log has no arguments")
        values = [piece for name, value in kept.items() if name.lower() == argument for piece in texts(value)]
        if not {argument, "*"} & {name.lower() for name in strings(self.line, "args_partial")}:
            return first_match(patterns, values) if values else None
        # A piece's edge is not the argument's, so only patterns that do not look at edges can be tried on pieces.
        plain = {pattern: limit for pattern, limit in patterns.items() if not _LOOKS_AROUND.search(pattern)}
        pieces = [piece for value in values for piece in value.split(GAP) if piece]
        if pieces and (found := first_match(plain, pieces)):
            return found
        raise Undecided(f"the log has only part of its {argument}" if values else f"the log does not keep {argument}")


def replay(profile_dir: Path, draft: Policy, days: float | None = None) -> dict[str, Any]:
    """Which calls and runs the draft would have blocked in enforce mode, and which it cannot judge."""
    workspace = Workspace(str(profile_dir))
    listed: dict[str, list[dict[str, Any]]] = {"blocked": [], "cannot_judge": []}
    runs: dict[Run, dict[str, Any]] = {}
    calls = 0
    for run, line in calls_by_run(profile_dir, days):
        calls += 1
        ids = {key: text(line, key) for key in ("ts", "session_id", "task_id", "turn_id")}
        tally: dict[str, Any] = {**ids, "calls": 0, "blocked": 0, "cannot_judge": 0}
        tally = runs.setdefault(run, tally) if run else tally
        tally["calls"] += 1
        try:
            decision = draft.standing(line["tool"]).decide(RecordedCall(line, workspace))
            if decision.action == "allow":
                continue
            kind, rule, reason = "blocked", decision.rule, decision.reason
        except Undecided as doubt:
            kind, rule, reason = "cannot_judge", None, str(doubt)
        tally[kind] += 1
        shown = {"tool": line["tool"], "paths": strings(line, "paths"), "args": line.get("args")}
        shown["unresolved_paths"] = strings(line, "unresolved_paths")
        listed[kind].append(
            {**ids, **shown, "rule": rule, "reason": reason, "was_blocked": line.get("blocked") is True}
        )
    return {
        "calls": calls,
        "runs": len(runs),
        "allowed": calls - sum(map(len, listed.values())),
        **listed,
        "blocked_runs": [run for run in runs.values() if run["blocked"]],
        "cannot_judge_runs": [run for run in runs.values() if run["cannot_judge"] and not run["blocked"]],
    }
