"""The `draft-task` command."""

from pathlib import Path

import click

from hermes_tool_policy.common.commands import say
from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.files import write_atomic

from ..store import Selection
from ..suites import draft
from .options import read_run, selection_options


@click.command("draft-task")
@click.argument("run")
@click.option("--out", default="-", metavar="FILE", help="Write this new file.  [default: print]")
@selection_options(cards=True)
def draft_task(run: str, out: str, selection: Selection) -> None:
    """Write an eval task from a real run.

    It gets the run's prompt and toolsets, and proposed graders.

    RUN is what `show` takes. Keys are masked, and what is left to fill in is marked TODO.

    \b
    Examples:
      hermes-eval draft-task 3f9a --out evals/digest.yaml
      hermes-eval draft-task last --agent-type daily-digest
    """
    found, snapshot = read_run(selection, run)
    drafted = draft.draft_task(found, snapshot.store.history, selection.home)
    if out == "-":
        click.echo(drafted.to_yaml().encode(), nl=False)
        return
    path = Path(out).expanduser()
    if path.exists():
        raise Error(f"{path} exists and is not overwritten; choose another --out")
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomic(path, drafted.to_yaml().encode())
    say(f"Wrote {path}. See to its {len(drafted.todo)} TODO lines, then run it with `hermes-eval run --eval`.")
