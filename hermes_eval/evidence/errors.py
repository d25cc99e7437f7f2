"""The errors of a run in their own words. The record keeps only signatures, without paths, ids and numbers."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from hermes_tool_policy.common.homes import Home
from hermes_tool_policy.common.jsonl import JsonObject

from ..scoring.clock import seconds
from ..scoring.masking import mask_secrets, provider_signature, signature, tool_signature
from ..scoring.reader import read_log
from ..scoring.timeline import Step
from ..store.run import StoredRun, mappings, text
from .transcript import Said, read_transcript

LATE_S = 120  # the scheduler may log a job's failure well after its turn
LONGEST = 2000  # characters of one text
_OF_CALLS = ("tool", "denied")


@dataclass(frozen=True)
class ErrorText:
    """One error, with nothing masked but secrets."""

    source: str | None  # as in the record's `errors`
    tool: str | None
    text: str
    found_in: str  # agent.log or state.db


def error_texts(home: Home, run: StoredRun, log_paths: list[Path], steps: list[Step]) -> list[ErrorText]:
    """Each different error that state.db or the log still has. The log cuts a call's short, so state.db wins."""
    transcript = read_transcript(home, run)
    found = []
    for call in transcript.calls:
        if call.error:
            source = "denied" if call.status == "denied" else "tool"
            found.append(ErrorText(source, call.tool, _shortened(call.error), "state.db"))
    tools_in_store = {error.tool for error in found}
    for step in transcript.steps:
        if isinstance(step, Said) and step.kind == "error":
            found.append(ErrorText("ending", None, _shortened(step.text), "state.db"))
    wanted = [error for error in mappings(run.record().get("errors")) if text(error.get("tool")) not in tools_in_store]
    if wanted and steps:
        found += _from_log(run, wanted, log_paths, steps)
    return list(dict.fromkeys(found))


def _from_log(run: StoredRun, wanted: list[JsonObject], logs: list[Path], steps: list[Step]) -> Iterator[ErrorText]:
    """The texts that give a wanted signature. A call's must stand at one of the run's steps: it may have no tag."""
    step_offsets = {step.offset_s for step in steps}
    for offset, logged in _texts_during(run, logs, (steps[-1].offset_s or 0) + LATE_S):
        signatures = (tool_signature(logged[:400]), provider_signature(logged), signature(logged[:400]))
        for error in wanted:
            source = text(error.get("source"))
            in_turn = source in (*_OF_CALLS, "api", "ending")
            if error.get("text") in signatures and (offset in step_offsets or not in_turn):
                yield ErrorText(source, text(error.get("tool")), _shortened(_masked(logged)), "agent.log")


def _texts_during(run: StoredRun, log_paths: Iterable[Path], length_s: float) -> Iterator[tuple[float, str]]:
    """The last field of each event that may be the run's, with its seconds from the run's start."""
    began = seconds(str(run.record().get("started_at"))[:23])  # without its offset, as the log's clock showed it
    tags = (None, *run.sessions())
    for block in read_log(log_paths):
        for _, fields in block.events:
            if len(fields) > 2 and fields[1] in tags and text(fields[-1]):
                offset = round(seconds(fields[0]) - began, 3)
                if 0 <= offset <= length_s:
                    yield offset, fields[-1]


def _masked(logged: str) -> str:
    """A tool's result is JSON that was cut short. An escaped line break before a key would hide it from the masker."""
    return mask_secrets(logged.replace("\\n", "\n"))


def _shortened(error: str) -> str:
    if len(error) <= LONGEST:
        return error
    return f"{error[: LONGEST // 2]} … {error[-LONGEST // 2 :]}"
