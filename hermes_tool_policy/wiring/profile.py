"""What a profile's files say about the hook: our entries in Hermes' config and approvals, and our own record."""

import json
import os
import shlex
from pathlib import Path
from typing import Any

from ..common.errors import BadFile, Error
from ..common.hermes_config import parse_hermes_config
from ..engine.events import EVENTS
from ..engine.in_force import FOLDER, read_regular
from .config_text import ConfigText
from .loader import PLUGIN, loaded_package, plugin_dir

HOOK_PROGRAM = "hermes-tool-policy-hook"
HOOK_MODULE = "hermes_tool_policy.shell_hook"
CONFIG = "config.yaml"
ALLOWLIST = "shell-hooks-allowlist.json"
RECORD = f"{FOLDER}/install.json"


def owns(profile_dir: Path) -> bool:
    """Whether the private files that we write there could be read by the profile's Hermes."""
    return profile_dir.stat().st_uid == os.geteuid()


def require_owner(profile_dir: Path) -> None:
    """Refuse to write files that Hermes could not read, since it would carry on without them in silence."""
    if not owns(profile_dir):
        raise Error(f"{profile_dir} belongs to user {profile_dir.stat().st_uid}; run this command as that user")


def read_optional(path: Path) -> bytes | None:
    """A file's bytes; None if it does not exist."""
    try:
        return read_regular(str(path))
    except FileNotFoundError:
        return None


def setting(profile_dir: Path, section: str, key: str) -> Any:
    """The value of `section.key` in Hermes' config; None if it has none, or cannot be read."""
    try:
        values = parse_hermes_config(read_optional(profile_dir / CONFIG) or b"", CONFIG).get(section)
    except (Error, OSError):
        return None
    return values.get(key) if isinstance(values, dict) else None


def read_record(profile_dir: Path) -> dict[str, Any]:
    """What `install` or `uninstall` last noted; empty if that is lost."""
    try:
        record = json.loads(read_regular(str(profile_dir / RECORD)))
    except (OSError, ValueError):
        return {}
    return record if isinstance(record, dict) else {}


def read_allowlist(profile_dir: Path) -> dict[str, Any]:
    """Hermes' approvals of shell hooks."""
    path = profile_dir / ALLOWLIST
    try:
        allowlist = json.loads((read_optional(path) or b"").strip() or b"{}")
    except (ValueError, RecursionError) as error:
        raise BadFile(str(path), getattr(error, "lineno", None), "", "not valid JSON; repair or delete it") from None
    if not isinstance(allowlist, dict) or not isinstance(allowlist.setdefault("approvals", []), list):
        raise BadFile(str(path), None, "", 'expected {"approvals": [...]}; repair or delete it')
    return allowlist


def our_command(entry: Any) -> list[str]:
    """The words of the command in a hook entry or an approval; none unless it runs our shell hook."""
    try:
        words = shlex.split(os.path.expanduser(entry["command"]))
    except (KeyError, TypeError, ValueError):
        return []
    if words and (os.path.basename(words[0]) == HOOK_PROGRAM or words[-1] == HOOK_MODULE):
        return words
    return []


def accepts_all_hooks(settings: dict[str, Any]) -> bool:
    """Hermes takes true, and a few words in quotes, but not the number 1."""
    value = settings.get("hooks_auto_accept")
    if isinstance(value, str):
        return value.strip().lower() in ("1", "true", "yes", "on")
    return value is True


def inspect(profile_dir: Path) -> tuple[list[str], list[str]]:
    """The adapters that Hermes' config names, and what keeps them from firing."""
    try:
        config = ConfigText(read_optional(profile_dir / CONFIG) or b"", str(profile_dir / CONFIG), {})
        hooks = [(event, entry) for event in EVENTS for entry in config.items("hooks", event) if our_command(entry)]
        approvals = read_allowlist(profile_dir)["approvals"] if hooks else []
    except (Error, OSError) as error:
        return [], [f"cannot tell whether the hook is installed: {error}"]
    adapters, problems = [], []
    if PLUGIN in config.items("plugins", "enabled"):
        adapters.append("plugin")
        package = loaded_package(profile_dir)
        if PLUGIN in config.items("plugins", "disabled"):
            problems.append("the plugin is listed under plugins.disabled, which wins")
        if package is None:
            problems.append(f"the plugin is enabled, but {plugin_dir(profile_dir)} does not hold it")
        elif not os.path.isfile(package / "plugin.py"):
            problems.append(f"the plugin loads {package}, which is gone")
    if hooks:
        adapters.append("shell")
        approved = [(entry.get("event"), entry["command"]) for entry in approvals if our_command(entry)]
        if not any(event == "pre_tool_call" for event, _ in hooks):
            problems.append("the shell hook is not listed under hooks.pre_tool_call")
        skipped = [event for event, entry in hooks if (event, entry["command"]) not in approved]
        if skipped and not accepts_all_hooks(config.data):
            problems.append(f"the shell hook is not approved for {', '.join(skipped)}, so Hermes skips it")
        for program in {our_command(entry)[0] for _, entry in hooks}:
            if "/" in program and not os.access(program, os.X_OK):
                problems.append(f"the shell hook {program} cannot be run")
    if len(adapters) == 2:
        problems.append("both the plugin and the shell hook are installed, so every event is logged twice")
    again = "install --shell-hook" if adapters == ["shell"] else "install"
    return adapters, [f"{problem}; run `hermes-tool-policy {again}`" for problem in problems]
