"""The `changes` command."""

import time

import click

from hermes_tool_policy.common.commands import echo, echo_json, json_option, say
from hermes_tool_policy.common.homes import Home

from ..reports.arms import Split, split_at
from ..reports.changes import CHANGE_ID, Change, find_change, find_changes
from ..reports.diffs import shorten_diff
from ..store import Selection, Store
from ..store.marks import Mark, resolve
from ..words import job_name, plural, when
from .options import read_store, selection_options
from .text import echo_wrapped


@click.command()
@click.option("--full", is_flag=True, help="Do not shorten long diffs.")
@selection_options()
@json_option
def changes(selection: Selection, full: bool, as_json: bool) -> None:
    """List changes of prompts, skills, models, tools and policy.

    It also finds those that nobody marked.

    \b
    Examples:
      hermes-eval changes --since "last week"
      hermes-eval changes --agent-type daily-digest --json
    """
    store = read_store(selection)
    found = [change for change in _find(store, selection.home) if selection.covers(change.at)]
    if as_json:
        echo_json(found)
    elif found:
        for change in found:
            _print(change, full)
        echo(f"To see what one did: hermes-eval compare --at {found[-1].id}")
    elif store.runs:
        say(f"No change shows in {plural(len(store.runs), 'run')}.")


def split_at_typed(typed: str, store: Store, selection: Selection) -> Split:
    """Split runs into the arms of `compare --at`.

    For a change, the arms are of the jobs that it touched, and end at their other changes.
    """
    words, home = typed.strip().lower(), selection.home
    if not CHANGE_ID.fullmatch(words):
        return split_at(store.runs, resolve(home, typed, time.time()), selection)
    found = _find(store, home)
    change = find_change(found, words)
    runs = [run for run in store.runs if change.touched(run)]
    others = [other for other in found if other is not change]
    return split_at(runs, Mark(change.at, change.summary), selection, others)


def _find(store: Store, home: Home) -> list[Change]:
    notes: list[str] = []
    found = find_changes(store, home, notes)
    for note in notes:
        say(note)
    return found


def _print(change: Change, full: bool) -> None:
    echo_wrapped(change.summary, f"{change.id}  {when(change.at)}  ", bold=True)
    echo_wrapped(", ".join(job_name(change.profile, job) for job in change.jobs), "  Jobs: ")
    if change.mark:
        echo_wrapped(change.mark, "  Marked in that time: ")
    lines = list(change.lines)
    if not full:
        lines = shorten_diff(lines)
    for line in lines:
        echo(f"    {line.expandtabs(4)}")
    if lines != list(change.lines):
        echo(f"    … --full shows all of its {plural(len(change.lines), 'line')}")
    echo()
