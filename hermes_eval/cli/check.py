"""The `check` command."""

import contextlib
import time
from pathlib import Path

import click

from hermes_tool_policy.common.commands import echo, echo_json, json_option, say

from ..reports.health import COLLECTOR, KINDS, WINDOW_S, Problem, problems
from ..reports.once import FILE, Memory, remembering
from ..reports.words import job_name, plural, when
from ..store import Selection, load
from ..store.times import iso
from .options import selection_options

SHOWN = 20


@click.command()
@selection_options(reviews=False)
@click.option("--once", is_flag=True, help="Tell each thing only once, and miss nothing between checks.")
@click.option(
    "--state",
    type=click.Path(dir_okay=False, path_type=Path),
    help=f"Where --once remembers; implies it.  [default: <home>/eval/{FILE}]",
)
@click.option("--ignore", type=click.Choice(KINDS, case_sensitive=False), multiple=True, help="Say nothing of these.")
@json_option
def check(selection: Selection, once: bool, state: Path | None, ignore: tuple[str, ...], as_json: bool) -> None:
    """For cron and alerts: silent if all is well, else a short report and exit 1.

    Looks at the runs of the last 24 hours or of --since, at regular jobs, and at the collector.

    \b
    Examples:
      hermes-eval check --once
      hermes-eval check --since 2h --ignore tool_errors
    """
    now = time.time()
    store = load(selection, brief=True)
    if once and not state and not selection.stores:
        selection.home.all_profiles()  # a mistyped home must not be created
    path = state or selection.home.eval_dir / FILE
    with remembering(path, now) if once or state else contextlib.nullcontext(Memory()) as memory:
        since = selection.since
        if since is None:
            since = min(selection.until or now, memory.last_check or now) - WINDOW_S
        found = [item for item in problems(store, selection, now, since, told=memory.told) if item.kind not in ignore]
        unusable = store.stored and not store.history  # a mistyped filter would else stay silent for ever
        for note in store.notes if found or unusable else ():
            say(note)
        if as_json:
            listed = [problem.as_json() for problem in found]
            echo_json(
                {"schema": 1, "ok": not found, "since": iso(since), "problems": listed, "skipped": store.skipped()}
            )
        elif found:
            _print(found, since)
        if once or state:
            present = [item for item in problems(store, selection, now, since) if item.kind not in ignore]
            watched = None if selection.stores or COLLECTOR in ignore else COLLECTOR
            memory.keep([key for problem in present for key in problem.keys], now, forget=watched)
    if found:
        raise click.exceptions.Exit(1)


def _print(found: list[Problem], since: float) -> None:
    echo(f"hermes-eval: {plural(len(found), 'problem')} (runs since {when(since)})")
    for problem in found[:SHOWN]:
        began = f", since {when(problem.since)}" if problem.since else ""
        echo(f"- {job_name(*problem.job) if problem.job else 'collector'}: {problem.summary}{began}")
        echo(f"  {problem.detail}" + (f" [hermes-eval show {problem.samples[0]}]" if problem.samples else ""))
    if len(found) > SHOWN:
        echo(f"- and {len(found) - SHOWN} more: see --json")
