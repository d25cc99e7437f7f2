"""Count the ways of failing in a period that had already occurred before it."""

from ..store.selection import between
from ..store.times import HOUR
from .modes import modes_of
from .snapshot import Snapshot


def recurring_modes(snapshot: Snapshot, since: float, until: float) -> tuple[int, int]:
    """Return how many of the modes of a period's attempts had occurred before it, and how many there are."""
    failed = [run for run in snapshot.store.history + snapshot.without_run if run.failed and run.at]
    modes = {mode for run in failed if since <= (run.at or 0) < until for mode in modes_of(run)}
    new = set(modes)
    for run in reversed(failed):
        if new and (run.at or 0) < since:
            new.difference_update(modes_of(run))
    selection = snapshot.selection
    for job, at in snapshot.store.archive.first_failures(since) if new else ():
        for run in between(snapshot.attempts_between(job, at - 1, at + HOUR), None, since):
            is_selected = selection.admits_job(run.labels.job[0], job.id, run.labels.job[1])
            if run.failed and is_selected and not selection.hides_review(run.labels):
                new.difference_update(modes_of(run))
        if not new:
            break
    return len(modes) - len(new), len(modes)
