"""The `report` command."""

from collections import defaultdict
from collections.abc import Sequence

import click

from hermes_tool_policy.common.commands import echo, echo_json, echo_table, json_option, say

from ..config import load_config
from ..record import HEADLINE_METRICS, REPORTED_METRICS
from ..reports.figures import Tally
from ..reports.report import Report, build_report
from ..reports.trend import Step
from ..status.listing import CronRow
from ..store import Selection
from ..store.suites import SuiteTrend
from ..words import (
    change,
    count,
    figure,
    heading,
    job_name,
    known_cost,
    percent,
    plural,
    sources_of_cost,
    sparkline,
    when,
)
from .jobs import print_cards, print_jobs
from .options import read_snapshot, selection_options, week_option, within_week
from .text import echo_heading, echo_wrapped

_METRICS_IN_A_TABLE = 3  # more leave no room for the names in 80 columns
_TOKEN_METRICS_IN_A_TABLE = 2  # these run to millions
_CARDS_SHOWN = 5
_UNIT_TITLES = {"count": "Counts", "tokens": "Tokens", "seconds": "Time"}
_GATE = {True: "passed", False: "FAILED", None: "-"}

Row = dict[str, str]  # cells by their heading


@click.command()
@week_option
@selection_options(reviews=False)
@click.option("--all", "everything", is_flag=True, help="Also usage, trends, models, regressions, suites and levels.")
@json_option
def report(week: str | None, selection: Selection, everything: bool, as_json: bool) -> None:
    """Show each job's failures, usage and cost in one table.

    \b
    Examples:
      hermes-eval report --week last
      hermes-eval report --since 7d --all
      hermes-eval report --store web1.jsonl --store web2.jsonl --json
    """
    notes: list[str] = []
    load_config(selection.home)  # figures by a config that has a mistake would mislead
    selection = within_week(selection, week)
    answer = build_report(read_snapshot(selection, whole=selection.since is None), notes)
    for note in dict.fromkeys(notes):
        say(note)
    if as_json:
        echo_json(answer)
        return
    if answer.agent_types:
        _summary(answer)
    if answer.without_a_run:
        echo_wrapped(f"{plural(answer.without_a_run, 'attempt')} failed without a run, as a script's does.")
    for gap in answer.gaps:
        echo_wrapped(gap)
    if everything:
        _print_everything(answer)
    else:
        _print_overview(answer)


def _print_overview(answer: Report) -> None:
    """Print one table of the jobs, with a note under each that failed, and a line for each card that is not done."""
    failures = {_name(job.profile, job.name, job.host): job for job in answer.jobs}
    headers = ["Job", "Runs", "Ended badly", "Tool errors", "Tokens in", "Time"]
    if answer.currency:
        headers.append("Cost")
    rows, notes = [], []
    for job in answer.agent_types:
        name, tally, bill = _name(job.profile, job.name), job.totals.tally, job.totals.bill
        row = [name, count(tally.runs), count(tally.ended_badly), count(tally.finished_with_tool_errors)]
        row += [figure(metric, job.metrics[metric].median) for metric in ("input_tokens", "wall_s")]
        if answer.currency:
            row.append(known_cost(bill.cost, bill.unpriced_runs))
        rows.append(row)
        notes.append(_failure_note(failures.pop(name)) if name in failures else "")
    for name, failure in failures.items():  # these had no run, or config.yaml gives their runs another name
        rows.append([name, *["-"] * (len(headers) - 1)])
        notes.append(_failure_note(failure))
    if rows:
        echo()
        echo_table(headers, rows, headers[1:], notes)
        echo()
    for card in answer.cards[:_CARDS_SHOWN]:
        echo_wrapped(f"Card not done: {job_name(card.profile, card.name, card.host)}: {card.cause or card.result}")
    if len(answer.cards) > _CARDS_SHOWN:
        echo_wrapped(f"{plural(len(answer.cards) - _CARDS_SHOWN, 'more card')} not done: see `hermes-eval jobs`.")
    for suite in answer.suites:
        if suite.gate_passed is False:
            echo_wrapped(f"Eval suite {suite.title()} failed its gate at {when(suite.last_run)}.")
    if rows or answer.suites:
        echo_wrapped("Tokens and time are those of the median run. --all adds trends, models, suites and more.")


def _failure_note(job: CronRow) -> str:
    sentences = []
    if job.failed_attempts:
        sentences.append(f"{plural(job.failed_attempts, 'attempt')} failed.")
    if job.ok is False:
        sentences.append(f"Not done: {job.cause or job.result}")
    return " ".join(sentences)


def _name(profile: str, name: str, host: str | None = None) -> str:
    """Name a job as people do, without `cron:`. A row of figures has its host in `name` already."""
    name = name.removeprefix("cron:")
    return job_name(profile, f"{name} on {host}" if host else name)


def _print_everything(answer: Report) -> None:
    print_jobs("Cron jobs that did not get done", [job for job in answer.jobs if job.ok is False])
    print_cards("Cards that did not get done", answer.cards)
    mended = [job for job in answer.jobs if job.ok is not False]
    attempts = [
        {"Job": _name(job.profile, job.name, job.host), "Attempts": count(job.failed_attempts)} for job in mended
    ]
    _table("Cron jobs that failed earlier", attempts)
    if answer.agent_types:
        for print_section in (_outcomes, _usage, _trends, _models, _regressions):
            print_section(answer)
        _table("Marks", [{"When": when(mark.at), "Change": mark.text or ""} for mark in answer.marks[-10:]], left=2)
    _suites(answer.suites)
    levels = answer.levels
    _table("Levels", [level.cells() for level in levels], left=5, notes=[level.detail for level in levels])


def _table(title: str, rows: list[Row], left: int = 1, notes: Sequence[str] = ()) -> None:
    """Print a table, if it has rows. All but the first `left` columns are flush right."""
    if rows:
        headers = list(rows[0])
        echo_heading(title)
        echo_table(headers, [list(row.values()) for row in rows], headers[left:], notes)


def _share(runs: int, rate: float | None) -> str:
    return "-" if rate is None else f"{count(runs)} ({percent(rate)})"


def _shares(tally: Tally) -> Row:
    return {
        "Ended badly": _share(tally.ended_badly, tally.ended_badly_rate),
        "Tool errors": _share(tally.finished_with_tool_errors, tally.finished_with_tool_errors_rate),
        "Degraded": _share(tally.degraded, tally.degraded_rate),
    }


def _summary(answer: Report) -> None:
    tally, bill = answer.total.tally, answer.total.bill
    shares = _shares(tally)
    echo_wrapped(f"{plural(tally.runs, 'run')}, {when(answer.period.first_run)} to {when(answer.period.last_run)}")
    kinds = f"{shares['Ended badly']} ended badly, {shares['Tool errors']} finished with tool errors"
    echo_wrapped(f"{_share(tally.failed, tally.failed_rate)} failed: {kinds}.")
    echo_wrapped(f"{shares['Degraded']} degraded.")
    if tally.unknown:
        echo_wrapped(f"Not in the rates: {plural(tally.unknown, 'run')} of unknown result.")
    if answer.skipped.reviews:
        echo_wrapped(f"Left out: {plural(answer.skipped.reviews, 'background review')} (--include-reviews).")
    if answer.currency:
        cost = f"Cost: {known_cost(bill.cost, bill.unpriced_runs)} {answer.currency}"
        if bill.unpriced_runs:
            cost += f" (* {plural(bill.unpriced_runs, 'run')} could not be priced in full)"
        echo_wrapped(f"{cost}. {sources_of_cost(answer.cost_sources)}" if answer.cost_sources else cost)


def _outcomes(answer: Report) -> None:
    outcomes, totals = [], []
    for job in answer.agent_types:
        name = {"Job": _name(job.profile, job.name)}
        tally, bill = job.totals.tally, job.totals.bill
        failed = _share(tally.failed, tally.failed_rate)
        outcomes.append(name | {"Runs": count(tally.runs), "Failed": failed} | _shares(tally))
        totals.append(name | {"Regressed": count(job.totals.regressed)})
        if answer.currency:
            totals[-1]["Cost"] = known_cost(bill.cost, bill.unpriced_runs)
    _table("Outcomes", outcomes)
    _table("Regressed runs and cost" if answer.currency else "Regressed runs", totals)


def _usage(answer: Report) -> None:
    """Print a table for the metrics of each unit."""
    by_unit = defaultdict(list)
    for metric in REPORTED_METRICS:
        by_unit[metric.unit].append(metric.name)
    for unit, names in by_unit.items():
        in_a_table = _TOKEN_METRICS_IN_A_TABLE if unit == "tokens" else _METRICS_IN_A_TABLE
        for first in range(0, len(names), in_a_table):
            rows = [{"Job": _name(job.profile, job.name)} for job in answer.agent_types]
            for row, job in zip(rows, answer.agent_types, strict=True):
                for name in names[first : first + in_a_table]:
                    spread = job.metrics[name]
                    row[heading(name)] = f"{figure(name, spread.median)} / {figure(name, spread.p90)}"
            _table(f"{_UNIT_TITLES.get(unit, unit)} per run, median / p90", rows)


def _trends(answer: Report) -> None:
    first = answer.agent_types[0].trend
    if not first.steps:
        return
    rows = []
    for job in answer.agent_types:
        rows.append([_name(job.profile, job.name), "results", "".join(map(_symbol, job.trend.steps)), ""])
        for metric in HEADLINE_METRICS:
            medians = sparkline([step.medians[metric.name] for step in job.trend.steps])
            rows.append(["", metric.label, medians, change(job.trend.changes[f"{metric.name}_change"])])
    echo_heading(f"Trend by {answer.period.trend_step}, from {when(first.steps[0].start)}")
    echo_table(["Job", "", "Trend", "Change"], rows, ["Change"])
    echo_wrapped("x ended badly, t tool errors, _ ok, · no runs. Bars: medians of finished runs.")
    echo_wrapped(f"Change: finished runs since {when(first.recent_since)} against earlier ones.")


def _symbol(step: Step) -> str:
    if step.ended_badly:
        return "x"
    if step.finished_with_tool_errors:
        return "t"
    return "_" if step.runs else "·"


def _models(answer: Report) -> None:
    outcomes, usage = [], []
    for row in answer.side_by_side():
        names = {"Job": _name(row.profile, row.name), "Model": row.model}
        outcomes.append(names | {"Runs": count(row.totals.tally.runs)} | _shares(row.totals.tally))
        usage.append(names | {heading(name): figure(name, spread.median) for name, spread in row.metrics.items()})
        if answer.currency:
            usage[-1]["Cost a run"] = known_cost(row.totals.bill.cost_per_run, row.totals.bill.unpriced_runs)
    _table("Outcomes by model", outcomes, left=2)
    _table("Medians by model", usage, left=2)


def _regressions(answer: Report) -> None:
    if answer.regressions:
        echo_heading(f"Regressions, the latest {len(answer.regressions)} of {count(answer.total.regressed)}")
    for run in answer.regressions:
        echo_wrapped(f"{run.run_id or '-'}  {when(run.started_at)}  {_name(run.profile, run.agent_type)}")
        for rise in run.metrics[:2]:
            echo_wrapped(rise.text, "    ")
        if run.lead:
            echo_wrapped(str(run.lead), "    ")


def _suites(suites: list[SuiteTrend]) -> None:
    rows = [
        {
            "Suite": suite.title(),
            "Model": suite.model or "-",
            "Last run": when(suite.last_run),
            "Gate": _GATE[suite.gate_passed],
            "From": percent(suite.history[0].pass_rate),
            "To": percent(suite.pass_rate),
            "Runs": count(suite.runs),
        }
        for suite in suites
    ]
    trends = [f"pass rate {sparkline([run.pass_rate for run in suite.history], top=1)}" for suite in suites]
    _table("Eval suites", rows, left=4, notes=trends)
