"""Wire a profile to one adapter, or to none. Nothing is written until every new file is worked out."""

import contextlib
import json
import os
import shlex
import shutil
import sys
import sysconfig
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ..common.errors import Error
from ..common.files import private_dir, write_atomic
from ..engine import in_force, journal
from ..engine.events import EVENTS
from . import profile
from .config_text import ConfigText
from .loader import PLUGIN, loaded_package, plugin_dir, plugin_files, remove_old_copies
from .profile import ALLOWLIST, CONFIG, RECORD, our_command, read_optional

_TIMEOUT_S = 10


def hook_command() -> str:
    """Return the command line by which Hermes runs this installation's shell hook."""
    program = Path(sysconfig.get_path("scripts"), profile.HOOK_PROGRAM)
    return shlex.join([str(program)] if program.is_file() else [sys.executable, "-P", "-m", profile.HOOK_MODULE])


def wire(profile_dir: Path, adapter: str | None) -> list[Path]:
    """Install one adapter, `plugin` or `shell`, and remove the other. None removes both. Return the changed paths."""
    profile.require_owner(profile_dir)
    record = profile.read_record(profile_dir)
    emptied, created = dict(record.get("emptied") or {}), set(record.get("created") or ())
    command = hook_command() if adapter == "shell" else None
    source = read_optional(profile_dir / CONFIG)
    config = ConfigText(source or b"", str(profile_dir / CONFIG), emptied)
    _edit_config(config, adapter, command)
    files: dict[str, bytes | None] = {}
    folder = plugin_dir(profile_dir)
    previous = loaded_package(profile_dir)
    if adapter == "plugin":
        if not previous and read_optional(folder / "__init__.py"):
            raise Error(f"{folder} holds another plugin; move it away and try again")
        files.update((f"plugins/{PLUGIN}/{name}", data) for name, data in plugin_files().items())
    allowlist = _approvals(profile_dir, command)
    if allowlist is not None:
        unused = ALLOWLIST in created and allowlist == {"approvals": []}
        files[ALLOWLIST] = None if unused else json.dumps(allowlist, indent=2, sort_keys=True).encode()
    if bytes(config) != (source or b""):
        files[CONFIG] = bytes(config) if bytes(config) or CONFIG not in created else None

    changed = [name for name, data in files.items() if data != read_optional(profile_dir / name)]
    created.update(name for name in (CONFIG, ALLOWLIST) if name in changed and not (profile_dir / name).exists())
    for name in changed:
        _write(profile_dir / name, files[name])
    if adapter == "plugin":
        remove_old_copies(profile_dir, previous)
    elif previous:
        shutil.rmtree(folder)
        with contextlib.suppress(OSError):
            folder.parent.rmdir()
        changed.append(f"plugins/{PLUGIN}")
    has_policy = adapter or (profile_dir / in_force.FOLDER).is_dir()
    if changed or (has_policy and (not record or record.get("adapter") != adapter)):
        notes = {"emptied": emptied, "created": sorted(created)} if adapter else {}
        _write(profile_dir / RECORD, json.dumps({"adapter": adapter, "ts": journal.now(), **notes}).encode())
    if adapter:
        in_force.load(str(profile_dir), save=True)
    return list(dict.fromkeys(_shown_path(profile_dir / name, folder) for name in changed))


def _shown_path(path: Path, plugin_folder: Path) -> Path:
    """Name the plugin's many files by their folder."""
    if path.is_relative_to(plugin_folder):
        return plugin_folder
    return path


def _edit_config(config: ConfigText, adapter: str | None, command: str | None) -> None:
    """Make Hermes' config name this adapter and no other of ours. `command` is the shell hook's, if that is wanted."""
    for event in reversed(EVENTS):
        for entry in config.items("hooks", event):
            if our_command(entry) and entry["command"] != command:
                config.remove("hooks", event, entry)
    wrong_list = "disabled" if adapter == "plugin" else "enabled"
    while PLUGIN in config.items("plugins", wrong_list):
        config.remove("plugins", wrong_list, PLUGIN)
    if adapter == "plugin" and PLUGIN not in config.items("plugins", "enabled"):
        config.add("plugins", "enabled", PLUGIN)
    for event in EVENTS:
        if command and not any(map(our_command, config.items("hooks", event))):
            config.add("hooks", event, {"command": command, "timeout": _TIMEOUT_S})


def _approvals(profile_dir: Path, command: str | None) -> dict[str, Any] | None:
    """Return Hermes' allowlist with `command` approved and our other commands removed, or None if nothing changes."""
    try:
        allowlist = profile.read_allowlist(profile_dir)
    except Error:
        if command:
            raise
        return None
    kept = [entry for entry in allowlist["approvals"] if not our_command(entry) or entry["command"] == command]
    if command:
        modified = datetime.fromtimestamp(os.path.getmtime(shlex.split(command)[0]), UTC)
        times = {"approved_at": datetime.now(UTC), "script_mtime_at_approval": modified}
        stamps = {key: time.isoformat().replace("+00:00", "Z") for key, time in times.items()}
        approved = [entry.get("event") for entry in kept if our_command(entry)]
        kept += [{"event": event, "command": command, **stamps} for event in EVENTS if event not in approved]
    return None if kept == allowlist["approvals"] else {**allowlist, "approvals": kept}


def _write(path: Path, data: bytes | None) -> None:
    if data is None:
        path.unlink()
        return
    private_dir(path.parent)
    write_atomic(path, data, path.stat().st_mode & 0o777 if path.exists() else 0o600)
