"""Follow each problem from pass to pass in its alert, and decide when an open alert has something new to say."""

from dataclasses import replace

from ..status.health import find_problems
from ..status.notices import find_notices
from ..status.problems import REGRESSIONS, Problem, ProblemQuery
from ..status.snapshot import Snapshot
from ..status.told import DOUBTFUL, NOTICE, RECOVERED, UNSEEN, Alert, Told, alert_id
from ..store.run import ENDED_BADLY, TOOL_ERRORS
from ..store.selection import start
from .recovery import Recovery

MOST_ERRORS = 3  # different errors of one kind of cause that an alert tells; a script may say something new each time


def follow_problems(told: Told, snapshot: Snapshot) -> None:
    """Open an alert for each new problem and notice, and find out where the other alerts stand."""
    now = snapshot.now
    news_query = ProblemQuery(snapshot, told.news_since(now), told=set(told.keys))
    news = {alert_id(problem): problem for problem in find_problems(news_query)}
    problems = news | {alert_id(problem): problem for problem in find_problems(ProblemQuery.current(snapshot))}
    for problem in [*news.values(), *problems.values()]:
        told.remember(problem.keys, now)

    recovery = Recovery(snapshot)
    for name, problem in problems.items():
        alert = _next_alert(told.alerts.get(name), problem, news.get(name), now)
        if alert is None:
            continue
        latest = recovery.latest_attempt(problem.subject)
        if latest and problem.ongoing:
            alert.last_run = start(latest)
        told.alerts[name] = alert
    for name, alert in told.alerts.items():
        if alert.status == NOTICE or (name in problems and _goes_on(problems[name], alert)):
            continue
        if recovery.is_shown(name, alert):
            alert.status = RECOVERED
        else:
            alert.status = DOUBTFUL if name in problems else UNSEEN
    _add_notices(told, news_query)


def _next_alert(earlier: Alert | None, problem: Problem, new: Problem | None, now: float) -> Alert | None:
    """Return a subject's alert as it is now, or None to leave things as they are.

    `new` is the part of the subject's problem that the last pass did not have. An alert that has not been told is due.
    """
    if earlier is None or (new and earlier.status == UNSEEN):
        if new is None and not problem.ongoing:
            return None
        if new and (new.since, new.cause) == (problem.since, problem.cause):
            return _alert(problem, now)  # the whole row of failures, whose start may have been muted
        return _alert(new or problem, now)  # without the runs of a trouble that is over
    if new and (_is_new_cause(new, earlier) or (new.flapping != earlier.flapping and _goes_on(new, None))):
        alert = _alert(problem if problem.cause == new.cause else new, now)
        alert.causes = list(dict.fromkeys([*earlier.causes, *alert.causes]))
        return alert
    if not _goes_on(problem, earlier):
        return None
    alert = replace(_alert(problem, now), told_at=earlier.told_at, flapping=earlier.flapping and problem.flapping)
    alert.causes = earlier.causes if _cause(problem) in earlier.causes else _adopt(earlier.causes, problem)
    if problem.kind == earlier.kind and problem.kind in (ENDED_BADLY, TOOL_ERRORS, REGRESSIONS):
        alert.since = earlier.since
        alert.usual |= earlier.usual
    return alert


def _goes_on(problem: Problem, alert: Alert | None) -> bool:
    """Say whether a problem is not over. A job that is known to flap is not well just because its last run was."""
    return problem.ongoing or (problem.flapping and (alert is None or alert.flapping))


def _alert(problem: Problem, now: float) -> Alert:
    alert = Alert(problem.kind, problem.subject, problem.since, problem.summary, problem.detail, problem.command, now)
    alert.usual, alert.causes, alert.flapping = dict(problem.usual), [_cause(problem)], problem.flapping
    return alert


def _cause(problem: Problem) -> str:
    """Return a problem's cause, or its kind where nothing finer is known."""
    return problem.cause or problem.kind


def _adopt(causes: list[str], problem: Problem) -> list[str]:
    """Add a problem's cause to an alert's, in place of its mere kind, which is all that the last release noted."""
    kept = [cause for cause in causes if cause != problem.kind]
    return [*kept, _cause(problem)] if _has_room(kept, _cause(problem)) else kept


def _is_new_cause(problem: Problem, alert: Alert) -> bool:
    if _cause(problem) in alert.causes or problem.kind in alert.causes or not problem.subject.is_job:
        return False
    return _has_room(alert.causes, _cause(problem))


def _has_room(causes: list[str], cause: str) -> bool:
    """Say whether an alert has had fewer than MOST_ERRORS causes of the same kind as this one."""
    kind_of_cause = cause.partition(":")[0]
    return sum(other.partition(":")[0] == kind_of_cause for other in causes) < MOST_ERRORS


def _add_notices(told: Told, query: ProblemQuery) -> None:
    now = query.snapshot.now
    for key, subject, at, summary, detail, command, is_needless in find_notices(query):
        if key not in told.keys and not is_needless:
            told.alerts[key] = Alert(NOTICE, subject, at, summary, detail, command, now, status=NOTICE)
        told.remember([key], now)
