"""`doctor` reports the sandbox that a pass really had. bubblewrap stands in for what systemd sets up, or fails to."""

import json
import socket
import subprocess

import pytest

from tests.support.programs import BIN, need
from tests.support.schemas import validate

pytestmark = pytest.mark.slow

IN_THE_SERVICE = "0::/user.slice/user-1000.slice/user@1000.service/app.slice/hermes-eval.service\n"
UBUNTU = {"sys/kernel/apparmor_restrict_unprivileged_userns": "1\n"}


def confined(machine, *command, read_only=False, offline=True, proc):
    """Run our program with these files in /proc, and return what it printed."""
    fake = machine.home.parent / "proc"
    for name, text in proc.items():
        (fake / name).parent.mkdir(parents=True, exist_ok=True)
        (fake / name).write_text(text)
    own = machine.home / "eval"
    own.mkdir(exist_ok=True)
    mounts = ["--ro-bind" if read_only else "--dev-bind", "/", "/", "--bind", own, own, "--ro-bind", fake, "/proc"]
    network = ["--unshare-net"] if offline else []
    line = [need("bwrap"), *mounts, *network, BIN / "hermes-eval", *command, "--home", machine.home]
    done = subprocess.run(line, capture_output=True, text=True, env=machine.env)
    assert not done.stderr
    return done.stdout


def test_a_sandbox_that_holds(machine):
    confined(machine, "collect", read_only=True, proc={"self/cgroup": IN_THE_SERVICE})
    assert "ok sandbox in force" in machine.findings(code=0)
    validate("sandbox", json.loads((machine.home / "eval" / "sandbox.json").read_text()))
    machine("collect")  # by hand, which says nothing about the service
    assert "ok sandbox in force" in machine.findings(code=0)


def test_a_sandbox_that_was_dropped_is_a_problem_with_its_cause(machine):
    confined(machine, "collect", read_only=True, proc={"self/cgroup": IN_THE_SERVICE})
    confined(machine, "collect", proc={"self/cgroup": IN_THE_SERVICE})  # a pass with nothing new
    assert f"problem sandbox not in force: the service can write to {machine.home}, " in machine.findings(code=1)
    said = confined(machine, "doctor", proc=UBUNTU)
    assert "though it has no network; kernel.apparmor_restrict_unprivileged_userns=1" in said
    assert "install --system" in said
    assert "sandbox not in force" in machine("install").stderr


def test_the_network_is_seen(machine):
    confined(machine, "collect", read_only=True, offline=False, proc={"self/cgroup": IN_THE_SERVICE})
    has_network = any(name != "lo" for _, name in socket.if_nameindex())
    assert ("not in force: the service has the network" in machine.findings(code=None)) == has_network


def test_no_sandbox_is_claimed_without_a_recent_pass_of_the_service(machine):
    machine("install"), machine("collect")
    assert "note sandbox not known" in machine.findings(code=0)
    for text in ("{", json.dumps({"schema": 1, "at": 1e9, "writable": [], "network": False})):
        (machine.home / "eval" / "sandbox.json").write_text(text)
        assert "note sandbox not known" in machine.findings(code=0)
