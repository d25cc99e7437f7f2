"""Find the ways in which variables can make a line run more than its commands show.

Some variables choose what a program loads or starts. And where bash wants a number or a variable's name, it evaluates
the text that it gets: after `x='a[$(touch f)]'`, a mere `$((x))` runs `touch`.
"""

from __future__ import annotations

import itertools
import re
import time

from .options import is_many, may_be_option, start_of
from .syntax import STEERS_PROGRAMS, Block, Command, Computed, Node, Notes, Word

_STEERING = (  # slow to compile, so that is left to a line with a variable
    # bash and the loader
    r"PATH|HOME|ENV|SHELL|SHELLOPTS|CDPATH|PWD|OLDPWD|PS[0-4]|PROMPT_COMMAND|BASH.*|EXECIGNORE|GLOBIGNORE|DIRSTACK"
    r"|POSIXLY_CORRECT|HISTFILE|ZDOTDIR|TEXTDOMAIN\w*|TMPDIR|LD_\w+|DYLD_\w+|GCONV_PATH|LOCPATH|NLSPATH|GLIBC_TUNABLES"
    # programs that other programs start, and their settings
    r"|\w*PAGER|\w*EDITOR|VISUAL|BROWSER|\w*ASKPASS|LESS\w*|MANOPT|SYSTEMD_LESS\w*|XDG_\w+|RSYNC_RSH|SSLKEYLOGFILE"
    r"|GIT_(?!AUTHOR_|COMMITTER_|TERMINAL_PROMPT|OPTIONAL_LOCKS)\w+|RIPGREP_CONFIG_PATH|KUBECONFIG|DOCKER_CONFIG"
    r"|DOCKER_HOST|DBUS_\w+|UNZIP(?:OPT)?|GAWK_PERSIST_FILE"
    r"|(?:TAR|GREP|NODE|JAVA_TOOL|_JAVA|JDK_JAVA)_OPTIONS|CURL_HOME|WGETRC|OPENSSL_\w+|GNUPGHOME|MAKEFLAGS|MAKEFILES"
    # interpreters
    r"|PYTHON(?:PATH|HOME|STARTUP|USERBASE|WARNINGS|BREAKPOINT|INSPECT)|NODE_PATH|PERL\w+|RUBY(?:OPT|LIB)|CLASSPATH"
    r"|(?i:npm_config_\w+)|PIP_(?:LOG\w*|LOCAL_LOG|PYTHON|CONFIG_FILE)|PYTHONPYCACHEPREFIX|NODE_V8_COVERAGE"
    r"|(?:PYENV|RBENV)_(?:ROOT|HOOK_PATH)|RUSTUP_\w+|GOROOT|GOTOOLCHAIN|PHPRC|PHP_INI\w+"
)
# Of those, bash itself runs or evaluates the text of these, so they can hide a program from a deny list.
_READ_BY_BASH = r"BASH.*|SHELLOPTS|PS[0-4]|PROMPT_COMMAND"
# These hold a command line that another program runs.
_HOLD_COMMANDS = r"\w*(?:PAGER|EDITOR|ASKPASS)|VISUAL|BROWSER|RSYNC_RSH|GIT_(?:SSH|EXTERNAL_DIFF|\w+_COMMAND)"
# These change where `~` or `cd` leads.
PLACE_VARIABLES = ("HOME", "CDPATH", "PWD", "OLDPWD", "DIRSTACK")
# Bash keeps numbers in these, and evaluates what is assigned to them.
_OWN_NUMBERS = ("RANDOM", "SRANDOM", "SECONDS", "EPOCHSECONDS", "LINENO", "OPTIND", "HISTCMD", "UID", "EUID", "PPID")
_OWN_ARRAYS = ("PIPESTATUS", "FUNCNAME", "GROUPS", "MAPFILE")
_NUMBER = re.compile(r"-?[0-9]*")
_PLAIN_TEXT = re.compile(r"[\w./~-]*")
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_NAMED_BY_TEXT = "it takes a variable's name from text, which bash evaluates"
COUNTERS = ("wc", "date", "nproc", "seq", "grep", "stat", "id")  # the programs that `prints_number` trusts
ANY_TEXT = Computed("")


def _printing_command(node: Node) -> Command | None:
    """Find the one command whose output is all that a substitution prints. Return None if there may be more."""
    while isinstance(node, Block):
        if not (node.kind == "subshell" or (node.kind in ("sequence", "rows") and len(node.parts) == 1)):
            return None
        node = node.parts[-1]
    if not node.words or node.substitutions or (node.redirected and node.words[0] != "wc"):
        return None
    return node


def _date_format(words: list[Word]) -> str:
    """Return the format of `date [-u] [-d WHEN] +FORMAT`, or "" for any other command."""
    if words[0] != "date":
        return ""
    options = [word for word in words[1:-1] if word != "-u"]
    if options and not (len(options) == 2 and options[0] in ("-d", "-r") and not is_many(options[1])):
        return ""
    last = "+%F" if words[-1] == "-I" else words[-1]
    return last[1:] if isinstance(last, str) and last.startswith("+") else ""


def printed_date(node: Node) -> str | None:
    """Return what `date +%F` or its like prints now, if only digits depend on the time; otherwise None."""
    command = _printing_command(node)
    if not command or "-d" in command.words or "-r" in command.words:
        return None
    date_format = _date_format(command.words)
    if not re.fullmatch(r"(?:%[YymdHMSFTVGjus]|[A-Za-z0-9_:-]){1,40}", date_format):
        return None
    return time.strftime(date_format, time.gmtime() if "-u" in command.words else time.localtime())


def prints_number(node: Node) -> bool:
    """Say whether a substitution can print nothing but numbers, as `date +%s` or `ls | wc -l` does."""
    command = _printing_command(node)
    if not command:
        return False
    program, *arguments = command.words
    if program == "date":
        return re.fullmatch(r"(?:%[-3]?[YymdHMSVGjuwsN])+", _date_format(command.words)) is not None
    if program == "seq":
        return all(isinstance(word, str) and word.isdigit() for word in arguments)
    if program == "grep":  # of several files it also prints the names
        plain = not any(may_be_option(word) or is_many(word) for word in arguments[1:])
        return arguments[:1] == ["-c"] and len(arguments) <= 3 and plain
    if program == "stat":  # the size or time of one file
        return arguments[:-1] in (["-c", "%s"], ["-c%s"], ["-c", "%Y"], ["-c%Y"]) and not is_many(arguments[-1])
    return command.words in (["wc", "-l"], ["wc", "-c"], ["wc", "-w"], ["nproc"], ["id", "-u"])


def is_set_by_bash(name: str) -> bool:
    """Say whether a variable can change, or refuse a value, without an assignment in the line."""
    others = r"_|REPLY|OPT\w+|HIST\w+|EPOCH\w+|COMP_\w+|COLUMNS|LINES|MAILCHECK"
    return name in _OWN_NUMBERS + _OWN_ARRAYS or re.fullmatch(others, name) is not None


def _set(name: Word, notes: Notes, value: Word = ANY_TEXT) -> None:
    if isinstance(name, str) and _NAME.fullmatch(name):
        notes.assignments.append((name, value))
    else:
        notes.doubts.append((_NAMED_BY_TEXT, str(name)))


def _declare(arguments: list[Word], notes: Notes) -> None:
    """Note the variables that `declare` or its like sets. The parser has already taken out plain assignments."""
    makes_arrays = False
    for word in arguments:
        if isinstance(word, str) and word.startswith(("-", "+")):
            makes_arrays = makes_arrays or "a" in word.lower()
            if word.strip("-+aAgprx"):
                notes.doubts.append(("it changes how bash reads a variable", word))
            continue
        name, equals, value = start_of(word).partition("=")
        if equals and not is_many(word):
            _set(name, notes, value if isinstance(word, str) else ANY_TEXT)
            notes.declared.add(name)
        else:
            _set(word, notes, "")
    if makes_arrays:
        notes.arrays.add("*")


def _read(arguments: list[Word], notes: Notes) -> None:
    """Note the variables that `read` sets: every operand, except the seconds after `-t`."""
    words = iter(arguments)
    for word in words:
        if not (isinstance(word, str) and word.startswith("-")):
            if not str(word).isdigit():
                _set(word, notes)
        elif re.fullmatch(r"-[ers]*[dnNpu]", word):
            if is_many(next(words, "")):
                notes.doubts.append((_NAMED_BY_TEXT, word))
        elif not re.fullmatch(r"-[erst]*(a|[dnN][0-9]+)?", word):
            notes.doubts.append(("it has an option that is not known", word))
        elif word.endswith("a"):
            notes.arrays.add("*")


def _mapfile(arguments: list[Word], notes: Notes) -> None:
    _read(arguments, notes)
    notes.arrays.update(map(str, arguments))


def _printf(arguments: list[Word], notes: Notes) -> None:
    """Note the variables that `printf` sets, with `-v` or `%n`."""
    if arguments[:1] == ["-v"] and len(arguments) > 1:
        _set(arguments[1], notes)
        arguments = arguments[2:]
    if arguments[:1] == ["--"]:
        arguments = arguments[1:]
    elif arguments and may_be_option(arguments[0]) and not start_of(arguments[0]).startswith("--"):
        notes.doubts.append((_NAMED_BY_TEXT, f"printf {arguments[0]}"))
    if not arguments or (len(arguments) == 1 and not is_many(arguments[0])):
        return
    if isinstance(arguments[0], Computed) or re.search(r"%[-+ #'0-9.*hjlLtz]*n", arguments[0]):
        notes.doubts.append((_NAMED_BY_TEXT, f"printf {arguments[0]}"))


def _test(arguments: list[Word], notes: Notes) -> None:
    """Note what `test` may evaluate: the index in `-v NAME`, and an unquoted expansion that could become both."""
    notes.tested += [word for word in arguments if is_many(word)]
    for word, following in itertools.pairwise(arguments):
        may_be_v = word == "-v" or (isinstance(word, Computed) and may_be_option(word))
        if may_be_v and (isinstance(following, Computed) or "[" in following):
            notes.doubts.append((_NAMED_BY_TEXT, f"{word} {following}"))


def _unset(arguments: list[Word], notes: Notes) -> None:
    for word in arguments:
        if word not in ("-v", "-f", "--"):
            _set(word, notes, "")


def _getopts(arguments: list[Word], notes: Notes) -> None:
    if arguments and (may_be_option(arguments[0]) or is_many(arguments[0])):
        notes.doubts.append((_NAMED_BY_TEXT, str(arguments[0])))
    for name in arguments[1:2]:
        _set(name, notes)


def _wait(arguments: list[Word], notes: Notes) -> None:
    """Note the words of `wait` that could be `-p NAME`, which sets a variable."""
    notes.evaluated += [word for word in arguments if word != "-n" and not str(word).startswith("%")]


def _let(arguments: list[Word], notes: Notes) -> None:
    for word in arguments:
        if isinstance(word, str) and re.fullmatch(r"[\w +*/%<>=!()-]*", word):
            notes.evaluated.append(Computed(word, number_if=_NAME.findall(word)))
        else:
            notes.evaluated.append(word)


# Each notes the variables that a builtin sets or evaluates, given its arguments.
BUILTINS = {
    **dict.fromkeys(("declare", "typeset", "local", "export", "readonly"), _declare),
    **dict.fromkeys(("mapfile", "readarray"), _mapfile),
    "read": _read,
    **dict.fromkeys(("test", "["), _test),
    "printf": _printf,
    "unset": _unset,
    "getopts": _getopts,
    "wait": _wait,
    "let": _let,
}


def variable_doubts(notes: Notes) -> list[tuple[str, str]]:
    """List what a line's variables make impossible to judge. Each item is a reason and the part of the line."""
    doubts = []
    values: dict[str, list[Word]] = {}
    for name, value in notes.assignments:
        values.setdefault(name, []).append(value)
        if re.fullmatch(_STEERING, name) and not _turns_off(name, value):
            if re.fullmatch(_READ_BY_BASH, name):
                doubts.append(("it sets a variable whose text bash can run", name))
            else:
                doubts.append((STEERS_PROGRAMS, name))
        if isinstance(value, str) and re.search(r"\$[({]|`", value.partition("[")[2]):
            doubts.append(("it stores text that bash would run as an index", name))
    for name in notes.declared:  # `declare` reads such text again, as the elements of the array
        is_array = name in notes.arrays or "*" in notes.arrays or name in _OWN_ARRAYS
        if is_array and any(start_of(value)[:1] in ("", "(") and value != "" for value in values.get(name, ())):
            doubts.append(("it declares an array from text, which bash evaluates", name))
    evaluated = notes.evaluated + [value for name in _OWN_NUMBERS for value in values.get(name, ())]
    unsafe = _first_unsafe(evaluated, values, _NUMBER)
    if unsafe is not None:
        doubts.append(('bash evaluates it, and it may not be a number (`[ "$a" -gt 1 ]` evaluates nothing)', unsafe))
    unsafe = _first_unsafe(notes.tested, values, _PLAIN_TEXT)
    if unsafe is not None:
        doubts.append(('bash may evaluate it inside `[ ]`, unless it is in "quotes"', unsafe))
    return doubts


def holds_command(name: str, value: Word) -> bool:
    """Say whether an assignment gives another program a command line to run, as `GIT_SSH_COMMAND=...` does."""
    return re.fullmatch(_HOLD_COMMANDS, name) is not None and not _turns_off(name, value)


def _turns_off(name: str, value: Word) -> bool:
    """Say whether an assignment only keeps a program from starting a pager or an editor."""
    if name.endswith("PAGER"):
        return value in ("cat", "")
    return name.endswith("EDITOR") and value in ("true", ":")


def _first_unsafe(words: list[Word], values: dict[str, list[Word]], safe: re.Pattern[str]) -> str | None:
    """Find the first word or variable that may hold text which is no number and does not match `safe`.

    A variable that the line does not set counts as empty if it is in lower case, unlike those of the environment.
    """
    ahead = [(word, str(word) or "a variable") for word in reversed(words)]  # each with what to show for it
    seen = {*_OWN_NUMBERS, "PIPESTATUS"}
    while ahead:
        word, shown = ahead.pop()
        if isinstance(word, str) and safe.fullmatch(word):
            continue
        if isinstance(word, str) or word.number_if is None:
            return shown
        for name in word.number_if:
            if name in seen:
                continue
            seen.add(name)
            is_inherited = not name.islower() or name.endswith("_proxy")
            if re.fullmatch(_STEERING, name) or (is_inherited and name not in values) or name == "_":
                return name
            ahead += [(value, name) for value in values.get(name, ())]
    return None
