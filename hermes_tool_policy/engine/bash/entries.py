"""Match commands against the entries of an `allow` or a `deny` list."""

from __future__ import annotations

import re
import shlex

from .effects import Run
from .options import VALUED, ends_cluster, is_many, may_be_option, may_take_value, program_name, split, start_of
from .syntax import Computed, Hidden, Word

NO, MAYBE, YES = 0, 1, 2  # whether a command fits an entry. A computed word makes it MAYBE

# Options with which a program that otherwise only reads writes a file, or starts another program.
WRITING_OPTIONS = (
    "git --output",
    "git --ext-diff",
    "git grep -O",
    "git grep --open-files-in-pager",
    "git branch --no-show-current",
    "sort -o",
    "sort --output",
    "sort -T",
    "sort --temporary-directory",
    "sort --compress-program",
    "rg --pre",
    "rg --hostname-bin",
    "date -s",
    "date --set",
    "tree -o",
    "tree -R",
    "file -C",
    "file --compile",
    "systemctl status -H",
    "systemctl status --host",
)
# Spellings of one option, by the program and operands of a deny entry.
_SAME_OPTIONS: dict[str, list[tuple[str, ...]]] = {
    "rm": [("-r", "-R", "--recursive"), ("-f", "--force")],
    "git push": [("-f", "--force"), ("-d", "--delete")],
    "git clean": [("-f", "--force")],
    "chmod": [("-R", "--recursive")],
    "chown": [("-R", "--recursive")],
}


class AllowList:
    """A command fits if it starts with all the words of an entry."""

    def __init__(self, entries: list[str]) -> None:
        self.by_program: dict[Word, list[list[str]]] = {}
        for entry in entries:
            words = shlex.split(entry)
            self.by_program.setdefault(words[0], []).append(words)

    def entry_for(self, words: list[Word]) -> list[str] | None:
        """The longest entry that a command starts with."""
        best = None
        for entry in self.by_program.get(words[0], ()):
            if words[: len(entry)] == entry and (best is None or len(entry) > len(best)):
                best = entry
        return best

    def spelt_out(self, run: Run) -> list[str] | None:
        """The words of this command in the entry of its wrapper, as with `sudo systemctl status`."""
        offset = 0
        while run.wrapper:
            offset += run.offset
            run = run.wrapper
            entry = self.entry_for(run.words)
            if entry and len(entry) > offset:
                return entry[offset:]
        return None

    def might_fit(self, words: list[Word]) -> bool:
        """Whether a logged command could start with an entry, if the words that are hidden are the right ones."""
        for entry in self.by_program.get(words[0], ()):
            pairs = zip(words, entry, strict=False)
            differing = [(word, text) for word, text in pairs if word != text]
            could_agree = all(isinstance(word, Hidden) and _equals(word, text) for word, text in differing)
            if differing and could_agree and len(entry) <= len(words):
                return True
        return False


class DenyEntry:
    """A program under any directory, its first operands past any options, and options that may stand anywhere."""

    def __init__(self, text: str) -> None:
        self.text = text
        program, *arguments = shlex.split(text)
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
        """NO, MAYBE or YES, for the arguments of its program. `options` are those of them that may be options."""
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
        """A word after an option may be that option's value, so it is tried both as an operand and not."""
        valued = VALUED.get(self.program, ())
        found = {0: YES}  # how many of the entry's operands may have been seen by now, and how surely
        best = NO
        before: Word = ""
        for word in arguments:
            if is_many(word) and (_equals(word, self.operands[max(found)]) or may_be_option(word) or before):
                best = max(best, MAYBE)
            if before in valued:
                before = ""
                continue
            is_option = start_of(word).startswith(("-", "+"))
            following = dict(found) if before or is_option or may_be_option(word) or is_many(word) else {}
            if isinstance(word, Computed) and not (before or is_option):
                following = dict.fromkeys(following, MAYBE)
            for count, fit in found.items():
                next_fit = min(fit, _equals(word, self.operands[count]))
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
            return _equals(word, option)
        if is_cut:
            return MAYBE if option.startswith(name) else NO
        is_abbreviation = name.startswith("--") and len(name) > 2 and option.startswith(name)
        return YES if name == option or is_abbreviation else NO


class DenyList:
    """The entries of a `deny` list, by program."""

    def __init__(self, entries: list[str]) -> None:
        self.by_program: dict[str, list[DenyEntry]] = {}
        for entry in map(DenyEntry, entries):
            self.by_program.setdefault(entry.program, []).append(entry)

    def closest(self, words: list[Word]) -> tuple[int, DenyEntry | None]:
        """How surely a command fits an entry, and the entry that it fits most surely."""
        best: tuple[int, DenyEntry | None] = NO, None
        program = program_name(words[0])
        if program not in self.by_program:
            return best
        arguments = words[1:]
        options = split(program, arguments)[0]
        for entry in self.by_program[program]:
            if entry.options and not options:
                continue
            fit = entry.fit(arguments, options)
            if fit > best[0]:
                best = fit, entry
        return best


def writing_part(words: list[Word], entry: list[str], writing: DenyList) -> tuple[int, str]:
    """How surely a reading program is told to write or run something, and by what. An entry's own words are fine.

    `writing` holds those of WRITING_OPTIONS that are to be looked for.
    """
    program = program_name(words[0])
    if program in ("uniq", "date"):
        operands = split(program, words[1:])[1]
        if program == "uniq" and (len(operands) > 1 or any(map(is_many, operands))):
            return YES, "a second file, which uniq writes"
        if program == "date" and any(start_of(word)[:1] not in ("", "+") for word in operands):
            return YES, "a time to set"
        if program == "date" and any(not start_of(word) for word in operands):
            return MAYBE, "a time to set"
    best = NO, ""
    if program not in writing.by_program:
        return best
    given = split(program, words[1:])[0]
    own_words: list[Word] = [*entry[1:]]
    for option in writing.by_program[program]:
        fit = option.fit(words[1:], given)
        if fit > best[0] and option.fit(own_words, split(program, own_words)[0]) != YES:
            best = fit, option.options[0]
    return best


def _equals(word: Word, text: str) -> int:
    if isinstance(word, Computed):
        return MAYBE if text.startswith(word.start) else NO
    return YES if word == text else NO
