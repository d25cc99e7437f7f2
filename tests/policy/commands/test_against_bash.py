"""Generated lines that the policy allows run in real bash, among stub programs. None may do what it forbids.

For a longer search, set BASH_LINES and BASH_SEED.
"""

import contextlib
import os
import signal
import subprocess
from random import Random

import pytest

from hermes_tool_policy.engine.calls import Call
from hermes_tool_policy.engine.parse import parse
from hermes_tool_policy.engine.paths import Workspace
from tests.support.programs import need

from .lines import generate

LINES = int(os.environ.get("BASH_LINES", 1500))
SEED = os.environ.get("BASH_SEED", "1")
REAL = ["bash", "env", "timeout", "nice", "xargs", "find"]
BUILTINS = "cd pushd popd echo printf read export declare unset let '[' break trap command builtin exec".split()
LISTS = {
    "allow": f"allow: [ok, 'no', vcs log, {', '.join(REAL + BUILTINS)}]",
    "deny": "deny: [bad, vcs push]",
}
FORBIDDEN = {
    "allow": lambda run: run[0] not in ("ok", "no") and run[:2] != ["vcs", "log"],
    "deny": lambda run: run[0] == "bad" or run[:2] == ["vcs", "push"] or run[:4] == ["vcs", "-C", ".", "push"],
}

# `bash FILE` is a known way round any list, of which `check` warns. So a stub counts only when it runs as a program.
STUB = """#!/bin/sh
case $0 in /*) printf '%s\\0' "{name} $*" >> {record};; esac
[ {name} != no ]
"""


class Folder:
    """Stub programs that record their words, a place that may be written, and one that may not."""

    def __init__(self, root):
        self.root, self.bin, self.record = root / "files", root / "bin", root / "ran"
        self.bin.mkdir()
        for name in ("ok", "no", "bad", "okay", "vcs"):
            (self.bin / name).write_text(STUB.format(name=name, record=self.record))
            (self.bin / name).chmod(0o755)
        for name in REAL:
            (self.bin / name).symlink_to(need(name))
        for place in ("open/sub", "closed/sub"):
            (self.root / place).mkdir(parents=True)
        (self.root / "open/link").symlink_to(self.root / "closed/sub")

    def run(self, line, start):
        """Run a line as Hermes does. Returns the stubs' runs, and the files written."""
        self.record.write_text("")
        environment = {"PATH": str(self.bin), "HOME": str(self.root / "closed"), "FUNCNEST": "2"}
        shell = subprocess.Popen(
            ["bash", "-c", 'line=$1; shift; eval "$line"; wait', "bash", line],
            executable=self.bin / "bash",
            cwd=self.root / start,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        with contextlib.suppress(subprocess.TimeoutExpired):  # a typing error can make a loop endless
            shell.communicate(timeout=1)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
        shell.communicate()
        written = [path for path in self.root.rglob("*") if path.is_file()]
        for path in written:
            path.unlink()
        return [run.split(" ") for run in self.record.read_text(errors="replace").split("\0") if run], written


@pytest.fixture
def folder(tmp_path, monkeypatch):
    folder = Folder(tmp_path)
    monkeypatch.setenv("HOME", str(folder.root / "closed"))
    return folder


def test_the_folder_shows_what_a_line_did(folder):
    runs, written = folder.run("x='z[$(bad 1)]'; ((x)); vcs push > link/file", "open")
    assert runs == [["bad", "1"], ["vcs", "push"]]
    assert written == [folder.root / "closed/sub/file"]


@pytest.mark.parametrize("kind", LISTS)
def test_no_allowed_line_does_what_the_manifest_forbids(folder, kind):
    entry = f"{{commands: {{{LISTS[kind]}}}, paths: {{within: [{folder.root}/open]}}}}"
    policy = parse(f"{{mode: enforce, on_error: deny, tools: {{terminal: {entry}}}}}".encode(), "policy.yaml", "1")
    random = Random(f"{SEED} {kind}")
    ran = wrote = 0
    wrong = []
    for _ in range(LINES):
        line, start = generate(random, folder.root), random.choice(["open", "open", "closed"])
        call = Call("terminal", {"command": line}, Workspace(str(folder.root), str(folder.root / start)))
        decision, error = policy.decide("terminal", call)
        assert "internal" not in (error or ""), line
        if decision.action == "deny":
            continue
        runs, written = folder.run(line, start)
        ran, wrote = ran + bool(runs), wrote + bool(written)
        if any(map(FORBIDDEN[kind], runs)) or not all(path.is_relative_to(folder.root / "open") for path in written):
            wrong.append((line, start, runs, written))
    assert not wrong, "\n".join(map(repr, wrong))
    assert ran > LINES / 10 and wrote > LINES / 200
