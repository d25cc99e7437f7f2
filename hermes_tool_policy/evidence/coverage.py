"""Is it safe to deny yet? Which tools the runs have used, and whether new ones still turn up."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..engine.calls import Undecided
from ..engine.checks import KINDS
from ..engine.paths import Workspace
from ..engine.rules import Policy
from ..engine.tools import canonical
from ..logs import text
from .history import Run, calls_by_run
from .replay import RecordedCall

QUIET_RUNS = 20  # runs without a new tool before the set counts as settled


@dataclass
class Use:
    """What was seen of one tool, under its latest spelling."""

    tool: str
    first_seen: str | None
    runs_before: int  # runs that had begun when it first appeared
    last_seen: str | None = None
    calls: int = 0
    denied: int = 0
    ran: bool = False  # at least one call was not blocked
    runs: set[Run] = field(default_factory=set)
    observed: dict[str, set[str]] = field(default_factory=dict)  # by kind of check: what it noted of the calls that ran
    incomplete: set[str] = field(default_factory=set)  # the kinds for which the log did not show every call

    def observe(self, call: RecordedCall) -> None:
        """Note a call that ran."""
        self.ran = True
        for kind in KINDS:
            try:
                self.observed.setdefault(kind.KEY, set()).update(kind.observe(call))
            except Undecided:
                self.incomplete.add(kind.KEY)


@dataclass
class Coverage:
    """The tools seen, in order of first use, and over how many runs."""

    uses: list[Use]
    runs: int
    calls_without_run: int  # their lines have no id


def measure(profile_dir: Path, days: float | None = None) -> Coverage:
    """Count a profile's recorded calls."""
    uses: dict[str, Use] = {}
    runs: set[Run] = set()
    without_run = 0
    workspace = Workspace(str(profile_dir))
    for run, line in calls_by_run(profile_dir, days):
        if run:
            runs.add(run)
        else:
            without_run += 1
        name = canonical(line["tool"])
        if name not in uses:
            uses[name] = Use(line["tool"], text(line, "ts"), len(runs))
        use = uses[name]
        use.tool, use.last_seen = line["tool"], text(line, "ts") or use.last_seen
        use.calls += 1
        use.denied += line.get("decision") == "deny"
        if run:
            use.runs.add(run)
        if line.get("blocked") is not True:
            use.observe(RecordedCall(line, workspace))
    return Coverage(list(uses.values()), len(runs), without_run)


def summarise(coverage: Coverage, policy: Policy) -> dict[str, Any]:
    """The coverage beside a manifest, with a verdict."""
    rows = [
        {
            "tool": use.tool,
            "access": policy.rules_for(use.tool).access,
            "in_manifest": bool(policy.rules_for(use.tool).entries),
            "calls": use.calls,
            "runs": len(use.runs),
            "denied": use.denied,
            "first_seen": use.first_seen,
            "last_seen": use.last_seen,
        }
        for use in sorted(coverage.uses, key=lambda use: -use.calls)
    ]
    missing = [str(row["tool"]) for row in rows if not row["in_manifest"]]
    newest = coverage.uses[-1] if coverage.uses else None
    quiet = coverage.runs - newest.runs_before if newest else 0
    if not newest:
        verdict = "Not yet: no calls are recorded for this period. Is the hook firing? See `hermes-tool-policy status`."
    elif quiet < QUIET_RUNS:
        verdict = f"Not yet: wait for {QUIET_RUNS} runs in a row without a new tool; there have been {quiet}."
    elif missing:
        verdict = "Not yet: no new tools turn up, but some in use are missing from the manifest. See --draft."
    else:
        verdict = "Yes, as far as these runs show. Try the change with `hermes-tool-policy replay` first."
    return {
        "runs": coverage.runs,
        "calls": sum(use.calls for use in coverage.uses),
        "calls_without_run": coverage.calls_without_run,
        "tools": rows,
        "missing": missing,
        "last_new_tool": newest and {"tool": newest.tool, "ts": newest.first_seen, "runs_since": quiet},
        "safe_to_deny": quiet >= QUIET_RUNS and not missing,
        "verdict": verdict,
    }
