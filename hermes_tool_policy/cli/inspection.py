"""The commands `check`, `test` and `status`, which look at a manifest and its wiring."""

import os
from pathlib import Path

import click

from .. import status as profile_status
from ..common.commands import echo, echo_json, home_options, json_option
from ..common.errors import BadFile, Error, ProblemFound
from ..common.homes import Home, policy_command
from ..common.words import counted
from ..engine import in_force
from ..engine.limits import amount
from ..manifest.examples import Result, run_examples
from ..manifest.review import review
from ..wiring.profile import owns
from .troubles import why_not_in_force


@click.command()
@click.argument("file", required=False, type=click.Path(path_type=Path))
@click.option("--strict", is_flag=True, help="Exit 1 on warnings too.")
@json_option
@home_options
def check(home: Home, file: Path | None, strict: bool, as_json: bool) -> None:
    """Check the profile's manifest, or FILE, and run its tests.

    It looks for mistakes and hollow denies.

    \b
    Examples:
      hermes-tool-policy check -p docs
      hermes-tool-policy check draft.yaml --strict
    """
    profile_dir, path = _find_manifest(home, file)
    try:
        policy = in_force.read_policy(path)
    except BadFile as error:
        if as_json:
            mistake = {"line": error.line, "key": error.key, "text": error.problem}
            echo_json({"file": str(path), "valid": False, "error": mistake, "warnings": [], "tests": []})
        else:
            echo(error)
        raise click.exceptions.Exit(1) from None
    if not file and owns(profile_dir):
        in_force.load(str(profile_dir), save=True)  # it is now the last good one
    warnings, results = review(policy, profile_dir), run_examples(policy, profile_dir)
    if as_json:
        echo_json({"file": str(path), "valid": True, "error": None, "warnings": warnings, "tests": results})
    else:
        for warning in warnings:
            echo(BadFile(str(path), warning.line, "warning", warning.text))
        echo(f"{path}: valid; mode {policy.mode}, revision {policy.revision}, entries: {len(policy.entries)}")
        if results:
            _print_results(path, results)
    if not all(result.passed for result in results):
        raise click.exceptions.Exit(1)
    if strict and warnings:
        raise ProblemFound("there are warnings")


@click.command()
@click.argument("file", required=False, type=click.Path(path_type=Path))
@json_option
@home_options
def test(home: Home, file: Path | None, as_json: bool) -> None:
    """Run the `tests` of the profile's manifest, or of FILE. Exit 1 if one fails.

    \b
    Examples:
      hermes-tool-policy test -p docs
      hermes-tool-policy test draft.yaml
    """
    profile_dir, path = _find_manifest(home, file)
    results = run_examples(in_force.read_policy(path), profile_dir)
    failed = sum(not result.passed for result in results)
    if as_json:
        echo_json({"file": str(path), "passed": len(results) - failed, "failed": failed, "tests": results})
    elif results:
        _print_results(path, results)
    else:
        echo(f"{path}: it has no tests, so nothing was tried; list some calls under `tests`")
    if failed:
        raise click.exceptions.Exit(1)


def _find_manifest(home: Home, file: Path | None) -> tuple[Path, Path]:
    """Return the profile's home and the manifest to read, which is FILE if that was given."""
    profile_dir = home.root if file and not home.profile else home.one_profile()[1]
    path = file or profile_dir / in_force.FOLDER / in_force.MANIFEST
    if not file and not os.path.lexists(path):
        raise Error(f"there is no manifest at {path}; {policy_command(profile_dir, 'init')} writes one")
    return profile_dir, path


def _print_results(path: Path, results: list[Result]) -> None:
    failures = [result for result in results if not result.passed]
    for result in failures:
        echo(f"{path}:{result.line}: test failed: {result.describe()}")
    echo(f"{path}: {len(results) - len(failures)} of {counted(len(results), 'test')} passed")


@click.command()
@json_option
@home_options
def status(home: Home, as_json: bool) -> None:
    """Show the mode, the limits, and when the hook last fired.

    Exit 1 if something is broken.

    \b
    Example:
      hermes-tool-policy status -p docs
    """
    name, profile_dir = home.one_profile()
    found = profile_status.status(profile_dir)
    found = found._replace(problems=list(dict.fromkeys([*why_not_in_force(home, name), *found.problems])))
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
        for part, mode in found.own_modes.items():
            rows.append(("own mode", f"{part}: {mode}"))
        for limit in found.limits:
            scope = f" for {limit.when}" if limit.when else ""
            used = "" if limit.used is None else f" ({amount(limit.used)} used today)"
            rows.append(("limit", f"{limit.limit} {amount(limit.max)}{scope}{used}: {limit.how}"))
        for note in found.notes:
            rows.append(("note", note))
        if found.error:
            kept = "the last good manifest stays in force" if found.revision else "there is no earlier good manifest"
            if found.mode and not found.revision:
                kept += ", so `on_error` blocks every call"
            rows.append(("broken", f"{found.error} ({kept})"))
        for label, value in [*rows, *(("problem", problem) for problem in found.problems)]:
            echo(f"{label + ':':<16}{value}")
    if found.error or found.problems:
        raise click.exceptions.Exit(1)
