"""What version 0.1.0 wrote and installed still works. The files are its own, with /opt/venv for where it was."""

import runpy
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest

from hermes_tool_policy.logs import read_metrics
from hermes_tool_policy.wiring.loader import PACKAGE
from tests.policy.conftest import event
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


def upgrade(profile, adapter):
    """Make the profile one that the release set up, in a venv that has since been upgraded."""
    shutil.copytree(RELEASED / adapter, profile.home, dirs_exist_ok=True)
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


def test_the_released_loader_loads_this_package(profile):
    upgrade(profile, "plugin")
    loader = runpy.run_path(str(profile.home / "plugins" / "tool-policy" / "__init__.py"), run_name="released")
    hooks = {}
    loader["register"](SimpleNamespace(register_hook=hooks.__setitem__))
    assert hooks["pre_tool_call"](tool_name="cronjob", args={})["action"] == "block"
    assert sys.modules["released_package"].__path__ == [str(PACKAGE)]
    assert profile.json("status")["adapters"] == ["plugin"]


def test_status_says_that_a_released_plugin_which_still_runs_holds_no_limit(profile):
    upgrade(profile, "plugin")
    profile.write("limits: {api_calls: 4}")
    (limit,) = profile.json("status")["limits"]
    assert limit["held"] == "no" and "restart a running gateway" in limit["how"]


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
