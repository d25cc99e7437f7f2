"""The `mark` and `compare` commands."""

import time
from typing import Any

import click

from hermes_tool_policy.common.commands import echo, echo_json, echo_table, home_options, json_option, say
from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.homes import Home

from ..reports.words import LABELS, change, count, figure, job_name, percent, plural, when
from ..store import Selection
from ..store.marks import add_mark, read_marks, resolve
from ..store.times import iso, parse_time
from .options import read_store, selection_options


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
    now = time.time()
    if text or at is not None:
        made = add_mark(home, " ".join(text), now if at is None else parse_time(at, now))
        if as_json:
            echo_json(made.as_json())
        else:
            echo(f"Marked {when(made.at)}: {made.text}")
        return
    notes: list[str] = []
    marks = read_marks(home, notes)
    for note in notes:
        say(note)
    if as_json:
        echo_json([item.as_json() for item in marks])
    elif marks:
        echo_table(["When", "Profile", "Change"], [[when(item.at), item.profile or "all", item.text] for item in marks])
    else:
        say('No marks yet. After a change, run `hermes-eval mark "what changed"`.')


@click.command()
@click.option("--at", metavar="TIME-OR-MARK", help="Before and after this.  [default: the last mark]")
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
    """Did a change help? Is one model better? Compares within agent types and gives one verdict.

    \b
    Examples:
      hermes-eval compare --at "shorter SOUL" --fail-if-worse
      hermes-eval compare --at 2026-03-14 --since 2026-03-01
      hermes-eval compare --models qwen3-30b claude-sonnet-4
    """
    from ..config import load_config
    from ..reports.compare import compare_arms, split_at, split_models
    from ..reports.figures import Pricing

    if models and at is not None:
        raise Error("give --at or --models, not both; --since limits a comparison of models in time")
    home, pricing = selection.home, Pricing(load_config(selection.home).prices)
    if models:
        split, point = split_models(read_store(selection).runs, *models), None
        title = f"{models[1]} against {models[0]}"
    else:
        if at is None and not read_marks(home, []):
            raise Error("say what to compare: --at TIME-OR-MARK or --models A B")
        point = resolve(home, "last" if at is None else at, time.time())
        split = split_at(read_store(selection).runs, point, home)
        title = f"Before and after {when(point.at)}" + (f": {point.text}" if point.text else "")
    answer = {"at": point and iso(point.at), "mark": point and point.text}
    answer |= compare_arms(split, home, pricing, across_profiles=across_profiles)
    if as_json:
        echo_json(answer)
    else:
        _print(title, answer)
    if fail_if_worse and answer["verdict"] in ("worse", "mixed"):
        raise click.exceptions.Exit(1)


def _print(title: str, answer: dict[str, Any]) -> None:
    first, second = answer["arms"]
    jobs = answer["agent_types"]
    echo(title)
    echo(f"{first['name']}: {plural(first['runs'], 'run')}; {second['name']}: {plural(second['runs'], 'run')}")
    figures = ["n", f"{first['name']} ", f"{second['name']} ", "Change"]
    if answer["metrics"]:
        click.secho(f"\n{plural(len(jobs), 'agent type')} with runs in both arms, mixed alike in each", bold=True)
        echo_table(["Metric", *figures, "Interval", "Finding"], [_cells(row) for row in answer["metrics"]], figures)
    overall = {row["metric"]: row["finding"] for row in answer["metrics"]}
    clear = [
        [job_name(job["profile"], job["agent_type"]), *_cells(row)]
        for job in jobs
        for row in job["metrics"]
        if row["finding"] in ("worse", "better") and row["finding"] != overall[row["metric"]]
    ]
    if clear:
        click.secho("\nChanges that show only within one agent type", bold=True)
        echo_table(["Agent type", "Metric", *figures, "Interval", "Finding"], clear, figures)
    if jobs:
        echo()
        rows = [[job_name(job["profile"], job["agent_type"]), *_summary(job)] for job in jobs]
        echo_table(["Agent type", "n", "Clear changes"], rows, ["n"])
    echo()
    if answer["tests"]:
        echo(
            "Medians, tool errors and degraded are of finished runs."
            f" Intervals allow for {plural(answer['tests'], 'test')}."
        )
    for note in answer["notes"]:
        echo(note)
    colour = {"worse": "red", "mixed": "yellow", "better": "green"}.get(answer["verdict"])
    click.secho(f"verdict: {answer['verdict']}", bold=True, fg=colour)


def _summary(job: dict[str, Any]) -> list[str]:
    found = {
        finding: ", ".join(LABELS[row["metric"]] for row in job["metrics"] if row["finding"] == finding)
        for finding in ("worse", "better")
    }
    changes = "; ".join(f"{finding}: {metrics}" for finding, metrics in found.items() if metrics)
    return [f"{count(job['n_before'])} / {count(job['n_after'])}", changes or "none"]


def _cells(row: dict[str, Any]) -> list[str]:
    metric, is_rate = row["metric"], row["kind"] == "rate"

    def shift(value: float | None) -> str:
        return "+∞" if value is None else f"{value * 100:+.1f} pt" if is_rate else change(value)

    return [
        LABELS[metric],
        f"{count(row['n_before'])} / {count(row['n_after'])}",
        *(percent(row[arm]) if is_rate else figure(metric, row[arm]) for arm in ("before", "after")),
        shift(row["change"]),
        " to ".join(map(shift, row["interval"])) if row["interval"] else "-",
        {"no_clear_change": "", "not_enough_data": "too few runs", "not_judged": "not judged"}.get(
            row["finding"], row["finding"]
        ),
    ]
