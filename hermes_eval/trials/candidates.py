"""Lay a skill or a manifest that is not yet live on top of what trials are given."""

import os
import re
from pathlib import Path

from hermes_tool_policy.common import yamlfile
from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.engine.in_force import read_policy
from hermes_tool_policy.wiring import loader
from hermes_tool_policy.wiring.profile import our_command

from ..store.run import mapping, mappings, texts
from .profile_copy import EXTERNAL_SKILLS, LAST_GOOD, MANIFEST, ProfileCopy, untested_overrides

SKILL_FILE = "SKILL.md"
_NAME_IN_FRONT_MATTER = re.compile(r"""\A\s*---\s*\n(?:(?!---).*\n)*?name:[ \t]*["']?([^"'\r\n#]*)""")


def add_skill(path: Path, copy: ProfileCopy) -> None:
    """Add a skill, or replace the one of the same name. Given a file and no folder, replace only its SKILL.md."""
    path = path.expanduser().absolute()
    file = path / SKILL_FILE if path.is_dir() else path
    if not file.is_file():
        raise Error(f"--skill {path}: expected a skill's folder, which has a {SKILL_FILE}, or that file")
    text = yamlfile.decode(yamlfile.read(file), str(file))
    if not text.strip():
        raise Error(f"--skill {file}: the file is empty")
    name = _skill_name(text, file.parent.name if file.name == SKILL_FILE else file.stem)
    folder = _folder_of(name, copy) or f"skills/{re.sub(r'[^0-9A-Za-z_-]', '-', name)}"
    if path.is_dir():
        copy.snapshot.remove(folder)
        copy.snapshot.add(path, folder)
    copy.snapshot.put(f"{folder}/{SKILL_FILE}", text.encode())
    copy.toolsets.append("skills")


def add_manifest(path: Path, copy: ProfileCopy) -> None:
    """Put a manifest in force, with this installation's plugin in place of whichever hook the profile has."""
    policy = read_policy(path)  # a broken one would leave the trials unguarded
    copy.snapshot.files.pop(LAST_GOOD, None)
    copy.snapshot.put(MANIFEST, yamlfile.decode(yamlfile.read(path), str(path)).encode())
    for name, data in loader.plugin_files().items():
        copy.snapshot.put(f"plugins/{loader.PLUGIN}/{name}", data, relocate=False)
    plugins = mapping(copy.settings.get("plugins"))
    enabled = list(dict.fromkeys([*texts(plugins.get("enabled")), loader.PLUGIN]))
    disabled = [name for name in texts(plugins.get("disabled")) if name != loader.PLUGIN]
    copy.settings["plugins"] = plugins | {"enabled": enabled, "disabled": disabled}
    hooks = mapping(copy.settings.get("hooks"))
    for event, entries in hooks.items():
        hooks[event] = [entry for entry in mappings(entries) if not our_command(entry)]
    copy.warnings = [warning for warning in copy.warnings if not warning.startswith("tool policy:")]
    copy.warnings += [f"tool policy: {notice}" for notice in untested_overrides(policy)]


def _folder_of(name: str, copy: ProfileCopy) -> str | None:
    """Find the folder in which the profile has the skill of that name."""
    for path, file in copy.snapshot.files.items():
        folder, file_name = os.path.split(path)
        is_skill = file_name == SKILL_FILE and path.startswith(("skills/", EXTERNAL_SKILLS))
        if is_skill and _skill_name(file.data.decode("utf-8-sig", "replace"), os.path.basename(folder)) == name:
            return folder
    return None


def _skill_name(text: str, otherwise: str) -> str:
    found = _NAME_IN_FRONT_MATTER.match(text)
    return (found and found[1].strip()) or otherwise
