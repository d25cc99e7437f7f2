"""Give a profile a tool policy that blocks nothing, or bring the hook of its own policy up to date."""

import os
from pathlib import Path

from hermes_tool_policy.common.files import private_dir, write_atomic
from hermes_tool_policy.common.homes import policy_command
from hermes_tool_policy.engine import in_force
from hermes_tool_policy.manifest.presets import preset_text
from hermes_tool_policy.status import status
from hermes_tool_policy.wiring.install import wire
from hermes_tool_policy.wiring.loader import PLUGIN
from hermes_tool_policy.wiring.profile import require_owner, setting

PRESETS = {"describe": "allow-all", "observe": "read-only"}  # by the mode of a new manifest


def reason_to_leave(profile_dir: Path) -> str | None:
    """Return why only the user may install this profile's policy, or None if `install_policy` may."""
    install = policy_command(profile_dir, "install")
    disabled = setting(profile_dir, "plugins", "disabled")
    state = status(profile_dir)
    if in_force.lost_manifest(str(profile_dir)):
        return f"its manifest is gone. Put it back, or run {policy_command(profile_dir, 'init')}"
    if isinstance(disabled, list) and PLUGIN in disabled and "shell" not in state.adapters:
        return f"its plugin is disabled in Hermes. To switch it on, run {install}"
    may_block = state.error or "enforce" in (state.mode, *state.own_modes.values())
    if may_block and not state.adapters:
        return f"its manifest can block calls, and its hook is not installed. To enforce it, run {install}"
    return None


def has_manifest(profile_dir: Path) -> bool:
    """Say whether a profile has a manifest, good or broken."""
    return os.path.lexists(_manifest_path(profile_dir))


def install_policy(profile_dir: Path, mode: str) -> bool:
    """Install the hook, and write a manifest in this mode if there is none. Returns whether the hook changed."""
    require_owner(profile_dir)
    adapter = "plugin"
    if status(profile_dir).adapters == ["shell"]:
        adapter = "shell"
    changed = wire(profile_dir, adapter)
    if not has_manifest(profile_dir):
        private_dir(_manifest_path(profile_dir).parent)
        write_atomic(_manifest_path(profile_dir), preset_text(PRESETS[mode], mode).encode())
        in_force.load(str(profile_dir), save=True)
    return bool(changed)


def _manifest_path(profile_dir: Path) -> Path:
    return profile_dir / in_force.FOLDER / in_force.MANIFEST
