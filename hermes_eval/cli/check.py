"""The `check` command."""

import contextlib
import dataclasses
import time
from pathlib import Path

import click

from hermes_tool_policy.common.commands import echo, echo_json, json_option, say

from ..status.health import Health, find_problems
from ..status.problems import KINDS, Problem, Situation
from ..status.snapshot import take_survey
from ..status.told import FILE, CheckState, open_state
from ..status.undone import add_leads
from ..store import Selection, load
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
    help=f"Where --once remembers; implies it.  [default: <home>/eval/{FILE}]",
)
@click.option(
    "--ignore", type=click.Choice(list(KINDS), case_sensitive=False), multiple=True, help="Say nothing of these."
)
@json_option
def check(selection: Selection, once: bool, state_file: Path | None, ignore: tuple[str, ...], as_json: bool) -> None:
    """For cron and alerts: silent if all is well, else a short report and exit 1.

    Looks at the runs of the last 24 hours or of --since, at each cron job and card, and at the collector.

    \b
    Examples:
      hermes-eval check --once
      hermes-eval check --since 2h --ignore tool_errors
    """
    now = time.time()
    store = load(selection, brief=True)
    store.require_known_filters()
    survey = take_survey(store, selection, now)
    path = state_file or selection.home.eval_dir / FILE
    remember = once or state_file is not None
    with open_state(path, now) if remember else contextlib.nullcontext(CheckState()) as state:
        situation = Situation.of(survey, selection, state.last_check)
        untold = find_problems(dataclasses.replace(situation, told=state.told))
        found = [problem for problem in untold if problem.kind not in ignore]
        add_leads(found, situation)
        nothing_selected = store.stored and not store.history and not survey.jobs and not survey.cards
        if found or nothing_selected:
            for note in store.notes + survey.notes():
                say(note)
        if as_json:
            echo_json(Health(1, not found, iso(situation.since), found, store.skipped(), survey.notes()))
        elif found:
            _print(found, situation.since)
        if remember:
            for kind in KINDS:
                if KINDS[kind].recurs and kind not in ignore and not selection.stores:
                    state.forget(kind)
            for problem in find_problems(situation):
                if problem.kind not in ignore:
                    state.told |= dict.fromkeys(problem.keys, now)
    if found:
        raise click.exceptions.Exit(1)


def _print(found: list[Problem], since: float) -> None:
    echo(f"hermes-eval: {plural(len(found), 'problem')} (runs since {when(since)})")
    for problem in found[:SHOWN]:
        began = f", since {when(problem.since)}" if problem.since else ""
        echo_wrapped(f"{problem.subject.title}: {problem.summary}{began}", "- ")
        echo_wrapped(problem.detail, "  ")
        if problem.lead:
            echo_wrapped(str(problem.lead), "  ")
        if problem.muted_until:
            echo(f"  Alerts are muted until {when(problem.muted_until)}")
        echo(f"  [{problem.command}]")
    if len(found) > SHOWN:
        echo(f"- and {len(found) - SHOWN} more: see --json")
