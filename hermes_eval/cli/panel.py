"""The `panel` command."""

import click

from hermes_tool_policy.common.commands import echo, say
from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.files import private_dir

from ..config import load_config
from ..panel import FILE, render
from ..store import Selection
from ..store.times import duration
from .options import read_snapshot, selection_options
from .outfile import mode_option, write_output


@click.command()
@click.option("-o", "--out", metavar="FILE", help=f"Replace this file; - for stdout.  [default: <home>/eval/{FILE}]")
@click.option("--compact", is_flag=True, help="Only what is wrong, for a small iframe.")
@click.option("--stale-after", metavar="AGE", default="1h", show_default=True, help="When the page calls itself stale.")
@mode_option("600")
@selection_options(reviews=False)
def panel(out: str | None, compact: bool, stale_after: str, mode: int | None, selection: Selection) -> None:
    """Write the health panel, one HTML file that needs no network.

    With `panel: full` or `panel: compact` in <home>/eval/config.yaml, the collector keeps it fresh.

    \b
    Examples:
      hermes-eval panel --since 30d
      hermes-eval panel --compact --out /srv/board/hermes.html --mode 644
    """
    stale_after_s = duration(stale_after)
    if not stale_after_s:
        raise Error(f"--stale-after: {stale_after!r} is not an age like 90m, 1h or 2d")
    load_config(selection.home)  # a page by a config that has a mistake would mislead
    notes: list[str] = []
    snapshot = read_snapshot(selection, whole=selection.since is None and not compact)
    page = render(snapshot, notes, compact=compact, stale_after_s=stale_after_s)
    for note in notes:
        say(note)
    if out is None:
        selection.home.require()  # with --store there may be none, and it must not be created
        private_dir(selection.home.eval_dir)
        out = str(selection.home.eval_dir / FILE)
    write_output(page.encode(), out, selection, mode)
    if out not in ("-", "/dev/stdout"):
        echo(f"Wrote {out}")
