"""One pass of the collector. A pass that finds no file changed reads none, and does not load the scorer."""

import fcntl
import os
import time
from datetime import tzinfo
from typing import TYPE_CHECKING, NamedTuple

from hermes_tool_policy.common.files import private_dir
from hermes_tool_policy.common.homes import Home

from .logfiles import log_paths, signature
from .status import Status, read_status, touch_status, write_status

if TYPE_CHECKING:
    from .appender import Appender

_OWN_FILES = ("eval.jsonl", "state.json")


class Result(NamedTuple):
    """What a pass did, and what it has to say."""

    added: int
    messages: list[str]
    failures: list[str]  # why some profiles could not be read
    panel: bool  # config.yaml asks for the panel


class Collector:
    """Collects the chosen profile of a home, or all of them."""

    def __init__(self, home: Home, zone: tzinfo | None = None) -> None:
        self.home, self.zone = home, zone
        self._store: Appender | None = None

    def _signatures(self, *own: str) -> dict[str, str]:
        return {name: signature(self.home.eval_dir / name) for name in own}

    def _inputs(self) -> dict[str, str]:
        files = self._signatures("config.yaml")
        for name, directory in self.home.profiles().items():
            try:
                files |= {f"{name}/{path.name}": signature(path) for path in log_paths(directory)}
            except PermissionError:
                files[name] = "unreadable"
        return files

    def collect(self) -> Result:
        """Append every newly finished run. A bad config.yaml raises before anything is written."""
        status = read_status(self.home)
        unchanged = status and status.files == self._inputs() | self._signatures(*_OWN_FILES)
        if status and unchanged and (status.due is None or time.time() < status.due):
            touch_status(self.home)
            return Result(0, status.problems, [], status.panel)
        return self._collect_news()

    def _collect_news(self) -> Result:
        from ..config import load_config
        from ..scoring.clock import Clock
        from .appender import Appender
        from .full_pass import full_pass

        inputs = self._inputs()  # before they are read, so that no later change is missed
        config = load_config(self.home)
        private_dir(self.home.eval_dir)
        lock = os.open(self.home.eval_dir, os.O_RDONLY)  # the directory itself, which no clean-up deletes
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
            self._store = self._store or Appender(self.home.eval_dir / "eval.jsonl")
            done = full_pass(self.home, config.settings, Clock(self.zone), self._store)
            files = {} if done.failures else inputs | self._signatures(*_OWN_FILES)
            panel = config.panel != "off"
            write_status(self.home, Status(time.time(), done.problems + done.failures, files, done.due, panel))
        finally:
            os.close(lock)
        return Result(done.added, done.remarks + done.problems, done.failures, panel)
