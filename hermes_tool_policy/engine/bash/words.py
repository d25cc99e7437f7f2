"""Put the pieces of a word together, and tell whether its value is known before the line runs."""

from __future__ import annotations

import re

from .syntax import Computed, Unreadable, Word

_OTHER = "\0"  # stands for a piece that is not unquoted text; no line holds this character
_ESCAPE = r"\\(x[0-9A-Fa-f]{1,2}|u[0-9A-Fa-f]{1,4}|[0-7]{1,3}|.)"
_ESCAPED = dict(zip("abeEfnrtv\\'\"?", "\a\b\x1b\x1b\f\n\r\t\v\\'\"?", strict=True))


class Expansion:
    """A piece of a word that bash replaces with a value. See `Computed` for `number_if` and `many`."""

    def __init__(self, *, number_if: list[str] | None = None, many: bool = False, variable: str = "") -> None:
        self.number_if, self.many = number_if, many
        self.variable = variable  # the name, if it is a variable's plain value
        self.date: str | None = None  # its present value, if it is a date in digits

    @property
    def is_home(self) -> bool:
        """Say whether the expansion is `$HOME`."""
        return self.variable == "HOME"


class WordBuilder:
    """The pieces of one word, in order."""

    def __init__(self) -> None:
        self.pieces: list[str | Expansion] = []
        self.shape: list[str] = []  # the unquoted text, in which alone `*`, `{` and `~` have a meaning
        self.is_known = True
        self.splits = False  # an expansion can break it into several words

    def add_unquoted(self, text: str) -> None:
        """Add text that stood outside quotes."""
        self.pieces.append(text)
        self.shape.append(text)

    def add_quoted(self, text: str) -> None:
        """Add text that stood in quotes or after a backslash."""
        self.pieces.append(text)
        self.shape.append(_OTHER)

    def add(self, piece: str | Expansion, *, quoted: bool) -> None:
        """Add an expansion, or what turned out to be text."""
        if isinstance(piece, str) and not quoted:
            self.add_unquoted(piece)
            return
        if isinstance(piece, Expansion):
            self.is_known = False
            self.splits = self.splits or piece.many or not (quoted or piece.is_home)
        self.pieces.append(piece)
        self.shape.append(_OTHER)

    def finish(self, source: str) -> Word:
        """Join the pieces into a word: its text if that is known, else a Computed. `source` is how it was written."""
        shape = "".join(self.shape)
        text = "".join([piece for piece in self.pieces if isinstance(piece, str)])
        has_braces = "{" in shape and _has_braces(shape)
        if has_braces and ("$" in shape or re.search(r"\{([a-z]\.\.[A-Z]|[A-Z]\.\.[a-z])", shape)):
            raise Unreadable("braces that could build another expansion")  # {Z..a} holds a backtick
        has_glob = "*" in shape or "?" in shape or "]" in shape.partition("[")[2]
        if has_braces or has_glob:
            number_if: list[str] | None = [] if re.fullmatch(r"\{\d+(\.\.\d+){1,2}\}", source) else None
            return Computed(source, re.split(r"[*?[{]", self._start())[0], many=True, number_if=number_if)
        if self.is_known and not shape.startswith("~"):
            return literal_word(text)
        if self.is_known and shape.partition("/")[0] == "~":
            return text
        if self._is_in_home(text):
            return "~" + text
        word = Computed(source, self._start(), many=self.splits, number_if=self._number_if(text))
        word.sketch = "".join([piece if isinstance(piece, str) else "${_}" for piece in self.pieces])
        word.template = self._template(shape)
        return word

    def _template(self, shape: str) -> list[str] | None:
        """Build a Computed's `template`. A leading `~/` becomes the variable HOME, and any other `~` gives None."""
        template, pieces = [""], self.pieces
        if shape.startswith("~/"):
            template, pieces = ["", "HOME", ""], [str(pieces[0])[1:], *pieces[1:]]
        for piece in pieces:
            if isinstance(piece, str):
                template[-1] += piece
            elif piece.date:
                template[-1] += piece.date
            elif piece.variable:
                template += [piece.variable, ""]
            else:
                return None
        return None if "~" in "".join(template) else template

    def _start(self) -> str:
        """Return the text before the word's first expansion, or "" if bash can split the word."""
        if self.splits:
            return ""
        texts = []
        for piece in self.pieces:
            if isinstance(piece, Expansion):
                break
            texts.append(piece)
        return "".join(texts)

    def _is_in_home(self, text: str) -> bool:
        """Say whether the word is `$HOME`, alone or before `/` and more text."""
        expansions = [piece for piece in self.pieces if isinstance(piece, Expansion)]
        if len(expansions) != 1 or not expansions[0].is_home:
            return False
        return not self._start() and text[:1] in ("", "/")

    def _number_if(self, text: str) -> list[str] | None:
        if text.strip("0123456789"):
            return None
        names = []
        for piece in self.pieces:
            if isinstance(piece, Expansion):
                if piece.number_if is None:
                    return None
                names += piece.number_if
        return names


def literal_word(text: str) -> str:
    """Make the word for a text that bash does not expand. A leading `~` is then a file's name, spelt `./~`."""
    return "./" + text if text.startswith("~") else text


def _has_braces(shape: str) -> bool:
    """Say whether a word may hold `{a,b}` or `{1..3}`. Bash leaves `{}` and `@{u}` alone."""
    inside = shape.partition("{")[2].rpartition("}")[0]
    return "," in inside or ".." in inside


def ansi_c_text(quoted: str) -> str | Expansion:
    """Decode the text of `$'...'`. With NUL, or an escape that depends on the locale, its value is not known."""

    def character(escape: re.Match[str]) -> str:
        code = escape[1]
        if code[0] in "xu" and len(code) > 1:
            number = int(code[1:], 16)
        elif code[0] in "01234567":
            number = int(code, 8)
        else:
            return _ESCAPED.get(code, _OTHER)
        return chr(number) if number < 128 else _OTHER

    text = re.sub(_ESCAPE, character, quoted, flags=re.DOTALL)
    return Expansion() if _OTHER in text else text
