"""Tell by timing which of several open runs a line belongs to."""

from collections.abc import Iterable

from ..clock import seconds
from ..run import Run
from ..shapes import REVIEW_TURN_LIMIT

ROUNDING_S = 0.06  # latencies are logged to a tenth of a second
_NO_REPLY_YET_S = 2.0  # a run that has had no reply is a worse guess than one that just had
_TOO_EARLY_S = 1e6


def by_gap(runs: Iterable[Run], began: float) -> list[tuple[float, int, Run]]:
    """The runs, those first whose last reply or tool call came closest before a call that began then."""
    ranked = []
    for run in runs:
        gap = began - seconds(run.since)
        if gap < -ROUNDING_S:
            gap = _TOO_EARLY_S - gap
        else:
            for stamp, _ in run.marks[-8:]:
                if -ROUNDING_S <= (later := began - seconds(stamp)) < gap:
                    gap = later
            gap = (gap if gap > 0 else 0) + (0 if run.replies or run.marks else _NO_REPLY_YET_S)
        ranked.append((gap, -run.number, run))
    ranked.sort()
    return ranked


def of_call(runs: list[Run], stamp: str, duration: str, speaker: int) -> Run:
    """The owner of a tool call or failed request. Without stamps it is `speaker`, the run that was last heard."""
    if stamp:
        return by_gap(runs, seconds(stamp) - float(duration))[0][2]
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


def of_ending(runs: list[Run], reason: str, calls: int, limit: str, from_review: bool) -> Run:
    """The owner of an ending that counts `calls` calls. A turn can end after the next one has begun."""
    newest = max(run.first for run in runs if not run.superseded or run is runs[-1])
    interrupted = reason.startswith("interrupted")
    unanswered = (1,) if "during_api_call" in reason else (0, 1) if "by_system" in reason else (0,)

    def rank(run: Run) -> tuple[bool, bool, bool, bool, str, bool]:
        review = run.kind == "review"
        possible = interrupted or not run.superseded or run.last > newest
        # Only a review has that turn limit, unless the user has set the same one.
        kind_fits = review if from_review else not review or limit == REVIEW_TURN_LIMIT
        count_fits = calls - run.replies in unanswered
        heard = run.last if count_fits and not interrupted else ""  # an answer ends its turn at once
        return possible, kind_fits, count_fits, not run.dead, heard, review

    best = max(reversed(runs), key=rank)
    note_overlap([run for run in runs if rank(run) == rank(best)])
    return best


def of_fatal_error(runs: list[Run], speaker: int) -> Run:
    """The owner of a terminal error: the run whose request has just failed."""
    failing = [run for run in runs if run.last_failure and not run.dead]
    run = max(failing or runs, key=lambda run: (run.last, not run.dead, run.number == speaker, run.number))
    if not failing:
        note_overlap([run for run in runs if not run.dead])
    return run


def note_overlap(rivals: list[Run]) -> None:
    """Say that a line could as well be another's, if there is another."""
    for run in rivals if len(rivals) > 1 else ():
        run.note("it overlapped a run that the log does not tell it from, so some lines were assigned by guess")
