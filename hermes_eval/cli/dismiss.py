"""The `dismiss` command."""

import time

import click

from hermes_tool_policy.common.commands import echo, home_options
from hermes_tool_policy.common.homes import Home

from ..status.dismissing import dismiss_jobs


@click.command()
@click.argument("job")
@home_options
def dismiss(home: Home, job: str) -> None:
    """Close the problem of a job that will not run again.

    JOB is a cron job's name or id, a card's id, or 'job list' for jobs that vanished together. It is no problem until
    it runs again. To silence a job for a while, use `mute`.

    \b
    Example:
      hermes-eval dismiss old-digest
    """
    home.profiles()
    for subject in dismiss_jobs(home, job, time.time()):
        echo(f"{subject.title} is dismissed until it runs again")
