"""Edits, mistakes and the last good manifest."""

import os

import pytest

from hermes_eval.scoring.signatures import signature
from hermes_tool_policy.common import yamlfile
from hermes_tool_policy.status import status
from tests.support.schemas import validate

from .conftest import event

TERMINAL = event("terminal", {"command": "ls"})


def test_an_edit_of_the_same_size_and_time_takes_effect(profile):
    for action in ("allow", "deny ", "allow"):
        profile.write(f"tools: {{terminal: {action}}}")
        os.utime(profile.manifest, ns=(1, 1))
        assert [bool(profile.call("terminal")), bool(profile.shell(TERMINAL))] == [action == "deny "] * 2
    assert len({line["policy_rev"] for line in profile.decisions()}) == 2


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_text("mode: observe\ntools: [\n"),
        lambda path: path.write_text(""),
        lambda path: path.write_bytes(b"\xff\x00" * 2_000_000),
        lambda path: path.write_text("tools: " + "[" * 5000),
        os.mkfifo,
        os.mkdir,
        lambda path: path.symlink_to("/dev/zero"),
        lambda path: path.symlink_to("nowhere"),
    ],
)
def test_the_last_good_manifest_outlives_a_broken_one_and_the_process(profile, damage):
    profile.write("tools: {terminal: deny}")
    assert profile.call("terminal")
    revision = status(profile.home).revision
    profile.manifest.unlink()
    damage(profile.manifest)
    assert profile.shell(TERMINAL) and profile.shell(TERMINAL) and profile.call("terminal")
    assert not profile.call("read_file")
    found = profile.json("status", code=1)
    assert (found["mode"], found["revision"]) == ("enforce", revision) and "policy.yaml" in found["error"]
    assert profile.decisions()[-1]["manifest_broken"]


def test_the_plugin_remembers_a_good_manifest_that_it_could_not_save(profile):
    (profile.folder / "last-good.json").mkdir()
    profile.write("tools: {terminal: deny}")
    assert profile.call("terminal") and profile.shell(TERMINAL)
    profile.write("tools: [")
    assert profile.call("terminal")


@pytest.mark.parametrize("saved", ["", "[]", '{"policy": {"tools": 7}, "revision": 1}'])
def test_a_damaged_copy_is_made_again(profile, saved):
    profile.write("tools: {terminal: deny}")
    (profile.folder / "last-good.json").write_text(saved)
    assert profile.shell(TERMINAL) and "terminal" in (profile.folder / "last-good.json").read_text()


def test_without_a_good_manifest_calls_run_unless_it_asks_to_fail_closed(profile):
    assert not profile.call("terminal") and status(profile.home).mode is None
    for mode, on_error, blocked in (("enforce", "allow", False), ("observe", "deny", False), ("enforce", "deny", True)):
        profile.write(f"on_error: {on_error}  # chosen\ntools: [", mode)
        assert bool(profile.call("terminal")) == bool(profile.shell(TERMINAL)) == blocked
    profile.write("tools: {terminal: deny}")
    assert profile.call("terminal")
    profile.manifest.unlink()
    assert not profile.call("terminal") and not profile.shell(TERMINAL)


def test_status_writes_nothing(profile):
    profile.write("", "observe")
    assert status(profile.home).mode == "observe" and os.listdir(profile.folder) == ["policy.yaml"]


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("terminal: {acton: deny}", "did you mean 'action'"),
        ("terminal: {action: dney}", "did you mean 'deny'"),
        ("patch: {paths: {whitin: [/a]}}", "did you mean 'within'"),
        ("patch: {paths: {within: [docs]}}", "is relative"),
        ("patch: {paths: {within: }}", "expected a list"),
        ("patch: {paths: {never: [$HOME/.ssh]}}", "not expanded"),
        ("patch: {paths: {never: [~.ssh]}}", "did you mean '~/.ssh'"),
        ('terminal: {deny_args: {command: ["\\bgit"]}}', "single quotes"),
        ("terminal: {deny_args: {command: ['(']}}", "not a regular expression"),
        ("cronjob_manage: allow", "the same tool as 'cronjob' on line 3"),
        ("terminal, patch: deny", "one tool"),
    ],
)
def test_check_names_file_line_and_remedy(profile, entry, words):
    profile.write(f"tools:\n  cronjob: deny\n  {entry}")
    printed = profile.command("check", code=1).output
    assert printed.startswith(f"{profile.manifest}:4: ") and words in printed
    assert profile.json("check", code=1)["error"]["line"] == 4


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("tools: {write_flie: deny}", ":2: warning: tools.write_flie: Hermes has no built-in tool of this name; did"),
        ("tools: {'browsr_*': deny}", "no built-in tool fits this glob; did you mean 'browser_*'"),
        ("tools: {read_file: {paths: {never: '*.{pem,key}'}}}", "braces are not expanded"),
        ("tools: {read_file: {paths: {never: /home/$USER/.ssh}}}", "variables are not expanded"),
        ("tools: {read_file: {paths: {never: [~/.ssh ~/.aws]}}}", "read as one place"),
        ("tools: {terminal: {deny_args: {comand: x}}}", "did you mean 'command'"),
        ("tools: {terminal: {deny_args: {command: '(a+)+b'}}}", "may be very slow"),
        ("tools: {write_file: deny, patch: deny}", "write_file is denied, but terminal and execute_code are allowed"),
        ("defaults: {write: deny}\ntools: {patch: allow}", "write_file is denied, but patch is allowed"),
        ("defaults: {write: deny}\ntools: {cronjob: allow}", "without hooks"),
        ("tools: {read_file: {paths: {never: ~/.ssh}}}", "search_files are allowed"),
        ("defaults: {write: deny}\ntools: {patch: {action: allow, paths: {within: ~}}}", "rewrite this manifest"),
        ("defaults: {write: deny}", "cannot finish its card"),
    ],
)
def test_check_warns(profile, text, words):
    profile.write(text)
    assert words in profile.command("check").output
    profile.command("check", "--strict", code=1)


def test_a_tight_manifest_has_no_warning(profile):
    within = "{action: allow, paths: {within: [~/site]}}"
    profile.write(f"defaults: {{write: deny}}\ntools: {{'kanban_[cb][ol]*': allow, write_file: {within}}}")
    assert profile.json("check")["warnings"] == []


def test_the_presets_are_valid_private_and_never_overwrite_by_accident(profile):
    profile.folder.rmdir()
    profile.command("init")
    assert profile.json("check")["warnings"] == [] and profile.json("status")["mode"] == "describe"
    assert [path.stat().st_mode & 0o777 for path in (profile.folder, profile.manifest)] == [0o700, 0o600]
    first = profile.manifest.read_text()
    assert "--force" in profile.command("init", code=2).output
    profile.command("init", "--preset", "read-only", "--force")
    assert (profile.folder / "policy.yaml.bak").read_text() == first and profile.json("check")["warnings"] == []
    decisions = [profile.json("explain", tool)["decision"] for tool in ("read_file", "kanban_complete", "terminal")]
    assert decisions == ["allow", "allow", "deny"]
    validate("policy", yamlfile.load(profile.manifest).data())
    profile.manifest.write_text(first.replace("  # ", "  "))
    validate("policy", yamlfile.load(profile.manifest).data())
    assert profile.json("explain", "terminal", '{"command": "git push"}')["rule"] == "tools.terminal.deny_args.command"


def test_explain_resolves_like_the_installed_adapter_and_logs_nothing(profile, monkeypatch):
    monkeypatch.chdir(profile.user)
    profile.write("tools: {write_file: {paths: {within: [~/site]}}}")
    call = ("explain", "write_file", '{"path": "site/a.md"}')
    assert profile.json(*call)["paths"] == [f"{profile.user}/site/a.md"]
    assert "rule: tools.write_file.paths.within" in profile.command(*call, "--cwd", "/srv").output
    profile.command("install", "--shell-hook")
    assert "absolute" in profile.json(*call)["message"] and not profile.log.exists()
    assert "not valid JSON" in profile.command("explain", "terminal", "{ls}", code=2).output


@pytest.mark.parametrize(("mode", "home"), [("real", "."), ("profile", ".hermes/home")])
def test_explain_takes_the_tilde_as_hermes_does(profile, mode, home):
    (profile.home / "home").mkdir()
    (profile.home / "config.yaml").write_text(f"terminal: {{home_mode: {mode}}}")
    profile.write("tools: {write_file: {paths: {within: [~/site]}}}")
    call = ("explain", "write_file", '{"path": "~/site/a.md"}')
    done = profile.command(*call)
    assert done.stdout.startswith("allow") == (mode == "real")
    assert f"Taking ~ as {profile.user / home}," in done.stderr
    profile.command("install", "--shell-hook")
    assert profile.json(*call)["rule"] == "tools.write_file.paths"


def test_explain_and_status_say_when_a_broken_manifest_blocks_everything(profile):
    profile.write("on_error: deny\ntools: [")
    answer = profile.json("explain", "read_file")
    assert answer["blocked"] and answer["message"] == profile.call("read_file")
    assert "blocks every call" in profile.command("status", code=1).stdout


@pytest.mark.parametrize(
    ("tools", "words"),
    [
        ("{file: deny}", "name its tools: patch, read_file, search_files, write_file"),
        ("{Web: deny}", "name its tools: web_extract, web_search"),
        ("{terminal: deny, execute_code: deny}", "terminal is denied, but browser_exec is allowed"),
        ("{web_extract: {domains: {allow: [a.org]}}}", "terminal and execute_code are allowed and can reach any host"),
    ],
)
def test_check_warns_of_toolsets_and_other_routes(profile, tools, words):
    profile.write(f"tools: {tools}")
    assert words in profile.command("check").output


def test_a_read_only_worker_may_hand_its_card_on(profile):
    profile.command("init", "--preset", "read-only", "--mode", "enforce")
    assert not profile.call("kanban_request_review") and profile.call("browser_exec")
    assert all(line["known"] for line in profile.decisions())


def test_a_record_keeps_the_name_of_the_rule(profile):
    profile.write("defaults: {write: deny}\ntools: {read_file: {paths: {never: [/srv]}}}")
    assert "Rule defaults.write denies" in signature(profile.call("memory"))
    masked = signature(profile.call("read_file", {"path": "/srv/a.md"}))
    assert "Rule tools.read_file.paths.never denies" in masked and "/srv" not in masked


def test_the_tools_and_arguments_of_later_releases_are_known(profile):
    profile.write(
        "defaults: {write: deny}\ntools:\n  'a2a_*': {}\n"
        "  terminal: {deny_args: {notify: x, heartbeat: x, persist_on_release: x}}\n"
        "  execute_code: {deny_args: {reset: x}}\n  search_files: {deny_args: {order: x}}"
    )
    assert [warning for warning in profile.json("check")["warnings"] if warning["kind"] == "typo"] == []
    tools = ("a2a_list", "a2a_history", "a2a_discover", "a2a_call", "a2a_orchestrate")
    assert [tool for tool in tools if profile.call(tool)] == ["a2a_call", "a2a_orchestrate"]
