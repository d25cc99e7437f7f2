"""Marks: the operator's own notes of when something was changed."""

from dataclasses import dataclass
from datetime import datetime

import orjson

from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.files import append_line
from hermes_tool_policy.common.homes import Home
from hermes_tool_policy.common.jsonl import objects

from .run import moment, name, texts
from .times import AmbiguousDate, iso, parse_time

FILE = "marks.jsonl"


@dataclass(frozen=True)
class Mark:
    """A moment and what changed then. A bare time has no text, and a change to all profiles no profile."""

    at: float
    text: str | None = None
    profile: str | None = None

    def to_json(self) -> dict[str, str | None]:
        """Return the mark as JSON output gives it."""
        return {"ts": iso(self.at), "text": self.text, "profile": self.profile}


def add_mark(home: Home, words: str, at: float) -> Mark:
    """Append a mark, for the chosen profile or else for all."""
    home.require()
    mark = Mark(at, " ".join(words.encode(errors="replace").decode().split()), home.profile)
    if not mark.text:
        raise Error("a mark needs a text that says what changed")
    exact = datetime.fromtimestamp(at).astimezone().isoformat(timespec="milliseconds")
    append_line(home.eval_dir / FILE, orjson.dumps({"schema": 1, **mark.to_json(), "ts": exact}))
    return mark


def read_marks(home: Home, notes: list[str]) -> list[Mark]:
    """Read the marks that concern the chosen profiles, oldest first. What was skipped is added to `notes`."""
    path = home.eval_dir / FILE
    marks = []
    for line in objects(path, notes):
        at = moment(line.get("ts"))
        words = " ".join(texts(line.get("text"))).split()
        profile = name(line.get("profile"))
        if at is None or not words:
            notes.append(f"{path}: skipped a mark that lacks an ISO 8601 `ts` or a `text`")
        elif profile is None or home.includes(profile):
            marks.append(Mark(at, " ".join(words), profile))
    return sorted(marks, key=lambda mark: mark.at)


def resolve(home: Home, typed: str, now: float, *, end: bool = False) -> Mark:
    """Find the moment that a user means: by a mark's text, `last`, a time, or a part of one mark's text."""
    marks = read_marks(home, [])
    words = " ".join(typed.casefold().split())
    for mark in reversed(marks):
        if str(mark.text).casefold() == words:
            return mark
    if words in ("last", "latest"):
        if not marks:
            raise Error('there are no marks yet: make one with `hermes-eval mark "what changed"`, or give a time')
        return marks[-1]
    try:
        return Mark(parse_time(typed, now, end=end))
    except AmbiguousDate:
        raise
    except Error as error:
        fitting = {mark.text: mark for mark in marks if words and words in str(mark.text).casefold()}
        if len(fitting) == 1:
            return fitting.popitem()[1]
        if fitting:
            raise Error(f"{typed!r} is part of several marks: {', '.join(map(repr, fitting))}") from None
        known = ", ".join(repr(mark.text) for mark in marks[-5:]) or "none"
        raise Error(f"{error}\nNor is it a mark. The latest marks: {known}") from None
