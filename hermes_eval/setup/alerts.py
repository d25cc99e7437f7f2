"""Set up where alerts go: test a destination, save it in config.yaml, and find the program that sends."""

import shutil
from dataclasses import replace
from pathlib import Path

from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.homes import Home

from ..notify.channel import channel_of, send_test
from ..notify.settings import NotifySettings, read_settings, read_tested, remember_settings
from .config_file import add_settings


def alert_settings(home: Home) -> NotifySettings:
    """Return the settings of config.yaml. If they name no destination, they get that of the last good test."""
    settings = read_settings(home)
    tested = read_tested(home)
    if settings.has_destination or not tested.has_destination:
        return settings
    return replace(settings, to=tested.to, command=tested.command, via=tested.via)


def save_destination(home: Home, settings: NotifySettings) -> None:
    """Write the destination to config.yaml, unless that has one."""
    if not read_settings(home).has_destination:
        add_settings(home, "notify", settings.destination())
    remember_settings(home)


def test_and_save(home: Home, settings: NotifySettings, hermes: str) -> None:
    """Send a test message, and save the destination once it has been delivered."""
    find_sender(home, settings, hermes)
    send_test(home, settings, hermes)
    save_destination(home, settings)


def find_sender(home: Home, settings: NotifySettings, hermes: str) -> Path | None:
    """Return the Hermes that sends the alerts, or None if a command does. Raises Error if nothing could be sent."""
    program = channel_of(settings, home, hermes).command[0]
    if settings.command:
        find_program(program, "check `notify.command` in config.yaml")
        return None
    return find_program(program, "pass --hermes PATH. If Hermes runs in Docker, run this inside its container")


def find_program(program: str, advice: str) -> Path:
    """Return the full path of a program, which a timer needs. Raises Error with the advice if there is none."""
    found = shutil.which(program)
    if not found:
        raise Error(f"cannot find the program {program!r}; {advice}")
    return Path(found).absolute()
