"""Replies, failed attempts and fallbacks."""

from .. import signatures
from ..clock import seconds
from ..shapes import REVIEW_THREAD
from . import owners
from .context import Context


def reply(
    log: Context, stamp: str, tag: str | None, call: str, model: str, provider: str,
    tokens_in: str, tokens_out: str, latency: str, cached: str | None,
) -> None:  # fmt: skip
    if not (runs := log.by_id.get(tag) or log.candidates(stamp, tag)):
        return
    number, took = int(call), float(latency)
    run = runs[0] if len(runs) == 1 else owners.of_reply(runs, stamp, number, latency, log.speaker)
    if run.call_number == number and run.since == stamp and run.replies:
        run.copies += 1
        return
    if log.batches.held:
        log.batches.step_over(run, seconds(stamp) - took if stamp else None)
    if run.asleep:
        log.sessions.wake(run)
    run.last = run.since = stamp
    run.call_number, run.batched, run.last_failure = number, False, ""
    run.marks.clear()
    if run.copies > 1:
        run.copies, run.echoes = 1, None
    log.speaker = run.number
    run.replies += 1
    run.latency += took
    if took > run.max_latency:
        run.max_latency = took
    if model not in run.models:
        run.use_model(model)
        run.provider = run.provider or provider
    if tokens_in == "?" or tokens_out == "?":
        run.replies_without_usage += 1
    else:
        size = int(tokens_in)
        run.input_tokens += size
        run.output_tokens += int(tokens_out)
        if size > run.peak_tokens:
            run.peak_tokens = size
        if cached:
            run.cached_tokens += int(cached)
    if run.steps is not None:
        run.trace(stamp, "api", model, latency, f"in={tokens_in} out={tokens_out}")
    if log.sessions.unplaced:
        log.sessions.release()


def api_error(
    log: Context, stamp: str, tag: str | None, attempt: str, thread: str | None, model: str | None, text: str
) -> None:
    failure = f"{stamp} {attempt} {thread} {model}"
    runs = log.candidates(stamp, tag)
    if not runs or any(run.last_failure == failure for run in runs):
        return  # a copy
    if thread:
        runs = [run for run in runs if (run.kind == "review") == thread.startswith(REVIEW_THREAD)] or runs
    run = log.heard(owners.of_call(runs, stamp, "0", log.speaker), stamp)
    run.last_failure = failure
    run.api_errors += 1
    run.use_model(model)
    signature = signatures.of_provider(text)
    run.add_error("api", None, signature)
    run.trace(stamp, "api_error", model or "", detail=signature)


def fallback(log: Context, stamp: str, tag: str | None, model: str) -> None:
    if (log.by_id.get(tag) if tag else log.sessions.awake) and (run := log.owner(stamp, tag)):
        run.use_model(model)
        run.trace(stamp, "note", f"fallback to {model}")
