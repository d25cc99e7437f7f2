"""Real bash, in a folder of stub programs or in a scratch repository."""

import contextlib
import os
import shutil
import signal
import subprocess

import pytest

from tests.support.programs import need

REAL = ["bash", "env", "timeout", "nice", "xargs", "find"]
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


class Repository:
    """A scratch git repository among real programs, and a program `bad` that leaves a file there."""

    SET_UP = """
        git init -q --template= -b main; printf '1\\n2\\n' > a; echo 3 > b; echo 'w new' > script
        git add .; git commit -qm first; git branch old; git remote add origin ./none
        echo 4 >> b; git stash -q; echo 5 >> b
    """

    def __init__(self, root):
        self.clean, self.root, programs = root / "clean", root / "files", root / "bin"
        self.root.mkdir()
        programs.mkdir()
        for name in [*REAL, "sed", "awk", "git", "xxd", "dd", "ls", "uniq", "sort", "touch", "echo"]:
            (programs / name).symlink_to(need(name))
        (programs / "bad").write_text(f"#!/bin/sh\n: > {self.root}/ran\n")
        (programs / "bad").chmod(0o755)
        (root / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.test\n")
        self.environment = {"PATH": str(programs), "HOME": str(root), "GIT_CEILING_DIRECTORIES": str(root)}
        self._run(self.SET_UP)
        shutil.copytree(self.root, self.clean)
        self.files = self._files()

    def _run(self, line):
        command = [need("bash"), "-c", line]
        subprocess.run(command, cwd=self.root, env=self.environment, input=b"", capture_output=True, timeout=30)

    def _files(self):
        """Return the contents of each file but git's index, a cache that `git status` refreshes."""
        return {path: path.read_bytes() for path in self.root.rglob("*") if path.is_file() and path.name != "index"}

    def is_changed_by(self, line):
        """Run a line, say whether it changed a file, and undo that."""
        self._run(line)
        if self._files() == self.files:
            return False
        shutil.rmtree(self.root)
        shutil.copytree(self.clean, self.root)
        return True


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    return Repository(tmp_path_factory.mktemp("repository"))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    folder = Folder(tmp_path)
    monkeypatch.setenv("HOME", str(folder.root / "closed"))
    return folder
