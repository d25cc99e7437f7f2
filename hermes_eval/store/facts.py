"""One line of `attempts.jsonl`: a fact about a job that Hermes or the logs will forget."""

from dataclasses import dataclass
from typing import NamedTuple

from hermes_tool_policy.common.jsonl import JsonObject

from .run import LAST_MOMENT, mapping, number, text

FILE = "attempts.jsonl"
GRADED = "graded"  # an empty file beside it, which each pass of `grade` touches
SCHEMA = 1
COST = "cost"  # the type of the facts whose details the index holds


class JobKey(NamedTuple):
    """The identity of a job, which outlasts a change of its name.

    A cron job is its profile and id, and a card its id alone, since it may pass from profile to profile. Runs that
    have neither, such as chats, go by their profile and agent type.
    """

    kind: str  # cron, card or type
    profile: str  # empty for a card
    id: str

    def __str__(self) -> str:
        return "/".join(self)

    @classmethod
    def of(cls, profile: str, agent_type: str, job_id: str | None, card_id: str | None) -> "JobKey":
        """Return the identity that these fields of a run, a problem or a fact stand for."""
        if card_id:
            return cls("card", "", card_id)
        if job_id:
            return cls("cron", profile, job_id)
        return cls("type", profile, agent_type)


@dataclass(slots=True)
class Fact:
    """One fact. A later line with the same type and id replaces an earlier one."""

    type: str  # firing, card_attempt, denies, grading, cost, job or dismissed
    id: str  # unique among the facts of its type; for a fact about one run, that run's id
    job: JobKey
    at: float  # when the attempt or run began, or when the state was seen, in epoch seconds
    details: JsonObject  # by type; all text in it is masked
    failure: str | None = None  # the same for facts that tell of the same kind of failure; None if it tells of none
    host: str | None = None  # the machine that noted it
    store: int = 0  # which of the question's stores it lies beside; not stored

    def to_json(self) -> JsonObject:
        """Return the fact as it is stored."""
        fields = {"type": self.type, "id": self.id, "job": self.job._asdict(), "at": self.at, "host": self.host}
        return {"schema": SCHEMA, **fields, "failure": self.failure, "details": self.details}

    @classmethod
    def of(cls, line: JsonObject, store: int = 0) -> "Fact | None":
        """Return the fact on a line, or None if the line lacks what every fact has."""
        fact_type, fact_id, at = text(line.get("type")), text(line.get("id")), number(line.get("at"))
        job = [mapping(line.get("job")).get(key) for key in JobKey._fields]
        if not fact_type or not fact_id or at is None or at >= LAST_MOMENT:
            return None
        if not all(isinstance(part, str) for part in job):
            return None
        details, failure, host = mapping(line.get("details")), text(line.get("failure")), text(line.get("host"))
        return cls(fact_type, fact_id, JobKey(*map(str, job)), at, details, failure, host, store)
