"""Add and remove list items in someone else's YAML, leaving every other byte as it is."""

import copy
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from ruamel.yaml import YAML, events

from ..common.errors import BadFile
from ..common.hermes_config import parse_hermes_config

Item = str | dict[str, Any]


@dataclass
class _Span:
    """Where a value stands in the text. In a mapping, `head` is where its key starts and `label` the key's end."""

    start: int
    end: int
    head: int
    flow: bool = False
    label: int = 0
    children: list["_Span"] = field(default_factory=list)
    keys: dict[str, int] = field(default_factory=dict)  # each key's index in `children`; of two equal keys, the last


def _span(event: Any, stream: Iterator[Any]) -> _Span:
    """Build the span of the YAML value that starts at `event`, and consume its events from the parser's stream."""
    span = _Span(event.start_mark.index, event.end_mark.index, event.start_mark.index)
    if not isinstance(event, events.CollectionStartEvent):
        return span
    span.flow = bool(event.flow_style)
    for inner in stream:
        if isinstance(inner, events.CollectionEndEvent):
            break
        child = _span(inner, stream)
        if isinstance(event, events.MappingStartEvent):
            key, child = child, _span(next(stream), stream)
            child.head, child.label = key.start, key.end
            if child.start == child.end:  # the parser places a missing value at whatever comes next
                child.start = child.end = key.end + 1
            span.keys[str(getattr(inner, "value", ""))] = len(span.children)
        span.children.append(child)
    span.end = inner.end_mark.index if span.flow else span.children[-1].end
    return span


class ConfigText:
    """The text of a config file. Each edit is checked by reading the result back."""

    def __init__(self, source: bytes, file: str, emptied: dict[str, str]) -> None:
        self.file = file
        self.emptied = emptied  # dotted key -> how its empty value was spelt before we put something in
        self.data = self._read(source)
        try:
            text = source.decode()
        except UnicodeDecodeError:
            raise BadFile(file, None, "", "not UTF-8 text; save it as UTF-8") from None
        self._bom = "\ufeff" if text.startswith("\ufeff") else ""
        self._break = "\r" if "\r" in text and "\n" not in text else "\n"  # lone CRs are edited as line feeds
        self._text = text.removeprefix(self._bom).replace(self._break, "\n")
        self._newline = "\r\n" if "\r\n" in text else "\n"

    def __bytes__(self) -> bytes:
        return (self._bom + self._text.replace("\n", self._break)).encode()

    def _read(self, source: bytes) -> dict[str, Any]:
        return parse_hermes_config(source, self.file)

    def items(self, section: str, key: str) -> list[Any]:
        """Return the list at `section.key`, or an empty one if there is none."""
        inner = self.data.get(section)
        found = inner.get(key) if isinstance(inner, dict) else None
        return list(found) if isinstance(found, list) else []

    def _trail(self, path: Sequence[str]) -> list[_Span]:
        """Return the spans of the root and of each value along a path of keys, as far as those exist."""
        stream = iter(YAML(typ="safe", pure=True).parse(self._text))
        event = next((event for event in stream if isinstance(event, events.MappingStartEvent)), None)
        trail = [_span(event, stream)] if event else []
        for key in path:
            if not trail or key not in trail[-1].keys:
                break
            trail.append(trail[-1].children[trail[-1].keys[key]])
        return trail

    def add(self, section: str, key: str, item: Item) -> None:
        """Append an item to the list at `section.key`, creating what is missing."""
        expected = copy.deepcopy(self.data)
        inner = expected[section] = expected.get(section) or {}
        if not isinstance(inner, dict) or not isinstance(inner.get(key) or [], list):
            raise BadFile(self.file, None, f"{section}.{key}", "Hermes expects a list here; correct it and try again")
        inner[key] = [*(inner.get(key) or []), item]
        path = (section, key)
        trail = self._trail(path)
        depth = max(len(trail) - 1, 0)
        value: Any = [item]
        for name in reversed(path[depth:]):
            value = {name: value}
        if depth and not trail[-1].children:
            self._fill(trail[-2], trail[-1], value, ".".join(path[:depth]))
        elif trail and trail[-1].flow:
            at, separator = trail[-1].end - 1, ""
            if trail[-1].children:
                at, separator = trail[-1].children[-1].end, ", "
            self._replace(at, at, separator + _json(value)[1:-1])
        elif depth:
            self._add_lines(trail[-1].end, value, self._indent(trail[-1].children[0].head))
        else:
            closing = re.search(r"^\.\.\.\s*\Z", self._text, re.MULTILINE)
            end = closing.start() if closing else len(self._text)
            self._add_lines(end, value, self._indent(trail[0].children[0].head) if trail else 0)
        self._verify(expected, f"add {_json(item)} to {section}.{key}")

    def _fill(self, parent: _Span, empty: _Span, value: Any, dotted: str) -> None:
        """Put a value in the place of `null`, `[]`, `{}` or nothing."""
        start = self._text.index(":", empty.label) + 1
        end = max(start, empty.end)
        self.emptied[dotted] = self._text[start:end]
        self._replace(start, end, " " + _json(value) if parent.flow else "")
        if not parent.flow:
            self._add_lines(start, value, self._indent(empty.head) + 2)

    def remove(self, section: str, key: str, item: Item) -> None:
        """Take an item out of the list at `section.key`, and with it what was created to hold it."""
        expected = copy.deepcopy(self.data)
        path = (section, key)
        trail, index = self._trail(path), self.items(section, key).index(item)
        what = f"remove {_json(item)} from {section}.{key}"
        if len(trail) < 3 or index >= len(trail[2].children):
            raise self._by_hand(what)
        holders: list[Any] = [expected, expected[section], expected[section][key]]
        for depth in (2, 1, 0):
            span = trail[depth]
            spelling = self.emptied.pop(".".join(path[:depth]), None) if len(span.children) == 1 else None
            if spelling is not None:
                holders[depth - 1][path[depth - 1]] = self._read(f"empty:{spelling}".encode())["empty"]
                self._empty(span, spelling)
                break
            if len(span.children) > 1 or depth == 0:
                del holders[depth][index if depth == 2 else path[depth]]
                self._drop(span, index if depth == 2 else span.keys[path[depth]])
                break
        self._verify(expected, what)

    def _empty(self, span: _Span, spelling: str) -> None:
        """Remove a value's only child, and put back the spelling that the empty value had before, such as `[]`."""
        start = self._text.index(":", span.label) + 1
        if not span.flow:
            self._drop(span, 0)
        self._replace(start, span.end if span.flow else start, spelling)

    def _drop(self, parent: _Span, index: int) -> None:
        """Remove one item or key from the text, with its comma or its line."""
        child = parent.children[index]
        line_break = self._text.rfind("\n", 0, child.head)
        if parent.flow and index:
            self._replace(parent.children[index - 1].end, child.end, "")
        elif parent.flow:
            self._replace(child.head, parent.children[1].head if parent.children[1:] else child.end, "")
        elif line_break < 0:
            self._replace(0, self._line_end(child.end) + len(self._newline), "")
        else:
            self._replace(self._before_cr(line_break), self._line_end(child.end), "")

    def _add_lines(self, after: int, value: Any, indent: int) -> None:
        lines = self._newline.join(" " * indent + line for line in _block(value))
        at = self._line_end(after)
        self._replace(at, at, self._newline + lines if after else lines + self._newline)

    def _line_end(self, after: int) -> int:
        """Find the end of the line that holds the character before `after`. The line break is not included."""
        end = self._text.find("\n", max(after - 1, 0)) if after else 0
        return len(self._text) if end < 0 else self._before_cr(end)

    def _before_cr(self, line_feed: int) -> int:
        return line_feed - 1 if self._text.endswith("\r", 0, line_feed) else line_feed

    def _indent(self, at: int) -> int:
        line = self._text[self._text.rfind("\n", 0, at) + 1 : at]
        return len(line) - len(line.lstrip(" "))

    def _replace(self, start: int, end: int, new: str) -> None:
        self._text = self._text[:start] + new + self._text[end:]

    def _verify(self, expected: dict[str, Any], what: str) -> None:
        """Read the edited text back, and raise BadFile unless it means exactly `expected`."""
        try:
            self.data = self._read(bytes(self))
        except BadFile:
            raise self._by_hand(what) from None
        if self.data != expected:
            raise self._by_hand(what)

    def _by_hand(self, what: str) -> BadFile:
        problem = f"cannot {what} without changing something else, as with a YAML alias; do that by hand and try again"
        return BadFile(self.file, None, "", problem)


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _block(value: Any) -> list[str]:
    if isinstance(value, list):
        return [("  " if number else "- ") + line for item in value for number, line in enumerate(_block(item))]
    if not isinstance(value, dict):
        return [value if re.fullmatch(r"[a-z]+-[a-z-]+", str(value)) else _json(value)]
    lines = []
    for key, inner in value.items():
        if isinstance(inner, dict | list):
            lines += [f"{key}:", *(f"  {line}" for line in _block(inner))]
        else:
            lines.append(f"{key}: {_json(inner)}")
    return lines
