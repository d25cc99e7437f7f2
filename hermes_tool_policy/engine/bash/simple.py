"""Read a simple command: its assignments, words, redirections and here-documents."""

from __future__ import annotations

import re

from .scanner import NAME, Scanner
from .syntax import OPENS_CONNECTION, Command, Computed, Notes, Word

DECLARATIONS = ("declare", "typeset", "local", "export", "readonly")
BLANKS = re.compile(r"(?:[ \t]+|\\\n)*(?:#[^\n]*)?")  # with continued lines and a comment
# Most words need no quoting, so a run of them is read at once. A word before `<` or `>` may be a descriptor.
_PLAIN_WORDS = re.compile(r"[\w@%+=:,./ -]*[\w@%+=:,./-](?![^ \t\n;&|)])")
_ASSIGNED = re.compile(r"([A-Za-z_][A-Za-z0-9_]*)(?=\+?=|\[)")
_REDIRECTION = re.compile(r"([0-9]{0,9})(<<<|<<-?|<>|[<>]&|>>|>\||[<>](?!\())|(&>>?)")
# These are compiled when used: most lines need none, and the shell hook loads this module anew for each call.
_DELIMITER = r"""(?:[\w.:+@%!-]|\\\w|'[\w .:+@%!-]*'|"[\w .:+@%!-]*")+(?![^ \t\n;&|)<>])(?![<>]\()"""
_LINE = r"([^\n]*)\n?"
_CONTINUED_LINE = r"(?s)((?:[^\\\n]+|\\.?)*)\n?"


class HereDocument:
    """A `<<` whose body starts after the next line break."""

    def __init__(self, command: Command, written: str, strips_tabs: bool) -> None:
        self.command, self.strips_tabs = command, strips_tabs
        self.delimiter = re.sub(r"['\"\\]", "", written)
        self.expands = self.delimiter == written


class SimpleParser(Scanner):
    """The part of the grammar below lists and compound commands."""

    def __init__(self, text: str, notes: Notes, depth: int) -> None:
        super().__init__(text, notes, depth)
        self.waiting: list[HereDocument] = []
        self.in_substitution = False

    def blanks(self) -> str:
        """Move past blanks and a comment, and return the next character; "" at the end."""
        char = self.text[self.at : self.at + 1]
        if char == " ":  # mostly there is just this one
            self.at += 1
            char = self.text[self.at : self.at + 1]
        if char in (" ", "\t", "\\", "#"):
            self.match(BLANKS)
            char = self.text[self.at : self.at + 1]
        return char

    def line_breaks(self) -> str:
        """Move past blanks, line breaks and the here-documents that start there, and return the next character."""
        char = self.blanks()
        while char == "\n":
            self.at += 1
            for document in self.waiting:
                self._here_document(document)
            self.waiting = []
            char = self.blanks()
        return char

    def needed_word(self) -> Word:
        """Read the word that must come next."""
        self.blanks()
        word = self.word()
        if word is None:
            raise self.error("a word is missing")
        return word

    def simple_command(self) -> Command:
        """Read up to the next operator."""
        begin = self.at
        command = self.command = Command(self.depth)
        words = command.words
        while True:
            char = self.blanks()
            if char in ("", "\n", ";", "|", "(", ")") or (char == "&" and not self.sees("&>")):
                break
            if char in ("'", '"', "$"):  # only an argument starts so
                words.append(self._argument(is_first=not words))
                continue
            if not words and self._assignment():
                continue
            if words and words[0] in DECLARATIONS:
                if self._assignment(declared=True):
                    continue
            else:
                plain = _PLAIN_WORDS.match(self.text, self.at)
                if plain and (words or not plain[0].startswith(DECLARATIONS)):
                    words += plain[0].split()
                    self.at = plain.end()
                    continue
            if not self.redirection():
                words.append(self._argument(is_first=not words))
        if self.at == begin:
            raise self.error("a command is missing")
        return command

    def _argument(self, *, is_first: bool) -> Word:
        """Read a word of a command. Refuse one that bash may take for something else once it has joined lines."""
        begin = self.at
        word = self.needed_word()
        written = self.text[begin : self.at]
        if ("\\\n" in written or written.startswith("{")) and self.sees(("<", ">")):
            raise self.error("an unknown kind of redirection")
        if is_first and "\\\n" in written:
            joined = written.replace("\\\n", "")
            if _ASSIGNED.match(joined) or joined in ("time", "coproc", "function", "!", "[[", "{"):
                raise self.error("a line break inside a name")
        return word

    def _assignment(self, *, declared: bool = False) -> bool:
        """Read `name=value`, `name[1]=value` or `name=(values)`, if one comes next."""
        found = self.match(_ASSIGNED)
        if not found:
            return False
        name = found[1]
        self.command.can_abort = True
        is_plain = self.sees("=")
        if self.take("["):
            self.notes.arrays.add(name)
            self.arithmetic("]")
        if not (self.take("=") or self.take("+=")):
            raise self.error("an unknown kind of assignment")
        if self.take("("):
            self.command.assigned.append((name, None))
            self.notes.arrays.add(name)
            self.notes.assignments += [(name, value) for value in self._array()]
            return True
        value = self.word() or ""
        self.notes.assignments.append((name, value))
        self.command.assigned.append((name, value if is_plain else None))
        if declared:
            self.notes.declared.add(name)
        return True

    def _array(self) -> list[Word]:
        if self.waiting:
            raise self.error("an array between << and its text")
        values: list[Word] = [""]
        while self.line_breaks() != ")":
            if self.take("["):
                self.arithmetic("]")
            values.append(self.needed_word())
        self.at += 1
        if self.word() is not None:
            raise self.error("text after an array")
        return values

    def redirection(self) -> bool:
        """Read a redirection into the present command, if one comes next."""
        found = self.match(_REDIRECTION)
        if not found:
            return False
        descriptor, operator = found[1], found[2] or found[3]
        if operator == "<<" and self.sees("\\\n"):
            raise self.error("a line break inside an operator")
        self.command.redirected = True
        if operator.startswith("<") or descriptor == "0":
            self.command.inputs.append(descriptor)
        if operator in ("<<", "<<-"):
            self.blanks()
            delimiter = self.match(re.compile(_DELIMITER))
            if not delimiter:
                raise self.error("a here-document's delimiter is not a plain word")
            self.waiting.append(HereDocument(self.command, delimiter[0], operator == "<<-"))
            return True
        if operator in ("<&", ">&") and self.blanks() == "-":  # it closes the descriptor, and is a word by itself
            self.at += 1
            self.notes.moves_descriptors = True
            return True
        target = self.needed_word()
        if operator == "<<<":
            self.command.stdin = target
        elif operator == "<":
            self._note_input(descriptor, target)
        elif operator in ("<&", ">&"):
            self._duplicate(operator, target)
        else:
            self.command.writes.append(target)
        return True

    def _note_input(self, descriptor: str, target: Word) -> None:
        if descriptor:
            self.notes.moves_descriptors = True
        start = target if isinstance(target, str) else target.start
        if start.startswith(("/dev/tcp/", "/dev/udp/")):
            self.notes.doubts.append((OPENS_CONNECTION, str(target)))

    def _duplicate(self, operator: str, target: Word) -> None:
        """Handle `>&WORD`. A number copies a descriptor. A file's name is written, and bash expands it twice."""
        if target in ("1", "2"):
            return
        if not isinstance(target, str) or not re.fullmatch(r"~?[\w./-]+", target):
            raise self.error(f"{operator} before a word that is not plain")
        self.notes.moves_descriptors = True
        if operator == ">&" and not re.fullmatch(r"[0-9]+", target):
            self.command.writes.append(target)

    def _here_document(self, document: HereDocument) -> None:
        """Read a body up to its delimiter or, as bash does, the end of the text."""
        lines = []
        pattern = re.compile(_CONTINUED_LINE if document.expands else _LINE)
        for found in pattern.finditer(self.text, self.at):
            if not found[0]:  # the end of the text
                break
            self.at = found.end()
            line = found[1].replace("\\\n", "")
            if document.strips_tabs:
                line = line.lstrip("\t")
            if line == document.delimiter:
                break
            if self.in_substitution and line.startswith(document.delimiter) and ")" in line:
                raise self.error("a here-document's delimiter is not alone on its line")
            lines.append(line + "\n")
        body = "".join(lines)
        document.command.stdin = body
        if document.expands:
            reader = type(self)(body, self.notes, self.depth)
            reader.command = document.command
            document.command.stdin = reader.here_text()

    def variable_name(self, word: Word) -> str:
        """Return a word that is a plain variable name, or raise Unreadable."""
        if isinstance(word, Computed) or not NAME.fullmatch(word):
            raise self.error("a variable's name is not plain")
        return word
