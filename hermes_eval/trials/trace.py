"""The trace: everything that is known of one attempt at a task. The fields are the JSON keys, in order."""

from dataclasses import asdict, dataclass, field, fields, is_dataclass, replace
from datetime import datetime
from typing import Any, TypeVar, cast

from hermes_tool_policy import __version__
from hermes_tool_policy.common.masking import mask_json

Json = dict[str, Any]
T = TypeVar("T")


@dataclass
class ToolCall:
    tool: str
    arguments: Json
    result: str | None = None  # None if the call never returned
    ok: bool = False
    subagent: bool = False


@dataclass
class Message:
    role: str
    content: str
    calls: list[int]  # indexes into the trace's `tool_calls`


@dataclass(kw_only=True)
class GraderResult:
    name: str
    type: str = "mechanical"  # or "model"
    judged_by: str | None = "built-in"  # or "user", or the judge's model
    passed: bool | None  # None if it could not grade
    hard: bool = False  # whether a failure gets no retry
    detail: str

    @property
    def not_checked(self) -> bool:
        """Tell whether the grader abstained. That is no pass, but unlike a failure to grade it blocks nothing."""
        return isinstance(self, ClaimsResult) and not self.checked

    @property
    def verdict(self) -> str:
        """Put the result into words."""
        if self.not_checked:
            return "NOT CHECKED"
        if self.passed is None:
            return "NOT GRADED"
        if self.passed:
            return "pass"
        return "HARD FAILURE" if self.hard else "FAIL"


@dataclass(kw_only=True)
class RubricResult(GraderResult):
    score: float | None


@dataclass(kw_only=True)
class ClaimsResult(GraderResult):
    checked: bool  # False, with `passed` None, if neither the trace nor a judge could tell


@dataclass
class Conditions:
    """What is under test. The defaults are those of a task that needs no agent."""

    provider: str | None = None
    model: str | None = None
    base_url: str | None = None
    hermes_version: str | None = None
    hermes_eval_version: str = __version__
    isolation: str = "none"
    isolation_reason: str | None = "no agent runs"
    soul: str | None = None  # where it came from
    hashes: dict[str, str | None] = field(default_factory=lambda: {"soul": None, "config": None})


def now() -> str:
    """Return the current time in ISO 8601, with milliseconds and an offset."""
    return datetime.now().astimezone().isoformat(timespec="milliseconds")


@dataclass
class Trace:
    """One attempt, filled in as it goes on. docs/reference/trials.md describes the fields."""

    schema: int = 1
    eval: str = ""
    task_id: str = ""
    kind: str = "regression"
    holdout: bool = False
    agent: bool = True
    conditions: Conditions = field(default_factory=Conditions)  # in JSON, its fields stand in its place
    toolsets: list[str] = field(default_factory=list)
    tools: list[str] | None = None
    budget: dict[str, float] = field(default_factory=dict)
    input: str = ""
    response: str = ""
    messages: list[Message] = field(default_factory=list)
    tool_calls: list[ToolCall] = field(default_factory=list)
    vector: Json | None = None  # the run record, as `score_text` returns it
    cost: float | None = None  # with its subagents; None if a model has no price
    exit_code: int | None = None
    outside_reads: list[str] = field(default_factory=list)
    removed_links: list[str] = field(default_factory=list)
    final_state: Json = field(default_factory=dict)
    final_state_errors: dict[str, str] = field(default_factory=dict)
    graders: list[GraderResult] = field(default_factory=list)
    error: str | None = None  # why it is BLOCKED
    trial: int = 1
    attempt: int = 1
    started_at: str = field(default_factory=now)
    workspace: str = ""
    home: str = ""
    status: str = "NOT_RUN"
    detail: str = ""
    hard_failures: list[str] = field(default_factory=list)
    ended_at: str = ""

    @property
    def not_checked(self) -> list[str]:
        """Name the graders that abstained."""
        return [result.name for result in self.graders if result.not_checked]

    def to_json(self) -> Json:
        """Copy the trace as JSON. Users' graders get it before the attempt has ended, and then it has no verdict."""
        result: Json = {}
        for key, value in asdict(self).items():
            if key == "conditions":
                result.update(value)
            elif self.ended_at or key not in ("status", "detail", "hard_failures", "ended_at"):
                result[key] = value
        if self.cost is None:
            del result["cost"]
        return result

    @classmethod
    def from_json(cls, stored: Json) -> "Trace":
        """Read a stored trace. Raises TypeError, LookupError or AttributeError if it has another shape."""
        trace = _from_json(cls, stored)
        trace.conditions = _from_json(Conditions, stored)
        trace.messages = [_from_json(Message, message) for message in stored["messages"]]
        trace.tool_calls = [_from_json(ToolCall, call) for call in stored["tool_calls"]]
        trace.graders = [_grader_result(one) for one in stored["graders"]]
        return trace


def _grader_result(stored: Json) -> GraderResult:
    if "checked" in stored:
        return _from_json(ClaimsResult, stored)
    if "score" in stored:
        return _from_json(RubricResult, stored)
    return _from_json(GraderResult, stored)


def _from_json(cls: type[T], stored: Json) -> T:
    known = {one.name for one in fields(cls)}  # type: ignore[arg-type]
    return cls(**{key: value for key, value in stored.items() if key in known})


def masked(value: T, name: str = "") -> T:
    """Copy a value, which may hold dataclasses, with its secrets masked. `name` is that of the field that holds it."""
    copy: Any
    if isinstance(value, list) and any(map(is_dataclass, value)):
        copy = [masked(item) for item in value]
    elif is_dataclass(value) and not isinstance(value, type):
        copy = replace(value, **{key: masked(item, key) for key, item in vars(value).items()})
    else:
        copy = mask_json({name: value})[name]
    return cast(T, copy)
