"""One stored run, reduced to checked values: whatever is missing or of the wrong type is None."""

import re
import struct
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

import orjson

OK, ENDED_BADLY, TOOL_ERRORS, UNKNOWN = "ok", "ended_badly", "tool_errors", "unknown"
RESULT_WORDS = {OK: "ok", ENDED_BADLY: "ended badly", TOOL_ERRORS: "finished with tool errors", UNKNOWN: "unknown"}
REVIEW = "review"
BAD_OUTCOMES = ("interrupted", "hard_stopped", "out_of_budget", "error")
LARGEST = 1e15  # no count or duration is larger, and sums of such values stay finite
LAST_MOMENT = 32e9  # about the year 2984

FIGURES = (
    *("api_calls", "tool_calls", "tool_errors", "input_tokens", "output_tokens", "cached_tokens"),
    *("peak_context_tokens", "latency_s", "wall_s"),
)
PACKING = struct.Struct(f"{len(FIGURES)}d")
_DECIMAL = re.compile(r" *[0-9]+(\.[0-9]+)? *")

Job = tuple[str, str]  # profile and agent type


def text(value: object) -> str | None:
    """The value if it is text, and not empty."""
    return value if isinstance(value, str) and value else None


def texts(value: object) -> tuple[str, ...]:
    """The texts in a list; a lone text counts as a list of one."""
    return tuple(filter(text, value if isinstance(value, list | tuple) else [value]))  # type: ignore[arg-type]


def mapping(value: object) -> dict[str, Any]:
    """The value if it is an object, else an empty one."""
    return value if isinstance(value, dict) else {}


def mappings(value: object) -> list[dict[str, Any]]:
    """The objects in a list."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def number(value: Any) -> float | None:
    """The value if it can be a count or a duration."""
    return value if type(value) in (int, float) and 0 <= value < LARGEST else None


def spelt_number(value: Any) -> float | None:
    """The same, but also if it came back from a spreadsheet or a database as text."""
    return number(float(value) if isinstance(value, str) and _DECIMAL.fullmatch(value) else value)


def name(value: object) -> str | None:
    """A name without stray spaces, if there is one."""
    return text(value.strip()) if isinstance(value, str) else None


def moment(value: Any) -> float | None:
    """An ISO 8601 time as epoch seconds. Without an offset it is local time."""
    try:
        seconds = datetime.fromisoformat(value.strip()).timestamp()
    except (AttributeError, ValueError, OverflowError, OSError):
        return None
    return seconds if 0 < seconds < LAST_MOMENT else None


@dataclass(frozen=True, slots=True, eq=False)
class Labels:
    """What many runs have in common. They share one of these, so it is checked and filtered once."""

    job: Job
    host: str | None
    platform: str | None
    models: tuple[str, ...]
    outcome: str | None
    result: str
    complete: bool
    degraded: bool | None
    review: bool  # a background review, also if a rule in config.yaml gave it another agent type

    KEYS = (
        "profile",
        "agent_type",
        "host",
        "platform",
        "outcome",
        "status",
        "failed",
        "degraded",
        "failed_reasons",
        "models",
    )

    @classmethod
    def of(cls, record: dict[str, Any]) -> "Labels":
        """Read it from a record."""
        platform, degraded = name(record.get("platform")), record.get("degraded")
        agent_type = name(record.get("agent_type")) or platform or UNKNOWN
        return cls(
            job=(name(record.get("profile")) or "default", agent_type),
            host=name(record.get("host")),
            platform=platform,
            models=tuple(dict.fromkeys(texts(record.get("models")))),
            outcome=name(record.get("outcome")),
            result=_result(record),
            complete=record.get("status") != "incomplete",
            degraded=bool(degraded) if degraded in (True, False) else None,
            review=REVIEW in (agent_type, record.get("kind")),
        )


def _result(record: dict[str, Any]) -> str:
    outcome, failed, reasons = (
        name(record.get("outcome")),
        record.get("failed"),
        set(texts(record.get("failed_reasons"))),
    )
    if outcome in BAD_OUTCOMES:
        return ENDED_BADLY
    if failed not in (True, False):
        failed = bool(reasons) or None
    if not failed:
        return OK if outcome == "completed" or (failed is not None and outcome != UNKNOWN) else UNKNOWN
    return TOOL_ERRORS if reasons == {TOOL_ERRORS} or (outcome == "completed" and not reasons) else ENDED_BADLY


def pack(record: dict[str, Any]) -> bytes:
    """A record's FIGURES, whatever they hold, as `StoredRun.packed`."""
    return PACKING.pack(*(-1 if value is None else value for value in map(spelt_number, map(record.get, FIGURES))))


def plain(value: float) -> float:
    """A whole number as an int."""
    return int(value) if value % 1 == 0 else value


class _Figure:
    """One of FIGURES as an attribute of a run."""

    def __set_name__(self, owner: type, figure: str) -> None:
        self.index = FIGURES.index(figure)

    def __get__(self, run: "StoredRun", owner: type) -> float | None:
        value = PACKING.unpack(run.packed)[self.index]
        return plain(value) if 0 <= value < LARGEST else None


class _Row(NamedTuple):
    at: float | None
    run_id: str | None
    labels: Labels
    regressed: bool
    line: bytes
    packed: bytes


class StoredRun(_Row):
    """One record. `at` is its start in epoch seconds, or the nearest to that which is known.

    `packed` holds FIGURES as doubles, where a value outside 0 to LARGEST is not known. Many runs can so be
    turned into columns without touching each value, which is what makes a report on a large store quick.
    """

    __slots__ = ()

    api_calls = _Figure()
    tool_calls = _Figure()
    tool_errors = _Figure()
    input_tokens = _Figure()
    output_tokens = _Figure()
    cached_tokens = _Figure()
    peak_context_tokens = _Figure()
    latency_s = _Figure()
    wall_s = _Figure()

    @property
    def cron(self) -> bool:
        """Whether the scheduler started it, whatever a rule in config.yaml calls it."""
        return not self.labels.review and (self.labels.platform == "cron" or self.labels.job[1].startswith("cron"))

    @property
    def failed(self) -> bool:
        """Whether it ended badly or finished with tool errors."""
        return self.labels.result in (ENDED_BADLY, TOOL_ERRORS)

    @property
    def ended(self) -> float | None:
        """Its end in epoch seconds, as near as is known."""
        return None if self.at is None else min(self.at + (self.wall_s or 0), LAST_MOMENT)

    def figures(self) -> dict[str, float]:
        """Those of FIGURES that are known."""
        values = PACKING.unpack(self.packed)
        return {figure: value for figure, value in zip(FIGURES, values, strict=True) if 0 <= value < LARGEST}

    def record(self) -> dict[str, Any]:
        """The whole record as stored, unchecked."""
        record: dict[str, Any] = orjson.loads(self.line)
        return record

    def sessions(self) -> tuple[str, ...]:
        """Its session id, and those that compression gave it later."""
        record = self.record()
        return texts(record.get("session_id")) + texts(record.get("later_session_ids"))
