"""The `rescore` command."""

import click

from hermes_tool_policy.common.commands import echo, echo_json, home_options, json_option, say
from hermes_tool_policy.common.homes import Home
from hermes_tool_policy.common.words import counted

from ..collector.rescore import rescore_runs
from .collect import zone_of


@click.command()
@click.option("--dry-run", is_flag=True, help="Count what would change, and change nothing.")
@click.option("--tz", metavar="ZONE", help="The time zone of the logs.  [default: as each run was stored]")
@json_option
@home_options
def rescore(home: Home, dry_run: bool, tz: str | None, as_json: bool) -> None:
    """Judge the stored runs by today's config.yaml and release. A backup is kept.

    \b
    Examples:
      hermes-eval rescore --dry-run
      hermes-eval rescore -p docs
    """
    result = rescore_runs(home, zone_of(tz), dry_run)
    if result.skipped:
        say(f"hermes-eval: no record of this release, and left alone: {counted(result.skipped, 'line')}")
    if as_json:
        echo_json(result)
        return
    echo(f"{counted(result.runs, 'run')} judged, {result.from_logs} of them from their logs")
    verb = "would change" if dry_run else "changed"
    echo(f"{result.changed} {verb}: {result.now_failed} to failed, {result.no_longer_failed} from failed")
    for path in result.backups:
        echo(f"backup: {path}")
