"""Run a manifest's `tests`, and find the policy for a run that the operator names."""

from dataclasses import dataclass
from pathlib import Path

from ..engine.calls import Call
from ..engine.rules import Policy
from ..engine.runs import cron_jobs
from ..wiring.workspace import workspace_for


@dataclass
class Result:
    """The decision that one of a manifest's `tests` got, beside the one that it expects."""

    line: int
    tool: str
    expect: str
    decision: str
    rule: str
    reason: str
    passed: bool

    def describe(self) -> str:
        """Describe a failed test in one line."""
        text = f"{self.tool}: expected {self.expect}, but rule {self.rule} gives {self.decision}"
        return f"{text}. {self.reason}" if self.reason else text


def policy_for(policy: Policy, profile_dir: Path, kind: str, job: str | None) -> Policy:
    """Return the policy for a run of this kind. `job` is a cron job's id or its name; both are then matched."""
    for job_id, name in cron_jobs(str(profile_dir)).items():
        if job and job.casefold() in (job_id.casefold(), name.casefold()):
            return policy.for_run(kind, job_id, name)
    return policy.for_run(kind, job)


def run_examples(policy: Policy, profile_dir: Path) -> list[Result]:
    """Decide each example as the first call of a run, whatever the mode."""
    results = []
    workspaces = {cwd: workspace_for(profile_dir, cwd) for cwd in {example.cwd for example in policy.tests}}
    for example in policy.tests:
        call = Call(example.tool, example.args, workspaces[example.cwd])
        decision, _ = policy_for(policy, profile_dir, example.kind, example.job).decide(example.tool, call)
        passed = decision.action == example.expect
        results.append(
            Result(example.line, example.tool, example.expect, decision.action, decision.rule, decision.reason, passed)
        )
    return results
