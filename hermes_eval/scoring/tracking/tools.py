"""Tool calls: sequential ones carry their session's tag, parallel ones do not."""

from ..clock import seconds
from ..run import Run, digest
from . import batches, owners
from .context import Context

_LONG_CALL_S = 30


def tool(log: Context, stamp: str, tag: str | None, name: str, duration: str, size: str) -> None:
    runs = log.by_id.get(tag)
    if runs and len(runs) == 1 and not runs[0].asleep:
        run: Run | None = runs[0]
        runs[0].last = stamp
    elif runs or (tag and not (tag in log.sessions.closed and log.sessions.awake)):
        run = log.owner(stamp, tag, duration)
    else:  # a parallel call: no tag, or the old one of a reused thread
        _parallel(log, stamp, name, duration, size, None)
        return
    if run:
        _sequential(log, run, stamp, name, duration)
        run.add_tool(stamp, name, duration, size)


def tool_error(log: Context, stamp: str, tag: str | None, name: str, duration: str, preview: str) -> None:
    if run := log.owner(stamp, tag, duration):
        if log.batches.held and log.batches.repeated_by(run, name, duration):
            run.batched = True
        else:
            _sequential(log, run, stamp, name, duration)
        run.add_tool_error(stamp, name, duration, digest(preview[:400]))


def _sequential(log: Context, run: Run, stamp: str, name: str, duration: str) -> None:
    run.marks.append((stamp, duration))
    if log.batches.held:
        log.batches.sequential(run, stamp, duration)
    if name == "delegate_task":
        log.sessions.delegated(run, seconds(stamp) - float(duration))


def _parallel(
    log: Context, stamp: str, name: str, duration: str, size: str, error: tuple[str, str, int] | None
) -> None:
    runs = list(log.sessions.awake.values())
    if not runs and not log.sessions.count:  # the slice begins inside a batch
        runs = log.without_start(None, stamp)
    if len(runs) > 1:
        runs = batches.candidates(runs, stamp, duration) if stamp else _guess(log, runs)
    if not runs:
        return
    run = runs[0]
    if stamp and (run.abandoned or not run.replies or float(duration) > _LONG_CALL_S):
        began = seconds(stamp) - float(duration)
        if (name in run.abandoned and began < seconds(run.since)) or (run.started and began < seconds(run.first) - 1):
            return  # the late result of a call that timed out, in this run or in one before it
    if error or len(runs) > 1:
        log.batches.hold(batches.Call(stamp, name, duration, size, error, [run.number for run in runs]))
    else:
        run.last, run.batched = stamp, True
        run.add_tool(stamp, name, duration, size)


def _guess(log: Context, runs: list[Run]) -> list[Run]:
    run = owners.of_call(runs, "", "0", log.speaker)
    run.note(batches.GUESSED)
    return [run]


def tool_failed(log: Context, stamp: str, tag: str | None, name: str, duration: str, preview: str) -> None:
    error = digest(preview[:400])
    if tag in log.by_id and (run := log.owner(stamp, tag, duration)):
        log.batches.hold(batches.Call(stamp, name, duration, "0", error, [run.number]))
    else:
        _parallel(log, stamp, name, duration, "0", error)


def tool_stopped(log: Context, stamp: str, tag: str | None, name: str, how: str) -> None:
    tool_failed(log, stamp, tag, name, "0", how)


def batch_timeout(log: Context, stamp: str, tag: str | None, duration: str, names: str) -> None:
    if run := log.owner(stamp, tag, duration):
        for name in names.split(", "):
            run.add_tool_error(stamp, name.strip(), duration, digest("timed out"))
            run.abandoned = (*run.abandoned, name.strip())
