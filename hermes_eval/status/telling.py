"""Measure how long failures waited to be told, from what `notify` has noted and from what it has not seen."""

from ..store import Selection
from ..store.run import ENDED_BADLY, TOOL_ERRORS
from .gates import gate_problems
from .job_problems import job_problems
from .mutes import muted_until, read_mutes
from .problems import GATE, MISSING, WINDOW_S, ProblemQuery, Subject
from .scheduler_problems import stopped_schedulers
from .snapshot import Snapshot
from .told import Wait, alert_id, read_told

FAILURES = (ENDED_BADLY, TOOL_ERRORS, MISSING, GATE)  # the kinds of problem that count


def waits(snapshot: Snapshot, since: float, end: float) -> list[Wait] | None:
    """Return the waits of the failures that were told in a period or are still untold; None if `notify` never ran."""
    home = snapshot.selection.home
    memories = [told for told in map(read_told, sorted(home.eval_dir.glob("notify-state*.json"))) if told.last_pass]
    if not memories:
        return None
    found: list[Wait] = []
    open_ids: set[str] = set()
    keys: set[str] = set()
    for told in memories:
        found += told.waits
        for alert in told.alerts.values():
            if alert.kind in FAILURES and alert.told_at is None and alert.since:
                found.append(Wait(alert.subject, alert.since, None))
        open_ids.update(told.alerts)
        keys.update(told.keys)

    unseen_since = min(since, max(told.last_pass or 0 for told in memories) - WINDOW_S)
    query = ProblemQuery(snapshot, unseen_since, told=keys)
    mutes = read_mutes(home, snapshot.now)
    for problem in [*job_problems(query), *stopped_schedulers(query), *gate_problems(query)]:
        is_unseen = alert_id(problem) not in open_ids and not keys.issuperset(problem.keys)
        if is_unseen and problem.kind in FAILURES and problem.since and not muted_until(problem.subject, mutes):
            found.append(Wait(problem.subject, problem.since, None))

    shortest: dict[tuple[str, float], Wait] = {}  # two notifiers may have the same failure
    for wait in sorted(found, key=lambda wait: (wait.told_at is None, wait.told_at)):
        shortest.setdefault((wait.subject.id, wait.since), wait)
    in_period = [wait for wait in shortest.values() if wait.since < end and (wait.told_at or end) >= since]
    return [wait for wait in in_period if _is_selected(wait.subject, snapshot.selection)]


def _is_selected(subject: Subject, selection: Selection) -> bool:
    return selection.admits_job(subject.profile or "default", subject.job_id, subject.agent_type or subject.name)
