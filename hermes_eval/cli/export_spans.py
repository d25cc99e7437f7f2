"""The `export langfuse` and `export otlp` commands."""

import dataclasses
import itertools
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hermes_tool_policy.common.commands import echo, echo_json, json_option, say
from hermes_tool_policy.common.errors import ProblemFound

from ..store import Selection
from .options import Command, read_store, selection_options

if TYPE_CHECKING:
    from ..export.destinations import Destination

_OPTIONS = [
    click.option("--only", type=click.Choice(["runs", "trials"]), help="Production runs or suite trials alone."),
    click.option(
        "--report",
        "reports",
        type=click.Path(path_type=Path),
        metavar="FILE",
        multiple=True,
        help="Send just the trials of this suite report. Repeatable.",
    ),
    click.option("--batch-size", type=click.IntRange(1), default=500, metavar="N", help="Spans in a request."),
    click.option("--again", is_flag=True, help="Also send what was sent before, to a server that has lost it."),
    click.option("--dry-run", is_flag=True, help="Count what would be sent."),
    json_option,
    selection_options(),
]


def _shared_options(command: Command) -> Command:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


@click.command()
@click.option("--url", "--endpoint", metavar="URL", help="The server.  [default: $LANGFUSE_BASE_URL, $LANGFUSE_HOST]")
@_shared_options
def langfuse(url: str | None, **flags: Any) -> None:
    """Send scored runs and suite trials to Langfuse, each once.

    The keys come from LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY. Trials hold prompts, answers and tool output.

    \b
    Examples:
      hermes-eval export langfuse --url http://localhost:3000 --since 7d
      hermes-eval export langfuse --only trials --dry-run
    """
    from ..export import destinations

    _send(destinations.langfuse(url), **flags)


@click.command()
@click.option("--endpoint", "--url", metavar="URL", help="The collector.  [default: $OTEL_EXPORTER_OTLP_ENDPOINT]")
@click.option("--header", "headers", metavar="NAME=VALUE", multiple=True, help="Adds to $OTEL_EXPORTER_OTLP_HEADERS.")
@click.option(
    "--protocol", type=click.Choice(["http/json", "http/protobuf"]), help="[default: whichever the server takes]"
)
@_shared_options
def otlp(endpoint: str | None, headers: tuple[str, ...], protocol: str | None, **flags: Any) -> None:
    """Send runs and trials to an OpenTelemetry collector, each once.

    \b
    Examples:
      hermes-eval export otlp --endpoint http://localhost:4318
      hermes-eval export otlp --endpoint http://localhost:6006 --only runs -p docs
    """
    from ..export import destinations

    _send(destinations.otlp(endpoint, headers, protocol), **flags)


def _send(
    destination: "Destination",
    selection: Selection,
    only: str | None,
    reports: tuple[Path, ...],
    batch_size: int,
    again: bool,
    dry_run: bool,
    as_json: bool,
) -> None:
    from ..export import sending, spans

    notes: list[str] = []
    runs = []
    if only == "runs" or not (only or reports):
        runs = read_store(selection).runs
    trials = [] if only == "runs" else list(spans.of_trials(selection, reports, notes))
    traces = itertools.chain(trials, spans.of_runs(selection.home, runs, notes))
    try:
        sent = sending.Sender(selection.home, destination, say).send(traces, batch_size, again=again, dry_run=dry_run)
    finally:
        for note in notes:
            say(note)
    if as_json:
        echo_json(dataclasses.asdict(sent) | {"dry_run": dry_run})
    else:
        what = f"{sent.traces} trace(s) with {sent.spans} span(s) and {sent.scores} score(s)"
        echo(f"{'Would send' if dry_run else 'Sent'} {what}; {sent.already_sent} had been sent before.")
        if sent.corrected:
            echo(f"{sent.corrected} were corrected after they were sent. Their spans keep the earlier verdict.")
    if sent.rejected:
        raise ProblemFound("\n".join([*sent.rejected[:10], "What was rejected is not sent again without --again."]))
