"""The `report` command."""

from typing import Any

import click

from hermes_tool_policy.common.commands import echo, echo_json, echo_table, json_option, say

from ..config import load_config
from ..reports.figures import METRICS
from ..reports.reasons import regression_text
from ..reports.report import build_report, side_by_side
from ..reports.words import LABELS, change, count, figure, job_name, money, percent, plural, span, sparkline, when
from ..store import Selection
from .options import read_store, selection_options

_RATES = {"Ended badly": "ended_badly", "Tool errors": "finished_with_tool_errors", "Degraded": "degraded"}


@click.command()
@selection_options(reviews=False)
@json_option
def report(selection: Selection, as_json: bool) -> None:
    """Per agent type: failure rates, usage, trend, regressions and cost.

    \b
    Examples:
      hermes-eval report --since 7d
      hermes-eval report --store web1.jsonl --store web2.jsonl --json
    """
    notes: list[str] = []
    config = load_config(selection.home)
    answer = build_report(read_store(selection, brief=True), selection, config, notes)
    for note in notes:
        say(note)
    if as_json:
        echo_json(answer)
        return
    if answer["agent_types"]:
        _headline(answer)
        _outcomes(answer)
        _usage(answer)
        _trends(answer)
        _models(answer)
        _lists(answer)
    _suites(answer["suites"])


def _table(title: str, headers: list[str], rows: list[list[Any]], left: int = 1) -> None:
    if rows:
        click.secho(f"\n{title}", bold=True, underline=True)
        echo_table(headers, rows, headers[left:])


def _name(row: dict[str, Any]) -> str:
    return job_name(row["profile"], row["agent_type"])


def _share(row: dict[str, Any], key: str) -> str:
    rate = row[f"{key}_rate"]
    return "-" if rate is None else f"{count(row[key])} ({percent(rate)})"


def _cost(row: dict[str, Any], key: str = "cost") -> str:
    return money(row[key]) + "*" * bool(row["unpriced_runs"] and row[key] is not None)


def _headline(answer: dict[str, Any]) -> None:
    total, period = answer["total"], answer["period"]
    echo(f"{plural(total['runs'], 'run')}, {when(period['first_run'])} to {when(period['last_run'])}")
    echo(
        f"{_share(total, 'failed')} failed: {_share(total, 'ended_badly')} ended badly,"
        f" {_share(total, 'finished_with_tool_errors')} finished with tool errors."
        f" {_share(total, 'degraded')} degraded."
    )
    if total["unknown"]:
        echo(f"Not in the rates: {plural(total['unknown'], 'run')} of unknown result.")
    if reviews := answer["skipped"].reviews:
        echo(f"Left out: {plural(reviews, 'background review')} (--include-reviews).")
    if answer["currency"]:
        unpriced = f" (* without {plural(total['unpriced_runs'], 'run')} that could not be priced)"
        echo(f"Cost: {_cost(total)} {answer['currency']}{unpriced * bool(total['unpriced_runs'])}")


def _outcomes(answer: dict[str, Any]) -> None:
    priced = bool(answer["currency"])
    rows = [
        [
            _name(row),
            count(row["runs"]),
            *(_share(row, key) for key in ("failed", *_RATES.values())),
            count(row["regressed"]),
            *[_cost(row)] * priced,
        ]
        for row in answer["agent_types"]
    ]
    _table("Outcomes", ["Agent type", "Runs", "Failed", *_RATES, "Regressed", *["Cost"] * priced], rows)


def _usage(answer: dict[str, Any]) -> None:
    rows = [
        [_name(row), *(" / ".join(figure(m, row["metrics"][m][key]) for key in ("median", "p90")) for m in METRICS)]
        for row in answer["agent_types"]
    ]
    _table(
        "Usage per run, median / p90", ["Agent type", *(LABELS[m][0].upper() + LABELS[m][1:] for m in METRICS)], rows
    )


def _trends(answer: dict[str, Any]) -> None:
    rows = []
    for row in answer["agent_types"]:
        trend = row["trend"]
        if steps := trend["steps"]:
            tokens = sparkline([step["input_tokens"] for step in steps])
            failures = "".join(
                "x"
                if step["ended_badly"]
                else "t"
                if step["finished_with_tool_errors"]
                else "_"
                if step["runs"]
                else "·"
                for step in steps
            )
            rows.append(
                [_name(row), failures, tokens, *(change(trend[f"{m}_change"]) for m in ("input_tokens", "wall_s"))]
            )
    if rows:
        trend = answer["agent_types"][0]["trend"]
        title = f"Trend by {answer['period']['trend_step']}, from {when(trend['steps'][0]['start'])}"
        _table(title, ["Agent type", "Failures", "Median input tokens", "Tokens", "Wall time"], rows, left=3)
        echo(
            "x ended badly, t tool errors, _ ok, · no runs."
            f" Changes: finished runs since {when(trend['recent_since'])} against earlier ones."
        )


def _models(answer: dict[str, Any]) -> None:
    priced = bool(answer["currency"])
    rows = [
        [
            _name(row),
            row["model"],
            count(row["runs"]),
            *(_share(row, key) for key in _RATES.values()),
            count(row["metrics"]["input_tokens"]["median"]),
            span(row["metrics"]["wall_s"]["median"]),
            *[_cost(row, "cost_per_run")] * priced,
        ]
        for row in side_by_side(answer)
    ]
    headers = ["Agent type", "Model", "Runs", *_RATES, "Input tokens", "Wall time", *["Cost a run"] * priced]
    _table("Models, with medians", headers, rows, left=2)


def _lists(answer: dict[str, Any]) -> None:
    rows = [
        [item["run_id"], when(item["started_at"]), _name(item), "; ".join(map(regression_text, item["metrics"][:2]))]
        for item in answer["regressions"]
    ]
    title = f"Regressions, the latest {len(rows)} of {count(answer['total']['regressed'])}"
    _table(title, ["Run", "Started", "Agent type", "What"], rows, left=4)
    _table("Marks", ["When", "Change"], [[when(mark["ts"]), mark["text"]] for mark in answer["marks"][-10:]], left=2)


def _suites(suites: list[dict[str, Any]]) -> None:
    rows = [
        [
            suite["name"],
            suite["model"],
            when(suite["last_run"]),
            {True: "passed", False: "FAILED", None: None}[suite["gate_passed"]],
            sparkline([run["pass_rate"] for run in suite["history"]], top=1),
            percent(suite["history"][0]["pass_rate"]),
            percent(suite["pass_rate"]),
            count(suite["runs"]),
        ]
        for suite in suites
    ]
    _table("Eval suites", ["Suite", "Model", "Last run", "Gate", "Pass rate", "From", "To", "Runs"], rows, left=5)
