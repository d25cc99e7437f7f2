"""Hold a trace with its spans and scores. Its ids are the same each time that it is made."""

import hashlib
import json
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

Json = dict[str, Any]  # a record or a report as stored, whose values are not checked yet
Attributes = dict[str, object]

# Langfuse's types of observation, and OpenTelemetry's names for them
_OPERATIONS = {"agent": "invoke_agent", "generation": "chat", "tool": "execute_tool"}


@dataclass(frozen=True)
class Span:
    """One timed step of a trace. Times are epoch seconds. An attribute is text, a number, a bool or a list of texts."""

    id: str
    parent: str | None
    name: str
    start: float
    end: float
    attributes: Attributes
    error: str | None


@dataclass
class Trace:
    """The spans and scores of one run. The root span is first, and `shared` holds the attributes of every span."""

    id: str
    shared: Attributes
    spans: list[Span] = field(default_factory=list)
    scores: list[Json] = field(default_factory=list)

    @property
    def verdict(self) -> str:
        """Return a hash of the scores, which changes when the run is judged differently."""
        return stable_id(8, [(score["name"], score["value"], score.get("comment")) for score in self.scores])

    def add_span(
        self, name: str, kind: str, start: float, end: float, attributes: Json, error: str | None = None
    ) -> None:
        """Add the root span, or a child of it. Attributes whose value is None are left out."""
        observation = {"type": kind}
        if error:
            observation |= {"level": "ERROR", "status_message": error}
        attributes = {"gen_ai.operation.name": _OPERATIONS[kind]} | attributes
        every = self.shared | below("langfuse.observation.", observation) | attributes
        known = {key: value for key, value in every.items() if value is not None}
        parent = self.spans[0].id if self.spans else None
        self.spans.append(
            Span(stable_id(16, self.id, len(self.spans)), parent, name, start, max(start, end), known, error)
        )

    def add_score(self, name: str, value: bool | float | str, comment: str | None = None) -> None:
        """Add a score of the root span, in the shape of Langfuse's score API."""
        kind = {bool: "BOOLEAN", str: "CATEGORICAL"}.get(type(value), "NUMERIC")
        root = self.spans[0]
        # Langfuse overwrites a score only at the same timestamp, and a correction can move a run's end.
        started = datetime.fromtimestamp(root.start, UTC).isoformat(timespec="milliseconds")
        score = {
            "id": stable_id(32, self.id, name, kind),
            "traceId": self.id,
            "observationId": root.id,
            "name": name[:200],
            "value": int(value) if isinstance(value, bool) else value,
            "dataType": kind,
            "timestamp": started.replace("+00:00", "Z"),
            "environment": self.shared["langfuse.environment"],
        }
        if comment:
            score["comment"] = comment[:500]
        self.scores.append(score)


def below(prefix: str, values: Json) -> Json:
    """Turn values into attributes whose names start with a prefix. A list or an object becomes JSON text."""
    attributes = {}
    for key, value in values.items():
        if isinstance(value, dict | list):
            value = json.dumps(value)
        attributes[prefix + key] = value
    return attributes


def stable_id(digits: int, *parts: object) -> str:
    """Make an id of this many hex digits, which is always the same for the same parts."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:digits]
