"""The timers under cron, launchd and the user's own loop."""

import json
import os
import plistlib
import re
import subprocess
import time

import pytest

from tests.support.programs import BIN
from tests.support.schemas import validate

pytestmark = pytest.mark.slow

THEIRS = b"MAILTO=me\n# caf\xe9\n0 3 * * * backup --all # hermes-eval\r\n\n"


def fire(machine, command):
    """Run a timer's command with as little environment as cron and launchd give."""
    return subprocess.run(command, env={"PATH": "/usr/bin:/bin", "HOME": str(machine.folder)}).returncode


def cron_command(machine, timer):
    (line,) = [line for line in machine.crontab.read_text(errors="replace").split("\n") if f" tick {timer} " in line]
    command = line.split(" ", 5)[5]
    assert not re.search(r"(?<!\\)%|\\\\", command)
    return ["sh", "-c", command.replace("\\%", "%")]


def break_a_store(machine):
    (machine.home / "cron").mkdir()
    (machine.home / "cron" / "jobs.json").write_text("{")


def test_cron_gets_our_lines_once_and_keeps_the_others(machine):
    machine.env["NO_SYSTEMD"] = "1"
    machine.crontab.write_bytes(THEIRS)
    machine.configure("notify: {to: ntfy}")
    assert "*/15 * * * * " in machine("install", "--dry-run").stdout
    assert machine.crontab.read_bytes() == THEIRS
    machine("install", "--notify", "--weekly-failures")
    machine("install")
    assert machine.crontab.read_bytes().startswith(THEIRS) and machine.crontab.read_bytes().count(b" tick ") == 2
    assert not machine.units.exists()
    validate("timers", json.loads((machine.home / "eval" / "timers.json").read_text()))

    break_a_store(machine)
    assert fire(machine, cron_command(machine, "pass")) == 0
    assert "jobs.json" in machine.sent()
    assert (machine.home / "eval" / "graded").exists()
    assert fire(machine, cron_command(machine, "failures")) == 0
    assert (machine.home / "eval" / "failures.md").read_text().startswith("#")

    machine("uninstall")
    assert machine.crontab.read_bytes() == THEIRS
    assert "no units or timers" in machine("uninstall").stdout


def test_each_home_has_its_own_lines(machine, tmp_path):
    machine("install", "--scheduler", "cron")
    first = machine.crontab.read_text()
    machine.home = tmp_path
    machine("install", "--scheduler", "cron"), machine("uninstall")
    assert machine.crontab.read_text() == first != ""


def test_a_crontab_that_cannot_be_read_is_not_replaced(machine):
    done = machine("install", code=1, NO_SYSTEMD="1", NO_CRON="1")
    assert "cannot read your crontab: You are not allowed" in done.stderr
    assert not machine.crontab.exists() and not (machine.home / "eval").exists()


def test_without_any_scheduler_nothing_is_written(machine, tmp_path):
    assert "--scheduler manual" in machine("install", code=1, PATH=str(tmp_path / "empty")).stderr
    assert not machine.units.exists() and not (machine.home / "eval").exists()
    said = machine("install", "--scheduler", "manual").stderr
    assert f"Run this every 15 minutes: {BIN}/hermes-eval tick pass --home " in said
    machine("tick")
    assert "ok grade" in machine.findings(code=0)


def test_an_alert_goes_out_although_the_collector_failed(machine):
    machine.configure("notify: {to: ntfy}")
    machine("install", "--notify", "--scheduler", "manual")
    machine.configure("notify: {to: ntfy}\nrepeats: many")
    assert "hermes-eval.log" in machine("tick", code=1).stderr
    assert "repeats" in machine.sent() and "repeats" in (machine.home / "eval/timers/hermes-eval.log").read_text()
    assert "problem grade its last pass failed; see `cat " in machine.findings(code=1)


def test_a_mac_gets_launchd_agents(machine):
    machine.become_a_mac()
    machine.configure("notify: {to: ntfy}")
    machine("install", "--notify"), machine("install", "--notify")
    assert not machine.units.exists() and not machine.crontab.exists()
    (path,) = (machine.folder / "Library" / "LaunchAgents").iterdir()
    assert [call for call in machine.calls("launchctl") if "bootstrap" in call] == [
        f"bootstrap gui/{os.getuid()} {path}"
    ]
    agent = plistlib.loads(path.read_bytes())
    assert agent["Label"] == path.stem and [at["Minute"] for at in agent["StartCalendarInterval"]] == [0, 15, 30, 45]

    break_a_store(machine)
    assert fire(machine, agent["ProgramArguments"]) == 0 and "jobs.json" in machine.sent()
    assert "ok timer the launchd timer is active" in machine.findings(code=0)
    (machine.bin / f"launchctl.{path.stem}").unlink()
    assert "problem timer the timer is not active" in machine.findings(code=1)
    machine("install")
    machine("uninstall")
    assert not path.exists() and not (machine.bin / f"launchctl.{path.stem}").exists()


def test_an_agent_that_launchd_refuses_leaves_nothing(machine):
    machine.become_a_mac()
    assert "Bootstrap failed: 125" in machine("install", code=1, NO_SCREEN="1").stderr
    assert not list(machine.folder.rglob("*.plist")) and not (machine.home / "eval").exists()


@pytest.fixture
def gate(tmp_path):
    (tmp_path / "evals" / "suites").mkdir(parents=True)
    (tmp_path / "evals" / "suites" / "daily.yaml").touch()
    return ["--gate", "daily", "--evals-dir", tmp_path / "evals"]


def age(*paths):
    for path in paths:
        os.utime(path, (time.time() - 5 * 86400,) * 2)


def test_units_that_were_never_enabled_raise_no_alarm_and_are_cleared(machine, gate):
    machine("install", *gate), machine("collect")
    links = list((machine.units / "timers.target.wants").iterdir())
    age(*machine.unit_files())
    assert "daily gate" in machine("check", code=1).stdout
    for link in links:  # this is what the earlier releases left on a Mac
        link.unlink()
    machine.become_a_mac()
    machine("check")
    machine("install")
    assert machine.unit_files() == []


def test_tasks_move_along_to_another_scheduler_and_its_gate_is_watched(machine, gate):
    machine("install", *gate)
    machine("install", "--scheduler", "cron")
    assert machine.unit_files() == [] and "30 5 * * * " in machine.crontab.read_text()
    machine("install")
    assert machine.unit_files() == []
    age(machine.home / "eval" / "timers.json")
    assert "hermes-eval-gate.log" in machine("check", code=1).stdout
    machine("install", "--scheduler", "systemd")
    assert machine.crontab.read_text() == "" and (machine.units / "hermes-eval-gate.timer").exists()
