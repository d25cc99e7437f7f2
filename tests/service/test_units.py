"""`install`, `uninstall` and `doctor`, with real systemd-analyze and a systemctl that records its calls."""

import os
import re
import subprocess
import time

import pytest

from tests.support.logs import Log
from tests.support.programs import BIN, ROOT, need

pytestmark = pytest.mark.slow


@pytest.fixture
def everything(machine, tmp_path):
    machine.configure("notify: {to: ntfy}")
    (tmp_path / "evals" / "suites").mkdir(parents=True)
    (tmp_path / "evals" / "suites" / "daily.yaml").touch()
    return ["--gate", "daily", "--evals-dir", tmp_path / "evals", "--hermes", "true", "--weekly-failures", "--notify"]


def analyze(*args, folder):
    command = [need("systemd-analyze"), *map(str, args)]
    done = subprocess.run(command, capture_output=True, text=True, env={**os.environ, "XDG_RUNTIME_DIR": str(folder)})
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def test_user_units_are_written_enabled_and_clean(machine, everything, tmp_path):
    done = machine("install", *everything)
    assert "enable-linger" in done.stderr
    assert machine.calls()[1:] == [
        "--user daemon-reload",
        "--user enable --now hermes-eval.timer hermes-eval-gate.timer hermes-eval-failures.timer"
        " hermes-eval-notify.timer",
        "--user start hermes-eval.service",
    ]
    units = machine.unit_files()
    assert [unit.name for unit in units] == sorted(path.name for path in (ROOT / "systemd").iterdir())
    assert analyze("--user", "verify", *units, folder=tmp_path) == ""
    service = (machine.units / "hermes-eval.service").read_text()
    quoted = f'"{tmp_path}/my \\"home\\" 100%% $$x\\\\y"'
    assert f"\nExecStart={BIN}/hermes-eval collect --home {quoted}\n" in service
    assert f'\nReadWritePaths="-{tmp_path}/my \\"home\\" 100%% $x\\\\y/eval"\n' in service
    for line in ("ProtectSystem=strict", "PrivateNetwork=yes", "CPUSchedulingPolicy=idle"):
        assert f"\n{line}\n" in service
    assert "OnCalendar=*:0/15\nPersistent=true" in (machine.units / "hermes-eval.timer").read_text()


def test_system_units_are_clean_and_confined(machine, everything, tmp_path):
    printed = machine("install", "--system", "--dry-run", *everything).stdout
    assert machine.calls() == [] and not machine.units.exists() and os.listdir(machine.home / "eval") == ["config.yaml"]
    _, *parts = re.split(r"(?m)^# /etc/systemd/system/(\S+)\n", printed)
    for name, text in zip(parts[::2], parts[1::2], strict=True):
        (tmp_path / name).write_text(text)
    assert analyze("verify", *(tmp_path / name for name in parts[::2]), folder=tmp_path) == ""
    rating = analyze("security", "--offline=true", tmp_path / "hermes-eval.service", folder=tmp_path)
    assert float(re.search(r"exposure level for .*: ([\d.]+)", rating)[1]) <= 2.0


def test_units_that_systemd_does_not_enable_are_not_left_behind(machine):
    done = machine("install", "--scheduler", "systemd", code=1, NO_SYSTEMD="1")
    assert "did not enable the timers: Failed to connect to bus" in done.stderr
    assert machine.unit_files() == []


def test_grade_follows_the_collector_and_doctor_says_if_it_does_not_run(machine):
    machine("install"), machine("collect")
    grade = machine.units / "hermes-eval-grade.service"
    assert "\nWants=hermes-eval-grade.service\n" in (machine.units / "hermes-eval.service").read_text()
    assert "\nAfter=hermes-eval.service\n" in grade.read_text() and "hermes-eval grade --home" in grade.read_text()
    assert not re.search("Requires|PrivateNetwork|RestrictAddressFamilies|ProtectHome", grade.read_text())
    assert "note grade no pass yet" in machine.findings(code=0)
    long_ago = (time.time() - 7200,) * 2
    os.utime(grade, long_ago)
    assert "problem grade it does not run: no pass yet" in machine.findings(code=1)
    machine("grade")
    assert "ok grade the last pass was 0 min ago" in machine.findings(code=0)
    os.utime(machine.home / "eval" / "graded", long_ago)
    assert "problem grade it does not run: the last pass was 120 min ago" in machine.findings(code=1)
    grade.unlink()  # as after an upgrade without `install`
    assert "note grade no timer runs `grade` yet" in machine.findings(code=0)


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["--tz", "Nowhere"], "unknown time zone"),
        (["-p", "ghost"], "no profile 'ghost'"),
        (["--gate", "x"], "no suite"),
        (["--gate-like-profile"], "go with --gate"),
        (["--notify"], "alerts have nowhere to go"),
    ],
)
def test_what_would_fail_each_pass_fails_the_install(machine, args, cause):
    assert cause in machine("install", *args, code=2).stderr
    assert not machine.units.exists()


def test_a_newline_cannot_add_a_directive(machine, tmp_path):
    machine.home = tmp_path / "a\nExecStart=boom"
    machine.home.mkdir()
    assert "cannot" in machine("install", code=2).stderr


def test_uninstall_keeps_the_data_and_other_units(machine, everything):
    machine("install", *everything), machine("collect")
    (machine.units / "other.timer").touch()
    machine("uninstall")
    assert [path.name for path in machine.unit_files()] == ["other.timer"]
    assert machine.calls()[-2].startswith("--user disable --now hermes-eval.timer")
    assert (machine.home / "eval" / "eval.jsonl").read_text().count("\n") == 1
    assert "no units" in machine("uninstall").stdout


def test_units_that_work_on_another_home_are_named(machine, tmp_path):
    assert "another home" not in machine("install", "--weekly-failures").stderr
    machine.home = tmp_path
    assert "problem timer hermes-eval.service works on another home" in machine.findings(code=1)
    assert "hermes-eval-failures.service still works on another home" in machine("install").stderr


def test_doctor(machine):
    assert "problem collector no pass yet" in machine.findings(code=1)
    assert not (machine.home / "eval").exists()
    machine("collect")
    well = machine.findings(code=0)
    assert "timer is active" in well and "0 min ago" in well and "understood: 1 run " in well
    assert "problem timer the timer is not active" in machine.findings(code=1, TIMER="inactive")
    assert "timer" not in machine.findings("--no-timer", code=0, TIMER="inactive")
    assert "last pass failed" in machine.findings(code=1, SERVICE="failed")

    os.utime(machine.home / "eval" / "status.json", (time.time() - 7200,) * 2)
    assert "problem collector the last pass was 120 min ago" in machine.findings(code=1)
    machine("collect")
    with machine.log.open("a") as file:
        file.write(Log("2026-03-03").run("b").text.replace("session=", "sid="))
    assert "problem log default: some of the latest run's lines" in machine.findings(code=1)


def test_the_notifier_has_the_network_and_the_collector_stays_as_it_was(machine):
    machine("install")
    collector = (machine.units / "hermes-eval.service").read_text()
    machine.configure("notify: {to: ntfy}")
    assert "cannot find the program 'nowhere'" in machine("install", "--notify", "--hermes", "nowhere", code=2).stderr
    machine("install", "--notify", "--hermes", "/bin/true")
    assert (machine.units / "hermes-eval.service").read_text() == collector
    service = (machine.units / "hermes-eval-notify.service").read_text()
    assert re.search(rf"\nExecStart={BIN}/hermes-eval notify --home .* --hermes /bin/true\n", service)
    assert not re.search("PrivateNetwork|RestrictAddressFamilies|IPAddressDeny", service)


def test_doctor_knows_the_notifier(machine):
    machine("collect")
    assert "notify" not in machine.findings(code=0)
    machine.configure("notify: {command: cat}")
    assert "note notify no pass yet" in machine.findings(code=0)
    machine("install", "--notify"), machine("notify")
    assert "ok notify the user timer is active" in machine.findings(code=0)
    assert "problem notify its timer is not active" in machine.findings(code=1, TIMER="inactive")
    assert "-u hermes-eval-notify.service" in machine.findings(code=1, SERVICE="failed")

    (machine.home / "cron").mkdir()
    (machine.home / "cron" / "jobs.json").write_text("{")
    machine("notify", "--command", "false", code=1)
    assert "its message was not delivered: false ended with status 1" in machine.findings(code=1)

    machine.configure("notify: {command: cat, remind_after: soon}")
    machine("collect")  # which such a mistake does not stop
    assert "config.yaml:1: notify.remind_after: 'soon' is not" in machine.findings(code=1)
