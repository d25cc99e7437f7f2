"""Find the one run that a user means by an id, a session, a card or `last`, without reading all history."""

from hermes_tool_policy.common.errors import Error

from ..store import Selection, StoredRun
from ..store.reading import select
from ..store.recent import Period
from ..store.selection import between, matches, start
from ..store.times import DAY, HOUR
from ..words import job_name, when
from .attempts import Attempt
from .snapshot import Inputs, Snapshot, join_inputs, open_inputs, recent_period


class NoSuchRun(Error):
    """What the user typed fits no stored run."""


def look_up(selection: Selection, typed: str, now: float, *, needs_run: bool = True) -> tuple[StoredRun, Snapshot]:
    """Return the run with its verdict, and a snapshot of the time around it. Raises Error unless exactly one fits.

    With `needs_run=False`, `last` falls back on the latest attempt that left no run, such as a script's.
    """
    inputs = open_inputs(selection)
    if typed.strip().lower() == "last":
        snapshot = join_inputs(inputs, now, recent_period(selection, now))
        if not snapshot.store.runs:  # the filters may ask for one that is not among each job's latest
            snapshot = join_inputs(inputs, now, Period(None, None))
        if snapshot.store.runs:
            return snapshot.store.runs[-1], snapshot
        attempt = latest_without_run(snapshot)
        if attempt is None:
            hints = snapshot.store.unknown_filters + snapshot.store.notes
            raise NoSuchRun(" ".join(["there is no run to show.", *hints]))
        if needs_run:
            name = job_name(*attempt.labels.job)
            raise NoSuchRun(f"{name} has no run of an agent. `show` has the result of its latest attempt.")
        return attempt, snapshot
    stored = _find(inputs, typed)
    snapshot = join_inputs(inputs, now, Period(max(start(stored) - HOUR, 0), start(stored) + DAY))
    for run in snapshot.store.history:
        original = run.original if isinstance(run, Attempt) else run
        if original and (original.run_id, original.at) == (stored.run_id, stored.at):
            return run, snapshot
    return stored, snapshot


def latest_without_run(snapshot: Snapshot) -> StoredRun | None:
    """Return the latest attempt in the selected period that only Hermes' stores know, if there is one."""
    attempts: list[StoredRun] = sorted(snapshot.without_run, key=start)
    in_period = between(attempts, snapshot.selection.since, snapshot.selection.until)
    return in_period[-1] if in_period else None


def _find(inputs: Inputs, typed: str) -> StoredRun:
    """Find a run by the start of its id or its session's, or else a card's latest by the card's id or title."""
    prefix = typed.strip().lower()
    card_ids = {typed.strip(), prefix}
    runs = _selected(inputs, prefix, card_ids) if prefix else []
    found = [run for run in runs if (run.run_id or "").lower() == prefix]
    if not found:
        found = [run for run in runs if (run.run_id or "").lower().startswith(prefix)]
    if not found:
        found = [run for run in runs if any(session.lower().startswith(prefix) for session in run.sessions())]
    if not found and prefix:
        card_ids.update(card.id for card in inputs.hermes.cards if matches([typed], [card.id, card.title]))
        latest_by_card = {run.card_id: run for run in _selected(inputs, prefix, card_ids) if run.card_id in card_ids}
        found = list(latest_by_card.values())
    if not found:
        raise NoSuchRun(f"no run or session id starts with {typed!r}; `hermes-eval runs` lists them")
    if len(found) > 1:
        latest = "".join(f"\n  {run.run_id}  {when(run.at)}  {run.labels.job[1]}" for run in found[-10:])
        raise Error(f"{typed!r} is ambiguous: it fits {len(found)} runs. Give more of one id:{latest}")
    return found[0]


def _selected(inputs: Inputs, prefix: str, card_ids: set[str]) -> list[StoredRun]:
    return select(inputs.runs.archive, inputs.runs.named(prefix, card_ids), inputs.selection).runs
