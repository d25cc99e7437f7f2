"""Find the chat platforms that each Hermes profile has, from its .env and config.yaml. Hermes is not started."""

import io
import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.hermes_config import parse_hermes_config
from hermes_tool_policy.common.homes import DEFAULT_PROFILE, Home

from ..store.run import mapping

# The variables that name where `hermes send --to PLATFORM` delivers. /sethome writes them.
_HOME_VARIABLE = re.compile(r"([A-Z_]+)_HOME_(?:CHANNEL|ROOM|ADDRESS)|(NTFY)_TOPIC")
_RENAMED = {"qq": "qqbot"}


class HomeChannel(NamedTuple):
    """A chat that one profile can send to by the platform's name alone."""

    platform: str
    profile: str


def find_home_channels(home: Home) -> list[HomeChannel]:
    """List the home channels of all profiles, the default profile's first. One that profiles share is listed once."""
    found: dict[tuple[str, str], HomeChannel] = {}
    for profile, folder in home.all_profiles().items():
        for platform, address in _home_addresses(folder).items():
            found.setdefault((platform, address), HomeChannel(platform, profile))
    return list(found.values())


def profile_for(home: Home, target: str, usual: str = DEFAULT_PROFILE) -> str:
    """Choose the profile that sends to a target of `hermes send`: the usual one, unless only another one can."""
    platform, _, address = target.lower().partition(":")
    for profile in (usual, *home.all_profiles()):
        folder = home.profile_dir(profile)
        if platform in _home_addresses(folder) or (address and _has_platform(folder, platform)):
            return profile
    return usual


def _home_addresses(profile_dir: Path) -> dict[str, str]:
    """Return the address of a profile's home channel on each platform that has one."""
    config = _read_config(profile_dir)
    addresses = {}
    for name, value in sorted(_variables(profile_dir, config).items()):
        match = _HOME_VARIABLE.fullmatch(name)
        if match:
            platform = (match[1] or match[2]).lower()
            addresses[_RENAMED.get(platform, platform)] = value
    for platform, section in _platform_sections(config).items():
        address = mapping(section.get("home_channel")).get("chat_id")
        if section.get("enabled") is False:
            addresses.pop(platform, None)
        elif address:
            addresses.setdefault(platform, str(address))
    return addresses


def _has_platform(profile_dir: Path, platform: str) -> bool:
    """Say whether a profile has any setting for a platform, such as its token."""
    config = _read_config(profile_dir)
    if any(name.startswith(f"{platform.upper()}_") for name in _variables(profile_dir, config)):
        return True
    return bool(_platform_sections(config).get(platform, {}).get("enabled"))


def _variables(profile_dir: Path, config: dict[str, Any]) -> dict[str, str]:
    """Return the variables that `hermes send` would see, without the empty ones."""
    from dotenv import dotenv_values  # not needed where `via` names the profile

    try:
        env_file = (profile_dir / ".env").read_text("utf-8-sig", errors="replace")
    except OSError:
        env_file = ""
    merged = {**config, **os.environ, **dotenv_values(stream=io.StringIO(env_file), interpolate=False)}
    variables = {}
    for name, value in merged.items():
        if isinstance(value, str | int) and str(value).strip():
            variables[name] = str(value).strip()
    return variables


def _platform_sections(config: dict[str, Any]) -> dict[str, dict[str, Any]]:
    sections = mapping(mapping(config.get("gateway")).get("platforms")) | mapping(config.get("platforms"))
    return {platform: mapping(section) for platform, section in sections.items()}


def _read_config(profile_dir: Path) -> dict[str, Any]:
    path = profile_dir / "config.yaml"
    try:
        return parse_hermes_config(path.read_bytes(), str(path))
    except (Error, OSError):
        return {}
