"""Report each profile's policy mode and what it denied, and find a policy that is not in force."""

import shlex
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from hermes_tool_policy.engine.in_force import FOLDER
from hermes_tool_policy.engine.journal import DECISIONS
from hermes_tool_policy.logs import last_line
from hermes_tool_policy.status import Status, status

from ..store import Selection
from ..store.hook_index import BLOCKED, WOULD_DENY, HookLogs
from ..store.hooks import profile_dirs
from ..store.run import text
from .enforcement import enforcement
from .problems import POLICY, SAMPLES, Problem, ProblemQuery, Subject


@dataclass
class PolicyReport:
    """One profile's policy. Counts are of the chosen period."""

    profile: str
    status: Status  # what is in force
    last_mode: str | None = None  # of the latest decision
    calls: int = 0  # that the policy saw
    blocked: int = 0
    would_deny: int = 0  # denied in observe mode, and so not blocked
    denied_tools: Counter[str] = field(default_factory=Counter)  # both of those, by tool


def policy_problems(query: ProblemQuery) -> Iterator[Problem]:
    """Yield what keeps the policy of each chosen profile from being in force now."""
    selection = query.snapshot.selection
    if query.snapshot.end < query.snapshot.now or not selection.has_own_store():
        return
    for profile in filter(selection.home.includes, profile_dirs(selection.home)):
        found = enforcement(selection.home, profile, query.snapshot.store.unfiltered)
        samples = [run.run_id for run in reversed(found.silent) if run.run_id][:SAMPLES]
        for cause, what, advice, since in found.troubles:
            subject, keys = Subject("tool policy", profile), [f"{POLICY} {profile} {cause}"]
            command = f"hermes-tool-policy status -p {shlex.quote(profile)}"
            detail = advice[0].upper() + advice[1:]
            yield Problem(POLICY, subject, since, what, detail, keys, command, samples, topic=cause)


def policies(selection: Selection, notes: list[str]) -> list[PolicyReport]:
    """Return a report for each chosen profile that has a manifest or a decision log."""
    reports = []
    for profile, folder in profile_dirs(selection.home).items():
        try:
            if selection.home.includes(profile) and (folder / FOLDER).is_dir():
                reports.append(_policy(profile, folder, selection))
        except OSError as error:
            notes.append(f"The policy of profile {profile} cannot be read: {error.strerror}.")
    return [report for report in reports if report.status.mode or report.status.error or report.calls]


def _policy(profile: str, folder: Path, selection: Selection) -> PolicyReport:
    logs = HookLogs(selection.home, profile)
    report = PolicyReport(profile, status(folder), calls=logs.count_decisions(selection.since, selection.until))
    report.last_mode = text((last_line(folder, DECISIONS, lambda line: True) or {}).get("mode"))
    for line in logs.notable_decisions((BLOCKED, WOULD_DENY), selection.since, selection.until):
        report.denied_tools[text(line.get("tool")) or "?"] += 1
        if line.get("blocked") is True:
            report.blocked += 1
        else:
            report.would_deny += 1
    return report
