"""The `runs` and `show` commands."""

from typing import Any

import click

from hermes_tool_policy.common.commands import echo, echo_json, echo_table, json_option, say
from hermes_tool_policy.common.errors import Error

from ..config import load_config
from ..reports.reasons import explain
from ..reports.words import clip, count, money, plural, span, when
from ..store import Selection, StoredRun
from ..store.run import RESULT_WORDS, mapping, mappings, number, text, texts
from .options import read_store, selection_options

SHOWN = 30
BAR_WIDTH = 28
_BARS = {"api": "█", "api_error": "×", "tool": "▒", "tool_error": "×"}


@click.command()
@selection_options()
@click.option("--failed", is_flag=True, help="Runs that ended badly or finished with tool errors.")
@click.option("--degraded", is_flag=True, help="Degraded runs.")
@click.option("--regressed", is_flag=True, help="Runs with a regression.")
@click.option(
    "-n",
    "--limit",
    type=click.IntRange(0),
    metavar="N",
    help=f"The latest N; 0 for all.  [default: {SHOWN}; all with --json]",
)
@json_option
def runs(selection: Selection, failed: bool, degraded: bool, regressed: bool, limit: int | None, as_json: bool) -> None:
    """List runs, the latest first, and why they were flagged.

    \b
    Examples:
      hermes-eval runs --failed --since 24h
      hermes-eval runs --agent-type 'cron:*' --json
    """
    found = every = read_store(selection).runs
    if failed or degraded or regressed:
        found = [
            r for r in found if (failed and r.failed) or (degraded and r.labels.degraded) or (regressed and r.regressed)
        ]
    latest = found[::-1][: (None if as_json else SHOWN) if limit is None else limit or None]
    if as_json:
        echo_json([run.record() for run in latest])
    elif latest:
        _list(latest, every, selection)
        if len(latest) < len(found):
            say(f"The latest {len(latest)} of {count(len(found))} runs; -n 0 lists all.")
    elif every:
        say(f"None of the {plural(len(every), 'run')} is flagged so.")


def _list(latest: list[StoredRun], every: list[StoredRun], selection: Selection) -> None:
    config = load_config(selection.home)
    ids = {run.run_id for run in every if run.run_id}
    width = 8 if len({name[:8] for name in ids}) == len(ids) else None
    hosts = len({run.labels.host for run in latest}) > 1
    rows = [
        [
            run.run_id and run.run_id[:width],
            when(run.at),
            *[run.labels.host] * hosts,
            *run.labels.job,
            count(run.metric("api_calls")),
            count(run.metric("input_tokens")),
            span(run.wall_s),
            RESULT_WORDS[run.labels.result],
            "; ".join(clip(flag["text"], 100) for flag in explain(run, config.settings)),
        ]
        for run in latest
    ]
    figures = ["API calls", "Input tokens", "Wall"]
    echo_table(["Run", "Started", *["Host"] * hosts, "Profile", "Agent type", *figures, "Result", "Why"], rows, figures)


@click.command()
@click.argument("run")
@selection_options()
@json_option
def show(run: str, selection: Selection, as_json: bool) -> None:
    """Show one run: its figures, why it was flagged, its timeline and what the hooks saw.

    RUN is the start of a run id or of a session id, or `last`.

    \b
    Examples:
      hermes-eval show 3f9a
      hermes-eval show last --agent-type kanban
    """
    from ..reports.detail import describe, find

    store, config = read_store(selection), load_config(selection.home)
    if not store.runs:
        raise Error("there is no run to show")
    found = find(store.runs, run)
    detail = describe(found, store.history, selection.home, config)
    if as_json:
        echo_json(detail)
        return
    _facts(found, detail, config.currency)
    _section("Flagged", [f"{flag['flag']} ({flag['reason']}): {flag['text']}" for flag in detail["why"]])
    _section("Errors", [_error(error) for error in mappings(detail.get("errors"))])
    _section("Notes", list(texts(detail.get("notes"))))
    _timeline(detail["timeline"])
    _calls(detail)
    _requests(detail["requests"])


def _section(title: str, lines: list[str]) -> None:
    if lines:
        click.secho(f"\n{title}", bold=True)
    for line in lines:
        echo(f"  {line}")


def _facts(run: StoredRun, detail: dict[str, Any], currency: str) -> None:
    kind, metric = run.labels, run.metric
    tools = ", ".join(f"{name} {calls}" for name, calls in mapping(detail.get("tools")).items())
    facts = {
        "Run": run.run_id,
        "Result": RESULT_WORDS[kind.result] + ", degraded" * bool(kind.degraded) + ", incomplete" * (not kind.complete),
        "Outcome": " · ".join(texts([kind.outcome, detail.get("end_reason")])),
        "Agent type": f"{kind.job[1]}, profile {kind.job[0]}" + (f", on {kind.host}" if kind.host else ""),
        "Session": text(detail.get("session_id")),
        **({"Card": detail["card_id"]} if detail.get("card_id") else {}),
        "Started": f"{when(run.at, '%Y-%m-%d %H:%M:%S')}, took {span(run.wall_s)}",
        "Models": " → ".join(kind.models),
        "API calls": f"{count(metric('api_calls'))} in {span(metric('latency_s'))}; "
        f"failed attempts {count(number(detail.get('api_errors')))}",
        "Tool calls": f"{count(metric('tool_calls'))}{tools and f' ({tools})'}; errors {count(metric('tool_errors'))}",
        "Tokens": f"{count(metric('input_tokens'))} in ({count(metric('cached_tokens'))} cached), "
        f"{count(metric('output_tokens'))} out; "
        f"peak context {count(metric('peak_context_tokens'))}",
        **({} if detail["cost"] is None else {"Cost": f"{money(detail['cost'])} {currency}"}),
    }
    for name, value in facts.items():
        echo(f"{name:<11} {value or '-'}")


def _error(error: dict[str, Any]) -> str:
    source = " ".join(texts([error.get("source"), error.get("tool")]))
    return f"{count(number(error.get('count')))}× {source}: {text(error.get('text')) or '-'}"


def _timeline(steps: list[dict[str, Any]]) -> None:
    if not steps:
        _section("Timeline", ["The log no longer has this run, or it is on another host."])
        return
    scale = BAR_WIDTH / (max(step["offset_s"] or 0 for step in steps) or 1)
    rows = []
    for step in steps:
        bar = ""
        if (end := step["offset_s"]) is not None:
            first = min(max(int((end - (step["duration_s"] or 0)) * scale), 0), BAR_WIDTH - 1)
            bar = " " * first + _BARS.get(step["kind"], "|") * max(round(end * scale) - first, 1)
        took = "" if step["duration_s"] is None else span(step["duration_s"])
        rows.append([span(end), bar, clip(step["label"], 40), took, clip(step["detail"], 120)])
    echo()
    echo_table(["At", "Timeline", "Step", "Took", ""], rows, ["At", "Took"])


def _calls(detail: dict[str, Any]) -> None:
    if detail["denied"] is None:
        _section("Hooks", ["The decision log has nothing on this run, so blocked calls and exact repeats are unknown."])
        return
    denied = [
        f"{span(call['offset_s'])}: {call['tool']} {'was blocked' if call['blocked'] else 'ran, but would be denied'}"
        f" by rule {call['rule'] or '-'} ({call['mode'] or '-'} mode) {' '.join(call['paths'])}".rstrip()
        for call in detail["denied"]
    ]
    if any(call["blocked"] and call["tool"] == "terminal" for call in detail["denied"]):
        denied.append("Hermes logs a blocked terminal call as a success, so it is not among the tool errors.")
    _section("Denied calls", denied or ["none"])
    repeats = [f"{item['tool']}: {item['calls']} calls with the same arguments" for item in detail["exact_repeats"]]
    _section("Exact repeats", repeats or ["none"])


def _requests(requests: list[dict[str, Any]] | None) -> None:
    if requests:
        echo()
        headers = ["Request", "At", "Tools offered", "Input tokens, estimated"]
        rows = [
            [index, span(request["offset_s"]), count(request["tool_count"]), count(request["approx_input_tokens"])]
            for index, request in enumerate(requests, 1)
        ]
        echo_table(headers, rows, headers)
