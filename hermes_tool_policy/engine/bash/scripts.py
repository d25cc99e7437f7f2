"""Check that a `sed` or `awk` command only prints: both have a language that can write files and run programs."""

from __future__ import annotations

import re

from .arguments import OPERAND, NotReading, Usage, spelt_out
from .options import may_be_option, start_of
from .syntax import Word

_SED = Usage(
    flags="-n -E -r -s -u -z --quiet --silent --regexp-extended --separate --unbuffered --null-data --posix --debug "
    "--sandbox --help --version",
    valued="-e --expression",
)
_AWK = Usage(flags="--version", valued="-F -v")

# The grammar of the sed commands that only print. It has no `w`, `W` or `e`, as a command or as a flag of `s`.
# The patterns are compiled when used: the shell hook loads this module anew for each call.
_DELIMITER = r"[/|#,:@!%~_;=+]"
# Inside `[...]` the delimiter is an ordinary character. Rare forms, whose end the seds may disagree on, do not fit.
_BRACKETS = r"\[\^?+\]?+(?:\[:[a-z]+:\]|\[(?![:.=])|\\(?!\])|[^\[\]\\])*+\]"
_REGEX = rf"(?:(?!\1)(?:\\.|{_BRACKETS}|[^\\\[]))*+\1"  # up to the delimiter in group 1
_TEXT = r"(?:(?!\1)(?:\\.|[^\\]))*+\1"
_LETTERS = r"(?:(?!\1)(?:\\.|[^\\\[]))*+\1"  # of `y`, where BSD sed may take `[` for the start of brackets
_END = r"[ \t}]*+(?:;|\Z)"
_ADDRESSES = (rf"(?:\\|(?=/))({_DELIMITER}){_REGEX}[IM]*", r"[+~]?[0-9]+(?:~[0-9]+)?|\$")
_COMMANDS = (
    rf"(?:[=dDFgGhHnNpPxz}}]|[lqQ] *+[0-9]*+|[:btT] *+\w*+){_END}",
    r"\{|[aicrR#].*",  # text to print, a file to read and a comment all take the rest of the line
    rf"s({_DELIMITER}){_REGEX}{_TEXT}[gpiImM0-9]*+{_END}",
    rf"y({_DELIMITER}){_LETTERS}{_LETTERS}{_END}",
)


def check_sed(arguments: list[Word]) -> None:
    """Raise NotReading unless sed has only harmless options, and its script is spelt out and only prints."""
    has_script = False
    for option, value in _SED.read(arguments):
        # An operand before any -e is the script to BSD sed, even if GNU sed takes it for a file.
        if option in ("-e", "--expression") or (option == OPERAND and not has_script):
            has_script = True
            for line in spelt_out(value).split("\n"):
                if not _sed_line_only_prints(line):
                    raise NotReading(value, "a script that may write a file or run a program")


def _sed_line_only_prints(line: str) -> bool:
    """Say whether every command in one line of a script fits the grammar above.

    Each line is read alone. So the text on the line after `a\\` must pass as commands, which errs on the safe side.
    """
    at = _skip(r"[ \t;]*", line, 0)
    while at < len(line):
        at = _skip_first(_ADDRESSES, line, at)
        after_comma = _skip(r" *+, *", line, at)
        if after_comma > at:
            at = _skip_first(_ADDRESSES, line, after_comma)
        start = _skip(r"[ \t!]*", line, at)
        end = _skip_first(_COMMANDS, line, start)
        if end == start:
            return False
        at = _skip(r"[ \t;]*", line, end)
    return True


def _skip(pattern: str, line: str, at: int) -> int:
    """Return the position after the pattern, or the same position if it does not match there."""
    found = re.compile(pattern).match(line, at)
    return found.end() if found else at


def _skip_first(patterns: tuple[str, ...], line: str, at: int) -> int:
    """Return the position after the first of the patterns that matches, or the same position if none does."""
    for pattern in patterns:
        end = _skip(pattern, line, at)
        if end > at:
            return end
    return at


def check_awk(arguments: list[Word]) -> None:
    """Raise NotReading unless awk has only -F and -v, and its program is spelt out and only prints."""
    operands = [value for option, value in _AWK.read(arguments) if option == OPERAND]
    if operands and not _awk_only_prints(spelt_out(operands[0])):
        raise NotReading(operands[0], "a program that may write a file or run another")
    for file in operands[1:]:
        if start_of(file).startswith("/inet") or may_be_option(file):  # gawk opens /inet/tcp/... as a connection
            raise NotReading(file)


def _awk_only_prints(program: str) -> bool:
    """Say whether a program has no word that can run or open anything, and no `>` or `|` after a `print`.

    The program is not parsed, so a comparison that comes after a `print` is refused too.
    """
    if re.search(r"system|getline|extension|ARGV|SYMTAB|@|\\\r?\n", program):
        return False
    string = r'(?s)"(?:\\.|[^"\\])*+"?'
    # A quote inside /a regex/ or a comment starts no string, so strings are dropped only where that cannot be.
    if "#" not in program and "/" not in "".join(re.findall(string, program)):
        program = re.sub(string, '""', program)
    after_print = program.partition("print")[2].replace("||", "").replace(">=", "")
    return ">" not in after_print and "|" not in after_print
