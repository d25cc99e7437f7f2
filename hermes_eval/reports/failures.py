"""Group a period's failures into modes, rank them, and tell the new from the recurring."""

from collections import Counter, defaultdict
from typing import Any, NamedTuple

from ..store import Selection, Store
from ..store.run import ENDED_BADLY, TOOL_ERRORS, Job, mappings, text
from ..store.times import WEEK, iso
from .figures import kinds, tally
from .modes import TRIAL, Mode, modes_of, trial_mode
from .report import job_keys
from .suites import suite_name, suite_runs

SAMPLES = 3
KINDS = (ENDED_BADLY, TOOL_ERRORS, TRIAL)


class _Case(NamedTuple):
    at: float | None
    sample: str | None  # a run id, or a trial's trace
    where: Job | str  # or a suite


def build_failures(store: Store, selection: Selection, notes: list[str]) -> dict[str, Any]:
    """The modes of the selected runs and suite trials, those that end runs first, then the most frequent."""
    cases: dict[Mode, list[_Case]] = defaultdict(list)
    for run in store.history:
        for mode in modes_of(run) if run.failed else ():
            cases[mode].append(_Case(run.at, run.run_id, run.labels.job))
    for at, line in suite_runs(selection, notes):
        for failure in mappings(line.get("failures")):
            sample = text(failure.get("trace")) or text(line.get("report"))
            cases[trial_mode(failure)].append(_Case(at, sample, suite_name(line)))
    rows = [row for mode, its in cases.items() if (row := _row(mode, its, selection, len(store.runs)))]
    rows.sort(key=lambda row: (KINDS.index(row["kind"]), -row["count"], row["title"]))
    modes = [row for row in rows if row["kind"] != TRIAL]
    recurring = sum(row["status"] == "recurring" for row in modes)
    return {
        "schema": 1,
        "period": {"since": iso(selection.since), "until": iso(selection.until)},
        "total": tally(kinds(store.runs)),
        "new": len(modes) - recurring,
        "recurring": recurring,
        "recurrence_rate": recurring / len(modes) if modes else None,
        "modes": modes,
        "trial_modes": rows[len(modes) :],
        "skipped": store.skipped(),
    }


def _row(mode: Mode, cases: list[_Case], selection: Selection, runs: int) -> dict[str, Any] | None:
    inside = [case for case in cases if selection.covers(case.at)]
    if not inside:
        return None
    first, last = next((case.at for case in cases if case.at), None), inside[-1].at
    # With no start to the period, a mode recurs if it has lasted for more than a week.
    new_from = (last or 0) - WEEK if selection.since is None else selection.since
    earlier = sum(case.at is not None and case.at < new_from for case in cases)
    places = Counter(case.where for case in inside).most_common()
    return {
        **mode._asdict(),
        "title": mode.title,
        "count": len(inside),
        "share_of_runs": None if mode.kind == TRIAL else len(inside) / runs,
        "status": "recurring" if earlier else "new",
        "earlier": earlier,
        "first_seen": iso(first),
        "last_seen": iso(last),
        "where": [
            {**({"suite": place} if isinstance(place, str) else job_keys(place)), "count": count}
            for place, count in places
        ],
        "samples": list(dict.fromkeys(case.sample for case in reversed(inside) if case.sample))[:SAMPLES],
        "next_step": mode.next_step,
    }
