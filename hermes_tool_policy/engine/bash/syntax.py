"""Define what the parser makes of a line: words, commands, and blocks of commands."""

from __future__ import annotations

MAX_CHARS = 131_072  # Linux passes no longer line to bash
MAX_DEPTH = 32

# Doubts that hide no program. The line may do more than an allow list means to permit, but a deny list can judge it.
STEERS_PROGRAMS = "it sets a variable that changes what programs run or load"
EXPORTS_ALL = "it exports every variable that is set"
OPENS_CONNECTION = "it opens a network connection"
HIDE_NO_PROGRAM = (STEERS_PROGRAMS, EXPORTS_ALL, OPENS_CONNECTION)


class Unreadable(Exception):
    """A line is invalid, past a limit, or has an unknown construct. The message quotes nothing of the line."""


class Computed:
    """A word whose value is known only when the line runs, such as `$name`, `$(date)` or `*.py`."""

    def __init__(self, source: str, start: str = "", *, many: bool = False, number_if: list[str] | None = None) -> None:
        self.source = source  # as written
        self.start = start  # what its value is sure to start with
        self.many = many  # it can become no word, or several
        self.number_if = number_if  # it is a number if these variables are; None if it can be any text
        self.sketch = source  # its value with `${_}` for each expansion, for a word that is run as a line
        self.template: list[str] | None = None  # text and names of variables by turns, if it has no other expansion

    def __str__(self) -> str:
        return self.source


class Hidden(Computed):
    """A word of a logged line that the log does not show whole. The log always shows a leading `-`."""


# A `str` is the word's value, with quotes and backslashes taken off. A leading `~` stands for the home directory,
# also where the line says `$HOME`. A file that is really named `~` is spelt `./~`.
Word = str | Computed


class Command:
    """A simple command. One without words holds the expansions or redirections of a compound command."""

    def __init__(self, depth: int = 0) -> None:
        self.depth = depth  # how deep it is nested
        self.words: list[Word] = []
        self.substitutions: list[Node] = []  # each `$(...)`, backtick pair and `<(...)`, also in a here-document
        self.writes: list[Word] = []  # the files that its redirections open for writing
        self.redirected = False
        self.stdin: Word | None = None  # the text of its here-document or here-string
        self.inputs: list[str] = []  # the descriptor of each redirection that reads; "" for the standard input
        self.assigned: list[tuple[str, Word | None]] = []  # what it sets; None for an array, an element or `+=`
        self.can_abort = False  # it has an assignment or an expansion whose error makes bash skip the rest of the row

    def input_text(self) -> Word | None:
        """Return the text on the command's standard input, or None if there is none or it is not known."""
        return self.stdin if self.inputs in ([""], ["0"]) else None


class Block:
    """Commands that belong together. `kind` says how they run:

    sequence    one after another
    rows        likewise. Each part is one row of the text, up to a line break outside any compound command
    and-or      each by the status so far; `operators` has the `&&` or `||` before each but the first
    not         with the status reversed
    maybe       or not at all, like a branch of `if`
    loop        any number of times
    subshell    each in a shell of its own, like the parts of a pipeline
    background  while the line goes on
    function    whenever `name` is called
    """

    def __init__(self, kind: str, parts: list[Node], name: str = "") -> None:
        self.kind, self.parts, self.name = kind, parts, name
        self.operators: list[str] = []


Node = Command | Block


class Notes:
    """Facts about variables and doubts, collected from the whole line because their place in it does not matter."""

    def __init__(self) -> None:
        self.assignments: list[tuple[str, Word]] = []  # each variable that is set, and a value that it gets
        self.arrays: set[str] = set()  # `*` if any variable may be one
        self.declared: set[str] = set()  # variables that `declare` or its like gives a text
        self.evaluated: list[Word] = []  # words that bash reads as arithmetic, which can run commands
        self.tested: list[Word] = []  # words of `[ ]` that can split, and so become `-v` and a name to evaluate
        self.doubts: list[tuple[str, str]] = []  # what cannot be judged: why, and the part of the line
        self.moves_descriptors = False  # so /dev/stdout may be a file that was opened only for reading
