"""Choose the model and SOUL under test from the flags and the profile, and write the trial's Hermes config."""

import io
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from hermes_tool_policy.common import yamlfile
from hermes_tool_policy.common.errors import BadFile, Error
from hermes_tool_policy.common.hermes_config import parse_hermes_config
from hermes_tool_policy.common.homes import DEFAULT_PROFILE, Home
from hermes_tool_policy.common.masking import secrets_in

from ..outbound.http import checked_url, shown
from ..store.run import mapping, mappings
from . import providers, secret_sources
from .credentials import read_config, read_dotenv
from .profile_copy import ProfileCopy
from .trace import Json

KEY_VARIABLE = "HERMES_EVAL_API_KEY"

# Nothing but the task may call the model, change the transcript or wait for a person.
PINNED: Json = {
    "security": {"tirith_enabled": False, "allow_lazy_installs": False},
    "model_catalog": {"enabled": False},
    "memory": {"nudge_interval": 0},
    "skills": {"creation_nudge_interval": 0},
    "auxiliary": {"title_generation": {"enabled": False}},
    "approvals": {"timeout": 1},
    "compression": {"enabled": False},
    "updates": {"check": False},
}
# The same, unless a profile that is copied says otherwise.
DEFAULTS: Json = {
    "tools": {"tool_search": {"enabled": "off"}},
    "agent": {"verify_on_stop": False},
    "approvals": {"mode": "manual"},
}
_TRIALS_OWN_VARIABLES = ("HOME", "HERMES_HOME", "PATH", "TMPDIR")
_SECRET_KEY = re.compile(r"(^api|key|token|secret|password|authorization)$", re.IGNORECASE)
_REFERENCE = re.compile(r"\$\{\s*(?:env:\s*)?([^}\s]+)\s*\}")  # ${NAME} or ${env:NAME}


@dataclass
class ModelSetup:
    """What every trial of a run is given. Keys are in `env` and `pools` alone; `config` refers to them."""

    model: str
    provider: str
    base_url: str | None
    config: Json
    env: dict[str, str] = field(repr=False)
    pools: dict[str, list[Json]] = field(repr=False)  # `credential_pool` of auth.json
    soul: str | None = None  # None: Hermes writes its default
    soul_source: str = "Hermes' default"
    profile: str | None = None  # None if none was read
    replaces_live_model: bool = False  # whether the profile has another model, or has it at another address

    @property
    def secrets(self) -> list[str]:
        pooled = [str(entry["access_token"]) for pool in self.pools.values() for entry in pool]
        keys = [value for name, value in self.env.items() if not re.search("URL|REGION|MODEL", name)]
        return list(dict.fromkeys([*keys, *pooled, *secrets_in(self.env), *secrets_in(self.config)]))

    def config_yaml(self) -> str:
        """Write the trial's config.yaml. JSON will not do: Hermes reads YAML 1.1, in which `1e-05` is text."""
        yaml, text = YAML(typ="safe", pure=True), io.StringIO()
        yaml.version, yaml.width = (1, 1), yamlfile.MAX_BYTES  # no folded lines
        yaml.allow_unicode = False  # unescaped, some characters count as line ends
        yaml.representer.sort_base_mapping_type_on_output = False
        yaml.dump(self.config, text)
        return text.getvalue()


@dataclass(frozen=True)
class JobModel:
    """How the model of a rehearsed job differs from the profile's. Hermes' own defaults then stay as in production."""

    provider: str | None = None
    base_url: str | None = None  # the job's own, so the provider's keys may go there
    takes_key: bool = True  # whether the key in KEY_VARIABLE is meant for this model


def resolve(
    home: Home,
    model: str | None,
    base_url: str | None,
    soul: Path | None,
    extra: Path | None,
    copy: ProfileCopy | None = None,
    hermes: str | None = None,
    job: JobModel | None = None,
) -> ModelSetup:
    """Choose the model, keys, config and SOUL of trials. With a model, an address and no `-p`, no profile is read."""
    base_url = base_url and checked_url(base_url, "--base-url")
    config: Json = {"model": {}}
    variables, auth, profile = dict(os.environ), {}, None
    if home.profile or not (model and base_url):
        if not (home.profile or (home.root / "config.yaml").is_file()):
            raise Error(f"no model: pass --model and --base-url, or -p PROFILE ({home.root} has no config.yaml)")
        profile, folder = home.one_profile()
        config = _model_settings(folder, job)
        variables |= read_dotenv(folder / ".env")
        if job and not job.takes_key:
            variables.pop(KEY_VARIABLE, None)
        if not variables.get(KEY_VARIABLE, "").strip() and (not base_url or _is_at(config["model"], base_url)):
            variables |= secret_sources.fetch(folder, variables, hermes)
        auth = providers.read_auth(folder, home.root)
        if not soul and (folder / "SOUL.md").is_file():
            soul = folder / "SOUL.md"
    settings = config["model"]
    name = model or settings.get("default")
    if not name:
        raise Error("no model: pass --model NAME, or set model.default in the profile's config.yaml")
    if base_url and not _is_at(settings, base_url):  # its keys stay behind
        settings = {"provider": "custom", "base_url": base_url, "api_key": "none", "context_length": 131072}
        config, auth = {"model": settings, "agent": config.get("agent", {})}, {}
        for variable in providers.variables_of(providers.named("custom"), "", variables):
            del variables[variable]
    if variables.get(KEY_VARIABLE, "").strip():
        settings["api_key"], auth = variables[KEY_VARIABLE].strip(), {}
    settings["default"] = str(name)
    address = _expand(str(settings.get("base_url") or ""), variables)
    _require_references(config, variables)
    provider, env, pools = _credentials(config, address, variables, auth)

    if copy:
        config = _merge(copy.settings, config)
        env |= {name: variables[name] for name in copy.variables if name in variables}
    if not job:
        config = _merge(DEFAULTS, config)
    config = _merge(_merge(config, PINNED), _extra(extra))
    config = _move_secrets(config, "", variables, env)
    if copy:
        env = copy.snapshot.relocate(env)
    setup = ModelSetup(_expand(str(name), variables), provider, None, config, env, pools, profile=profile)
    setup.replaces_live_model = _replaces_live_model(home, model, base_url)
    if address:
        setup.base_url = shown(address)
    if soul:
        setup.soul, setup.soul_source = yamlfile.decode(yamlfile.read(soul), str(soul)), str(soul.absolute())
        if copy:
            setup.soul = copy.snapshot.messaging.remove_from(setup.soul)
    return setup


def _require_references(config: Json, variables: dict[str, str]) -> None:
    """Raise Error if the model's key, name or address refers to a variable that is not set.

    Hermes would send the reference itself, and the provider's refusal would hide the cause.
    """
    named = [*mappings(config.get("custom_providers")), *mappings(list(mapping(config.get("providers")).values()))]
    if config["model"].get("api_key"):
        named = []
    for settings in [config["model"], *named]:
        for key in ("api_key", "base_url", "default"):
            for name in _REFERENCE.findall(str(settings.get(key))):
                if name not in variables:
                    raise Error(
                        f"the model's `{key}` refers to {name}, which is not set by the profile's .env, "
                        "its `secrets:` or the environment"
                    )


def _is_at(settings: Json, base_url: str) -> bool:
    return base_url.rstrip("/") == str(settings.get("base_url")).rstrip("/")


def _replaces_live_model(home: Home, model: str | None, base_url: str | None) -> bool:
    """Tell whether the flags name another model or address than the profile has."""
    try:
        live = _model_settings(home.profile_dir(home.profile or DEFAULT_PROFILE))["model"]
    except (Error, OSError):  # of a profile that this run does not use
        return True
    same = model in (None, live.get("default")) and (not base_url or _is_at(live, base_url))
    return bool(live.get("default")) and not same


def _credentials(
    config: Json, address: str, variables: dict[str, str], auth: Json
) -> tuple[str, dict[str, str], dict[str, list[Json]]]:
    """Find the provider's name, its variables and its pools of keys. Raises Error if it needs a sign-in."""
    settings = config["model"]
    if not settings.get("provider") and variables.get("HERMES_INFERENCE_PROVIDER"):
        settings["provider"] = variables["HERMES_INFERENCE_PROVIDER"]
    written = _expand(str(settings.get("provider") or "auto"), variables).strip().lower()
    own_names = [_provider_name(entry.get("name")) for entry in mappings(config.get("custom_providers"))]
    for key, entry in mapping(config.get("providers")).items():
        own_names += [_provider_name(key), _provider_name(entry.get("name"))]
    provider = providers.named(written)
    if written in own_names and written != provider.name:  # the profile's own provider wins over an alias
        provider = providers.Provider(written)
    if provider is providers.AUTO and not address:
        provider = providers.choose_automatically(variables, auth)
    env = providers.variables_of(provider, address, variables)
    pool_names = [provider.name, *(f"custom:{name}" for name in own_names)]
    pools = {name: providers.pooled_keys(auth, name) for name in pool_names if providers.pooled_keys(auth, name)}
    has_key = pools or settings.get("api_key") or env.keys() & provider.key_variables.split()
    signed_in = any(map(providers.is_sign_in, providers.pool_of(auth, provider.name)))
    if provider.signs_in or (signed_in and not has_key):
        raise Error(
            f"the provider {provider.name!r} signs in with a token that a trial could invalidate for the live profile: "
            f"pass --model and --base-url, with the key in {KEY_VARIABLE}"
        )
    return provider.name, env, pools


def _provider_name(written: object) -> str:
    return str(written).strip().lower().replace(" ", "-")


def _model_settings(folder: Path, job: JobModel | None = None) -> Json:
    """Read the parts of a profile's config that choose its model, its provider, its keys and its reasoning effort."""
    whole = read_config(folder)
    model = whole.get("model") or {}
    if not isinstance(model, dict):
        model = {"default": model}
    other_spellings = {
        "default": model.get("model") or model.get("name"),
        "provider": whole.get("provider"),
        "base_url": whole.get("base_url") or whole.get("api_base") or model.get("api_base"),
    }
    model |= {key: value for key, value in other_spellings.items() if value and not model.get(key)}
    if job and job.provider and _provider_name(job.provider) != _provider_name(model.get("provider")):
        model = {"default": model.get("default"), "provider": job.provider}
    if job and job.base_url:
        model["base_url"] = job.base_url
    config: Json = {"model": model}
    wanted = _provider_name(model.get("provider")).removeprefix("custom:")

    def is_used(entry: object, key: str = "") -> bool:
        if not isinstance(entry, dict):
            return False
        same_address = bool(entry.get("base_url")) and _is_at(model, str(entry["base_url"]))
        return same_address or (bool(model.get("provider")) and wanted in map(_provider_name, (key, entry.get("name"))))

    if isinstance(whole.get("providers"), dict):
        config["providers"] = {key: entry for key, entry in whole["providers"].items() if is_used(entry, key)}
    if isinstance(whole.get("custom_providers"), list):
        config["custom_providers"] = [entry for entry in whole["custom_providers"] if is_used(entry)]
    if whole.get("credential_pool_strategies"):
        config["credential_pool_strategies"] = whole["credential_pool_strategies"]
    if isinstance(whole.get("agent"), dict) and "reasoning_effort" in whole["agent"]:
        config["agent"] = {"reasoning_effort": whole["agent"]["reasoning_effort"]}
    return config


def _extra(path: Path | None) -> Json:
    """Read the settings in the file of --hermes-config."""
    settings = parse_hermes_config(yamlfile.read(path), str(path)) if path else {}
    for name in settings.keys() & {"model", "fallback_model", "fallback_providers"}:
        raise BadFile(str(path), None, name, "a trial's model is pinned: use --model, --base-url or -p")
    return settings


def _expand(text: str, variables: dict[str, str]) -> str:
    return _REFERENCE.sub(lambda found: variables.get(found[1], found[0]), text)


def _move_secrets(value: Any, key: str, variables: dict[str, str], env: dict[str, str]) -> Any:
    """Replace each key in the config with a reference, and add every variable that it refers to to `env`."""
    if isinstance(value, dict):
        return {name: _move_secrets(item, name, variables, env) for name, item in value.items()}
    if isinstance(value, list):
        return [_move_secrets(item, key, variables, env) for item in value]
    if not isinstance(value, str):
        return value
    names = [value] if key in ("key_env", "api_key_env") else _REFERENCE.findall(value)
    env.update({name: variables[name] for name in names if name in variables and name not in _TRIALS_OWN_VARIABLES})
    value = _REFERENCE.sub(lambda found: f"${{{found[1]}}}" if found[1] in env else found[0], value)  # as 0.19 reads it
    if names or not value or not _SECRET_KEY.search(key) or value.startswith(("http://", "https://")):
        return value
    name = f"INLINE_{sum(name.startswith('INLINE_') for name in env)}_API_KEY"
    env[name] = value
    return f"${{{name}}}"


def _merge(base: Json, over: Json) -> Json:
    both = {key for key in base.keys() & over.keys() if isinstance(base[key], dict) and isinstance(over[key], dict)}
    return base | over | {key: _merge(base[key], over[key]) for key in both}
