"""The `mark` and `compare` commands."""

import time

import click

from hermes_tool_policy.common.commands import echo, echo_json, echo_table, home_options, json_option, say
from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.homes import Home

from ..config import load_config
from ..reports.arms import split_models
from ..reports.compare import Comparison, compare_arms
from ..reports.verdict import MetricChange
from ..status.costs import read_costs
from ..store import Selection
from ..store.marks import add_mark, read_marks
from ..store.times import parse_time
from ..words import LABELS, change, count, figure, job_name, percent, plural, when
from .changes import split_at_typed
from .options import read_history, selection_options
from .text import echo_heading, echo_wrapped

_CLEAR = ("worse", "better")
_COLOURS = {"worse": "red", "mixed": "yellow", "better": "green"}
_FINDINGS = {"no_clear_change": "", "not_enough_data": "too few runs", "not_judged": "not judged"}


@click.command()
@click.argument("text", nargs=-1)
@click.option("--at", metavar="WHEN", help="When the change was made.  [default: now]")
@home_options
@json_option
def mark(text: tuple[str, ...], at: str | None, home: Home, as_json: bool) -> None:
    """Note that you changed something, to compare at later. Without TEXT, list the marks.

    \b
    Examples:
      hermes-eval mark "shorter SOUL"
      hermes-eval mark "new model" -p docs --at "yesterday 14:00"
    """
    home.require()
    now = time.time()
    if text or at is not None:
        made = add_mark(home, " ".join(text), now if at is None else parse_time(at, now))
        if as_json:
            echo_json(made)
        else:
            echo(f"Marked {when(made.at)}: {made.text}")
        return
    notes: list[str] = []
    marks = read_marks(home, notes)
    for note in notes:
        say(note)
    if as_json:
        echo_json(marks)
    elif marks:
        echo_table(["When", "Profile", "Change"], [[when(item.at), item.profile or "all", item.text] for item in marks])
    else:
        say('No marks yet. After a change, run `hermes-eval mark "what changed"`.')


@click.command()
@click.option("--at", metavar="WHEN", help="Before and after this time, mark or change.  [default: the last mark]")
@click.option("--models", nargs=2, metavar="A B", help="Model B against model A.")
@click.option("--across-profiles", is_flag=True, help="Take an agent type for the same work in every profile.")
@click.option("--fail-if-worse", is_flag=True, help="Exit 1 if anything is clearly worse: on `worse` and `mixed`.")
@selection_options(reviews=False)
@json_option
def compare(
    at: str | None,
    models: tuple[str, str] | None,
    across_profiles: bool,
    fail_if_worse: bool,
    selection: Selection,
    as_json: bool,
) -> None:
    """Say whether a change helped, or which model is better.

    It compares within agent types and gives one verdict.

    \b
    Examples:
      hermes-eval compare --at "shorter SOUL" --fail-if-worse
      hermes-eval compare --at 2026-03-14 --since 2026-03-01
      hermes-eval compare --models qwen3-30b claude-sonnet-4
    """
    if models and at is not None:
        raise Error("give --at or --models, not both; --since limits a comparison of models in time")
    home = selection.home
    load_config(home)  # figures by a config that has a mistake would mislead
    if not models and at is None and not read_marks(home, []):
        raise Error("say what to compare: --at TIME-OR-MARK or --models A B")
    snapshot = read_history(selection, strict=True)
    store = snapshot.store
    if models:
        stored_models = {model for run in store.unfiltered for model in run.labels.models}
        split = split_models(store.runs, *models, stored_models)
    else:
        split = split_at_typed("last" if at is None else at, store, selection)
    costs = read_costs(snapshot, split.before + split.after)
    answer = compare_arms(split, home, costs, across_profiles=across_profiles, typed=_typed_command())
    if as_json:
        echo_json(answer)
    else:
        _print(answer)
    if fail_if_worse and answer.verdict in ("worse", "mixed"):
        raise click.exceptions.Exit(1)


def _typed_command() -> list[str]:
    """Return the words of this command with the options that choose its runs."""
    context = click.get_current_context()
    words = ["hermes-eval", "compare"]
    for option in context.command.params:
        value = context.params.get(option.name or "")
        if not value or option.name == "as_json":
            continue
        flag = option.opts[-1]
        if value is True:
            words.append(flag)
        elif option.multiple:
            words += [word for item in value for word in (flag, item)]
        elif isinstance(value, tuple):
            words += [flag, *value]
        else:
            words += [flag, str(value)]
    return words


def _print(answer: Comparison) -> None:
    first, second = answer.arms
    if answer.at is None:
        columns = ["A", "B"]  # the models' names are too wide for headings
        echo_wrapped(f"{second.name} (B) against {first.name} (A)")
    else:
        columns = ["Before", "After"]
        echo_wrapped(f"Before and after {when(answer.at)}" + (f": {answer.mark}" if answer.mark else ""))
    echo_wrapped(f"{first.name}: {plural(first.runs, 'run')}; {second.name}: {plural(second.runs, 'run')}")
    title = f"{plural(len(answer.agent_types), 'agent type')} with runs in both arms, mixed alike in each"
    _print_changes(title, answer.metrics, columns)

    overall = {row.metric: row.finding for row in answer.metrics}
    summaries = []
    for job in answer.agent_types:
        name = job_name(job.profile, job.agent_type)
        own = [row for row in job.metrics if row.finding in _CLEAR and row.finding != overall[row.metric]]
        _print_changes(f"Changes that show only within {name}", own, columns)
        summaries.append([name, f"{count(job.n_before)}/{count(job.n_after)}", _clear_changes(job.metrics)])
    if summaries:
        echo()
        echo_table(["Agent type", "n", "Clear changes"], summaries, ["n"])
    echo()
    if answer.tests:
        echo("Medians, mean cost, tool errors and degraded are of finished runs.")
        echo(f"Intervals allow for {plural(answer.tests, 'test')}.")
    for note in answer.notes:
        echo_wrapped(note)
    if answer.command:
        echo(f"  {answer.command}")
    click.secho(f"verdict: {answer.verdict}", bold=True, fg=_COLOURS.get(answer.verdict))


def _clear_changes(changes: list[MetricChange]) -> str:
    """List the metrics that clearly changed, as in `worse: input tokens, cost; better: wall time`."""
    parts = []
    for finding in _CLEAR:
        labels = [LABELS[row.metric] for row in changes if row.finding == finding]
        if labels:
            parts.append(f"{finding}: {', '.join(labels)}")
    return "; ".join(parts) or "none"


def _print_changes(title: str, changes: list[MetricChange], columns: list[str]) -> None:
    rows = []
    for row in changes:
        if row.kind == "rate":
            before, after = percent(row.before), percent(row.after)
        else:
            before, after = figure(row.metric, row.before), figure(row.metric, row.after)
        interval = "-"
        if row.interval:
            low, high = row.interval
            interval = f"{_shift(row.kind, low).removesuffix('pt')} to {_shift(row.kind, high)}"
        sizes = f"{count(row.n_before)}/{count(row.n_after)}"
        finding = _FINDINGS.get(row.finding, row.finding)
        rows.append([LABELS[row.metric], sizes, before, after, _shift(row.kind, row.change), interval, finding])
    if rows:
        figures = ["n", *columns, "Change"]
        echo_heading(title)
        echo_table(["Metric", *figures, "Interval", "Finding"], rows, figures)


def _shift(kind: str, value: float | None) -> str:
    """Write the change of a rate in points, or of another figure in percent."""
    if value is None:
        return "+∞"
    return f"{value * 100:+.1f}pt" if kind == "rate" else change(value)
