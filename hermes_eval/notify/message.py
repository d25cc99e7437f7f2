"""Word the alerts that are due as one message that fits a phone."""

import socket
from dataclasses import dataclass

from hermes_tool_policy.common.commands import printable

from ..status.problems import KINDS
from ..status.told import NOTICE, RECOVERED, UNSEEN, Alert
from ..words import clip, plural, when
from .chat_commands import name_to_type

MOST_BYTES = 1500  # chat platforms split a message from about 2,000 characters
IN_FULL = 4


@dataclass(frozen=True)
class Message:
    """A text, and the alerts that it tells."""

    text: str
    alerts: list[Alert]  # each is at least named
    left_over: int  # those that did not fit stay due


def trial_text() -> str:
    """Return what `notify --test` sends."""
    return f"{_sender()}: this is a test. Alerts will arrive here.\n"


def write_message(due: list[Alert], in_chat: bool = False) -> Message:
    """Word the first few alerts in full, and as many of the others by name as there is room for.

    With `in_chat`, an alert about a job ends in chat commands, and not in a shell command.
    """
    due = sorted(due, key=_urgency)
    in_full = min(IN_FULL, len(due))
    while in_full > 1 and not _fits(_text(due, in_full, in_full, in_chat), MOST_BYTES * 2 // 3):
        in_full -= 1
    named = in_full
    while named < len(due) and _fits(_text(due, in_full, named + 1, in_chat), MOST_BYTES):
        named += 1
    return Message(_text(due, in_full, named, in_chat), due[:named], len(due) - named)


def _fits(text: str, most_bytes: int) -> bool:
    return len(text.encode()) <= most_bytes


def _urgency(alert: Alert) -> tuple[bool, bool, float, int]:
    """Rank an alert: new problems by gravity, then notices, recoveries, and reminders by their age."""
    is_reminder = alert.told_at is not None and alert.status != RECOVERED
    gravity = list(KINDS).index(alert.kind) if alert.kind in KINDS else len(KINDS)
    return is_reminder, alert.status == RECOVERED, alert.told_at or 0, gravity


def _sender() -> str:
    return f"hermes-eval on {printable(socket.gethostname())}"


def _text(due: list[Alert], in_full: int, named: int, in_chat: bool) -> str:
    recovered = len({alert.subject.id for alert in due if alert.status == RECOVERED})
    notices = sum(alert.status == NOTICE for alert in due)
    problems = sum(alert.status not in (RECOVERED, NOTICE) for alert in due)
    counts = []
    if problems:
        counts.append(plural(problems, "problem"))
    if recovered:
        counts.append(f"{recovered} recovered")
    if notices:
        counts.append(plural(notices, "note"))
    paragraphs = [f"{_sender()}: {', '.join(counts)}"]
    paragraphs += [_paragraph(alert, in_chat) for alert in due[:in_full]]
    names: dict[str, list[str]] = {}
    for alert in due[in_full:named]:
        names.setdefault(_label(alert), []).append(shorten(alert.subject.title, 60))
    paragraphs += [f"{label}: {', '.join(dict.fromkeys(titles))}" for label, titles in names.items()]
    if named < len(due):
        paragraphs.append(f"And {len(due) - named} more, in the next message.")
    if in_full < len(due):
        paragraphs.append("See all: /jobs" if in_chat else "See all: hermes-eval check")
    return "\n\n".join(dict.fromkeys(paragraphs)) + "\n"


def _label(alert: Alert) -> str:
    if alert.status == RECOVERED:
        return "Recovered" if alert.told_at else "Had a problem, and recovered"
    return KINDS[alert.kind].label if alert.kind in KINDS else "Note"


def _paragraph(alert: Alert, in_chat: bool) -> str:
    """Say which job, what happened, since when, and the command that shows more."""
    title = shorten(alert.subject.title, 100)
    if alert.status == RECOVERED and alert.told_at:
        return f"Recovered: {title}"
    what = shorten(alert.summary, 100)
    if alert.since and alert.status != NOTICE:
        what += f", since {when(alert.since, '%-d %b %H:%M')}"
    if alert.status == RECOVERED:
        what += "; it has recovered"
    elif alert.status == UNSEEN:
        what += f" (as of {when(alert.seen_at, '%-d %b %H:%M')})"
    elif alert.told_at:
        title = f"Reminder: {title}"
    return f"{title}: {what}\n{shorten(alert.detail, 300)}\n{_commands(alert, in_chat)}"


def _commands(alert: Alert, in_chat: bool) -> str:
    if not (in_chat and alert.subject.is_job) or alert.status == NOTICE:
        return shorten(alert.command, 120)
    name = shorten(name_to_type(alert.subject), 120)
    if alert.status == RECOVERED:
        return f"/why {name}"
    return f"/why {name}\n/mute {name} 1d"


def shorten(text: str, length: int) -> str:
    """Shorten text for a part of one line. Cutting it by bytes too keeps any script within the message's size."""
    text = clip(printable(text), length)
    while len(text.encode()) > 2 * length:
        text = clip(text, len(text) - 1)
    return text
