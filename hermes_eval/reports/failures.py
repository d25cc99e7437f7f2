"""Group a period's failures into modes, rank them, and tell the new from the recurring."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from hermes_tool_policy.common.results import INLINE

from ..status.modes import TRIAL, Mode, modes_of, trial_mode
from ..status.snapshot import Group, Snapshot
from ..store import Selection
from ..store.reading import Skipped
from ..store.run import ENDED_BADLY, TOOL_ERRORS, mappings, text
from ..store.suites import suite_name, suite_runs
from ..store.times import WEEK, iso
from .behaviour import Behaviours, find_behaviours
from .figures import Tally

SAMPLES = 3
KINDS = (ENDED_BADLY, TOOL_ERRORS, TRIAL)


class _Failure(NamedTuple):
    at: float | None
    sample: str | None  # a run id, or a trial's trace
    place: Group | str  # a job, or the name of a suite
    card_id: str | None = None


@dataclass
class Place:
    """A job or a suite in which a mode occurred."""

    place: Group | str
    count: int

    def to_json(self) -> dict[str, object]:
        """Return the count with `suite`, or with the job's `profile`, `agent_type`, `name` and `job_id`."""
        if isinstance(self.place, str):
            return {"suite": self.place, "count": self.count}
        return self.place._asdict() | {"count": self.count}


@dataclass
class FailedCard:
    """A card on which a mode occurred."""

    id: str
    title: str | None


@dataclass
class ModeReport:
    """How often and where one mode occurred."""

    mode: Mode = field(metadata=INLINE)
    title: str  # the mode in one line
    count: int  # in the period
    share_of_runs: float | None  # None for trials
    status: str  # new or recurring
    earlier: int  # the occurrences that make it recurring
    first_seen: str | None  # also if before the period
    last_seen: str | None
    where: list[Place]  # the commonest first
    samples: list[str]  # run ids or traces, the latest first
    next_step: str | None  # what to try
    cards: list[FailedCard]  # the latest first


@dataclass
class Failures:
    """The answer of `failures`."""

    schema: int
    period: dict[str, str | None]  # `since` and `until`, as asked for
    total: Tally
    new: int  # modes of runs
    recurring: int
    recurrence_rate: float | None  # the share of those modes that is recurring
    modes: list[ModeReport]  # those that end runs first, then the most frequent
    trial_modes: list[ModeReport]  # of eval suites
    skipped: Skipped  # the store's lines that were not used
    without_a_run: int  # failed attempts that only Hermes' stores know; they are in the modes, and not in `total`
    behaviour: Behaviours
    gaps: list[str]  # a sentence for each stretch of the period whose log could not be read


def build_failures(snapshot: Snapshot, notes: list[str]) -> Failures:
    """Group into modes the failures of the selected runs, of attempts that left no run, and of suite trials."""
    store, selection = snapshot.store, snapshot.selection
    notes += snapshot.unreadable_notes()
    unlogged = [run for run in snapshot.without_run if run.failed]
    unlogged_in_period = sum(selection.covers(run.at) for run in unlogged)
    failures: dict[Mode, list[_Failure]] = defaultdict(list)
    for group, runs in snapshot.group([run for run in store.history if run.failed] + unlogged).items():
        for run in runs:
            for mode in modes_of(run):
                failures[mode].append(_Failure(run.at, run.run_id, group, run.card_id))
    for its_failures in failures.values():
        its_failures.sort(key=lambda failure: failure.at or 0)
    for at, line in suite_runs(selection, notes):
        for trial in mappings(line.get("failures")):
            sample = text(trial.get("trace")) or text(line.get("report"))
            holdout = trial.get("holdout", line.get("holdout")) is True
            failures[trial_mode(trial)].append(_Failure(at, sample, suite_name(line, holdout)))
    in_period = [mode for mode in failures if any(selection.covers(failure.at) for failure in failures[mode])]
    card_ids = {failure.card_id for mode in in_period for failure in failures[mode]}
    titles = {card.id: card.title for card in snapshot.hermes.cards if card.id in card_ids}
    attempts = len(store.runs) + unlogged_in_period
    rows = [_mode_report(mode, failures[mode], selection, attempts, titles) for mode in in_period]
    rows.sort(key=lambda row: (KINDS.index(row.mode.kind), -row.count, row.title))
    modes = [row for row in rows if row.mode.kind != TRIAL]
    recurring = sum(row.status == "recurring" for row in modes)
    return Failures(
        schema=1,
        period={"since": iso(selection.since), "until": iso(selection.until)},
        total=Tally.of(store.runs),
        new=len(modes) - recurring,
        recurring=recurring,
        recurrence_rate=recurring / len(modes) if modes else None,
        modes=modes,
        trial_modes=[row for row in rows if row.mode.kind == TRIAL],
        skipped=store.skipped(),
        without_a_run=unlogged_in_period,
        behaviour=find_behaviours(snapshot, selection.home),
        gaps=snapshot.gaps(),
    )


def _mode_report(
    mode: Mode, failures: list[_Failure], selection: Selection, runs: int, titles: dict[str, str]
) -> ModeReport:
    """Sum up a mode's failures of any time, oldest first. `runs` is how many the period has."""
    inside = [failure for failure in failures if selection.covers(failure.at)]
    times = [failure.at for failure in failures if failure.at]
    # With no start to the period, a mode recurs if it has lasted for more than a week.
    new_from = (inside[-1].at or 0) - WEEK if selection.since is None else selection.since
    earlier = sum(at < new_from for at in times)
    samples = dict.fromkeys(failure.sample for failure in reversed(inside) if failure.sample)
    card_ids = dict.fromkeys(failure.card_id for failure in reversed(inside) if failure.card_id)
    return ModeReport(
        mode=mode,
        title=mode.title(),
        count=len(inside),
        share_of_runs=None if mode.kind == TRIAL else len(inside) / runs,
        status="recurring" if earlier else "new",
        earlier=earlier,
        first_seen=iso(min(times, default=None)),
        last_seen=iso(inside[-1].at),
        where=[Place(place, count) for place, count in Counter(failure.place for failure in inside).most_common()],
        samples=list(samples)[:SAMPLES],
        next_step=mode.next_step(),
        cards=[FailedCard(card_id, titles.get(card_id)) for card_id in card_ids],
    )
