"""`coverage` and `replay`."""

from collections.abc import Sequence
from typing import Any

import click

from ..common.commands import echo, echo_json, echo_table, home_options, json_option, say
from ..common.errors import Error
from ..common.homes import Home
from ..common.words import counted
from ..engine import in_force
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
    """Is it safe to deny yet? The tools that the recorded runs have used.

    \b
    Examples:
      hermes-tool-policy coverage -p docs
      hermes-tool-policy coverage -p docs --draft > draft.yaml
    """
    _, profile_dir = home.one_profile()
    found, seen = in_force.load(str(profile_dir)), measure(profile_dir, days)
    if found.error:
        say(f"The manifest is broken, so the last good one is used, if any: {found.error}")
    summary = summarise(seen, found.policy)
    if as_draft:
        if not seen.uses:
            raise Error("no calls are recorded, so there is nothing to draft from")
        summary["draft"] = draft(seen, found.policy)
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
        rows = [{**row, "in_manifest": "yes" if row["in_manifest"] else "no"}.values() for row in summary["tools"]]
        echo_table(headers, map(list, rows), right=("calls", "runs", "denied"))
        newest = summary["last_new_tool"]
        echo(f"Missing from the manifest: {', '.join(summary['missing']) or 'none'}")
        ago = counted(newest["runs_since"], "run")
        echo(f"Last new tool: {newest['tool']} at {newest['ts'] or 'an unknown time'}, {ago} ago")
    echo(f"Safe to deny? {summary['verdict']}")


@click.command()
@click.argument("file", metavar="DRAFT.yaml")
@click.option("--all", "everything", is_flag=True, help=f"List every row, not the last {_ROWS} of each table.")
@_days
@json_option
@home_options
def replay(home: Home, file: str, everything: bool, days: float | None, as_json: bool) -> None:
    """List the recorded calls and runs that a draft would have blocked, and those it cannot judge.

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
    table("Blocked calls", ("time", "session", "tool", "rule", "call"), [_row(call, "rule") for call in blocked])
    tallies = [[run["ts"], run["session_id"] or run["task_id"], run["blocked"], run["calls"]] for run in runs]
    table("Runs with a blocked call", ("time", "session", "blocked", "calls"), tallies)
    table("Cannot judge", ("time", "session", "tool", "why", "call"), [_row(call, "reason") for call in unjudged])


def _row(call: dict[str, Any], key: str) -> list[Any]:
    shown = (call["paths"] + call["unresolved_paths"])[:3]
    if isinstance(call["args"], dict):
        shown += call["args"].values()
    return [call["ts"], call["session_id"] or call["task_id"], call["tool"], call[key], " ".join(map(str, shown))]
