"""`install` and `uninstall` on configs as people and Hermes write them."""

import difflib
import json
import os
import shutil
import subprocess
import sys

import pytest
from ruamel.yaml import YAML

from hermes_tool_policy.engine.events import EVENTS
from hermes_tool_policy.wiring import install, loader

CONFIGS = [
    "",
    "# only a comment",
    "{}",
    "model: m\rhooks:\r",
    '{"model": {"default": "m"}, "plugins": {"enabled": null}}\n',
    "---\nmodel: m  # mine\n\n# the end\n...\n",
    "\ufeffmodel: é💥\r\nplugins:\r\n  enabled:\r\n  - other # why\r\nhooks:\r\n\r\nlast: 1\r\n",
    "hooks: {}  # none yet\nplugins:\n    enabled: []\n    disabled: [x]\nnote: |\n  text\n\n",
    "plugins: off\nhooks: no\nlimit: 100_000\nodd: .nan\n",
    "plugins:   # later\n# between\nhooks: null",
    "plugins: {enabled: [a, 'b',], more: 1}\nhooks: {pre_tool_call: [{command: /bin/mine}]}\n",
    "plugins:\n  disabled:\n  other: >\n    folded\nhooks:\n  post_tool_call:\n",
    "hooks:\n  # audit\n  pre_tool_call:\n    -   command: /bin/mine  # keep\n        matcher: |\n          terminal\n"
    "    # - command: old\n  pre_api_request: ~\nplugins:\n  enabled:\n  # - off\nz: 0o17\n",
]


def load(path):
    yaml = YAML(typ="safe", pure=True)
    yaml.version = (1, 1)
    return yaml.load(path.read_text("utf-8-sig")) or {}


def snapshot(profile):
    return {path: path.read_bytes() for path in profile.home.rglob("*") if path.is_file()}


@pytest.mark.parametrize("text", CONFIGS)
def test_install_adds_only_its_own_and_uninstall_restores_every_byte(profile, text):
    config = profile.home / "config.yaml"
    config.write_bytes(text.encode())
    config.chmod(0o640)
    before = load(config)
    for flags, adapter in (([], "plugin"), (["--shell-hook"], "shell"), ([], "plugin"), (["--shell-hook"], "shell")):
        profile.command("install", *flags)
        files, after = snapshot(profile), load(config)
        assert "already" in profile.command("install", *flags).output and snapshot(profile) == files
        assert profile.json("status")["adapters"] == [adapter]
        if flags:
            ours = {"command": install.hook_command(), "timeout": 10}
            for event in EVENTS:
                assert after["hooks"][event] == [*((before.get("hooks") or {}).get(event) or []), ours]
        else:
            assert after["plugins"]["enabled"] == [*((before.get("plugins") or {}).get("enabled") or []), "tool-policy"]
        changes = difflib.SequenceMatcher(None, text, config.read_bytes().decode(), autojunk=False).get_opcodes()
        lost = "".join(text[start:end] for kind, start, end, *_ in changes if kind in ("delete", "replace"))
        assert set(lost) <= set(" null[]{}~off")
    profile.command("uninstall")
    assert config.read_bytes() == text.encode() and config.stat().st_mode & 0o777 == 0o640
    assert sorted(os.listdir(profile.home)) == ["config.yaml", "tool-policy"]
    profile.command("uninstall")


def test_a_config_that_install_created_goes_again(profile):
    profile.command("install")
    assert (profile.home / "config.yaml").read_text() == "plugins:\n  enabled:\n    - tool-policy\n"
    profile.command("uninstall")
    assert os.listdir(profile.home) == ["tool-policy"]


def test_every_module_that_a_hook_can_import_is_in_the_copy(profile):
    profile.command("install")
    copy = loader.loaded_package(profile.home)
    modules = [".".join(path.relative_to(copy.parent).with_suffix("").parts) for path in copy.glob("*/**/*.py")]
    assert len(modules) > 40
    code = f"import {copy.name}.plugin, {', '.join(modules)}, sys\n"
    code += "assert not {'hermes_tool_policy', 'click', 'rich'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=copy.parent, check=True)


def test_install_refreshes_the_copy_and_keeps_the_one_that_a_gateway_may_be_running(profile, monkeypatch):
    upgraded = shutil.copytree(loader.PACKAGE, profile.user / "upgraded", ignore=shutil.ignore_patterns("*.pyc"))
    monkeypatch.setattr(loader, "PACKAGE", upgraded)
    profile.command("install")
    copies = [loader.loaded_package(profile.home)]
    for release in range(2):
        assert "out of date" not in profile.command("status").output
        with (upgraded / "engine" / "rules.py").open("a") as source:
            source.write(f"# {release}\n")
        assert "out of date" in profile.command("status").output
        assert profile.command("install").output.count("Changed") == 1
        profile.command("install")
        copies.append(loader.loaded_package(profile.home))
        assert set(copies[0].parent.glob("*/")) == set(copies[-2:]) and copies[-1] != copies[-2]


def test_the_folder_of_deleted_profiles_is_no_profile(profile):
    (profile.home / "profiles" / ".deleted").mkdir(parents=True)
    assert profile.command("install", "-p", ".deleted", code=2).output.endswith("it has: default\n")


def test_only_our_commands_are_approved_and_revoked(profile):
    allowlist, config = profile.home / "shell-hooks-allowlist.json", profile.home / "config.yaml"
    theirs = {"event": "post_tool_call", "command": "/bin/theirs"}
    allowlist.write_text(json.dumps({"approvals": [theirs], "other": 1}))
    config.write_text(
        "hooks:\n  pre_tool_call:\n  - command: '\"/old venv/hermes-tool-policy-hook\"'\n  - command: /x\n"
    )
    assert "cannot be run" in profile.command("status", code=1).output
    profile.command("install", "--shell-hook")
    approved = [(entry["event"], entry["command"]) for entry in json.loads(allowlist.read_text())["approvals"]]
    assert approved == [tuple(theirs.values()), *((event, install.hook_command()) for event in EVENTS)]
    assert "old venv" not in config.read_text() and "auto_accept" not in config.read_text()
    profile.command("uninstall")
    assert json.loads(allowlist.read_text()) == {"approvals": [theirs], "other": 1}
    assert config.read_text() == "hooks:\n  pre_tool_call:\n  - command: /x\n"


def test_uninstall_works_after_the_config_was_rewritten_and_our_directory_deleted(profile):
    config, real = profile.home / "config.yaml", profile.user / "dotfiles.yaml"
    real.write_text("plugins: {disabled: [tool-policy, x]}\n")
    config.symlink_to(real)
    profile.command("install")
    assert load(real) == {"plugins": {"disabled": ["x"], "enabled": ["tool-policy"]}}
    real.write_text("plugins:\n  enabled:\n  - tool-policy\n  - later\nmodel: m\n")
    shutil.rmtree(profile.folder)
    profile.command("uninstall")
    assert real.read_text() == "plugins:\n  enabled:\n  - later\nmodel: m\n" and config.is_symlink()


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("config.yaml", "hooks: [\n", "config.yaml:2: not valid YAML"),
        ("config.yaml", "hooks: mine\n", "expects a list"),
        ("config.yaml", "hooks: {pre_tool_call: &mine [{command: a}], post_tool_call: *mine}\n", "by hand"),
        ("config.yaml", "base: &base {pre_tool_call: [{command: a}]}\nhooks: *base\n", "by hand"),
        ("shell-hooks-allowlist.json", "{", "not valid JSON"),
    ],
)
def test_what_cannot_be_edited_safely_is_left_alone(profile, name, text, words):
    (profile.home / name).write_text(text)
    files = snapshot(profile)
    assert words in profile.command("install", "--shell-hook", code=2).output and snapshot(profile) == files


def test_one_profile_is_wired_and_only_by_its_owner(profile, monkeypatch):
    (profile.home / "profiles" / "docs").mkdir(parents=True)
    profile.command("install", "-p", "docs")
    assert [profile.json("status", *flags)["adapters"] for flags in ([], ["-p", "docs"])] == [[], ["plugin"]]
    assert "no profile 'doc'" in profile.command("install", "-p", "doc", code=2).output
    monkeypatch.setattr(os, "geteuid", lambda: profile.home.stat().st_uid + 1)
    assert "as that user" in profile.command("install", code=2).output


@pytest.mark.parametrize(
    ("value", "accepted"), [("yes", True), ("On", True), ("'1'", True), ("off", False), (1, False)]
)
def test_auto_accept_is_read_as_hermes_reads_it(profile, value, accepted):
    profile.command("install", "--shell-hook")
    (profile.home / "shell-hooks-allowlist.json").unlink()
    with (profile.home / "config.yaml").open("a") as config:
        config.write(f"hooks_auto_accept: {value}\n")
    assert ("not approved" not in profile.command("status", code=0 if accepted else 1).output) == accepted


def test_of_two_equal_keys_the_last_counts_as_in_hermes(profile):
    config, text = profile.home / "config.yaml", "plugins: {enabled: [tool-policy]}\nplugins: {enabled: [other]}\n"
    config.write_text(text)
    assert profile.json("status")["adapters"] == []
    profile.command("install")
    assert config.read_text() == text.replace("[other]", '[other, "tool-policy"]')
    profile.command("uninstall")
    assert config.read_text() == text
