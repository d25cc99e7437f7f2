"""The `failures` command."""

import dataclasses
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator

import click

from hermes_tool_policy.common.commands import echo_json, json_option, printable, say
from hermes_tool_policy.common.errors import Error

from ..evidence.work import take_survey
from ..reports.failures import SAMPLES, Failures, ModeReport, build_failures
from ..reports.words import card_name, count, job_name, percent, plural, when
from ..store import Selection
from ..store.times import parse_week
from .options import read_store, selection_options
from .text import echo_heading, echo_wrapped

_HEADINGS = {
    "ended_badly": "Ended badly",
    "tool_errors": "Finished with tool errors",
    "suite_trial": "Eval suite trials",
}


@click.command()
@click.option("--week", metavar="WEEK", help="last, this, 2026-W11 or a date in it. Weeks run from Monday to Sunday.")
@selection_options(reviews=False, cards=True)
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
    survey = take_survey(read_store(selection, brief=True), selection, time.time())
    answer = build_failures(survey, selection, notes)
    for note in notes:
        say(note)
    if as_json:
        echo_json(answer)
    elif markdown:
        _print_markdown(answer)
    else:
        _print_text(answer)


def _title(answer: Failures) -> str:
    title = "Failures"
    for word, key in (("from", "since"), ("until", "until")):
        if answer.period[key]:
            title += f" {word} {when(answer.period[key])}"
    return title


def _summary(answer: Failures) -> Iterator[str]:
    total = answer.total
    bad, errors = count(total.ended_badly), count(total.finished_with_tool_errors)
    yield f"Of {plural(total.runs, 'run')}, {bad} ended badly and {errors} finished with tool errors."
    if answer.without_a_run:
        yield f"Hermes' stores have {plural(answer.without_a_run, 'more failed attempt')}, with no stored run."
    if answer.modes:
        modes = f"{plural(len(answer.modes), 'mode')}: {answer.new} new, {answer.recurring} recurring"
        yield f"{modes}. Recurrence rate {percent(answer.recurrence_rate)}."


def _sections(answer: Failures) -> dict[str, list[tuple[int, ModeReport]]]:
    """The modes with their ranks, by heading."""
    sections = defaultdict(list)
    for rank, row in enumerate(answer.modes + answer.trial_modes, 1):
        sections[_HEADINGS[row.mode.kind]].append((rank, row))
    return sections


def _facts(row: ModeReport, quote: Callable[[str], str]) -> Iterator[str]:
    """The lines under a mode's title; `quote` wraps each text that comes from the data."""
    if row.share_of_runs is None:
        yield f"{plural(row.count, 'trial')}, {row.status}:"
    else:
        yield f"{plural(row.count, 'run')} ({percent(row.share_of_runs)} of all), {row.status}:"
    yield f"first seen {when(row.first_seen)}, last {when(row.last_seen)}"
    places = []
    for where in row.where[:5]:
        name = where.place if isinstance(where.place, str) else job_name(where.place.profile, where.place.name)
        places.append(f"{quote(name)} {where.count}×")
    more = f" and {len(row.where) - 5} more" if len(row.where) > 5 else ""
    yield f"In: {', '.join(places)}{more}"
    for card in row.cards[:SAMPLES]:
        yield f"Card: {quote(card_name(card.id, card.title))}"
    if len(row.cards) > SAMPLES:
        yield f"And {plural(len(row.cards) - SAMPLES, 'more card')}"
    if row.samples:
        yield f"Samples: {', '.join(map(quote, row.samples))}"
    if row.next_step:
        yield f"Next: {row.next_step}"


def _print_text(answer: Failures) -> None:
    for line in (_title(answer), *_summary(answer)):
        echo_wrapped(line)
    for heading, rows in _sections(answer).items():
        echo_heading(heading)
        for rank, row in rows:
            echo_wrapped(row.title, f"{rank:>2}. ", bold=True)
            for line in _facts(row, str):
                echo_wrapped(line, "    ")


def _print_markdown(answer: Failures) -> None:
    lines = [f"# {_title(answer)}", "", *_summary(answer)]
    for heading, rows in _sections(answer).items():
        lines += ["", f"## {heading}"]
        for rank, row in rows:
            how_often, seen, *others = _facts(row, _literal)
            lines += ["", f"### {rank}. {_literal(row.title)}", "", f"- {how_often} {seen}"]
            lines += [f"- {fact}" for fact in others]
    click.echo("\n".join(lines))


def _literal(text: str) -> str:
    """Text that no Markdown renderer takes for HTML, a link, a mention or formatting."""
    return re.sub(r"[\\`*_\[\]()<>&|~#!$@]|:(?=/)|(?<=www)\.", _escape, printable(text))


def _escape(found: re.Match[str]) -> str:
    return {"<": "&lt;", ">": "&gt;", "&": "&amp;", "@": "@&#8288;"}.get(found[0], f"\\{found[0]}")
