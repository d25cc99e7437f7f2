"""Provider aliases and pooled keys."""

import json
import os

import pytest

from hermes_eval.trials import model, providers
from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.homes import Home

from .helpers import write

DOTENV = (
    "GLM_API_KEY=glm\nANTHROPIC_API_KEY=claude\nKIMI_API_KEY=kimi\nGH_TOKEN=gh\nHF_TOKEN=hf\nTELEGRAM_BOT_TOKEN=t\n"
)
SIGN_IN = {"auth_type": "oauth", "access_token": "access", "refresh_token": "refresh"}
ASK_HERMES = """
import json, sys
from hermes_cli.auth import PROVIDER_REGISTRY, resolve_provider
from providers import list_providers
aliases = [*sys.argv[1:], *(alias for one in list_providers() if one.name != "vertex" for alias in one.aliases)]
keys = {one.id: one.api_key_env_vars for one in PROVIDER_REGISTRY.values() if one.auth_type == "api_key"}
print(json.dumps([{alias: resolve_provider(alias) for alias in aliases}, keys]))
"""


@pytest.fixture
def empty_environment(monkeypatch):
    monkeypatch.setattr(os, "environ", {})


def resolve(root, provider, dotenv="", base_url=None):
    write(root, "profiles/docs/config.yaml", {"model": {"default": "m", "provider": provider}})
    write(root, "profiles/docs/.env", dotenv)
    return model.resolve(Home(root, "docs"), None, base_url, None, None)


def test_the_table_is_that_of_real_hermes(hermes):
    ours = {alias: provider.name for provider in providers.PROVIDERS for alias in provider.aliases.split()}
    aliases, keys = json.loads(hermes.execute(hermes.executable.with_name("python"), "-c", ASK_HERMES, *ours).stdout)
    assert aliases == ours
    with_keys = [(one.name, one.key_variables.split()) for one in providers.PROVIDERS if one.name in keys]
    assert with_keys == list(keys.items())


@pytest.mark.parametrize(
    ("written", "name", "key"),
    [
        ("GLM", "zai", "glm"),
        ("z.ai", "zai", "glm"),
        ("claude", "anthropic", "claude"),
        ("moonshot", "kimi-coding", "kimi"),
        ("github", "copilot", "gh"),
        ("hugging-face", "huggingface", "hf"),
        ("auto", "zai", "glm"),
    ],
)
def test_an_alias_brings_its_providers_key_and_no_other(tmp_path, empty_environment, written, name, key):
    setup = resolve(tmp_path, written, DOTENV)
    assert (setup.provider, list(setup.env.values())) == (name, [key])


def test_a_profiles_pool_wins_over_the_roots_and_no_sign_in_comes_along(tmp_path, empty_environment):
    write(
        tmp_path, "auth.json", {"credential_pool": {"zai": [{"access_token": "root"}], "xai": [{"access_token": "x"}]}}
    )
    assert resolve(tmp_path, "glm").pools == {"zai": [{"access_token": "root"}]}
    write(tmp_path, "profiles/docs/auth.json", {"credential_pool": {"zai": [SIGN_IN, {"access_token": "own"}]}})
    assert resolve(tmp_path, "glm").secrets == ["own"]
    assert resolve(tmp_path, "glm", base_url="http://127.0.0.1:9/v1").pools == {}


@pytest.mark.parametrize(
    ("provider", "auth", "message"),
    [
        ("codex", {}, "'openai-codex' signs in"),
        ("auto", {"active_provider": "nous"}, "'nous' signs in"),
        ("claude", {"credential_pool": {"anthropic": [SIGN_IN]}}, "'anthropic' signs in"),
        ("zai", "{", "auth.json:1: not valid JSON"),
    ],
)
def test_what_cannot_be_used_is_refused(tmp_path, empty_environment, provider, auth, message):
    write(tmp_path, "profiles/docs/auth.json", auth)
    with pytest.raises(Error, match=message):
        resolve(tmp_path, provider)
