"""Shorten a diff for a screen, so that the edited words stay in sight.

A prompt is often one long line. Cut at a fixed width, its old and new versions would look the same.
"""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

from ..words import clip

SHOWN_LINES = 12
SHOWN_WIDTH = 200
SHOWN_EDITS = 4  # of one line
CONTEXT_WORDS = 4  # on each side of an edit
_WORD = re.compile(r"\w{1,20}\s?|\W\s?")  # the limit is for languages that are written without spaces


def shorten_diff(lines: Sequence[str]) -> list[str]:
    """Return the first lines of a diff, with each long one cut down to its edits. A line starts with `-` or `+`."""
    shown = []
    for line in _first_lines(lines):
        if len(line) <= SHOWN_WIDTH:
            shown.append(line)
            continue
        other = _other_version(line, lines)
        if other is None:
            shown.append(clip(line, SHOWN_WIDTH))
        else:
            shown.append(line[0] + _edited_words(line[1:], other[1:]))
    return shown


def _first_lines(lines: Sequence[str]) -> list[str]:
    """Pick the lines that fit, leaving room for added ones however many were removed before them."""
    added = sum(line.startswith("+") for line in lines)
    room = {
        "-": max(SHOWN_LINES // 2, SHOWN_LINES - added),
        "+": max(SHOWN_LINES // 2, SHOWN_LINES - len(lines) + added),
    }
    picked = []
    for line in lines:
        if room[line[0]] > 0:
            room[line[0]] -= 1
            picked.append(line)
    return picked


def _other_version(line: str, lines: Sequence[str]) -> str | None:
    """Find the line of the opposite sign that is most like this one. Return None if none has half of its words."""
    words = set(_WORD.findall(line[1:]))
    best, best_likeness = None, 0.0
    for other in lines:
        if other[0] == line[0]:
            continue
        other_words = set(_WORD.findall(other[1:]))
        shared = len(words & other_words)
        likeness = shared / len(words | other_words)
        if 2 * shared >= min(len(words), len(other_words)) and likeness > best_likeness:
            best, best_likeness = other, likeness
    return best


def _edited_words(text: str, other: str) -> str:
    """Return the places where a text differs from its other version, with a few words around each."""
    words = _WORD.findall(text)
    places = list(SequenceMatcher(None, words, _WORD.findall(other)).get_grouped_opcodes(CONTEXT_WORDS))
    if not places:  # the line was only moved
        return clip(text, SHOWN_WIDTH)
    parts = []
    end = 0
    for place in places[:SHOWN_EDITS]:
        start = place[0][1]
        if start > end:
            parts.append("…")
        end = place[-1][2]
        parts.append(clip("".join(words[start:end]).rstrip(), SHOWN_WIDTH))
    if end < len(words):
        parts.append("…")
    return " ".join(parts)
