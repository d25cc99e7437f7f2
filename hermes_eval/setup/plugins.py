"""Put our two Hermes plugins, the dashboard tab and the chat commands, into a profile, and take them out again."""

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

from ..notify.chat_commands import CHAT_PLUGIN

_RECORD = "install.json"


@dataclass
class Record:
    """What `install` notes in the plugin's folder, for the plugin's code and for `uninstall`."""

    python: str = ""  # of the environment that has hermes-eval
    emptied: dict[str, str] = field(default_factory=dict)  # see ConfigText
    created_config: bool = False


@dataclass(frozen=True)
class Plugin:
    """A folder under a profile's `plugins/`, with its entry in `plugins.enabled` of Hermes' config.yaml."""

    name: str
    source: Path
    subfolder: str = ""  # of the plugin's folder, for the files of `source`

    def folder(self, profile_dir: Path) -> Path:
        """Return where Hermes looks for the plugin."""
        return profile_dir / "plugins" / self.name

    def is_installed(self, profile_dir: Path) -> bool:
        """Say whether `uninstall` would find anything to undo. A clone of a profile has only the entry."""
        if self.folder(profile_dir).exists():
            return (self.folder(profile_dir) / _RECORD).exists()
        return self._is_listed(profile_dir, "enabled")

    def is_disabled(self, profile_dir: Path) -> bool:
        """Say whether the user has switched the plugin off in Hermes."""
        return self._is_listed(profile_dir, "disabled")

    def install(self, profile_dir: Path) -> bool:
        """Write the plugin and enable it. Returns whether anything changed."""
        require_owner(profile_dir)
        folder = self.folder(profile_dir)
        if folder.exists() and any(folder.iterdir()) and not (folder / _RECORD).exists():
            raise Error(f"{folder} holds another plugin; move it away and try again")
        record = self.record(profile_dir)
        config = _read_config(profile_dir, record)
        self._unlist(config, "disabled")
        if self.name not in config.items("plugins", "enabled"):
            config.add("plugins", "enabled", self.name)
        record.python = sys.executable
        record.created_config = record.created_config or not (profile_dir / CONFIG).exists()
        files = {folder / _RECORD: json.dumps(asdict(record)).encode()}
        for path in sorted(self.source.glob("*.*")):
            files[folder / self.subfolder / path.name] = path.read_bytes()
        files[profile_dir / CONFIG] = bytes(config)
        changes = [write_if_changed(path, data) for path, data in files.items()]
        return any(changes)

    def uninstall(self, profile_dir: Path) -> bool:
        """Undo `install`. Returns whether there was anything to undo."""
        if not self.is_installed(profile_dir):
            return False
        require_owner(profile_dir)
        record = self.record(profile_dir)
        config = _read_config(profile_dir, record)
        self._unlist(config, "enabled")
        self._unlist(config, "disabled")
        if record.created_config and not bytes(config):
            (profile_dir / CONFIG).unlink(missing_ok=True)
        elif (profile_dir / CONFIG).exists():
            write_if_changed(profile_dir / CONFIG, bytes(config))
        folder = self.folder(profile_dir)
        if folder.exists():
            shutil.rmtree(folder)
            with contextlib.suppress(OSError):
                folder.parent.rmdir()
        return True

    def record(self, profile_dir: Path) -> Record:
        """Read what `install` noted. The record is empty if that is lost."""
        try:
            return Record(**json.loads((self.folder(profile_dir) / _RECORD).read_bytes()))
        except (OSError, ValueError, TypeError):
            return Record()

    def _is_listed(self, profile_dir: Path, key: str) -> bool:
        if self.name.encode() not in (read_optional(profile_dir / CONFIG) or b""):
            return False
        return self.name in _read_config(profile_dir, Record()).items("plugins", key)

    def _unlist(self, config: ConfigText, key: str) -> None:
        while self.name in config.items("plugins", key):
            config.remove("plugins", key, self.name)


TAB = Plugin("hermes-eval", Path(__file__).parents[1] / "panel" / "plugin", "dashboard")
CHAT = Plugin(CHAT_PLUGIN, Path(__file__).with_name("chat_plugin"))


def write_if_changed(path: Path, data: bytes) -> bool:
    """Write a file unless it has these contents already, and say whether it was written. It keeps its mode."""
    if data == read_optional(path):
        return False
    mode = 0o600
    if path.exists():
        mode = path.stat().st_mode & 0o777
    private_dir(path.parent)
    write_atomic(path, data, mode)
    return True


def _read_config(profile_dir: Path, record: Record) -> ConfigText:
    return ConfigText(read_optional(profile_dir / CONFIG) or b"", str(profile_dir / CONFIG), record.emptied)
