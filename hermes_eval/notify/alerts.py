"""Run one pass of the notifier: bring the open alerts up to date, and send those that are due."""

import time
from dataclasses import replace
from pathlib import Path

from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.homes import Home
from hermes_tool_policy.common.masking import mask

from ..status.grade import grade_if_possible
from ..status.mutes import Mute, muted_until, read_mutes
from ..status.problems import COLLECTOR, Subject
from ..status.snapshot import join_inputs, open_inputs, recent_period
from ..status.telling import FAILURES
from ..status.told import (
    KEPT_S,
    NOTICE,
    ONGOING,
    RECOVERED,
    Alert,
    Told,
    Wait,
    notify_memory,
    read_told,
    taking_turns,
    write_told,
)
from ..store import Selection
from .channel import Channel, NotDelivered
from .chat_commands import has_chat_commands
from .following import follow_problems
from .message import Message, write_message


def notify_once(home: Home, channel: Channel, remind_after_s: float) -> Message | None:
    """Send one message if anything is due, and return it. After NotDelivered, all of it is still due.

    An error that keeps it from looking at the jobs is an alert too. That error, or one in saving what was told, is
    raised once the message has been sent.
    """
    grade_if_possible(home)
    path = notify_memory(home)
    with taking_turns(path):
        now = time.time()
        told = read_told(path)
        mutes = read_mutes(home, now)
        failure = _look(home, told, now)
        _drop_needless(told, mutes, now)
        due = [alert for alert in told.alerts.values() if _is_due(alert, now, remind_after_s)]
        due = [alert for alert in due if not muted_until(alert.subject, mutes)]
        told.error = None
        unsaved = _save(path, told)  # first, so that what is due outlasts a crash and its own problem
        message = None
        if due:
            in_chat = channel.chat_profile is not None and has_chat_commands(home, channel.chat_profile)
            message = write_message(due, in_chat)
            try:
                channel.send(message.text)
            except NotDelivered as error:
                _save(path, replace(told, error=str(error)))
                raise
            _note_delivery(told, message, now)
            unsaved = _save(path, told)
        error_to_raise = failure or unsaved
        if error_to_raise:
            raise error_to_raise
        return message


def _look(home: Home, told: Told, now: float) -> Exception | None:
    """Update the alerts from a snapshot. If there can be none, open an alert about that, and return the error."""
    try:
        selection = Selection(home, reviews=False)
        inputs = open_inputs(selection)
        if inputs.config_error:
            raise inputs.config_error
        follow_problems(told, join_inputs(inputs, now, recent_period(selection, now, told.news_since(now))))
    except (Error, OSError) as error:
        subject, cause = Subject("hermes-eval"), mask(str(error))
        first = Alert(COLLECTOR, subject, now, "cannot check the jobs", cause, "hermes-eval check", now)
        told.alerts[subject.id] = replace(told.alerts.get(subject.id, first), detail=cause, seen_at=now, status=ONGOING)
        told.last_pass = told.last_pass or now  # it stays, so that the runs since are still news
        return error
    told.last_pass = now
    return None


def _save(path: Path, told: Told) -> OSError | None:
    """Save the memory, and return the error if that fails. A full disk must not keep its own alert from going out."""
    try:
        write_told(path, told)
    except OSError as error:
        return error
    return None


def _drop_needless(told: Told, mutes: list[Mute], now: float) -> None:
    """Forget what is old, and what came up under a mute. A problem that outlasts its mute opens a new alert."""
    for name, alert in list(told.alerts.items()):
        if alert.told_at is None:
            is_needless = muted_until(alert.subject, mutes) is not None
        else:
            is_needless = alert.status != RECOVERED and now - alert.seen_at > KEPT_S
        if is_needless:
            del told.alerts[name]
    told.forget_old(now)


def _is_due(alert: Alert, now: float, remind_after_s: float) -> bool:
    if alert.told_at is None or alert.status == RECOVERED:
        return True
    if alert.status != ONGOING or alert.flapping:
        return False
    return abs(now - alert.told_at) >= remind_after_s  # the clock may have been set back


def _note_delivery(told: Told, message: Message, now: float) -> None:
    for name, alert in list(told.alerts.items()):
        if alert in message.alerts:
            is_first_word = alert.told_at is None and len(alert.causes) <= 1 and not alert.flapping
            if is_first_word and alert.since and alert.kind in FAILURES:
                told.waits.append(Wait(alert.subject, alert.since, now))
            alert.told_at = now
            if alert.status in (RECOVERED, NOTICE):
                del told.alerts[name]
