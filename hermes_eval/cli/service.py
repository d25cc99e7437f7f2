"""The `install` and `uninstall` commands."""

import shutil
from pathlib import Path

import click

from hermes_tool_policy.common.commands import echo, home_options, say
from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.homes import Home

from ..config import load_config
from ..doctor.sandbox import check_sandbox
from ..notify.channel import channel_of
from ..notify.settings import read_settings
from ..timers import tasks
from ..timers.schedulers import KINDS, choose_scheduler, install_tasks, user_schedulers
from ..timers.systemd import Systemd
from .collect import tz_option, zone_of

_system_option = click.option("--system", is_flag=True, help="System units, run as the home's owner. Needs root.")
dry_run_option = click.option("--dry-run", is_flag=True, help="Show what would be done, and change nothing.")
scheduler_option = click.option(
    "--scheduler", "kind", type=click.Choice(KINDS), help="What runs the timers.  [default: what this machine has]"
)


@click.command()
@scheduler_option
@_system_option
@dry_run_option
@tz_option
@click.option("--gate", metavar="SUITE", help="Also run this eval suite every day.")
@click.option("--evals-dir", type=Path, metavar="DIR", help="The gate's evals.  [default: HOME/evals]")
@click.option("--gate-profile", metavar="NAME", help="The profile whose model the gate uses.")
@click.option("--gate-like-profile", is_flag=True, help="Run the gate with --like-profile.")
@click.option("--hermes", default="hermes", metavar="PATH", help="The Hermes of gate and alerts.  [default: on PATH]")
@click.option("--notify", is_flag=True, help="Also send alerts, as `notify:` in config.yaml says.")
@click.option("--weekly-failures", is_flag=True, help="Also keep a report of each week's failures in eval/.")
@home_options
def install(
    home: Home, kind: str | None, system: bool, dry_run: bool, tz: str | None,
    gate: str | None, evals_dir: Path | None, gate_profile: str | None, gate_like_profile: bool, hermes: str,
    weekly_failures: bool, notify: bool,
) -> None:  # fmt: skip
    """Set the timers alone, under systemd, launchd or cron.

    They collect and grade every 15 minutes. `hermes-eval setup` does this too.

    \b
    Examples:
      hermes-eval install --notify
      sudo "$(which hermes-eval)" install --system --home ~/.hermes
      hermes-eval install --gate regression --evals-dir ~/evals --weekly-failures
    """
    # What would fail each pass fails here.
    home.profiles()
    load_config(home)
    zone_of(tz)
    wanted = tasks.collector_tasks(home, tz)
    if gate:
        wanted |= tasks.gate_task(home, _gate(home, gate, evals_dir, gate_profile, gate_like_profile, hermes))
    elif evals_dir or gate_profile or gate_like_profile:
        raise click.UsageError("--evals-dir, --gate-profile and --gate-like-profile go with --gate")
    if weekly_failures:
        wanted |= tasks.failures_task(home)
    if notify:
        wanted |= tasks.notify_task(home, _sender(home, hermes))
    scheduler = _scheduler(home, kind, system)
    if dry_run:
        for place, text in scheduler.preview(wanted).items():
            click.echo(f"# {place}\n{text}")
        say("Nothing was changed.")
        return
    for place in install_tasks(scheduler, wanted):
        echo(f"wrote {place}")
    for line in scheduler.left_to_do(wanted):
        say(line)
    scheduler.first_pass()
    echo(f"the {scheduler.label} timer is set; runs are collected in {home.eval_dir / 'eval.jsonl'}")
    if isinstance(scheduler, Systemd):
        for name in scheduler.for_other_homes():
            say(f"{name} still works on another home; install it again, or uninstall first")
        for finding in check_sandbox(home, scheduler):
            say(f"sandbox {finding.text}")


def _scheduler(home: Home, kind: str | None, system: bool) -> tasks.Scheduler:
    if not system:
        return choose_scheduler(home, kind)
    if kind not in (None, "systemd"):
        raise click.UsageError("--system goes with systemd only")
    return Systemd(home, system=True)


def _gate(
    home: Home, suite: str, evals_dir: Path | None, profile: str | None, like_profile: bool, hermes: str
) -> tasks.Gate:
    folder = (evals_dir or home.root / "evals").expanduser().absolute()
    if not any(path.stem == suite for path in (folder / "suites").glob("*")):
        raise Error(f"no suite {suite!r} in {folder / 'suites'}; pass --evals-dir DIR")
    Home(home.root, profile).profiles()
    return tasks.Gate(suite, folder, _find(hermes, "pass --hermes PATH"), profile or home.profile, like_profile)


def _sender(home: Home, hermes: str) -> Path | None:
    """The Hermes that sends the alerts; None for a command. Raises Error if nothing could be sent."""
    settings = read_settings(home)
    program = channel_of(settings, home, hermes).command[0]
    if settings.command:
        _find(program, "check `notify.command` in config.yaml")
        return None
    return _find(program, "pass --hermes PATH")


def _find(program: str, advice: str) -> Path:
    found = shutil.which(program)
    if not found:
        raise Error(f"cannot find the program {program!r}; {advice}")
    return Path(found).absolute()


@click.command()
@_system_option
@dry_run_option
@home_options
def uninstall(home: Home, system: bool, dry_run: bool) -> None:
    """Stop the timers and remove their units. The data stays.

    \b
    Example:
      hermes-eval uninstall
    """
    schedulers: list[tasks.Scheduler] = list(user_schedulers(home).values())
    if system:
        schedulers = [Systemd(home, system=True)]
    for scheduler in schedulers:
        for place in scheduler.places():
            echo(f"{'would remove' if dry_run else 'removed'} {place}")
        if not dry_run:
            scheduler.remove()
