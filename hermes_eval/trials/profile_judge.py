"""Make the judge that config.yaml names: a model at a URL, or the model of a Hermes profile."""

import re

from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.homes import Home
from hermes_tool_policy.common.masking import remember_secrets

from ..config import JudgeSettings
from ..grading.judge import KEY_VARIABLE, Judge
from ..store.run import mapping, mappings
from . import model, providers
from .credentials import read_dotenv

# Where the providers that a profile names without a `base_url` take chat completions.
_ADDRESSES = {
    "openrouter": "https://openrouter.ai/api/v1",
    "openai-api": "https://api.openai.com/v1",
    "anthropic": "https://api.anthropic.com/v1",
    "gemini": "https://generativelanguage.googleapis.com/v1beta/openai",
    "deepseek": "https://api.deepseek.com/v1",
    "xai": "https://api.x.ai/v1",
    "zai": "https://api.z.ai/api/paas/v4",
    "nvidia": "https://integrate.api.nvidia.com/v1",
    "huggingface": "https://router.huggingface.co/v1",
    "lmstudio": "http://127.0.0.1:1234/v1",
}


def make_judge(home: Home, settings: JudgeSettings) -> Judge:
    """Make the judge. Raises Error if a profile does not say where its model is."""
    if settings.profile:
        url, name, key = _endpoint_of(home, settings.profile)
        judge = Judge(url, settings.model or name, key=key, json_schema=settings.json_schema)
    else:
        stored_key = read_dotenv(home.root / ".env").get(KEY_VARIABLE)  # a timer has no shell's variables
        judge = Judge(str(settings.url), str(settings.model), key=stored_key, json_schema=settings.json_schema)
    remember_secrets([judge.key])
    return judge


def _endpoint_of(home: Home, profile: str) -> tuple[str, str, str]:
    """Return the URL, the name and the key of a profile's model."""
    setup = model.resolve(Home(home.root, profile), None, None, None, None)
    own_providers = [*mappings(setup.config.get("custom_providers")), *mapping(setup.config.get("providers")).values()]
    sections = [setup.config["model"], *own_providers]
    urls = [setup.base_url, *(entry.get("base_url") or entry.get("api") or entry.get("url") for entry in own_providers)]
    urls += [value for name, value in setup.env.items() if name.endswith("_BASE_URL")]
    url = next(filter(None, urls), None) or _ADDRESSES.get(setup.provider)
    if not url:
        raise Error(f"the profile {profile!r} has no base_url for {setup.provider}: give `judge` a `url` and a `model`")
    if url.rstrip("/") in ("https://api.anthropic.com", "https://generativelanguage.googleapis.com/v1beta"):
        url = _ADDRESSES.get(setup.provider, url)
    keys = []
    for section in sections:
        written = str(section.get("api_key") or "")
        keys.append(re.sub(r"\$\{(\w+)\}", lambda found: setup.env.get(found[1], ""), written))
        keys.append(setup.env.get(section.get("key_env") or section.get("api_key_env") or "", ""))
    keys += [setup.env.get(name, "") for name in providers.named(setup.provider).key_variables.split()]
    keys += [value for name, value in setup.env.items() if name.endswith("_API_KEY")]
    keys += [str(entry["access_token"]) for pool in setup.pools.values() for entry in pool]
    return str(url), setup.model, next(filter(None, keys), "")
