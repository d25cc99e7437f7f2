"""Read the YAML or JSON that people write into nodes that know their file, line and key.

Scalars stay text until the reader asks for a type, so `name: 007` and `mode: " Enforce"` mean what was meant.
"""

from __future__ import annotations

import difflib
import math
import os
import re
from collections.abc import Collection, Iterator
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from .errors import BadFile
from .text import to_text

MAX_BYTES = 1_000_000
MAX_DEPTH = 32
MAX_NODES = 50_000  # counted with aliases expanded

_NUMBER = re.compile(r"[-+]?(\d[\d_]*\.?\d*|\.\d+)([eE][-+]?\d{1,3})?", re.ASCII)
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def suggest(word: str, choices: Collection[str]) -> str:
    """Word the end of an error message: suggest the nearest choice, or list all of them."""
    near = difflib.get_close_matches(word.lower(), list(choices), n=1)
    return f"did you mean {near[0]!r}?" if near else f"choose from {', '.join(choices)}"


def _spelling(word: str) -> str:
    return re.sub(r"[\s_-]+", "_", word.strip().lower())


class Node:
    """One value of a file. Each typed accessor returns it or raises BadFile."""

    def __init__(self, file: str, line: int, key: str, value: str | list[Node] | dict[str, Node], plain: bool) -> None:
        self.file, self.line, self.key, self.value = file, line, key, value
        self.plain = plain  # an unquoted scalar
        self.size = 1  # the values in it, with aliases expanded
        self.height = 0  # the levels below it

    def error(self, problem: str) -> BadFile:
        """Make an error that points at this value, for the caller to raise."""
        return BadFile(self.file, self.line, self.key, problem)

    @property
    def is_null(self) -> bool:
        """Say whether the value was left empty, or written as null."""
        return self.plain and self.value in ("", "~", "null", "Null", "NULL")

    def _expected(self, what: str) -> BadFile:
        if isinstance(self.value, list):
            found = "a list"
        elif isinstance(self.value, dict):
            found = "a mapping"
        elif self.is_null:
            found = "nothing"
        else:
            found = repr(self.value[:60])
        return self.error(f"expected {what}, found {found}")

    def mapping(self) -> dict[str, Node]:
        """Return a mapping whose keys the user chooses. A null value gives an empty mapping."""
        if self.is_null:
            return {}
        if not isinstance(self.value, dict):
            raise self._expected("`key: value` pairs")
        return self.value

    def fields(self, allowed: Collection[str], required: Collection[str] = ()) -> dict[str, Node]:
        """Return a mapping that may have only the known keys. They match in any letter case, and with `-` for `_`."""
        found: dict[str, Node] = {}
        for written, node in self.mapping().items():
            name = _spelling(written)
            if name not in allowed:
                raise node.error(f"unknown key; {suggest(name, allowed)}")
            if name in found:
                raise node.error(f"duplicate key, also on line {found[name].line}")
            found[name] = node
        for name in required:
            if name not in found:
                raise self.error(f"the key {name!r} is missing")
        return found

    def sequence(self) -> list[Node]:
        """Return a list. A null value gives an empty list, and a single value gives a list of one."""
        if isinstance(self.value, dict):
            raise self._expected("a list")
        if isinstance(self.value, list):
            return self.value
        return [] if self.is_null else [self]

    def text(self) -> str:
        """Return a single value as text, exactly as it was written."""
        if not isinstance(self.value, str) or self.is_null:
            raise self._expected("text")
        return self.value

    def choice(self, choices: Collection[str]) -> str:
        """Return which of the given words the value is, in any letter case."""
        word = _spelling(self.text())
        for choice in choices:
            if _spelling(choice) == word:
                return choice
        raise self.error(f"unknown value {self.value!r}; {suggest(word, choices)}")

    def boolean(self) -> bool:
        """Return the value as true or false, which may also be spelt yes, no, on or off."""
        if not isinstance(self.value, str) or _spelling(self.value) not in _BOOLEANS:
            raise self._expected("true or false")
        return _BOOLEANS[_spelling(self.value)]

    def number(self, low: float = 0, high: float = math.inf) -> float:
        """Return the value as a finite number, which must be within the bounds."""
        if not isinstance(self.value, str) or not _NUMBER.fullmatch(self.value.strip()):
            raise self._expected("a plain number such as 2700 or 0.9")
        value = float(self.value.replace("_", ""))
        if abs(value) >= 2**53:
            raise self.error("this number is too large")
        if not low <= value <= high:
            bounds = f"at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
            raise self.error(f"{self.value.strip()[:60]} is out of range: it must be {bounds}")
        return value

    def integer(self, low: float = 0, high: float = math.inf) -> int:
        """Return the value as a whole number, which must be within the bounds."""
        value = self.number(low, high)
        if not value.is_integer():
            raise self._expected("a whole number")
        return int(value)

    def pattern(self) -> re.Pattern[str]:
        """Return the value as a compiled regular expression."""
        try:
            return re.compile(self.text())
        except (re.error, OverflowError, RecursionError) as error:
            raise self.error(f"not a regular expression: {error}") from None

    def data(self) -> Any:
        """Return the value as plain Python lists, dicts and scalars, typed as JSON would type them."""
        if isinstance(self.value, dict):
            return {key: node.data() for key, node in self.value.items()}
        if isinstance(self.value, list):
            return [node.data() for node in self.value]
        if self.is_null:
            return None
        if self.plain and self.value.lower() in ("true", "false"):
            return self.boolean()
        if self.plain and re.fullmatch(r"-?(0|[1-9]\d{0,17})", self.value, re.ASCII):
            return int(self.value)
        if self.plain and re.fullmatch(r"-?\d{1,18}\.\d+([eE][-+]?\d\d?)?", self.value, re.ASCII):
            return float(self.value)
        return self.value


class _Builder:
    """Turns parser events into nodes. Unlike ruamel's own composer, it stops at the limits before any cost grows."""

    def __init__(self, file: str, stream: Iterator[Any], last_key_wins: bool) -> None:
        self.file, self.stream, self.last_key_wins = file, stream, last_key_wins
        self.anchors: dict[str, Node] = {}
        self.count = 0

    def node(self, event: Any, key: str, depth: int, line: int | None = None) -> Node:
        node = Node(self.file, line or event.start_mark.line + 1, key, "", False)
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self.anchors:
                raise node.error(f"*{event.anchor} names no anchor; put text that starts with * in quotes")
            shared = self.anchors[event.anchor]
            node.value, node.plain, node.size, node.height = shared.value, shared.plain, shared.size, shared.height
        self.count += node.size
        if self.count > MAX_NODES:
            raise node.error(f"more than {MAX_NODES} values, counting aliases as expanded")
        if depth + node.height > MAX_DEPTH:
            raise BadFile(self.file, node.line, "", f"nested more than {MAX_DEPTH} levels deep")
        if isinstance(event, events.AliasEvent):
            return node
        if event.tag is not None and not str(event.tag).startswith("tag:yaml.org,2002:"):
            raise node.error(f"{event.tag} is read as a YAML tag; put text that starts with ! in quotes")
        children: Collection[Node] = ()
        if isinstance(event, events.ScalarEvent):
            # JSON spells some characters as two surrogates.
            node.value = event.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            node.plain = not event.style and event.tag is None
            node.size += len(node.value) // 1000  # a long text that is aliased many times is a bomb too
        elif isinstance(event, events.SequenceStartEvent):
            node.value = children = self._list(key, depth)
        else:
            node.value = self._map(key, depth)
            children = node.value.values()
        node.size += sum(child.size for child in children)
        node.height = max((child.height + 1 for child in children), default=0)
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def _list(self, key: str, depth: int) -> list[Node]:
        items: list[Node] = []
        for event in self.stream:
            if isinstance(event, events.SequenceEndEvent):
                break
            items.append(self.node(event, f"{key}[{len(items)}]", depth + 1))
        return items

    def _map(self, key: str, depth: int) -> dict[str, Node]:
        own: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        for event in self.stream:
            if isinstance(event, events.MappingEndEvent):
                break
            label = self.node(event, key, depth + 1)
            if not isinstance(label.value, str):
                raise label.error("a key must be text")
            name = label.value.strip()
            value = self.node(next(self.stream), f"{key}.{name}" if key else name, depth + 1, label.line)
            if name == "<<":
                sources = value.value if isinstance(value.value, list) else [value]
                for source in sources:
                    merged = source.mapping() | merged
            elif name in own and not self.last_key_wins:
                raise value.error(f"duplicate key, also on line {own[name].line}")
            else:
                own[name] = value
        return merged | own


def decode(data: bytes, file: str) -> str:
    """Decode a small file from UTF-8, UTF-16 or UTF-32, with any line ends.

    A byte that fits none is refused, not replaced: a path or a pattern with a replaced letter would match nothing.
    """
    if len(data) > MAX_BYTES:
        raise BadFile(file, None, "", f"larger than the limit of {MAX_BYTES} bytes")
    try:
        return to_text(data, errors="strict")
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise BadFile(file, line, "", "not UTF-8 text; save it as UTF-8") from None


def _syntax_error(error: YAMLError, text: str, file: str) -> BadFile:
    if not isinstance(error, MarkedYAMLError) or error.problem_mark is None:
        line = text.count("\n", 0, getattr(error, "position", 0)) + 1
        return BadFile(file, line, "", f"not valid YAML: {str(error).splitlines()[0]}")
    number = error.problem_mark.line
    written = [*text.split("\n"), ""][number]
    problem = f"not valid YAML: {error.problem}"
    no_break_space = re.search(r"(?m)(^ *-?|:)\xa0", text)
    if "\t" in written:
        problem = "YAML does not allow a tab here; use spaces"
    elif no_break_space:
        number = text.count("\n", 0, no_break_space.start())
        problem = "a no-break space stands where YAML needs a plain one"
    elif written.startswith("```"):
        problem = "this is a Markdown fence; delete the ``` lines"
    elif "unknown escape" in problem:
        problem += "; put text with a backslash in single quotes"
    return BadFile(file, number + 1, "", problem)


def parse(data: bytes, file: str, *, last_key_wins: bool = False) -> Node:
    """Parse the one document in `data`. `file` is its name in error messages. An empty file gives a null node."""
    text = decode(data, file)
    if text.lstrip().startswith("{"):
        text = text.replace("\t", " ")  # JSON may be indented with tabs, and holds no other raw ones
    root = Node(file, 1, "", "", True)
    try:
        stream = iter(YAML(typ="safe", pure=True).parse(text))
        for event in stream:
            if not isinstance(event, events.DocumentStartEvent):
                continue
            node = _Builder(file, stream, last_key_wins).node(next(stream), "", 0)
            if root.is_null:
                root = node
            elif not node.is_null:
                raise node.error("a second YAML document starts here; the file must hold one")
    except YAMLError as error:
        raise _syntax_error(error, text, file) from None
    except (AssertionError, ValueError, OverflowError) as error:  # ruamel on a bad %YAML directive or escape
        raise BadFile(file, None, "", f"not valid YAML: {error}") from None
    return root


def read(path: str | os.PathLike[str]) -> bytes:
    """Read a file's bytes, but only one more than `parse` accepts, so that a huge file is refused quickly."""
    try:
        with open(path, "rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise BadFile(os.fspath(path), None, "", error.strerror or str(error)) from None


def load(path: str | os.PathLike[str]) -> Node:
    """Read and parse a file."""
    return parse(read(path), os.fspath(path))
