"""Written by `hermes-tool-policy install`. Loads that one package by its path, and leaves sys.path alone.

If the package cannot be loaded, no call can be checked, and the manifest's `on_error` decides each. This file
must then do without the package, so it reads those few keys itself.
"""

import fnmatch
import importlib
import importlib.util
import json
import logging
import os
import re
import shlex
import sys
from pathlib import Path
from typing import Any

PACKAGE = '/opt/venv/hermes_tool_policy'

KEYS = {"mode", "on_error", "defaults", "tools", "limits", "log", "overrides", "tests"}
MESSAGE = (
    "[tool-policy] Rule on_error denies this call. It could not be checked: the policy cannot be loaded, and the"
    " operator must run `hermes-tool-policy install` again for this profile. Do not retry it or work around it: say"
    " that it failed."
)


def register(ctx: Any) -> None:
    """Hermes calls this when it loads the plugin."""
    name = __name__ + "_package"
    try:
        if name not in sys.modules:
            spec: Any = importlib.util.spec_from_file_location(name, PACKAGE + "/__init__.py")
            package = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(package)
            sys.modules[name] = package
        importlib.import_module(name + ".plugin").register(ctx)
    except Exception as error:
        command = shlex.join(["hermes-tool-policy", "install", "--home", str(_home())])
        logging.getLogger(__name__).warning("tool-policy is not in force: %r. Run `%s` again.", error, command)
        ctx.register_hook("pre_tool_call", on_error)


def on_error(tool_name: str = "", session_id: str = "", **_: Any) -> dict[str, str] | None:
    """Block a call if the manifest, as it is now, has `on_error: deny` and enforces on this tool in this run."""
    try:
        home = _home()
        manifest = _manifest(home / "tool-policy")
        layers = [manifest, _override(manifest, home, session_id or "")]
        if _setting(layers, "on_error") == "deny" and _is_enforced(layers, tool_name):
            return {"action": "block", "message": MESSAGE}
    except Exception:  # later releases of Hermes block the tool if a callback raises
        logging.getLogger(__name__).exception("tool-policy cannot tell what on_error is")
    return None


def _home() -> Path:
    """The profile of this call: one gateway can serve several."""
    try:
        return Path(sys.modules["hermes_constants"].get_hermes_home())
    except Exception:
        return Path(__file__).parents[2]


def _manifest(folder: Path) -> dict[str, Any]:
    """The manifest; if it is broken, the last good one, or else what its lines plainly say."""
    path = folder / "policy.yaml"
    if not os.path.lexists(path):
        return {}
    source = b""
    try:
        if path.is_file():
            source = path.read_bytes()
        return _parse(source)
    except Exception:
        pass
    try:
        saved = json.loads((folder / "last-good.json").read_bytes())
        return dict(saved.get("manifest") or saved["policy"] | {"tools": {}})  # the first format has `policy`
    except Exception:
        text = source.decode(json.detect_encoding(source), "replace").lower()
        return dict(re.findall(r"""^["']?(mode|on_error)["']?\s*:\s*["']?(\w+)""", text, re.MULTILINE))


def _parse(source: bytes) -> dict[str, Any]:
    """Raises for a manifest with a mistake in the keys that matter here."""
    from ruamel.yaml import YAML

    manifest = dict(YAML(typ="safe", pure=True).load(source.decode(json.detect_encoding(source))))
    if manifest.keys() - KEYS:
        raise ValueError("unknown key")
    for layer in [manifest, *_listed(manifest.get("overrides"))]:
        if _setting([layer], "mode") not in ("", "describe", "observe", "enforce"):
            raise ValueError("unknown mode")
        if _setting([layer], "on_error") not in ("", "allow", "deny"):
            raise ValueError("unknown on_error")
        if not isinstance(layer.get("tools") or {}, dict) or not (layer is manifest or layer["when"].keys()):
            raise ValueError("not a mapping")
    return manifest


def _override(manifest: dict[str, Any], home: Path, session: str) -> dict[str, Any]:
    """The first override that fits a session's run; empty if none does."""
    kind = "kanban" if os.environ.get("HERMES_KANBAN_TASK") else "chat"
    names: set[str] = set()
    if session.startswith("cron_"):
        kind, names = "cron", _job_names(home, session.removeprefix("cron_").rsplit("_", 2)[0])
    for override in _listed(manifest.get("overrides")):
        kinds, jobs = (set(map(_word, _listed(override["when"].get(key)))) for key in ("kind", "job"))
        if (not kinds or kind in kinds) and (not jobs or jobs & names):
            return dict(override)
    return {}


def _job_names(home: Path, job_id: str) -> set[str]:
    """A cron job's id and, if it can be read, its name."""
    try:
        jobs = json.loads((home / "cron" / "jobs.json").read_bytes())["jobs"]
        return {_word(job_id), *(_word(job["name"]) for job in jobs if job["id"] == job_id)}
    except Exception:
        return {_word(job_id)}


def _is_enforced(layers: list[dict[str, Any]], tool: str) -> bool:
    """Whether the tool's own entry, or else a glob that fits it, or else the manifest is in enforce mode."""
    mode = _setting(layers, "mode")
    tools = [layer.get("tools") or {} for layer in layers]
    keys = {key for entries in tools for key in entries if fnmatch.fnmatchcase(tool, str(key))}
    if tool in keys:
        keys = {tool}
    modes = {_setting([entries.get(key) for entries in tools], "mode") or mode for key in keys}
    return "enforce" in (modes or {mode})


def _setting(layers: list[Any], key: str) -> str:
    """A key's value in the last mapping that has it; empty if none has."""
    values = [layer[key] for layer in layers if isinstance(layer, dict) and key in layer]
    return _word(values[-1]) if values else ""


def _listed(value: Any) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def _word(value: Any) -> str:
    return str(value).strip().casefold()
