"""The `check` command."""

import contextlib
import time
from pathlib import Path

import click

from hermes_tool_policy.common.commands import echo, echo_json, json_option, say

from ..reports.health import COLLECTOR, KINDS, WINDOW_S, Health, Problem, problems
from ..reports.once import FILE, CheckState, open_state
from ..reports.words import job_name, plural, when
from ..store import Selection, load
from ..store.times import iso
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
    help=f"Where --once remembers; implies it.  [default: <home>/eval/{FILE}]",
)
@click.option("--ignore", type=click.Choice(KINDS, case_sensitive=False), multiple=True, help="Say nothing of these.")
@json_option
def check(selection: Selection, once: bool, state_file: Path | None, ignore: tuple[str, ...], as_json: bool) -> None:
    """For cron and alerts: silent if all is well, else a short report and exit 1.

    Looks at the runs of the last 24 hours or of --since, at regular jobs, and at the collector.

    \b
    Examples:
      hermes-eval check --once
      hermes-eval check --since 2h --ignore tool_errors
    """
    now = time.time()
    store = load(selection, brief=True)
    store.require_known_filters()
    path = state_file or selection.home.eval_dir / FILE
    remember = once or state_file is not None
    with open_state(path, now) if remember else contextlib.nullcontext(CheckState()) as state:
        since = selection.since
        if since is None:
            since = min(selection.until or now, state.last_check or now) - WINDOW_S
        found = [item for item in problems(store, selection, now, since, told=state.told) if item.kind not in ignore]
        nothing_selected = store.stored and not store.history  # a mistyped filter would else stay silent for ever
        if found or nothing_selected:
            for note in store.notes:
                say(note)
        if as_json:
            echo_json(Health(schema=1, ok=not found, since=iso(since), problems=found, skipped=store.skipped()))
        elif found:
            _print(found, since)
        if remember:
            if not selection.stores and COLLECTOR not in ignore:
                state.forget(COLLECTOR)
            for problem in problems(store, selection, now, since):
                if problem.kind not in ignore:
                    state.told |= dict.fromkeys(problem.keys, now)
    if found:
        raise click.exceptions.Exit(1)


def _print(found: list[Problem], since: float) -> None:
    echo(f"hermes-eval: {plural(len(found), 'problem')} (runs since {when(since)})")
    for problem in found[:SHOWN]:
        who = job_name(*problem.job) if problem.job else "collector"
        began = f", since {when(problem.since)}" if problem.since else ""
        echo_wrapped(f"{who}: {problem.summary}{began}", "- ")
        echo_wrapped(problem.detail, "  ")
        if problem.samples:
            echo(f"  [hermes-eval show {problem.samples[0]}]")
    if len(found) > SHOWN:
        echo(f"- and {len(found) - SHOWN} more: see --json")
