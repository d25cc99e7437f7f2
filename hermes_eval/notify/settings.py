"""Read the `notify:` section of config.yaml, apart from the rest so that a mistake in one spares the other."""

import contextlib
import json
import math
import os
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hermes_tool_policy.common import yamlfile
from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.files import private_dir, write_atomic
from hermes_tool_policy.common.homes import Home
from hermes_tool_policy.common.yamlfile import Node

from ..outbound.http import checked_url
from ..store.times import DAY, duration

LONGEST_S = 3650 * DAY

_TESTED = "notify-tested.yaml"
_LAST_GOOD = "notify-last-good.yaml"  # a copy of config.yaml


@dataclass
class NotifySettings:
    """Where alerts go, and how often. At most one of `to` and `command` is set."""

    to: str | None = None  # a target of `hermes send`
    command: list[str] | None = None  # it gets the text on stdin
    via: str | None = None  # the profile whose channel `to` names; None for whichever has it
    remind_after: float = DAY  # seconds
    timeout: float = 45  # seconds for one send
    heartbeat_url: str | None = None

    @property
    def has_destination(self) -> bool:
        """Whether alerts have somewhere to go."""
        return bool(self.to or self.command)

    def destination(self) -> dict[str, Any]:
        """Return the keys of config.yaml that say where alerts go."""
        if self.command:
            return {"command": self.command}
        return {"to": self.to, "via": self.via}


def read_settings(home: Home) -> NotifySettings:
    """Read the home's settings. A mistake raises BadFile with its line and key."""
    return _read(home, home.eval_dir / "config.yaml")


def read_settings_or_last_good(home: Home) -> tuple[NotifySettings, Exception | None]:
    """Read the settings or, if config.yaml has a mistake, those that were last remembered, along with the error."""
    try:
        return read_settings(home), None
    except (Error, OSError) as error:
        return _read_own_file(home, _LAST_GOOD), error


def remember_settings(home: Home) -> None:
    """Copy config.yaml if its `notify:` is good, so that a later mistake in it can still be told."""
    config, copy = home.eval_dir / "config.yaml", home.eval_dir / _LAST_GOOD
    with contextlib.suppress(Error, OSError):  # alerts must go out on a full disk too
        if not read_settings(home).has_destination:
            copy.unlink(missing_ok=True)
        elif not copy.exists() or copy.read_bytes() != config.read_bytes():
            write_atomic(copy, config.read_bytes())


def read_tested(home: Home) -> NotifySettings:
    """Read the destination that the last delivered test message went to. The settings have none if that is unknown."""
    return _read_own_file(home, _TESTED)


def write_tested(home: Home, settings: NotifySettings) -> None:
    """Note the destination of a delivered test message, in the form of config.yaml."""
    private_dir(home.eval_dir)
    write_atomic(home.eval_dir / _TESTED, json.dumps({"notify": settings.destination()}, ensure_ascii=False).encode())


def _read_own_file(home: Home, name: str) -> NotifySettings:
    try:
        return _read(home, home.eval_dir / name)
    except (Error, OSError):
        return NotifySettings(via=home.profile)


def _read(home: Home, path: Path) -> NotifySettings:
    settings = NotifySettings(via=home.profile)
    section = _section(path)
    if section is None:
        return settings
    given = section.fields(("to", "command", "via", "remind_after", "timeout", "heartbeat_url"))
    if "to" in given and "command" in given:
        raise section.error("give either `to` or `command`, not both")
    if "to" in given:
        settings.to = given["to"].text().strip()
    if "command" in given:
        settings.command = _command(given["command"])
    if "via" in given:
        settings.via = given["via"].choice(home.all_profiles())
    if "remind_after" in given:
        settings.remind_after = _remind_after(given["remind_after"])
    if "timeout" in given:
        settings.timeout = _seconds(given["timeout"])
    if "heartbeat_url" in given:
        settings.heartbeat_url = _url(given["heartbeat_url"])
    return settings


def _section(path: Path) -> Node | None:
    if not os.path.lexists(path):
        return None
    sections = {key.strip().lower(): node for key, node in yamlfile.load(path).mapping().items()}
    return sections.get("notify")


def split_command(line: str) -> list[str]:
    """Split a command line into words, as a shell would. Raises ValueError."""
    words = shlex.split(line)
    if not words:
        raise ValueError("the command is empty")
    return words


def parse_duration(typed: str) -> float:
    """Return the seconds in `3d` or `90 min`. Raises ValueError."""
    seconds = duration(typed)
    if seconds is None or not 0 < seconds <= LONGEST_S:
        raise ValueError(f"{typed[:60]!r} is not a length of time from 1s to 10y; write it like 90m, 24h or 3d")
    return seconds


def _command(node: Node) -> list[str]:
    if isinstance(node.value, list) and node.value:
        return [word.text() for word in node.value]
    try:
        return split_command(node.text())
    except ValueError as error:
        raise node.error(str(error)) from None


def _remind_after(node: Node) -> float:
    if node.text().strip().lower() in ("never", "off"):
        return math.inf
    return _seconds(node)


def _seconds(node: Node) -> float:
    try:
        return parse_duration(node.text())
    except ValueError as error:
        raise node.error(str(error)) from None


def _url(node: Node) -> str:
    text = node.text()
    try:
        return checked_url(text, "it")
    except Error as error:
        raise node.error(str(error).partition(";")[0]) from None
