"""One pass of the notifier: follow each problem from pass to pass, and send what is due."""

import time
from dataclasses import replace

from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.files import locked
from hermes_tool_policy.common.homes import Home
from hermes_tool_policy.common.masking import mask

from ..config import load_config
from ..status.health import find_problems
from ..status.mutes import Mute, muted_until, read_mutes
from ..status.problems import COLLECTOR, REGRESSIONS, WINDOW_S, Problem, Situation, Subject
from ..status.snapshot import take_survey
from ..status.telling import FAILURES, Wait
from ..status.told import KEPT_S
from ..store import Selection, load
from ..store.run import ENDED_BADLY, TOOL_ERRORS
from ..store.selection import start
from .channel import Channel, NotDelivered
from .message import Message, write_message
from .recovery import Recovery
from .state import DOUBTFUL, ONGOING, RECOVERED, UNSEEN, Alert, NotifyState, read_state, state_path, write_state


def look(home: Home, now: float) -> Situation:
    """The last 24 hours, and each job's latest run."""
    selection = Selection(home, reviews=False)
    survey = take_survey(load(selection, brief=True), selection, now)
    return Situation(survey, selection, now - WINDOW_S, lasting=True)


def notify_once(home: Home, channel: Channel, remind_after_s: float) -> Message | None:
    """Send one message if anything is due, and return it. After NotDelivered, all of it is still due.

    An error that keeps it from looking at the jobs is an alert too, and is raised once that has been sent.
    """
    path = state_path(home)
    with locked(f"{path}.lock"):
        now = time.time()
        state = read_state(path)
        mutes = read_mutes(home, now)
        failure = None
        try:
            load_config(home)
            _update(state, look(home, now))
            state.last_pass = now
        except (Error, OSError) as error:
            failure = error
            _note_failure(state, error, now)
        _drop_needless(state, mutes, now)
        due = [alert for alert in state.alerts.values() if _is_due(alert, now, remind_after_s)]
        due = [alert for alert in due if not muted_until(alert.subject, mutes)]
        state.error = None
        write_state(path, state)  # first, so that what is due outlasts a crash and its own problem
        message = None
        if due:
            message = write_message(due)
            try:
                channel.send(message.text)
            except NotDelivered as error:
                write_state(path, replace(state, error=str(error)))
                raise
            _note_delivery(state, message, now)
            write_state(path, state)
        if failure:
            raise failure
        return message


def _note_failure(state: NotifyState, error: Exception, now: float) -> None:
    """Open an alert about ourselves, or keep it open. The next pass that works ends it."""
    subject, cause = Subject("hermes-eval"), mask(str(error))
    first = Alert(COLLECTOR, subject, now, "cannot check the jobs", cause, "hermes-eval check", now)
    state.alerts[subject.id] = replace(state.alerts.get(subject.id, first), detail=cause, seen_at=now, status=ONGOING)
    state.last_pass = state.last_pass or now  # it stays, so that the runs since are still news


def _update(state: NotifyState, situation: Situation) -> None:
    """Open an alert for each new problem, and find out where the others stand."""
    since_last_pass = min(state.last_pass or situation.now, situation.now) - WINDOW_S  # runs may be stored late
    news = find_problems(replace(situation, since=since_last_pass, told=state.known))
    news_of = {problem.id: problem for problem in news}
    problems = {}
    for problem in news + find_problems(situation):
        problems[problem.id] = problem
        state.known |= dict.fromkeys(problem.keys, situation.now)
    recovery = Recovery(situation)
    for problem_id, problem in problems.items():
        earlier = state.alerts.get(problem_id)
        new = news_of.get(problem_id)
        if not problem.ongoing and (earlier or not new):
            continue
        if earlier and not (new and earlier.status == UNSEEN):
            alert = _continued(earlier, problem, new, situation.now)
        else:
            alert = _alert(new or problem, situation.now)  # without the runs of a trouble that is over
        if problem.kind == REGRESSIONS:
            alert.usual = recovery.medians_before(new or problem) | alert.usual
        run = recovery.latest_run(problem.subject)
        if run and problem.ongoing:
            alert.last_run = start(run)
        state.alerts[problem_id] = alert
    for problem_id, alert in state.alerts.items():
        if problem_id in problems and problems[problem_id].ongoing:
            continue
        if recovery.is_shown(problem_id, alert):
            alert.status = RECOVERED
        elif problem_id not in problems:
            alert.status = UNSEEN
        else:
            alert.status = DOUBTFUL


def _alert(problem: Problem, now: float) -> Alert:
    return Alert(problem.kind, problem.subject, problem.since, problem.summary, problem.detail, problem.command, now)


def _continued(earlier: Alert, problem: Problem, new: Problem | None, now: float) -> Alert:
    """An open alert, brought up to date. `new` is the part of its problem that the last pass did not have."""
    alert = replace(_alert(problem, now), told_at=earlier.told_at, usual=earlier.usual)
    if problem.kind in (ENDED_BADLY, TOOL_ERRORS, REGRESSIONS):  # these sum up a day, with troubles that are over
        alert.since, alert.detail = earlier.since, (new or earlier).detail
    return alert


def _drop_needless(state: NotifyState, mutes: list[Mute], now: float) -> None:
    """Forget what is old, what came and went under a mute, and recoveries of what has another problem."""
    ongoing = [alert for alert in state.alerts.values() if alert.status == ONGOING]
    still_unwell = {alert.subject.id for alert in ongoing if alert.kind != REGRESSIONS}
    for problem_id, alert in list(state.alerts.items()):
        if alert.told_at is None:
            is_needless = muted_until(alert.subject, mutes) is not None
        elif alert.status == RECOVERED:
            is_needless = alert.subject.id in still_unwell
        else:
            is_needless = now - alert.seen_at > KEPT_S
        if is_needless:
            del state.alerts[problem_id]
    state.known = {key: at for key, at in state.known.items() if now - at < KEPT_S}
    state.waits = [wait for wait in state.waits if now - (wait.told_at or 0) < KEPT_S]


def _is_due(alert: Alert, now: float, remind_after_s: float) -> bool:
    if alert.told_at is None or alert.status == RECOVERED:
        return True
    return alert.status == ONGOING and abs(now - alert.told_at) >= remind_after_s  # the clock may have been set back


def _note_delivery(state: NotifyState, message: Message, now: float) -> None:
    for problem_id, alert in list(state.alerts.items()):
        if alert in message.alerts:
            if alert.told_at is None and alert.since and alert.kind in FAILURES:
                state.waits.append(Wait(alert.subject, alert.since, now))
            alert.told_at = now
            if alert.status == RECOVERED:
                del state.alerts[problem_id]
