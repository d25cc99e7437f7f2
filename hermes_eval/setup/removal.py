"""List what we have put into Hermes' profiles, so that `uninstall` can name it or take it out."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from hermes_tool_policy.status import status
from hermes_tool_policy.wiring.install import wire
from hermes_tool_policy.wiring.loader import loaded_package
from hermes_tool_policy.wiring.profile import read_record

from .chat import has_chat, uninstall_chat
from .plugins import CHAT, TAB, Plugin


class Part(NamedTuple):
    """One thing of ours in a profile."""

    name: str
    remove: Callable[[], object]
    knows_original: bool  # it came first, so its record says how Hermes' config.yaml looked before


def installed_parts(profile_dir: Path) -> list[Part]:
    """List the parts in a profile, in the order of removal that gives Hermes' config.yaml back byte for byte."""
    parts = []
    if has_chat(profile_dir):
        parts.append(Part("the chat commands", partial(uninstall_chat, profile_dir), _came_first(CHAT, profile_dir)))
    if TAB.is_installed(profile_dir):
        parts.append(Part("the dashboard tab", partial(TAB.uninstall, profile_dir), _came_first(TAB, profile_dir)))
    state, record = status(profile_dir), read_record(profile_dir)
    if state.adapters or record.get("adapter") or loaded_package(profile_dir):
        name = "the tool policy's hook"
        if state.adapters and state.mode:
            name = f"the tool policy in {state.mode} mode"
        if state.adapters and "enforce" in (state.mode, *state.own_modes.values()):
            name += ", which blocks calls"
        came_first = bool(record.get("emptied") or record.get("created"))
        parts.append(Part(name, partial(wire, profile_dir, None), came_first))
    return sorted(parts, key=lambda part: part.knows_original)


def _came_first(plugin: Plugin, profile_dir: Path) -> bool:
    record = plugin.record(profile_dir)
    return bool(record.emptied or record.created_config)
