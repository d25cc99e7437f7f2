"""How long failures waited to be told, from what `notify` has noted and from what it has not seen."""

from dataclasses import dataclass, field

import orjson

from hermes_tool_policy.common.homes import Home

from ..store import Selection
from ..store.run import ENDED_BADLY, TOOL_ERRORS, mapping, mappings, number
from . import gates, missing, undone
from .mutes import muted_until, read_mutes
from .problems import GATE, MISSING, WINDOW_S, Situation, Subject
from .snapshot import Survey

FAILURES = (ENDED_BADLY, TOOL_ERRORS, MISSING, GATE)  # the kinds of problem that count
_SOURCES = (undone.run_problems, missing.overdue_jobs, missing.stopped_schedulers, gates.gate_problems)


@dataclass(frozen=True)
class Wait:
    """From the start of a failure to the first message about it, in epoch seconds."""

    subject: Subject
    since: float
    told_at: float | None  # None if it has not been told


@dataclass
class _Noted:
    """What the notifiers of a home have in their states."""

    last_passes: list[float] = field(default_factory=list)
    waits: list[Wait] = field(default_factory=list)
    open_ids: set[str] = field(default_factory=set)  # of the problems that have an alert
    known: set[str] = field(default_factory=set)  # the keys of the problems that they have seen


def waits(survey: Survey, selection: Selection, since: float, end: float) -> list[Wait] | None:
    """Of the failures that were told in a period, or are still untold. None if `notify` has left no state."""
    noted = _read_states(selection.home)
    if not noted.last_passes:
        return None
    unseen_since = min(since, max(noted.last_passes) - WINDOW_S)
    situation = Situation(survey, selection, unseen_since, told=noted.known, lasting=True)
    mutes = read_mutes(selection.home, survey.now)
    for problem in (problem for source in _SOURCES for problem in source(situation)):
        is_unseen = problem.id not in noted.open_ids and not noted.known.issuperset(problem.keys)
        if is_unseen and problem.kind in FAILURES and problem.since and not muted_until(problem.subject, mutes):
            noted.waits.append(Wait(problem.subject, problem.since, None))
    shortest: dict[tuple[str, float], Wait] = {}  # two notifiers may have the same failure
    for wait in sorted(noted.waits, key=lambda wait: (wait.told_at is None, wait.told_at)):
        shortest.setdefault((wait.subject.id, wait.since), wait)
    in_period = [wait for wait in shortest.values() if wait.since < end and (wait.told_at or end) >= since]
    return [wait for wait in in_period if _is_selected(wait.subject, selection)]


def _is_selected(subject: Subject, selection: Selection) -> bool:
    return selection.admits_job(subject.profile or "default", subject.job_id, subject.agent_type or subject.name)


def _read_states(home: Home) -> _Noted:
    """A damaged state is left out, so that its failures count as untold."""
    noted = _Noted()
    for path in sorted(home.eval_dir.glob("notify-state*.json")):
        try:
            state = orjson.loads(path.read_bytes())
            alerts = [alert for alert in state["alerts"].values() if alert["kind"] in FAILURES]
            untold = [alert for alert in alerts if alert["told_at"] is None and alert["since"]]
            found = [
                Wait(Subject(**one["subject"]), float(one["since"]), number(one["told_at"]))
                for one in mappings(state.get("waits")) + untold
            ]
            noted.last_passes.append(float(state["last_pass"]))
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            continue
        noted.waits += found
        noted.open_ids.update(state["alerts"])
        noted.known.update(mapping(state.get("known")))
    return noted
