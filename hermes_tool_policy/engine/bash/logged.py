"""Turn a line's effects into the log's `shell` value, without secrets, and read them back for `replay`."""

from __future__ import annotations

import re

from ..redact import GAP, announces_secret, looks_random
from .effects import Effects, Invocation
from .forms import is_reading_form
from .options import program_name
from .syntax import Computed, Hidden, Word

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MAX_COMMANDS = 100
MAX_WORDS = 60
_OPERANDS_SHOWN = 3
_ONE, _MANY = "$", "$@"  # these end a computed word
_PRINTS = ("echo", "printf", "yes")
_EDITS = ("sed", "perl", "awk")  # their first operand holds text for a file
_PROGRAM = re.compile(r"[\w./~+:\[-]{1,100}")
_OPERAND = re.compile(r"[a-z~./][a-z_./-]{0,60}|[a-z]{1,2}[0-9]|[0-9]{1,3}")
_OPTION = re.compile(r"--[a-z-]{0,30}(?:=|\Z)|-[A-Za-z0-9]{0,3}\Z|-[a-z]{1,10}\Z|-[A-Za-z-]?")


def dump(effects: Effects) -> dict[str, object]:
    """Build the log's `shell` value from a line's effects. A key that would be empty is left out."""
    runs = effects.runs[:MAX_COMMANDS]
    writes = effects.writes
    is_cut = max(len(effects.runs), len(writes.paths), len(writes.aliases)) > MAX_COMMANDS
    commands, wrapped, reading = [], [], []
    for index, run in enumerate(runs):
        commands.append(_shown(run.words[:MAX_WORDS]))
        if run.wrapper:
            wrapped.append([index, runs.index(run.wrapper), run.offset])
        if GAP in commands[-1] and is_reading_form(run.words):
            reading.append(index)
        if len(run.words) > MAX_WORDS:
            is_cut = True
    shell: dict[str, object] = {"commands": commands}
    if wrapped:
        shell["wrapped"] = wrapped
    if reading:
        shell["reading"] = reading
    if writes.paths:
        shell["writes"] = writes.paths[:MAX_COMMANDS]
    if writes.aliases:
        shell["write_aliases"] = writes.aliases[:MAX_COMMANDS]
    if writes.unresolved:
        shell["unresolved_writes"] = True
    if effects.doubts:
        shell["doubt"] = effects.doubts[0][0]
    if effects.unreadable:
        shell["unreadable"] = effects.unreadable
    if is_cut:
        shell["partial"] = True
    return shell


def _shown(words: list[Word]) -> str:
    """Write a command for the log: its program, option names and first plain operands, with GAP for the rest."""
    first = words[0]
    if isinstance(first, Computed):
        return _MANY
    if not _PROGRAM.fullmatch(first) or looks_random(first):
        return GAP
    program = program_name(first)
    shown = [first]
    operands = 0 if program in _EDITS else _OPERANDS_SHOWN
    before = ""
    for word in words[1:]:
        text = word if isinstance(word, str) else word.start
        option = _OPTION.match(text)
        kept = ""
        if program in _PRINTS or (before and announces_secret(before, program)):
            kept = "-" if option else ""
        elif option:
            kept = text[:2] if announces_secret(text[:2], program) else option[0]
        elif operands and _OPERAND.fullmatch(text) and not looks_random(text):
            kept = text
        elif text.startswith("+"):  # a format, such as that of `date`
            kept = "+"
        if operands and not option:
            operands -= 1
        if text in _PRINTS:  # as in `sudo echo`
            program = text
        elif before == "-exec":
            program = program_name(text)
        elif text in _EDITS:
            operands = 0
        if kept != text or word == "":
            kept += GAP
        if isinstance(word, Computed):
            kept += _MANY if word.many else _ONE
        shown.append(kept)
        before = text
    return " ".join(shown)


def load(shell: Any) -> Effects:
    """Rebuild a line's effects from its `shell` value, as far as that shows them. A damaged value raises."""
    effects = Effects()
    effects.runs = [Invocation([_word(word) for word in command.split(" ")]) for command in shell["commands"]]
    for index, wrapper, offset in shell.get("wrapped", ()):
        if 0 <= wrapper < index:
            effects.runs[index].wrapper, effects.runs[index].offset = effects.runs[wrapper], int(offset)
    for index in shell.get("reading", ()):
        effects.runs[index].was_reading = True
    effects.writes.paths = [str(path) for path in shell.get("writes", ())]
    effects.writes.aliases = [str(path) for path in shell.get("write_aliases", ())]
    if shell.get("unresolved_writes"):
        effects.writes.unresolved.append("<path>")
    if "doubt" in shell:
        effects.doubts.append((str(shell["doubt"]), GAP))
    effects.unreadable = str(shell.get("unreadable", ""))
    effects.is_partial = bool(shell.get("partial"))
    return effects


def _word(text: str) -> Word:
    if GAP in text:
        return Hidden(text, text.partition(GAP)[0], many=text.endswith(_MANY))
    if text.endswith((_ONE, _MANY)):
        return Computed(text, text.partition("$")[0], many=text.endswith(_MANY))
    return text
