"""The `failures` command."""

import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import date
from pathlib import Path

import click

from hermes_tool_policy.common.commands import echo_json, json_option, printable, say
from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.files import private_dir

from ..reports.behaviour import Behaviour, Behaviours
from ..reports.failures import SAMPLES, Failures, ModeReport, build_failures
from ..store import Selection
from ..words import card_name, count, job_name, percent, plural, when
from .options import read_snapshot, selection_options, week_option, within_week
from .outfile import write_output
from .text import echo_heading, echo_wrapped

_HEADINGS = {
    "ended_badly": "Ended badly",
    "tool_errors": "Finished with tool errors",
    "suite_trial": "Eval suite trials",
}


@click.command()
@week_option
@selection_options(reviews=False, cards=True)
@click.option("--markdown", is_flag=True, help="Print Markdown.")
@click.option("--save", is_flag=True, help="With --week: also keep it as eval/weekly-failure-YEAR-Wnn.md.")
@json_option
def failures(week: str | None, selection: Selection, markdown: bool, save: bool, as_json: bool) -> None:
    """Group failures into modes, each with a next step.

    The modes are ranked, and marked as new or recurring.

    \b
    Examples:
      hermes-eval failures --week last --save
      hermes-eval failures --since 3d --markdown > failures.md
    """
    if markdown and as_json:
        raise Error("give --markdown or --json, not both")
    selection = within_week(selection, week)
    path = _weekly_file(week, selection) if save else None
    notes: list[str] = []
    answer = build_failures(read_snapshot(selection, whole=True), notes)
    for note in notes:
        say(note)
    if path:
        selection.home.require()
        private_dir(path.parent)
        write_output(_markdown(answer).encode(), str(path), selection, mode=None)
        say(f"wrote {path}")
    if as_json:
        echo_json(answer)
    elif markdown:
        click.echo(_markdown(answer), nl=False)
    else:
        _print_text(answer)


def _weekly_file(week: str | None, selection: Selection) -> Path:
    """Return the path of a week's report. Raises Error for a report that would pass for the whole week's."""
    if week is None or selection.since is None:
        raise Error("--save keeps a file for each week: give --week too")
    if selection.since > time.time():
        raise Error(f"--save: the week {week} has not begun")
    is_filtered = selection.agent_types or selection.models or selection.hosts or selection.card_ids is not None
    if is_filtered or selection.stores or len(selection.home.chosen) > 1:
        raise Error("--save takes no --store, and no filter but one -p; redirect --markdown to a file of your own")
    name = f"weekly-failure-{date.fromtimestamp(selection.since):%G-W%V}"
    if selection.home.profile:
        selection.home.profiles()  # an unknown one is an error
        name += f".{selection.home.profile}"
    return selection.home.eval_dir / f"{name}.md"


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
        yield f"Hermes booked {plural(answer.without_a_run, 'more failed attempt')}, with no stored run."
    yield from answer.gaps
    if answer.modes:
        modes = f"{plural(len(answer.modes), 'mode')}: {answer.new} new, {answer.recurring} recurring"
        yield f"{modes}. Recurrence rate {percent(answer.recurrence_rate)}."


def _sections(answer: Failures) -> dict[str, list[tuple[int, ModeReport]]]:
    """Group the ranked failure modes by heading."""
    sections = defaultdict(list)
    for rank, row in enumerate(answer.modes + answer.trial_modes, 1):
        sections[_HEADINGS[row.mode.kind]].append((rank, row))
    return sections


def _facts(row: ModeReport, quote: Callable[[str], str]) -> Iterator[str]:
    """Yield the lines under a mode's title; `quote` wraps each text that comes from the data."""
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


def _coverage(behaviours: Behaviours, quote: Callable[[str], str]) -> Iterator[str]:
    """Yield lines that say which transcripts were read, and which were not."""
    if behaviours.read:
        yield f"Read the transcripts of {count(behaviours.read)} of {plural(behaviours.runs, 'run')}."
    if behaviours.unavailable:
        which = f" for {plural(behaviours.unavailable, 'run')}" if behaviours.read else ""
        yield f"Transcripts are not available{which}: {quote(behaviours.why_unavailable or '')}."
    if behaviours.read and not behaviours.found:
        yield "They show no unread file, unchecked claim or lack of context."


def _examples(behaviour: Behaviour, quote: Callable[[str], str]) -> Iterator[str]:
    for example in behaviour.examples:
        yield f"{quote(example.run_id or '-')} in {quote(example.job)}: {quote(example.evidence)}"
    yield f"Next: {behaviour.next_step}"


def _print_text(answer: Failures) -> None:
    for line in (_title(answer), *_summary(answer)):
        echo_wrapped(line)
    for heading, rows in _sections(answer).items():
        echo_heading(heading)
        for rank, row in rows:
            echo_wrapped(row.title, f"{rank:>2}. ", bold=True)
            for line in _facts(row, str):
                echo_wrapped(line, "    ")
    if answer.behaviour.runs:
        echo_heading("Behaviour")
    for line in _coverage(answer.behaviour, str):
        echo_wrapped(line)
    for behaviour in answer.behaviour.found:
        echo_wrapped(f"{behaviour.title}: {plural(behaviour.count, 'run')}", "  - ", bold=True)
        for line in _examples(behaviour, str):
            echo_wrapped(line, "    ")


def _markdown(answer: Failures) -> str:
    lines = [f"# {_title(answer)}", "", *_summary(answer)]
    for heading, rows in _sections(answer).items():
        lines += ["", f"## {heading}"]
        for rank, row in rows:
            how_often, seen, *others = _facts(row, _literal)
            lines += ["", f"### {rank}. {_literal(row.title)}", "", f"- {how_often} {seen}"]
            lines += [f"- {fact}" for fact in others]
    if answer.behaviour.runs:
        lines += ["", "## Behaviour", "", *_coverage(answer.behaviour, _literal)]
    for behaviour in answer.behaviour.found:
        lines += ["", f"### {behaviour.title}: {plural(behaviour.count, 'run')}", ""]
        lines += [f"- {line}" for line in _examples(behaviour, _literal)]
    return "\n".join(lines) + "\n"


def _literal(text: str) -> str:
    """Text that no Markdown renderer takes for HTML, a link, a mention or formatting."""
    return re.sub(r"[\\`*_\[\]()<>&|~#!$@]|:(?=/)|(?<=www)\.", _escape, printable(text))


def _escape(found: re.Match[str]) -> str:
    return {"<": "&lt;", ">": "&gt;", "&": "&amp;", "@": "@&#8288;"}.get(found[0], f"\\{found[0]}")
