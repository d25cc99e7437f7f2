"""Match commands against the entries of an `allow` list."""

from __future__ import annotations

from .arguments import NotReading
from .deny_list import MAYBE, NO, YES, DenyList, entry_words, may_equal
from .effects import Invocation
from .forms import form_of, is_reading_form
from .options import is_many, program_name, split, start_of
from .syntax import Hidden, Word

EVERY_FORM = "..."  # as an entry's last word: it also covers the forms that write
# Entries that only let this option stand before a git command, which must be allowed too. Each has its number of words.
GIT_PREFIXES = {"-C": 2, "--no-pager": 1}
_MAX_GIT_PREFIXES = 4  # before one command
_MAX_LISTED = 600  # characters of the list that a deny shows
# Options with which a program that otherwise only reads writes a file, or starts another program.
WRITING_OPTIONS = (
    "git --output",
    "git --ext-diff",
    "git grep -O",
    "git grep --open-files-in-pager",
    "sort -o",
    "sort --output",
    "sort -T",
    "sort --temporary-directory",
    "sort --compress-program",
    "rg --pre",
    "rg --hostname-bin",
    "rg -z",
    "rg --search-zip",
    "date -s",
    "date --set",
    "tree -o",
    "tree -R",
    "file -C",
    "file --compile",
    "file -z",
    "file -Z",
    "file --uncompress-noreport",  # and so --uncompress, which reads as this one cut short
    "base64 -o",
    "base64 --output",
    "ss -K",
    "ss --kill",
    "ss -D",
    "ss --diag",
    "systemctl status -H",
    "systemctl status --host",
)


class Refusal:
    """Why an allow list does not cover a command. It is not certain if that rests on a word that the log hides."""

    def __init__(self, why: str, *, is_certain: bool = True) -> None:
        self.why, self.is_certain = why, is_certain


class AllowEntry:
    """One allowed command: the words that it starts with, and whether its writing forms are allowed too."""

    def __init__(self, words: list[str], *, every_form: bool = False) -> None:
        self.words, self.every_form = words, every_form

    @classmethod
    def parse(cls, text: str) -> AllowEntry:
        """Read an entry as the manifest has it, such as `git log` or `sed ...`."""
        words = entry_words(text)
        if len(words) > 1 and words[-1] == EVERY_FORM:
            return cls(words[:-1], every_form=True)
        return cls(words)

    def covers(self, other: AllowEntry) -> bool:
        """Say whether this entry allows every command that another does."""
        if other.words[: len(self.words)] != self.words or self.is_git_prefix():
            return False
        if self.every_form:
            return True
        if self.covers_only_reading():
            return other.covers_only_reading()
        return not other.every_form

    def is_git_prefix(self) -> bool:
        """Say whether this is `git -C` or its like, which allows no command by itself."""
        if self.every_form or len(self.words) != 2:
            return False
        return self.words[1] in GIT_PREFIXES and program_name(self.words[0]) == "git"

    def without_git_prefix(self) -> list[str]:
        """Return the words of an entry such as `git -C ~/blog log` without the option that leads them."""
        return [self.words[0], *self.words[1 + GIT_PREFIXES[self.words[1]] :]]

    def covers_only_reading(self) -> bool:
        """Say whether the entry is held to a reading form. `sed -n` is; `sed -i` and `sed ...` are not."""
        return not self.every_form and is_reading_form([*self.words])


class AllowList:
    """The entries of an `allow` list. A command fits if it starts with all the words of one, and only reads."""

    def __init__(self, entries: list[str], denied: list[str]) -> None:
        self._entries = [AllowEntry.parse(text) for text in entries]
        self._by_start: dict[tuple[Word, ...], list[AllowEntry]] = {}  # by their first two words, or their only one
        for entry in self._entries:
            self._by_start.setdefault(tuple(entry.words[:2]), []).append(entry)
        self._writing = DenyList([option for option in WRITING_OPTIONS if option not in denied])  # none is tried twice
        self._listed = ", ".join(entries or ["none"])
        if len(self._listed) > _MAX_LISTED:
            self._listed = self._listed[:_MAX_LISTED].rpartition(", ")[0] + " and more"

    def refusal(self, run: Invocation) -> Refusal | None:
        """Say why no entry covers a command, or return None if one does."""
        words = run.words
        entries = self._entries_for(words)
        if run.wrapper:
            entries += self._entries_of_wrappers(run)
        refusal = None
        for _ in range(_MAX_GIT_PREFIXES + 1):
            has_prefix = False
            for entry in entries:
                if entry.is_git_prefix():
                    has_prefix = True
                    continue
                refusal = self._writing_part(words, entry, was_reading=run.was_reading)
                if refusal is None:
                    return None
            if not has_prefix:
                break
            end = 1 + GIT_PREFIXES[str(words[1])]
            if any(map(is_many, words[:end])):
                break
            words = [words[0], *words[end:]]
            entries = self._entries_for(words)
        if refusal:
            return refusal
        might_fit = self._might_fit(words) or (run.wrapper is not None and self._might_fit(run.wrapper.words))
        return Refusal(f"is not one of the allowed commands ({self._listed})", is_certain=not might_fit)

    def _entries_for(self, words: list[Word]) -> list[AllowEntry]:
        """List the entries that a command starts with."""
        entries = self._by_start.get((words[0],), [])
        if len(words) > 1:
            entries = entries + self._by_start.get((words[0], words[1]), [])
        return [entry for entry in entries if words[: len(entry.words)] == entry.words]

    def _entries_of_wrappers(self, run: Invocation) -> list[AllowEntry]:
        """List the ends of entries that name a command together with its wrapper, as `sudo systemctl status` does."""
        entries = []
        offset = 0
        while run.wrapper:
            offset += run.offset
            run = run.wrapper
            for entry in self._entries_for(run.words):
                if len(entry.words) > offset:
                    entries.append(AllowEntry(entry.words[offset:], every_form=entry.every_form))
        return entries

    def _might_fit(self, words: list[Word]) -> bool:
        """Say whether a logged command could start with an entry, if its hidden words are the right ones."""
        if not any(isinstance(word, Hidden) for word in words):
            return False
        for entry in self._entries:
            pairs = zip(words, entry.words, strict=False)
            differing = [(word, text) for word, text in pairs if word != text]
            could_agree = all(isinstance(word, Hidden) and may_equal(word, text) for word, text in differing)
            if differing and could_agree and len(entry.words) <= len(words):
                return True
        return False

    def _writing_part(self, words: list[Word], entry: AllowEntry, *, was_reading: bool) -> Refusal | None:
        """Find what makes a command write or run something that its entry does not name."""
        if entry.every_form:
            return None
        form = form_of(words)
        if form and not was_reading:
            length, check = form
            try:
                check(words[length:])
            except NotReading as error:
                if entry.covers_only_reading():
                    return _only_for_reading(error.part, is_certain=not isinstance(error.word, Hidden))
        fit, part = _writing_operand(words)
        if fit == NO:
            fit, part = self._writing_option(words, entry)
        if fit == YES:
            return _only_for_reading(part)
        if fit == MAYBE and any(isinstance(word, Hidden) for word in words):
            return _only_for_reading(part, is_certain=False)
        return None

    def _writing_option(self, words: list[Word], entry: AllowEntry) -> tuple[int, str]:
        """Find one of WRITING_OPTIONS that the command has and its entry lacks. Return NO, MAYBE or YES, and it."""
        best = NO, ""
        program = program_name(words[0])
        if program not in self._writing.texts:
            return best
        given = split(program, words[1:])[0]
        own_words: list[Word] = [*entry.words[1:]]
        for option in self._writing.entries_for(program):
            fit = option.fit(words[1:], given)
            if fit > best[0] and option.fit(own_words, split(program, own_words)[0]) != YES:
                best = fit, option.options[0]
        return best


def _only_for_reading(part: str, *, is_certain: bool = True) -> Refusal:
    shown = "".join(char if char.isprintable() else " " for char in part[:200])
    return Refusal(f"is allowed only for reading, not with {shown}", is_certain=is_certain)


def _writing_operand(words: list[Word]) -> tuple[int, str]:
    """Find an operand with which `uniq` or `date` writes. Return NO, MAYBE or YES, and what it is."""
    program = program_name(words[0])
    if program not in ("uniq", "date"):
        return NO, ""
    operands = split(program, words[1:])[1]
    if program == "uniq":
        if len(operands) > 1 or any(map(is_many, operands)):
            return YES, "a second file, which uniq writes"
    elif any(start_of(word)[:1] not in ("", "+") for word in operands):
        return YES, "a time to set"
    elif any(not start_of(word) for word in operands):
        return MAYBE, "a time to set"
    return NO, ""
