"""`notify-state.json`: the open alerts, and which of them have been delivered."""

from dataclasses import asdict, dataclass, field
from pathlib import Path

import orjson

from hermes_tool_policy.common.commands import say
from hermes_tool_policy.common.files import write_atomic
from hermes_tool_policy.common.homes import Home

from ..status.problems import Subject
from ..status.telling import Wait

# Where an alert's problem stands.
ONGOING = "ongoing"
DOUBTFUL = "doubtful"  # the latest run does not have it, but that run is not known to be good
UNSEEN = "unseen"  # it is not found any more, but nothing shows that it was mended
RECOVERED = "recovered"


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


@dataclass
class NotifyState:
    """What the file holds."""

    last_pass: float | None = None
    error: str | None = None  # why the last pass delivered nothing
    alerts: dict[str, Alert] = field(default_factory=dict)  # by the id of the problem
    known: dict[str, float] = field(default_factory=dict)  # the keys of problems, each with when it was last seen
    waits: list[Wait] = field(default_factory=list)  # of the failures that were told


def state_path(home: Home) -> Path:
    """A notifier for one profile has a state of its own, as it sees only a part of the problems."""
    if home.profile:
        return home.eval_dir / f"notify-state.{home.profile}.json"
    return home.eval_dir / "notify-state.json"


def read_state(path: Path) -> NotifyState:
    """An empty state if the file is absent or damaged."""
    try:
        saved = orjson.loads(path.read_bytes())
        alerts = {}
        for problem_id, alert in saved["alerts"].items():
            alerts[problem_id] = Alert(**alert | {"subject": Subject(**alert["subject"])})
        known = {key: float(at) for key, at in saved["known"].items()}
        waits = [
            Wait(Subject(**wait["subject"]), float(wait["since"]), float(wait["told_at"]))
            for wait in saved.get("waits", [])
        ]
        return NotifyState(float(saved["last_pass"]), saved["error"], alerts, known, waits)
    except FileNotFoundError:
        return NotifyState()
    except (ValueError, LookupError, TypeError, AttributeError):
        say(f"{path} is damaged and is started afresh, so some things may be told again")
        return NotifyState()


def write_state(path: Path, state: NotifyState) -> None:
    """Replace the file."""
    write_atomic(path, orjson.dumps({"schema": 1, **asdict(state)}))
