"""The `tick` command."""

import click

from hermes_tool_policy.common.commands import home_options
from hermes_tool_policy.common.errors import ProblemFound
from hermes_tool_policy.common.homes import Home

from ..timers.tick import PASS, TIMERS, log_path, run_timer


@click.command()
@click.argument("timer", type=click.Choice(list(TIMERS)), default=PASS)
@home_options
def tick(home: Home, timer: str) -> None:
    """Run the installed tasks once, where there is no systemd.

    launchd and cron call this. `pass`, the default, collects, grades and sends alerts. Exit 1 if a task failed.

    \b
    Example:
      hermes-eval tick
    """
    home.require()
    failed = run_timer(home, timer)
    if failed:
        raise ProblemFound("\n".join(f"a task failed; see {log_path(home, name)}" for name in failed))
