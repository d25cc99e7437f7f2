"""The `export prometheus` and `export csv` commands."""

import click

from hermes_tool_policy.common.commands import say

from ..config import load_config
from ..export.csv import render as render_csv
from ..export.prometheus import render as render_prometheus
from ..status.costs import read_costs
from ..store import Selection
from .options import read_history, read_snapshot, selection_options
from .outfile import mode_option, write_output

_out_option = click.option("-o", "--out", metavar="FILE", default="-", help="Replace this file.  [default: stdout]")


@click.command()
@_out_option
@mode_option("644")
@selection_options(reviews=False)
def prometheus(out: str, mode: int | None, selection: Selection) -> None:
    """Write metrics for node_exporter's textfile collector.

    \b
    Example:
      hermes-eval export prometheus --out /var/lib/node_exporter/textfile/hermes.prom
    """
    load_config(selection.home)  # figures by a config that has a mistake would mislead
    snapshot = read_snapshot(selection, whole=True)
    text = render_prometheus(snapshot, remember=out != "-")
    for note in snapshot.unreadable_notes():
        say(note)
    write_output(text.encode(), out, selection, mode, new_mode=0o644)  # node_exporter runs as another user


@click.command()
@_out_option
@mode_option("600")
@selection_options()
def csv(out: str, mode: int | None, selection: Selection) -> None:
    """Write one row for each run, for a spreadsheet or a data frame.

    \b
    Example:
      hermes-eval export csv --since 30d --out runs.csv
    """
    load_config(selection.home)  # costs by a config that has a mistake would mislead
    snapshot = read_history(selection)
    costs = read_costs(snapshot, snapshot.store.runs)
    for note in costs.notes:
        say(note)
    write_output(render_csv(snapshot.store.runs, costs).encode(), out, selection, mode)
