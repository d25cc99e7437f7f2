"""One stored run, reduced to checked values: whatever is missing or of the wrong type is None."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from operator import itemgetter
from typing import Any

import orjson

from hermes_tool_policy.common.jsonl import JsonObject
from hermes_tool_policy.common.masking import mask_known

from ..record import METRICS

OK, ENDED_BADLY, TOOL_ERRORS, UNKNOWN = "ok", "ended_badly", "tool_errors", "unknown"
RESULT_WORDS = {OK: "ok", ENDED_BADLY: "ended badly", TOOL_ERRORS: "finished with tool errors", UNKNOWN: "unknown"}
REVIEW = "review"
BAD_OUTCOMES = ("interrupted", "hard_stopped", "out_of_budget", "error")
LARGEST = 1e15  # no count or duration is larger, and sums of such values stay finite
LAST_MOMENT = 32e9  # about the year 2984

METRIC_INDEX = {metric.name: index for index, metric in enumerate(METRICS)}
LABEL_KEYS = (
    "profile", "agent_type", "job_id", "kind", "host", "platform", "models",
    "status", "outcome", "failed", "failed_reasons", "degraded",
)  # fmt: skip
_DECIMAL = re.compile(r" *[0-9]+(\.[0-9]+)? *")

ProfileAndType = tuple[str, str]  # a profile, and an agent type in it


def text(value: object) -> str | None:
    """Return the value if it is text, and not empty."""
    return value if isinstance(value, str) and value else None


def texts(value: object) -> tuple[str, ...]:
    """Return the texts in a list. A lone text counts as a list of one."""
    items = value if isinstance(value, list | tuple) else [value]
    return tuple(item for item in items if isinstance(item, str) and item)


def mapping(value: object) -> JsonObject:
    """Return the value if it is an object, else an empty one."""
    return value if isinstance(value, dict) else {}


def mappings(value: object) -> list[JsonObject]:
    """Return the objects in a list."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def number(value: Any) -> float | None:
    """Return the value if it can be a count or a duration."""
    return value if type(value) in (int, float) and 0 <= value < LARGEST else None


def spelt_number(value: Any) -> float | None:
    """Return the value if it can be a count or a duration, also if a spreadsheet or a database turned it into text."""
    if type(value) is str and _DECIMAL.fullmatch(value):
        value = float(value)
    return number(value)


def name(value: object) -> str | None:
    """Return a name without stray spaces, if the value is one."""
    return text(value.strip()) if isinstance(value, str) else None


def moment(value: Any) -> float | None:
    """Convert an ISO 8601 time to epoch seconds. Without an offset it is local time."""
    try:
        seconds = datetime.fromisoformat(value.strip()).timestamp()
    except (AttributeError, ValueError, OverflowError, OSError):
        return None
    return seconds if 0 < seconds < LAST_MOMENT else None


def plain(value: float) -> float:
    """Return a whole number as an int, and any other as it is."""
    return int(value) if value % 1 == 0 else value


def values_of(keys: Iterable[str]) -> Callable[[JsonObject], tuple[object, ...]]:
    """Make a function that gives a record's values for two or more keys, with None for each that it lacks."""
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

    job: ProfileAndType
    host: str | None
    platform: str | None
    models: tuple[str, ...]
    outcome: str | None
    result: str  # a key of RESULT_WORDS
    complete: bool
    degraded: bool | None
    review: bool  # a background review, also if a rule in config.yaml gave it another agent type
    job_id: str | None  # of a cron job; it outlasts a change of name
    store: int = 0  # which of the question's stores has the runs

    @property
    def cron(self) -> bool:
        """Whether the scheduler started such runs, whatever a rule in config.yaml calls them."""
        return not self.review and (self.platform == "cron" or self.job[1].startswith("cron"))

    @classmethod
    def from_json(cls, values: bytes, store: int = 0) -> "Labels":
        """Return the labels for a JSON list of a record's values, in the order of LABEL_KEYS."""
        return cls.of(dict(zip(LABEL_KEYS, orjson.loads(values), strict=True)), store)

    @classmethod
    def of(cls, record: JsonObject, store: int = 0) -> "Labels":
        """Return the labels of a record. Only its LABEL_KEYS count."""
        record = {key: record.get(key) for key in LABEL_KEYS}
        platform = name(record["platform"])
        agent_type = name(record["agent_type"]) or platform or UNKNOWN
        if agent_type.startswith("cron:"):  # a secret of .env may have become known since the store was indexed
            agent_type = mask_known(agent_type)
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
            store=store,
        )


def _result(record: JsonObject) -> str:
    """Say how a run went, as a key of RESULT_WORDS. A record that lacks `failed` is judged by its other keys."""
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


@dataclass(slots=True, eq=False)
class StoredRun:
    """The checked values of one record. `record()` gives all of it."""

    at: float | None  # its start in epoch seconds, or the nearest to that which is known
    run_id: str | None
    labels: Labels
    regressed: bool
    values: tuple[float | None, ...]  # in the order of record.METRICS
    session_id: str | None = None
    later_session_ids: tuple[str, ...] = ()  # those that compression gave it
    card_id: str | None = None
    card_state: str | None = None  # what its worker did with the card, if the log tells
    amended: bool = False  # a late line of the log has corrected its first record
    read_record: Callable[[int], JsonObject] | None = None  # takes `offset`; None for an attempt that left no run
    offset: int = 0  # of its line in the store

    @classmethod
    def of(cls, record: JsonObject, labels: Labels | None = None) -> "StoredRun":
        """Return the run that a record describes. Pass its labels if they are known already."""
        at = moment(record.get("started_at"))
        if at is None:
            end = moment(record.get("ended_at")) or moment(record.get("last_seen_at"))
            if end is not None:
                at = max(end - (number(record.get("wall_s")) or 0), 1)
        regressions = record.get("regressions")
        regressed = bool(regressions and mappings(regressions))
        run_id, session_id = text(record.get("run_id")), text(record.get("session_id"))
        values = tuple(map(_metric_value, _metric_values(record)))
        run = cls(at, run_id, labels or Labels.of(record), regressed, values, session_id)
        if record.get("later_session_ids"):
            run.later_session_ids = texts(record["later_session_ids"])
        if record.get("card_id"):
            run.card_id = text(record["card_id"])
            run.card_state = text(record.get("card_state"))
        return run

    def metric(self, metric_name: str) -> float | None:
        """Return the value of one of record.METRICS, if it is known."""
        return self.values[METRIC_INDEX[metric_name]]

    def figures(self) -> dict[str, float]:
        """Return the metrics that are known, by name."""
        values = zip(METRIC_INDEX, self.values, strict=True)
        return {metric_name: float(value) for metric_name, value in values if value is not None}

    @property
    def wall_s(self) -> float | None:
        """The run's duration, if it has a start and an ending."""
        return self.metric("wall_s")

    @property
    def cron(self) -> bool:
        """Whether the scheduler started the run, whatever a rule in config.yaml calls it."""
        return self.labels.cron

    @property
    def failed(self) -> bool:
        """Whether the run ended badly or finished with tool errors."""
        return self.labels.result in (ENDED_BADLY, TOOL_ERRORS)

    @property
    def ended(self) -> float | None:
        """The run's end in epoch seconds, as near as is known."""
        if self.at is None:
            return None
        return min(self.at + (self.wall_s or 0), LAST_MOMENT)

    def record(self) -> JsonObject:
        """Read the whole record, unchecked. An attempt that left no run has an empty one."""
        if self.read_record is None:
            return {}
        return self.read_record(self.offset)

    def sessions(self) -> tuple[str, ...]:
        """Return the run's session id, and those that compression gave it later."""
        if self.session_id is None:
            return self.later_session_ids
        return (self.session_id, *self.later_session_ids)


def _metric_value(stored: object) -> float | None:
    if type(stored) is int and 0 <= stored < LARGEST:  # by far the commonest
        return stored
    value = spelt_number(stored)
    return None if value is None else plain(value)
