"""`check`, `explain` and `status`."""

import json
import os
from pathlib import Path

import click

from .. import status as profile_status
from ..common.commands import echo, echo_json, home_options, json_option, say
from ..common.errors import BadFile, Error, ProblemFound
from ..common.homes import Home
from ..engine import in_force
from ..engine.calls import Call
from ..engine.paths import Workspace
from ..manifest.review import review
from ..wiring.profile import inspect, owns


@click.command()
@click.argument("file", required=False, type=click.Path(path_type=Path))
@click.option("--strict", is_flag=True, help="Exit 1 on warnings too.")
@json_option
@home_options
def check(home: Home, file: Path | None, strict: bool, as_json: bool) -> None:
    """Check the profile's manifest, or FILE, for mistakes and hollow denies.

    \b
    Examples:
      hermes-tool-policy check -p docs
      hermes-tool-policy check draft.yaml --strict
    """
    profile_dir = home.root if file and not home.profile else home.one_profile()[1]
    path = file or profile_dir / in_force.FOLDER / in_force.MANIFEST
    if not file and not os.path.lexists(path):
        raise Error(f"there is no manifest at {path}; `hermes-tool-policy init` writes one")
    try:
        policy = in_force.read_policy(path)
    except BadFile as error:
        if as_json:
            mistake = {"line": error.line, "key": error.key, "text": error.problem}
            echo_json({"file": str(path), "valid": False, "error": mistake, "warnings": []})
        else:
            echo(error)
        raise click.exceptions.Exit(1) from None
    if not file and owns(profile_dir):
        in_force.load(str(profile_dir), save=True)  # it is now the last good one
    warnings = review(policy, profile_dir)
    if as_json:
        echo_json({"file": str(path), "valid": True, "error": None, "warnings": warnings})
    else:
        for warning in warnings:
            echo(BadFile(str(path), warning.line, "warning", warning.text))
        echo(f"{path}: valid; mode {policy.mode}, revision {policy.revision}, entries: {len(policy.entries)}")
    if strict and warnings:
        raise ProblemFound("there are warnings")


class _LikePlugin(Workspace):
    """The plugin asks Hermes what `~` means. Here it is taken to be the usual answer, and the user is told."""

    assumed = False

    def tool_home(self) -> str:
        """The user's home."""
        self.assumed = super().tool_home() is None
        return self.user_home()


@click.command()
@click.argument("tool")
@click.argument("args_json", metavar="[ARGS-JSON]", required=False)
@click.option("--manifest", metavar="FILE", help="Ask this file instead of the manifest in force.")
@click.option("--cwd", metavar="DIR", help="The agent's working directory.  [default: this one]")
@json_option
@home_options
def explain(home: Home, tool: str, args_json: str | None, manifest: str | None, cwd: str | None, as_json: bool) -> None:
    """Show the decision on a call, and the rule behind it. Nothing is logged.

    \b
    Examples:
      hermes-tool-policy explain cronjob
      hermes-tool-policy explain terminal '{"command": "git push"}'
    """
    try:
        args = json.loads(args_json or "{}")
    except (ValueError, RecursionError) as error:
        raise Error(f"ARGS-JSON is not valid JSON: {error}") from None
    if not isinstance(args, dict):
        raise Error('ARGS-JSON must be an object, such as {"path": "/tmp/notes.md"}')
    _, profile_dir = home.one_profile()
    found = in_force.InForce(in_force.read_policy(manifest)) if manifest else in_force.load(str(profile_dir))
    if found.error:
        say(f"The manifest is broken, so this is not its answer: {found.error}")
    if inspect(profile_dir)[0] == ["shell"]:  # that adapter cannot ask Hermes for the working directory or `~`
        workspace = Workspace(str(profile_dir), os.path.abspath(cwd) if cwd else None)
    else:
        workspace = _LikePlugin(str(profile_dir), os.path.abspath(cwd or "."))
    call = Call(tool, args, workspace)
    policy, rules = found.policy, found.policy.rules_for(tool)
    decision, unchecked = rules.by_name, None
    if args_json or policy.unusable:
        decision, unchecked = policy.decide(tool, call)
    denied = decision.action == "deny"
    answer = {
        "tool": tool,
        "access": rules.access,
        "known": rules.known,
        "mode": policy.mode,
        "decision": decision.action,
        "rule": decision.rule if policy.mode else None,
        "blocked": denied and policy.mode == "enforce",
        "paths": call.targets().paths,
        "message": decision.message(tool) if denied else None,
    }
    if isinstance(workspace, _LikePlugin) and workspace.assumed:
        say(f"Taking ~ as {workspace.user_home()}. In a container, or on an older Hermes, it may mean another place.")
    if unchecked and not denied:
        say(f"The call could not be checked: {unchecked}")
    if as_json:
        echo_json(answer)
        return
    echo(f"{decision.action}: {tool} ({rules.access}{'' if rules.known else ', as it is unknown'})")
    echo(f"rule: {answer['rule'] or 'none, as no manifest is in force'}")
    for path in call.targets().paths:
        echo(f"path: {path}")
    if denied:
        echo(f"message: {answer['message']}")
        echo("The call is blocked." if answer["blocked"] else f"In {policy.mode} mode the call still runs.")
    elif rules.checks and not args_json:
        echo("It also has argument rules: give ARGS-JSON to try them.")


@click.command()
@json_option
@home_options
def status(home: Home, as_json: bool) -> None:
    """Show the mode, the revision and when the hook last fired. Exit 1 if something is broken.

    \b
    Example:
      hermes-tool-policy status -p docs
    """
    name, profile_dir = home.one_profile()
    found = profile_status.status(profile_dir)
    if as_json:
        echo_json({"profile": name, **found._asdict()})
    else:
        rows = [
            ("profile", name),
            ("manifest", found.manifest or "none"),
            ("mode", found.mode or "none: every call is allowed"),
            ("revision", found.revision or "none"),
            ("hook", " and ".join(found.adapters) or "not installed"),
            ("last fired", found.last_fired or "never"),
            ("last API event", found.last_api_event or "never"),
        ]
        if found.error:
            kept = "the last good manifest stays in force" if found.revision else "there is no earlier good manifest"
            if found.mode and not found.revision:
                kept += ", so `on_error: deny` blocks every call"
            rows.append(("broken", f"{found.error} ({kept})"))
        for label, value in [*rows, *(("problem", problem) for problem in found.problems)]:
            echo(f"{label + ':':<16}{value}")
    if found.error or found.problems:
        raise click.exceptions.Exit(1)
