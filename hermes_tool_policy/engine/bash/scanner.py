"""Read the words of a line: quotes, backslashes and expansions. The parser builds on this."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod

from .syntax import MAX_DEPTH, Command, Computed, Notes, Unreadable, Word
from .words import Expansion, WordBuilder, ansi_c_text, literal_word

NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_UNQUOTED_TEXT = re.compile(r"[^ \t\n;&|()<>'\"\\$`]+")
# A whole word with nothing to expand: plain text, then at most one quoted text. It is empty where no word starts.
_LITERAL_WORD = re.compile(r"""([\w@%+=:,./-]*)(?:'([^']*)'|"([^"\\$`]*)")?(?![^ \t\n;&|()<>]|[<>]\()""")
_QUOTED_TEXT = re.compile(r'[^"\\$`]+')
_PARAMETER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*|[0-9@*#?$!-]")
_NUMBER_PARAMETERS = ("#", "?", "$", "!")
# These are compiled when used: most lines need none, and the shell hook loads this module anew for each call.
_BRACED_TEXT = r"(?:[^}'\"\\$`<>]|[<>](?![(\\]))+"
_ANSI_C = r"(?s)\$'((?:[^'\\]|\\.)*)'"
_BACKTICKS = r"(?s)`((?:[^`\\]|\\.)*)`"
_BRACED_PARAMETER = r"([#!]?)([A-Za-z_][A-Za-z0-9_]*|[0-9]+|[@*#?$!-])"
_BRACED_OPERATOR = r":?[-=+?]|[#%/^,]|@[QEUuLAa](?=})"
_ARITHMETIC_TEXT = r"[0-9][0-9A-Za-z#]*|[-+*/%<>=!~^&|?:,; \t\n]"


class Scanner(ABC):
    """A reader of words at a position in a text. It adds what a word would run or set to `command` and `notes`."""

    def __init__(self, text: str, notes: Notes, depth: int) -> None:
        self.text, self.notes, self.depth = text, notes, depth
        self.at = 0
        self.command = Command()

    @abstractmethod
    def substitution(self) -> Expansion:
        """Read the commands after `$(`, `<(` or `>(`, and the closing parenthesis."""

    @abstractmethod
    def backtick_commands(self, text: str) -> Expansion:
        """Read the commands that stood between backticks."""

    def sees(self, start: str | tuple[str, ...]) -> bool:
        """Say whether the text at the present position starts with this string, or with one of these."""
        return self.text.startswith(start, self.at)

    def take(self, start: str) -> bool:
        """Move past `start` if the text goes on with it."""
        if not self.text.startswith(start, self.at):
            return False
        self.at += len(start)
        return True

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Move past a pattern if the text goes on with it."""
        found = pattern.match(self.text, self.at)
        if found:
            self.at = found.end()
        return found

    def error(self, what: str) -> Unreadable:
        """Build an error that names the present position."""
        return Unreadable(f"{what} at character {self.at + 1}")

    def descend(self) -> None:
        """Count one more level of nesting. The caller takes it off again."""
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise Unreadable(f"it is nested more than {MAX_DEPTH} deep")

    def word(self) -> Word | None:
        """Read a word; None if none starts here."""
        literal = self.match(_LITERAL_WORD)
        if not literal:
            return self._word_in_pieces()
        if not literal[0]:
            return None
        return literal_word("".join(literal.groups("")))

    def _word_in_pieces(self) -> Word:
        begin, word = self.at, WordBuilder()
        while True:
            plain = self.match(_UNQUOTED_TEXT)
            if plain:
                word.add_unquoted(plain[0])
            char = self.text[self.at : self.at + 1]
            if char == "'":
                word.add_quoted(self._single_quoted())
            elif char == '"' or (char == "$" and self.sees('$"')):
                self.take("$")
                self._double_quoted(word)
            elif char == "\\":
                escaped = self.text[self.at + 1 : self.at + 2]
                self.at += 1 + len(escaped)
                if escaped != "\n":
                    word.add_quoted(escaped or "\\")
            elif char == "$" and self.sees("$'"):
                word.add(self._ansi_c_quoted(), quoted=True)
            elif char == "$":
                word.add(self._dollar(quoted=False), quoted=False)
            elif char == "`":
                word.add(self._backticks("$`\\"), quoted=False)
            elif char in ("<", ">") and self.take(char + "("):
                self.substitution()
                word.add_quoted("/dev/fd/63")  # the name that bash gives the pipe
            else:
                return word.finish(self.text[begin : self.at])

    def here_text(self) -> Word:
        """Read all the text as the body of a here-document whose delimiter has no quotes."""
        word = WordBuilder()
        while self.at < len(self.text):
            if self.take('"'):
                word.add_quoted('"')
            else:
                self._quoted_piece(word, "$`\\")
        return word.finish(self.text)

    def _single_quoted(self) -> str:
        end = self.text.find("'", self.at + 1)
        if end < 0:
            raise self.error("a quote is not closed")
        text = self.text[self.at + 1 : end]
        self.at = end + 1
        return text

    def _ansi_c_quoted(self) -> str | Expansion:
        found = self.match(re.compile(_ANSI_C))
        if not found:
            raise self.error("a quote is not closed")
        return ansi_c_text(found[1])

    def _double_quoted(self, word: WordBuilder) -> None:
        self.at += 1
        word.add_quoted("")
        while not self.take('"'):
            if self.at >= len(self.text):
                raise self.error("a quote is not closed")
            self._quoted_piece(word, '$`\\"')

    def _quoted_piece(self, word: WordBuilder, escapable: str) -> None:
        """Read some text, one escape or one expansion, in double quotes or a here-document."""
        plain = self.match(_QUOTED_TEXT)
        if plain:
            word.add_quoted(plain[0])
        elif self.sees("$"):
            word.add(self._dollar(quoted=True), quoted=True)
        elif self.sees("`"):
            word.add(self._backticks(escapable), quoted=True)
        elif not self.take("\\\n"):
            escaped = self.text[self.at + 1 : self.at + 2]
            self.at += 1 + len(escaped)
            word.add_quoted(escaped if escaped in escapable else "\\" + escaped)

    def _backticks(self, escapable: str) -> Expansion:
        found = self.match(re.compile(_BACKTICKS))
        if not found:
            raise self.error("a backtick is not closed")

        def unescaped(escape: re.Match[str]) -> str:
            if escape[1] == "\n":
                return ""
            return escape[1] if escape[1] in escapable else escape[0]

        return self.backtick_commands(re.sub(r"(?s)\\(.)", unescaped, found[1]))

    def _dollar(self, *, quoted: bool) -> str | Expansion:
        """Read what starts with `$`. It is the text "$" if no expansion follows."""
        self.at += 1
        parameter = self.match(_PARAMETER)
        if parameter:
            if self.sees("\\\n") and NAME.match(self.text, self.at + 2):
                raise self.error("a line break inside a name")
            return self._value_of(parameter[0])
        if self.sees(("[", "\\\n")):
            raise self.error("an unknown kind of expansion")
        self.descend()
        expansion: str | Expansion = "$"
        if self.take("(("):
            self.arithmetic("))")
            expansion = Expansion(number_if=[])
        elif self.take("("):
            expansion = self.substitution()
        elif self.take("{"):
            expansion = self._braced(quoted)
        self.depth -= 1
        return expansion

    def _braced(self, quoted: bool) -> Expansion:
        """Read what follows `${`."""
        parameter = self.match(re.compile(_BRACED_PARAMETER))
        if not parameter:
            raise self.error("an unknown kind of expansion")
        prefix, name = parameter.groups()
        whole_array = self.take("[@]") or self.take("[*]")
        has_index = not whole_array and self.take("[")
        if has_index:
            self.notes.arrays.add(name)
            self.arithmetic("]")
        if prefix == "!" and not (whole_array and self.sees("}")):
            self.notes.doubts.append(("it takes a variable's name from another variable", f"${{!{name}}}"))
        value = self._value_of(name)
        value.many = value.many or whole_array
        if self.take("}"):
            if prefix == "#":
                return Expansion(number_if=[])
            if prefix or whole_array or has_index:
                value.variable = ""
            return value
        operator = self.match(re.compile(_BRACED_OPERATOR))
        if not operator:
            if not self.take(":"):
                raise self.error("an unknown kind of expansion")
            self.arithmetic("}")  # an offset and a length
            return Expansion(many=value.many)
        begin = self.at
        self.command.can_abort = True
        self._braced_operand(quoted)
        operand = self.text[begin : self.at - 1]
        if operator[0].endswith("="):
            self.notes.assignments.append((name, operand if operand.isdigit() else Computed(operand)))
        if operator[0].endswith(("-", "=")) and operand.isdigit():
            return Expansion(number_if=value.number_if, many=value.many)
        return Expansion(many=value.many or "@" in operand)

    def _braced_operand(self, quoted: bool) -> None:
        """Read the default or pattern in `${name:-...}`, and the brace.

        Within double quotes, bash takes inner quotes off and reads the result again. So there, quoted text that could
        become an expansion is refused.
        """
        while not self.take("}"):
            begin = self.at
            if self.match(re.compile(_BRACED_TEXT)):
                continue
            if self.sees("\\"):
                self.at += 2
            elif self.sees("'"):
                self._single_quoted()
            elif self.sees("$'"):
                self._ansi_c_quoted()
            elif self.sees('"'):
                self._double_quoted(WordBuilder())
            elif self.sees("$"):
                if self._dollar(quoted=quoted) == "$" and not self.sees(("}", "/")):
                    raise self.error("a lone $ inside ${...}")
                continue
            elif self.sees("`"):
                self._backticks("$`\\")
            else:
                raise self.error("${ is not closed, or holds an unknown construct")
            if quoted and not _is_read_once(self.text[begin : self.at]):
                raise self.error("quotes inside a quoted ${...}")

    def arithmetic(self, closer: str) -> None:
        """Read an expression and what closes it. Each variable and expansion in it is noted as evaluated."""
        self.command.can_abort = True
        brackets = 0
        while brackets or not self.take(closer):
            begin = self.at
            value: str | Expansion | None = None
            if self.sees(("(", "[")):
                brackets += 1
                self.at += 1
            elif brackets and self.sees((")", "]")):
                brackets -= 1
                self.at += 1
            elif self.match(NAME):
                value = self._value_of(self.text[begin : self.at])
                if self.sees("["):
                    self.notes.arrays.add(self.text[begin : self.at])
            elif self.sees("$"):
                value = self._dollar(quoted=True)
            elif not self.match(re.compile(_ARITHMETIC_TEXT)):
                raise self.error("arithmetic that is not closed, or not plain")
            if value is None:
                continue
            if isinstance(value, str) or self.sees("$") or NAME.match(self.text, self.at):
                raise self.error("a computed name in arithmetic")
            self.notes.evaluated.append(Computed(self.text[begin : self.at], number_if=value.number_if))

    def _value_of(self, name: str) -> Expansion:
        """Build the expansion for a variable's plain value, `$name`."""
        if name != "HOME":
            self.command.can_abort = True  # under `set -u`
        if name in _NUMBER_PARAMETERS:
            return Expansion(number_if=[])
        return Expansion(number_if=[name], many=name == "@", variable=name)


def _is_read_once(piece: str) -> bool:
    """Say whether an escape or quoted piece inside a quoted `${...}` means the same once bash takes quotes off."""
    if piece.startswith("$'"):
        return piece in ("$'\\n'", "$'\\r'", "$'\\t'")
    if piece.startswith("'"):
        return not re.search(r'[$`"\\}]', piece)
    if piece.startswith(('"', "`")):
        return "\\" not in piece and '$"' not in piece
    return True
