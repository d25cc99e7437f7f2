"""The `runs` and `show` commands."""

import time

import click

from hermes_tool_policy.common.commands import echo, echo_json, echo_table, json_option, say
from hermes_tool_policy.common.jsonl import JsonObject

from ..config import load_config
from ..grading.results import Check
from ..record import METRICS_BY_NAME
from ..reports.detail import Denial, Detail, Request, describe
from ..reports.error_texts import ErrorText
from ..scoring.timeline import Step
from ..status.attempts import has_run
from ..status.lookup import latest_without_run
from ..status.names import card_titles
from ..status.reasons import explain
from ..status.snapshot import Snapshot
from ..store import Selection, StoredRun
from ..store.run import RESULT_WORDS, mapping, mappings, number, text, texts
from ..store.selection import start
from ..words import card_name, clip, count, job_name, model_cost, money, plural, span, when
from .options import read_run, read_store, selection_options
from .text import echo_wrapped

SHOWN = 30
BAR_WIDTH = 20
DETAIL_WIDTH = 20  # a longer detail of a step goes under its row
_BARS = {"api": "█", "api_error": "×", "tool": "▒", "tool_error": "×"}


@click.command()
@selection_options(cards=True)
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
    every = read_store(selection).runs
    found = every
    if failed or degraded or regressed:
        found = [
            run
            for run in every
            if (failed and run.failed) or (degraded and run.labels.degraded) or (regressed and run.regressed)
        ]
    if limit is None:
        limit = 0 if as_json else SHOWN
    latest = found[::-1]
    if limit:
        latest = latest[:limit]
    titles = card_titles(selection.home, {run.card_id for run in latest})
    if as_json:
        echo_json(_with_title(run, titles) for run in latest)
    elif latest:
        _list(latest, every, selection, titles)
        if len(latest) < len(found):
            say(f"The latest {len(latest)} of {count(len(found))} runs; -n 0 lists all.")
    elif every:
        say(f"None of the {plural(len(every), 'run')} is flagged so.")


def _with_title(run: StoredRun, titles: dict[str | None, str]) -> JsonObject:
    record = run.record()
    if run.card_id in titles:
        record["card_title"] = titles[run.card_id]
    return record


def _list(latest: list[StoredRun], every: list[StoredRun], selection: Selection, titles: dict[str | None, str]) -> None:
    settings = load_config(selection.home).settings
    ids = {run.run_id for run in every if run.run_id}
    id_length = 8 if len({run_id[:8] for run_id in ids}) == len(ids) else None
    several_hosts = len({run.labels.host for run in latest}) > 1
    this_year = all(when(run.at, "%Y") == time.strftime("%Y") for run in latest)
    layout = "%b %d %H:%M" if this_year else "%Y-%m-%d %H:%M"
    rows, notes = [], []
    for run in latest:
        job = job_name(*run.labels.job)
        if several_hosts and run.labels.host:
            job += f" on {run.labels.host}"
        result = run.labels.result
        why = "; ".join(clip(flag.text, 100) for flag in explain(run, settings))
        if run.failed:
            result, why = "failed", f"{RESULT_WORDS[result]}: {why}"
        figures = [count(run.metric("api_calls")), count(run.metric("input_tokens")), span(run.wall_s)]
        rows.append([run.run_id and run.run_id[:id_length], when(run.at, layout), job, *figures, result])
        if run.card_id:
            why = " · ".join(texts([card_name(run.card_id, titles.get(run.card_id)), why]))
        notes.append(why)
    right = ["API calls", "Input tokens", "Wall"]
    echo_table(["Run", "Started", "Agent type", *right, "Result"], rows, right, notes)


@click.command()
@click.argument("run")
@selection_options(cards=True)
@json_option
def show(run: str, selection: Selection, as_json: bool) -> None:
    """Show one run, and why it was flagged.

    That includes its figures, its timeline and what the hooks saw.

    RUN is the start of a run id or of a session id, `last`, or a card's id or title for its latest run.

    \b
    Examples:
      hermes-eval show 3f9a
      hermes-eval show last --agent-type kanban
    """
    load_config(selection.home)  # a cost by a config that has a mistake would mislead
    found, snapshot = read_run(selection, run, needs_run=False)
    detail = describe(found, snapshot)
    if run.strip().lower() == "last":
        _mention_later_failure(found, snapshot)
    if as_json:
        echo_json(detail)
        return
    _facts(found, detail)
    _section("Flagged", [f"{flag.flag} ({flag.reason}): {flag.text}" for flag in detail.why])
    if detail.lead:
        echo_wrapped(str(detail.lead), "  ")
    _section("Checks", _checks(detail.checks))
    _section("Errors", [_error(error) for error in mappings(detail.record.get("errors"))])
    _section("Error texts", [_error_text(error) for error in detail.error_texts[:SHOWN]])
    _section("Notes", list(texts(detail.record.get("notes"))))
    if not has_run(found):
        return
    _timeline(detail.timeline)
    _calls(detail)
    if detail.requests:
        _requests(detail.requests)


def _mention_later_failure(shown: StoredRun, snapshot: Snapshot) -> None:
    """Say on stderr that a later attempt failed without a run, so that the last run does not pass for the latest."""
    later = latest_without_run(snapshot)
    if later and later.failed and start(later) > start(shown):
        name = job_name(*later.labels.job)
        say(f"Later, at {when(later.at)}, {name} failed without a run. `hermes-eval jobs` has the cause.")


def _section(title: str, lines: list[str]) -> None:
    if lines:
        click.secho(f"\n{title}", bold=True)
    for line in lines:
        echo_wrapped(line, "  ")


def _checks(checks: list[Check]) -> list[str]:
    """Write a line for each check. Those that passed with nothing to add share one."""
    lines, passed = [], []
    for check in checks:
        if check.detail:
            lines.append(f"{check.outcome.replace('_', ' ')} ({check.name}): {check.detail}")
        else:
            passed.append(check.name)
    if passed:
        lines.append(f"passed: {', '.join(passed)}")
    return lines


def _facts(run: StoredRun, detail: Detail) -> None:
    labels, record = run.labels, detail.record
    counts = {name: count(run.metric(name)) for name in METRICS_BY_NAME}
    result = RESULT_WORDS[labels.result]
    if labels.degraded:
        result += ", degraded"
    if not labels.complete:
        result += ", incomplete"
    job = f"{labels.job[1]}, profile {labels.job[0]}"
    if labels.host:
        job += f", on {labels.host}"
    tool_calls = counts["tool_calls"]
    tools = ", ".join(f"{name} {calls}" for name, calls in mapping(record.get("tools")).items())
    if tools:
        tool_calls += f" ({tools})"

    _fact("Run", run.run_id if has_run(run) else "none; only Hermes' stores know this attempt")
    _fact("Result", result)
    if has_run(run):
        _fact("Outcome", " · ".join(texts([labels.outcome, record.get("end_reason")])))
    _fact("Agent type", job)
    if has_run(run):
        _fact("Session", text(record.get("session_id")))
    if run.card_id:
        _fact("Card", card_name(run.card_id, detail.card_title))
    _fact("Started", f"{when(run.at, '%Y-%m-%d %H:%M:%S')}, took {span(run.wall_s)}")
    if not has_run(run):
        return
    _fact("Models", " → ".join(labels.models))
    api_time = span(run.metric("latency_s"))
    _fact("API calls", f"{counts['api_calls']} in {api_time}; failed attempts {counts['api_errors']}")
    _fact("Tool calls", f"{tool_calls}; errors {counts['tool_errors']}")
    tokens = f"{counts['input_tokens']} in ({counts['cached_tokens']} cached), {counts['output_tokens']} out"
    _fact("Tokens", f"{tokens}; peak context {counts['peak_context_tokens']}")
    parts = [model_cost(model, part.amount, [part.source]) for model, part in detail.cost_by_model.items()]
    if parts:
        echo_wrapped(f"{'Cost':<11} {money(detail.cost)} {detail.currency}: {'; '.join(parts)}")


def _fact(name: str, value: object) -> None:
    echo(f"{name:<11} {value or '-'}")


def _error(error: JsonObject) -> str:
    source = " ".join(texts([error.get("source"), error.get("tool")]))
    return (
        f"{count(number(error.get('count')))}× {source}: {text(error.get('message')) or text(error.get('text')) or '-'}"
    )


def _error_text(error: ErrorText) -> str:
    source = " ".join(texts([error.source, error.tool]))
    return f"{source} (from {error.found_in}): {' '.join(error.text.split())}"


def _timeline(steps: list[Step]) -> None:
    if not steps:
        _section("Timeline", ["The log no longer has this run, or it is on another host."])
        return
    scale = BAR_WIDTH / (max(step.offset_s or 0 for step in steps) or 1)
    rows, notes = [], []
    for step in steps:
        bar = ""
        if step.offset_s is not None:
            began = step.offset_s - (step.duration_s or 0)
            first = min(max(int(began * scale), 0), BAR_WIDTH - 1)
            bar = "·" * first + _BARS.get(step.kind, "|") * max(round(step.offset_s * scale) - first, 1)
        took = "" if step.duration_s is None else span(step.duration_s)
        label, detail, note = clip(step.label, 40), clip(step.detail, 120), ""
        if step.kind == "end":
            label, detail = "end", f"{label} {detail}".strip()
        if len(detail) > DETAIL_WIDTH:
            detail, note = "", detail
        rows.append([span(step.offset_s), bar, label, took, detail])
        notes.append(note)
    echo()
    echo_table(["At", "Timeline", "Step", "Took", ""], rows, ["At", "Took"], notes)


def _calls(detail: Detail) -> None:
    if detail.denied is None or detail.exact_repeats is None:
        _section("Hooks", ["The decision log has nothing on this run, so blocked calls and exact repeats are unknown."])
        return
    denied = [_denial(call) for call in detail.denied]
    if any(call.blocked and call.tool == "terminal" for call in detail.denied):
        denied.append("Hermes logs a blocked terminal call as a success, so it is not among the tool errors.")
    _section("Denied calls", denied or ["none"])
    repeats = [f"{repeat.tool}: {repeat.calls} calls with the same arguments" for repeat in detail.exact_repeats]
    _section("Exact repeats", repeats or ["none"])


def _denial(call: Denial) -> str:
    fate = "was blocked" if call.blocked else "ran, but would be denied"
    rule = f"rule {call.rule or '-'} ({call.mode or '-'} mode)"
    return f"{span(call.offset_s)}: {call.tool} {fate} by {rule} {' '.join(call.paths)}".rstrip()


def _requests(requests: list[Request]) -> None:
    headers = ["Request", "At", "Tools offered", "Input tokens, estimated"]
    rows = [
        [index, span(request.offset_s), count(request.tool_count), count(request.approx_input_tokens)]
        for index, request in enumerate(requests, 1)
    ]
    echo()
    echo_table(headers, rows, headers)
