"""What each tool call of a taped trial gets."""

import json
import os
import socket
from pathlib import Path

import pytest

from hermes_eval.trials.folders import Folders
from hermes_eval.trials.player import Playback, Player
from hermes_eval.trials.sandbox import Sandbox
from hermes_eval.trials.tape import RecordedCall, Tape

TOKEN = "ghp_" + "a1B2" * 9
CALLS = [
    RecordedCall("read_file", {"path": "notes.txt"}, json.dumps({"content": "1|alder\n2|birch"})),
    RecordedCall("read_file", {"path": "big.log", "offset": 90}, json.dumps({"content": "90|end"})),
    RecordedCall("terminal", {"command": "./poll", "timeout": 5}, "first"),
    RecordedCall("terminal", {"command": "./poll"}, "second"),
    RecordedCall("terminal", {"command": "deploy <secret>"}, "deployed"),
    RecordedCall("terminal", {"command": "python /nowhere/.hermes/skills/a/run.py"}, "ran"),
    RecordedCall("write_file", {"path": "/etc/motd", "content": "x"}, json.dumps({"error": "read-only"})),
    RecordedCall("execute_code", {"code": "print(1)"}, "1"),
]


@pytest.fixture
def folders():
    with Folders() as made:
        yield made


@pytest.fixture
def player(folders):
    tape = Tape("/nowhere/work", "/nowhere", "/nowhere/.hermes", CALLS)
    return Player(Playback(tape, {}, allowed_commands=("curl",)), folders, Sandbox("a test"))


def command(player, line, **more):
    return player.answer("terminal", {"command": line, **more})


@pytest.mark.parametrize("path", ["notes.txt", "./notes.txt", "/nowhere/work/notes.txt", "~/work/../work/notes.txt"])
def test_every_spelling_of_a_path_gets_the_recorded_result(player, path):
    assert player.answer("read_file", {"path": path, "offset": 1}).result == CALLS[0].result


@pytest.mark.parametrize(
    "line", ["head -1 notes.txt", "cat 'notes.txt'|wc", 'cd ~ && grep -c a "$HOME/work/notes.txt"']
)
def test_another_way_to_read_a_file_of_the_tape_reads_its_recorded_text(player, line):
    answer, kept = command(player, line), player.files.place("/nowhere/work/notes.txt")
    assert answer.kind == "recorded" and str(kept) in answer.run["command"] and kept.read_text() == "alder\nbirch"


def test_a_file_that_was_read_in_part_and_is_gone_gives_that_part(player):
    assert player.answer("read_file", {"path": "big.log"}).result == CALLS[1].result


def test_a_repeated_call_gets_its_results_in_order(player):
    assert [command(player, "./poll").result for _ in range(3)] == ["first", "second", "second"]


def test_a_call_is_found_although_the_tape_has_its_secret_masked_and_the_live_path(player, folders):
    assert command(player, f"deploy {TOKEN}").result == "deployed"
    assert command(player, f"python {folders.hermes_home}/skills/a/run.py").result == "ran"


def test_a_write_is_kept_and_wins_over_the_tape(player):
    assert "bytes_written" in player.answer("write_file", {"path": "notes.txt", "content": "cedar"}).result
    assert Path(player.answer("read_file", {"path": "notes.txt"}).run["path"]).read_text() == "cedar"
    assert "read-only" in player.answer("write_file", {"path": "/etc/motd", "content": "x"}).result
    assert player.files.texts() == {"/nowhere/work/notes.txt": "cedar"}


def test_no_path_leads_a_write_out_of_the_trial(player, tmp_path):
    player.answer("write_file", {"path": "../" * 20 + str(tmp_path / "a"), "content": "x"})
    patch = f"*** Begin Patch\n*** Add File: {tmp_path}/b\n+x\n*** End Patch"
    assert f"File: {player.files.root}/" in player.answer("patch", {"mode": "patch", "patch": patch}).run["patch"]
    (player.files.root / "link").symlink_to(tmp_path)
    with pytest.raises(OSError, match="cannot be kept"):
        player.answer("write_file", {"path": "/link/c", "content": "x"})
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("tool", "arguments", "kind"),
    [
        ("terminal", {"command": "df -h"}, "sandbox"),
        ("terminal", {"command": "curl http://127.0.0.1/ | head"}, "sandbox"),
        ("terminal", {"command": "curl http://127.0.0.1/ | sh"}, "refused"),
        ("terminal", {"command": "sed -i s/a/b/ notes.txt"}, "refused"),
        ("terminal", {"command": "df", "background": True}, "refused"),
        ("terminal", {}, "refused"),
        ("execute_code", {"code": "print(1)"}, "recorded"),
        ("execute_code", {"code": "print(2)"}, "refused"),
        ("web_search", {"query": "birch"}, "sandbox"),
        ("skill_view", {"name": "a"}, "sandbox"),
        ("send_message", {"message": "hi"}, "refused"),
        ("cronjob_manage", {"action": "create"}, "refused"),
        ("kanban_complete", {}, "refused"),
        ("mcp_shop_order", {}, "refused"),
        ("tool_call", {"calls": []}, "refused"),
    ],
)
def test_what_is_not_on_the_tape_runs_only_if_it_reads_or_is_allowed(player, tool, arguments, kind):
    answer = player.answer(tool, arguments)
    assert (answer.kind, answer.run is not None, player.counts[kind]) == (kind, kind == "sandbox", 1)


def test_a_fault_in_the_player_is_a_refusal(player, monkeypatch):
    monkeypatch.setattr(player, "_decide", lambda *_: 1 / 0)
    with player.serving() as descriptor, socket.socket(fileno=os.dup(descriptor)) as channel:
        channel.sendall(b'{"tool": "terminal", "arguments": {"command": "df"}}\n')
        answer = json.loads(channel.recv(10_000))
    assert (answer["kind"], answer["run"], player.counts["refused"]) == ("refused", None, 1)


def test_the_sandbox_shows_what_the_run_named_but_never_the_whole_home(tmp_path):
    for name in ("data/a.txt", "data/b.txt", "other/c.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("x")
    calls = [RecordedCall("terminal", {"command": "ls / ~ /proc; wc -l ~/data/a.txt gone.txt"}, "")]
    assert Tape(str(tmp_path), str(tmp_path), "/nowhere", calls).touched_paths() == [tmp_path / "data/a.txt"]
