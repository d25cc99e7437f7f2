"""Find the errors of a run in full, from Hermes' stores and the log. A record keeps only their beginnings."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from hermes_tool_policy.common.homes import Home
from hermes_tool_policy.common.jsonl import JsonObject
from hermes_tool_policy.common.masking import mask

from ..hermes.stores import read_stores
from ..hermes.transcript import Said, read_transcript
from ..scoring.clock import seconds
from ..scoring.errors import provider_error_words, tool_error_words
from ..scoring.reader import read_log
from ..scoring.signatures import signature
from ..scoring.timeline import Step
from ..store.hooks import SLACK_S
from ..store.run import StoredRun, mappings, text

LATE_S = 120  # the scheduler may log a job's failure well after its turn
SAME_END_S = 5  # jobs.json tells only when a job's last firing ended
LONGEST = 2000  # characters of one text
_OF_CALLS = ("tool", "denied")


@dataclass(frozen=True)
class ErrorText:
    """One error, with nothing masked but secrets."""

    source: str | None  # as in the record's `errors`
    tool: str | None
    text: str
    found_in: str  # state.db, cron, kanban.db or agent.log


def error_texts(home: Home, run: StoredRun, log_paths: list[Path], steps: list[Step]) -> list[ErrorText]:
    """List each different error of a run that Hermes' stores or the log still have.

    For a tool call, the whole text in state.db is preferred to the log's preview.
    """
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
    if run.at and (run.labels.job_id or run.card_id):
        for source, error, store in _booked(home, run, run.at):
            if error:
                found.append(ErrorText(source, None, _shortened(mask(error)), store))
    wanted = [error for error in mappings(run.record().get("errors")) if text(error.get("tool")) not in tools_in_store]
    if wanted and steps:
        found += _from_log(run, wanted, log_paths, steps)
    return list(dict.fromkeys(found))


def _booked(home: Home, run: StoredRun, at: float) -> Iterator[tuple[str, str | None, str]]:
    """Source, text and store of what Hermes booked for the firing or the attempt during which the run began."""
    stores = read_stores(Home(home.root, run.labels.job[0]))
    ended = run.ended or at
    for scheduler in stores.schedulers:
        for firing in scheduler.firings:
            if firing.job_id == run.labels.job_id and firing.at - SLACK_S <= at <= (firing.ended or 0) + SLACK_S:
                ended = firing.ended or ended
                yield "cron", firing.error, "cron"
    for job in stores.jobs:
        last = job.last_firing
        if job.id == run.labels.job_id and last and abs(last.at - ended) <= SAME_END_S:
            yield "cron", last.error, "cron"
            yield "delivery", last.delivery_error, "cron"
    for card in stores.cards:
        for attempt in card.attempts:
            if card.id == run.card_id and attempt.started <= at <= (attempt.ended or 0):
                yield "card", attempt.error or attempt.block_reason, "kanban.db"


def _from_log(run: StoredRun, wanted: list[JsonObject], logs: list[Path], steps: list[Step]) -> Iterator[ErrorText]:
    """Yield the logged errors that have one of the wanted signatures.

    The line of a tool call may have no session tag, so it must stand at the time of one of the run's steps.
    """
    step_offsets = {step.offset_s for step in steps}
    for offset, logged in _texts_during(run, logs, steps[-1].offset_s or 0):
        readings = (tool_error_words(logged[:400]), provider_error_words(logged), logged[:400])
        signatures = [signature(words) for words in readings]
        for error in wanted:
            source = text(error.get("source"))
            in_turn = source in (*_OF_CALLS, "api", "ending")
            if error.get("text") in signatures and (offset in step_offsets or not in_turn):
                yield ErrorText(source, text(error.get("tool")), _shortened(_masked(logged)), "agent.log")


def _texts_during(run: StoredRun, log_paths: Iterable[Path], length_s: float) -> Iterator[tuple[float, str]]:
    """Yield the last field of each logged event that may be the run's, with its seconds from the run's start."""
    record = run.record()
    # Without their offsets, these times are as the log's clock showed them.
    began = seconds(str(record.get("started_at"))[:23]) or seconds(str(record.get("last_seen_at"))[:23]) - length_s
    tags = (None, *run.sessions())
    for block in read_log(log_paths):
        for event, fields in block.events:
            if event == "quoted":  # it stands right after another line's free text
                fields = fields[-1]
            if len(fields) > 2 and fields[1] in tags and text(fields[-1]):
                offset = round(seconds(fields[0]) - began, 3)
                if 0 <= offset <= length_s + LATE_S:
                    yield offset, fields[-1]


def _masked(logged: str) -> str:
    """Mask a logged tool result, which is JSON that was cut short.

    Its escaped line breaks are restored first, as one before a key would hide that key from the masker.
    """
    return mask(logged.replace("\\n", "\n"))


def _shortened(error: str) -> str:
    if len(error) <= LONGEST:
        return error
    return f"{error[: LONGEST // 2]} … {error[-LONGEST // 2 :]}"
