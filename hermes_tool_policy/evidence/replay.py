"""Put the recorded calls to a draft manifest, through the engine's own rules."""

from pathlib import Path
from typing import Any

from ..engine.bash import logged
from ..engine.bash.effects import Effects, effects_of
from ..engine.calls import Argument, Call, Undecided, texts
from ..engine.hosts import Hosts
from ..engine.paths import PathPattern, Workspace
from ..engine.redact import GAP
from ..engine.rules import Policy
from ..engine.targets import Targets
from ..engine.tools import FILE_TOOLS
from ..logs import Line, text
from .history import Run, calls_by_run, strings


class RecordedCall(Call):
    """A call as far as its log line shows it. What the line does not show raises Undecided."""

    def __init__(self, line: Line, workspace: Workspace) -> None:
        super().__init__(line["tool"], None, workspace)
        self.line = line
        self.earlier = None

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

    def effects(self) -> Effects | None:
        """What its line could do: as found at the time or, if the log has the whole line instead, by parsing that."""
        if "shell" in self.line:
            try:
                return logged.load(self.line["shell"])
            except (TypeError, ValueError, LookupError, AttributeError):
                raise Undecided("its line in the log is damaged") from None
        command = self.argument("data" if self.tool == "process" else "command")
        if command.why_partial:
            raise Undecided(command.why_partial)
        if not command.texts:
            return None
        effects = effects_of(command.texts[-1], self.workspace, None)
        if effects.writes.unresolved:  # the directory is not known any more
            effects.writes.unresolved, effects.is_partial = [], True
        return effects

    def hosts(self) -> Hosts:
        """The hosts as they were found at the time. Lines that have no `kind` are from before hosts were logged."""
        if self.line.get("hosts_partial") or "args" not in self.line or not {"kind", "hosts"} & self.line.keys():
            raise Undecided("the log does not have all its hosts")
        found = Hosts()
        found.names = strings(self.line, "hosts")
        found.uncertain, found.hostless = "hosts_uncertain" in self.line, "hostless_url" in self.line
        return found

    def search_reaches(self, pattern: PathPattern, directory: str, root: str) -> bool:
        """Not known afterwards."""
        raise Undecided("the log does not say what the searched directory held")

    def argument(self, name: str) -> Argument:
        """The argument, or the pieces that the log kept of it."""
        kept = self.line.get("args")
        if not isinstance(kept, dict):
            raise Undecided("the log has no arguments")
        values = [piece for key, value in kept.items() if key.lower() == name for piece in texts(value)]
        if not {name, "*"} & {key.lower() for key in strings(self.line, "args_partial")}:
            return Argument(values)
        if not values:
            return Argument([], f"the log does not keep {name}")
        pieces = [piece for value in values for piece in value.split(GAP) if piece]
        return Argument(pieces, f"the log has only part of its {name}")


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
        if run:
            tally = runs.setdefault(run, tally)
        tally["calls"] += 1
        try:
            decision = draft.rules_for(line["tool"]).decide(RecordedCall(line, workspace))
            if decision.action == "allow":
                continue
            kind, rule, reason = "blocked", decision.rule, decision.reason
        except Undecided as error:
            kind, rule, reason = "cannot_judge", None, str(error)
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
