"""Walk a line's tree, and list what it can do: the commands that it runs and the files that it writes."""

from __future__ import annotations

import os
import re

from ..paths import MAX_PATH, Unresolved, Workspace
from ..targets import Targets
from .file_names import FileNames
from .options import program_name, start_of
from .parser import parse
from .syntax import (
    EXPORTS_ALL,
    HIDE_NO_PROGRAM,
    MAX_CHARS,
    MAX_DEPTH,
    Block,
    Command,
    Computed,
    Node,
    Notes,
    Unreadable,
    Word,
)
from .variables import BUILTINS, COUNTERS, PLACE_VARIABLES, holds_command, variable_doubts
from .wrappers import RUNNERS, inner_of

# Where the shell may be at one point of the line. None stands for a directory that is not known.
Directories = frozenset[str | None]
Outcome = tuple[Directories, Directories]  # after success, and after failure

_UNKNOWN: Directories = frozenset([None])
_NOWHERE: Directories = frozenset()
_MAX_DIRECTORIES = 8
_STREAMS = ("/dev/stdout", "/dev/stderr", "/dev/fd/1", "/dev/fd/2", "/dev/fd/63")
_NO_FILES = ("/dev/null", "/dev/tty")
_MOVERS = ("cd", "pushd", "popd")
_SAME_SHELL = ("command", "builtin", "eval", "trap", "source", ".")  # a `cd` in what they run lasts
# Wrong arguments for these, or an error in what they run, can make bash skip the rest of the row.
_ABORTING = frozenset([*BUILTINS, *_SAME_SHELL, "exit", "return", "break", "continue", "shift"])
# After these, a later word may no longer mean what it says.
_REDEFINING = (
    "eval",
    "alias",
    "enable",
    "hash",
    "fc",
    "history",
    "bind",
    "compgen",
    "complete",
    "jobs",
    "set",
    "shopt",
)
_HARMLESS_SETTING = (
    r"[-+][eufvxlsrCE]*o?|--|pipefail|errexit|nounset|xtrace|noglob|noclobber|nullglob|globstar|dotglob|nocaseglob"
)
_EXPORT_SETTINGS = (["-a"], ["+a"], ["-o", "allexport"], ["+o", "allexport"])


class Invocation:
    """One simple command that a line can run: its words, and the wrapper that starts it if there is one."""

    def __init__(self, words: list[Word], wrapper: Invocation | None = None, offset: int = 0) -> None:
        self.words = words
        self.wrapper, self.offset = wrapper, offset  # a command such as `sudo` that runs it, and its place in that
        self.was_reading = False  # the log says that it was in a reading form, which its hidden words cannot show

    def __str__(self) -> str:
        return " ".join(map(str, self.words))


class Effects:
    """The commands that a line can run, the files that it can write, and the parts that cannot be judged."""

    def __init__(self, unreadable: str = "") -> None:
        self.runs: list[Invocation] = []
        self.writes = Targets()
        # What cannot be judged: why, and the part of the line. Doubts that can hide a program come first.
        self.doubts: list[tuple[str, str]] = []
        self.unreadable = unreadable  # why the line could not be parsed
        self.is_partial = False  # it comes from the log, which leaves out something that matters


def effects_of(line: str, workspace: Workspace, directory: str | None) -> Effects:
    """Parse a line and list what it can do. `directory` is where it starts, or None if that is not known."""
    walker = _Walker(workspace)
    effects = walker.effects
    try:
        walker.line(parse(line, walker.notes), frozenset([directory]))
    except Unreadable as error:
        effects.unreadable = str(error)
    effects.doubts = walker.notes.doubts
    if walker.notes.assignments or walker.notes.evaluated or walker.notes.tested:
        effects.doubts += variable_doubts(walker.notes)
    effects.doubts.sort(key=lambda doubt: doubt[0] in HIDE_NO_PROGRAM)
    if walker.writes:
        walker.resolve_writes()
    return effects


class _Walker:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.effects, self.notes = Effects(), Notes()
        self.writes: list[tuple[Word, Directories]] = []
        self.file_names = FileNames()
        self.functions: set[str] = set()  # those that are surely defined by now
        self.maybe_functions: set[str] = set()  # all that were met by now
        self.aborted_in = _NOWHERE  # where the shell may be if bash gives up the present row
        self.moves = 0  # how many times `cd` or its like was met in this shell
        self.may_move_any_time = False  # a function or trap holds a `cd`
        self.nested_chars = 0

    def line(self, script: Block, here: Directories) -> None:
        """Walk the whole line."""
        self._rows(script, here, is_top=True)
        for name, value in self.notes.assignments:  # the list grows if such a value has assignments of its own
            if name.isupper() and holds_command(name, value):
                self._script(value, name, 1)
        for run in self.effects.runs if self.maybe_functions else ():
            if run.words[0] == "unset" and self.maybe_functions.intersection(run.words):
                self.notes.doubts.append(("it removes a function", str(run)))

    def _rows(self, script: Block, here: Directories, is_top: bool = False) -> Directories:
        """Walk a text that bash reads row by row. Only at the top level is a function sure to be defined.

        After an error such as `$((1/0))`, bash goes on with the next row, so the rest of this one may not have run.
        """
        outer = self.aborted_in
        for row in script.parts:
            assert isinstance(row, Block)
            self.aborted_in = _NOWHERE
            skippable: set[str] = set()
            skippable_variables: list[str] = []
            for part in row.parts:
                variable = self.file_names.assign(part) if is_top else None
                if variable and self.aborted_in:
                    skippable_variables.append(variable)
                succeeded, failed = self.walk(part, here)
                here = succeeded | failed
                if is_top and isinstance(part, Block) and part.kind == "function":
                    self.functions.add(part.name)
                    if self.aborted_in:
                        skippable.add(part.name)
            here |= self.aborted_in
            self.functions -= skippable
            for variable in skippable_variables:
                self.file_names.values.pop(variable, None)
        self.aborted_in = outer
        return here

    def walk(self, node: Node, here: Directories) -> Outcome:
        """Collect the effects of a node that starts in one of these directories."""
        if len(here) > _MAX_DIRECTORIES or self.may_move_any_time:
            here = _UNKNOWN
        if isinstance(node, Command):
            return self._command(node, here)
        if node.kind == "rows":
            here = self._rows(node, here)
            return here, here
        if node.kind == "subshell":
            self._subshells(node.parts, here)
            return here, here
        if node.kind == "and-or":
            return self._and_or(node, here)
        if node.kind == "loop":
            return self._loop(node, here)
        if node.kind == "function":
            if node.name in (*_MOVERS, *COUNTERS, "exit"):
                self.notes.doubts.append(("it redefines a command", node.name))
            self.maybe_functions.add(node.name)
            self._deferred(node.parts[0])
            return here, here
        succeeded, failed = self._sequence(node.parts, here)
        if node.kind == "sequence":
            return succeeded, failed
        if node.kind == "not":
            return failed, succeeded
        anywhere = here | succeeded | failed  # in the background too: Hermes turns `cd a && b &` into `cd a && { b & }`
        return anywhere, anywhere

    def _sequence(self, parts: list[Node], here: Directories) -> Outcome:
        succeeded = failed = here
        for part in parts:
            succeeded, failed = self.walk(part, succeeded | failed)
        return succeeded, failed

    def _subshells(self, parts: list[Node], here: Directories) -> None:
        outer = self.moves, self.aborted_in
        for part in parts:
            self.walk(part, here)
        self.moves, self.aborted_in = outer

    def _and_or(self, chain: Block, here: Directories) -> Outcome:
        succeeded, failed = self.walk(chain.parts[0], here)
        for operator, part in zip(chain.operators, chain.parts[1:], strict=True):
            if operator == "&&":
                succeeded, also_failed = self.walk(part, succeeded)
                failed = _either(failed, also_failed)
            else:
                also_succeeded, failed = self.walk(part, failed)
                succeeded = _either(succeeded, also_succeeded)
        return succeeded, failed

    def _loop(self, loop: Block, here: Directories) -> Outcome:
        """Walk a loop. If one round can change the directory, it is not known where the next round starts."""
        moves, first_write = self.moves, len(self.writes)
        self._sequence(loop.parts, here)
        if self.moves == moves:
            return here, here
        if self.aborted_in:
            self.aborted_in = _UNKNOWN
        self.writes[first_write:] = [(target, _UNKNOWN) for target, _ in self.writes[first_write:]]
        return _UNKNOWN, _UNKNOWN

    def _deferred(self, node: Node) -> None:
        """Walk commands that run at some other time, or in another shell."""
        moves, aborted_in = self.moves, self.aborted_in
        self.walk(node, _UNKNOWN)
        self.aborted_in = aborted_in
        self.may_move_any_time = self.may_move_any_time or self.moves != moves

    def _command(self, command: Command, here: Directories) -> Outcome:
        if command.substitutions:
            self._subshells(command.substitutions, here)
        for target in command.writes:
            self.writes.append((target, here))
            self.file_names.add(target)
        words = command.words
        exits = words[:1] == ["exit"] and not command.redirected and _at_most_a_number(words[1:])
        if command.can_abort or (words and not exits and (words[0] in _ABORTING or words[0] in self.maybe_functions)):
            self.aborted_in = _either(self.aborted_in, here or _UNKNOWN)
        if not words or words[0] in self.functions:  # a function's commands were listed where it was defined
            return here, here
        moves = self.moves
        self._run(Invocation(words), command.input_text(), command.depth)
        if words[0] in ("cd", "pushd"):
            return self._cd(command, here)
        if self.moves != moves:
            return _UNKNOWN, _UNKNOWN
        if exits:
            return _NOWHERE, _NOWHERE
        return here, here

    def _run(self, run: Invocation, stdin: Word | None, depth: int) -> None:
        self.effects.runs.append(run)
        program = run.words[0]
        if isinstance(program, Computed):
            self.notes.doubts.append(("the program's name is computed", program.source))
            return
        if program in _MOVERS:
            self.moves += 1
        elif program in BUILTINS:
            BUILTINS[program](run.words[1:], self.notes)
        elif program == "set" and run.words[1:] in _EXPORT_SETTINGS:
            self.notes.doubts.append((EXPORTS_ALL, str(run)))
        elif program in _REDEFINING and (program == "eval" or not _only_harmless_settings(run.words)):
            self.notes.doubts.append(("it can change what later words mean, or run them", program))
        if program_name(program) in RUNNERS:
            self._run_inner(run, stdin, depth + 1)

    def _run_inner(self, run: Invocation, stdin: Word | None, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise Unreadable(f"it is nested more than {MAX_DEPTH} deep")
        program = program_name(run.words[0])
        outer = self.moves, self.may_move_any_time
        inner = inner_of(program, run.words[1:], stdin)
        self.notes.assignments += inner.assignments
        for index, words in inner.commands:
            self._run(Invocation(words, run, index + 1), stdin, depth)
        for script in inner.scripts:
            self._script(script, program, depth)
        if program not in _SAME_SHELL:
            self.moves, self.may_move_any_time = outer

    def _script(self, script: Word, program: str, depth: int) -> None:
        if isinstance(script, Computed):
            self.notes.doubts.append(("it runs commands that are computed, or read from its input", program))
            script = script.sketch  # a deny list still sees the commands that are written out
        self.nested_chars += len(script)
        if self.nested_chars > 2 * MAX_CHARS:
            raise Unreadable(f"the lines inside it are longer than {2 * MAX_CHARS:,} characters")
        outer = self.functions, self.file_names.values
        self.functions, self.file_names.values = set(), {}
        self._deferred(parse(script, self.notes, depth))
        self.functions, self.file_names.values = outer

    def _cd(self, command: Command, here: Directories) -> Outcome:
        """Work out where a `cd` leads. It is taken to succeed if the directory can be entered now."""
        arguments = command.words[1:]
        if arguments[:1] == ["--"]:
            arguments = arguments[1:]
        if not arguments and command.words[0] == "cd":
            arguments = ["~"]
        target = arguments[0] if len(arguments) == 1 else None
        if not isinstance(target, str) or not target or target.startswith(("-", "+")):
            return _UNKNOWN, here
        if not target.startswith(("/", "~", "./", "../")) and os.environ.get("CDPATH"):
            return _UNKNOWN, here
        succeeded: set[str | None] = set()
        failed: set[str | None] = set()
        for directory in here:
            path = self._absolute(target, directory)
            if path is None or not path.isprintable():
                return _UNKNOWN, here
            succeeded.add(os.path.normpath(path))
            if ".." in target:  # bash takes `..` off the name first, and follows symlinks if that leads nowhere
                succeeded.add(path)
            if command.redirected or not (self.workspace.is_local and os.access(path + "/.", os.X_OK)):
                failed.add(directory)
        return frozenset(succeeded), frozenset(failed)

    def _absolute(self, path: str, directory: str | None) -> str | None:
        if path.startswith("~"):
            try:
                return self.workspace.absolute(path)
            except Unresolved:
                return None
        if path.startswith("/"):
            return path
        if directory is None or len(directory) > MAX_PATH:
            return None
        return f"{directory}/{path}"

    def resolve_writes(self) -> None:
        """Add the files of all redirections to the effects, once the whole line has been walked."""
        names = self.file_names.certain(self.notes, [run.words[0] for run in self.effects.runs])
        places_change = any(name in PLACE_VARIABLES for name, _ in self.notes.assignments)
        for written, directories in self.writes:
            target = names.get(written, written)
            if places_change and not start_of(target).startswith("/"):
                target = Computed(str(target))
            self._resolve(target, directories)

    def _resolve(self, target: Word, directories: Directories) -> None:
        """Add each file that a redirection may write."""
        writes = self.effects.writes
        if target in _NO_FILES or (target in _STREAMS and not self.notes.moves_descriptors):
            return
        if isinstance(target, Computed):
            writes.unresolved.append(target.source[:200])
            return
        for path in {self._absolute(target, directory) for directory in directories or _UNKNOWN}:
            if path is None:
                writes.unresolved.append(target[:200])
            else:
                writes.add(path, self.workspace)


def _at_most_a_number(arguments: list[Word]) -> bool:
    return re.fullmatch(r"[0-9]*", " ".join(map(str, arguments))) is not None


def _either(one: Directories, other: Directories) -> Directories:
    both = one | other
    return both if len(both) <= _MAX_DIRECTORIES else _UNKNOWN


def _only_harmless_settings(words: list[Word]) -> bool:
    """Say whether a builtin leaves the meaning of later words alone, as `set -euo pipefail` or `hash -r` does."""
    if words[0] == "history":
        return _at_most_a_number(words[1:])
    if words[0] not in ("set", "shopt"):
        return words[1:] in ([], ["-l"], ["-r"]) and words[0] in ("alias", "hash", "jobs")
    settings = words[1 : words.index("--")] if words[0] == "set" and "--" in words else words[1:]
    return all(isinstance(word, str) and re.fullmatch(_HARMLESS_SETTING, word) for word in settings)
