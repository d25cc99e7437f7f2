"""What earlier releases wrote and installed still works. The files are their own, with /opt/venv for their place."""

import runpy
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest

from hermes_tool_policy.engine import days
from hermes_tool_policy.logs import read_metrics
from hermes_tool_policy.wiring.loader import PACKAGE
from tests.policy.conftest import Turn, event
from tests.support.programs import BIN, ROOT
from tests.support.schemas import validate

RELEASED = ROOT / "tests" / "released" / "v1" / "policy"
CALLS = [
    ("read_file", {"path": "/srv/site/.env"}, "tools.read_file.paths.never"),
    ("write_file", {"path": "/srv/site/a.md"}, None),
    ("write_file", {"path": "/srv/other/a.md"}, "tools.write_file.paths.within"),
    ("terminal", {"command": "git status"}, None),
    ("terminal", {"command": "git push"}, "tools.terminal.deny_args.command"),
    ("cronjob", {}, "tools.cronjob"),
    ("memory", {}, "defaults.write"),
    ("mcp__github__get_issue", {}, None),
]


def upgrade(profile, adapter, release="v1"):
    """Make the profile one that the release set up, in a venv that has since been upgraded."""
    shutil.copytree(ROOT / "tests" / "released" / release / "policy" / adapter, profile.home, dirs_exist_ok=True)
    for path in profile.home.rglob("*.*"):
        text = path.read_text().replace("/opt/venv/bin", str(BIN))
        path.write_text(text.replace("/opt/venv/hermes_tool_policy", str(PACKAGE)))


def test_the_released_logs_are_read_whole(profile):
    upgrade(profile, "plugin")
    decisions, metrics = profile.decisions(), list(read_metrics(profile.home))
    assert [line["blocked"] for line in decisions] == [rule is not None for _, _, rule in CALLS]
    assert [line.get("total_tokens") for line in metrics] == [None, None, 4050]
    for name, lines in (("decision", decisions), ("metric", metrics)):
        for line in lines:
            validate(name, line)
    replayed = profile.json("replay", profile.manifest)
    assert [call["rule"] for call in replayed["blocked"]] == [rule for _, _, rule in CALLS if rule]
    assert profile.json("coverage")["calls"] == len(CALLS)


@pytest.mark.parametrize("manifest", ["unchanged", "broken"])
def test_the_released_last_good_manifest_decides_as_it_did(profile, manifest):
    upgrade(profile, "plugin")
    revision = profile.decisions()[0]["policy_rev"]
    if manifest == "broken":
        profile.manifest.write_text("tools: [")
    assert [profile.rule(tool, **args) for tool, args, _ in CALLS] == [rule for _, _, rule in CALLS]
    assert profile.decisions()[-1]["policy_rev"] == revision
    assert "schedules nothing" in profile.shell(event("cronjob", {}))
    assert "log: {max_mb: 8.0, backups: 2}" in profile.command("coverage", "--draft").stdout


@pytest.mark.parametrize("release", ["v1", "v2"])
def test_a_released_loader_works_until_install_replaces_it(profile, release):
    upgrade(profile, "plugin", release)
    loader = runpy.run_path(str(profile.home / "plugins" / "tool-policy" / "__init__.py"), run_name=release)
    hooks = {}
    loader["register"](SimpleNamespace(register_hook=hooks.__setitem__))
    assert "tools.cronjob" in hooks["pre_tool_call"](tool_name="cronjob", args={})["message"]
    assert sys.modules[f"{release}_package"].__path__ == [str(PACKAGE)]
    assert "out of date" in profile.command("status").output
    profile.command("install")
    assert "out of date" not in profile.command("status").output and (PACKAGE / "plugin.py").exists()


def test_the_released_count_of_a_day_goes_on(profile, monkeypatch):
    upgrade(profile, "plugin", "v2")
    monkeypatch.setattr(days, "today", lambda: "2026-12-29")
    assert profile.json("status")["limits"][0]["used"] == 4050
    assert Turn(profile).request(1000) is None and "today: 5050," in Turn(profile).request().content


def test_the_released_shell_hook_entries_run(profile):
    upgrade(profile, "shell")
    command = str(BIN / "hermes-tool-policy-hook")
    assert (profile.home / "config.yaml").read_text().count(command) == 4
    assert "tools.cronjob" in subprocess.check_output(command, input=event("cronjob", {}), text=True)
    assert profile.json("status")["adapters"] == ["shell"]


@pytest.mark.parametrize("adapter", ["plugin", "shell"])
def test_uninstall_undoes_what_the_release_installed(profile, adapter):
    upgrade(profile, adapter)
    profile.command("uninstall")
    assert (profile.home / "config.yaml").read_text() == "model: {default: qwen3-30b}\n"
    assert sorted(path.name for path in profile.home.iterdir()) == ["config.yaml", "tool-policy"]
