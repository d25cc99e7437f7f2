"""Measure which tools the recorded runs have used, and say whether that is enough to start denying the others."""

import contextlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..common.masking import mask
from ..common.words import counted
from ..engine.calls import Undecided
from ..engine.checks import KINDS
from ..engine.checks.base import Check
from ..engine.limits import LIMITS
from ..engine.paths import Workspace
from ..engine.rules import Policy
from ..engine.runs import read_cron_jobs
from ..engine.tools import canonical
from ..logs import text
from .history import History, Run, Usage
from .recorded import RecordedCall

QUIET_RUNS = 20  # runs without a new tool before the set counts as settled


@dataclass
class ToolUse:
    """The recorded calls of one tool. `tool` is the latest spelling of its name."""

    tool: str
    first_seen: str | None
    runs_before: int  # runs that had begun when it first appeared
    last_seen: str | None = None
    calls: int = 0
    denied: int = 0
    ran: bool = False  # at least one call was not blocked, and owed that to no override
    runs: set[Run] = field(default_factory=set)
    observed: dict[str, set[str]] = field(default_factory=dict)  # by kind of check: what it noted of the calls that ran
    incomplete: set[str] = field(default_factory=set)  # the kinds for which the log did not show every call
    unlisted: dict[str, set[str]] = field(default_factory=dict)  # by kind: what ran, and an `allow` list lacks

    def observe(self, call: RecordedCall, checks: list[Check]) -> None:
        """Note the commands, paths and hosts of a call that ran, and which of them `checks` do not allow."""
        for kind in KINDS:
            try:
                observed = list(kind.observe(call))
            except Undecided:
                self.incomplete.add(kind.KEY)
                continue
            self.observed.setdefault(kind.KEY, set()).update(observed)
            for check in checks:
                if isinstance(check, kind) and check.unlisted(observed) and _lacks_an_entry(check, call):
                    self.unlisted.setdefault(kind.KEY, set()).update(check.unlisted(observed))


def _lacks_an_entry(check: Check, call: RecordedCall) -> bool:
    """Tell whether a check denies a call only because its `allow` list lacks an entry, and not by a deny rule."""
    with contextlib.suppress(Undecided):
        denial = check.decide(call)
        return denial is not None and denial.rule == f"{check.KEY}.allow"
    return False


@dataclass
class Coverage:
    """The tools that the recorded runs have used, in order of first use, and the scheduled jobs that had no run."""

    uses: list[ToolUse]
    runs: int
    calls_without_run: int  # their lines have no id
    usage: Usage
    history: History
    unseen_jobs: list[dict[str, str]]  # the `id` and `name` of each scheduled job with no run in the period
    jobs_error: str | None  # why the scheduled jobs cannot be listed


def measure(profile_dir: Path, policy: Policy, days: float | None = None) -> Coverage:
    """Count a profile's recorded calls."""
    uses: dict[str, ToolUse] = {}
    runs: set[Run] = set()
    without_run = 0
    workspace = Workspace(str(profile_dir))
    usage = Usage(policy)
    history = History(profile_dir, days)
    seen_jobs = set()
    for event in history.events():
        if not event.is_request:  # a request that got no reply shows nothing of what its job needs
            seen_jobs.add(event.job_id)
        run, line = event.run, event.line
        usage.add(event, denied=line.get("blocked") is True)
        if not event.is_call:
            continue
        if run:
            runs.add(run)
        else:
            without_run += 1
        name = canonical(line["tool"])
        if name not in uses:
            uses[name] = ToolUse(line["tool"], text(line, "ts"), len(runs))
        use = uses[name]
        use.tool, use.last_seen = line["tool"], text(line, "ts") or use.last_seen
        use.calls += 1
        use.denied += line.get("decision") == "deny"
        if run:
            use.runs.add(run)
        if line.get("blocked") is not True:
            rules = event.policies(policy)[0].rules_for(use.tool)
            use.ran = use.ran or rules.by_name.action in ("deny", policy.rules_for(use.tool).by_name.action)
            use.observe(RecordedCall(line, workspace), rules.checks)
    scheduled, jobs_error = _scheduled_jobs(profile_dir)
    unseen_jobs = [job for job in scheduled if job["id"] not in seen_jobs]
    return Coverage(list(uses.values()), len(runs), without_run, usage, history, unseen_jobs, jobs_error)


def _scheduled_jobs(profile_dir: Path) -> tuple[list[dict[str, str]], str | None]:
    """List the cron jobs that will run an agent again, and say why if they cannot be read."""
    try:
        jobs = read_cron_jobs(str(profile_dir))
    except (OSError, ValueError) as error:
        is_dead_link = (profile_dir / "cron").is_symlink() and not (profile_dir / "cron").exists()
        if isinstance(error, FileNotFoundError) and not is_dead_link:
            return [], None
        return [], f"{profile_dir}/cron/jobs.json cannot be read ({getattr(error, 'strerror', None) or error})"
    scheduled = []
    for job in jobs:
        will_run = job.get("enabled", True) and job.get("state") not in ("paused", "completed")
        if will_run and not job.get("no_agent"):
            scheduled.append({"id": str(job["id"]), "name": mask(str(job.get("name") or job["id"]))})
    return scheduled, None


def job_names(jobs: list[dict[str, str]]) -> str:
    """Name some jobs on one line, each with its id."""
    return ", ".join(f"{' '.join(job['name'].split())} ({job['id']})" for job in jobs)


def summarise(coverage: Coverage, policy: Policy) -> dict[str, Any]:
    """Compare the coverage with a manifest, and say whether it is safe to deny. The result is the command's JSON."""
    policies = [policy, *map(policy.overridden, range(len(policy.overrides)))]
    rows = [
        {
            "tool": use.tool,
            "access": policy.rules_for(use.tool).access,
            "in_manifest": any(variant.rules_for(use.tool).entries for variant in policies),
            "calls": use.calls,
            "runs": len(use.runs),
            "denied": use.denied,
            "first_seen": use.first_seen,
            "last_seen": use.last_seen,
            "most_in_one_run": coverage.usage.peak(f"calls:{canonical(use.tool)}"),
            "commands": sorted(use.observed.get("commands", ())),
            "domains": sorted(use.observed.get("domains", ())),
        }
        for use in sorted(coverage.uses, key=lambda use: -use.calls)
    ]
    missing = [str(row["tool"]) for row in rows if not row["in_manifest"]]
    unlisted = {
        key: sorted({item for use in coverage.uses for item in use.unlisted.get(key, ())})
        for key in ("commands", "domains")
    }
    peaks = {name: coverage.usage.peak(name) for name in LIMITS}
    newest = coverage.uses[-1] if coverage.uses else None
    quiet = coverage.runs - newest.runs_before if newest else 0
    is_safe = False
    if not newest:
        verdict = "Not yet: no calls are recorded for this period. Is the hook firing? See `hermes-tool-policy status`."
    elif coverage.jobs_error:
        verdict = f"No: it is not known which jobs are scheduled, because {coverage.jobs_error}."
    elif coverage.unseen_jobs:
        verdict = f"No: {counted(len(coverage.unseen_jobs), 'scheduled job')} had no run in this period, "
        verdict += f"and may need other tools: {job_names(coverage.unseen_jobs)}."
    elif quiet < QUIET_RUNS:
        verdict = f"Not yet: wait for {QUIET_RUNS} runs in a row without a new tool; there have been {quiet}."
    elif missing:
        verdict = "Not yet: no new tools turn up, but some in use are missing from the manifest. See --draft."
    elif any(unlisted.values()):
        verdict = "Not yet: some commands or domains in use are missing from the manifest's allow lists."
    else:
        is_safe = True
        verdict = "Yes, as far as these runs show. Try the change with `hermes-tool-policy replay` first."
    return {
        "runs": coverage.runs,
        "calls": sum(use.calls for use in coverage.uses),
        "calls_without_run": coverage.calls_without_run,
        "tools": rows,
        "missing": missing,
        "missing_commands": unlisted["commands"],
        "missing_domains": unlisted["domains"],
        "unseen_jobs": coverage.unseen_jobs,
        "peaks": peaks,
        "limits": policy.limits,
        "last_new_tool": newest and {"tool": newest.tool, "ts": newest.first_seen, "runs_since": quiet},
        "safe_to_deny": is_safe,
        "verdict": verdict,
    }
