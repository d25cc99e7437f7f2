"""Run one program of a trial within a time limit, and leave none of its processes behind."""

import contextlib
import os
import signal
import tempfile
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, Popen, TimeoutExpired
from typing import IO

from .folders import Folders

GRACE_S = 3
KEPT_BYTES = 64_000
_PASSED_ON = ("TZ", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


class Stopped(BaseException):
    """The whole run was told to stop."""


@dataclass(frozen=True)
class ProcessResult:
    """How a program ended, and the end of what it printed."""

    code: int | None  # None: it ran out of time
    stdout: str
    stderr: str

    def last_words(self) -> str:
        return " ".join((self.stdout + self.stderr).split()[-80:]) or "it printed nothing"


def clean_env(folders: Folders, more: Mapping[str, str] | None = None) -> dict[str, str]:
    """Build a trial's environment from our search path, time zone and proxy settings, `more`, and its own home."""
    path = [folder for folder in os.environ.get("PATH", os.defpath).split(os.pathsep) if os.path.isabs(folder)]
    kept = {name: value for name, value in os.environ.items() if name.upper() in (*_PASSED_ON, *CERTIFICATES)}
    search_path = os.pathsep.join(dict.fromkeys([*path, "/usr/bin", "/bin"]))
    return {"PATH": search_path, "LANG": "C.UTF-8", **kept, **(more or {}), "HERMES_HOME": str(folders.hermes_home)}


def run(
    command: list[str],
    folders: Folders,
    env: Mapping[str, str],
    limit_s: float,
    stop: threading.Event,
    pass_fds: tuple[int, ...] = (),
) -> ProcessResult:
    """Run in the workspace until the program ends, the time is up or `stop` is set, which raises Stopped."""
    if stop.is_set():
        raise Stopped
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        process = Popen(
            command,
            cwd=folders.workspace,
            env=env,
            stdin=DEVNULL,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
            pass_fds=pass_fds,
        )
        deadline = time.monotonic() + limit_s
        try:
            while process.poll() is None and time.monotonic() < deadline and not stop.is_set():
                time.sleep(0.01)
            code = process.returncode
            if code is None:  # Hermes saves its transcript and stops its tools on SIGTERM
                _signal(_trial_pids(folders) or [process.pid], signal.SIGTERM)
                with contextlib.suppress(TimeoutExpired):
                    process.wait(GRACE_S)
        finally:
            _signal([-process.pid], signal.SIGKILL)
            process.wait()
            deadline = time.monotonic() + GRACE_S
            while _trial_pids(folders) and time.monotonic() < deadline:
                _signal(_trial_pids(folders), signal.SIGKILL)
                time.sleep(0.005)
        if code is None and stop.is_set():
            raise Stopped
        return ProcessResult(code, _tail(stdout), _tail(stderr))


def _trial_pids(folders: Folders) -> list[int]:
    """Find a trial's processes by their home or temporary directory, since its tools leave its process group."""
    marks = {os.fsencode(f"HOME={folders.home}"), os.fsencode(f"TMPDIR={folders.tmp}")}
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if not marks.isdisjoint((process / "environ").read_bytes().split(b"\0")):
                found.append(int(process.name))
    return found


def _signal(ids: list[int], number: int) -> None:
    for pid in ids:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)


def _tail(file: IO[bytes]) -> str:
    file.seek(max(0, file.seek(0, os.SEEK_END) - KEPT_BYTES))
    return file.read().decode(errors="replace")
