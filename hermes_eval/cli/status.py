"""The `status` command."""

import shutil
import time
from collections import Counter

import click
from rich.cells import cell_len, set_cell_size

from hermes_tool_policy.common.commands import echo, echo_json, json_option, printable

from ..status.check import check_now
from ..status.listing import CardRow, CronRow, list_jobs
from ..status.problems import Problem
from ..status.summary import VERDICTS, cards_line, headline, jobs_to_show, listed_counts
from ..store import Selection
from ..words import job_name, when
from .options import selection_options

MOST_LINES = 40  # also on a taller screen
PROMPT_LINES = 2
NAME_WIDTH = 28


@click.command()
@selection_options(reviews=False)
@json_option
def status(selection: Selection, as_json: bool) -> None:
    """Show what is wrong, and then each job, on one screen.

    It exits 1 if there is a problem, as `check` does. `check` and `jobs` list all that does not fit.

    \b
    Example:
      hermes-eval status
    """
    snapshot, _, problems = check_now(selection, (), time.time())
    listing = list_jobs(snapshot)
    if as_json:
        echo_json({"schema": 1, "ok": not problems, "problems": problems, **vars(listing)})
    else:
        for line in screen(problems, listing.jobs, listing.cards):
            echo(line)
    if problems:
        raise click.exceptions.Exit(1)


def screen(problems: list[Problem], jobs: list[CronRow], cards: list[CardRow]) -> list[str]:
    """Lay out the status in lines that fit the terminal. The problems take up to half of it."""
    width, height = shutil.get_terminal_size()
    room = max(min(height, MOST_LINES) - PROMPT_LINES, 10)
    jobs = jobs_to_show(jobs)
    lines = [headline(problems, jobs, cards), *_problem_lines(problems, room // 2 - 1)]
    last_lines = ["", cards_line(cards)] if cards else []
    if jobs:
        lines += ["", *_job_lines(jobs, room - len(lines) - len(last_lines) - 1)]
    return [_fit(line, width) for line in lines + last_lines]


def _problem_lines(problems: list[Problem], room: int) -> list[str]:
    """Give each problem two lines, or only one if that lets more of them be named."""
    with_causes = 2 * len(problems) <= room
    shown = problems if len(problems) <= room else problems[: room - 1]
    lines = []
    for problem in shown:
        subject = problem.subject
        name = _fit(job_name(subject.profile or "default", subject.label, subject.host), 40)
        muted = " (muted)" if problem.muted_until else ""
        if with_causes:
            over = "" if problem.ongoing or problem.flapping else ", but not the latest"
            lines += [f"- {name}{muted}: {problem.summary}{over}", f"    {problem.detail}"]
        else:
            lines.append(f"- {name}{muted}: {problem.detail if problem.cause else problem.summary}")
    if len(shown) < len(problems):
        lines.append(f"- and {len(problems) - len(shown)} more: hermes-eval check")
    return lines


def _job_lines(jobs: list[CronRow], room: int) -> list[str]:
    """Give each job a row under a heading, those that are not done first, and count the rest in one line."""
    shown = jobs if len(jobs) < room else jobs[: room - 2]
    names = [printable(job_name(job.profile, job.name, job.host)) for job in shown]
    width = min(max(map(cell_len, ["Job", *names])), NAME_WIDTH)
    lines = [f"{'Job':{width}}  {'Result':9}  {'Last run':12}  Next"]
    for name, job in zip(names, shown, strict=True):
        next_run = when(job.next_due, "%-d %b %H:%M") if job.state in ("scheduled", "unknown") else job.state
        last_run = when(job.last_run, "%-d %b %H:%M")
        lines.append(f"{set_cell_size(_fit_name(name, width), width)}  {VERDICTS[job.ok]:9}  {last_run:12}  {next_run}")
    rest = Counter(VERDICTS[job.ok].lower() for job in jobs[len(shown) :])
    if rest:
        lines.append(f"and {rest.total()} more ({listed_counts(rest)}): hermes-eval jobs")
    return lines


def _fit(line: str, width: int) -> str:
    line = printable(line)
    return line if cell_len(line) <= width else set_cell_size(line, width - 1) + "…"


def _fit_name(name: str, width: int) -> str:
    """Shorten a name in the middle, since long names often differ only at the end."""
    if cell_len(name) <= width:
        return name
    end = name[-(width // 4) :]
    return f"{set_cell_size(name, width - cell_len(end) - 1)}…{end}"
