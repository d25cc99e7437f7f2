"""One stored run, reduced to checked values: whatever is missing or of the wrong type is None."""

import re
import tempfile
import weakref
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from operator import itemgetter
from typing import Any

import orjson

from hermes_tool_policy.common.jsonl import JsonObject

from ..record import METRICS

OK, ENDED_BADLY, TOOL_ERRORS, UNKNOWN = "ok", "ended_badly", "tool_errors", "unknown"
RESULT_WORDS = {OK: "ok", ENDED_BADLY: "ended badly", TOOL_ERRORS: "finished with tool errors", UNKNOWN: "unknown"}
REVIEW = "review"
BAD_OUTCOMES = ("interrupted", "hard_stopped", "out_of_budget", "error")
LARGEST = 1e15  # no count or duration is larger, and sums of such values stay finite
LAST_MOMENT = 32e9  # about the year 2984

METRIC_INDEX = {metric.name: index for index, metric in enumerate(METRICS)}
LINES_IN_MEMORY = 16 << 20  # bytes
LABEL_KEYS = (
    "profile", "agent_type", "job_id", "kind", "host", "platform", "models",
    "status", "outcome", "failed", "failed_reasons", "degraded",
)  # fmt: skip
_DECIMAL = re.compile(r" *[0-9]+(\.[0-9]+)? *")

Job = tuple[str, str]  # profile and agent type


def text(value: object) -> str | None:
    """The value if it is text, and not empty."""
    return value if isinstance(value, str) and value else None


def texts(value: object) -> tuple[str, ...]:
    """The texts in a list; a lone text counts as a list of one."""
    items = value if isinstance(value, list | tuple) else [value]
    return tuple(item for item in items if isinstance(item, str) and item)


def mapping(value: object) -> JsonObject:
    """The value if it is an object, else an empty one."""
    return value if isinstance(value, dict) else {}


def mappings(value: object) -> list[JsonObject]:
    """The objects in a list."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def number(value: Any) -> float | None:
    """The value if it can be a count or a duration."""
    return value if type(value) in (int, float) and 0 <= value < LARGEST else None


def spelt_number(value: Any) -> float | None:
    """The value if it can be a count or a duration, also if a spreadsheet or a database turned it into text."""
    if type(value) is str and _DECIMAL.fullmatch(value):
        value = float(value)
    return number(value)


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


def plain(value: float) -> float:
    """A whole number as an int."""
    return int(value) if value % 1 == 0 else value


def values_of(keys: Iterable[str]) -> Callable[[JsonObject], tuple[object, ...]]:
    """A function that gives a record's values for two or more keys, with None for each that it lacks."""
    names = tuple(keys)
    get_all: Callable[[JsonObject], tuple[object, ...]] = itemgetter(*names)

    def values(record: JsonObject) -> tuple[object, ...]:
        try:
            return get_all(record)
        except KeyError:
            return tuple(map(record.get, names))

    return values


label_values = values_of(LABEL_KEYS)
_metric_values = values_of(METRIC_INDEX)


@dataclass(frozen=True, slots=True, eq=False)
class Labels:
    """What runs are filtered and grouped by. Many runs share one of these, and it is equal only to itself."""

    job: Job
    host: str | None
    platform: str | None
    models: tuple[str, ...]
    outcome: str | None
    result: str  # a key of RESULT_WORDS
    complete: bool
    degraded: bool | None
    review: bool  # a background review, also if a rule in config.yaml gave it another agent type
    job_id: str | None  # of a cron job; it outlasts a change of name

    @classmethod
    def of(cls, record: JsonObject) -> "Labels":
        """The labels of a record. Only its LABEL_KEYS count."""
        record = {key: record.get(key) for key in LABEL_KEYS}
        platform = name(record["platform"])
        agent_type = name(record["agent_type"]) or platform or UNKNOWN
        return cls(
            job=(name(record["profile"]) or "default", agent_type),
            host=name(record["host"]),
            platform=platform,
            models=tuple(dict.fromkeys(texts(record["models"]))),
            outcome=name(record["outcome"]),
            result=_result(record),
            complete=record["status"] != "incomplete",
            degraded=bool(record["degraded"]) if record["degraded"] in (True, False) else None,
            review=REVIEW in (agent_type, record["kind"]),
            job_id=name(record["job_id"]),
        )


def _result(record: JsonObject) -> str:
    """How a run went, as a key of RESULT_WORDS. A record that lacks `failed` is judged by its other keys."""
    outcome = name(record["outcome"])
    reasons = set(texts(record["failed_reasons"]))
    failed = record["failed"]
    cancelled_review = outcome == "interrupted" and failed is False
    if outcome in BAD_OUTCOMES and not cancelled_review:
        return ENDED_BADLY
    if failed not in (True, False):
        failed = bool(reasons) or None
    only_tool_errors = reasons == {TOOL_ERRORS} or (outcome == "completed" and not reasons)
    if failed and only_tool_errors:
        return TOOL_ERRORS
    if failed:
        return ENDED_BADLY
    if outcome == "completed" or (failed is not None and outcome != UNKNOWN):
        return OK
    return UNKNOWN


class KeptLines:
    """The lines that runs were read from. Past LINES_IN_MEMORY they wait in a private temporary file.

    The store itself cannot serve for that: it may be a pipe or compressed, or be replaced meanwhile.
    """

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(LINES_IN_MEMORY)  # noqa: SIM115
        self._size = 0
        weakref.finalize(self, self._file.close)

    def add(self, line: str) -> int:
        """Keep a line, and return its position. All lines are added before the first is read."""
        position = self._size
        self._size += self._file.write(f"{line}\n".encode())
        return position

    def get(self, position: int) -> bytes:
        """The line at a position."""
        self._file.seek(position)
        return self._file.readline().rstrip()


@dataclass(slots=True, eq=False)
class StoredRun:
    """The checked values of one record. `record()` gives all of it."""

    at: float | None  # its start in epoch seconds, or the nearest to that which is known
    run_id: str | None
    labels: Labels
    regressed: bool
    values: tuple[object, ...]  # as stored, in the order of record.METRICS; `metric` checks them
    session_id: str | None = None
    later_session_ids: tuple[str, ...] = ()  # those that compression gave it
    card_id: str | None = None
    card_state: str | None = None  # what its worker did with the card, if the log tells
    earlier: tuple["StoredRun", ...] = ()  # the records of this run that amendments replaced, oldest first
    kept: KeptLines | None = None
    position: int = 0  # of its line in `kept`

    @classmethod
    def of(cls, record: JsonObject, labels: Labels | None = None) -> "StoredRun":
        """The run that a record describes. Pass its labels if they are known already."""
        at = moment(record.get("started_at"))
        if at is None:
            end = moment(record.get("ended_at")) or moment(record.get("last_seen_at"))
            if end is not None:
                at = max(end - (number(record.get("wall_s")) or 0), 1)
        regressions = record.get("regressions")
        regressed = bool(regressions and mappings(regressions))
        run_id, session_id = text(record.get("run_id")), text(record.get("session_id"))
        run = cls(at, run_id, labels or Labels.of(record), regressed, _metric_values(record), session_id)
        if record.get("later_session_ids"):
            run.later_session_ids = texts(record["later_session_ids"])
        if record.get("card_id"):
            run.card_id = text(record["card_id"])
            run.card_state = text(record.get("card_state"))
        return run

    def metric(self, metric_name: str) -> float | None:
        """The value of one of record.METRICS, if it is known."""
        stored = self.values[METRIC_INDEX[metric_name]]
        if type(stored) is int and 0 <= stored < LARGEST:
            return stored
        if type(stored) is float and 0 <= stored < LARGEST:
            return plain(stored)
        value = spelt_number(stored)
        return None if value is None else plain(value)

    def figures(self) -> dict[str, float]:
        """The metrics that are known, by name."""
        values = zip(METRIC_INDEX, map(spelt_number, self.values), strict=True)
        return {metric_name: float(value) for metric_name, value in values if value is not None}

    @property
    def wall_s(self) -> float | None:
        """Its duration, if it has a start and an ending."""
        return self.metric("wall_s")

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
        if self.at is None:
            return None
        return min(self.at + (self.wall_s or 0), LAST_MOMENT)

    @property
    def line(self) -> bytes:
        """Its line in the store."""
        if self.kept is None:
            raise LookupError("the record of this run was not kept: load the store without `brief`")
        return self.kept.get(self.position)

    def record(self) -> JsonObject:
        """The whole record as stored, unchecked."""
        record: JsonObject = orjson.loads(self.line)
        return record

    def sessions(self) -> tuple[str, ...]:
        """Its session id, and those that compression gave it later."""
        if self.session_id is None:
            return self.later_session_ids
        return (self.session_id, *self.later_session_ids)
