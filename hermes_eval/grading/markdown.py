"""Separate the prose of an answer from its fenced code blocks."""

import re

_FENCE = re.compile(r"`{3,}")
_OPENING_FENCE = re.compile(r"[ \t]*`{3,}[^`]*")
_SOLE_BLOCK = re.compile(r"`{3,}[\w-]*\s(.*)", re.DOTALL)


def prose_of(text: str) -> str:
    """Return a text without its fenced code blocks."""
    return "\n".join(_FENCE.split(text)[::2])


def unfenced(text: str) -> str:
    """Return the content of a text that is one code block and nothing else. Return any other text as it is."""
    block = _SOLE_BLOCK.fullmatch(text)
    if block and text.endswith("```") and len(_FENCE.findall(text)) == 2:
        return block[1].rstrip("`").strip()
    return text


def ends_inside_block(text: str) -> bool:
    """Tell whether a text opens a code block and stops before closing it.

    Models close blocks loosely, at the end of a line of code or around another block, so every fence counts as one.
    """
    fences = list(_FENCE.finditer(text))
    if len(fences) % 2 == 0:
        return False
    last = fences[-1]
    line_start = text.rfind("\n", 0, last.start()) + 1
    opening_line = text[line_start:].partition("\n")[0]
    if not _OPENING_FENCE.fullmatch(opening_line) or not text[last.end() :].strip():
        return False
    # A fence that is only mentioned within a sentence upsets the count, so the fences that start lines must agree.
    return len(re.findall(r"(?m)^[ \t]*`{3,}[^`\n]*$", text)) % 2 == 1
