"""The `export prometheus` and `export csv` commands."""

import time

import click

from hermes_tool_policy.common.commands import say

from ..config import load_config
from ..export.csv import render as render_csv
from ..export.prometheus import render as render_prometheus
from ..store import Selection
from .options import read_corrected_store, read_store, selection_options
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
    config = load_config(selection.home)
    notes: list[str] = []
    store = read_store(selection, brief=True)
    text = render_prometheus(store, selection, config, time.time(), notes, remember=out != "-")
    for note in notes:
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
    config = load_config(selection.home)
    write_output(render_csv(read_corrected_store(selection).runs, config).encode(), out, selection, mode)
