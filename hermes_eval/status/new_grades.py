"""Finish the grades of new attempts with what only `grade` may do: look at files, run commands and ask the judge."""

from collections.abc import Iterator

from ..grading.expect import machine_checks
from ..store.facts import Fact
from ..store.run import ENDED_BADLY
from ..store.selection import start
from .grades import FRESH_S, NewGrade
from .judging import Judging
from .snapshot import Snapshot


def finished_grades(snapshot: Snapshot) -> Iterator[list[Fact]]:
    """Yield the facts of the snapshot's new grades, in batches that the caller stores at once.

    A batch ends after each attempt that took a command or the judge, so a pass that is killed repeats little of
    either. The latest attempts come first, as they matter most when the judge's `max_per_day` runs out.
    """
    judging = Judging(snapshot.selection.home, snapshot.config.judge, snapshot.now)
    batch = []
    for new in sorted(snapshot.grades.new, key=lambda new: start(new.answered.last), reverse=True):
        expect = snapshot.grades.expect_of(new.answered.job, new.answered.last)
        if new.grade.outline is None:
            expect = expect._replace(check="")  # there is no answer to give it
        new.grade.checks += machine_checks(expect, new.attempt, _why_too_late(new, snapshot.now))
        has_failed_anyway = new.answered.last.labels.result == ENDED_BADLY and not new.answered.job.card_id
        is_judged = new.grade.outline is not None and not has_failed_anyway
        if is_judged:
            new.grade.checks += judging.checks(new.attempt, expect)
        batch.append(new.to_fact())
        is_fresh = snapshot.now - (new.attempt.ended or 0) <= FRESH_S
        if is_fresh and (expect.check or snapshot.config.judge):
            yield batch
            batch = []
    yield batch


def _why_too_late(new: NewGrade, now: float) -> str | None:
    """Say why the machine may no longer be as an attempt left it, or return None."""
    job, run = new.answered.job, new.answered.last
    ended = run.ended or 0
    if start(job.attempts[-1]) > start(run) or (job.running_since or 0) > ended:
        return "the job has run again since"
    if now - ended > FRESH_S:
        return "the attempt was over two days old when it was first graded"
    return None
