"""The `grade` command."""

import click

from hermes_tool_policy.common.commands import echo, echo_json, home_options, json_option
from hermes_tool_policy.common.homes import Home

from ..status.grade import grade as grade_home
from ..words import plural


@click.command()
@json_option
@home_options
def grade(home: Home, as_json: bool) -> None:
    """Check new attempts, and keep what Hermes will forget.

    It appends to <home>/eval/attempts.jsonl, always for all profiles. The timer runs it after the collector.
    It exits 0 however the jobs went.

    \b
    Example:
      hermes-eval grade
    """
    home.profiles()  # an unknown one is an error
    added = grade_home(home)
    if as_json:
        echo_json({"added": added.total(), "by_type": dict(added)})
    elif added:
        echo(f"kept {plural(added.total(), 'new fact')}")
