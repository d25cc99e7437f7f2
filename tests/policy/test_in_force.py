"""Check, the panel, doctor, status and explain agree on whether a policy is in force."""

import json
import os
import re
import shlex
import shutil
from datetime import UTC, datetime, timedelta

import pytest
from click.testing import CliRunner

from hermes_eval import cli
from hermes_eval.doctor import hook
from hermes_eval.status.enforcement import enforcement
from hermes_eval.store import hooks
from hermes_tool_policy import logs
from hermes_tool_policy.common.homes import Home
from tests.policy.test_doctor import log_run
from tests.policy.test_released import upgrade

CODEX = "model: {provider: %s, openai_runtime: codex_app_server}\n"
FAILED = "WARNING hermes_cli.plugins: Failed to load plugin '%s': load timed out after 10s"
STARTED = "INFO hermes_cli.plugins: Plugin discovery complete: 53 found, 46 enabled"


def evaluate(*args):
    return CliRunner().invoke(cli.main, list(map(str, args)), catch_exceptions=False)


def check(*args):
    others = ["--ignore=collector", "--ignore=clock"]
    return evaluate("check", *others, *args)


def told(profile):
    """Return the one problem that all five tell, in the words of `status`; None if all are quiet."""
    evaluate("collect")
    done = check("--json")
    problems = json.loads(done.stdout)["problems"]
    assert len(problems) == done.exit_code
    texts = profile.json("status", code=done.exit_code)["problems"]
    assert [text.partition(";")[0] for text in texts] == [problem["summary"] for problem in problems]
    assert profile.json("explain", "terminal")["problems"] == texts
    assert ("not in force" in profile.command("explain", "terminal").stdout) == bool(texts)
    found = [finding.text for finding in hook.check(Home(profile.home)) if finding.level == "problem"]
    assert found == [f"profile default: {text}" for text in texts]
    assert ("The tool policy needs attention" in evaluate("panel", "-o", "-").stdout) == bool(texts)
    return texts[0] if texts else None


def install(profile, adapter="plugin"):
    """Install it as if an hour ago."""
    profile.write("")
    profile.command("install", *["--shell-hook"] * (adapter == "shell"))
    record = profile.folder / "install.json"
    at = datetime.now(UTC) - timedelta(hours=1)
    record.write_text(json.dumps(json.loads(record.read_text()) | {"ts": at.isoformat()}))


def log(profile, minutes, *messages):
    (profile.home / "logs").mkdir(exist_ok=True)
    with (profile.home / "logs" / "agent.log").open("a") as file:
        for message in messages:
            file.write(f"{datetime.now() + timedelta(minutes=minutes):%Y-%m-%d %H:%M:%S},000 {message}\n")


def test_no_policy_is_quiet(profile):
    log_run(profile, "s", -5)
    assert not told(profile)
    profile.command("init")
    log_run(profile, "t", 1)
    assert not told(profile)


@pytest.mark.parametrize("by_release", [False, True])
def test_a_hook_that_left_the_config_is_told_until_it_is_uninstalled(profile, adapter, by_release):
    upgrade(profile, adapter) if by_release else install(profile, adapter)
    assert not told(profile)
    (profile.home / "config.yaml").write_text("model: {default: m}\n")
    (profile.home / "shell-hooks-allowlist.json").unlink(missing_ok=True)
    log_run(profile, "s", -5)
    assert "no longer in" in told(profile)
    profile.command("uninstall")
    log_run(profile, "t", 1)
    assert not told(profile)


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ("plugins: {enabled: [], disabled: [tool-policy]}", "but in plugins.disabled"),
        ("plugins: {enabled: [tool-policy], disabled: [tool-policy]}", "plugins.disabled, which wins"),
        ("plugins: {enabled: tool-policy}", "no longer in plugins.enabled"),
        ("plugins: [", "not valid YAML"),
        ("plugins: {enabled: [tool-policy]}\n" + CODEX % "openai-codex", "Codex runtime"),
        ("plugins: {enabled: [tool-policy]}\nmodel: {api_mode: codex_app_server}", "Codex runtime"),
        ("plugins: {enabled: [tool-policy]}\nproviders: {mine: {}}\n" + CODEX % "mine", "Codex runtime"),
    ],
)
def test_a_config_that_turns_it_off_is_one_problem(profile, config, words):
    install(profile)
    (profile.home / "config.yaml").write_text(config)
    log_run(profile, "s", -5)
    assert words in told(profile)


@pytest.mark.parametrize("model", [CODEX % "anthropic", "model: {provider: openai-codex}\n", "model: m\n"])
def test_other_runtimes_are_quiet(profile, model):
    (profile.home / "config.yaml").write_text(model)
    install(profile)
    assert not told(profile)


def test_the_codex_runtime_is_quiet_without_a_policy(profile):
    (profile.home / "config.yaml").write_text(CODEX % "openai")
    assert not told(profile)
    install(profile)
    assert "Codex" in told(profile)
    profile.command("uninstall")
    assert not told(profile)


@pytest.mark.parametrize(
    ("adapter", "lost", "words"),
    [
        ("shell", "shell-hooks-allowlist.json", "not approved"),
        ("plugin", "plugins/tool-policy/plugin.yaml", "does not hold it"),
        ("plugin", "plugins/tool-policy/__init__.py", "does not hold it"),
    ],
)
def test_a_lost_file_is_told_until_the_next_install(profile, adapter, lost, words):
    install(profile, adapter)
    (profile.home / lost).unlink()
    log_run(profile, "s", -5)
    assert words in told(profile)
    profile.command("install", *["--shell-hook"] * (adapter == "shell"))
    assert not told(profile)


def test_a_failed_load_is_told_until_hermes_starts_without_one(profile):
    install(profile)
    log(profile, -90, FAILED % "tool-policy", STARTED)
    log(profile, -30, FAILED % "tool-policy-extras")
    assert not told(profile)
    log(profile, -20, FAILED % "tool-policy", FAILED % "tool-policy", STARTED, STARTED)
    assert "load timed out" in told(profile)
    log(profile, -10, STARTED)
    assert not told(profile)


def test_silence_is_told_until_a_run_of_the_same_platform_has_a_decision(profile):
    log_run(profile, "before", -90, platform="telegram")
    install(profile)
    log_run(profile, "talk", -50, tools=False)
    assert not told(profile)
    log_run(profile, "unseen", -40, platform="telegram")
    log_run(profile, "chat", -30, seen_by=profile.home)
    assert "silent in 1 of 2 runs whose tools ran: unseen." in told(profile)
    log_run(profile, "unseen", -20, platform="telegram", seen_by=profile.home)
    assert not told(profile)


def test_once_and_notify_tell_it_once_and_again_when_it_returns(profile):
    sent = profile.user / "sent"

    def alert():
        sent.write_text("")
        assert evaluate("notify", "--command", f"tee {sent}").exit_code == 0
        return sent.read_text()

    log_run(profile, "before", -90)
    evaluate("collect")
    for _ in range(2):
        install(profile)
        assert check("--once").exit_code == 0 and "needs" not in alert()
        (profile.home / "config.yaml").write_text("")
        assert [check("--once").exit_code for _ in range(2)] == [1, 0]
        assert "plugins.enabled" in alert() and not alert()
    install(profile)
    assert "recovered" in alert().lower()


def test_only_the_chosen_profiles_of_this_home_are_asked(profile):
    (profile.home / "profiles" / "docs").mkdir(parents=True)
    profile.command("install", "-p", "docs")
    (profile.home / "profiles" / "docs" / "config.yaml").unlink()
    assert "hermes-tool-policy status -p docs" in check().stdout
    (profile.user / "other.jsonl").touch()
    for options in (["-p", "default"], ["--ignore", "policy"], ["--store", profile.user / "other.jsonl"]):
        assert check(*options).exit_code == 0


def test_a_broken_manifest_is_a_problem_in_check(profile):
    install(profile)
    profile.write("tools: [")
    assert "manifest is broken" in check().stdout


def test_a_period_of_a_large_log_is_found_without_reading_the_rest(profile, monkeypatch):
    first = datetime(2026, 1, 1, tzinfo=UTC).timestamp()
    for path, seconds in ((profile.folder / "decisions.jsonl.1", range(9000)), (profile.log, range(9000, 18000))):
        lines = ({"ts": datetime.fromtimestamp(first + n, UTC).isoformat(), "n": n, "x": "é" * 200} for n in seconds)
        path.write_text("".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines))
    read, moment = [], logs.moment
    monkeypatch.setattr(logs, "moment", lambda line: read.append(line) or moment(line))
    for since in (0, 137, 4000, 8995, 17990):
        read.clear()
        found = logs.read_decisions(profile.home, (first + since, first + since + 9))
        assert [line["n"] for line in found] == list(range(since, since + 10)) and len(read) < 500


def test_a_manifest_that_an_older_plugin_cannot_read_is_told_until_the_next_install(profile):
    install(profile)
    os.utime(profile.manifest, (0, 0))
    at = (datetime.now(UTC) - timedelta(minutes=1)).isoformat()
    profile.log.write_text(json.dumps({"ts": at, "tool": "todo", "manifest_broken": True}) + "\n")
    assert "cannot read the manifest" in told(profile)
    (profile.home / "plugins" / "tool-policy" / "plugin.yaml").write_text("name: tool-policy\nversion: old")
    profile.command("install")
    assert not told(profile)


def test_a_manifest_that_was_mended_after_the_last_call_is_no_alarm(profile):
    install(profile)
    at = (datetime.now(UTC) - timedelta(minutes=1)).isoformat()
    profile.log.write_text(json.dumps({"ts": at, "tool": "todo", "manifest_broken": True}) + "\n")
    assert not told(profile)


def test_when_all_is_well_the_decision_log_is_not_read_whole(profile, monkeypatch):
    install(profile)
    log_run(profile, "chat", -30, seen_by=profile.home)
    periods = []
    monkeypatch.setattr(
        hooks,
        "read_decisions",
        lambda folder, period=None: periods.append(period) or logs.read_decisions(folder, period),
    )
    assert not enforcement(Home(profile.home), "default").troubles and periods and all(periods)


def test_a_run_whose_log_is_in_another_time_zone_is_no_alarm(profile):
    install(profile)
    log_run(profile, "chat", -30)
    assert "no decision" in told(profile)
    profile.call("read_file", session_id="chat")
    assert not told(profile)


def follow(profile, text, verb):
    """Run the command that a message advises, word for word."""
    profile.command(*shlex.split(re.search(rf"`hermes-tool-policy ({verb}\b.*?)`", text)[1]))


@pytest.mark.parametrize("verb", ["install", "uninstall"])
@pytest.mark.parametrize("root", [".hermes", "another home"])
@pytest.mark.parametrize("name", ["docs", "default"])
def test_advice_acts_on_the_profile_that_it_is_about(profile, adapter, monkeypatch, verb, root, name):
    bystander = profile.home / "profiles" / "mine"
    bystander.mkdir(parents=True)
    monkeypatch.setenv("HERMES_HOME", str(bystander))
    profile.command("install")
    config = (bystander / "config.yaml").read_bytes()
    folder = Home(profile.user / root).profile_dir(name)
    folder.mkdir(parents=True, exist_ok=True)
    chosen = ["--home", profile.user / root, "-p", name]
    follow(profile, profile.command("install", *chosen, *["--shell-hook"] * (adapter == "shell")).stdout, "init")
    assert (folder / "tool-policy" / "policy.yaml").exists()
    (folder / "config.yaml").write_text("")
    follow(profile, profile.json("status", *chosen, code=1)["problems"][0], verb)
    assert profile.json("status", *chosen)["adapters"] == [adapter] * (verb == "install")
    assert (bystander / "config.yaml").read_bytes() == config


@pytest.mark.parametrize("verb", ["install", "uninstall"])
def test_a_config_that_came_without_our_files_is_told(profile, adapter, verb):
    install(profile, adapter)
    shutil.rmtree(profile.folder)
    shutil.rmtree(profile.home / "plugins", ignore_errors=True)
    (profile.home / "shell-hooks-allowlist.json").unlink(missing_ok=True)
    assert told(profile)
    profile.command(verb)
    assert not told(profile)


@pytest.mark.parametrize("config", ["# tool-policy\n", "plugins: {disabled: [tool-policy]}", "tool-policy: ["])
def test_a_config_that_only_mentions_us_is_no_alarm(profile, config):
    shutil.rmtree(profile.folder)
    (profile.home / "config.yaml").write_text(config)
    assert not enforcement(Home(profile.home), "default").troubles


@pytest.mark.parametrize(
    ("manifest", "enforced"),
    [
        ("mode: enforce", True),
        ("mode: observe\ntools: {terminal: {action: deny, mode: enforce}}", True),
        ("mode: observe\noverrides: [{when: {kind: cron}, mode: enforce}]", True),
        ("mode: observe\noverrides: [{when: {kind: cron}, tools: {terminal: deny}}]", False),
        ("mode: describe", False),
    ],
)
def test_a_lost_manifest_is_told_if_it_enforced_anything(profile, adapter, manifest, enforced):
    install(profile, adapter)
    profile.manifest.write_text(manifest)
    profile.call("read_file")
    profile.manifest.unlink()
    assert ("manifest is gone" in (told(profile) or "")) == enforced
    profile.manifest.write_text(manifest)
    assert not told(profile)
    profile.manifest.unlink()
    profile.command("uninstall")
    assert not told(profile)
