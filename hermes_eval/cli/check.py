"""The `check` command."""

import time
from pathlib import Path

import click

from hermes_tool_policy.common.commands import echo, echo_json, json_option, say

from ..reports.changes import add_leads
from ..status.check import Check, check_now, check_once
from ..status.health import Health
from ..status.problems import KINDS, Problem
from ..status.told import CHECK_FILE
from ..store import Selection
from ..store.times import iso
from ..words import plural, when
from .options import selection_options
from .text import echo_wrapped

SHOWN = 20


@click.command()
@selection_options(reviews=False)
@click.option("--once", is_flag=True, help="Tell each thing only once, and miss nothing between checks.")
@click.option(
    "--state",
    "state_file",
    type=click.Path(dir_okay=False, path_type=Path),
    help=f"Where --once remembers; implies it.  [default: <home>/eval/{CHECK_FILE}]",
)
@click.option(
    "--ignore", type=click.Choice(list(KINDS), case_sensitive=False), multiple=True, help="Say nothing of these."
)
@json_option
def check(selection: Selection, once: bool, state_file: Path | None, ignore: tuple[str, ...], as_json: bool) -> None:
    """For scripts: print the problems and exit 1, or stay silent.

    Looks at the runs of the last 24 hours or of --since, at each cron job and card, and at the collector.

    \b
    Examples:
      hermes-eval check --once
      hermes-eval check --since 2h --ignore regressions
    """
    if once or state_file:
        with check_once(selection, state_file or selection.home.eval_dir / CHECK_FILE, ignore) as result:
            _report(result, as_json)
    else:
        result = check_now(selection, ignore, time.time())
        _report(result, as_json)
    if result.problems:
        raise click.exceptions.Exit(1)


def _report(result: Check, as_json: bool) -> None:
    snapshot, found = result.snapshot, result.problems
    add_leads(found, snapshot)
    nothing_selected = snapshot.store.has_runs and not snapshot.jobs
    if found or nothing_selected:
        for note in snapshot.store.notes + snapshot.notes():
            if nothing_selected or note != snapshot.store.nothing_matches:
                say(note)
    if as_json:
        echo_json(Health(1, not found, iso(result.since), found, snapshot.store.skipped(), snapshot.notes()))
    elif found:
        echo(f"hermes-eval: {plural(len(found), 'problem')} (runs since {when(result.since)})")
        for problem in found[:SHOWN]:
            _print(problem)
        if len(found) > SHOWN:
            echo(f"- and {len(found) - SHOWN} more: see --json")


def _print(problem: Problem) -> None:
    began = f", since {when(problem.since)}" if problem.since else ""
    echo_wrapped(f"{problem.subject.title}: {problem.summary}{began}", "- ")
    echo_wrapped(problem.detail, "  ")
    if problem.lead:
        echo_wrapped(str(problem.lead), "  ")
    if problem.muted_until:
        echo(f"  Alerts are muted until {when(problem.muted_until)}")
    echo(f"  [{problem.command}]")
