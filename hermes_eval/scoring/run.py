"""What is known of one run so far. It holds only JSON values, so that the collector can save it."""

import functools
import zlib
from dataclasses import dataclass, field
from typing import Any

from . import signatures
from .shapes import DENY_MARKER, READ_TOOLS

MAX_SIGNATURES = 5  # and besides those, the error that ended the run
MAX_NOTES = 10
MIN_REPEAT_SIZE = 100
_NO_DIGITS = bytes(range(48, 58))


@dataclass(slots=True, eq=False)
class Run:
    """Times are the log's own stamps, "" where it has none."""

    number: int  # the order of first appearance
    session: str | None
    first: str
    last: str
    since: str  # when the current step began: the last reply, or the start
    start_fold: str  # the day on which the log's clock last went back, as known at the start
    started: bool = False
    identity: str = ""  # what tells it from another run of the session with the same stamp
    platform: str | None = None
    provider: str | None = None
    models: list[str] = field(default_factory=list)
    kind: str | None = None  # review, subagent, cron or kanban
    rule: str | None = None  # the agent type that config.yaml gave it
    job_id: str | None = None
    job_name: str | None = None
    card_id: str | None = None
    later_sessions: tuple[str, ...] = ()

    replies: int = 0
    replies_without_usage: int = 0
    call_number: int = 0  # the #N of the last reply
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    peak_tokens: int = 0
    latency: float = 0.0
    max_latency: float = 0.0
    api_errors: int = 0
    tools: dict[str, int] = field(default_factory=dict)
    tool_errors: int = 0
    repeats: int = 0
    results: dict[str, int] = field(default_factory=dict)  # outcomes of tool calls so far, as a set
    errors: list[dict[str, Any]] = field(default_factory=list)
    notes: tuple[str, ...] = ()
    missed: bool = False  # one of its lines was not understood, or is lost

    outcome: str = "unknown"
    end: str = ""
    end_fold: str = ""
    end_reason: str | None = None
    end_calls: int = 0

    dead: bool = False  # no ending is expected any more
    superseded: bool = False  # its session has started another turn
    asleep: bool = False  # not a candidate for untagged lines
    recorded: bool = False  # given out as dead; kept so that its late lines find their owner
    progress: int = -1  # its count of calls at the last sweep
    idle_sweeps: int = 0
    copies: int = 1  # how many times the log repeats each of its lines
    echoes: dict[str, int] | None = None  # while there are copies: how often each tool line of this step came
    last_failure: str = ""
    marks: list[Any] = field(default_factory=list)  # (stamp, duration) of this step's sequential tool calls
    batched: bool = False  # this step has parallel tool calls
    compressing: str | None = None  # the message count of a compression under way
    abandoned: tuple[str, ...] = ()  # tools counted as timed out that may yet log a result
    parents: tuple[int, ...] = ()  # runs that may turn out to have delegated this one
    waiters: tuple[int, ...] = ()  # runs that may be silent only because they wait for this one
    waited_until: str = ""  # the last line of the subagents that it may have waited for
    steps: list[Any] | None = None  # every event, if a timeline is wanted

    @property
    def agent_type(self) -> str | None:
        """The name under which the run is reported and compared."""
        if self.rule:
            return self.rule
        if self.kind == "cron" and (job := self.job_name or self.job_id):
            return f"cron:{job}"
        return self.kind or self.platform

    @property
    def complete(self) -> bool:
        """Whether its start, its ending and all between were read."""
        return self.started and self.outcome != "unknown" and not self.missed

    def note(self, text: str) -> None:
        """Say what is missing or was guessed."""
        if text not in self.notes and len(self.notes) < MAX_NOTES:
            self.notes = (*self.notes, text)

    def trace(self, stamp: str, kind: str, label: str, duration: str = "", detail: str = "") -> None:
        """Add a step to the timeline, if one is wanted."""
        if self.steps is not None:
            self.steps.append((stamp, kind, label, duration, detail))

    def use_model(self, model: str | None) -> None:
        """Models are kept in order of first use."""
        if model and model not in self.models:
            self.models.append(model)

    def add_error(self, source: str, tool: str | None, text: str) -> None:
        """Count an error under its signature."""
        for error in self.errors:
            if error["text"] == text and error["tool"] == tool and error["source"] == source:
                error["count"] += 1
                return
        if len(self.errors) < MAX_SIGNATURES or source in ("ending", "cron"):
            self.errors.append({"source": source, "tool": tool, "text": text, "count": 1})

    def add_tool(self, stamp: str, name: str, duration: str, size: str) -> None:
        """Count a call that succeeded."""
        if self.copies > 1 and self._is_copy(f"{stamp} {name} {duration} {size}"):
            return
        self.tools[name] = self.tools.get(name, 0) + 1
        if name in READ_TOOLS and int(size) >= MIN_REPEAT_SIZE:
            self._add_result(f"{name} {size}")
        if self.steps is not None:
            self.trace(stamp, "tool", name, duration, f"{size} chars")

    def add_tool_error(self, stamp: str, name: str, duration: str, error: tuple[str, str, int]) -> None:
        """Count a call that failed or was blocked; `error` is from `digest`."""
        source, signature, checksum = error
        if self.copies > 1 and self._is_copy(f"{stamp} {name} {duration} !{checksum}"):
            return
        self.tools[name] = self.tools.get(name, 0) + 1
        self.tool_errors += 1
        self._add_result(f"{name} !{checksum}")
        self.add_error(source, name, signature)
        self.trace(stamp, "tool_error", name, duration, signature)

    def _add_result(self, result: str) -> None:
        if result in self.results:
            self.repeats += 1
        self.results[result] = 1

    def _is_copy(self, line: str) -> bool:
        """With doubled handlers, four equal lines are two calls."""
        self.echoes = self.echoes or {}
        seen = self.echoes.get(line, 0)
        self.echoes[line] = seen + 1
        return seen % self.copies != 0


@functools.lru_cache(maxsize=2048)
def digest(preview: str) -> tuple[str, str, int]:
    """All that is kept of a tool's error text: its source, its signature, and a checksum without its digits."""
    source = "denied" if DENY_MARKER in preview[:40] else "tool"
    return source, signatures.of_tool(preview), zlib.crc32(preview.encode().translate(None, _NO_DIGITS))
