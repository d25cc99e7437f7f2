"""The model and SOUL under test, from flags or read from a profile, and the Hermes config that pins them."""

import io
import json
import logging
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from dotenv import dotenv_values
from ruamel.yaml import YAML

from hermes_tool_policy.common import yamlfile
from hermes_tool_policy.common.errors import BadFile, Error
from hermes_tool_policy.common.hermes_config import parse_hermes_config
from hermes_tool_policy.common.homes import Home

from ...outbound.http import checked_url, shown
from ..trace import Json

KEY_VARIABLE = "HERMES_EVAL_API_KEY"

# Nothing but the task may call the model, change the transcript or wait for a person.
PINNED: Json = {
    "security": {"tirith_enabled": False, "allow_lazy_installs": False},
    "model_catalog": {"enabled": False},
    "tools": {"tool_search": {"enabled": "off"}},
    "memory": {"nudge_interval": 0},
    "skills": {"creation_nudge_interval": 0},
    "auxiliary": {"title_generation": {"enabled": False}},
    "agent": {"verify_on_stop": False},
    "approvals": {"mode": "manual", "timeout": 1},
    "compression": {"enabled": False},
    "updates": {"check": False},
}
# A provider's variables start with the first word of its name, or with one of these.
_OTHER_PREFIXES = {
    "auto": ["OPENROUTER", "OPENAI"],
    "openrouter": ["OPENAI"],
    "anthropic": ["CLAUDE_CODE"],
    "gemini": ["GOOGLE"],
    "zai": ["GLM", "Z_AI"],
    "alibaba": ["DASHSCOPE"],
    "huggingface": ["HF"],
    "lmstudio": ["LM"],
    "arcee": ["ARCEEAI"],
    "tencent": ["TOKENHUB"],
    "bedrock": ["AWS"],
}
_SIGN_IN = {"nous", "openai-codex", "xai-oauth", "qwen-oauth", "minimax-oauth", "copilot-acp"}
_SECRET_KEY = re.compile(r"(^api|key|token|secret|password|authorization)$", re.IGNORECASE)
_REFERENCE = re.compile(r"\$\{([^}]+)\}")


@dataclass
class ModelSetup:
    """What every trial of a run is given. Keys are in `env` alone; `config` refers to them."""

    model: str
    provider: str
    base_url: str | None
    config: Json
    env: dict[str, str] = field(repr=False)
    soul: str | None = None  # None: Hermes writes its default
    soul_source: str = "Hermes' default"

    @property
    def secrets(self) -> list[str]:
        return [value for name, value in self.env.items() if not re.search("URL|REGION|MODEL", name)]

    def config_yaml(self) -> str:
        """The trial's config.yaml. Hermes reads YAML 1.1, in which JSON's `1e-05` would be text."""
        yaml, text = YAML(typ="safe", pure=True), io.StringIO()
        yaml.version, yaml.width = (1, 1), yamlfile.MAX_BYTES  # no folded lines
        yaml.allow_unicode = False  # unescaped, some characters count as line ends
        yaml.representer.sort_base_mapping_type_on_output = False
        yaml.dump(self.config, text)
        return text.getvalue()


def resolve(home: Home, model: str | None, base_url: str | None, soul: Path | None, extra: Path | None) -> ModelSetup:
    """The set-up from the flags and the profile. Given a model and an address, and no `-p`, it reads no profile."""
    base_url = base_url and checked_url(base_url, "--base-url")
    config: Json = {"model": {}}
    variables = dict(os.environ)
    if home.profile or not (model and base_url):
        if not (home.profile or (home.root / "config.yaml").is_file()):
            raise Error(f"no model: pass --model and --base-url, or -p PROFILE ({home.root} has no config.yaml)")
        folder = home.one_profile()[1]
        config = _model_settings(folder / "config.yaml")
        variables |= read_dotenv(folder / ".env")
        if not soul and (folder / "SOUL.md").is_file():
            soul = folder / "SOUL.md"
    settings = config["model"]
    name = model or settings.get("default") or settings.get("model")
    if not name:
        raise Error("no model: pass --model NAME, or set model.default in the profile's config.yaml")
    if base_url and base_url.rstrip("/") != str(settings.get("base_url")).rstrip("/"):  # its keys stay behind
        settings = {"provider": "custom", "base_url": base_url, "api_key": "none", "context_length": 131072}
        config = {"model": settings, "agent": config.get("agent", {})}
        variables = {key: value for key, value in variables.items() if not _is_provider_variable(key, ["CUSTOM"])}
    if variables.get(KEY_VARIABLE, "").strip():
        settings["api_key"] = variables[KEY_VARIABLE].strip()
    settings["default"] = str(name)
    provider = str(settings.get("provider") or "auto").strip().lower()
    if provider in _SIGN_IN:
        raise Error(
            f"the provider {provider!r} signs in with a token that a trial could invalidate for the live profile: "
            f"pass --model and --base-url, with the key in {KEY_VARIABLE}"
        )
    address = str(settings.get("base_url") or "")
    env = _provider_variables(provider, address, variables)
    config = _move_secrets(_merge(_merge(PINNED, config), _extra(extra)), "", variables, env)
    setup = ModelSetup(_expand(str(name), variables), provider, None, config, env)
    if address:
        setup.base_url = shown(_expand(address, variables))
    if soul:
        setup.soul, setup.soul_source = yamlfile.decode(yamlfile.read(soul), str(soul)), str(soul.absolute())
    return setup


def _model_settings(path: Path) -> Json:
    """The model section, the one named provider that it uses and the reasoning effort."""
    whole = parse_hermes_config(yamlfile.read(path), str(path)) if path.exists() else {}
    model = whole.get("model") or {}
    config: Json = {"model": model if isinstance(model, dict) else {"default": model}}
    wanted = str(config["model"].get("provider")).lower().removeprefix("custom:")

    def is_used(entry: object, key: str = "") -> bool:
        if not isinstance(entry, dict):
            return False
        same_address = entry.get("base_url", "") == config["model"].get("base_url")
        return same_address or wanted in (key.lower(), str(entry.get("name")).lower().replace(" ", "-"))

    if isinstance(whole.get("providers"), dict):
        config["providers"] = {key: entry for key, entry in whole["providers"].items() if is_used(entry, key)}
    if isinstance(whole.get("custom_providers"), list):
        config["custom_providers"] = [entry for entry in whole["custom_providers"] if is_used(entry)]
    if isinstance(whole.get("agent"), dict) and "reasoning_effort" in whole["agent"]:
        config["agent"] = {"reasoning_effort": whole["agent"]["reasoning_effort"]}
    return config


def _extra(path: Path | None) -> Json:
    """The settings in the file of --hermes-config."""
    settings = parse_hermes_config(yamlfile.read(path), str(path)) if path else {}
    for name in settings.keys() & {"model", "fallback_model", "fallback_providers"}:
        raise BadFile(str(path), None, name, "a trial's model is pinned: use --model, --base-url or -p")
    return settings


def read_dotenv(path: Path) -> dict[str, str]:
    """The variables of a .env file as Hermes loads them, with `${VAR}` expanded and only ASCII left in a key."""
    if not path.is_file():
        return {}
    with path.open("rb") as file:
        text = io.TextIOWrapper(file, encoding=json.detect_encoding(file.peek(4)), errors="replace").read()
    logging.getLogger("dotenv").setLevel(logging.ERROR)  # --standalone is silent, also about a line that is skipped
    variables = {}
    for name, value in dotenv_values(stream=io.StringIO(text.replace("\0", ""))).items():
        if value is not None:
            is_key = name.endswith(("_KEY", "_TOKEN", "_SECRET"))
            variables[name] = value.encode("ascii", "ignore").decode() if is_key else value
    return variables


def _is_provider_variable(name: str, prefixes: list[str]) -> bool:
    ending = r"(KEY|KEY_ID|TOKEN|BASE_URL|REGION)"
    return any(re.fullmatch(rf"{re.escape(prefix)}_(\w+_)?{ending}", name) for prefix in prefixes)


def _provider_variables(provider: str, base_url: str, variables: dict[str, str]) -> dict[str, str]:
    """The keys of this provider and of no other service: each key would switch on further tools."""
    word = re.split(r"[-:]", provider)[0]
    vendor = (urlsplit(base_url).hostname or "").split(".")[-2:-1]  # api.deepseek.com: DEEPSEEK_API_KEY
    prefixes = [word.upper(), *_OTHER_PREFIXES.get(word, []), *(label.upper() for label in vendor)]
    return {name: value for name, value in variables.items() if value and _is_provider_variable(name, prefixes)}


def _expand(text: str, variables: dict[str, str]) -> str:
    return _REFERENCE.sub(lambda found: variables.get(found[1], found[0]), text)


def _move_secrets(value: Any, key: str, variables: dict[str, str], env: dict[str, str]) -> Any:
    """The config with a reference for each key that it spelt out. `env` gains all that it refers to."""
    if isinstance(value, dict):
        return {name: _move_secrets(item, name, variables, env) for name, item in value.items()}
    if isinstance(value, list):
        return [_move_secrets(item, key, variables, env) for item in value]
    if not isinstance(value, str):
        return value
    names = [value] if key in ("key_env", "api_key_env") else _REFERENCE.findall(value)
    env.update({name: variables[name] for name in names if name in variables})
    if names or not value or not _SECRET_KEY.search(key) or value.startswith(("http://", "https://")):
        return value
    name = f"INLINE_{sum(name.startswith('INLINE_') for name in env)}_API_KEY"
    env[name] = value
    return f"${{{name}}}"


def _merge(base: Json, over: Json) -> Json:
    both = {key for key in base.keys() & over.keys() if isinstance(base[key], dict) and isinstance(over[key], dict)}
    return base | over | {key: _merge(base[key], over[key]) for key in both}
