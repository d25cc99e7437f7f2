"""`limits` and `max_calls`, with events as Hermes sends them."""

import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from hermes_tool_policy import plugin
from hermes_tool_policy.engine import budget, days
from hermes_tool_policy.logs import read_metrics
from tests.support.schemas import validate

from .conftest import Turn

CRON = "cron_ab12cd34ef56_20260601_030000"


def events(profile):
    lines = list(read_metrics(profile.home))
    for line in lines:
        validate("metric", line)
    for line in profile.decisions():
        validate("decision", line)
    return [line["event"] for line in lines]


def test_api_calls_lets_that_many_requests_out_and_their_tools_run(profile, caplog):
    profile.write("limits: {api_calls: 2}")
    turn = Turn(profile)
    assert [turn.request(), turn.call("todo"), turn.request(), turn.call("todo")] == [None] * 4
    assert "limits.api_calls (requests to the model: 2, with a limit of 2)" in turn.request().content
    assert turn.request().content
    assert caplog.messages == ["[tool-policy] over_limit: limit=api_calls used=2 max=2 session=s1"]
    assert events(profile) == ["pre_api_request", "post_api_request"] * 2 + ["over_limit"]
    assert Turn(profile).request() is None  # the session's next turn


def test_tool_calls_holds_within_one_reply(profile):
    profile.write("limits: {tool_calls: 2}")
    turn = Turn(profile)
    turn.request()
    assert [bool(turn.call("todo")) for _ in range(3)] == [False, False, True]
    assert "limits.tool_calls" in turn.request().content


def test_denied_calls_counts_only_denies_that_are_enforced(profile):
    profile.write("limits: {denied_calls: 2}\ntools: {memory: deny, cronjob: {action: deny, mode: observe}}")
    turn = Turn(profile)
    turn.request(), turn.call("cronjob"), turn.call("cronjob"), turn.call("memory")
    assert turn.request() is None
    turn.call("memory")
    assert "limits.denied_calls" in turn.request().content


def test_a_reply_without_usage_counts_as_the_estimate_of_its_request(profile):
    profile.write("limits: {tokens: 200}")
    turn = Turn(profile)
    assert [turn.request(100), turn.request(None), turn.request(None)] == [None] * 3
    assert "tokens: 240, with a limit of 200" in turn.request().content


@pytest.mark.parametrize("limit", ["api_calls: 2", "tokens: 200", "tokens_per_day: 200", "tool_calls: 1"])
@pytest.mark.parametrize(("way", "api_mode"), [("shell", "chat_completions"), ("plugin", "a_new_format")])
def test_a_run_that_cannot_be_stopped_is_denied_all_tools(profile, limit, way, api_mode):
    profile.write(f"limits: {{{limit}}}")
    turn = Turn(profile, way, api_mode=api_mode)
    assert [turn.request(), turn.call("todo"), turn.request()] == [None] * 3
    assert turn.call("read_file", path="/a").startswith(f"[tool-policy] Rule limits.{limit.split(':')[0]} denies")
    assert turn.request() is None and events(profile).count("over_limit") == 1


def test_before_turn_ids_a_run_starts_with_its_first_request(profile, adapter):
    profile.write("limits: {tool_calls: 1}")
    for _ in range(2):
        turn = Turn(profile, adapter, api_mode="other")
        turn.ids["turn_id"] = None
        turn.request()
        turn.ids["session_id"] = ""
        assert [bool(turn.call("todo")) for _ in range(2)] == [False, True]


def test_a_worker_first_blocks_its_card_whatever_the_rules_say(profile, monkeypatch):
    monkeypatch.setenv("HERMES_KANBAN_TASK", "t_1")
    profile.write("limits: {api_calls: 1}\ndefaults: {write: deny}\ntools: {delegate_task: allow}")
    worker = Turn(profile)
    worker.request()
    assert worker.delegate().request().tool_calls is None
    (call,) = worker.request().tool_calls
    arguments = json.loads(call.function.arguments)
    assert call.function.name == "kanban_block" and "limits.api_calls" in arguments["reason"]
    assert worker.call("kanban_block", **arguments) is None
    assert worker.request().content == arguments["reason"]


def test_a_worker_that_cannot_be_stopped_is_asked_to_block_its_card(profile, monkeypatch):
    monkeypatch.setenv("HERMES_KANBAN_TASK", "t_1")
    profile.write("limits: {tool_calls: 1}")
    worker = Turn(profile, "shell")
    assert not worker.call("todo") and "call kanban_block" in worker.call("todo")
    assert not worker.call("kanban_block", reason="at the limit")


def test_subagents_count_toward_their_own_parent(profile, caplog):
    profile.write("limits: {api_calls: 3}")
    parent, other = Turn(profile, session=CRON), Turn(profile, session="other")
    parent.request(), other.request()
    child = parent.delegate()
    other.delegate()
    child.request()
    grandchild = child.delegate()
    assert grandchild.request() is None and grandchild.request() and parent.request()
    assert other.request() is None
    assert caplog.messages[0].endswith(f" parent={child.ids['session_id']} parent={CRON}")


def test_max_calls_counts_what_ran_in_one_run(profile, adapter):
    profile.write("tools: {write_file: {max_calls: 3, paths: {within: [/srv]}}}")
    turn = Turn(profile, adapter)
    assert "paths.within" in turn.call("write_file", path="/etc/a")
    assert not turn.call("write_file", path="/srv/a") and not turn.delegate().call("write_file", path="/srv/a")
    assert not turn.send("pre_tool_call", "write_file", {"path": "/srv/a"}, turn_id="", session_id="")  # execute_code
    assert "Rule tools.write_file.max_calls" in turn.call("write_file", path="/srv/a")
    assert not turn.call("todo") and not Turn(profile, adapter).call("write_file", path="/srv/a")


def test_parallel_calls_do_not_get_past_max_calls(profile, adapter):
    profile.write("tools: {todo: {max_calls: 3}}")
    turn = Turn(profile, adapter)
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda _: turn.call("todo"), range(8))).count(None) == 3


def test_tokens_per_day_is_shared_by_processes_and_ends_at_midnight(profile, monkeypatch):
    profile.write("limits: {tokens_per_day: 250}")
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda name: Turn(profile, "shell", name).request(), "abc"))
    assert "today: 300, with a limit of 250" in Turn(profile).request().content
    old = list((profile.folder / "counts").iterdir())
    for path in old:
        os.utime(path, (0, time.time() - 8 * 86400))
    monkeypatch.setattr(days, "today", lambda: "tomorrow")
    assert Turn(profile).request() is None
    assert not any(path.exists() for path in old)


def test_observe_mode_changes_only_the_log(profile, adapter, caplog):
    profile.write("limits: {api_calls: 1}", "observe")
    turn = Turn(profile, adapter)
    assert [turn.request(), turn.request(), turn.call("todo")] == [None] * 3
    (line,) = profile.decisions()
    assert (line["decision"], line["rule"], line["blocked"]) == ("deny", "limits.api_calls", False)
    assert events(profile).count("over_limit") == 1 and events(profile).count("post_api_request") == 2
    assert caplog.messages == []


def test_counts_that_cannot_be_kept_deny_nothing_and_show_in_status(profile, adapter):
    profile.command("install", *["--shell-hook"] * (adapter == "shell"))
    profile.write("on_error: deny\nlimits: {tokens_per_day: 900}\ntools: {memory: deny}")
    (profile.folder / "counts").write_text("in the way")
    turn = Turn(profile, adapter)
    assert [turn.request(), turn.request(), turn.call("todo")] == [None] * 3 and turn.call("memory")
    assert len(profile.decisions()) == 2 and "counts cannot be written" in profile.command("status", code=1).output
    assert profile.json("status", code=1)["limits"][0]["held"] == {"plugin": "partly", "shell": "no"}[adapter]


@pytest.mark.parametrize("damage", ["", "[1]", '{"tokens": "many", "tool_calls": "x", "run": 7}'])
def test_damaged_counts_stop_nothing(profile, damage):
    profile.write("limits: {tokens_per_day: 500, tool_calls: 9}\ntools: {memory: deny}")
    turn = Turn(profile, "shell")
    turn.request()
    for path in (profile.folder / "counts").iterdir():
        path.write_text(damage)
    assert not turn.call("todo") and turn.call("memory") and Turn(profile).request() is None


def test_a_fault_of_ours_lets_the_request_out_and_keeps_the_rules(profile, monkeypatch):
    profile.write("limits: {api_calls: 1}\ntools: {memory: deny}")
    monkeypatch.setattr(budget, "reached", None)
    turn = Turn(profile)
    assert [turn.request(), turn.request(), turn.call("todo")] == [None] * 3 and turn.call("memory")


def test_the_providers_error_passes_through_the_middleware(profile):
    profile.write("limits: {api_calls: 9}")
    with pytest.raises(ZeroDivisionError):
        profile.hooks["llm_execution"](request={}, next_call=lambda request: 1 / 0, task_id="t")


def test_a_plugin_in_another_process_leaves_requests_alone(profile, monkeypatch):
    monkeypatch.setenv("HERMES_PLUGIN_HOST_PROCESS", "1")
    profile.hooks.clear()
    plugin.register(SimpleNamespace(register_hook=profile.hooks.__setitem__, register_middleware=None))
    profile.write("limits: {api_calls: 1}")
    turn = Turn(profile)
    turn.send("pre_api_request", api_mode="chat_completions")
    assert "limits.api_calls" in turn.call("todo")


def test_status_says_how_each_limit_is_held(profile):
    def held():
        return [(limit["limit"], limit["when"], limit["held"]) for limit in profile.json("status")["limits"]]

    profile.write("limits: {tokens_per_day: 900}\noverrides: [{when: {kind: cron}, mode: observe}]")
    assert held() == [("tokens_per_day", None, "no"), ("tokens_per_day", "kind cron", "no")]
    profile.command("install")
    assert "no request has been seen yet" in profile.command("status").output
    Turn(profile).request()
    assert held() == [("tokens_per_day", None, "stop"), ("tokens_per_day", "kind cron", "logged")]
    assert "tokens_per_day 900 (100 used today): held by stopping" in profile.command("status").output
    Turn(profile, api_mode="a_new_format").request()
    assert held()[0][2] == "deny_tools" and "a_new_format" in profile.command("status").output
    profile.command("install", "--shell-hook")
    assert held()[0][2] == "deny_tools" and "a shell hook cannot stop" in profile.command("status").output
