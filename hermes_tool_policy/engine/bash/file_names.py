"""Spell out a redirection's file where the line itself says what it is: `OUT=~/a; ls > "$OUT/$(date +%F).md"`."""

from __future__ import annotations

import re

from ..paths import MAX_PATH
from .syntax import HIDE_NO_PROGRAM, Block, Computed, Node, Notes, Word
from .variables import is_set_by_bash


class FileNames:
    """The variables that surely have a value at the present point of a line, and the names spelt out with them."""

    def __init__(self) -> None:
        self.values: dict[str, str] = {}
        self._used: set[str] = set()
        self._names: dict[Word, str] = {}

    def assign(self, node: Node) -> str | None:
        """Take in a command of the top level. If it starts with a lone `name=value` that is known, return the name."""
        if isinstance(node, Block) and node.kind == "and-or":
            node = node.parts[0]
        if isinstance(node, Block) or node.words or node.redirected or len(node.assigned) != 1:
            return None
        name, word = node.assigned[0]
        value = self._value(word) if isinstance(word, Computed) else word
        if value is None or is_set_by_bash(name):
            return None
        self.values[name] = value
        return name

    def add(self, target: Word) -> None:
        """Take in the file of a redirection."""
        if isinstance(target, Computed):
            name = self._value(target)
            if name:
                self._names[target] = name

    def _value(self, word: Computed) -> str | None:
        """Return a word's value, or None if it is not known. Outside quotes, bash must not split or glob it."""
        if word.template is None:
            return None
        text = word.template[0]
        for name, after in zip(word.template[1::2], word.template[2::2], strict=True):
            value = "~" if name == "HOME" else self.values.get(name)
            if value is None or len(text) > MAX_PATH:
                return None
            self._used.add(name)
            text += value + after
        if "~" in text[1:] or (text.startswith("~") and text[1:2] not in ("", "/")):
            return None
        if word.many and not re.fullmatch(r"[\w./~:=,+@%-]*", text):
            return None
        return text

    def certain(self, notes: Notes, programs: list[Word]) -> dict[Word, str]:
        """Return the file name of each spelt-out redirection, or nothing if the line may change a variable in one."""
        has_doubts = any(why not in HIDE_NO_PROGRAM for why, _ in notes.doubts)
        if not self._names or has_doubts or "source" in programs or "." in programs:
            return {}
        assigned = [name for name, _ in notes.assignments]
        for word in notes.evaluated:  # arithmetic can assign, too
            if isinstance(word, Computed):
                assigned += word.number_if or []
        times_set = sum(name in self._used for name in assigned)
        if "IFS" in assigned and any(isinstance(target, Computed) and target.many for target in self._names):
            return {}
        return self._names if times_set == len(self._used - {"HOME"}) else {}
