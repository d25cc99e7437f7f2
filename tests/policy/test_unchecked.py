"""A call that cannot be checked is denied by default, if a rule could have denied it."""

import json

import pytest

from hermes_tool_policy.engine.checks.paths import Paths

from .conftest import event

NO_PUSH = "tools: {terminal: {commands: {deny: [git push, rm -rf]}}}"
COMPUTED = {"command": "git $verb"}


def fail(*_):
    raise ZeroDivisionError


@pytest.mark.parametrize(("setting", "blocked"), [("", True), ("on_error: deny", True), ("on_error: allow", False)])
def test_both_hooks_explain_and_replay_agree(profile, setting, blocked):
    profile.write(f"{setting}\n{NO_PUSH}")
    assert bool(profile.call("terminal", COMPUTED)) == bool(profile.shell(event("terminal", COMPUTED))) == blocked
    assert profile.json("explain", "terminal", json.dumps(COMPUTED))["blocked"] == blocked
    replayed = profile.json("replay", profile.manifest)
    assert [call["rule"] for call in replayed["blocked"]] == ["on_error"] * 2 * blocked
    assert replayed["cannot_judge"] == []


def test_observe_mode_only_logs_the_deny(profile):
    profile.write(NO_PUSH, "observe")
    assert profile.call("terminal", COMPUTED) is None and profile.decisions()[-1]["decision"] == "deny"


@pytest.mark.parametrize(
    ("mode", "manifest", "blocked"),
    [
        ("enforce", "", False),
        ("enforce", "tools: {terminal: allow, '*': {access: read}}", False),
        ("enforce", "tools: {cronjob: {action: deny, mode: observe}}", False),
        ("enforce", "tools: {cronjob: deny}", True),
        ("enforce", "defaults: {write: deny}", True),
        ("enforce", NO_PUSH, True),
        ("observe", NO_PUSH, False),
        ("observe", "tools: {cronjob: {action: deny, mode: enforce}}", True),
    ],
)
def test_an_event_without_a_tool_is_denied_if_any_rule_enforces(profile, mode, manifest, blocked):
    profile.write(manifest, mode)
    assert bool(profile.shell("{}")) == bool(profile.call("")) == blocked


@pytest.mark.parametrize(
    ("preset", "blocked"), [("allow-all", False), ("read-only", True), ("read-only-terminal", True)]
)
def test_the_presets_have_the_default(profile, preset, blocked):
    profile.command("init", "--preset", preset, "--mode", "enforce")
    assert bool(profile.shell("{}")) == blocked


def test_a_fault_of_ours_denies_only_the_tools_that_have_a_rule(profile, monkeypatch):
    monkeypatch.setattr(Paths, "decide", fail)
    profile.write("tools: {read_file: {paths: {never: [.env]}}}")
    assert profile.rule("read_file", path="/a") == "on_error" and profile.call("todo") is None
    profile.write("on_error: allow\ntools: {read_file: {paths: {never: [.env]}}, cronjob: deny}")
    assert profile.call("read_file", {"path": "/a"}) is None and profile.call("cronjob")


@pytest.mark.parametrize(
    ("text", "blocked"),
    [
        ("tools: {terminal: deny", True),
        ("tools:\n  read_file:\n    paths: {never: [", True),
        ("on_error: allow\ntools: {terminal: deny", False),
        ("# terminal: deny\ntools: [", False),
    ],
)
def test_a_manifest_that_was_never_good_blocks_if_it_shows_a_rule(profile, text, blocked):
    profile.write(text)
    assert bool(profile.call("terminal")) == bool(profile.shell(event("terminal", {}))) == blocked


@pytest.mark.parametrize(("setting", "blocked"), [("", True), ("on_error: allow", False)])
def test_the_old_default_in_the_first_releases_saved_manifest_is_no_choice(profile, setting, blocked):
    policy = {"mode": "enforce", "on_error": "allow", "tools": [{"key": "cronjob", "action": "deny"}]}
    (profile.folder / "last-good.json").write_text(json.dumps({"version": "0.1.0", "policy": policy, "revision": "1"}))
    profile.write(f"{setting}\ntools: [")
    assert bool(profile.shell("{}")) == bool(profile.shell("{}")) == blocked  # the second reads the copy saved anew
    assert profile.call("todo") is None


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("PYTHONPATH=src python -m pytest", None),
        ('export PYTHONPATH="$PWD:$PYTHONPATH" PATH=~/bin:$PATH; make', None),
        ("ENV=test HOME=/tmp/h LD_LIBRARY_PATH=lib NODE_OPTIONS=--trace-warnings GIT_DIR=.git npm test", None),
        ("set -a; . ./.env; set +a; echo > /dev/tcp/example.test/80", None),
        ("GIT_SSH_COMMAND='ssh -i key' git pull", None),
        ("PYTHONPATH=src git push", "tools.terminal.commands.deny"),
        ("GIT_EDITOR='rm -rf a' git commit", "tools.terminal.commands.deny"),
        ("PYTHONPATH=src git $verb", "on_error"),
        ("PYTHONPATH='a[$(git push)]'", "on_error"),
        ("PAGER=$tool git log", "on_error"),
        ("BASH_ENV='$(git push)' bash a.sh", "on_error"),
        ("PS4='$(git push)'; set -x; ls", "on_error"),
    ],
)
def test_under_a_deny_list_a_variable_counts_only_if_it_can_hide_a_program(profile, line, expected):
    profile.write(NO_PUSH)
    assert profile.rule("terminal", command=line) == expected
    replayed = profile.json("replay", profile.manifest)
    assert replayed["allowed"] == (expected is None)


def test_a_variable_that_moves_the_home_does_not_get_a_redirection_past_paths(profile):
    profile.write("tools: {terminal: {commands: {deny: [git push]}, paths: {within: ['~', /srv]}}}")
    assert profile.rule("terminal", command="HOME=/etc; ls > ~/a") == "tools.terminal.paths"
    assert profile.rule("terminal", command="HOME=/etc ls > /srv/a 2> /dev/null") is None
    assert profile.rule("terminal", command='out=~/a; PYTHONPATH=. ls > "$out"') is None
