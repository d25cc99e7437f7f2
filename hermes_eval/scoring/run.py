"""Gather what is known of one run so far. Its fields change only in its own methods, which mask what they keep."""

import re
import zlib
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from hermes_tool_policy.common.masking import mask

from ..record import METRICS, CardState, ErrorSignature, ModelUsage, Outcome
from .clock import seconds
from .errors import error_text, tool_error_words
from .settings import Settings
from .shapes import (
    CARD_TOOLS,
    CRON_SESSION,
    DENY_MARKER,
    KANBAN_CONTINUATIONS,
    KANBAN_PROMPT,
    LIMIT_MARKER,
    READ_TOOLS,
    SHELL_TOOLS,
    SKILL_MISSING_PROMPT,
    SUCCESS,
)

# An open run is in one of these states. It is awake, and so may own an untagged line, while active or revived.
State = Literal[
    "active",
    "idle",  # it made no progress while hundreds of runs started
    "dead",  # no ending is expected: its process or job is over, or it has been silent for too long
    "revived",  # it was dead and has logged a line since; unless it ends, it still counts as dead
    "superseded",  # dead for good, since its session has started another turn
]
Change = Literal["heard", "stalled", "given_up", "superseded"]
_NEXT_STATE: dict[Change, dict[State, State]] = {  # a state that is not listed stays
    "heard": {"idle": "active", "dead": "revived"},
    "stalled": {"active": "idle", "revived": "dead"},
    "given_up": {"active": "dead", "idle": "dead", "revived": "dead"},
    "superseded": {"active": "superseded", "idle": "superseded", "dead": "superseded", "revived": "superseded"},
}

# What a line has shown of a run besides its figures and its ending. recorder.py draws the conclusions.
Flag = Literal[
    "codex",  # it ran on the Codex runtime, which logs no reply, tool call or ending
    "cut_off",  # a review that its process's exit or the user's next message cut off
    "over_limit",  # the policy refused it more
    "answered_by_policy",  # so a reply may be one that the policy made
    "job_failed",
    "skill_missing",
    "delivered",  # to at least one target
    "delivery_failed",  # for at least one target
    "attachment_lost",  # a file that the answer names was not sent
]

MAX_SIGNATURES = 5  # of tools and requests; those that say why the job was not done come on top
MAX_CAUSES = 5
MAX_NOTES = 10
MIN_REPEAT_SIZE = 100
SUMMED = "Hermes summed a reply's input over several models or passes, so the peak context leaves that reply out"
_NO_TOTALS = {metric.name: 0.0 if metric.unit == "seconds" else 0 for metric in METRICS}
_MAXIMA = {metric.name for metric in METRICS if metric.summed == "max"}
_CRON_SESSION = re.compile(CRON_SESSION)
_KANBAN_PROMPT = re.compile(KANBAN_PROMPT)


class ToolError(NamedTuple):
    """The parts of a failed tool call's text that are kept."""

    source: str  # tool, denied or limit; "" for a success that Hermes logged as an error
    signature: str
    checksum: int  # of the text without its digits
    message: str = ""


class ApiCall(NamedTuple):
    """One reply of the model."""

    offset_s: float  # from the run's start to the reply
    duration_s: float
    model: str
    provider: str | None
    input_tokens: int  # cached tokens included
    output_tokens: int
    cached_tokens: int


def tool_error(tool: str, preview: str) -> ToolError:
    """Reduce the text that Hermes logs for a failed call to the parts that a record keeps."""
    preview = preview[:400]
    if tool in SUCCESS and re.match(SUCCESS[tool], preview):
        return ToolError("", "", 0)
    source = "tool"
    if LIMIT_MARKER in preview[:60]:
        source = "limit"
    elif DENY_MARKER in preview[:40]:
        source = "denied"
    text = error_text(tool_error_words(preview))
    return ToolError(source, text.signature, zlib.crc32(preview.encode().translate(None, b"0123456789")), text.message)


@dataclass(slots=True, eq=False)
class Run:
    """One turn. Times are the log's own stamps, "" where it has none. A step lasts from one reply to the next."""

    number: int  # the order of first appearance
    session: str | None
    first: str
    last: str
    step_start: str
    start_fold: str = ""  # the day on which the log's clock last went back, as known at the start
    state: State = "active"

    started: bool = False  # its start is in the log
    identity: str = ""  # what tells it from another run of the session with the same stamp
    profile: str | None = None  # if the log shows that it is not the log's own
    platform: str | None = None
    provider: str | None = None
    models: tuple[str, ...] = ()
    kind: str | None = None  # review, subagent, curator, cron or kanban
    rule: str | None = None  # the agent type that config.yaml gave it
    job_id: str | None = None
    job_name: str | None = None
    card_id: str | None = None
    later_sessions: tuple[str, ...] = ()
    flags: tuple[Flag, ...] = ()
    card_state: CardState | None = None  # None if the log cannot tell
    last_turn: bool | None = None  # whether its worker took no turn after it; None while that is open

    totals: dict[str, float] = field(default_factory=_NO_TOTALS.copy)  # by the name of the metric
    replies: int = 0
    replies_without_usage: int = 0
    usage: dict[str, ModelUsage] = field(default_factory=dict)  # by model
    tools: dict[str, int] = field(default_factory=dict)
    results: set[str] = field(default_factory=set)  # how its tool calls ended, to know a repeat
    errors: list[ErrorSignature] = field(default_factory=list)
    notes: tuple[str, ...] = ()
    missed: bool = False  # one of its lines was not understood, or is lost

    call_number: int = 0  # the #N of the reply that began this step
    sequential_calls: list[tuple[str, str]] = field(default_factory=list)  # this step's, as (stamp, duration)
    has_parallel_calls: bool = False  # in this step
    last_failure: str = ""  # this step's last failed request, to know a copy of its line
    copies: int = 1  # how many times the log repeats each line of this step
    lines_seen: dict[str, int] | None = None  # while there are copies: how often each tool line came
    compressing: str | None = None  # the message count of a compression under way
    timed_out: tuple[str, ...] = ()  # tools counted as timed out that may yet log a result

    possible_parents: tuple[int, ...] = ()  # runs that may turn out to have delegated this one
    waiters: tuple[int, ...] = ()  # runs that may be silent only because they wait for this one
    waited_until: str = ""  # the last line of the ended subagents that it may have waited for
    progress: int = -1  # its count of calls at the last sweep
    idle_sweeps: int = 0

    outcome: Outcome = "unknown"
    end: str = ""
    end_fold: str = ""  # like start_fold, as known at the end
    end_reason: str | None = None
    end_calls: int = 0  # the API calls that its ending counts
    events: list[tuple[str, str, str, str, str]] | None = None  # for a timeline, if one is wanted
    api_calls: list[ApiCall] = field(default_factory=list)  # likewise

    @property
    def awake(self) -> bool:
        """Whether the run may own a line that names no session."""
        return self.state in ("active", "revived")

    @property
    def dead(self) -> bool:
        """Whether the run is no longer expected to log an ending."""
        return self.state not in ("active", "idle")

    @property
    def complete(self) -> bool:
        """Whether the run's start, its ending and all lines between them were read."""
        return self.started and self.outcome != "unknown" and not self.missed

    @property
    def last_action(self) -> str:
        """The stamp of the run's start, last reply or last sequential tool call, whichever is latest."""
        if self.sequential_calls:
            return max(self.step_start, self.sequential_calls[-1][0])
        return self.step_start

    @property
    def agent_type(self) -> str | None:
        """The name under which the run is reported and compared."""
        if self.rule:
            return self.rule
        if self.kind == "cron" and (self.job_name or self.job_id):
            return f"cron:{self.job_name or self.job_id}"
        return self.kind or self.platform

    # Its state

    def change_state(self, change: Change) -> None:
        """Move the run to its next state. Only OpenRuns calls this, since it lists the runs that are awake."""
        self.state = _NEXT_STATE[change].get(self.state, self.state)

    def seen_at(self, stamp: str) -> None:
        """Note the stamp of the run's latest line."""
        self.last = stamp

    def count_sweep(self) -> None:
        """Count the sweeps in a row at which the run has made no further call."""
        calls = self.replies + int(self.totals["api_errors"]) + sum(self.tools.values())
        if self.awake and calls != self.progress:
            self.progress = calls
            self.idle_sweeps = 0
        else:
            self.idle_sweeps += 1

    def skip_to_sweep(self, sweeps: int) -> None:
        """Count the run as having been idle for at least this many sweeps."""
        self.idle_sweeps = max(self.idle_sweeps, sweeps)

    def set_ending(self, stamp: str, outcome: Outcome, reason: str | None = None, calls: int = 0) -> None:
        """Note how and when the run ended. Only a `Turn ended` line has a reason and a count of calls."""
        self.last = self.end = stamp
        self.outcome = outcome
        self.end_reason = reason and mask(reason)
        self.end_calls = calls

    def set_end_fold(self, fold: str) -> None:
        """Note the day on which the log's clock last went back, as known when the run leaves the tracker."""
        self.end_fold = fold

    # What it is

    def begin(self, identity: str, platform: str, provider: str | None, started: bool = True) -> None:
        """Take the facts of the run's first line."""
        self.started = started
        self.identity = identity
        self.platform = mask(platform)
        self.provider = provider and mask(provider)

    def add_session(self, session: str) -> None:
        """Take the run's first session id, or a further one that compression made."""
        if self.session is None:
            self.session = session
        else:
            self.later_sessions += (session,)

    def set_kind(self, kind: str) -> None:
        """Set the kind of run, such as review or subagent, when a line shows it."""
        self.kind = kind

    def classify(self, quoted_prompt: str) -> None:
        """Find the run's kind and its job or card id, unless the kind is known. `quoted_prompt` follows `msg=`."""
        if self.kind:
            return
        cron = _CRON_SESSION.fullmatch(self.session or "")
        card = _KANBAN_PROMPT.match(quoted_prompt, 1)
        if self.platform in ("subagent", "curator"):
            self.kind = self.platform
        elif cron:
            self.set_job(cron[1], None)
            if quoted_prompt.startswith(SKILL_MISSING_PROMPT, 1):
                self.flag("skill_missing")
        elif card:
            self.set_card(card[1], "open")
        elif quoted_prompt.startswith(KANBAN_CONTINUATIONS, 1):
            self.set_card(None, "open")

    def set_card(self, card_id: str | None, state: CardState | None) -> None:
        """Mark the run as a kanban worker's turn, whose card is in this state."""
        self.kind = "kanban"
        self.card_id = card_id
        self.card_state = state

    def follow(self, earlier: "Run") -> None:
        """Take over the card and the runtime of the turn before this one in the same session."""
        if "codex" in earlier.flags:
            self.flag("codex")
        if earlier.kind != "kanban" or earlier.last_turn:
            return
        if self.kind == "kanban":
            self.card_id = self.card_id or earlier.card_id
        elif not self.kind:
            self.set_card(earlier.card_id, "open" if earlier.card_state == "open" else None)

    def set_last_turn(self, last: bool) -> None:
        """Note whether the run's worker exited after it, or went on with another turn."""
        self.last_turn = last

    def flag(self, flag: Flag) -> None:
        """Set a flag for something that a line has shown."""
        if flag not in self.flags:
            self.flags += (flag,)

    def stop_at_limit(self, cause: str) -> None:
        """Note that the policy stops the run. Unless the run has ended, the policy makes its further replies."""
        self.flag("over_limit")
        self._keep_cause("limit", mask(cause), mask(cause))  # its numbers are part of its signature
        if not self.end_reason:
            self.flag("answered_by_policy")

    def fail_job(self, cause: str) -> None:
        """Note that the scheduler books the run's job as failed, whatever the turn's outcome."""
        self.flag("job_failed")
        self.add_cause("cron", cause)

    def set_job(self, job_id: str | None, name: str | None) -> None:
        """Mark the run as a run of this cron job."""
        self.kind = "cron"
        self.platform = self.platform or "cron"
        self.job_id = job_id
        self.job_name = name and mask(name)

    def apply_rules(self, settings: Settings, profile: str | None, prompt: str | None) -> None:
        """Give the run the first agent type that fits. This happens at its start, so that no prompt is kept."""
        facts = {
            "profile": self.profile or profile,
            "platform": self.platform,
            "kind": self.kind or self.platform,
            "prompt": prompt,
            "job": self.job_name,
            "model": self.models[0] if self.models else None,
            "session": self.session,
        }
        self.rule = next((rule.name for rule in settings.agent_types if rule.fits(facts)), None)

    def find_profile(self, platforms: dict[str, list[str]]) -> None:
        """Give the run to the profile that has connected its platform. In `platforms`, "" is the log's own."""
        profiles = platforms.get(self.platform or "", [])
        if len(profiles) == 1:
            self.profile = profiles[0] or None
        elif profiles or (self.kind == "subagent" and any(map(any, platforms.values()))):
            self.note("the gateway that logged this run serves several profiles, so its profile is not known")

    def set_rule(self, rule: str | None) -> None:
        """Set the agent type that config.yaml gives the run, or None if it gives none."""
        self.rule = rule

    def set_possible_parents(self, numbers: tuple[int, ...]) -> None:
        """Set the numbers of the runs that may have delegated this one."""
        self.possible_parents = numbers

    def set_waiters(self, numbers: tuple[int, ...]) -> None:
        """Set the numbers of the runs that may be waiting for this one."""
        self.waiters = numbers

    def waited_for(self, subagent: "Run") -> None:
        """Note the end of a subagent for which this run may have been waiting."""
        self.waited_until = max(self.waited_until, subagent.last)

    def note(self, text: str, missed: bool = False) -> None:
        """Add a note on what is missing or was guessed. `missed` also makes the run incomplete."""
        text = mask(text)
        self.missed = self.missed or missed
        if text not in self.notes and len(self.notes) < MAX_NOTES:
            self.notes += (text,)

    # What it did

    def trace(self, stamp: str, kind: str, label: str, duration: str = "", detail: str = "") -> None:
        """Add an event to the timeline, if one is wanted."""
        if self.events is not None:
            self.events.append((stamp, kind, mask(label), duration, detail))

    def trace_reply(
        self, stamp: str, model: str, provider: str, latency: str, tokens_in: str, tokens_out: str, cached: str | None
    ) -> None:
        """Add a reply to the timeline, and to `api_calls` if its time and usage are known."""
        self.trace(stamp, "api", model, latency, f"in={tokens_in} out={tokens_out}")
        if stamp and "?" not in (tokens_in, tokens_out):
            offset = seconds(stamp) - seconds(self.first)
            tokens = int(tokens_in), int(tokens_out), int(cached or 0)
            self.api_calls.append(ApiCall(offset, float(latency), mask(model), mask(provider), *tokens))

    def measure(self, metric: str, value: float) -> None:
        """Take one call's value of a metric into the run's, as the metric's row in METRICS says."""
        if metric not in _MAXIMA:
            self.totals[metric] += value
        elif value > self.totals[metric]:
            self.totals[metric] = value

    def use_model(self, model: str | None) -> None:
        """Add a model to the run's list, which is in order of first use."""
        if model and model not in self.models and mask(model) not in self.models:
            self.models += (mask(model),)

    def add_copy(self) -> None:
        """Note that the line which began this step was logged once more, so that each line of the step will be."""
        self.copies += 1

    def add_reply(self, stamp: str, number: int, model: str, provider: str, latency: float) -> None:
        """Count a reply, which begins a step."""
        self.last = self.step_start = stamp
        self.call_number = number
        self.sequential_calls = []
        self.has_parallel_calls = False
        self.last_failure = ""
        self.copies = 1
        self.lines_seen = None
        self.replies += 1
        self.totals["latency_s"] += latency
        if latency > self.totals["max_latency_s"]:
            self.totals["max_latency_s"] = latency
        if model not in self.models:
            self.use_model(model)
            self.provider = self.provider or mask(provider)

    def add_no_usage(self) -> None:
        """Count a reply whose tokens the provider did not report."""
        self.replies_without_usage += 1

    def add_usage(
        self, model: str, input_tokens: int, output_tokens: int, cached: int, written: int, summed: bool
    ) -> None:
        """Count the tokens of a reply. With `summed`, its input is the sum of several prompts.

        `cached` and `written` are the parts of the input that were read from the provider's cache and written to it.
        """
        totals = self.totals
        totals["input_tokens"] += input_tokens
        totals["output_tokens"] += output_tokens
        totals["cached_tokens"] += cached
        if summed:
            self.note(SUMMED)
        elif input_tokens > totals["peak_context_tokens"]:
            totals["peak_context_tokens"] = input_tokens

        usage = self.usage.get(model)
        if usage is None:
            unused: ModelUsage = {"input_tokens": 0, "output_tokens": 0, "cached_tokens": 0, "cache_write_tokens": None}
            usage = self.usage.setdefault(mask(model), unused)
        usage["input_tokens"] += input_tokens
        usage["output_tokens"] += output_tokens
        usage["cached_tokens"] += cached
        if written:
            totals["cache_write_tokens"] += written
            usage["cache_write_tokens"] = (usage["cache_write_tokens"] or 0) + written

    def add_failed_request(self, stamp: str, line: str, model: str | None, words: str) -> None:
        """Count a failed request to the model. `line` tells it from the run's other failed requests."""
        text = error_text(words)
        self.last_failure = line
        self.measure("api_errors", 1)
        self.use_model(model)
        self.add_error("api", None, text.signature, text.message)
        self.trace(stamp, "api_error", model or "", detail=text.signature)

    def add_error(self, source: str, tool: str | None, signature: str, message: str) -> None:
        """Count an error under its signature. The message of the first such error is kept."""
        for error in self.errors:
            if error["text"] == signature and error["tool"] == tool and error["source"] == source:
                error["count"] += 1
                return
        if len(self.errors) < MAX_SIGNATURES:
            self.errors.append({"source": source, "tool": tool, "text": signature, "count": 1, "message": message})

    def add_cause(self, source: str, words: str) -> None:
        """Keep, once, an error that ended the run or kept its job from getting done."""
        self._keep_cause(source, *error_text(words))

    def _keep_cause(self, source: str, signature: str, message: str) -> None:
        for error in self.errors:
            if error["text"] == signature and error["tool"] is None and error["source"] == source:
                return
        if len(self.errors) < MAX_SIGNATURES + MAX_CAUSES:
            self.errors.append({"source": source, "tool": None, "text": signature, "count": 1, "message": message})

    def mark_sequential(self, stamp: str, duration: str) -> None:
        """Note that the run was inside one tool call for `duration` seconds, up to `stamp`."""
        self.sequential_calls.append((stamp, duration))

    def mark_parallel(self) -> None:
        """Note that the current step has parallel tool calls."""
        self.has_parallel_calls = True

    def mark_timed_out(self, tool: str) -> None:
        """Note that Hermes has stopped waiting for a call of this tool."""
        self.timed_out += (tool,)

    def set_compressing(self, messages: str | None) -> None:
        """Set the message count of the compression that is under way, or None when it is done."""
        self.compressing = messages

    def add_tool(self, stamp: str, name: str, duration: str, size: str) -> None:
        """Count a call that succeeded."""
        if self.copies > 1 and self._is_copy(f"{stamp} {name} {duration} {size}"):
            return
        name = mask(name)
        self.tools[name] = self.tools.get(name, 0) + 1
        if name in READ_TOOLS and int(size) >= MIN_REPEAT_SIZE:
            self._add_result(f"{name} {size}")
        if self.kind == "kanban":
            self._see_card_tool(name)
        if self.events is not None:
            self.trace(stamp, "tool", name, duration, f"{size} chars")

    def add_tool_error(self, stamp: str, name: str, duration: str, error: ToolError) -> None:
        """Count a call that Hermes logged as failed or blocked."""
        if not error.source:
            self.add_tool(stamp, name, duration, "0")
            return
        if self.copies > 1 and self._is_copy(f"{stamp} {name} {duration} !{error.checksum}"):
            return
        name = mask(name)
        self.tools[name] = self.tools.get(name, 0) + 1
        self.measure("tool_errors", 1)
        self._add_result(f"{name} !{error.checksum}")
        self.add_error(error.source, name, error.signature, error.message or error.signature)
        self.trace(stamp, "tool_error", name, duration, error.signature)
        if error.source == "limit":
            self.flag("over_limit")
        elif error.source == "tool" and name in SHELL_TOOLS:
            self._see_card_tool(name)

    def _see_card_tool(self, name: str) -> None:
        if name in CARD_TOOLS:
            self.card_state = CARD_TOOLS[name]
        elif name in SHELL_TOOLS and self.card_state == "open":
            self.card_state = None

    def _add_result(self, result: str) -> None:
        if result in self.results:
            self.measure("repeats", 1)
        self.results.add(result)

    def _is_copy(self, line: str) -> bool:
        """Check whether a tool line is a copy. If each line is logged twice, four equal lines are two calls."""
        self.lines_seen = self.lines_seen or {}
        seen = self.lines_seen.get(line, 0)
        self.lines_seen[line] = seen + 1
        return seen % self.copies != 0
