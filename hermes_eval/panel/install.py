"""Put the tab into the home that Hermes' dashboard runs in, and take it out again."""

import contextlib
import json
import shutil
import sys
from dataclasses import asdict, dataclass, field
from pathlib import Path

from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.files import private_dir, write_atomic
from hermes_tool_policy.wiring.config_text import ConfigText
from hermes_tool_policy.wiring.profile import CONFIG, read_optional, require_owner

PLUGIN = "hermes-eval"
RECORD = "install.json"
FILES = ("manifest.json", "routes.py", "tab.js")


@dataclass
class Record:
    """What `install` notes beside the plugin, for its route and for `uninstall`."""

    python: str = ""  # of the environment that has hermes-eval
    emptied: dict[str, str] = field(default_factory=dict)  # see ConfigText
    created_config: bool = False


def install(profile_dir: Path) -> Path:
    """Write the plugin and enable it. Returns its folder."""
    folder = profile_dir / "plugins" / PLUGIN
    if folder.exists() and any(folder.iterdir()) and not (folder / RECORD).exists():
        raise Error(f"{folder} holds another plugin; move it away and try again")
    record = _read_record(folder)
    config = _config(profile_dir, record)
    _unlist(config, "disabled")
    if PLUGIN not in config.items("plugins", "enabled"):
        config.add("plugins", "enabled", PLUGIN)
    record.python = sys.executable
    record.created_config = record.created_config or not (profile_dir / CONFIG).exists()
    private_dir(folder)
    write_atomic(folder / RECORD, json.dumps(asdict(record)).encode())
    private_dir(folder / "dashboard")
    for name in FILES:
        write_atomic(folder / "dashboard" / name, (Path(__file__).parent / "plugin" / name).read_bytes())
    _save(config)
    return folder


def uninstall(profile_dir: Path) -> bool:
    """Undo `install`. Returns whether there was anything to undo."""
    folder = profile_dir / "plugins" / PLUGIN
    is_ours = (folder / RECORD).exists()
    if folder.exists() and not is_ours:
        return False
    record = _read_record(folder)
    config = _config(profile_dir, record)
    was_enabled = PLUGIN in config.items("plugins", "enabled")
    _unlist(config, "enabled")
    if record.created_config and not bytes(config):
        (profile_dir / CONFIG).unlink(missing_ok=True)
    else:
        _save(config)
    if is_ours:
        shutil.rmtree(folder)
        with contextlib.suppress(OSError):
            folder.parent.rmdir()
    return is_ours or was_enabled


def _read_record(folder: Path) -> Record:
    try:
        return Record(**json.loads((folder / RECORD).read_bytes()))
    except (OSError, ValueError, TypeError):
        return Record()


def _config(profile_dir: Path, record: Record) -> ConfigText:
    require_owner(profile_dir)
    return ConfigText(read_optional(profile_dir / CONFIG) or b"", str(profile_dir / CONFIG), record.emptied)


def _unlist(config: ConfigText, key: str) -> None:
    while PLUGIN in config.items("plugins", key):
        config.remove("plugins", key, PLUGIN)


def _save(config: ConfigText) -> None:
    path = Path(config.file)
    if bytes(config) != (read_optional(path) or b""):
        write_atomic(path, bytes(config), path.stat().st_mode & 0o777 if path.exists() else 0o600)
