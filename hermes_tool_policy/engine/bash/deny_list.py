"""Match commands against the entries of a `deny` list."""

from __future__ import annotations

import re

from .options import VALUED, ends_cluster, is_many, may_be_option, may_take_value, program_name, split, start_of
from .syntax import Computed, Word

NO, MAYBE, YES = 0, 1, 2  # whether a command fits an entry. A computed word makes it MAYBE

# Spellings of one option, by the program and operands of a deny entry.
_SAME_OPTIONS: dict[str, list[tuple[str, ...]]] = {
    "rm": [("-r", "-R", "--recursive"), ("-f", "--force")],
    "git push": [("-f", "--force"), ("-d", "--delete")],
    "git clean": [("-f", "--force")],
    "chmod": [("-R", "--recursive")],
    "chown": [("-R", "--recursive")],
}


def entry_words(entry: str) -> list[str]:
    """Split an entry into its words. Most have no quotes, and the shell hook has no time to run `shlex` on all."""
    if "'" in entry:
        import shlex

        return shlex.split(entry)
    return entry.split()


class DenyEntry:
    """One denied command: a program in any directory, its first operands, and options that may stand anywhere."""

    def __init__(self, text: str) -> None:
        self.text = text
        program, *arguments = entry_words(text)
        self.program = program_name(program)
        self.operands = [word for word in arguments if not may_be_option(word)]
        self.options = []
        for word in filter(may_be_option, arguments):
            if re.fullmatch(r"-[A-Za-z]{2,3}", word):  # -rf is -r and -f; -exec is one option
                self.options += [f"-{letter}" for letter in word[1:]]
            else:
                self.options.append(word)
        same = _SAME_OPTIONS.get(" ".join([self.program, *self.operands]), [])
        self.spellings = {option: spellings for spellings in same for option in spellings}

    def fit(self, arguments: list[Word], options: list[Word]) -> int:
        """Return NO, MAYBE or YES for whether a command's arguments fit. `options` are the ones that may be options."""
        fit = YES
        for option in self.options:
            fit = min(fit, self._fit_option(option, options))
        if fit and self.operands:
            fit = min(fit, self._fit_operands(arguments))
        return fit

    def _fit_option(self, option: str, given: list[Word]) -> int:
        best = NO
        for spelling in self.spellings.get(option) or (option,):
            for word in given:
                fit = self._has_option(word, spelling)
                if fit > best:
                    best = fit
        return best

    def _fit_operands(self, arguments: list[Word]) -> int:
        """Match the entry's operands. A word after an option may be its value, so it is tried both ways."""
        valued = VALUED.get(self.program, ())
        found = {0: YES}  # how many of the entry's operands may have been seen by now, and how surely
        best = NO
        before: Word = ""
        for word in arguments:
            if is_many(word) and (may_equal(word, self.operands[max(found)]) or may_be_option(word) or before):
                best = max(best, MAYBE)
            if before in valued:
                before = ""
                continue
            is_option = start_of(word).startswith(("-", "+"))
            following = dict(found) if before or is_option or may_be_option(word) or is_many(word) else {}
            if isinstance(word, Computed) and not (before or is_option):
                following = dict.fromkeys(following, MAYBE)
            for count, fit in found.items():
                next_fit = min(fit, may_equal(word, self.operands[count]))
                if count + 1 == len(self.operands):
                    best = max(best, next_fit)
                elif next_fit:
                    following[count + 1] = max(next_fit, following.get(count + 1, NO))
            found = following
            if not found:
                break
            before = word if word != "--" and may_take_value(self.program, word) else ""
        return best

    def _has_option(self, word: Word, option: str) -> int:
        text = start_of(word)
        name, equals, _ = text.partition("=")
        is_cut = isinstance(word, Computed) and not equals  # more of its name may follow
        if len(option) == 2 and not text.startswith("--"):
            for letter in text[1:]:
                if letter == option[1]:
                    return YES
                if ends_cluster(self.program, letter):
                    return NO
            return MAYBE if is_cut else NO
        if "=" in option:
            return may_equal(word, option)
        if is_cut:
            return MAYBE if option.startswith(name) else NO
        is_abbreviation = name.startswith("--") and len(name) > 2 and option.startswith(name)
        return YES if name == option or is_abbreviation else NO


class DenyList:
    """The entries of a `deny` list, by program."""

    def __init__(self, entries: list[str]) -> None:
        self.texts: dict[str, list[str]] = {}
        for text in entries:
            self.texts.setdefault(program_name(entry_words(text)[0]), []).append(text)
        self._parsed: dict[str, list[DenyEntry]] = {}

    def entries_for(self, program: str) -> list[DenyEntry]:
        """List the entries of a program in `texts`. They are parsed at first use, as the shell hook needs few."""
        if program not in self._parsed:
            self._parsed[program] = [DenyEntry(text) for text in self.texts[program]]
        return self._parsed[program]

    def closest(self, words: list[Word]) -> tuple[int, DenyEntry | None]:
        """Find the entry that a command fits most surely. Return NO, MAYBE or YES, and that entry."""
        best: tuple[int, DenyEntry | None] = NO, None
        program = program_name(words[0])
        if program not in self.texts:
            return best
        arguments = words[1:]
        options = split(program, arguments)[0]
        for entry in self.entries_for(program):
            if entry.options and not options:
                continue
            fit = entry.fit(arguments, options)
            if fit > best[0]:
                best = fit, entry
        return best


def may_equal(word: Word, text: str) -> int:
    """Return NO, MAYBE or YES for whether a word has this text as its value."""
    if isinstance(word, Computed):
        return MAYBE if text.startswith(word.start) else NO
    return YES if word == text else NO
