"""The `cost` command."""

import time
from dataclasses import replace

import click

from hermes_tool_policy.common.commands import echo, echo_json, echo_table, json_option

from ..config import load_config
from ..reports.cost import CostReport, JobCost, build_cost_report, periods_of
from ..store import Selection
from ..words import count, job_name, known_cost, model_cost, plural, sources_of_cost, when
from .options import read_snapshot, selection_options, week_option, within_week
from .text import echo_wrapped

_HEADERS = ["Job", "Runs", "Cost", "Before", "A month"]


@click.command()
@week_option
@selection_options()
@json_option
def cost(week: str | None, selection: Selection, as_json: bool) -> None:
    """Show what each job costs, against the period before.

    The period is the last seven days, unless you give another. A model that config.yaml gives no price has the cost
    that Hermes stored.

    \b
    Examples:
      hermes-eval cost
      hermes-eval cost --week last
      hermes-eval cost --since 30d --json
    """
    load_config(selection.home)  # without the prices in a config that has a mistake, the figures would mislead
    selection = within_week(selection, week)
    periods = periods_of(selection.since, selection.until, time.time())
    snapshot = read_snapshot(replace(selection, since=periods.earlier_since))
    answer = build_cost_report(snapshot, periods)
    if as_json:
        echo_json(answer)
    else:
        _print(answer)


def _print(answer: CostReport) -> None:
    echo_wrapped(f"Cost in {answer.currency}, {when(answer.since)} to {when(answer.until)}")
    if not answer.jobs:
        echo("No runs.")
        return
    echo()
    rows = [[job_name(job.profile, job.name.removeprefix("cron:")), *_figures(job, job.cost)] for job in answer.jobs]
    rows.append(["Total", *_figures(answer, answer.total)])
    echo_table(_HEADERS, rows, _HEADERS[1:], [*map(_models, answer.jobs), ""])
    echo()
    echo_wrapped(
        f"Before: {when(answer.previous_since)} to {when(answer.previous_until)}. A month: 30 days at this rate."
    )
    if answer.sources:
        echo_wrapped(sources_of_cost(answer.sources))
    if answer.unpriced_runs:
        models = ", ".join(f"{model} ({plural(runs, 'run')})" for model, runs in answer.unpriced_models.items())
        echo_wrapped(
            f"* Left out, for lack of a price or of token counts: {models}."
            " Give a model its `prices` in eval/config.yaml, with 0 for a free one."
        )
    elif answer.previous_unpriced_runs:
        echo_wrapped(f"* {plural(answer.previous_unpriced_runs, 'run')} could not be priced in full.")
    for note in answer.notes:
        echo_wrapped(note)


def _figures(row: JobCost | CostReport, amount: float | None) -> list[str]:
    return [
        count(row.runs),
        known_cost(amount, row.unpriced_runs),
        known_cost(row.previous, row.previous_unpriced_runs),
        known_cost(row.per_month, row.unpriced_runs),
    ]


def _models(job: JobCost) -> str:
    """Word a job's models, each with its cost and where that comes from."""
    return "; ".join(model_cost(row.model, row.cost, row.sources) for row in job.models)
