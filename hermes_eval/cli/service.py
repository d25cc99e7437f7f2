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
from ..setup import units
from ..setup.systemd import Manager
from .collect import tz_option, zone_of

_system_option = click.option("--system", is_flag=True, help="System units, run as the home's owner. Needs root.")
_dry_run_option = click.option("--dry-run", is_flag=True, help="Show what would be done, and change nothing.")
_LINGER = "User timers stop when you log out, unless lingering is on: loginctl enable-linger $USER"


@click.command()
@_system_option
@_dry_run_option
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
    home: Home, system: bool, dry_run: bool, tz: str | None,
    gate: str | None, evals_dir: Path | None, gate_profile: str | None, gate_like_profile: bool, hermes: str,
    weekly_failures: bool, notify: bool,
) -> None:  # fmt: skip
    """Collect every 15 minutes, with a sandboxed systemd service.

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
    texts = units.collector_units(home, system, tz)
    if gate:
        daily = _gate(home, gate, evals_dir, gate_profile, gate_like_profile, hermes)
        texts |= units.gate_units(home, system, daily)
    elif evals_dir or gate_profile or gate_like_profile:
        raise click.UsageError("--evals-dir, --gate-profile and --gate-like-profile go with --gate")
    if weekly_failures:
        texts |= units.failures_units(home, system)
    if notify:
        texts |= units.notify_units(home, system, _sender(home, hermes))
    manager = Manager(system)
    timers = [name for name in texts if name.endswith(".timer")]
    if dry_run:
        for name, text in texts.items():
            click.echo(f"# {manager.folder / name}\n{text}")
        say(f"Nothing was changed. Next would come: {manager.command('enable', '--now', *timers)}")
    else:
        for path in manager.write(texts):
            echo(f"wrote {path}")
        for name in manager.for_other_homes(home):
            say(f"{name} still works on another home; install it again, or uninstall first")
    if not system:
        say(_LINGER)
    if not dry_run:
        manager.enable(timers)
        manager.first_pass()
        echo(f"enabled {', '.join(timers)}; runs are collected in {home.eval_dir / 'eval.jsonl'}")
        for finding in check_sandbox(home, manager):
            say(f"sandbox {finding.text}")


def _gate(
    home: Home, suite: str, evals_dir: Path | None, profile: str | None, like_profile: bool, hermes: str
) -> units.Gate:
    folder = (evals_dir or home.root / "evals").expanduser().absolute()
    if not any(path.stem == suite for path in (folder / "suites").glob("*")):
        raise Error(f"no suite {suite!r} in {folder / 'suites'}; pass --evals-dir DIR")
    Home(home.root, profile).profiles()
    return units.Gate(suite, folder, _find(hermes, "pass --hermes PATH"), profile or home.profile, like_profile)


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
@_dry_run_option
@home_options
def uninstall(home: Home, system: bool, dry_run: bool) -> None:
    """Stop the timers and remove their units. The data stays.

    \b
    Example:
      hermes-eval uninstall
    """
    manager = Manager(system)
    paths = manager.installed() if dry_run else manager.remove()
    for path in paths:
        echo(f"{'would remove' if dry_run else 'removed'} {path}")
    echo(f"the data stays in {home.eval_dir}" if paths else f"no units of ours in {manager.folder}")
