"""Find the events in blocks of log text, with one pattern made of all the shapes."""

import re
from typing import Any, NamedTuple

from .clock import seconds
from .shapes import FAILURE_TEXT, SHAPES, STAMP, WITH_HEAD, Shape

# An event's name, then its fields: the stamp ("" if there is none), the session tag or None, and the shape's groups.
Event = tuple[str, tuple[Any, ...]]

DISORDER_S = 5  # how far lines of several threads and processes are out of order
DAY_S = 86_400
HEADER = re.compile(rf"\n({STAMP}) [A-Z]+ ")
_SUBAGENT = r"(?:\[subagent-\d+\] ?|)"
_GROUP_OPENERS = re.compile(r"\\.|\[.*?\]|\(\??")  # cheaper at start-up than compiling each shape to count them


# By the group that closes a shape: its event, the groups of its fields, and the shape itself if it holds free text.
_Rows = dict[int | None, tuple[str, tuple[int, ...], Shape | None]]


def _compile() -> tuple[re.Pattern[str], _Rows]:
    rows: _Rows = {}
    branches, group = [], 3
    for shape in SHAPES:
        event, head, rest, _, spill = shape
        count = _GROUP_OPENERS.findall(rest).count("(")
        fields = (1, 2, *range(group + 1, group + count + 1), *([3] if event == "start" else []))
        branches.append(f"{re.escape(head)}{rest}()")
        group += count + 1
        rows[group] = (event, fields, shape if spill or event in WITH_HEAD else None)
    # Most lines are of no interest. The look-ahead turns them down before anything is captured.
    heads = "|".join(dict.fromkeys(re.escape(shape.head[:10]) for shape in SHAPES))
    wanted = rf"(?=(?s:.{{29}})[^:]{{0,300}}+:(?: (?:{heads}|\[sub)|[^ ]))"
    header = rf"({STAMP}|(?=-))-*+ [A-Z]++ (?:\[([^\]\n]++|.{{1,200}}?)\] |)([\w.-]++): "
    return re.compile(rf"\n{wanted}{header}{_SUBAGENT}(?:{'|'.join(branches)})", re.ASCII | re.MULTILINE), rows


_EVENT, _ROWS = _compile()


def remark(text: str) -> Event:
    """The event for something that the reader had to leave out."""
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
    """Turns the blocks of one file into events. One that may be part of another record's text comes as `quoted`."""

    def __init__(self, spill: Spill | None = None) -> None:
        self.spill = spill
        self.last_stamp = ""
        self._charged = 0  # up to here the block is charged to the spill

    def scan(self, block: str) -> list[Event]:
        """The events in a block of whole lines."""
        text = "\n" + block
        events: list[Event] = []
        self._charged = 0
        for found in _EVENT.finditer(text):
            event, groups, with_text = _ROWS[found.lastindex]
            if with_text or self.spill:
                events.append(self._near_text(found, found.group(*groups), with_text or Shape(event, "", "", "")))
            else:
                events.append((event, found.group(*groups)))
        if self.spill:
            self._pass_over(text, self._charged, len(text) - 1)
        self.last_stamp = _last_stamp(text) or self.last_stamp
        return events

    def reached(self) -> Event:
        """The event for the end of what there is to read: how late it was in the log by then."""
        return "reached", ("", self.last_stamp)

    def _near_text(self, found: re.Match[str], fields: tuple[Any, ...], shape: Shape) -> Event:
        """An event that has free text, or follows some."""
        if shape.event in WITH_HEAD:
            fields = (*fields[:2], shape.head + fields[2])
        event: Event = shape.event, fields
        if self.spill:
            self._pass_over(found.string, self._charged, found.start())
        self._charged, length = found.end(), len(found[0])
        if (spill := self.spill) and length <= spill.room:
            event = "quoted", (spill.stamp, spill.tag, spill.is_failure, *event)
            if not -DISORDER_S <= seconds(fields[0]) - seconds(spill.stamp) <= DAY_S:
                quoted = spill.quoted + (-1 if spill.in_traceback else 1)
                self.spill = spill._replace(room=spill.room - length, quoted=quoted)
                return event
        self.spill = None
        if shape.spill and _may_go_on(fields[-1], shape.spill):
            self.spill = Spill(fields[0], fields[1], shape.spill - len(fields[-1]), shape.spill == FAILURE_TEXT)
        return event

    def _pass_over(self, text: str, start: int, end: int) -> None:
        """Charge text without events to the spill. A record in time order shows that the spill is over."""
        assert self.spill
        spill, self.spill = self.spill, None
        traceback = spill.is_failure and (spill.in_traceback or text.find("\nTraceback (most", start, end) >= 0)
        if end - start >= spill.room or (traceback and spill.quoted <= 0):
            return
        earliest = seconds(spill.stamp) - DISORDER_S
        if not any(seconds(found[1]) >= earliest for found in HEADER.finditer(text, start, end)):
            self.spill = spill._replace(room=spill.room - (end - start), in_traceback=traceback)


def _may_go_on(text: str, room: int) -> bool:
    """False for text that is full, or that ends as only a whole one does."""
    return len(text) < room and not text.endswith("}") and " | provider=" not in text


def _last_stamp(text: str) -> str:
    end = len(text)
    while (end := text.rfind("\n2", 0, end)) >= 0:
        if found := HEADER.match(text, end):
            return found[1]
    return ""
