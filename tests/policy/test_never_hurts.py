"""No input, manifest or state of the disk makes an adapter raise, hang or change its decision."""

import fcntl
import json
import os
import resource
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hermes_tool_policy.engine.events import EVENTS
from hermes_tool_policy.logs import read_metrics
from tests.support.programs import BIN
from tests.support.schemas import validate

from .conftest import event

HOOK = BIN / "hermes-tool-policy-hook"
DENIED = event("cronjob", {})
RULES = "tools: {cronjob: deny, '*': {paths: {never: ['**/.env']}, deny_args: {command: 'rm\\s'}}}"


@pytest.mark.parametrize("stdin", [b"", b"\xff\xfe\x00", b"[1]", b"null", b"{}", b'{"tool_name": 7, "extra": 1}'])
def test_an_unreadable_event_is_left_to_on_error(profile, stdin):
    for mode, on_error, blocked in (("enforce", "allow", False), ("observe", "deny", False), ("enforce", "deny", True)):
        profile.write(f"on_error: {on_error}", mode)
        assert bool(profile.shell(stdin)) == blocked


def test_an_observer_never_blocks(profile):
    profile.write("on_error: deny\ndefaults: {read: deny, write: deny}")
    for name in (*EVENTS[1:], "post_tool_call"):
        payload = json.dumps({"hook_event_name": name, "tool_name": "terminal", "extra": {"usage": "none"}})
        assert profile.shell(payload) is None and profile.shell(payload[:-9]) is None
    assert [line["prompt_tokens"] for line in read_metrics(profile.home) if "prompt_tokens" in line] == [None, None]


def test_deep_or_huge_arguments_do_not_get_past_a_rule(profile):
    profile.write(RULES)
    for filling in ("[" * 100_000 + "]" * 100_000, '"' + "x" * 70_000_000 + '"'):
        assert "tools.cronjob" in profile.shell(event("cronjob", {"a": 0}).replace("0", filling))
    deep = loop = []
    for _ in range(20_000):
        deep = [deep]
    loop.append("rm x")
    assert profile.rule("terminal", command=deep) == "tools.*.deny_args.command"
    loop.append(loop)
    assert profile.rule("cronjob", command=loop) and profile.rule("terminal", command=loop) == "on_error"
    assert profile.rule("patch", mode="patch", patch="*** Add File: /a\n" * 100_000) == "tools.*.paths"
    assert len(profile.decisions()) == 6 and profile.log.stat().st_size < 10_000


@pytest.mark.parametrize(("stdin", "rule"), [(DENIED, "tools.cronjob"), ("", "on_error")])
def test_stdin_that_never_closes(profile, stdin, rule):
    profile.write(RULES)
    with subprocess.Popen([HOOK], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as hook:
        hook.stdin.write(stdin)
        hook.stdin.flush()
        assert hook.wait(30) == 0 and f"Rule {rule} denies" in hook.stdout.read()


@pytest.mark.parametrize("redirect", [">&-", ">/dev/full", "<&-", "<&- >&- 2>&-", "</dev/zero", "--nonsense"])
def test_odd_streams_and_flags_exit_zero_and_leave_the_log_whole(profile, redirect):
    profile.write(RULES)
    done = subprocess.run(
        ["sh", "-c", f'"$0" {redirect}', HOOK], input=DENIED.encode(), capture_output=True, timeout=30
    )
    assert (done.returncode, done.stderr) == (0, b"")
    validate("decision", json.loads(profile.log.read_text()))


@pytest.mark.parametrize("damage", [os.mkfifo, os.mkdir, lambda path: path.symlink_to("/dev/full")])
def test_a_log_that_cannot_be_written_changes_no_decision(profile, damage):
    profile.write(f"on_error: deny\n{RULES}")
    damage(profile.log)
    assert profile.call("cronjob") and profile.shell(DENIED)
    assert not profile.call("todo") and not profile.shell(event("todo", {}))
    assert "go unlogged" in profile.command("status", code=1).output


def test_a_full_disk_costs_one_line_and_no_decision(profile):
    profile.write(RULES)
    assert profile.shell(DENIED, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50)))
    assert profile.log.stat().st_size == 50 and sorted(os.listdir(profile.folder)) == ["decisions.jsonl", "policy.yaml"]
    profile.call("todo")
    assert [line["tool"] for line in profile.decisions()] == ["todo"]


def test_a_held_lock_stops_neither_the_hook_nor_the_cap(profile):
    profile.write("log: {max_mb: 0.01, backups: 1}")
    with profile.log.open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        for _ in range(4000):
            profile.call("todo")
    assert sum(path.stat().st_size for path in profile.folder.glob("decisions*")) < 25_000


TEXT = st.text(st.characters(codec=None) | st.sampled_from("/~.*'\"\\ \n\0\ud800"), max_size=30)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT | st.binary(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT | st.integers(), inner, max_size=3),
    max_leaves=6,
)
ARGS = st.dictionaries(st.sampled_from(["path", "paths", "patch", "mode", "command", "url", "urls"]) | TEXT, VALUES)
NAMES = ["session_id", "task_id", "usage", "error", "api_duration", "tool_count", "model"]


@given(
    st.sampled_from(EVENTS),
    st.sampled_from(["patch", "search_files", "terminal", "cronjob"]) | VALUES,
    ARGS | VALUES,
    st.dictionaries(st.sampled_from(NAMES), VALUES),
)
def test_any_event_leaves_one_valid_line(profile, name, tool, args, fields):
    profile.write(RULES)
    log = profile.log if name == "pre_tool_call" else profile.folder / "metrics.jsonl"
    log.unlink(missing_ok=True)
    directive = profile.hooks[name](tool_name=tool, args=args, **fields)
    (line,) = profile.decisions() if log == profile.log else read_metrics(profile.home)
    validate("decision" if log == profile.log else "metric", line)
    assert bool(directive) == line.get("blocked", False)
    assert "internal" not in line.get("error", "")
    assert directive or not (tool == "cronjob" and name == "pre_tool_call")


def test_a_hook_loads_only_cheap_modules_while_the_manifest_is_unchanged(profile):
    profile.write(RULES)
    profile.shell(DENIED)
    command = [sys.executable, "-X", "importtime", HOOK]
    done = subprocess.run(command, input=event("terminal", {"command": "ls"}), capture_output=True, text=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.partition("| site\n")[2].splitlines()}
    assert "hermes_tool_policy.engine.rules" in loaded
    assert not loaded & {"ruamel", "click", "orjson", "typing", "pathlib", "dataclasses", "contextlib"}
