"""The commands `init`, `install` and `uninstall`, which set a profile's policy up."""

import os

import click

from ..common.commands import echo, home_options
from ..common.errors import Error
from ..common.files import private_dir, write_atomic
from ..common.homes import Home, policy_command
from ..engine import in_force
from ..engine.parse import MODES
from ..manifest.presets import PRESETS, preset_text
from ..wiring.install import wire
from ..wiring.profile import require_owner


@click.command()
@click.option("--preset", type=click.Choice(list(PRESETS)), default="allow-all", show_default=True, help="The rules.")
@click.option("--mode", type=click.Choice(MODES), help="[default: describe; observe for read-only]")
@click.option("--force", is_flag=True, help="Replace a manifest that exists, and keep it as policy.yaml.bak.")
@home_options
def init(home: Home, preset: str, mode: str | None, force: bool) -> None:
    """Write a commented manifest for one profile.

    \b
    Examples:
      hermes-tool-policy init
      hermes-tool-policy init -p research --preset read-only
    """
    _, profile_dir = home.one_profile()
    require_owner(profile_dir)
    path = profile_dir / in_force.FOLDER / in_force.MANIFEST
    if os.path.lexists(path) and not force:
        raise Error(f"{path} exists; edit it, or pass --force to replace it")
    private_dir(path.parent)
    if path.is_file():
        write_atomic(f"{path}.bak", path.read_bytes())
    write_atomic(path, preset_text(preset, mode).encode())
    echo(f"Wrote {path} in {in_force.load(str(profile_dir), save=True).policy.mode} mode.")
    echo(f"Hermes applies it once the hook is in place: {policy_command(profile_dir, 'install')}.")


@click.command()
@click.option("--shell-hook", is_flag=True, help="Use the shell hook instead of the plugin.")
@home_options
def install(home: Home, shell_hook: bool) -> None:
    """Wire the hook into one profile. Safe to run again.

    \b
    Examples:
      hermes-tool-policy install -p docs
      hermes-tool-policy install --shell-hook
    """
    name, profile_dir = home.one_profile()
    changed = wire(profile_dir, "shell" if shell_hook else "plugin")
    for path in changed:
        echo(f"Changed {path}")
    adapter = "shell hook" if shell_hook else "plugin"
    if changed:
        echo(f"The {adapter} is installed in profile {name}. Restart a running gateway.")
    else:
        echo(f"The {adapter} is already installed.")
    if shell_hook:
        echo("Hermes runs no shell hooks in the TUI, the desktop app, the dashboard chat or hermes-acp.")
        echo("This hook is a program outside the home. If Hermes runs in a container, install the plugin instead.")
    if not (profile_dir / in_force.FOLDER / in_force.MANIFEST).exists():
        echo(f"There is no manifest yet, so every call is allowed: {policy_command(profile_dir, 'init')} writes one.")


@click.command()
@home_options
def uninstall(home: Home) -> None:
    """Take the hook out of one profile. The manifest and the logs stay.

    \b
    Example:
      hermes-tool-policy uninstall -p docs
    """
    name, profile_dir = home.one_profile()
    changed = wire(profile_dir, None)
    for path in changed:
        echo(f"{'Changed' if path.exists() else 'Removed'} {path}")
    message = f"The hook is not installed in profile {name}."
    if changed:
        message += " Restart a running gateway."
    echo(message)
