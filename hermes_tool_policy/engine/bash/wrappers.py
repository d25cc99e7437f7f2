"""Find the command that a program such as `sudo`, `xargs` or `sh -c` runs."""

from __future__ import annotations

from .options import is_many, may_be_option, start_of
from .syntax import Computed, Word

SHELLS = ("sh", "bash", "dash", "zsh", "ksh", "ash", "rbash", "mksh")
_FIND_ACTIONS = ("-exec", "-execdir", "-ok", "-okdir")
_START_SHELL = ("sudo", "doas", "su", "runuser", "chroot")  # when given no command
_ONLY_ASKS = ("-v", "-k", "--version", "--help")
_UNKNOWN = Computed("$@", many=True)


class Wrapper:
    """The arguments that a wrapper program takes for itself, before the command that it runs."""

    def __init__(
        self, valued: str = "", *, optional: str = "", operands: int = 0, script: str = "", runs_nothing: str = ""
    ) -> None:
        self.valued, self.operands = valued.split(), operands
        self.optional = optional.split()  # options that take a value only inside their own word
        self.script = script.split()  # options whose value is a whole command line
        self.runs_nothing = runs_nothing.split()  # options with which it only looks the command up


WRAPPERS = {
    "sudo": Wrapper(
        "-u -g -C -D -h -p -R -r -t -T -U --user --group --close-from --chdir --host --prompt --chroot --role --type "
        "--command-timeout --other-user"
    ),
    "doas": Wrapper("-u -C"),
    "su": Wrapper("-s -g -G --shell --group", operands=1, script="-c --command"),
    "runuser": Wrapper("-u -s -g -G --user --shell --group", operands=1, script="-c --command"),
    "env": Wrapper("-u -C -a -P --unset --chdir --argv0", script="-S --split-string"),
    "timeout": Wrapper("-k -s --kill-after --signal", operands=1),
    "xargs": Wrapper(
        "-a -d -E -I -J -L -n -P -R -s -S --arg-file --delimiter --max-args --max-procs --max-chars --process-slot-var",
        optional="-e -i -l --eof --replace --max-lines",
    ),
    "command": Wrapper(runs_nothing="-v -V"),
    "exec": Wrapper("-a"),
    "nice": Wrapper("-n --adjustment"),
    "ionice": Wrapper("-c -n --class --classdata"),
    "stdbuf": Wrapper("-i -o -e --input --output --error"),
    "time": Wrapper("-f -o --format --output"),
    "watch": Wrapper("-n -q --interval --equexit"),
    "flock": Wrapper("-w -E --timeout --wait --conflict-exit-code", operands=1, script="-c --command"),
    "strace": Wrapper("-e -o -p -s -u -E -P"),
    **dict.fromkeys(("chroot", "chrt", "taskset"), Wrapper(operands=1)),
    **dict.fromkeys(("builtin", "nohup", "setsid", "busybox", "unbuffer"), Wrapper()),
}
RUNNERS = frozenset([*WRAPPERS, *SHELLS, "find", "eval", "trap", "source", "."])


class InnerCommands:
    """The commands and command lines that a wrapper runs, and the variables that it sets for them."""

    def __init__(self) -> None:
        self.commands: list[tuple[int, list[Word]]] = []  # each with the index of the argument that starts it
        self.scripts: list[Word] = []  # command lines, still to be parsed
        self.assignments: list[tuple[str, Word]] = []


def inner_of(program: str, arguments: list[Word], stdin: Word | None) -> InnerCommands:
    """Find what one of RUNNERS runs. A command or script that is not known is given as a computed word."""
    inner = InnerCommands()
    if program in SHELLS:
        inner.scripts = _shell_script(arguments, stdin)
    elif program in ("source", "."):
        files = [word for word in arguments if word != "--"]
        inner.scripts = _streamed_script(files[0], stdin) if files else []
    elif program == "find":
        inner.commands = _find_commands(arguments)
    elif program in ("eval", "trap"):
        if arguments[:1] == ["--"]:
            arguments = arguments[1:]
        if program == "eval":
            inner.scripts = [_joined(arguments)]
        elif arguments and arguments[0] not in ("-", "-p", "-l"):
            inner.scripts = arguments[:1]
    else:
        _unwrap(program, arguments, stdin, inner)
    return inner


def _joined(words: list[Word]) -> Word:
    text = " ".join(word if isinstance(word, str) else word.sketch for word in words)
    return text if all(isinstance(word, str) for word in words) else Computed(text)


def _shell_script(arguments: list[Word], stdin: Word | None) -> list[Word]:
    """Find the script that a shell gets after `-c` or on standard input. A script in a file is not seen."""
    letters: set[str] = set()
    words = iter(arguments)
    operand = next(words, None)
    while isinstance(operand, str) and operand.startswith(("-", "+")):
        if operand in ("--version", "--help"):
            return []
        short = "" if operand.startswith("--") else operand
        letters.update(short)
        for _ in range(short.lower().count("o") + (operand in ("--rcfile", "--init-file"))):  # each takes a value
            next(words, None)
        operand = next(words, None)
    if operand is not None and ("c" in letters or may_be_option(operand)):
        return [operand]
    return _streamed_script("/dev/stdin" if operand is None or "s" in letters else operand, stdin)


def _streamed_script(file: Word, stdin: Word | None) -> list[Word]:
    """Find the script in a file that is really a stream, such as /dev/stdin. Any other file gives nothing."""
    if file == "/dev/stdin" and stdin is not None:
        return [stdin]
    return [_UNKNOWN] if start_of(file).startswith(("/dev/std", "/dev/fd/", "/proc/")) else []


def _find_commands(arguments: list[Word]) -> list[tuple[int, list[Word]]]:
    commands: list[tuple[int, list[Word]]] = []
    inside = False
    for index, word in enumerate(arguments):
        if not inside:
            inside = word in _FIND_ACTIONS
            if inside:
                commands.append((index + 1, []))
        elif word == ";":
            inside = False
        elif word == "+" and arguments[index - 1] == "{}":
            inside = False
            commands[-1][1][-1:] = [Computed("{}", "./", many=True)]
        else:
            commands[-1][1].append(_replacing("{}", word, "./"))
    return [(index, words) for index, words in commands if words]


def _replacing(mark: str, word: Word, start: str = "") -> Word:
    """Make a word computed if `find` or `xargs` puts a name in it for `mark`. `start` is how that name starts."""
    if isinstance(word, str) and mark in word:
        return Computed(word, word.partition(mark)[0] or start)
    return word


def _unwrap(program: str, arguments: list[Word], stdin: Word | None, inner: InnerCommands) -> None:
    wrapper = WRAPPERS[program]
    operands = wrapper.operands
    options: dict[str, Word] = {}
    at = 0
    while at < len(arguments) and not is_many(arguments[at]):
        word = arguments[at]
        text = start_of(word)
        if text.startswith("-"):
            option, value = _option(text, wrapper)
            if value is None:
                at += 1
            options[option] = arguments[at] if value is None and at < len(arguments) else value or ""
            if is_many(options[option]) or (isinstance(word, Computed) and not value and "=" not in text):
                inner.commands.append((at, [_UNKNOWN]))
            if value is not None and isinstance(word, Computed):
                options[option] = word
        elif "=" in text and program in ("env", "sudo"):
            name, _, assigned = text.partition("=")
            inner.assignments.append((name, assigned if isinstance(word, str) else word))
        elif operands and not (program == "runuser" and options.keys() & {"-u", "--user"}):
            operands -= 1
        else:
            break
        at += 1
    if "--process-slot-var" in options:
        inner.assignments.append((str(options["--process-slot-var"]), "0"))
    command = arguments[at:]
    scripts = [options[option] for option in wrapper.script if option in options]
    if scripts:
        inner.scripts.append(_joined(scripts + command))
    elif program == "watch":
        inner.scripts.append(_joined(command))
    elif command and not any(option in options for option in wrapper.runs_nothing):
        inner.commands.append((at, _with_input(command, options) if program == "xargs" else command))
    elif program in _START_SHELL and not (len(arguments) == 1 and arguments[0] in _ONLY_ASKS):
        inner.scripts.append(_UNKNOWN if stdin is None else stdin)


def _option(text: str, wrapper: Wrapper) -> tuple[str, str | None]:
    """Split an option into its name and the value in the same word. The value is None if it is the next word."""
    valued = wrapper.valued + wrapper.script
    if text.startswith("--"):
        name, equals, value = text.partition("=")
        for option in valued:
            if len(name) > 2 and option.startswith(name):  # a long option may be cut short
                return option, value if equals else None
        for option in wrapper.optional:
            if len(name) > 2 and option.startswith(name):
                return option, value
        return name, value
    for index, letter in enumerate(text[1:], 2):
        if f"-{letter}" in valued:
            return f"-{letter}", text[index:] or None
        if f"-{letter}" in wrapper.optional:
            return f"-{letter}", text[index:]
    return text[:2], text[2:]


def _with_input(command: list[Word], options: dict[str, Word]) -> list[Word]:
    """Return the command of `xargs`, with a computed word wherever its input can go."""
    marks = [options[option] or "{}" for option in ("-I", "-i", "--replace", "-J") if option in options]
    for mark in marks:
        if isinstance(mark, Computed):
            return [_UNKNOWN]
        # The value of a computed word may hold the mark too, so nothing is known of its start.
        command = [Computed(word.source, many=word.many) if isinstance(word, Computed) else word for word in command]
        command = [_replacing(mark, word) for word in command]
    if marks and not options.keys() & {"-J", "-L", "-l", "-n", "--max-lines", "--max-args"}:  # these can undo -I
        return command
    return [*command, _UNKNOWN]
