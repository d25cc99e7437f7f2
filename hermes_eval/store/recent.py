"""Read the runs that a question needs: those of its period, each job's latest earlier ones, and the uncollected."""

import contextlib
from collections.abc import Iterable
from typing import NamedTuple

from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.jsonl import JsonObject

from ..collector.preview import uncollected_records
from ..scoring.settings import Settings
from ..scoring.stored import mask_record
from .archive import Archive, unstored_run
from .facts import JobKey
from .run import StoredRun
from .selection import Selection

EARLIER = 50  # runs of each job from before the period: enough for its rhythm, its usual figures and its last change


class Period(NamedTuple):
    """From `since` up to `until`, in epoch seconds. None leaves that end open."""

    since: float | None
    until: float | None


class StoredRuns:
    """The archive, and the runs in the home's logs that the collector has not stored yet.

    Without `settings`, as after a mistake in config.yaml, the logs cannot be scored and are left alone.
    """

    def __init__(self, selection: Selection, settings: Settings | None) -> None:
        new: list[JsonObject] = []
        corrections: list[JsonObject] = []
        if settings is not None and selection.has_own_store():  # first, so that a pass in between loses none
            with contextlib.suppress(Error, OSError):  # the collector meets the same error, and reports it
                new, corrections, _ = uncollected_records(selection.home)
        self.archive = Archive(selection, settings)
        self._uncollected: dict[str | None, StoredRun] = {}
        for record in new + corrections:
            run = unstored_run(mask_record(record), self.archive.own_store or 0)
            run.amended = len(self._uncollected) >= len(new)
            self._uncollected[run.run_id] = run

    def read(self, period: Period, card_ids: Iterable[str] = ()) -> tuple[list[StoredRun], dict[JobKey, float]]:
        """Return the runs, in no set order, and for each cron job and agent type from when on it has all of its own.

        A card's runs are never split: these cards, and each that has a run among the rest, come with all of theirs.
        """
        runs = self.archive.runs(*period)
        read_from = {}
        if period.since is not None:
            for series in self.archive.series():
                read_from[series] = self.archive.start_of_earlier_runs(series, period.since, EARLIER)
                runs += self.archive.runs_of_series(series, read_from[series], period.since)
            cards = {run.card_id for run in [*runs, *self._uncollected.values()] if run.card_id}
            runs = [run for run in runs if not run.card_id] + self.archive.runs_of_cards(cards.union(card_ids))
        return self._with_uncollected(runs), read_from

    def named(self, prefix: str, card_ids: Iterable[str]) -> list[StoredRun]:
        """Return at least the runs of these cards, and those whose own id or session id starts with a text."""
        runs = self.archive.runs_named(prefix) + self.archive.runs_of_cards(list(card_ids))
        once = {(run.labels.store, run.amended, run.offset): run for run in runs}
        return self._with_uncollected(list(once.values()))

    def _with_uncollected(self, runs: list[StoredRun]) -> list[StoredRun]:
        if not self._uncollected:
            return runs
        return [run for run in runs if run.run_id not in self._uncollected] + list(self._uncollected.values())
