"""The `install` and `uninstall` commands."""

import shlex
from pathlib import Path

import click

from hermes_tool_policy.common.commands import echo, home_options, say
from hermes_tool_policy.common.errors import Error, ProblemFound
from hermes_tool_policy.common.homes import Home

from ..config import load_config
from ..doctor.sandbox import check_sandbox
from ..setup.alerts import alert_settings, find_program, find_sender, save_destination
from ..setup.removal import installed_parts
from ..timers import tasks
from ..timers.schedulers import KINDS, choose_scheduler, install_tasks, schedulers_for_removal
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
@click.option("--notify", is_flag=True, help="Also send alerts, where config.yaml or the last good test says.")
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
        alerts = alert_settings(home)
        wanted |= tasks.notify_task(home, find_sender(home, alerts, hermes))
    scheduler = _scheduler(home, kind, system)
    if dry_run:
        for place, text in scheduler.preview(wanted).items():
            click.echo(f"# {place}\n{text}")
        say("Nothing was changed.")
        return
    if notify:
        save_destination(home, alerts)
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
    program = find_program(hermes, "pass --hermes PATH")
    return tasks.Gate(suite, folder, program, profile or home.profile, like_profile)


@click.command()
@click.option("--all", "everything", is_flag=True, help="Also take the policy, tab and chat out of every profile.")
@_system_option
@dry_run_option
@home_options
def uninstall(home: Home, everything: bool, system: bool, dry_run: bool) -> None:
    """Stop the timers, or with --all remove everything.

    The data stays: the runs, config.yaml, and each policy's manifest and logs.

    \b
    Example:
      hermes-eval uninstall --all
    """
    if everything and home.profile:
        raise click.UsageError(f"--all is for every profile; leave out -p, or pass --home {home.root}")
    if everything and system:
        raise click.UsageError("run `uninstall --system` as root, and then `uninstall --all` as the home's owner")
    verb = "removed"
    if dry_run:
        verb = "would remove"
    _remove_timers(home, system, dry_run, verb)
    profiles = {}
    if home.root.is_dir():
        profiles = home.all_profiles()
    left = _remove_parts(profiles, dry_run, verb) if everything else _name_parts(profiles)
    if not system and Systemd(home, system=True).tasks():
        command = shlex.join(["sudo", str(tasks.program()), "uninstall", "--system", "--home", str(home.root)])
        left.append(f"the system's timers; remove them with: {command}")
    echo(f"the data stays in {home.eval_dir}, and in each profile's tool-policy/")
    for line in left:
        echo(f"still in force: {line}")
    if left and everything:
        raise ProblemFound("not everything could be removed")
    if left:
        echo("To remove that too: hermes-eval uninstall --all")


def _remove_timers(home: Home, system: bool, dry_run: bool, verb: str) -> None:
    places = []
    for scheduler in schedulers_for_removal(home, system):
        places += scheduler.places()
        if not dry_run:
            scheduler.remove()
    for place in places:
        echo(f"{verb} {place}")
    if not places:
        echo("no units or timers of ours are installed")


def _name_parts(profiles: dict[str, Path]) -> list[str]:
    """Return a line for each profile that has something of ours."""
    lines = []
    for profile, folder in profiles.items():
        try:
            names = [part.name for part in installed_parts(folder)]
        except (Error, OSError) as error:
            names = [f"not known: {error}"]
        if names:
            lines.append(f"profile {profile}: {'; '.join(reversed(names))}")
    return lines


def _remove_parts(profiles: dict[str, Path], dry_run: bool, verb: str) -> list[str]:
    """Take everything out of each profile. Returns a line for each profile where that failed."""
    lines = []
    found_any = False
    for profile, folder in profiles.items():
        try:
            for part in installed_parts(folder):
                if not dry_run:
                    part.remove()
                found_any = True
                echo(f"{verb} from profile {profile}: {part.name}")
        except (Error, OSError) as error:
            lines.append(f"profile {profile}: {error}")
    if found_any:
        echo("A running gateway or dashboard keeps what it has loaded until you restart it.")
    return lines
