"""Limits and overrides inside real Hermes."""

import json
import shutil

import pytest

from hermes_tool_policy.logs import read_decisions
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
