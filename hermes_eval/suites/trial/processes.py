"""Run one program of a trial within a time limit, and leave none of its processes behind."""

import contextlib
import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from .folders import Folders

GRACE_S = 3
KEPT_BYTES = 64_000
_PASSED_ON = ("TZ", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


class Stopped(BaseException):
    """The whole run was told to stop."""


@dataclass(frozen=True)
class Done:
    """How a program ended, and the end of what it printed."""

    code: int | None  # None: it ran out of time
    stdout: str
    stderr: str


def clean_env() -> dict[str, str]:
    """What a trial inherits: the search path, the time zone, and the way to the network."""
    path = [folder for folder in os.environ.get("PATH", os.defpath).split(os.pathsep) if os.path.isabs(folder)]
    kept = {name: value for name, value in os.environ.items() if name.upper() in (*_PASSED_ON, *CERTIFICATES)}
    return {"PATH": os.pathsep.join(dict.fromkeys([*path, "/usr/bin", "/bin"])), "LANG": "C.UTF-8", **kept}


def run(command: list[str], folders: Folders, env: Mapping[str, str], limit_s: float, stop: threading.Event) -> Done:
    """Run in the workspace until the program ends, the time is up or `stop` is set, which raises Stopped."""
    if stop.is_set():
        raise Stopped
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        streams = {"stdin": subprocess.DEVNULL, "stdout": stdout.fileno(), "stderr": stderr.fileno()}
        process = subprocess.Popen(command, cwd=folders.workspace, env=env, start_new_session=True, **streams)  # type: ignore[call-overload]
        deadline = time.monotonic() + limit_s
        try:
            while (code := process.poll()) is None and time.monotonic() < deadline and not stop.wait(0.01):
                pass
            if code is None:  # Hermes saves its transcript and stops its tools on SIGTERM
                _signal(_members(folders) or [process.pid], signal.SIGTERM)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(GRACE_S)
        finally:
            _signal([-process.pid], signal.SIGKILL)
            process.wait()
            deadline = time.monotonic() + GRACE_S
            while (left := _members(folders)) and time.monotonic() < deadline:
                _signal(left, signal.SIGKILL)
                time.sleep(0.005)
        if code is None and stop.is_set():
            raise Stopped
        return Done(code, _tail(stdout), _tail(stderr))


def _members(folders: Folders) -> list[int]:
    """Tools leave their parent's process group and session, but keep its home or its temporary directory."""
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
