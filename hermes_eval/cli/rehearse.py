"""The `rehearse` command."""

import sys
from pathlib import Path
from typing import Any

import click

from hermes_tool_policy.common.commands import (
    SectionedCommand,
    echo,
    echo_json,
    echo_table,
    home_options,
    json_option,
    say,
)
from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.homes import Home
from hermes_tool_policy.manifest.presets import only_reads

from ..config import load_config
from ..rehearsal import arms, recordings
from ..rehearsal.estimate import estimate
from ..rehearsal.finding import find_job
from ..rehearsal.report import Plan, Report
from ..rehearsal.runner import Runner
from ..rehearsal.verdict import MIXED, WORSE
from ..store import Selection
from ..trials.profile_judge import make_judge
from .outfile import write_output
from .suites import check_result_files, stop_on_signals

_PATH = click.Path(path_type=Path)
_HELP_SECTIONS = {
    "The candidate": "--model --provider --base-url --soul --prompt --skill --policy --hermes-config --hermes",
    "Trials": "--last --jobs --allow --expose --isolation --current-hermes --dry-run",
    "Output": "--html --json --fail-if-worse",
}


@click.command(cls=SectionedCommand, sections=_HELP_SECTIONS)
@click.argument("job")
@click.option("--model", metavar="NAME", help="Another model.")
@click.option("--provider", metavar="NAME", help="Its provider, with the profile's key for it.")
@click.option("--base-url", metavar="URL", help="Or its endpoint; key in $HERMES_EVAL_API_KEY.")
@click.option("--soul", type=_PATH, metavar="FILE", help="Another SOUL.md.")
@click.option("--prompt", metavar="FILE", help="Another prompt or card body: a file, or the text.")
@click.option("--skill", "skills", type=_PATH, multiple=True, metavar="DIR", help="A new or changed skill. Repeatable.")
@click.option("--policy", type=_PATH, metavar="FILE", help="Another tool policy manifest.")
@click.option("--hermes-config", type=_PATH, metavar="FILE", help="Settings to lay over Hermes' config.yaml.")
@click.option("--hermes", metavar="PATH", help="Another Hermes release.")
@click.option("--last", type=click.IntRange(1, 200), default=8, metavar="N", help="Runs to play.  [default: 8]")
@click.option("--jobs", type=click.IntRange(1, 64), default=1, metavar="N", help="Trials at a time.  [default: 1]")
@click.option("--allow", multiple=True, metavar="COMMAND", help="Let this command run for real. Repeatable.")
@click.option(
    "--expose",
    type=click.Path(exists=True, path_type=Path),
    multiple=True,
    help="Also show this path read-only. Repeatable.",
)
@click.option(
    "--isolation",
    type=click.Choice(["auto", "bubblewrap", "none"], case_sensitive=False),
    default="auto",
    help="none: run reading calls without a sandbox.",
)
@click.option("--current-hermes", metavar="PATH", help="The Hermes in use.  [default: hermes on PATH]")
@click.option("--dry-run", is_flag=True, help="Say what would run and what it costs, then stop.")
@click.option("--html", type=_PATH, metavar="FILE", help="Also write a page with each pair side by side.")
@click.option("--fail-if-worse", is_flag=True, help="Exit 1 if the verdict is worse or mixed.")
@json_option
@home_options
def rehearse(
    home: Home,
    job: str,
    last: int,
    jobs: int,
    allow: tuple[str, ...],
    expose: tuple[Path, ...],
    isolation: str,
    current_hermes: str | None,
    dry_run: bool,
    html: Path | None,
    fail_if_worse: bool,
    as_json: bool,
    **changes: Any,
) -> None:
    """Try another model or setting on a job's real runs.

    JOB is a cron job's name or id, or a card's id or title. Each of its last runs is played twice in a copy of the
    profile: as it is, and with the candidate. Tools are answered from the run's transcript, so nothing happens for
    real.

    Exit 0: it ran; 1: worse, with --fail-if-worse; 2: a mistake, or no pair could be tried; 130: stopped.

    \b
    Examples:
      hermes-eval rehearse daily-digest --model qwen3-30b --base-url http://localhost:8000/v1
      hermes-eval rehearse daily-digest --prompt shorter.md --html digest.html
    """
    candidate = _candidate(changes)
    html = html and html.expanduser()
    check_result_files({"--html": html}, (candidate.soul, candidate.policy, candidate.hermes_config, *candidate.skills))
    only_reads("true", allow)  # refuses an entry that is no command
    home.require()
    recorded = recordings.load(home, find_job(home, job), last)
    both = arms.set_up(home, recorded, candidate, current_hermes, arms.Confinement(isolation, expose, allow))
    judge_settings = load_config(home).judge
    judge = make_judge(home, judge_settings) if judge_settings else None
    costs = (estimate(home, recorded, both[0].agent), estimate(home, recorded, both[1].agent))
    plan = Plan(recorded, both, candidate.flags(), costs, judge.model if judge else None)
    if dry_run and as_json:
        echo_json(plan.to_json() | {"dry_run": True})
        return
    for line in plan.lines():
        (echo if dry_run else say)(line)
    if dry_run:
        return

    runner = Runner(recorded, both, judge, allow, say)
    stop_on_signals(runner.stop)
    report = Report(plan, runner.run(jobs), runner.warnings, runner.stop.is_set())
    _hand_over(report, home, html, as_json)
    if report.interrupted:
        sys.exit(130)
    if all(pair.has_error for pair in report.pairs):
        raise Error(str(report.pairs[0].why_inconclusive))
    if fail_if_worse and report.verdict.word in (WORSE, MIXED):
        sys.exit(1)


def _candidate(flags: dict[str, Any]) -> arms.Candidate:
    for name, value in flags.items():
        if isinstance(value, Path):
            flags[name] = value.expanduser()
        elif value == "":  # as from a variable that is not set
            raise Error(f"--{name.replace('_', '-')}: expected a value")
    if flags["provider"] and flags["base_url"]:
        raise Error("give --provider or --base-url, not both")
    if flags["prompt"]:
        flags["prompt"] = arms.read_prompt(flags["prompt"])
    return arms.Candidate(**flags)


def _hand_over(report: Report, home: Home, html: Path | None, as_json: bool) -> None:
    """Save the report, print it and write the page."""
    try:
        say(f"Report: {report.save(home)}")
    except OSError as error:
        say(f"warning: the report was not saved: {error}")
    if as_json:
        echo_json(report.to_json())
    else:
        _print(report)
    if html:
        from ..rehearsal import page  # Jinja is slow to import

        html.parent.mkdir(parents=True, exist_ok=True)
        write_output(page.render(report).encode(), str(html), Selection(home), mode=None)


def _print(report: Report) -> None:
    echo_table(["", "as it is", "candidate"], report.rows())
    echo()
    for pair in report.pairs:
        why = pair.why_inconclusive
        if pair.outcome == "lost":
            why = f"the candidate is not done: {pair.candidate.findings[0].evidence}"
        elif pair.outcome in ("won", "tied") and pair.current.findings:
            why = f"as it is, it is not done: {pair.current.findings[0].evidence}"
        if why:
            echo(f"run {(pair.run_id or '')[:8]}, {pair.outcome}: {why}")
    for note in report.notes():
        echo(note)
    echo()
    echo(f"verdict: {report.verdict.word}")
    echo(report.sentence())
