"""The reading forms of commands that can also write, such as `find` without `-delete`.

Each check takes the arguments after the command's name. It knows what is harmless, and raises NotReading for the rest.
"""

from __future__ import annotations

import re

from .arguments import OPERAND, NotReading, Usage, single, spelt_out
from .options import is_many, may_be_option, program_name, start_of
from .scripts import check_awk, check_sed
from .syntax import Computed, Word

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    FormCheck = Callable[[list[Word]], object]

_FIND_FLAGS = (
    "-H -L -P -E -a -and -o -or -not -true -false -print -print0 -ls -prune -quit -empty -readable -writable "
    "-executable -nouser -nogroup -depth -xdev -mount -follow -daystart -noleaf -ignore_readdir_race -nowarn "
    "--help --version"
)
_FIND_VALUED = (
    r"-(?:i?(?:name|lname|path|wholename|regex)|regextype|x?type|fstype|size|perm|user|group|uid|gid|links|inum"
    r"|samefile|(?:max|min)depth|[acmB](?:time|min)|used|[ac]?newer|newer[aBcm][aBcmt]|printf)"
)
_REF_FILTERS = "--contains --no-contains --merged --no-merged --points-at"
_GIT_BRANCH = Usage(
    "-a -r -v -l -i -q --all --remotes --verbose --list --ignore-case --show-current --no-color --no-column "
    "--no-abbrev",
    valued=f"--sort --format {_REF_FILTERS}",
    optional="--color --column --abbrev",
)
_GIT_TAG = Usage("-l -i --list --ignore-case", valued=f"--sort --format {_REF_FILTERS}", optional="-n --column")
_GIT_CONFIG = Usage("-z --global --local --system --show-origin --show-scope --name-only --bool", valued="-f --file")
_PIP = Usage("-v -f -e -l --verbose --files --editable --local --user --all --not-required", valued="--format")
_TMUX = Usage("-a -s -J", valued="-t -S -E", has_operands=False)  # `;` starts a command, and a format can run one
_JOURNALCTL = Usage(
    "-a -e -f -k -l -m -q -r -x --all --pager-end --follow --dmesg --full --merge --quiet --reverse --catalog --user "
    "--system --utc --no-pager --no-hostname --no-tail --list-boots --disk-usage --help --version",
    valued="-u -p -t -g -o -S -U -D -c --unit --user-unit --priority --identifier --facility --grep --output "
    "--output-fields --since --until --directory --file --cursor --after-cursor",
    optional="-b -n --boot --lines --case-sensitive",
)
# Left out on purpose, as they write: `check --once` and `--state`, and `failures --save`.
_OWN_COMMANDS = Usage(
    "-h --help --json --failed --degraded --regressed --include-reviews --markdown --full --across-profiles "
    "--fail-if-worse --no-timer --draft --all",
    valued="-p -n --home --profile --agent-type --type --model --models --host --since --until --week --at --store "
    "--card --limit --last --ignore --days --manifest --cwd --kind --job",
)


def _check_find(arguments: list[Word]) -> None:
    """Accept paths, tests and the actions that print. The command of an `-exec` is judged as a command of its own."""
    flags = _FIND_FLAGS.split()
    words = iter(arguments)
    for word in words:
        if word in ("-exec", "-execdir"):
            _skip_command(words)
        elif isinstance(word, str) and re.fullmatch(_FIND_VALUED, word):
            value = next(words, "")
            if value in ("-exec", "-execdir", "-ok", "-okdir"):  # the search for its commands would be misled
                raise NotReading(value)
            if may_be_option(value):
                single(value)
        elif may_be_option(word) and word not in flags:
            raise NotReading(word)


def _skip_command(words: Iterator[Word]) -> None:
    """Move past the command of an `-exec`. Refuse a computed word that could end it early."""
    before: Word = ""
    for word in words:
        if word == ";" or (word == "+" and before == "{}"):
            return
        if isinstance(word, Computed) and word.start[:1] in ("", ";", "+", "{"):
            raise NotReading(word)
        before = word


def _check_git_branch(arguments: list[Word]) -> None:
    """Accept a listing. A name makes a new branch, unless an option says that it is a pattern to list."""
    found = _GIT_BRANCH.read(arguments)
    listing_options = ["-l", "--list", *_REF_FILTERS.split()]
    if any(option in listing_options for option, _ in found):
        return
    for option, value in found:
        if option == OPERAND:
            raise NotReading(value, "the name of a new branch")


def _check_git_reflog(arguments: list[Word]) -> None:
    """Accept `show`, which is also the default. A subcommand can only be the first word."""
    for word in arguments[:1]:
        if spelt_out(word) in ("expire", "delete", "drop", "write"):
            raise NotReading(word)


def _check_git_remote(arguments: list[Word]) -> None:
    """Accept the list of remotes, and `get-url`. `show` is left out: it contacts the remote."""
    rest = [word for word in arguments if word not in ("-v", "--verbose")]
    if rest and rest[0] != "get-url":
        raise NotReading(rest[0])


def _check_git_stash(arguments: list[Word]) -> None:
    """Refuse `--`. Git drops it, so what follows is an option although it looks like a file."""
    if "--" in arguments:
        raise NotReading("--")


def _check_xxd(arguments: list[Word]) -> None:
    """Accept options and then one file. Any word after that file names the output, even if it starts with `-`."""
    words = iter(arguments)
    for word in words:
        if word in ("-c", "-g", "-l", "-o", "-s", "-cols", "-len", "-seek"):
            single(next(words, ""))
        elif may_be_option(word):
            if not re.fullmatch(r"-(?:[abCdeEipru]|ps|plain|[cglos][-+]?[0-9]\w*)", spelt_out(word)):
                raise NotReading(word)
        else:
            single(word)
            for output in words:
                raise NotReading(output, "a second file, which xxd writes")


def _check_dd(arguments: list[Word]) -> None:
    """Accept a copy to the standard output."""
    for word in arguments:
        if is_many(word) or not re.match(r"(?:if|bs|ibs|skip|count|status|iflag|conv)=", start_of(word)):
            raise NotReading(word)


def _check_ip(arguments: list[Word]) -> None:
    """Accept `show`, which is also the default, and its like."""
    if arguments and arguments[0] not in ("show", "list", "get"):
        raise NotReading(arguments[0])


def _check_no_arguments(arguments: list[Word]) -> None:
    if arguments:
        raise NotReading(arguments[0])


# The check of each command, by its first words. No name here is the start of another.
_FORMS: dict[str, FormCheck] = {
    **dict.fromkeys(("sed", "gsed"), check_sed),
    **dict.fromkeys(("awk", "gawk", "mawk", "nawk"), check_awk),
    "find": _check_find,
    "xxd": _check_xxd,
    "dd": _check_dd,
    "git branch": _check_git_branch,
    "git reflog": _check_git_reflog,
    "git remote": _check_git_remote,
    **dict.fromkeys(("git stash list", "git stash show"), _check_git_stash),
    **dict.fromkeys(("git tag -l", "git tag --list"), _GIT_TAG.read),
    **dict.fromkeys(("git config -l", "git config --list", "git config --get"), _GIT_CONFIG.read),
    **dict.fromkeys(("pip list", "pip show", "pip freeze", "pip3 list", "pip3 show", "pip3 freeze"), _PIP.read),
    **dict.fromkeys(("tmux ls", "tmux list-sessions", "tmux list-windows", "tmux list-panes"), _TMUX.read),
    "tmux capture-pane -p": _TMUX.read,
    "journalctl": _JOURNALCTL.read,
    "hostname": Usage("-d -f -i -I -s --fqdn --short", has_operands=False).read,
    **dict.fromkeys(("ip a", "ip addr", "ip link", "ip route"), _check_ip),
    **dict.fromkeys(("unzip -l", "dpkg -l", "dpkg -L", "dpkg -s"), Usage().read),
    **dict.fromkeys(("crontab -l", "go version", "node -v", "npm -v", "ruby -v", "php -v"), _check_no_arguments),
    **dict.fromkeys(("python -V", "python3 -V"), _check_no_arguments),
}
_OWN_READERS = {
    "hermes-eval": "status jobs check runs show transcript report failures changes compare cost expect doctor",
    "hermes-tool-policy": "status explain test coverage replay",
}
for _program, _commands in _OWN_READERS.items():
    for _command in _commands.split():
        _FORMS[f"{_program} {_command}"] = _OWN_COMMANDS.read


def form_of(words: list[Word]) -> tuple[int, FormCheck] | None:
    """Find the check for a command that has a reading form, and the number of words that name the command."""
    name = program_name(words[0])
    if name in _FORMS:
        return 1, _FORMS[name]
    for length, word in enumerate(words[1:3], 2):
        name = f"{name} {word}"
        if name in _FORMS:
            return length, _FORMS[name]
    if words[1:2] in (["--version"], ["-version"]):
        return 2, _check_no_arguments
    return None


def is_reading_form(words: list[Word]) -> bool:
    """Say whether a command, or an entry, has a reading form and is in that form."""
    form = form_of(words)
    if form is None:
        return False
    length, check = form
    try:
        check(words[length:])
    except NotReading:
        return False
    return True
