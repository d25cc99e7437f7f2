"""The `jobs` command."""

from collections.abc import Sequence

import click

from hermes_tool_policy.common.commands import echo_json, echo_table, json_option, say

from ..status.listing import CardRow, CronRow, list_jobs
from ..store import Selection
from ..words import job_name, when
from .options import read_snapshot, selection_options
from .text import echo_heading

_TIME = "%m-%d %H:%M"


@click.command()
@selection_options(reviews=False)
@json_option
def jobs(selection: Selection, as_json: bool) -> None:
    """List every cron job and card, and whether it got done.

    Each has its state, the cause of a failure, and when it is next due.

    \b
    Examples:
      hermes-eval jobs
      hermes-eval jobs -p ops --json
    """
    answer = list_jobs(read_snapshot(selection, lists_jobs=True))
    for note in answer.notes:
        say(note)
    if as_json:
        echo_json(answer)
    elif answer.jobs or answer.cards:
        print_jobs("Cron jobs", answer.jobs)
        print_cards("Cards", answer.cards)
    else:
        say("No cron jobs or cards.")


def print_jobs(title: str, statuses: Sequence[CronRow]) -> None:
    """Print a table of cron jobs under a title, if there are any."""
    rows = [[*_cells(job), when(job.next_due, _TIME)] for job in statuses]
    if rows:
        echo_heading(title)
        headers = ["Job", "Id", "State", "Result", "Last run", "Next due"]
        echo_table(headers, rows, [], [job.cause or "" for job in statuses])


def print_cards(title: str, statuses: Sequence[CardRow]) -> None:
    """Print a table of cards under a title, if there are any."""
    rows = [[*_cells(card), card.board or "-"] for card in statuses]
    if rows:
        echo_heading(title)
        headers = ["Card", "Id", "State", "Result", "Last run", "Board"]
        echo_table(headers, rows, [], [card.cause or "" for card in statuses])


def _cells(status: CronRow | CardRow) -> list[str]:
    words = [(word or "-").replace("_", " ") for word in (status.state, status.result)]
    return [job_name(status.profile, status.name, status.host), status.id or "-", *words, when(status.last_run, _TIME)]
