"""Read a command's arguments strictly, by a list of the options that are known to be harmless."""

from __future__ import annotations

from .options import is_many, may_be_option, start_of
from .syntax import Computed, Word

OPERAND = ""  # stands in the place of an option's name, for a word that is no option


class NotReading(Exception):
    """A command is not known to only read. `part` names the cause, and `word` is the argument that has it."""

    def __init__(self, word: Word, part: str = "") -> None:
        self.word = word
        self.part = part or str(word)
        if isinstance(word, Computed):
            self.part = f"{word}, whose value is not known (spell it out, or start a file's name with ./)"


class Usage:
    """The harmless options of a program, each list as one text. Any other is refused, and so is an abbreviation."""

    def __init__(self, flags: str = "", valued: str = "", optional: str = "", *, has_operands: bool = True) -> None:
        self.flags = flags  # options without a value
        self.valued = valued  # options whose value is the rest of their word, or else the next word
        self.optional = optional  # options that take a value only inside their own word
        self.has_operands = has_operands

    def read(self, arguments: list[Word]) -> list[tuple[str, Word]]:
        """Return each option with its value and each operand, in order. Raise NotReading for an unknown option."""
        found: list[tuple[str, Word]] = []
        words = iter(arguments)
        for word in words:
            if word == "--":
                found += [(OPERAND, operand) for operand in words]
            elif not may_be_option(word):
                found.append((OPERAND, word))
            else:
                for option, value in self._options_in(word):
                    if value is None:
                        value = single(next(words, ""))
                    found.append((option, value))
        for option, value in found:
            if option == OPERAND and not self.has_operands:
                raise NotReading(value)
        return found

    def _options_in(self, word: Word) -> list[tuple[str, Word | None]]:
        """Split a word such as `-ne` or `--lines=5` into options and values. None means the next word."""
        flags, valued, optional = self.flags.split(), self.valued.split(), self.optional.split()
        name, equals, value = start_of(single(word)).partition("=")
        if name.startswith("--") and equals and name in valued + optional:
            if isinstance(word, Computed):
                return [(name, word)]
            return [(name, value)]
        if isinstance(word, Computed):
            raise NotReading(word)
        if word in valued:
            return [(word, None)]
        if word in flags + optional or word[1:].isdigit():
            return [(word, "")]
        options: list[tuple[str, Word | None]] = []
        for end, letter in enumerate(word[1:], 2):
            option, rest = f"-{letter}", word[end:]
            if option in valued:
                return [*options, (option, rest or None)]
            if option in optional:
                return [*options, (option, rest)]
            if option not in flags:
                raise NotReading(word)
            options.append((option, ""))
        return options


def single(word: Word) -> Word:
    """Return a word that stays one word. Raise NotReading if bash may split it, since a piece could be an option."""
    if is_many(word):
        raise NotReading(word)
    return word


def spelt_out(word: Word) -> str:
    """Return the text of a word. Raise NotReading if it is known only when the line runs."""
    if isinstance(word, Computed):
        raise NotReading(word)
    return word
