"""Work out which provider a profile's settings name, and which keys Hermes would find for it."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from hermes_tool_policy.common import yamlfile
from hermes_tool_policy.common.errors import BadFile

from ..store.run import mapping, mappings
from .trace import Json


@dataclass(frozen=True)
class Provider:
    """One of Hermes' providers. The lists are of words with spaces between them."""

    name: str
    aliases: str = ""
    key_variables: str = ""
    signs_in: bool = False  # with a token that is used up when it is refreshed
    automatic: bool = True  # whether its key is enough for `provider: auto` to choose it


# In the order in which `auto` tries them. A test compares this table with real Hermes.
PROVIDERS = [
    Provider("openrouter", "or", "OPENROUTER_API_KEY OPENAI_API_KEY"),
    Provider("openai-api", "", "OPENAI_API_KEY"),
    Provider("lmstudio", "lm-studio lm_studio", "LM_API_KEY", automatic=False),
    Provider(
        "copilot",
        "github github-copilot github-models github-model",
        "COPILOT_GITHUB_TOKEN GH_TOKEN GITHUB_TOKEN",
        automatic=False,
    ),
    Provider("gemini", "google google-gemini google-ai-studio", "GOOGLE_API_KEY GEMINI_API_KEY"),
    Provider("zai", "glm z-ai z.ai zhipu", "GLM_API_KEY ZAI_API_KEY Z_AI_API_KEY"),
    Provider("kimi-coding", "kimi kimi-for-coding moonshot", "KIMI_API_KEY KIMI_CODING_API_KEY"),
    Provider("kimi-coding-cn", "kimi-cn moonshot-cn", "KIMI_CN_API_KEY"),
    Provider("stepfun", "step stepfun-coding-plan", "STEPFUN_API_KEY"),
    Provider("arcee", "arcee-ai arceeai", "ARCEEAI_API_KEY"),
    Provider("gmi", "gmi-cloud gmicloud", "GMI_API_KEY"),
    Provider("minimax", "mini-max", "MINIMAX_API_KEY"),
    Provider(
        "anthropic", "claude claude-code claude-oauth", "ANTHROPIC_API_KEY ANTHROPIC_TOKEN CLAUDE_CODE_OAUTH_TOKEN"
    ),
    Provider("alibaba", "dashscope alibaba-cloud qwen-dashscope", "DASHSCOPE_API_KEY"),
    Provider(
        "alibaba-coding-plan",
        "alibaba_coding alibaba-coding alibaba_coding_plan dashscope-coding",
        "ALIBABA_CODING_PLAN_API_KEY DASHSCOPE_API_KEY",
    ),
    Provider("minimax-cn", "minimax-china minimax_cn", "MINIMAX_CN_API_KEY"),
    Provider("deepseek", "deepseek-chat", "DEEPSEEK_API_KEY"),
    Provider("xai", "x-ai x.ai grok", "XAI_API_KEY"),
    Provider("nvidia", "nvidia-nim", "NVIDIA_API_KEY"),
    Provider("opencode-zen", "opencode opencode_zen zen", "OPENCODE_ZEN_API_KEY"),
    Provider("opencode-go", "go opencode_go opencode-go-sub", "OPENCODE_GO_API_KEY"),
    Provider("kilocode", "kilo kilo-code kilo-gateway", "KILOCODE_API_KEY"),
    Provider("huggingface", "hf hugging-face huggingface-hub", "HF_TOKEN"),
    Provider("xiaomi", "mimo xiaomi-mimo", "XIAOMI_API_KEY"),
    Provider("tencent-tokenhub", "tencent tokenhub tencent-cloud tencentmaas", "TOKENHUB_API_KEY"),
    Provider("ollama-cloud", "ollama_cloud", "OLLAMA_API_KEY"),
    Provider("azure-foundry", "azure azure-ai azure-ai-foundry", "AZURE_FOUNDRY_API_KEY"),
    Provider("deepinfra", "deep-infra deepinfra-ai", "DEEPINFRA_API_KEY"),
    Provider("fireworks", "fireworks-ai fw", "FIREWORKS_API_KEY"),
    Provider("novita", "novita-ai novitaai", "NOVITA_API_KEY"),
    Provider("upstage", "solar", "UPSTAGE_API_KEY"),
    Provider("bedrock", "aws aws-bedrock amazon amazon-bedrock", "AWS_ACCESS_KEY_ID", automatic=False),
    Provider("custom", "ollama local vllm llamacpp llama.cpp llama-cpp"),
    Provider("nous", "nous-portal nousresearch", signs_in=True),
    Provider("openai-codex", "codex openai_codex", signs_in=True),
    Provider("xai-oauth", "x-ai-oauth grok-oauth xai-grok-oauth", signs_in=True),
    Provider("qwen-oauth", "qwen qwen-portal qwen-cli", signs_in=True),
    Provider("minimax-oauth", "minimax-portal minimax-global minimax_oauth minimax-oauth-io", signs_in=True),
    Provider("copilot-acp", "github-copilot-acp copilot-acp-agent", signs_in=True),
]
AUTO = Provider("auto", key_variables=PROVIDERS[0].key_variables)


def named(name: str) -> Provider:
    """Look up a provider by its name or alias. A provider that the table lacks gets nothing but its name."""
    for provider in [AUTO, *PROVIDERS]:
        if name == provider.name or name in provider.aliases.split():
            return provider
    return Provider(name)


def choose_automatically(variables: Mapping[str, str], auth: Json) -> Provider:
    """Choose the provider as Hermes' `auto` does: the first with a key, else the one that is signed in."""
    if pooled_keys(auth, "openrouter"):
        return named("openrouter")
    for provider in PROVIDERS:
        if provider.automatic and any(variables.get(name, "").strip() for name in provider.key_variables.split()):
            return provider
    return named(str(auth.get("active_provider") or "auto"))


def variables_of(provider: Provider, base_url: str, variables: Mapping[str, str]) -> dict[str, str]:
    """Pick the variables with this provider's keys and addresses. Any other key would switch on further tools."""
    vendor = (urlsplit(base_url).hostname or "").split(".")[-2:-1]  # api.deepseek.com: DEEPSEEK_API_KEY
    stems = [re.sub("_(API_KEY|TOKEN|ACCESS_KEY_ID)$", "", name) for name in provider.key_variables.split()]
    prefixes = [re.split("[-:]", provider.name)[0], *stems, *vendor]
    pattern = re.compile(rf"({'|'.join(map(re.escape, prefixes)).upper()})_(\w+_)?(KEY|KEY_ID|TOKEN|BASE_URL|REGION)")
    return {name: value for name, value in variables.items() if value and pattern.fullmatch(name)}


def read_auth(profile_dir: Path, root: Path) -> Json:
    """Read a profile's auth.json. For a provider that has no pool there, take the root home's pool."""
    own = _read_json(profile_dir / "auth.json")
    pools = {name: pool for name, pool in mapping(own.get("credential_pool")).items() if pool}
    return own | {"credential_pool": mapping(_read_json(root / "auth.json").get("credential_pool")) | pools}


def pool_of(auth: Json, name: str) -> list[Json]:
    """List the entries of a pool of keys. Its name is that of a provider, or `custom:NAME`."""
    return mappings(mapping(auth.get("credential_pool")).get(name))


def pooled_keys(auth: Json, name: str) -> list[Json]:
    """List the entries of a pool that hold an API key."""
    return [entry for entry in pool_of(auth, name) if entry.get("access_token") and not is_sign_in(entry)]


def is_sign_in(entry: Json) -> bool:
    return bool(entry.get("refresh_token")) or entry.get("auth_type") == "oauth"


def _read_json(path: Path) -> Json:
    if not path.is_file():
        return {}
    try:
        return mapping(json.loads(yamlfile.decode(path.read_bytes(), str(path)).strip() or "{}"))
    except (ValueError, RecursionError) as error:
        raise BadFile(str(path), getattr(error, "lineno", None), "", "not valid JSON") from None
