"""Run the tasks from the user's crontab, whose other lines stay as they are."""

import contextlib
import shlex
import shutil
from pathlib import Path

from hermes_tool_policy.common.errors import Error, ProblemFound

from .manual import Manual, timer_of
from .programs import call, failure_of
from .tasks import Tasks
from .tick import PASS

_SCHEDULES = {PASS: "*/15 * * * *", "gate": "30 5 * * *", "failures": "5 7 * * 1"}
_PLACE = "your crontab"


class Crontab(Manual):
    """One line for each timer. Our lines are known by their end, which names the home."""

    label = "cron"

    def places(self) -> list[str]:
        if self._our_lines():
            return [*super().places(), f"our lines in {_PLACE}"]
        return super().places()

    def remove(self) -> None:
        if self._our_lines():
            self._add_entries({})
        super().remove()

    def is_active(self, name: str) -> bool | None:
        has_line = any(f" tick {timer_of(name)} " in line for line in self._our_lines())
        return has_line and not _daemon_is_missing()

    def left_to_do(self, tasks: Tasks) -> list[str]:
        if _daemon_is_missing():
            return ["No cron daemon is running, so no timer fires. Start it, as with: sudo service cron start"]
        return []

    def _entries(self, commands: dict[str, list[str]]) -> dict[str, str]:
        lines = []
        for timer, command in commands.items():
            words = " ".join(map(_word, command))
            lines.append(f"{_SCHEDULES[timer]} {words} >/dev/null 2>&1 # hermes-eval\n")
        return {_PLACE: "".join(lines)}

    def _add_entries(self, commands: dict[str, list[str]]) -> None:
        text = ""
        for line in _read_crontab():
            if not self._is_ours(line):
                text += f"{line}\n"
        text += self._entries(commands)[_PLACE]
        reason = failure_of(call("crontab", "-", stdin=text))
        if reason:
            raise ProblemFound(f"crontab did not take the timers: {reason}")

    def _our_lines(self) -> list[str]:
        """Return our lines for this home. There are none if the user may not use cron."""
        if not shutil.which("crontab"):
            return []
        try:
            return list(filter(self._is_ours, _read_crontab()))
        except Error:
            return []

    def _is_ours(self, line: str) -> bool:
        ending = f" --home {_word(str(self.home.root))} >/dev/null 2>&1 # hermes-eval"
        return line.endswith(ending) and not line.lstrip().startswith("#")


def _read_crontab() -> list[str]:
    """Return the lines of the user's crontab. A crontab that cannot be read raises, so that it is never replaced."""
    done = call("crontab", "-l")
    if done.returncode == 0 and done.stdout:
        return done.stdout.removesuffix("\n").split("\n")
    if done.returncode == 0 or "no crontab" in done.stderr or "can't open" in done.stderr:  # the last is BusyBox's
        return []
    raise ProblemFound(f"cannot read {_PLACE}: {failure_of(done)}")


def _word(text: str) -> str:
    """Quote one word for the shell, and then for cron, which reads `%` as a line break."""
    if not text.isprintable():
        raise Error(f"{text!r} holds a character that a crontab cannot")
    # Crons differ on two backslashes in a row, so empty quotes follow each one.
    return shlex.quote(text).replace("\\", "\\''").replace("%", "\\%")


def _daemon_is_missing() -> bool:
    """Say whether no cron daemon runs, as is usual in a container. Returns False if /proc does not show that."""
    names = set()
    for path in Path("/proc").glob("[0-9]*/comm"):
        with contextlib.suppress(OSError):
            names.add(path.read_text(errors="replace").strip())
    return Path("/proc/1/comm").exists() and not names & {"cron", "crond", "fcron", "dcron", "cronie"}
