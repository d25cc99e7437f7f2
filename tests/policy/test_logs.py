"""Whole lines, rotation, and what is kept out of the logs."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from hermes_tool_policy.engine.redact import shorten
from hermes_tool_policy.logs import read_decisions, read_metrics
from hermes_tool_policy.status import status

from .conftest import event

WRITER = """
import sys, types
from hermes_tool_policy import plugin
hooks = {}
plugin.register(types.SimpleNamespace(register_hook=hooks.__setitem__))
for number in range(5000):
    hooks["pre_tool_call"](tool_name="todo", args={}, session_id=sys.argv[1], tool_call_id=str(number))
"""


@pytest.mark.parametrize("log", ["{}", "{max_mb: 0.5, backups: 99}"])
@pytest.mark.slow
def test_eight_processes_leave_forty_thousand_whole_lines(profile, log):
    profile.write(f"log: {log}")
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, f"w{number}"]) for number in range(8)]
    assert [writer.wait(200) for writer in writers] == [0] * 8
    files = list(profile.folder.glob("decisions.jsonl*"))
    assert (len(files) > 20) == ("max_mb" in log) and {path.stat().st_mode & 0o777 for path in files} == {0o600}
    assert sum(len([json.loads(line) for line in path.read_text().splitlines()]) for path in files) == 40_000
    read = profile.decisions()
    for number in range(8):
        assert [int(line["tool_call_id"]) for line in read if line["session_id"] == f"w{number}"] == list(range(5000))


def test_threads_leave_whole_lines(profile):
    profile.write("tools: {todo: deny}\nlog: {max_mb: 0.1, backups: 99}")
    with ThreadPoolExecutor(16) as pool:
        assert all(pool.map(lambda number: profile.call("todo", tool_call_id=str(number)), range(3000)))
    assert sorted(int(line["tool_call_id"]) for line in profile.decisions()) == list(range(3000))


def test_rotation_caps_the_size_and_a_reader_keeps_its_place(profile):
    profile.write("log: {max_mb: 0.01, backups: 2}")
    for number in range(200):
        profile.call("todo", tool_call_id=str(number))
    assert sum(path.stat().st_size for path in profile.folder.glob("decisions*")) < 33_000
    assert status(profile.home).last_fired == profile.decisions()[-1]["ts"]
    reader = read_decisions(profile.home)
    first = int(next(reader)["tool_call_id"])
    for number in range(200, 260):
        profile.call("todo", tool_call_id=str(number))
    rest = [int(line["tool_call_id"]) for line in reader]
    assert first > 0 and rest[-1] >= 199 and rest == list(range(first + 1, rest[-1] + 1))


def test_readers_skip_damage(profile):
    profile.log.write_bytes(b'\xef\xbb\xbf{"tool": "a"}\r\n\xff\n[1]\n{"tool": \n\n{"tool": "b", "task_id": []}')
    assert [line["tool"] for line in profile.decisions()] == ["a", "b"]


@pytest.mark.parametrize(
    "command",
    [
        "export DB={}",
        "DB={} make deploy",
        "mysql -uroot -p{} shop",
        "sshpass -p {} ssh host",
        "cd x; sshpass -p {} ssh host",
        "git status;sshpass -p {} ssh host",
        "deploy --password {}",
        "deploy --api-key={}",
        "deploy --token \t {}",
        "deploy\t--token\t{}",
        "curl -u me:{} https://example.org",
        "curl -H 'Authorization: Bearer {}' https://example.org",
        "curl https://me:{}@example.org/",
        "curl 'https://example.org/a?sig={}'",
        'curl -d \'{{"a": "{}"}}\' https://example.org',
        "aws configure set aws_secret_access_key {}",
        "echo {} > notes.txt",
        "echo {}>notes.txt",
        "cd x && /bin/echo '{}' | tee notes.txt",
        "sh -c 'echo {} > notes.txt'",
        "sh -c 'sshpass -p {} ssh host'",
        "cat > notes.txt <<EOF\n{}\nEOF",
        "cat > notes.txt <<< {}",
        "python -c \"open('a', 'w').write('{}')\"",
        "sed -i s/old/{}/ notes.txt",
        "ls; key=$(echo {} | base64)",
        "ssh host 'mysql -p{}'",
        "find . -exec mysql -p{} shop ;",
        "ldapsearch -xw {}",
        "npm config set //example.org/:_authToken {}",
        "curl example.org/a?{}",
        "use sk-{}-ab",
        "use Zx81{}Qm7",
        "x " * 95 + "Zx{}Qm7Qm7Qm7",
    ],
)
def test_a_command_is_logged_without_its_secret(profile, command):
    profile.call("terminal", {"command": command.format("hunter")})
    assert "hunter" not in profile.log.read_text() and profile.decisions()[0]["args_partial"] == ["command"]


@pytest.mark.parametrize(
    "command",
    ["git push -u origin main", "mkdir -p /srv/site/v2 && ls  -la", "find . -name '*.py' | head", "echo hi", ""],
)
def test_a_plain_command_is_logged_whole(command):
    assert shorten(command) == command


def test_contents_stay_out_even_when_a_rule_reads_them(profile):
    profile.write("tools: {'*': {deny_args: {content: x, code: x, password: x, name: x}}}")
    args = {"content": "hunter", "code": "hunter", "password": "hunter", "other": "hunter", "name": "docs"}
    profile.call("tool", {**args, "source": "hunter"})
    profile.shell(event("tool", dict(reversed({**args, "source": "hunter"}.items()))))
    profile.call("tool", args)
    first, second, third = profile.decisions()
    assert "hunter" not in profile.log.read_text() and first["args"] == {"name": "docs"}
    assert first["args_hash"] == second["args_hash"] != third["args_hash"]


def test_the_empty_error_event_that_hermes_tests_hooks_with_is_no_failed_attempt(profile):
    for session, extra in (("test-session", {}), ("", {"extra": {}}), ("s1", {}), ("", {"status_code": 429})):
        profile.shell(json.dumps({"hook_event_name": "api_request_error", "session_id": session, "extra": extra}))
    found = [(line["session_id"], line["status_code"]) for line in read_metrics(profile.home)]
    assert found == [("s1", None), (None, 429)]
