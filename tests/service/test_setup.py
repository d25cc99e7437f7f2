"""`setup` and `uninstall --all`, with stand-ins for the schedulers and for `hermes send`."""

import json
import os
import pty
import subprocess

import pytest

from hermes_eval.notify.chat_commands import has_chat_commands
from hermes_eval.notify.platforms import find_home_channels, profile_for
from hermes_eval.notify.settings import read_settings
from hermes_eval.setup.config_file import add_settings
from hermes_tool_policy.common.errors import BadFile
from hermes_tool_policy.common.homes import Home
from hermes_tool_policy.status import status
from tests.support.programs import BIN, run
from tests.support.stores import fingerprints

pytestmark = pytest.mark.slow

NTFY = "NTFY_TOPIC=alerts\n"
TELEGRAM = "TELEGRAM_BOT_TOKEN=x\nTELEGRAM_HOME_CHANNEL=1\n"
EMPTY_LIST = "\ufeffplugins:\r\n  enabled: []  # none\r\n"
MODEL = "# mine\nmodel: {default: qwen3, base_url: 'https://me:key@llm.example/v1'}\n"


def hermes_files(machine):
    """Return the files of the home, without our data."""
    return {
        name: digest
        for name, digest in fingerprints(machine.home).items()
        if "tool-policy" not in name.split("/")[-2:-1]
    }


def every_file(machine):
    return {path: path.read_bytes() for path in machine.home.rglob("*") if path.is_file()}


def policy(machine, *args):
    return run("hermes-tool-policy", *args, "--home", machine.home)


def test_one_command_does_day_one_and_is_safe_to_run_again(machine):
    machine.profile("default", config=MODEL)
    docs = machine.profile("docs", NTFY)
    before = every_file(machine)
    plan = machine("setup", "--dry-run").stdout
    assert every_file(machine) == before and not machine.sent() and not machine.units.exists()

    said = machine("setup").stdout
    steps = [line[7:] for line in said.splitlines() if line.startswith("done ")]
    assert steps == [line[7:] for line in plan.splitlines() if line.startswith("would ")] and len(steps) == 8
    assert (machine.home / "eval" / "eval.jsonl").read_text().count("\n") == 1
    assert machine.sent().startswith("-p docs send --to ntfy ") and "this is a test" in machine.sent()
    assert machine.config() == "notify:\n  to: ntfy\n  via: docs\n"
    assert f"--hermes {machine.bin}/hermes\n" in (machine.units / "hermes-eval-notify.service").read_text()
    for name, folder in (("default", machine.home), ("docs", docs)):
        assert (status(folder).mode, status(folder).adapters) == ("describe", ["plugin"])
        assert has_chat_commands(Home(machine.home), name)
    assert (machine.home / "plugins" / "hermes-eval" / "dashboard" / "tab.js").exists()
    assert "qwen3 at llm.example" in said and "key@" not in said
    left = said.partition("Left for you:\n")[2].splitlines()
    assert len(left) == 3 and "enable-linger" in left[0] and "gateway restart" in left[1] and "dashboard" in left[2]

    before, sent, config = fingerprints(machine.home), machine.sent(), machine.config()
    assert "restart" not in machine("setup").stdout
    assert (fingerprints(machine.home), machine.sent(), machine.config()) == (before, sent, config)


@pytest.mark.parametrize(
    ("first", "config"), [("setup", EMPTY_LIST), ("dashboard install", EMPTY_LIST), ("chat install", None)]
)
def test_uninstall_all_leaves_hermes_files_as_they_were(machine, first, config):
    machine.profile("default", NTFY, config), machine.profile("docs", "", MODEL)
    before = hermes_files(machine)
    machine(first), machine("setup")
    installed = every_file(machine)
    assert "would remove from profile docs: the chat commands" in machine("uninstall", "--all", "--dry-run").stdout
    assert every_file(machine) == installed
    assert "still in force" not in machine("uninstall", "--all").stdout
    assert hermes_files(machine) == before and machine.unit_files() == []
    assert not (machine.home / "plugins").exists()
    assert (machine.home / "eval" / "eval.jsonl").exists() and (machine.home / "tool-policy" / "policy.yaml").exists()


def test_a_plain_uninstall_says_what_is_still_in_force(machine):
    machine.profile("docs", NTFY)
    policy(machine, "init", "-p", "docs", "--preset", "read-only", "--mode", "enforce")
    policy(machine, "install", "-p", "docs")
    machine("setup")
    said = machine("uninstall").stdout
    assert "still in force: profile docs: the tool policy in enforce mode, which blocks calls; the chat" in said
    assert "the dashboard tab" in said and "uninstall --all" in said


def test_a_profile_that_cannot_be_cleared_is_named_and_the_others_are(machine):
    docs = machine.profile("docs", NTFY)
    machine("setup")
    (machine.home / "config.yaml").write_text("plugins: {enabled: [hermes-eval-chat")
    assert "still in force: profile default: " in machine("uninstall", "--all", code=1).stdout
    assert not (docs / "plugins").exists()


def test_no_manifest_is_loosened_or_switched_on(machine):
    folders = {name: machine.profile(name, NTFY) for name in ("strict", "shell", "unwired", "lost", "off")}
    for name in folders:
        policy(machine, "init", "-p", name, "--preset", "read-only", "--mode", "enforce")
    for name in ("strict", "lost", "off"):
        policy(machine, "install", "-p", name)
    policy(machine, "install", "-p", "shell", "--shell-hook")
    (folders["lost"] / "tool-policy" / "policy.yaml").unlink()
    (folders["off"] / "config.yaml").write_text("plugins: {disabled: [tool-policy, hermes-eval-chat]}\n")
    manifests = {path: path.read_bytes() for path in machine.home.rglob("policy.yaml")}

    left = machine("setup", "--policy", "observe").stdout.partition("Left for you:")[2]
    assert {path: path.read_bytes() for path in (machine.home / "profiles").rglob("policy.yaml")} == manifests
    adapters = {name: status(folder).adapters for name, folder in folders.items()}
    assert adapters == {"strict": ["plugin"], "shell": ["shell"], "unwired": [], "lost": ["plugin"], "off": []}
    assert [name for name in folders if f"profile {name} is not in force" in left] == ["unwired", "lost", "off"]
    assert status(machine.home).mode == "observe" and not has_chat_commands(Home(machine.home), "off")


def test_no_setting_is_replaced(machine, tmp_path):
    (tmp_path / "evals" / "suites").mkdir(parents=True)
    (tmp_path / "evals" / "suites" / "daily.yaml").touch()
    machine("install", "--tz", "Asia/Tokyo", "--gate", "daily", "--evals-dir", tmp_path / "evals")
    gate = (machine.units / "hermes-eval-gate.service").read_text()
    config = "notify: {to: 'slack:ops'}  # mine\njudge: {profile: default}\n"
    machine.configure(config)
    machine.profile("default", NTFY)
    assert "replaces no setting" in machine("setup", "--to", "ntfy", code=2).stderr
    assert "not replaced" in machine("setup", "--judge-url", "http://127.0.0.1:1/v1", "--judge-model", "m").stderr
    assert machine.config() == config and "--to slack:ops" in machine.sent()
    assert "--tz=Asia/Tokyo" in (machine.units / "hermes-eval.service").read_text()
    assert (machine.units / "hermes-eval-gate.service").read_text() == gate


def test_a_channel_that_fails_its_test_is_not_saved_and_the_rest_is_done(machine):
    machine.profile("default", NTFY)
    said = machine("setup", code=1, CHANNEL_DOWN="1").stdout
    assert "FAILED send a test message" in said and "HTTP 503" in said
    assert not read_settings(Home(machine.home)).has_destination
    assert [path.name for path in machine.unit_files() if path.suffix == ".timer"] == ["hermes-eval.timer"]
    machine("setup")
    assert (machine.units / "hermes-eval-notify.timer").exists()


def test_a_script_must_choose_among_several_channels(machine):
    assert "/sethome" in machine("setup", code=1).stdout
    machine("setup", "--no-alerts")
    machine.profile("default", NTFY + TELEGRAM)
    assert "--to ntfy --via default, or --to telegram --via default" in machine("setup", code=1).stdout
    assert not machine.sent()
    machine("setup", "--to", "telegram", "--judge-url", "http://127.0.0.1:1/v1", "--judge-model", "m")
    assert (
        machine.config()
        == "notify:\n  to: telegram\n  via: default\njudge:\n  url: http://127.0.0.1:1/v1\n  model: m\n"
    )


@pytest.mark.parametrize(("typed", "judge"), [(b"2\n\n", ""), (b"7\n2\ny\n", "judge:\n  profile: default\n")])
def test_at_a_terminal_it_asks_for_the_channel_and_offers_the_judge(machine, typed, judge):
    machine.profile("default", NTFY, MODEL), machine.profile("docs", TELEGRAM)
    keyboard, terminal = pty.openpty()
    os.write(keyboard, typed)
    command = [BIN / "hermes-eval", "setup", "--home", machine.home]
    said = subprocess.check_output(command, stdin=terminal, env=machine.env, text=True, timeout=120)
    os.close(keyboard), os.close(terminal)
    assert "2  telegram, the home channel of profile docs" in said
    assert "its answer, with secrets masked, to qwen3 at llm.example" in said.partition("Turn it on?")[0]
    assert machine.config() == f"notify:\n  to: telegram\n  via: docs\n{judge}"


def test_the_units_of_another_home_are_left_alone(machine, tmp_path):
    machine("install")
    units = [path.read_text() for path in machine.unit_files()]
    machine.home = tmp_path / "other"
    machine.home.mkdir()
    assert "work on another home" in machine("setup", "--no-alerts", code=1).stdout
    machine("setup", "--no-alerts", "--scheduler", "cron")
    assert [path.read_text() for path in machine.unit_files()] == units


def test_a_test_finds_the_channel_in_any_profile_and_install_takes_it_from_there(machine):
    machine.profile("default", "NTFY_TOPIC=\n"), machine.profile("docs", NTFY), machine.profile("ops", TELEGRAM)
    machine("notify", "--to", "telegram", "--test")
    machine("notify", "--to", "ntfy", "--test")
    machine("notify", "--to", "slack", "--test", code=1, CHANNEL_DOWN="1")
    assert not (machine.home / "eval" / "config.yaml").exists()
    machine("install", "--notify")
    assert machine.config() == "notify:\n  to: ntfy\n  via: docs\n"
    assert "(telegram, profile ops)" in machine("notify", "--to", "telegram", "--test").stdout
    machine("install", "--notify")
    assert machine.config() == "notify:\n  to: ntfy\n  via: docs\n"


def test_channels_are_found_wherever_hermes_keeps_them(machine):
    machine.profile(
        "default", '\ufeffexport NTFY_TOPIC="a" # mine\r\n# SLACK_HOME_CHANNEL=x\r\n', "SMS_HOME_CHANNEL: 15\n"
    )
    machine.profile("clone", "NTFY_TOPIC=a\n", "{")
    machine.profile(
        "docs", "MATRIX_HOME_ROOM=r\nSLACK_BOT_TOKEN=x\n", "platforms: {discord: {home_channel: {chat_id: 4}}}"
    )
    machine.profile("off", TELEGRAM, "platforms: {telegram: {enabled: false}}")
    home = Home(machine.home)
    assert find_home_channels(home) == [
        ("ntfy", "default"),
        ("sms", "default"),
        ("matrix", "docs"),
        ("discord", "docs"),
    ]
    targets = ["ntfy", "Discord", "slack:ops", "slack", "signal"]
    assert [profile_for(home, target) for target in targets] == ["default", "docs", "docs", "default", "default"]


@pytest.mark.parametrize(
    "config",
    [
        "",
        "# only a comment",
        "panel: off  # keep\n",
        "\ufeffpanel: off  # keep\r\n",
        "Notify:  # keep\n  remind_after: 2d\npanel: 'off'\n",
        "notify: {remind_after: 2d, to: }  # keep\n",
        "notify:\n",
        "---\npanel: off\n...\n",
        json.dumps({"panel": "off"}),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_setting_is_added_to_a_config_as_users_write_it(tmp_path, config, encoding):
    home, path = Home(tmp_path), tmp_path / "eval" / "config.yaml"
    path.parent.mkdir()
    path.write_bytes(config.removeprefix("\ufeff" * (encoding == "utf-16")).encode(encoding))
    command = ["mail", "-s", "a: #b", "no", "007", "null", "é"]
    add_settings(home, "notify", {"to": "ntfy"} if "to:" in config else {"command": command})
    settings = read_settings(home)
    assert settings.to == "ntfy" or settings.command == command
    assert (settings.remind_after == 2 * 86400) == ("2d" in config)
    assert ("# keep" in path.read_text()) == ("# keep" in config) and ("off" in path.read_text()) == ("off" in config)


def test_a_setting_with_another_value_is_refused(machine):
    machine.configure("notify: {via: default}")
    with pytest.raises(BadFile, match=r"notify\.via: has another value"):
        add_settings(Home(machine.home), "notify", {"to": "ntfy", "via": "docs"})
    assert machine.config() == "notify: {via: default}"
