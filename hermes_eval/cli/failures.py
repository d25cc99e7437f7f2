"""The `failures` command."""

import dataclasses
import re
import time
from collections.abc import Callable, Iterator
from typing import Any

import click

from hermes_tool_policy.common.commands import echo, echo_json, json_option, printable, say
from hermes_tool_policy.common.errors import Error

from ..reports.failures import build_failures
from ..reports.words import count, job_name, percent, plural, when
from ..store import Selection
from ..store.times import parse_week
from .options import read_store, selection_options

_HEADINGS = {
    "ended_badly": "Ended badly",
    "tool_errors": "Finished with tool errors",
    "suite_trial": "Eval suite trials",
}


@click.command()
@click.option("--week", metavar="WEEK", help="last, this, 2026-W11 or a date in it. Weeks run from Monday to Sunday.")
@selection_options(reviews=False)
@click.option("--markdown", is_flag=True, help="Print Markdown.")
@json_option
def failures(week: str | None, selection: Selection, markdown: bool, as_json: bool) -> None:
    """Group failures into modes, ranked, new or recurring, each with a next step.

    \b
    Examples:
      hermes-eval failures --week last
      hermes-eval failures --since 3d --markdown > failures.md
    """
    if markdown and as_json:
        raise Error("give --markdown or --json, not both")
    if week is not None:
        if not selection.covers(None):
            raise Error("give --week or --since and --until, not both")
        since, until = parse_week(week, time.time())
        selection = dataclasses.replace(selection, since=since, until=until)
    notes: list[str] = []
    answer = build_failures(read_store(selection, brief=True), selection, notes)
    for note in notes:
        say(note)
    if as_json:
        echo_json(answer)
    elif markdown:
        for line in _markdown(answer):
            echo(line)
    else:
        _terminal(answer)


def _title(answer: dict[str, Any]) -> str:
    since, until = answer["period"]["since"], answer["period"]["until"]
    return "Failures" + f" from {when(since)}" * bool(since) + f" until {when(until)}" * bool(until)


def _summary(answer: dict[str, Any]) -> Iterator[str]:
    total = answer["total"]
    yield (
        f"Of {plural(total['runs'], 'run')}, {count(total['ended_badly'])} ended badly"
        f" and {count(total['finished_with_tool_errors'])} finished with tool errors."
    )
    if answer["modes"]:
        yield (
            f"{plural(len(answer['modes']), 'mode')}: {answer['new']} new, {answer['recurring']} recurring."
            f" Recurrence rate {percent(answer['recurrence_rate'])}."
        )


def _sections(answer: dict[str, Any]) -> Iterator[tuple[str, list[tuple[int, dict[str, Any]]]]]:
    ranked = list(enumerate([*answer["modes"], *answer["trial_modes"]], 1))
    for kind, heading in _HEADINGS.items():
        if modes := [(rank, mode) for rank, mode in ranked if mode["kind"] == kind]:
            yield heading, modes


def _facts(mode: dict[str, Any], quote: Callable[[str], str]) -> Iterator[str]:
    """The lines under a mode's title; `quote` wraps each text that comes from the data."""
    share = mode["share_of_runs"]
    size = (
        plural(mode["count"], "trial") if share is None else f"{plural(mode['count'], 'run')} ({percent(share)} of all)"
    )
    yield f"{size}, {mode['status']}: first seen {when(mode['first_seen'])}, last {when(mode['last_seen'])}"
    places = [
        f"{quote(place.get('suite') or job_name(place['profile'], place['agent_type']))} {place['count']}×"
        for place in mode["where"]
    ]
    yield f"In: {', '.join(places[:5])}" + f" and {len(places) - 5} more" * (len(places) > 5)
    if mode["samples"]:
        yield f"Samples: {', '.join(map(quote, mode['samples']))}"
    if mode["next_step"]:
        yield f"Next: {mode['next_step']}"


def _terminal(answer: dict[str, Any]) -> None:
    for line in (_title(answer), *_summary(answer)):
        echo(line)
    for heading, modes in _sections(answer):
        click.secho(f"\n{heading}", bold=True, underline=True)
        for rank, mode in modes:
            click.secho(f"{rank:>2}. {printable(mode['title'])}", bold=True)
            for line in _facts(mode, str):
                echo(f"    {line}")


def _markdown(answer: dict[str, Any]) -> Iterator[str]:
    yield from (f"# {_title(answer)}", "", *_summary(answer))
    for heading, modes in _sections(answer):
        yield from ("", f"## {heading}")
        for rank, mode in modes:
            yield from ("", f"### {rank}. {_literal(mode['title'])}", "")
            yield from (f"- {line}" for line in _facts(mode, _literal))


def _literal(text: str) -> str:
    """Text that no Markdown renderer takes for HTML, a link, a mention or formatting."""
    return re.sub(r"[\\`*_\[\]()<>&|~#!$@]|:(?=/)|(?<=www)\.", _escape, printable(text))


def _escape(found: re.Match[str]) -> str:
    return {"<": "&lt;", ">": "&gt;", "&": "&amp;", "@": "@&#8288;"}.get(found[0], f"\\{found[0]}")
