"""Limits and overrides inside real Hermes."""

import json
import shutil

import pytest

from hermes_tool_policy.logs import read_decisions, read_metrics
from hermes_tool_policy.wiring.loader import PACKAGE
from tests.support.programs import run, until
from tests.support.scripted_model import Call, Reply, use

from .test_in_hermes import DONE, denied, policy, results, set_up, write
from .test_released import RELEASED

FOUR = "mode: enforce\nlimits: {api_calls: 4}"
STOPPED = "This run was stopped because it reached limits.api_calls"


def busy(hermes, steps=7):
    """Replies that write one file each, and then an answer."""
    return [*(use(write(hermes.cwd / f"{step}.txt")) for step in range(steps)), DONE]


def records(home):
    printed = run("score-run", home / "logs" / "agent.log").stdout
    return [json.loads(line) for line in printed.splitlines()]


def test_four_requests_go_out_in_chat_cron_and_kanban_with_the_released_loader(hermes):
    set_up(hermes, "plugin", FOUR)
    shutil.copytree(RELEASED / "plugin" / "plugins", hermes.home / "plugins", dirs_exist_ok=True)
    loader = hermes.home / "plugins" / "tool-policy" / "__init__.py"
    loader.write_text(loader.read_text().replace("/opt/venv/hermes_tool_policy", str(PACKAGE)))
    card = hermes.card("brief", "default")
    hermes.model.script("chat", *busy(hermes))
    hermes.model.script("cron", *busy(hermes))
    hermes.model.script("worker", *busy(hermes), match=card)

    assert STOPPED in hermes.chat("[[chat]] go")
    hermes.fire(hermes.cron_job("nightly", "[[cron]] go"))
    hermes.command("kanban", "dispatch")
    until(lambda: hermes.log().count("Turn ended") == 3)

    sent = [entry.script for entry in hermes.model.ledger if entry.offered_tools]
    assert sent == ["chat"] * 4 + ["cron"] * 4 + ["worker"] * 4
    (delivered,) = hermes.home.glob("cron/output/*/*.md")
    assert STOPPED in delivered.read_text()
    shown = hermes.command("kanban", "show", card, "--json")
    assert '"status": "blocked"' in shown and STOPPED in shown
    assert [line["kind"] for line in read_decisions(hermes.home)] == ["chat"] * 4 + ["cron"] * 4 + ["kanban"] * 5
    assert json.loads(policy(hermes, "status", "--json").stdout)["limits"][0]["held"] == "stop"
    scored = [("over_limit" in record["failed_reasons"], record["api_calls"]) for record in records(hermes.home)]
    assert scored == [(True, 4)] * 3


def test_observe_mode_changes_nothing_but_counts_toward_the_day(hermes):
    limits = "limits: {api_calls: 4, tool_calls: 5, tokens: 100, tokens_per_day: 100}"
    set_up(hermes, "plugin", f"mode: observe\n{limits}")
    hermes.model.script("free", *busy(hermes))
    assert "Done." in hermes.chat("[[free]] go")
    assert len(hermes.model.served("free")) == 8 and len(list(hermes.cwd.glob("*.txt"))) == 7
    assert [record["failed"] for record in records(hermes.home)] == [False]
    assert list(read_decisions(hermes.home))[-1]["rule"].startswith("limits.")

    used = sum(entry.prompt_tokens + entry.completion_tokens for entry in hermes.model.served("free"))
    set_up(hermes, "plugin", f"mode: enforce\nlimits: {{tokens_per_day: {used}}}")
    hermes.model.script("late", DONE)
    assert f"today: {used}," in hermes.chat("[[late]] go") and not hermes.model.served("late")


@pytest.mark.parametrize("adapter", ["plugin", "shell"])
def test_a_jobs_subagent_has_its_override_and_shares_its_counts(hermes, adapter):
    override = "{when: {job: nightly}, tools: {write_file: {max_calls: 2}}}"
    set_up(hermes, adapter, f"mode: enforce\noverrides: [{override}]")
    delegate = use(Call("delegate_task", {"goal": "[[child]] write"}))
    hermes.model.script("parent", use(write(hermes.cwd / "a.txt")), delegate, Reply("Done.", after={"child": 3}))
    hermes.model.script("child", *busy(hermes, 2))
    hermes.fire(hermes.cron_job("nightly", "[[parent]] go"))
    assert [denied(result) for result in results(hermes, "child")] == [False, True]


def test_a_subagents_requests_stop_its_parent(hermes):
    set_up(hermes, "plugin", FOUR)
    hermes.model.script("parent", use(Call("delegate_task", {"goal": "[[child]] write"})), *busy(hermes))
    hermes.model.script("child", *busy(hermes))
    hermes.fire(hermes.cron_job("nightly", "[[parent]] go"))
    assert hermes.model.served("child") and len(hermes.model.served("parent") + hermes.model.served("child")) == 4
    assert "over_limit" in records(hermes.home)[0]["failed_reasons"]


@pytest.mark.hermes("0.19.0", "0.13.0")
def test_without_the_middleware_further_tools_are_denied(hermes):
    set_up(hermes, "plugin" if hermes.version < (0, 17) else "shell", FOUR)
    hermes.model.script("chat", *busy(hermes, 5))
    hermes.chat("[[chat]] go")
    assert [denied(result) for result in results(hermes, "chat")] == [False] * 3 + [True] * 2
    assert json.loads(policy(hermes, "status", "--json").stdout)["limits"][0]["held"] == "deny_tools"
    assert "over_limit" in records(hermes.home)[0]["failed_reasons"]


def use_provider(hermes, provider, model):
    """Have the scripted model stand in for a provider, in that provider's wire format."""
    url = hermes.model.url.replace("/v1", "/anthropic") if provider == "anthropic" else hermes.model.url
    if provider != "custom":
        hermes.env |= {"OPENAI_API_KEY": "scripted", "OPENAI_BASE_URL": url, "ANTHROPIC_API_KEY": "scripted"}
    config = hermes.home / "config.yaml"
    endpoint = {"default": model, "provider": provider, "base_url": url, "api_key": "x", "context_length": 131072}
    if provider == "openai-api":
        endpoint["api_mode"] = "codex_responses"  # Hermes assumes it only for OpenAI's own host
    other_sections = config.read_text().partition("\n")[2]
    config.write_text(f"model: {json.dumps(endpoint)}\n{other_sections}")


@pytest.mark.parametrize(
    ("provider", "model", "api_mode"),
    [
        ("custom", "qwen3-30b", "chat_completions"),
        ("openai-api", "gpt-5", "codex_responses"),
        ("anthropic", "claude-sonnet-4-5", "anthropic_messages"),
    ],
)
def test_exactly_two_requests_go_out_in_each_wire_format(hermes, provider, model, api_mode):
    use_provider(hermes, provider, model)
    set_up(hermes, "plugin", "mode: enforce\nlimits: {api_calls: 2}")
    card = hermes.card("brief", "default")
    hermes.model.script("chat", *busy(hermes))
    hermes.model.script("worker", *busy(hermes), match=card)

    assert STOPPED in hermes.chat("[[chat]] go")
    hermes.command("kanban", "dispatch")
    until(lambda: hermes.log().count("Turn ended") == 2)

    assert [entry.script for entry in hermes.model.ledger if entry.offered_tools] == ["chat"] * 2 + ["worker"] * 2
    assert {line["api_mode"] for line in read_metrics(hermes.home) if "api_mode" in line} == {api_mode}
    shown = hermes.command("kanban", "show", card, "--json")
    assert '"status": "blocked"' in shown and STOPPED in shown
    assert json.loads(policy(hermes, "status", "--json").stdout)["limits"][0]["held"] == "stop"
    scored = [("over_limit" in record["failed_reasons"], record["api_calls"]) for record in records(hermes.home)]
    assert scored == [(True, 2)] * 2


def test_cost_per_day_stops_a_priced_model_and_lets_a_free_one_go_on(hermes):
    use_provider(hermes, "anthropic", "claude-sonnet-4-5")
    manifest = "mode: enforce\nlimits: {cost_per_day: 0.25}\nprices: {qwen3-30b: {input: 0, output: 0}}"
    set_up(hermes, "plugin", manifest)
    step = use(write(hermes.cwd / "a.txt"), prompt_tokens=70_000, cached_tokens=20_000, forever=True)
    hermes.model.script("dear", step)
    assert "it reached limits.cost_per_day" in hermes.chat("[[dear]] go")
    served = hermes.model.served("dear")
    by_hermes_table = sum(50_000 * 3 + 20_000 * 0.3 + entry.completion_tokens * 15 for entry in served) / 1e6
    assert len(served) == 2

    hermes.configure()
    set_up(hermes, "plugin", manifest)
    hermes.model.script("free", *busy(hermes, 2))
    assert "Done." in hermes.chat("[[free]] go") and len(hermes.model.served("free")) == 3
    status = json.loads(policy(hermes, "status", "--json").stdout)
    assert status["limits"][0]["used"] == pytest.approx(by_hermes_table) and status["unpriced_models"] == []
    assert ["over_limit" in record["failed_reasons"] for record in records(hermes.home)] == [True, False]


@pytest.mark.hermes("0.19.0", "0.13.0")
def test_prices_and_the_bedrock_reply_fit_hermes_and_need_no_network(hermes):
    set_up(hermes, "plugin", FOUR)
    probe = f"""
import importlib, json, sys, model_tools, agent.usage_pricing
from agent.transports.bedrock import BedrockTransport
(engine,) = [name for name in sys.modules if name.startswith("hermes_plugins") and name.endswith(".engine")]
pricing, replies = (importlib.import_module(engine + name) for name in (".pricing", ".replies"))
reply = replies.REPLY_MAKERS["bedrock_converse"]("m", "Stopped.")
assert BedrockTransport().validate_response(reply)
assert BedrockTransport().normalize_response(reply).content == "Stopped."
network = []
sys.addaudithook(lambda event, _: event.startswith("socket.") and network.append(event))
routes = [("claude-sonnet-4-20250514", "anthropic"), ("anthropic/claude-sonnet-4-20250514", "openrouter"),
          ("gpt-5", "openai-codex"), ("qwen3-30b", "custom")]
url = {hermes.model.url!r}
print(json.dumps([pricing.find_price({{}}, dict(model=m, provider=p, base_url=url)) for m, p in routes] + network))
"""
    done = hermes.execute(hermes.executable.parent / "python", "-c", probe)
    sonnet = [3, 15, 0.3, 3.75]
    assert not done.returncode, done.stderr
    assert json.loads(done.stdout.splitlines()[-1]) == [sonnet, sonnet, [0, 0, 0, 0], None]
