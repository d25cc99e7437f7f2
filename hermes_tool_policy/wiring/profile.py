"""Read how a profile is connected to the policy: our entries in Hermes' config and approvals, and install.json."""

import json
import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from .. import logs
from ..common.errors import BadFile, Error
from ..common.hermes_config import parse_hermes_config
from ..common.homes import policy_command
from ..engine.events import EVENTS, TOOL_EVENT
from ..engine.in_force import FOLDER, MANIFEST, read_regular
from ..engine.journal import DECISIONS
from .config_text import ConfigText
from .loader import PLUGIN, is_up_to_date, loaded_package, plugin_dir

HOOK_PROGRAM = "hermes-tool-policy-hook"
HOOK_MODULE = "hermes_tool_policy.shell_hook"
CONFIG = "config.yaml"
ALLOWLIST = "shell-hooks-allowlist.json"
RECORD = f"{FOLDER}/install.json"

_CODEX_RUNTIME = "codex_app_server"


def owns(profile_dir: Path) -> bool:
    """Tell whether this user owns the profile. Only then can its Hermes read the private files that we write there."""
    return profile_dir.stat().st_uid == os.geteuid()


def require_owner(profile_dir: Path) -> None:
    """Refuse to write files that Hermes could not read, since it would carry on without them in silence."""
    if not owns(profile_dir):
        raise Error(f"{profile_dir} belongs to user {profile_dir.stat().st_uid}; run this command as that user")


def read_optional(path: Path) -> bytes | None:
    """Read a file's bytes, or return None if it does not exist."""
    try:
        return read_regular(str(path))
    except FileNotFoundError:
        return None


def setting(profile_dir: Path, section: str, key: str) -> Any:
    """Read `section.key` from Hermes' config. Return None if the key is missing or the config cannot be read."""
    try:
        values = parse_hermes_config(read_optional(profile_dir / CONFIG) or b"", CONFIG).get(section)
    except (Error, OSError):
        return None
    return values.get(key) if isinstance(values, dict) else None


def read_record(profile_dir: Path) -> dict[str, Any]:
    """Read install.json, in which `install` and `uninstall` note what they did. It reads as empty if it is lost."""
    try:
        record = json.loads(read_regular(str(profile_dir / RECORD)))
    except (OSError, ValueError):
        return {}
    return record if isinstance(record, dict) else {}


def may_have_policy(profile_dir: Path) -> bool:
    """Tell quickly, without parsing YAML, whether anything in a profile names the policy.

    The config counts too, because a clone of a profile has that and none of our files.
    """
    if os.path.isdir(profile_dir / FOLDER) or loaded_package(profile_dir):
        return True
    try:
        config = read_regular(str(profile_dir / CONFIG))
    except OSError:
        return False
    return any(name.encode() in config for name in (PLUGIN, HOOK_MODULE))


def read_allowlist(profile_dir: Path) -> dict[str, Any]:
    """Read the file in which Hermes keeps the approvals of shell hooks. Raises BadFile if it is damaged."""
    path = profile_dir / ALLOWLIST
    try:
        allowlist = json.loads((read_optional(path) or b"").strip() or b"{}")
    except (ValueError, RecursionError) as error:
        raise BadFile(str(path), getattr(error, "lineno", None), "", "not valid JSON; repair or delete it") from None
    if not isinstance(allowlist, dict) or not isinstance(allowlist.setdefault("approvals", []), list):
        raise BadFile(str(path), None, "", 'expected {"approvals": [...]}; repair or delete it')
    return allowlist


def our_command(entry: Any) -> list[str]:
    """Split the command of a hook entry or an approval into words. Return none unless it runs our shell hook."""
    try:
        words = shlex.split(os.path.expanduser(entry["command"]))
    except (KeyError, TypeError, ValueError):
        return []
    if words and (os.path.basename(words[0]) == HOOK_PROGRAM or words[-1] == HOOK_MODULE):
        return words
    return []


def accepts_all_hooks(settings: dict[str, Any]) -> bool:
    """Tell whether `hooks_auto_accept` is on. Hermes takes true, and a few words in quotes, but not the number 1."""
    value = settings.get("hooks_auto_accept")
    if isinstance(value, str):
        return value.strip().lower() in ("1", "true", "yes", "on")
    return value is True


class Trouble(NamedTuple):
    """One reason why a profile's policy is not in force."""

    cause: str  # a word that stays the same for as long as the trouble lasts
    what: str
    advice: str
    since: float | None = None  # in epoch seconds, if that is known

    def __str__(self) -> str:
        return f"{self.what}; {self.advice}"


class Wiring(NamedTuple):
    """How a profile is connected to the policy."""

    adapters: list[str]  # those that Hermes' config names: `plugin`, `shell`
    troubles: list[Trouble]  # what keeps them from seeing tool calls
    flaws: list[str]  # what is wrong although they do see them


def install_advice(profile_dir: Path, adapter: str) -> str:
    """Word the advice to install an adapter, `plugin` or `shell`, again."""
    command = policy_command(profile_dir, "install --shell-hook" if adapter == "shell" else "install")
    return f"run {command}, and restart a running gateway"


def inspect(profile_dir: Path) -> tuple[list[str], list[str]]:
    """Return the adapters that Hermes' config names, and a sentence for each thing that is wrong with them."""
    wiring = read_wiring(profile_dir)
    return wiring.adapters, [*map(str, wiring.troubles), *wiring.flaws]


def read_wiring(profile_dir: Path) -> Wiring:
    """Compare what was installed with what Hermes' files say now."""
    try:
        config = ConfigText(read_optional(profile_dir / CONFIG) or b"", str(profile_dir / CONFIG), {})
        hooks = [(event, entry) for event in EVENTS for entry in config.items("hooks", event) if our_command(entry)]
        approvals = read_allowlist(profile_dir)["approvals"] if hooks else []
    except (Error, OSError) as error:
        unreadable = Trouble("config", f"cannot tell whether the hook is installed: {error}", "repair that file")
        return Wiring([], [unreadable], [])
    wiring = Wiring([], [], [])
    if PLUGIN in config.items("plugins", "enabled"):
        wiring.adapters.append("plugin")
        wiring.troubles.extend(_plugin_troubles(profile_dir, config))
    if hooks:
        wiring.adapters.append("shell")
        _check_shell_hook(wiring, hooks, approvals, config, install_advice(profile_dir, "shell"))
    if len(wiring.adapters) == 2:
        twice = "both the plugin and the shell hook are installed, so every event is logged twice"
        wiring.flaws.append(f"{twice}; run {policy_command(profile_dir, 'install')}")
    if not wiring.adapters:
        wiring.troubles.extend(_removed_adapter(profile_dir, config))
    elif _uses_codex(config.data):
        what = "the profile uses the Codex runtime, whose shell and file tools pass no hook"
        wiring.troubles.append(Trouble("codex", what, f"take {_CODEX_RUNTIME} out of `model` in config.yaml"))
    return wiring


def _removed_adapter(profile_dir: Path, config: ConfigText) -> Iterator[Trouble]:
    """Yield a trouble if an adapter was installed, and has left the config in another way than by `uninstall`."""
    installed = read_record(profile_dir).get("adapter")
    leave = f"If that was meant, run {policy_command(profile_dir, 'uninstall')}"
    if installed == "shell":
        what = "the shell hook is no longer in config.yaml"
        yield Trouble("off", what, f"{install_advice(profile_dir, 'shell')}. {leave}")
    elif installed or loaded_package(profile_dir):
        what = "the plugin is no longer in plugins.enabled"
        if PLUGIN in config.items("plugins", "disabled"):
            what += ", but in plugins.disabled"
        yield Trouble("off", what, f"{install_advice(profile_dir, 'plugin')}. {leave}")


def _plugin_troubles(profile_dir: Path, config: ConfigText) -> Iterator[Trouble]:
    folder, package = plugin_dir(profile_dir), loaded_package(profile_dir)
    advice = install_advice(profile_dir, "plugin")
    if PLUGIN in config.items("plugins", "disabled"):
        yield Trouble("off", "the plugin is listed under plugins.disabled, which wins", advice)
    if package is None or not (os.path.isfile(folder / "plugin.yaml") and os.path.isfile(package / "plugin.py")):
        leave = f"If the profile needs no policy, run {policy_command(profile_dir, 'uninstall')}"
        yield Trouble("gone", f"the plugin is enabled, but {folder} does not hold it", f"{advice}. {leave}")


def rejected_manifest(profile_dir: Path) -> Iterator[Trouble]:
    """Yield a trouble if the hook called the manifest broken after its last edit. Ask only about a valid manifest.

    That happens when the manifest has a key that is newer than the code that Hermes has loaded.
    """
    manifest = profile_dir / FOLDER / MANIFEST
    decision = logs.last_line(profile_dir, DECISIONS, lambda line: bool(line.get("tool")))
    if not (decision and decision.get("manifest_broken") and manifest.exists()):
        return
    decided_at = logs.moment(decision) or 0
    if decided_at > max(manifest.stat().st_mtime, logs.moment(read_record(profile_dir)) or 0):
        what = "the plugin that Hermes has loaded cannot read the manifest, so an earlier manifest is in force"
        yield Trouble("rejected", what, install_advice(profile_dir, "plugin"), decided_at)


def outdated_note(profile_dir: Path, adapters: list[str]) -> str | None:
    """Say that the profile's plugin differs from this installation's, if it does. It goes on working meanwhile."""
    if "plugin" not in adapters or not loaded_package(profile_dir) or is_up_to_date(profile_dir):
        return None
    return f"the installed plugin is out of date; {install_advice(profile_dir, 'plugin')}"


def _check_shell_hook(
    wiring: Wiring, hooks: list[tuple[str, Any]], approvals: list[Any], config: ConfigText, advice: str
) -> None:
    """Add what is wrong with our entries under `hooks`, which are given with their events."""
    approved = [(entry.get("event"), entry["command"]) for entry in approvals if our_command(entry)]
    if not any(event == TOOL_EVENT for event, _ in hooks):
        what = f"the shell hook is not listed under hooks.{TOOL_EVENT}"
        wiring.troubles.append(Trouble("unlisted", what, advice))
    skipped = [event for event, entry in hooks if (event, entry["command"]) not in approved]
    if skipped and not accepts_all_hooks(config.data):
        what = f"the shell hook is not approved for {', '.join(skipped)}, so Hermes skips it"
        if TOOL_EVENT in skipped:
            wiring.troubles.append(Trouble("unapproved", what, advice))
        else:
            wiring.flaws.append(f"{what}; {advice}")
    programs = sorted({our_command(entry)[0] for _, entry in hooks})
    gone = [program for program in programs if "/" in program and not os.access(program, os.X_OK)]
    if gone:
        what = f"the shell hook {' and '.join(gone)} cannot be run, so tools run unchecked, even with `on_error: deny`"
        wiring.troubles.append(Trouble("unrunnable", what, advice))


def _uses_codex(settings: dict[str, Any]) -> bool:
    """Tell whether Hermes may hand turns to a Codex process. For most providers it ignores `openai_runtime`."""
    model = settings.get("model")
    if not isinstance(model, dict):
        return False
    api_mode, runtime, provider = (
        str(model.get(key) or "").strip().lower() for key in ("api_mode", "openai_runtime", "provider")
    )
    own_providers = settings.get("providers")  # they count after Hermes 0.19
    is_own = isinstance(own_providers, dict) and provider.removeprefix("custom:") in map(str.lower, own_providers)
    may_be_openai = provider in ("openai", "openai-codex", "auto", "")
    return api_mode == _CODEX_RUNTIME or (runtime == _CODEX_RUNTIME and (may_be_openai or is_own))
