"""Find the events in blocks of log text: first the lines that have a shape's head, then the shape that fits."""

import functools
import re
from typing import Any, NamedTuple

from .clock import seconds
from .shapes import FAILURE_TEXT, NO_STAMP, SHAPES, STAMP, WITH_HEAD, Shape

# An event's name, then its fields: the stamp ("" if there is none), the session tag or None, and the shape's groups.
Event = tuple[str, tuple[Any, ...]]

DISORDER_S = 5  # how far lines of several threads and processes are out of order
DAY_S = 86_400
OPENS_A_RUN = ("start", "job_start", "job_refused", "job_not_run", "job_not_dispatched")
HEADER = re.compile(rf"\n({STAMP}) [A-Z]+ ")
_FLAGS = re.ASCII | re.MULTILINE


def _line_start() -> re.Pattern[str]:
    """Compile the pattern of a line up to the end of a shape's head.

    Its groups are the stamp, the session tag, the logger and the longest head that fits.
    """
    heads = sorted({shape.head for shape in SHAPES}, reverse=True)  # so `Turn ended: ` comes before `Turn ended`
    any_head = "|".join(map(re.escape, heads))
    beginnings = "|".join(dict.fromkeys(re.escape(head[:4]) for head in heads))
    # Most lines are of no interest. The look-ahead turns them down before anything is captured.
    wanted = rf"(?=(?s:.{{29}})[^:]{{0,300}}+:(?: (?:{beginnings}|\[sub)|[^ ]))"
    header = rf"({STAMP}|(?={NO_STAMP}))-*+ [A-Z]++ (?:\[([^\]\n]++|.{{1,200}}?)\] |)([\w.-]++): "
    return re.compile(rf"\n{wanted}{header}(?:\[subagent-\d+\] ?|)({any_head})", _FLAGS)


_LINE_START = _line_start()


@functools.cache
def _shapes_for(head: str) -> list[tuple[Shape, re.Pattern[str]]]:
    """Return the shapes that a message with this head may have, each with the pattern of the whole message."""
    shapes = [shape for shape in SHAPES if head.startswith(shape.head)]
    return [(shape, re.compile(re.escape(shape.head) + shape.rest, _FLAGS)) for shape in shapes]


def may_follow(event: str, shift_s: float) -> bool:
    """Check whether an event can be the log's next record, given the seconds since the record before it."""
    longest_pause_s = 30 * DAY_S if event in OPENS_A_RUN else DAY_S
    return -DISORDER_S <= shift_s <= longest_pause_s


def remark(text: str) -> Event:
    """Make the event that tells the tracker of something that the reader had to leave out."""
    return "remark", ("", text)


class Spill(NamedTuple):
    """A record whose free text may go on in the next lines, and may imitate log lines there."""

    stamp: str
    tag: str | None
    room: int  # characters that the text can still take
    is_failure: bool  # a failed job: its traceback says once more what stood before it
    quoted: int = 0  # events before that traceback, less those after it
    in_traceback: bool = False


class Scanner:
    """A finder of the events in one file. An event that may be part of another record's text is named `quoted`."""

    def __init__(self, spill: Spill | None = None) -> None:
        self.spill = spill
        self.last_stamp = ""
        self._charged = 0  # up to here the block is charged to the spill

    def scan(self, block: str) -> list[Event]:
        """Return the events in a block of whole lines."""
        text = "\n" + block
        events: list[Event] = []
        self._charged = 0
        for line in _LINE_START.finditer(text):
            stamp, tag, logger, head = line.groups()
            start = line.start(4)
            for shape, pattern in _shapes_for(head):
                message = pattern.match(text, start)
                if not message:
                    continue
                fields = (stamp, tag, *message.groups())
                if shape.event == "start":
                    fields += (logger,)
                elif shape.event in WITH_HEAD:
                    fields = (stamp, tag, shape.head + message[1])
                if shape.spill or self.spill:
                    events.append(self._event_near_free_text(shape, fields, text, line.start(), message.end()))
                else:
                    events.append((shape.event, fields))
                break
        if self.spill:
            self._use_up_spill(text, self._charged, len(text) - 1)
        self.last_stamp = _last_stamp(text) or self.last_stamp
        return events

    def reached(self) -> Event:
        """Make the event that marks the end of what there is to read, with the log's last stamp."""
        return "reached", ("", self.last_stamp)

    def _event_near_free_text(self, shape: Shape, fields: tuple[Any, ...], text: str, start: int, end: int) -> Event:
        """Make the event for a line that has free text or follows some, and keep track of how far that text can go.

        The line stands in `text` from `start` to `end`.
        """
        event: Event = shape.event, fields
        if self.spill:
            self._use_up_spill(text, self._charged, start)
        self._charged, length = end, end - start
        if (spill := self.spill) and length <= spill.room:
            event = "quoted", (spill.stamp, spill.tag, spill.is_failure, *event)
            if not may_follow(shape.event, seconds(fields[0]) - seconds(spill.stamp)):
                quoted = spill.quoted + (-1 if spill.in_traceback else 1)
                self.spill = spill._replace(room=spill.room - length, quoted=quoted)
                return event
        self.spill = None
        if shape.spill and _may_go_on(fields[-1], shape.spill):
            self.spill = Spill(fields[0], fields[1], shape.spill - len(fields[-1]), shape.spill == FAILURE_TEXT)
        return event

    def _use_up_spill(self, text: str, start: int, end: int) -> None:
        """Count text without events against the room that a record's free text has left.

        A record in time order shows that the free text is over.
        """
        assert self.spill
        spill, self.spill = self.spill, None
        traceback = spill.is_failure and (spill.in_traceback or text.find("\nTraceback (most", start, end) >= 0)
        if end - start >= spill.room or (traceback and spill.quoted <= 0):
            return
        earliest = seconds(spill.stamp) - DISORDER_S
        if not any(seconds(found[1]) >= earliest for found in HEADER.finditer(text, start, end)):
            self.spill = spill._replace(room=spill.room - (end - start), in_traceback=traceback)


def _may_go_on(text: str, room: int) -> bool:
    """Check whether free text can continue on the next line: it is not full, and does not end as a whole one does."""
    return len(text) < room and not text.endswith("}") and " | provider=" not in text


def _last_stamp(text: str) -> str:
    end = len(text)
    while (end := text.rfind("\n2", 0, end)) >= 0:
        if found := HEADER.match(text, end):
            return found[1]
    return ""
