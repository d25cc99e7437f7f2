"""Tell a program's options from its operands, as far as that can be done without running it."""

from __future__ import annotations

from ..paths import folded
from .syntax import Computed, Hidden, Word

# Options that take the next word as their value. Of any other, it is not known whether it does.
_VALUED = {
    "git": "-C -c --git-dir --work-tree --namespace --config-env",
    **dict.fromkeys(("git log", "git show"), "-n -S -G --since --until --author --grep"),
    "git diff": "-S -G",
    "git grep": "-e",
    "docker": "-H --host --context --config --log-level",
    "kubectl": "-n --namespace --context --kubeconfig --cluster --user",
    "gh": "-R --repo",
    "systemctl": "-H --host -M --machine -n --lines -t --type -p --property",
    "date": "-d --date -r --reference -f --file",
    "sort": "-k --key -t --field-separator -S -o -T",
    "rm": "",
    "uniq": "-f -s -w",
    "rg": "-e --regexp -g --glob -t --type -T -A -B -C -m -f -r",
}
VALUED = {program: frozenset(options.split()) for program, options in _VALUED.items()}
# After their subcommand the same letters mean other things: `git -c` takes a value, and `git log -c` none.
OPTIONS_BY_SUBCOMMAND = ("git", "docker")
_ALL_SHORT_ONES_LISTED = ("sort", "uniq", "rm")
# Options that are known to take no value.
FLAGS = frozenset(["--no-pager", "--paginate", "--bare", "--oneline", "--stat", "--cached", "--name-only", "--quiet"])


def start_of(word: Word) -> str:
    """Return the text that a word's value is sure to start with."""
    return word if isinstance(word, str) else word.start


def may_be_option(word: Word) -> bool:
    """Say whether a word starts with `-`, or could when the line runs."""
    if isinstance(word, Hidden):
        return word.start.startswith("-")
    if isinstance(word, Computed):
        return word.start[:1] in ("", "-") and word.number_if != []
    return word.startswith("-") and word != "-"


def is_many(word: Word) -> bool:
    """Say whether bash can turn a word into no word, or into several."""
    return isinstance(word, Computed) and word.many


def program_name(word: Word) -> str:
    """Return a program's name without its directory, or "" if it is computed.

    The name is in lower case, since `RM` runs `rm` on a disk that ignores letter case. Allow lists do not match by it.
    """
    if isinstance(word, Computed):
        return ""
    return folded(word.rpartition("/")[2])


def split(program: str, arguments: list[Word]) -> tuple[list[Word], list[Word]]:
    """Sort arguments into possible options and possible operands. A computed word can be in both lists."""
    options: list[Word] = []
    operands: list[Word] = []
    valued = VALUED.get(program, ())
    before: Word = ""  # the word before, if this one may be its value
    for index, word in enumerate(arguments):
        if before in valued and not is_many(word):
            before = ""
            continue
        if word == "--" and not before:
            return options, operands + arguments[index + 1 :]
        if not may_be_option(word):
            if program in OPTIONS_BY_SUBCOMMAND and valued is VALUED[program]:
                valued = VALUED.get(f"{program} {word}", ())
            operands.append(word)
            before = ""
            continue
        options.append(word)
        if not start_of(word) or word == "--":
            operands.append(word)
        if not may_take_value(program, word):
            before = ""
        elif before:  # it may be a value itself, so it is not sure to take one
            before = "--"
        else:
            before = word
    return options, operands


def ends_cluster(program: str, letter: str) -> bool:
    """Say whether the text after this letter, in a word such as `-abc`, is sure to be the option's value."""
    if not letter.isalnum() or (program, letter) == ("date", "I"):
        return True
    return program not in OPTIONS_BY_SUBCOMMAND and f"-{letter}" in VALUED.get(program, ())


def may_take_value(program: str, word: Word) -> bool:
    """Say whether a word could be an option that takes the next word as its value."""
    if not may_be_option(word) or word in FLAGS or "=" in start_of(word):
        return False
    if isinstance(word, Computed):
        return True
    if program in _ALL_SHORT_ONES_LISTED and word[1:].isalpha():
        return f"-{word[-1]}" in VALUED[program]
    return not word[1:].isdigit()
