"""The command `explain`, which shows how the policy decides one call."""

import json
from typing import Any

import click

from ..common.commands import echo, echo_json, home_options, json_option, say
from ..common.errors import Error
from ..common.homes import Home
from ..engine import in_force
from ..engine.calls import Call
from ..engine.limits import amount
from ..engine.tools import KINDS_OF_RUN
from ..manifest.examples import policy_for
from ..wiring.workspace import SimulatedPluginWorkspace, workspace_for
from .troubles import why_not_in_force


@click.command()
@click.argument("tool")
@click.argument("args_json", metavar="[ARGS-JSON]", required=False)
@click.option("--manifest", metavar="FILE", help="Ask this file instead of the manifest in force.")
@click.option("--cwd", metavar="DIR", help="The agent's working directory.  [default: this one]")
@click.option("--kind", type=click.Choice(KINDS_OF_RUN), help="The kind of run.  [default: chat; cron with --job]")
@click.option("--job", metavar="ID-OR-NAME", help="The cron job whose run it is.")
@json_option
@home_options
def explain(
    home: Home,
    tool: str,
    args_json: str | None,
    manifest: str | None,
    cwd: str | None,
    kind: str | None,
    job: str | None,
    as_json: bool,
) -> None:
    """Show the decision on a call, and the rule behind it.

    It also lists all that applies to the tool. Nothing is logged.

    \b
    Examples:
      hermes-tool-policy explain cronjob --kind cron
      hermes-tool-policy explain terminal '{"command": "git push"}'
    """
    args = _arguments(args_json)
    if job and kind not in (None, "cron"):
        raise Error(f"only a cron run has a job: leave out --job, or --kind {kind}")
    kind = kind or ("cron" if job else "chat")
    profile, profile_dir = home.one_profile()
    found = in_force.InForce(in_force.read_policy(manifest)) if manifest else in_force.load(str(profile_dir))
    if found.error:
        say(f"The manifest is broken, so this is not its answer: {found.error}")
    workspace = workspace_for(profile_dir, cwd)
    call = Call(tool, args, workspace)
    policy = policy_for(found.policy, profile_dir, kind, job)
    rules = policy.rules_for(tool)
    decision, unchecked = rules.by_name, None
    if args_json or policy.unusable:
        decision, unchecked = policy.decide(tool, call)
    denied = decision.action == "deny"
    checks = {f"{entry.name}.{check.KEY}": check.explain() for entry in rules.entries for check in entry.checks}
    problems = why_not_in_force(home, profile)
    answer = {
        "tool": tool,
        "access": rules.access,
        "known": rules.known,
        "mode": decision.mode,
        "decision": decision.action,
        "rule": decision.rule if policy.mode else None,
        "blocked": decision.blocks,
        "paths": call.targets().paths,
        "message": decision.message(tool) if denied else None,
        "hosts": call.hosts().names,
        "kind": kind,
        "override": policy.override,
        "checks": checks,
        "limits": policy.limits,
        "problems": problems,
    }
    if isinstance(workspace, SimulatedPluginWorkspace) and workspace.assumed:
        say(f"Taking ~ as {workspace.assumed}, as Hermes 0.19 and later do here. An older one may mean another place.")
    if unchecked and not denied:
        say(f"The call could not be checked: {unchecked}")
    if as_json:
        echo_json(answer)
        return
    echo(f"{decision.action}: {tool} ({rules.access}{'' if rules.known else ', as it is unknown'})")
    echo(f"rule: {answer['rule'] or 'none, as no manifest is in force'}")
    for path in call.targets().paths:
        echo(f"path: {path}")
    for host in call.hosts().names:
        echo(f"host: {host}")
    for name, text in checks.items():
        echo(f"check: {name}: {text}")
    if decision.mode != policy.mode:
        echo(f"mode: {decision.mode}, the entry's own")
    if policy.limits:
        echo(f"limits: {', '.join(f'{name} {amount(most)}' for name, most in policy.limits.items())}")
    for index, override in enumerate(found.policy.overrides):
        state = "applies" if index == policy.override else "does not apply; see --kind and --job"
        echo(f"overrides[{index}], for {override.describe()}: {state}")
    if denied:
        echo(f"message: {answer['message']}")
        if not decision.blocks:
            echo(f"In {decision.mode} mode the call still runs.")
        elif not problems:
            echo("The call is blocked.")
    elif rules.checks and not args_json:
        echo("It also has argument rules: give ARGS-JSON to try them.")
    for problem in problems:
        echo(f"problem: {problem}")
    if problems:
        echo("The policy is not in force, so Hermes may not do as the manifest says.")


def _arguments(args_json: str | None) -> dict[str, Any]:
    try:
        args = json.loads(args_json or "{}")
    except (ValueError, RecursionError) as error:
        raise Error(f"ARGS-JSON is not valid JSON: {error}") from None
    if not isinstance(args, dict):
        raise Error('ARGS-JSON must be an object, such as {"path": "/tmp/notes.md"}')
    return args
