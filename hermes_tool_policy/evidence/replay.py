"""Put the recorded calls and requests to a draft manifest, through the engine's own rules."""

from pathlib import Path
from typing import Any

from ..common.masking import mask_json
from ..engine.calls import Undecided, Unjudgeable
from ..engine.checks.base import Decision
from ..engine.limits import TOOL_LIMITS, Reached, reached
from ..engine.paths import Workspace
from ..engine.rules import Policy
from ..logs import text
from .history import Event, History, Run, Usage, strings
from .recorded import RecordedCall

Row = dict[str, Any]

_NO_KIND = "the log does not say what kind of run it was"


def replay(profile_dir: Path, draft: Policy, days: float | None = None) -> dict[str, Any]:
    """List the recorded calls and runs that a draft would have blocked or stopped, and those that it cannot judge.

    The draft is taken to be in enforce mode. The result is the command's JSON.
    """
    trial = _Trial(Policy.load(draft.dump() | {"mode": "enforce"}, draft.revision), Workspace(str(profile_dir)))
    for event in History(profile_dir, days).events():
        if event.is_call:
            trial.call(event)
        else:
            trial.request_or_reply(event)
    runs = trial.runs.values()
    return {
        "calls": trial.calls,
        "runs": len(runs),
        "allowed": trial.calls - len(trial.listed["blocked"]) - len(trial.listed["cannot_judge"]),
        **trial.listed,
        "blocked_runs": [run for run in runs if run["blocked"]],
        "cannot_judge_runs": [run for run in runs if run["cannot_judge"] and not run["blocked"]],
        "stopped_runs": list(trial.stopped_runs.values()),
    }


class _Trial:
    """One pass over the history, which counts for each run what the hooks would have counted."""

    def __init__(self, policy: Policy, workspace: Workspace) -> None:
        self.policy, self.workspace = policy, workspace
        self.usage = Usage(policy)
        self.calls = 0
        self.listed: dict[str, list[Row]] = {"blocked": [], "cannot_judge": [], "observed": []}
        self.runs: dict[Run, Row] = {}
        self.stopped_runs: dict[Run | str | None, Row] = {}
        self._stops: dict[tuple[Run | str | None, Policy], Reached] = {}  # by run, and the policy that stopped it

    def request_or_reply(self, event: Event) -> None:
        """Stop a run that is at a limit. What it used after that does not count."""
        policies = event.policies(self.policy)
        if event.is_request:
            self._hold_to_limits(event, policies, None)
        if not all((event.budget, policy) in self._stops for policy in policies):
            self.usage.add(event)

    def call(self, event: Event) -> None:
        """Judge a call, and list it unless it is allowed."""
        line, policies = event.line, event.policies(self.policy)
        self._hold_to_limits(event, policies, TOOL_LIMITS)  # the others are met at the next request
        tally = {**_ids(event), "calls": 0, "blocked": 0, "cannot_judge": 0}
        if event.run:
            tally = self.runs.setdefault(event.run, tally)
        self.calls += 1
        tally["calls"] += 1
        verdict, rule, reason = self._verdict(event, policies)
        self.usage.add(event, denied=verdict == "blocked")
        if verdict in tally:
            tally[verdict] += 1
        if verdict in self.listed:
            row = {**_ids(event), "tool": line["tool"], "paths": strings(line, "paths"), "args": line.get("args")}
            row |= {"unresolved_paths": strings(line, "unresolved_paths"), "rule": rule, "reason": reason}
            for key in ("args", "paths", "unresolved_paths"):  # an earlier release knew fewer forms of secret
                row[key] = mask_json(row[key], keep_ids=True)
            self.listed[verdict].append(row | {"was_blocked": line.get("blocked") is True})

    def _verdict(self, event: Event, policies: list[Policy]) -> tuple[str, str | None, str]:
        """Return a call's verdict (`allowed`, `blocked`, `observed` or `cannot_judge`), its rule and the reason."""
        try:
            first, *others = [self._decide(event, policy) for policy in policies]
        except Undecided as error:
            return "cannot_judge", None, str(error)
        if any(other.blocks != first.blocks for other in others):
            return "cannot_judge", None, _NO_KIND
        if first.action == "allow":
            return "allowed", first.rule, first.reason
        return "blocked" if first.blocks else "observed", first.rule, first.reason

    def _decide(self, event: Event, policy: Policy) -> Decision:
        call = RecordedCall(event.line, self.workspace)
        limit = self._stops.get((event.budget, policy))
        if limit and call.tool != "kanban_block":
            return limit.denial(False).in_mode("enforce")
        if event.budget:
            call.earlier = int(self.usage.of(event)[f"calls:{call.tool}"])
        try:
            return policy.rules_for(event.line["tool"]).decide(call)
        except Unjudgeable as error:
            return policy.unchecked(event.line["tool"], str(error))

    def _hold_to_limits(self, event: Event, policies: list[Policy], names: tuple[str, ...] | None) -> None:
        """Mark the event's run as stopped if it has reached a limit.

        Only those in `names` are tried, or all for None.
        """
        for policy in policies:
            if not event.budget or not policy.limits or policy.mode != "enforce":
                continue
            limit = reached(policy.limits, self.usage.of(event), names, self.usage.is_paid(event))
            if limit:
                self._stops.setdefault((event.budget, policy), limit)
                row = {**_ids(event), "limit": limit.name, "used": limit.used, "max": limit.most}
                row = self.stopped_runs.setdefault(event.budget, row)
                row["certain"] = all((event.budget, other) in self._stops for other in policies)


def _ids(event: Event) -> Row:
    return {key: text(event.line, key) for key in ("ts", "session_id", "task_id", "turn_id")}
