"""Tell by timing which of several open runs a line belongs to."""

from collections.abc import Iterable

from ..clock import seconds
from ..run import Run

ROUNDING_S = 0.06  # latencies are logged to a tenth of a second
_NO_REPLY_YET_S = 2.0  # a run that has had no reply is a worse guess than one that just had
_TOO_EARLY_S = 1e6


def by_gap(runs: Iterable[Run], began: float) -> list[tuple[float, Run]]:
    """The runs, those first whose last reply or tool call came closest before a call that began then."""
    ranked = []
    for run in runs:
        gap = began - seconds(run.since)
        if gap < -ROUNDING_S:
            gap = _TOO_EARLY_S - gap
        else:
            for stamp, _ in run.marks[-8:]:
                if -ROUNDING_S <= began - seconds(stamp) < gap:
                    gap = began - seconds(stamp)
            gap = max(gap, 0) + (0 if run.replies or run.marks else _NO_REPLY_YET_S)
        ranked.append((gap, run))
    ranked.sort(key=lambda pair: (pair[0], -pair[1].number))
    return ranked


def of_call(runs: list[Run], stamp: str, duration: str, speaker: int) -> Run:
    """The owner of a tool call or failed request. Without stamps it is `speaker`, the run that was last heard."""
    if stamp:
        return by_gap(runs, seconds(stamp) - float(duration))[0][1]
    return max(runs, key=lambda run: (not run.dead, run.number == speaker, run.number))


def of_reply(runs: list[Run], stamp: str, number: int, latency: str, speaker: int) -> Run:
    """The owner of `API call #number`. A review counts from 1; a turn goes on counting, or starts anew."""
    for run in runs:
        if run.call_number == number and run.since == stamp and (stamp or run.number == speaker):
            return run  # a copy of its last reply
    fitting = [
        run
        for run in runs
        if run.call_number + 1 == number or (not run.replies and run.kind != "review" and not run.superseded)
    ]
    if not stamp:
        fitting = [run for run in fitting if run.call_number + 1 == number and not run.dead] or fitting
    if not stamp or len(fitting) == 1:
        return of_call(fitting or runs, stamp, latency, speaker)
    began = seconds(stamp) - float(latency) + ROUNDING_S
    waiting = [run for run in fitting or runs if seconds(run.since) <= began] or fitting or runs
    return max(waiting, key=lambda run: (max(run.since, *(mark[0] for mark in run.marks[-1:]), ""), run.number))


def of_ending(runs: list[Run], of_review: bool, interrupted: bool, calls: int) -> Run:
    """The owner of an ending that counts `calls` calls. An interrupted turn can end after the next one has begun."""

    def rank(run: Run) -> tuple[bool, bool, bool, bool, int]:
        possible = interrupted or not run.superseded
        fits = 0 <= calls - run.replies <= interrupted
        return possible, (run.kind == "review") == of_review, fits, not run.dead, run.number

    return max(runs, key=rank)
