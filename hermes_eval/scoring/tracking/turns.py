"""The start and the ending of a turn, and the compression that can rename it between."""

from .. import signatures
from ..clock import seconds
from ..events import DISORDER_S
from ..shapes import EARLY_LOGGERS, OUTCOMES, REVIEW_TURN_LIMIT
from . import kinds, owners
from .context import FATAL, Context
from .sessions import NO_SESSION


def start(
    log: Context, stamp: str, tag: str | None, session: str, model: str, provider: str,
    platform: str, history: str, rest: str, logger: str,
) -> None:  # fmt: skip
    prompt = rest.partition(" msg=")[2]
    review = kinds.is_review(prompt)
    identity = f"{history} review" if review else history
    earlier = tuple(log.by_id.get(session, ()))
    for other in earlier:
        if other.first == stamp and other.identity == identity and other.started:
            if not (other.replies or other.tools or other.api_errors):
                other.copies += 1
                return
            if stamp:  # the same stretch of log once more: count it anew
                other.recorded = True
                log.sessions.close(other)
    run = log.open(session, stamp)
    run.started, run.identity, run.platform, run.provider = True, identity, platform, provider
    run.kind = "review" if review else None
    if model:
        run.models.append(model)
    log.speaker = run.number
    log.identify(run, prompt)
    if not review:
        for other in earlier:
            if other.kind != "review":
                other.superseded = True
                log.sessions.give_up(other)
    if not run.kind and history == "0" and logger in EARLY_LOGGERS:
        log.sessions.suspect_parents(run)
    if run.parents or run.kind == "subagent":
        log.sessions.find_waiters(run)
    run.trace(stamp, "start", model)


def ending(
    log: Context, stamp: str, tag: str | None, reason: str, model: str, calls: str, limit: str, session: str, rest: str
) -> None:
    gist = f"{reason[:40]} {calls}/{limit}"
    outcome = OUTCOMES.get(reason.partition("(")[0], "error")
    from_review = "origin=background_review" in rest
    runs = log.by_id.get(session) or (log.by_id.get(tag) if tag else None)
    if closed := log.sessions.closed.get(session):
        if closed == (stamp, gist) and (stamp or not runs):
            return  # a copy
        if not runs and closed[1] == FATAL and seconds(stamp) - seconds(closed[0]) < DISORDER_S:
            return  # the error before it was the ending
    if not (runs := runs or log.without_start(tag or session or None, stamp)):
        return
    run = runs[0] if len(runs) == 1 else owners.of_ending(runs, reason, int(calls), limit, from_review)
    if not run.started and (from_review or limit == REVIEW_TURN_LIMIT):
        run.kind = "review"
    if tag and not tag.startswith(session) and session not in (run.session, *run.later_sessions):
        log.sessions.name(run, session)
    if run.parents:
        log.sessions.limit_seen(run, limit)
    if log.batches.held:
        answered = reason.startswith("text_response") and run.replies >= int(calls)
        log.batches.step_over(run, used_tools=not answered)
    run.use_model(model)
    run.end_reason, run.end_calls = reason, int(calls)
    log.end(run, stamp, outcome, gist, reason)


def fatal(log: Context, stamp: str, tag: str | None, text: str) -> None:
    if _is_copy_of_fatal(log, stamp, tag) or not (runs := log.candidates(stamp, tag)):
        return
    run = owners.of_fatal_error(runs, log.speaker)
    run.api_errors += text.startswith("Invalid API response")  # the last attempt has no line of its own
    signature = signatures.of_provider(text)
    run.add_error("ending", None, signature)
    log.end(run, stamp, "error", FATAL, signature)
    log.sessions.closed[tag or NO_SESSION] = (stamp, FATAL)


def _is_copy_of_fatal(log: Context, stamp: str, tag: str | None) -> bool:
    if log.sessions.closed.get(tag or NO_SESSION) != (stamp, FATAL):
        return False
    return bool(stamp) or not (log.by_id.get(tag) if tag else log.sessions.awake)


def goodbye(log: Context, stamp: str, tag: str | None, session: str) -> None:
    for run in log.by_id.get(session, ()):
        if run.kind == "kanban" and not run.dead:  # a worker exits as soon as its turn is over, so it ran until now
            run.last = stamp
        log.sessions.exited(run)


def compressing(log: Context, stamp: str, tag: str | None, session: str, messages: str) -> None:
    if session in log.by_id and (run := log.owner(stamp, session)):
        run.compressing = messages


def compressed(log: Context, stamp: str, tag: str | None, session: str, messages: str) -> None:
    known = log.by_id.get(tag) or log.by_id.get(session)
    busy = [run for run in known or log.sessions.awake.values() if run.compressing == messages]
    owners.note_overlap(busy)
    if runs := sorted(busy, key=lambda run: run.last) or (known or [])[-1:]:
        run = log.heard(runs[0], stamp)
        run.compressing = None
        if session not in (run.session, *run.later_sessions):
            log.sessions.name(run, session)
        run.trace(stamp, "note", "context compressed")
