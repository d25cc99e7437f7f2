import re

import pytest

from tests.support.programs import run
from tests.support.scripted_model import Call, Reply, use

from .stores import HOUR, NOW, REGRESSED, TOOL_ERRORS, Operator, ended, record, stamp, write

DEGRADED = {
    "degraded": True,
    "degraded_reasons": ["repeats", "context_over_budget", "near_run_cap", "cut_short"],
    "repeats": 5,
    "peak_context_tokens": 120_000,
    "wall_s": 2690,
}


def test_runs_lists_the_latest_first_with_reasons(me):
    me.store(
        [record(3 * HOUR, **TOOL_ERRORS), record(2 * HOUR, **ended("out_of_budget")), record(), record(**DEGRADED)]
    )
    _, first, why_first, second, why_second = me.text("runs", "--failed").splitlines()
    assert first.endswith("failed") and why_first == "    ended badly: ran out of iterations"
    assert second.endswith("failed") and why_second == "    finished with tool errors: 2 tool errors, 0 allowed"
    assert [len(me.json("runs", *args)) for args in ([], ["-n", 2], ["--degraded"], ["--regressed"])] == [4, 2, 1, 0]


def test_show_gives_each_value_against_today_s_limit(me):
    me.configure("context_budget_tokens: 110000\ntool_errors_allowed: 1")
    me.store([record(run_id="abc123", limits={"tool_errors_allowed": 9}, **TOOL_ERRORS, **DEGRADED, **REGRESSED)])
    detail = me.json("show", "ABC")
    pairs = [(flag["value"], flag["limit"]) for flag in detail["why"]]
    assert pairs == [(2, 1), (5, 2), (120_000, 110_000), (2690, 2430), (None, None), (30_000, 10_000)]
    assert (detail["timeline"], detail["denied"]) == ([], None)
    text = me.text("show", "abc")
    assert "peak context 120,000 tokens, budget 110,000" in text
    assert "no longer has this run" in text


def test_show_refuses_a_prefix_that_is_not_of_one_run(me):
    me.store([record(run_id="ab"), record(run_id="abc1", session_id="cron_7"), record(run_id="abc2")])
    assert re.search(r"(?s)fits 2 runs.*abc1.*abc2", me.refused("show", "abc"))
    assert "no run" in me.refused("show", "ff")
    assert [me.json("show", typed)["run_id"] for typed in ("ab", "cron_7")] == ["ab", "abc1"]


def test_hook_lines_go_to_the_turn_that_was_running(me):
    turns = [record(ago, run_id=f"turn{ago}", session_id="s") for ago in (900, 600)]
    me.store([turns[0], turns[1] | {"later_session_ids": ["compressed"]}])

    def call(ago, session="s", **fields):
        return {"schema": 1, "ts": stamp(NOW - ago), "session_id": session, "tool": "terminal", **fields}

    denied = {"decision": "deny", "blocked": True, "rule": "no-push"}
    lines = [call(890, args_hash="a"), call(880, args_hash="a"), call(870, args_hash="b"), call(590, args_hash="a")]
    lines += [call(580, "compressed", **denied), call(880, "other", **denied), call(10, **denied)]
    write(me.home / "tool-policy" / "decisions.jsonl", lines)
    first, second = (me.json("show", turn["run_id"]) for turn in turns)
    assert (first["denied"], first["exact_repeats"]) == ([], [{"tool": "terminal", "args_hash": "a", "calls": 2}])
    assert ([call["offset_s"] for call in second["denied"]], second["exact_repeats"]) == ([20], [])


@pytest.mark.hermes("0.19.0", "0.13.0")
def test_show_on_a_real_run_reveals_the_blocked_terminal_call(hermes):
    policy = "mode: enforce\ntools: {terminal: {deny_args: {command: [push]}}}"
    write(hermes.home / "tool-policy" / "policy.yaml", [policy])
    run("hermes-tool-policy", "install", "--home", hermes.home)
    hello = use(Call("terminal", {"command": "echo hello"}))
    hermes.model.script("job", hello, hello, use(Call("terminal", {"command": "echo push"})), Reply("done"))
    hermes.chat("[[job]] Go")
    me = Operator(hermes.home)
    me.run("collect")
    detail = me.json("show", "last")
    assert [(call["tool"], call["blocked"]) for call in detail["denied"]] == [("terminal", True)]
    assert [repeat["calls"] for repeat in detail["exact_repeats"]] == [2]
    assert len(detail["requests"]) == [step["kind"] for step in detail["timeline"]].count("api") == 4
    assert all(request["tool_count"] > 5 for request in detail["requests"])
    assert re.search(r"(?s)█.*terminal was blocked", me.text("show", detail["run_id"][:6]))
