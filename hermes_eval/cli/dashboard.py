"""The `dashboard` group."""

import time

import click

from hermes_tool_policy.common.commands import Program, echo, home_options
from hermes_tool_policy.common.homes import DEFAULT_PROFILE, Home

from ..panel import tab
from ..setup.plugins import TAB


@click.group(cls=Program)
def dashboard() -> None:
    """Add or remove the tab in Hermes' dashboard.

    The tab shows the panel, and each run's transcript.
    """


@dashboard.command()
@home_options
def install(home: Home) -> None:
    """Add the tab. One serves all profiles; -p is for a dashboard that runs in a profile's own home.

    \b
    Example:
      hermes-eval dashboard install
    """
    _, profile_dir = home.one_profile()
    TAB.install(profile_dir)
    echo(f"Installed the tab in {TAB.folder(profile_dir)}")
    echo("Start or restart `hermes dashboard`, and open Runs.")


@dashboard.command()
@home_options
def uninstall(home: Home) -> None:
    """Remove the tab, and its entry in Hermes' config.yaml.

    \b
    Example:
      hermes-eval dashboard uninstall
    """
    _, profile_dir = home.one_profile()
    if TAB.uninstall(profile_dir):
        echo(f"Removed the tab from {profile_dir}")
    else:
        echo(f"The tab is not installed in {profile_dir}")


@dashboard.command(hidden=True)
@click.option("--run", metavar="RUN", help="Show this run, and not the profile's panel.")
@home_options
def page(home: Home, run: str | None) -> None:
    """Print the HTML that the tab shows. Its route calls this.

    \b
    Example:
      hermes-eval dashboard page --run 3f9a
    """
    home.require()
    if run:
        click.echo(tab.run_page(home, run, time.time()))
    else:
        click.echo(tab.profile_page(Home(home.root, home.profile or DEFAULT_PROFILE), time.time()))
