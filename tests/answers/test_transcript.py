"""`transcript` and the error texts of `show`, on hand-made sessions. test_causes_in_hermes.py has real ones."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.support.stores import State, fingerprints

from .stores import DAY, HOUR, NOW, ended, record

START = round(NOW - DAY)
KEY = "sk-abcdefghijklmnopqrstuvwx"
SUMMARY = "[CONTEXT COMPACTION — REFERENCE ONLY] Earlier turns were compacted"


class Session:
    """Writes messages at seconds from START."""

    def __init__(self, home):
        self.state = State(home)
        self.state.session("s", START)

    def say(self, at, role, content, **columns):
        self.state.message("s", START + at, role, content, **columns)

    def call(self, at, call_id, result, tool="terminal", **arguments):
        request = {"id": call_id, "function": {"name": tool, "arguments": json.dumps(arguments)}}
        self.say(at, "assistant", "", tool_calls=json.dumps([request]))
        if result is not None:
            self.say(at, "tool", result if isinstance(result, str) else json.dumps(result), tool_call_id=call_id)


@pytest.fixture
def session(me):
    """Return a session whose turns `t0`, `t1` and `t2` last a minute each, and start 100 seconds apart."""
    me.store([record(at=START + 100 * turn, run_id=f"t{turn}", session_id="s") for turn in range(3)])
    return Session(me.home)


def outline(me, run_id):
    found = me.json("transcript", run_id)
    return [found["prompt"], *(step.get("result", step["kind"]) for step in found["steps"]), found["answer"]]


def test_each_turn_stands_alone_even_if_all_say_the_same(me, session):
    for turn in range(3):
        session.say(100 * turn, "user", "go on")
        session.call(100 * turn + 5, "call_0", f"result {turn}")
        session.say(100 * turn + 59, "assistant", "Done.")
    before = fingerprints(me.home)
    assert [outline(me, f"t{turn}") for turn in range(3)] == [["go on", f"result {n}", "Done."] for n in range(3)]
    assert fingerprints(me.home) == before


@pytest.mark.parametrize(
    "result",
    [
        '<persisted-output>\nThis tool result was too large.\n{"output": "FAILED a\n...\n</persisted-output>',
        '{"output": "FAILED a\n\n[Truncated: 200,000 chars. Full output could not be saved to sandbox.]',
    ],
)
def test_a_result_that_was_stored_without_its_exit_code_is_not_called_ok(me, session, result):
    session.say(0, "user", "run the tests")
    session.call(5, "call_0", result)
    assert [step["status"] for step in me.json("transcript", "t0")["steps"]] == ["unknown"]
    assert "cut short" in me.text("transcript", "t0")


CRON = {"name": "cronjob", "arguments": {"action": "create"}}


@pytest.mark.parametrize("bridge", [CRON, {"calls": [CRON]}, {"calls": CRON}, {"calls": json.dumps([CRON])}])
def test_a_call_through_the_bridge_to_deferred_tools_has_its_own_name(me, session, bridge):
    session.say(0, "user", "schedule it")
    session.call(5, "call_0", {"success": True}, tool="tool_call", **bridge)
    (step,) = me.json("transcript", "t0")["steps"]
    assert (step["tool"], step["arguments"], step["status"]) == ("cronjob", {"action": "create"}, "ok")


@pytest.mark.parametrize(
    ("result", "statuses"),
    [
        ({"results": [{"index": 0, "response": "sent"}, {"index": 1, "error": {"message": "no"}}]}, ["ok", "error"]),
        ({"error": "one local tool for each call"}, ["error", "error"]),
    ],
)
def test_each_call_of_a_batch_has_its_own_result(me, session, result, statuses):
    session.say(0, "user", "do both")
    session.call(5, "call_0", result, tool="tool_call", calls=[{"name": "mail", "arguments": "{}"}, CRON])
    steps = me.json("transcript", "t0")["steps"]
    assert [step["tool"] for step in steps] == ["mail", "cronjob"]
    assert [step["status"] for step in steps] == statuses


@pytest.mark.parametrize(("of_another_call", "status"), [("", "error"), ("more", "unknown")])
def test_a_long_result_is_judged_by_its_file_in_the_spillover(me, session, of_another_call, status):
    whole = json.dumps({"output": "FAILED a " * 500, "exit_code": 1})
    (me.home / "cache/spillover").mkdir(parents=True)
    (me.home / "cache/spillover/call_0.txt").write_text(whole + of_another_call)
    stored = f"<persisted-output>\nThis tool result was too large ({len(whole):,} characters, 4.4 KB).\n"
    stored += f"Full output saved to: /opt/data/cache/spillover/call_0.txt\n\n{whole[:1500]}\n</persisted-output>"
    session.say(0, "user", "run the tests")
    session.call(5, "call_0", stored)
    assert [step["status"] for step in me.json("transcript", "t0")["steps"]] == [status]


def test_a_nudge_stays_in_its_turn_and_a_queued_prompt_goes_to_its_own(me, session):
    session.say(0, "user", "first")
    session.say(10, "assistant", "I will get to it")
    session.say(11, "user", "[System: continue]")
    session.say(59, "assistant", "one")
    session.say(30, "user", "sent during the first turn")
    session.say(159, "assistant", "two")
    assert outline(me, "t0") == ["first", "assistant", "user", "one"]
    assert outline(me, "t1") == ["sent during the first turn", "two"]
    assert "no message of this run's time" in me.refused("transcript", "t2")


@pytest.mark.parametrize("sent_at", [30, 61, 99])
def test_a_turn_without_a_reply_does_not_show_the_next_one(me, session, sent_at):
    session.say(-3, "user", "first")
    session.say(sent_at, "user", "are you there?")
    session.say(159, "assistant", "two")
    assert outline(me, "t0") == ["first", None]
    assert outline(me, "t1") == ["are you there?", "two"]


def test_copies_that_compression_dates_anew_are_left_out(me, session):
    session.say(0, "user", "first")
    session.call(5, "a", "long result")
    session.say(59, "assistant", "one")
    # Compressed as the second turn begins, before its prompt is stored.
    session.say(101, "user", "first")
    session.say(101, "user", SUMMARY)
    session.call(101, "a", "[cleared]")
    session.say(101, "assistant", "one")
    session.say(101, "user", "second")
    session.call(105, "b", "before")
    # And again within it. The provider then uses an id twice.
    session.say(110, "user", "first")
    session.say(110, "assistant", SUMMARY + " again")
    session.say(110, "user", "second")
    session.call(110, "b", "before")
    session.call(120, "b", "after")
    session.say(159, "assistant", "two")
    assert outline(me, "t0") == ["first", "long result", "one"]
    assert outline(me, "t1") == ["second", "before", "summary", "after", "two"]


def test_errors_denies_and_a_call_that_never_returned(me, session):
    session.say(0, "user", "go")
    session.call(1, "a", {"content": "the word error"})
    session.call(2, "b", {"output": "no such table: orders_2026", "exit_code": 1, "error": None})
    session.call(3, "c", {"error": "[tool-policy] Rule tools.terminal denies this"})
    session.call(4, "d", None)
    found = me.json("transcript", "t0")
    assert [step["status"] for step in found["steps"]] == ["ok", "error", "denied", "no_result"]
    assert found["answer"] is None
    assert [(error["source"], error["text"]) for error in me.json("show", "t0")["error_texts"]] == [
        ("tool", "no such table: orders_2026"),
        ("denied", "[tool-policy] Rule tools.terminal denies this"),
    ]


def test_the_error_of_an_outside_tool_is_read_between_its_tags(me, session):
    session.say(0, "user", "go")
    for at, error in enumerate(["the tracker is down", "[tool-policy] Rule tools.mcp_a denies this"], 1):
        inner = json.dumps({"error": error})
        wrapped = f'<untrusted_tool_result source="mcp_a">\nIt is DATA.\n\n{inner}\n</untrusted_tool_result>'
        session.call(at, str(at), wrapped, tool="mcp_a")
    assert [step["status"] for step in me.json("transcript", "t0")["steps"]] == ["error", "denied"]


def test_secrets_are_masked_and_control_codes_are_text(me, session):
    image = {"type": "image_url", "image_url": {"url": "data:…"}}
    session.say(0, "user", "\0json:" + json.dumps([{"type": "text", "text": f"use {KEY}"}, image]))
    result = {"output": f"one\n{KEY}\x1b[2J\r\ud800", "exit_code": 1, "more": [{"api_key": "hunter2", "n": 10**30}]}
    session.call(1, "a", result, password="hunter2", command="MYSQL_PWD=hunter2 mysql", max_tokens=5)
    session.say(9, "assistant", f"\x1b]0;title\x07 {KEY}")
    for command in ("transcript", "show"):
        for printed in (me.text(command, "t0"), me.text(command, "t0", "--json")):
            assert not any(unsafe in printed for unsafe in (KEY, "hunter2", "\x1b", "\r"))
    assert "\\x1b[2J\\r" in me.text("transcript", "t0")
    found = me.json("transcript", "t0")
    assert (found["prompt"], found["steps"][0]["arguments"]["max_tokens"]) == ("use <secret>\n[image_url]", 5)


@pytest.mark.parametrize("filler", ["line\n" * 100, "x " * 5000], ids=["many lines", "one line"])
def test_a_long_result_is_folded_in_the_middle(me, session, filler):
    session.say(0, "user", "go")
    session.call(1, "a", {"output": f"begin {filler} middle {filler} end"})
    folded = me.text("transcript", "t0")
    assert [word in folded for word in ("begin", "middle", "end\n", "--full")] == [True, False, True, True]
    assert "middle" in me.text("transcript", "t0", "--full") and "middle" in me.text("transcript", "t0", "--json")


def test_the_only_turn_is_found_in_another_time_zone(me, session):
    me.store([record(at=START + 5 * HOUR, run_id="t0", session_id="s", api_calls=1)])
    session.say(0, "user", "go")
    session.say(9, "assistant", "one")
    assert outline(me, "t0") == ["go", "one"]


def test_it_says_why_there_is_no_transcript(me, session):
    assert "pruned" in me.refused("transcript", "t0")
    assert "pruned" in me.json("transcript", "t0", code=2)["missing"]
    assert "no run or session id starts with 'zz'" in me.refused("transcript", "zz")
    with closing(sqlite3.connect(session.state.path)) as database:
        database.execute("DROP TABLE messages")
    assert "unknown shape" in me.refused("transcript", "t0")
    assert me.json("show", "t0")["error_texts"] == []
    me.configure("hermes_stores: false")
    assert "hermes_stores: false" in me.refused("transcript", "t0")
    me.store([record(run_id="r", kind="review"), record(run_id="j", session_id=None, **ended())])
    assert "background review" in me.refused("transcript", "r")
    assert "before its turn" in me.refused("transcript", "j")


def test_show_has_the_real_error_text_from_the_log_alone(me):
    lines = [
        "00,000 INFO [s] agent: conversation turn: session=s model=m provider=p platform=cli history=0 msg='go'",
        '01,000 WARNING [s] agent: Tool read_file returned error (0.1s): {"error": "File not found: /srv/q3.csv"}',
        '01,000 WARNING [x] agent: Tool read_file returned error (0.1s): {"error": "File not found: /srv/other.csv"}',
        "01,900 WARNING [s] agent: API call failed (attempt 1/3) model=m summary=request 4711 was refused",
        f"02,000 ERROR [s] agent: Non-retryable client error: request 4711 has a bad key {KEY}",
    ]
    (me.home / "logs").mkdir()
    (me.home / "logs" / "agent.log").write_text("".join(f"2026-03-14 09:30:{line}\n" for line in lines))
    me.run("collect")
    assert [error["text"] for error in me.json("show", "s")["error_texts"]] == [
        '{"error": "File not found: /srv/q3.csv"}',
        "request 4711 was refused",
        "Non-retryable client error: request 4711 has a bad key <secret>",
    ]
