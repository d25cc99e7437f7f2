"""Read what was said and done in one run from Hermes' state.db. All text is masked."""

import json
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from hermes_tool_policy.common.homes import Home
from hermes_tool_policy.common.jsonl import JsonObject
from hermes_tool_policy.common.masking import mask_json

from ..scoring.shapes import DENY_MARKER
from ..store.run import StoredRun, mapping, text
from .calls import is_cut_short, leading_json, requested_calls, result_fields, split_result, succeeded, whole_result
from .database import UnreadableStore
from .sessions import Message, messages_of
from .turns import turn_of

DEEPEST = 30  # levels of JSON; what lies deeper is masked as text


@dataclass(frozen=True)
class Said:
    """Text between the prompt and the answer. An `error` is Hermes' own account of a turn that failed."""

    kind: Literal["user", "assistant", "summary", "error"]
    text: str


@dataclass
class Call:
    """One tool call. `no_result` means that the run ended before it did, and `unknown` that its result is cut short."""

    kind: Literal["call"]
    tool: str
    arguments: JsonObject
    result: str | None = None
    status: Literal["ok", "error", "denied", "no_result", "unknown"] = "no_result"

    @property
    def ok(self) -> bool:
        """Whether it returned, and is not known to have failed."""
        return self.status in ("ok", "unknown")

    @property
    def error(self) -> str | None:
        """What a call that failed or was denied said."""
        if self.status not in ("error", "denied"):
            return None
        fields = result_fields(self.result)
        return text(fields.get("error")) or text(fields.get("output")) or self.result

    @property
    def arguments_text(self) -> str:
        """The arguments, for people."""
        return "\n".join(_fields(self.arguments))

    @property
    def result_text(self) -> str:
        """The result, for people."""
        fields, rest = leading_json(self.result)
        if not isinstance(fields, dict):
            return self.result or ""
        return "\n".join(_fields(fields)) + rest


@dataclass
class Transcript:
    """One turn. If Hermes does not have it, `missing` says why and the rest is empty."""

    run_id: str | None
    session_id: str | None
    prompt: str | None = None
    steps: list[Said | Call] = field(default_factory=list)
    answer: str | None = None  # None if the turn ended without one
    missing: str | None = None
    follows_a_turn: bool = False  # whether its session has earlier messages, which the agent also saw

    @property
    def calls(self) -> list[Call]:
        """The tool calls, in order."""
        return [step for step in self.steps if isinstance(step, Call)]


def read_transcript(home: Home, run: StoredRun) -> Transcript:
    """Read the transcript of a run's own turn, also in a long session and across compression."""
    transcript = Transcript(run.run_id, run.session_id)
    if run.labels.review:
        transcript.missing = "Hermes keeps no transcript of a background review"
        return transcript
    if not run.session_id:
        transcript.missing = "this run has no session: it ended before its turn began"
        return transcript
    try:
        session = messages_of(home, run)
    except UnreadableStore as error:
        transcript.missing = str(error)
        return transcript
    turn = turn_of(run, session)
    if turn:
        _fill(transcript, turn, home.profile_dir(run.labels.job[0]).resolve() / "cache" / "spillover")
        transcript.follows_a_turn = turn[0] is not session[0]
    elif session:
        transcript.missing = (
            f"session {run.session_id} has no message of this run's time: the turn was undone,"
            " or the log was read in another time zone"
        )
    else:
        transcript.missing = (
            f"state.db has no message of session {run.session_id}: Hermes has pruned it, or it is on another host"
        )
    return transcript


def _fields(fields: dict[str, object]) -> Iterator[str]:
    """Yield an object's fields as `key: value` lines, so that the line breaks in its texts show."""
    for key, value in fields.items():
        if isinstance(value, str) and value:
            yield f"{key}: {value}"
        elif value not in (None, ""):
            yield f"{key}: {json.dumps(value, ensure_ascii=False)}"


def _fill(transcript: Transcript, turn: list[Message], spillover: Path) -> None:
    unanswered: dict[str | None, deque[list[Call]]] = defaultdict(deque)  # some providers use one id for many calls
    for message in turn:
        if message.role == "tool":
            if unanswered[message.call_id]:
                calls = unanswered[message.call_id].popleft()
                results = split_result(whole_result(message.content, [spillover]), len(calls))
                for call, result in zip(calls, results, strict=True):
                    _set_result(call, result)
            continue
        said = mask_json(message.content)
        if message.is_summary:
            transcript.steps.append(Said("summary", said))
        elif message.failure:
            transcript.steps.append(Said("error", mask_json(message.failure)))
        elif message.role == "user" and message is turn[0]:
            transcript.prompt = said
        elif message.role == "user":
            transcript.steps.append(Said("user", said))
        elif message.role == "assistant" and message is turn[-1] and not message.requests:
            transcript.answer = said or None
        elif message.role == "assistant" and said:
            transcript.steps.append(Said("assistant", said))
        for request in message.requests:
            calls = []
            for tool, arguments in requested_calls(request):
                calls.append(Call("call", mask_json(tool), mapping(mask_json(arguments))))
            transcript.steps += calls
            unanswered[text(request.get("id"))].append(calls)


def _set_result(call: Call, result: str) -> None:
    """Give a call its masked result and its status.

    JSON is masked value by value, since an escaped line break before a key would hide it from the masker.
    """
    fields, rest = leading_json(result)
    if isinstance(fields, dict | list):
        call.result = json.dumps(mask_json(fields), ensure_ascii=False) + mask_json(rest)
    else:
        call.result = mask_json(result)
    error = str(mapping(fields).get("error") or result)
    if is_cut_short(result):
        call.status = "unknown"
    elif succeeded(result):
        call.status = "ok"
    elif error.startswith((DENY_MARKER, "BLOCKED")) or mapping(fields).get("status") == "blocked":
        call.status = "denied"
    else:
        call.status = "error"
