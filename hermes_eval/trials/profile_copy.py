"""Copy a profile for trials, and note what is left out and what can reach outside the trial."""

import hashlib
import json
import os
import re
import shlex
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from hermes_tool_policy.common.hermes_config import parse_hermes_config
from hermes_tool_policy.common.masking import secrets_in
from hermes_tool_policy.engine import in_force
from hermes_tool_policy.engine.rules import Policy
from hermes_tool_policy.wiring import loader
from hermes_tool_policy.wiring import profile as wiring

from ..store.run import mapping, mappings, texts
from .credentials import MessagingCredentials, read_config, read_dotenv
from .folders import first_few
from .installation import paths_to_run
from .snapshot import TRIAL_HOME, Snapshot
from .trace import Json

MANIFEST = f"{in_force.FOLDER}/{in_force.MANIFEST}"
LAST_GOOD = f"{in_force.FOLDER}/{in_force.LAST_GOOD}"
EXTERNAL_SKILLS = "external-skills"
SERVER_START_S = 60  # Hermes waits 1.5 s for MCP servers, which in a fresh home have no cache to start from

# The sections of config.yaml that shape what the agent does. Any other may hold a credential or lead to live work.
_SECTIONS = """
    agent approvals code_execution command_allowlist context context_file_max_chars custom_toolsets delegation display
    file_read_max_chars mcp memory network openrouter personalities platform_hints plugins
    prefill_messages_file privacy prompt_caching provider_routing security skills timezone tool_loop_guardrails
    tool_output tools web
""".split()  # noqa: SIM905
_READ_ELSEWHERE = ["model", "providers", "custom_providers", "credential_pool_strategies", "mcp_servers", "hooks"]
_READ_ELSEWHERE += ["provider", "base_url", "terminal", "hooks_auto_accept", "mcp_discovery_timeout", "_config_version"]
_PROFILE_SCRIPT = re.compile(rf"(?:\.hermes|HERMES_HOME}}?|{TRIAL_HOME})/(scripts/[\w./-]*\w)")
_TERMINAL_KEYS = ("timeout", "persistent_shell")
_DROPPED_KEYS = {"memory": ("provider",), "delegation": ("model", "provider", "base_url", "api_key", "api_mode")}
_PARTS = {
    "skills": "skills",
    EXTERNAL_SKILLS: "skills",
    "memories": "memories",
    "plugins": "plugins",
    in_force.FOLDER: "policy",
}


@dataclass
class ProfileCopy:
    """What every trial is given besides its model, its SOUL and its task."""

    snapshot: Snapshot
    settings: Json = field(default_factory=dict)  # for config.yaml
    variables: list[str] = field(default_factory=list)  # the names of those that its plugins require
    toolsets: list[str] = field(default_factory=list)  # that a task needs to use it
    programs: list[Path] = field(default_factory=list)  # what the sandbox must show for its hooks and servers
    outside: list[str] = field(default_factory=list)  # what can reach outside the trial
    warnings: list[str] = field(default_factory=list)
    secrets: list[str] = field(default_factory=list, repr=False)  # the profile's, which a skill or memory may quote

    def hashes(self) -> dict[str, str]:
        """Hash each part of the copy with SHA-256. `scripts` are the files that hooks, servers and settings name."""
        parts: dict[str, Json] = {name: {} for name in (*_PARTS.values(), "scripts")}
        for name, file in self.snapshot.files.items():
            parts[_PARTS.get(name.partition("/")[0], "scripts")][name] = file.sha256
        parts |= {name: self.settings.get(name, {}) for name in ("mcp_servers", "hooks")}
        return {
            name: hashlib.sha256(json.dumps(part, sort_keys=True).encode()).hexdigest() for name, part in parts.items()
        }

    def to_json(self) -> Json:
        files = {name: file.sha256 for name, file in sorted(self.snapshot.files.items())}
        return {"files": files, "left_out": self.snapshot.left_out, "reaches_outside": self.outside}


def copy_profile(folder: Path, copy: ProfileCopy) -> None:
    """Fill `copy` from the profile in that directory, which is only read."""
    config, variables = read_config(folder), read_dotenv(folder / ".env")
    copy.secrets = secrets_in(variables) + secrets_in(config)
    copy.snapshot.messaging = MessagingCredentials({**os.environ, **variables}, config)
    for name in ("skills", "memories", "plugins"):
        for child in sorted((folder / name).glob("*")):
            if not child.name.startswith("."):  # Hermes' own caches, archives and counters
                copy.snapshot.add(child, f"{name}/{child.name}")
    copy.toolsets += ["skills", "memory"]
    _copy_settings(config, copy)
    _copy_named_files(folder, copy)
    _copy_policy(folder, copy)
    _copy_plugins(copy)
    _note_skill_variables(variables, copy)
    _copy_hooks(folder, config, copy)
    _copy_servers(folder, config, copy)
    _note_missing_scripts(folder, copy)
    copy.settings = copy.snapshot.relocate(copy.settings)
    for environment in sorted(copy.snapshot.environments):
        copy.programs += [environment, *paths_to_run(environment / "bin" / "python")]


def _copy_settings(config: Json, copy: ProfileCopy) -> None:
    """Take the behaviour settings, and the sections that are named after a plugin."""
    plugins = texts(mapping(config.get("plugins")).get("enabled"))
    dropped = []
    for name, section in config.items():
        if name in _READ_ELSEWHERE or section in (None, "", [], {}):
            continue
        if name not in (*_SECTIONS, *plugins) or copy.snapshot.messaging.used_by(section):
            dropped.append(name)
            continue
        if isinstance(section, dict):
            unwanted = _DROPPED_KEYS.get(name, ())
            dropped += [f"{name}.{key}" for key in unwanted if section.get(key)]
            section = {key: value for key, value in section.items() if key not in unwanted}
        copy.settings[name] = section
    terminal = mapping(config.get("terminal"))
    if terminal:
        copy.settings["terminal"] = {key: terminal[key] for key in _TERMINAL_KEYS if key in terminal}
    if dropped:
        copy.snapshot.left_out.append(f"the settings {', '.join(dropped)}")
    backend = terminal.get("backend") or "local"
    if backend != "local":
        copy.warnings.append(f"the profile runs commands with the backend {backend!r}; trials run them on this machine")
    if mapping(config.get("approvals")).get("mode") in (False, "off"):
        copy.outside.append("commands that Hermes flags as dangerous, since the profile has approvals.mode: off")


def _copy_named_files(folder: Path, copy: ProfileCopy) -> None:
    """Copy the skill folders and the prefill file that the settings name, and point the settings at the copies."""
    skills = mapping(copy.settings.get("skills"))
    listed = skills.get("external_dirs")
    written = [listed] if isinstance(listed, str) else texts(listed)
    if written:
        skills["external_dirs"] = []
    for number, source in enumerate([_expand(one, folder) for one in written if one.strip()], 1):
        if source.resolve() != (folder / "skills").resolve():
            copy.snapshot.add(source, f"{EXTERNAL_SKILLS}/{number}")
            skills["external_dirs"].append(f"{TRIAL_HOME}/{EXTERNAL_SKILLS}/{number}")
    for section in (copy.settings, mapping(copy.settings.get("agent"))):
        if section.get("prefill_messages_file"):
            copy.snapshot.add(_expand(str(section["prefill_messages_file"]), folder), "prefill.json")
            section["prefill_messages_file"] = f"{TRIAL_HOME}/prefill.json"


def _copy_policy(folder: Path, copy: ProfileCopy) -> None:
    """Copy the manifest that is in force, without the policy's logs and counters."""
    adapters, problems = wiring.inspect(folder)
    manifest = wiring.read_optional(folder / MANIFEST)
    if manifest is not None:
        copy.snapshot.put(MANIFEST, manifest)
        loaded = in_force.load(str(folder))
        if loaded.error:
            problems.append(f"the last good manifest counts, if there is one: {loaded.error}")
            copy.snapshot.put(LAST_GOOD, wiring.read_optional(folder / LAST_GOOD) or b"")
        if not adapters:
            problems.append("the profile has a manifest but no hook, so it is not in force")
        problems += untested_overrides(loaded.policy)
    copy.warnings += [f"tool policy: {problem}" for problem in problems]
    package = loader.loaded_package(folder)
    if package:  # it is loaded from where it is installed, which may be in the live home
        source = (loader.plugin_dir(folder) / "__init__.py").read_bytes()
        copy.snapshot.put(f"plugins/{loader.PLUGIN}/__init__.py", source, relocate=False)
        copy.programs.append(package)


def untested_overrides(policy: Policy) -> list[str]:
    """Warn of the manifest's overrides that do not apply to a chat, which a suite's trial is."""
    others = [override.describe() for override in policy.overrides if not override.fits("chat", None, None)]
    if not others:
        return []
    return [f"a trial is a chat, so the overrides for these do not apply: {first_few(others)}"]


def _copy_plugins(copy: ProfileCopy) -> None:
    """Name the plugins that will run, and note the variables that they require."""
    settings = mapping(copy.settings.get("plugins"))
    for name in texts(settings.get("enabled")):
        if name == loader.PLUGIN or name in texts(settings.get("disabled")):
            continue
        copy.outside.append(f"the plugin {name}")
        path = f"plugins/{name}/plugin.yaml"
        if path in copy.snapshot.files:
            required = parse_hermes_config(copy.snapshot.files[path].data, path).get("requires_env")
            names = [*texts(required), *(str(entry.get("name")) for entry in mappings(required))]
            copy.variables += [variable for variable in names if not copy.snapshot.messaging.used_by(variable)]


def _note_skill_variables(variables: dict[str, str], copy: ProfileCopy) -> None:
    """Name the variables of .env that a skill's front matter asks for. Without them Hermes calls it not set up."""
    asked = set()
    for name, file in copy.snapshot.files.items():
        if name.endswith("/SKILL.md"):
            front_matter = file.data.partition(b"\n---")[0].decode(errors="replace")
            if re.search("required_environment_variables|env_var", front_matter):
                asked.update(re.findall(r"\w+", front_matter))
    missing = sorted(asked.intersection(variables).difference(copy.variables))
    if missing:
        copy.warnings.append(f"skills ask for variables of .env that are not copied for them: {first_few(missing)}")


def _copy_hooks(folder: Path, config: Json, copy: ProfileCopy) -> None:
    """Take the shell hooks that the profile has approved, and approve them in the trial."""
    hooks: dict[str, list[Json]] = {}
    accepts_all = wiring.accepts_all_hooks(config)
    for event, entries in mapping(config.get("hooks")).items():
        for entry in mappings(entries):
            command = str(entry.get("command") or "").strip()
            words = _split(command)
            label = f"the {event} hook {' '.join(map(os.path.basename, words[:2]))}"
            approvals = mappings(wiring.read_allowlist(folder)["approvals"])
            approved = any((one.get("event"), one.get("command")) == (event, command) for one in approvals)
            if not (words and (approved or accepts_all)):
                copy.snapshot.left_out.append(f"{label} (the profile has not approved it)")
            elif copy.snapshot.messaging.used_by(command):
                copy.snapshot.left_out.append(f"{label} (it uses a messaging credential)")
            else:
                hooks.setdefault(event, []).append(entry | {"command": shlex.join(_bring(words, folder, copy))})
                if not wiring.our_command(entry):
                    copy.outside.append(label)
    if hooks:
        copy.settings |= {"hooks": hooks, "hooks_auto_accept": True}


def _copy_servers(folder: Path, config: Json, copy: ProfileCopy) -> None:
    """Take the MCP servers that are enabled and can start without the profile's sign-ins."""
    for name, server in mapping(config.get("mcp_servers")).items():
        if not isinstance(server, dict) or str(server.get("enabled")).lower() in ("false", "no", "off", "0"):
            continue
        if copy.snapshot.messaging.used_by(server):
            copy.snapshot.left_out.append(f"the MCP server {name} (it uses a messaging credential)")
            continue
        if str(server.get("auth")).lower() == "oauth":
            copy.snapshot.left_out.append(f"the MCP server {name} (a trial could use up its sign-in)")
            continue
        if server.get("url"):
            host = re.sub(r"^\w+://([^/]*@)?([^/?#]*).*", r"\2", str(server["url"]))
            copy.outside.append(f"the MCP server {name}, at {host}")
        else:
            arguments = server["args"] if isinstance(server.get("args"), list) else []
            command, *arguments = _bring([str(word) for word in (server.get("command"), *arguments)], folder, copy)
            server = server | {"command": command, "args": arguments}
            copy.outside.append(f"the MCP server {name}, which runs {os.path.basename(command)}")
        copy.settings.setdefault("mcp_servers", {})[name] = server
        copy.settings["mcp_discovery_timeout"] = SERVER_START_S
        copy.toolsets.append(name)


def _note_missing_scripts(folder: Path, copy: ProfileCopy) -> None:
    """Name the profile's scripts that a skill, memory or plugin refers to, and that no hook or server has brought."""
    named = set()
    for file in copy.snapshot.files.values():
        if b"/scripts/" in file.data:
            named.update(_PROFILE_SCRIPT.findall(file.data.decode(errors="replace")))
    for name in sorted(named - copy.snapshot.files.keys()):
        if os.path.isfile(folder / name):
            copy.snapshot.left_out.append(f"{name} (a copied file refers to it; give it as `home_files`)")


def _bring(words: list[str], folder: Path, copy: ProfileCopy) -> list[str]:
    """Make a command runnable in a trial, and return its words.

    What it names in the live home is copied, a file with its folder. Files elsewhere are shown read-only.
    """
    if "/" not in words[0] and shutil.which(words[0]):
        copy.programs += paths_to_run(Path(str(shutil.which(words[0]))))
    brought = []
    for word in words:
        for written in dict.fromkeys([word, *re.split(r"""[\s=;&|<>"']+""", word)]):
            if not written.startswith(("/", "~", "$")):
                continue
            path = _expand(written, folder)
            name = copy.snapshot.name_in_home(path)
            if not os.path.exists(path):
                continue
            if copy.snapshot.is_private(path.resolve()):
                copy.snapshot.left_out.append(f"{written} (a command names it, but it holds live work or credentials)")
                continue
            word = word.replace(written, str(path))  # `~` is another folder in a trial
            if name and not copy.snapshot.environment_of(path):
                copy.programs += paths_to_run(path)[1:]  # its interpreter
                if os.path.isfile(path) and len(name.parts) > 1:
                    path, name = path.parent, name.parent
                copy.snapshot.add(path, str(name))
            elif os.path.isfile(path):
                copy.programs += paths_to_run(path)
        brought.append(word)
    return brought


def _split(command: str) -> list[str]:
    try:
        return shlex.split(command)
    except ValueError:  # Hermes cannot run it either
        return []


def _expand(written: str, folder: Path) -> Path:
    """Resolve a path as the profile's Hermes would."""
    written = re.sub(r"\$\{?HERMES_HOME\b\}?", lambda _: str(folder), written.strip())
    return Path(os.path.normpath(folder / os.path.expanduser(os.path.expandvars(written))))
