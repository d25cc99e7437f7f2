"""The `chat` group."""

import time

import click

from hermes_tool_policy.common.commands import Program, echo, home_options
from hermes_tool_policy.common.homes import Home


@click.group(cls=Program)
def chat() -> None:
    """Add or remove /jobs, /why and /mute in Hermes' chat."""


@chat.command()
@home_options
def install(home: Home) -> None:
    """Add the commands and the skill to every profile, or to -p.

    \b
    Example:
      hermes-eval chat install
    """
    from ..setup.chat import install_chat

    for profile in home.profiles():
        install_chat(home, profile)
        echo(f"Installed the chat commands in profile {profile}")
    echo("Restart a running gateway.")


@chat.command()
@home_options
def uninstall(home: Home) -> None:
    """Remove the commands and the skill from every profile, or from -p.

    \b
    Example:
      hermes-eval chat uninstall -p family
    """
    from ..setup.chat import uninstall_chat

    for profile, folder in home.profiles().items():
        if uninstall_chat(folder):
            echo(f"Removed the chat commands from profile {profile}. Restart a running gateway.")
        else:
            echo(f"The chat commands are not installed in profile {profile}")


@chat.command(hidden=True)
@click.argument("command", type=click.Choice(["jobs", "why", "mute"]))
@click.argument("typed", default="")
@home_options
def answer(home: Home, command: str, typed: str) -> None:
    """Print the reply to a chat command. The plugin and the skill call this.

    \b
    Example:
      hermes-eval chat answer why daily-digest
    """
    from ..notify.replies import reply

    home.profiles()
    click.echo(reply(home, command, typed, time.time()))
