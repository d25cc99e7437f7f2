"""Describe one attempt at a job: all of it for grading, and a small outline of it for storing."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from .calls import ToolCall, is_bookkeeping, worked

_SILENCE_MARKERS = ("[SILENT]", "SILENT", "NO_REPLY", "NO REPLY")


@dataclass(frozen=True, kw_only=True)
class AttemptTranscript:
    """What an agent was asked, did and said in one attempt. Whoever builds it masks the secrets in its texts."""

    kind: Literal["cron", "card", "chat"] = "chat"
    task: str  # the job's prompt, or the card's title and body
    task_data: str = ""  # what the scheduler added to the prompt, such as a script's output
    calls: Sequence[ToolCall] = ()
    answer: str = ""
    summary: str = ""  # what the worker wrote on its card
    closed_as_done: bool = False  # whether the worker completed its card
    notices: Sequence[str] = ()  # what Hermes told the agent on the way, such as a subagent's result
    end_reason: str = ""  # as Hermes logged it
    has_all_calls: bool = True  # False if the log shows calls that the transcript lacks
    is_retry: bool = False  # whether an earlier attempt at the same card may have done some of the work
    workspace: Path | None = None  # where relative paths start
    started: float | None = None  # in seconds since 1970
    ended: float | None = None

    @property
    def full_answer(self) -> str:
        """Return the answer together with the card's summary."""
        if self.summary.strip() in self.answer:
            return self.answer
        return f"{self.summary}\n\n{self.answer}".strip()

    @property
    def work_calls(self) -> list[ToolCall]:
        """Return the calls that could do the job, without those that only plan it or handle the worker's card."""
        return [call for call in self.calls if not is_bookkeeping(call, on_card=self.kind == "card")]

    @property
    def silenced_text(self) -> str | None:
        """Return what the answer says beside its [SILENT] marker, or None if Hermes would deliver the answer."""
        if self.kind != "cron":
            return None
        answer = self.answer.strip()
        first_line, _, after_first = answer.partition("\n")
        before_last, _, last_line = answer.rpartition("\n")
        if _is_silence_marker(first_line):
            return after_first.strip()
        if _is_silence_marker(last_line):
            return before_last.strip()
        if answer[:8].upper() == "[SILENT]":
            return answer[8:].strip()
        return None

    def was_shown(self, text: str) -> bool:
        """Tell whether the agent was given this text, in its task or in a tool's result."""
        if text in self.task or text in self.task_data:
            return True
        return any(text in (call.result or "") for call in self.calls)


@dataclass(frozen=True, kw_only=True)
class Outline:
    """The counts, lengths and hashes of an attempt, with none of its text. Later attempts are compared with these."""

    task_hash: str = ""
    data_hash: str = ""
    answer_hash: str = ""
    answer_length: int = 0  # in characters, without a [SILENT] marker
    silent: bool = False
    calls: int = 0
    work_calls: int = 0  # see AttemptTranscript.work_calls
    results_length: int = 0  # the characters of the task's data and of all results
    worked: dict[str, int] = field(default_factory=dict)  # the calls that worked, by tool
    failed: dict[str, int] = field(default_factory=dict)


def outline_of(attempt: AttemptTranscript) -> Outline:
    """Reduce an attempt to its outline."""
    good: Counter[str] = Counter()
    bad: Counter[str] = Counter()
    results_length = len(attempt.task_data)
    for call in attempt.calls:
        results_length += len(call.result or "")
        if worked(call):
            good[call.tool] += 1
        else:
            bad[call.tool] += 1
    said = attempt.silenced_text
    silent = said is not None
    if said is None:
        said = attempt.full_answer.strip()
    return Outline(
        task_hash=_hash(attempt.task),
        data_hash=_hash(attempt.task_data),
        answer_hash=_hash(said),
        answer_length=len(said),
        silent=silent,
        calls=len(attempt.calls),
        work_calls=len(attempt.work_calls),
        results_length=results_length,
        worked=dict(good),
        failed=dict(bad),
    )


def _is_silence_marker(line: str) -> bool:
    return " ".join(line.upper().split()) in _SILENCE_MARKERS


def _hash(text: str) -> str:
    """Hash a text so that a change of spacing alone makes no difference."""
    return hashlib.sha256(" ".join(text.split()).encode(errors="replace")).hexdigest()[:16]
