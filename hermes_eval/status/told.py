"""Remember what a listener has been told. `notify` and each `check --once` are listeners, with a file each."""

import contextlib
import os
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import orjson

from hermes_tool_policy.common.commands import say
from hermes_tool_policy.common.files import locked, write_atomic
from hermes_tool_policy.common.homes import Home
from hermes_tool_policy.common.masking import mask

from ..store.index import id_of
from ..store.run import number
from ..store.times import DAY
from .problems import KINDS, WINDOW_S, Problem, Subject

SCHEMA = 2
CHECK_FILE = "check-state.json"
KEPT_S = 90 * DAY  # after a thing was last seen

# Where an alert stands.
ONGOING = "ongoing"
DOUBTFUL = "doubtful"  # the latest run does not have its problem, but that run is not known to be good
UNSEEN = "unseen"  # its problem is not found any more, but nothing shows that it was mended
RECOVERED = "recovered"
NOTICE = "notice"  # it is no problem, and is told a single time


@dataclass
class Alert:
    """A problem, from when it is first found until its end has been told. Times are epoch seconds."""

    kind: str
    subject: Subject
    since: float | None
    summary: str
    detail: str
    command: str
    seen_at: float  # when it was last found
    last_run: float = 0  # when the subject's latest run had started, at that time; 0 if it has none
    status: str = ONGOING
    told_at: float | None = None  # when it was last delivered
    usual: dict[str, float] = field(default_factory=dict)  # of a regression: each metric's median before it
    causes: list[str] = field(default_factory=list)  # those that it has had
    flapping: bool = False


@dataclass(frozen=True)
class Wait:
    """The time from the start of a failure to the first message about it, in epoch seconds."""

    subject: Subject
    since: float
    told_at: float | None  # None if it has not been told


@dataclass
class Told:
    """One listener's memory. Only `notify` has alerts, waits and an error."""

    last_pass: float | None = None
    keys: dict[str, float] = field(default_factory=dict)  # of problems, each with when it was last seen
    alerts: dict[str, Alert] = field(default_factory=dict)  # the open ones, by `alert_id`
    waits: list[Wait] = field(default_factory=list)  # of the failures that were told
    error: str | None = None  # why the last pass delivered nothing

    def news_since(self, now: float) -> float:
        """Return from when on a run may be news: a day before the last pass, as runs may be stored late."""
        return min(self.last_pass or now, now) - WINDOW_S

    def remember(self, keys: Iterable[str], now: float) -> None:
        """Note that these keys of problems are no news any more."""
        self.keys |= dict.fromkeys(keys, now)

    def forget_kind(self, kind: str) -> None:
        """Drop the keys of one kind of problem, so that it is told again if it returns."""
        self.keys = {key: at for key, at in self.keys.items() if not key.startswith(f"{kind} ")}

    def forget_old(self, now: float) -> None:
        """Drop the keys and waits that have not been seen for KEPT_S."""
        self.keys = {key: at for key, at in self.keys.items() if now - at < KEPT_S}
        self.waits = [wait for wait in self.waits if now - (wait.told_at or 0) < KEPT_S]


def alert_id(problem: Problem) -> str:
    """Return the name of a problem's alert. A job has one alert, whichever its problem is."""
    return problem.subject.id if problem.subject.is_job else problem.id


def notify_memory(home: Home) -> Path:
    """Return the notifier's file. One for a single profile has its own, as it sees only a part of the problems."""
    if home.profile:
        return home.eval_dir / f"notify-state.{home.profile}.json"
    return home.eval_dir / "notify-state.json"


@contextlib.contextmanager
def taking_turns(path: Path) -> Iterator[None]:
    """Wait until no other process uses this memory. If the disk has no room even for the lock, go on without it."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            stack.enter_context(locked(f"{path}.lock"))
        yield


def read_told(path: Path) -> Told:
    """Read a memory, which is empty if its file is absent or damaged."""
    try:
        return _parse(orjson.loads(_newest_copy(path).read_bytes()))
    except (FileNotFoundError, NotADirectoryError):
        return Told()
    except (ValueError, LookupError, TypeError, AttributeError):
        say(f"{path} is damaged and is started afresh, so some things may be told again")
        return Told()


def write_told(path: Path, told: Told) -> None:
    """Save a memory. If that fails, as on a full disk, it is saved among the temporary files and OSError is raised."""
    content = orjson.dumps({"schema": SCHEMA, **asdict(told)})
    try:
        write_atomic(path, content)
    except OSError:
        with contextlib.suppress(OSError):
            if not _spare(path).is_symlink():
                write_atomic(_spare(path), content)
        raise
    with contextlib.suppress(OSError):
        _spare(path).unlink()


def _spare(path: Path) -> Path:
    """Return where a memory waits while its own disk is full, so that the same alert is not sent at every pass."""
    in_memory = [folder for folder in (os.environ.get("XDG_RUNTIME_DIR", ""), "/dev/shm") if os.access(folder, os.W_OK)]
    folder = in_memory[0] if in_memory else tempfile.gettempdir()
    return Path(folder, f"hermes-eval-{abs(id_of(os.path.abspath(path), os.geteuid())):x}.json")


def _newest_copy(path: Path) -> Path:
    """Return the spare copy of a memory if this user wrote one after the file itself, else the file."""
    with contextlib.suppress(OSError):
        spare = _spare(path).lstat()
        written_at = (path if path.exists() else path.parent).stat().st_mtime
        if spare.st_uid == os.geteuid() and (spare.st_mtime >= written_at or not path.exists()):
            return _spare(path)
    return path


def _parse(saved: dict[str, Any]) -> Told:
    if saved.get("schema") != SCHEMA:
        saved = _upgraded(saved)
    alerts = {
        name: Alert(**alert | {"subject": Subject(**alert["subject"])}) for name, alert in saved["alerts"].items()
    }
    waits = [Wait(Subject(**wait["subject"]), float(wait["since"]), float(wait["told_at"])) for wait in saved["waits"]]
    keys = {key: at for key, at in saved["keys"].items() if number(at)}
    return Told(number(saved["last_pass"]), keys, alerts, waits, saved["error"])


def _upgraded(saved: dict[str, Any]) -> dict[str, Any]:
    """Convert a file of schema 1. There `check --once` had a format of its own, and a job an alert of each kind."""
    if "last_check" in saved:
        return {"last_pass": saved["last_check"], "keys": saved["told"], "alerts": {}, "waits": [], "error": None}
    for entry in [*saved["alerts"].values(), *saved.get("waits", [])]:
        entry["subject"] |= {
            key: mask(entry["subject"][key]) for key in ("name", "agent_type") if entry["subject"][key]
        }
    alerts: dict[str, Any] = {}
    for name, alert in sorted(saved["alerts"].items(), key=lambda item: _upgrade_order(item[1])):
        subject = Subject(**alert["subject"])
        kept = alerts.setdefault(subject.id if subject.is_job else name, alert | {"detail": mask(alert["detail"])})
        kept["causes"] = [*kept.get("causes", []), alert["kind"]]
    return saved | {"keys": saved["known"], "alerts": alerts, "waits": saved.get("waits", [])}


def _upgrade_order(alert: dict[str, Any]) -> tuple[bool, bool, int]:
    """Rank a job's alerts for the one to keep: an untold one first, then one that goes on, then the gravest."""
    return alert["told_at"] is not None, alert["status"] != ONGOING, list(KINDS).index(alert["kind"])
