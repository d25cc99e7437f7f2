"""The commands `coverage` and `replay`, which read the recorded calls."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from ..common.commands import echo, echo_json, echo_table, home_options, json_option, say
from ..common.errors import Error
from ..common.homes import Home
from ..common.words import counted
from ..engine import in_force
from ..engine.limits import amount
from ..engine.parse import parse
from ..evidence import replay as replaying
from ..evidence.coverage import measure, summarise
from ..evidence.draft import draft

_days = click.option("--days", type=click.FloatRange(0, min_open=True), metavar="N", help="Only the last N days.")
_ROWS = 50


@click.command()
@click.option("--draft", "as_draft", is_flag=True, help="Print a least-privilege manifest instead.")
@_days
@json_option
@home_options
def coverage(home: Home, as_draft: bool, days: float | None, as_json: bool) -> None:
    """List the tools that the recorded runs have used.

    This shows whether it is safe to deny yet.

    \b
    Examples:
      hermes-tool-policy coverage -p docs
      hermes-tool-policy coverage -p docs --draft > draft.yaml
    """
    _, profile_dir = home.one_profile()
    found = in_force.load(str(profile_dir))
    seen = measure(profile_dir, found.policy, days)
    if found.error:
        say(f"The manifest is broken, so the last good one is used, if any: {found.error}")
    summary = summarise(seen, found.policy)
    if as_draft:
        if not seen.uses:
            raise Error("no calls are recorded, so there is nothing to draft from")
        present = found.policy
        if present.revision and not found.error:  # the saved copy has no `tests`
            present = in_force.read_policy(profile_dir / in_force.FOLDER / in_force.MANIFEST)
        summary["draft"] = draft(seen, present)
        _warn_of_kept_rules(profile_dir, summary["draft"], days)
    if as_json:
        echo_json(summary)
        return
    if as_draft:
        click.echo(summary["draft"], nl=False)
        return
    echo(f"{counted(len(seen.uses), 'tool')} in {counted(summary['calls'], 'call')} over {counted(seen.runs, 'run')}")
    if seen.calls_without_run:
        echo(f"In no run, for lack of an id: {counted(seen.calls_without_run, 'call')}")
    if seen.uses:
        headers = ("tool", "access", "in manifest", "calls", "runs", "denied", "first seen", "last seen")
        rows = [{**row, "in_manifest": "yes" if row["in_manifest"] else "no"} for row in summary["tools"]]
        cells = [[row[header.replace(" ", "_")] for header in headers] for row in rows]
        echo_table(headers, cells, right=("calls", "runs", "denied"))
        newest = summary["last_new_tool"]
        echo(f"Missing from the manifest: {', '.join(summary['missing']) or 'none'}")
        ago = counted(newest["runs_since"], "run")
        echo(f"Last new tool: {newest['tool']} at {newest['ts'] or 'an unknown time'}, {ago} ago")
        _echo_details(summary)
    echo(f"Safe to deny? {summary['verdict']}")


def _warn_of_kept_rules(profile_dir: Path, drafted: str, days: float | None) -> None:
    """Say so if rules that a draft keeps from the present manifest would block calls that ran."""
    result = replaying.replay(profile_dir, parse(drafted.encode(), "the draft", "draft"), days)
    rules = [call["rule"] for call in result["blocked"] if not call["was_blocked"]]
    if rules:
        kept = ", ".join(dict.fromkeys(rules))
        say(f"The draft keeps rules of your manifest that would block {counted(len(rules), 'call')} that ran: {kept}")


def _echo_details(summary: dict[str, Any]) -> None:
    """Print the commands and domains that were used, and the most that a run or a day has used of each limit."""
    for key in ("commands", "domains"):
        used = sorted({item for row in summary["tools"] for item in row[key]})
        if used:
            more = f" and {len(used) - _ROWS} more; see --json" if len(used) > _ROWS else ""
            echo(f"{key.capitalize()} used: {', '.join(used[:_ROWS])}{more}")
        if summary[f"missing_{key}"]:
            echo(f"Missing from {key}.allow: {', '.join(summary[f'missing_{key}'])}")
    rows = []
    for name, peak in summary["peaks"].items():
        most = summary["limits"].get(name)
        if peak:
            rows.append([name, amount(peak), most and amount(most)])
    if rows:
        echo_table(("limit", "most used", "set to"), rows, right=("most used", "set to"))


@click.command()
@click.argument("file", metavar="DRAFT.yaml")
@click.option("--all", "everything", is_flag=True, help=f"List every row, not the last {_ROWS} of each table.")
@_days
@json_option
@home_options
def replay(home: Home, file: str, everything: bool, days: float | None, as_json: bool) -> None:
    """List the recorded calls that a draft would have blocked.

    It also lists the runs, and the calls that it cannot judge.

    \b
    Example:
      hermes-tool-policy replay draft.yaml -p docs --days 14
    """
    result = replaying.replay(home.one_profile()[1], in_force.read_policy(file), days)
    if as_json:
        echo_json(result)
        return

    def table(title: str, headers: Sequence[str], rows: list[list[Any]]) -> None:
        if len(rows) > _ROWS and not everything:
            title += f" (last {_ROWS} of {len(rows)}; see --all)"
            rows = rows[-_ROWS:]
        if rows:
            echo()
            echo(title)
            echo_table(headers, rows)

    blocked, unjudged, runs = result["blocked"], result["cannot_judge"], result["blocked_runs"]
    all_calls, all_runs = counted(result["calls"], "call"), counted(result["runs"], "run")
    echo(f"Would block {len(blocked)} of {all_calls}, in {len(runs)} of {all_runs}.")
    if not result["calls"]:
        echo("No calls are recorded for this period, so this shows nothing.")
    elif result["cannot_judge_runs"]:
        other_runs = counted(len(result["cannot_judge_runs"]), "other run")
        echo(f"Cannot judge {counted(len(unjudged), 'call')}, leaving {other_runs} in doubt.")
    else:
        echo(f"Cannot judge {counted(len(unjudged), 'call')}.")
    stopped = result["stopped_runs"]
    if stopped:
        echo(f"Would stop {counted(len(stopped), 'run')} at a limit.")
    table("Blocked calls", ("time", "session", "tool", "rule", "call"), [_row(call, "rule") for call in blocked])
    tallies = [[run["ts"], run["session_id"] or run["task_id"], run["blocked"], run["calls"]] for run in runs]
    table("Runs with a blocked call", ("time", "session", "blocked", "calls"), tallies)
    table("Stopped runs", ("time", "session", "limit", "used", "max"), [_stop_row(run) for run in stopped])
    observed = [_row(call, "rule") for call in result["observed"]]
    table("Denied in observe mode, so not blocked", ("time", "session", "tool", "rule", "call"), observed)
    table("Cannot judge", ("time", "session", "tool", "why", "call"), [_row(call, "reason") for call in unjudged])


def _stop_row(run: dict[str, Any]) -> list[Any]:
    limit = run["limit"] if run["certain"] else f"{run['limit']}, if its kind fits"
    return [run["ts"], run["session_id"] or run["task_id"], limit, amount(run["used"]), amount(run["max"])]


def _row(call: dict[str, Any], key: str) -> list[Any]:
    shown = (call["paths"] + call["unresolved_paths"])[:3]
    if isinstance(call["args"], dict):
        shown += call["args"].values()
    return [call["ts"], call["session_id"] or call["task_id"], call["tool"], call[key], " ".join(map(str, shown))]
