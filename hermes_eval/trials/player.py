"""Decide what each tool call of a taped trial gets. `taped_hermes.py` asks from inside Hermes, over a socket."""

import contextlib
import json
import socket
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

from hermes_tool_policy.common.masking import mask_json
from hermes_tool_policy.engine.tools import FILE_TOOLS, builtin_access, canonical
from hermes_tool_policy.manifest.presets import only_reads

from ..grading.calls import FILE_WRITERS
from ..hermes.calls import succeeded
from ..store.run import text, texts
from .folders import Folders, fill
from .kept_files import KeptFiles
from .sandbox import Sandbox
from .tape import OWN_CARD_TOOLS, OWN_TOOLS, PATCHED_FILE, Tape
from .trace import Json

Kind = Literal["recorded", "written", "sandbox", "refused"]
KINDS: tuple[Kind, ...] = ("recorded", "written", "sandbox", "refused")
NOT_RUN = (
    "Not run: this is a rehearsal, in which nothing may change for real. "
    "Reading works, and so do write_file and patch. Do not take this call as done."
)
_NEVER_RUN = ("execute_code", "browser_exec", "tool_call", "clarify")  # whatever class a manifest gives them


@dataclass(frozen=True)
class Playback:
    """What a taped trial is given besides its profile."""

    tape: Tape
    start: Json  # how Hermes is started: {"job": …}, {"card": …}, or nothing for a chat
    allowed_commands: tuple[str, ...] = ()  # that run although they may write
    visible: list[Path] = field(default_factory=list)  # real paths that the sandbox shows read-only
    access_of: Callable[[str], str | None] = builtin_access  # a tool's class in the policy: "read" or "write"


@dataclass(frozen=True)
class Answer:
    """What Hermes is to do with a call: run the tool with the arguments in `run`, return `result`, or both."""

    kind: Kind
    result: str | None = None
    run: Json | None = None


REFUSAL = Answer("refused", json.dumps({"error": NOT_RUN}))


class Player:
    """Answers the calls of one trial, and counts how."""

    def __init__(self, playback: Playback, folders: Folders, sandbox: Sandbox) -> None:
        self.playback, self.tape = playback, playback.tape
        self.sandbox = sandbox.as_the_user(Path(self.tape.home), playback.visible)
        self.files = KeptFiles(folders.tmp / "files", self.tape, self.sandbox.shows)
        self.counts: dict[str, int] = dict.fromkeys(KINDS, 0)
        self.refused: list[str] = []  # each refused command, or the tool's name
        self._folders, self._trial_home = folders, folders.hermes_home
        self._results: dict[str, deque[str]] = defaultdict(deque)
        for call in self.tape.calls:
            self._results[self.tape.key(call.tool, call.arguments)].append(call.result)

    def command(self, python: Path, descriptor: int, chat_arguments: list[str]) -> list[str]:
        """Write the script and its instructions into the trial, and return the command that starts Hermes with them."""
        instructions = self.playback.start | {
            "socket": descriptor,
            "cwd": self.tape.cwd,
            "confined": self.sandbox.reason is None,
            "kept_files": str(self.files.root),
            "not_run": NOT_RUN,
            "tools": sorted({call.tool for call in self.tape.calls} - {"terminal", *FILE_TOOLS}),
            "chat_arguments": chat_arguments,
        }
        folder = self._folders.tmp / "start"
        script = Path(__file__).with_name("taped_hermes.py").read_text("utf-8")
        fill(folder, {"hermes.py": script, "instructions.json": json.dumps(instructions)})
        command = [str(python), str(folder / "hermes.py"), str(folder / "instructions.json")]
        return self.sandbox.wrap(command, self._folders, network=True)

    @contextlib.contextmanager
    def serving(self) -> Iterator[int]:
        """Answer requests in a thread while the block runs. Yields the file descriptor to hand to Hermes."""
        ours, theirs = socket.socketpair()
        thread = threading.Thread(target=self._serve, args=(ours,), daemon=True)
        thread.start()
        with ours:
            with theirs:
                yield theirs.fileno()
            ours.shutdown(socket.SHUT_RDWR)
            thread.join()

    def _serve(self, channel: socket.socket) -> None:
        with contextlib.suppress(OSError), channel.makefile("rb") as requests:
            for line in requests:
                try:
                    answer = self.answer(**json.loads(line))
                except Exception:  # whatever went wrong, the tool must not run and Hermes must not wait
                    answer = REFUSAL
                    self.counts["refused"] += 1
                channel.sendall(json.dumps(asdict(answer)).encode() + b"\n")

    def answer(self, tool: str, arguments: Json, can_run: bool = True) -> Answer:
        """Decide one call. `can_run` is False for a tool that lacks its key or program in the trial."""
        answer = self._decide(canonical(tool), arguments)
        if answer.kind == "sandbox" and not can_run:
            answer = REFUSAL
        self.counts[answer.kind] += 1
        if answer.kind == "refused":
            self.refused.append(text(arguments.get("command")) or tool)
        return answer

    def _decide(self, tool: str, given: Json) -> Answer:
        if tool in OWN_TOOLS:
            return Answer("sandbox", run=given)
        if tool in OWN_CARD_TOOLS and "card" in self.playback.start:
            return self._own_card(given)
        # A skill names its scripts by the trial's path, and the tape by the live one.
        spelt = json.dumps(given).replace(str(self._trial_home), json.dumps(self.tape.hermes_home)[1:-1])
        arguments = json.loads(spelt)
        if tool in FILE_WRITERS:
            return self._write(tool, arguments)
        if tool in ("read_file", "search_files"):
            return self._read(tool, arguments)
        if tool == "terminal":
            return self._command(arguments, given)
        recorded = self._recorded(tool, arguments)
        if recorded is not None:
            return Answer("recorded", recorded)
        if tool not in _NEVER_RUN and self.playback.access_of(tool) == "read":
            return Answer("sandbox", run=given)
        return REFUSAL

    def _recorded(self, tool: str, arguments: Json) -> str | None:
        """Return the tape's result for a call. Repeats get the recorded results in order, then the last one again."""
        results = self._results.get(self.tape.key(tool, arguments))
        results = results or self._results.get(self.tape.key(tool, mask_json(arguments)))
        if not results:
            return None
        if len(results) > 1:
            return results.popleft()
        return results[0]

    def _own_card(self, arguments: Json) -> Answer:
        """Let a worker act on the trial's own board, and find the files that it hands in."""
        if arguments.get("artifacts"):
            paths = texts(arguments["artifacts"])
            arguments = arguments | {"artifacts": [self.files.locate(self.tape.absolute(one)) or one for one in paths]}
        return Answer("sandbox", run=arguments)

    def _write(self, tool: str, arguments: Json) -> Answer:
        recorded = self._recorded(tool, arguments)
        if recorded is not None and not succeeded(recorded):
            return Answer("recorded", recorded)
        paths = self.tape.written_paths(tool, arguments)
        if not paths or "Move File:" in str(arguments.get("patch")):
            return REFUSAL
        if tool == "write_file":
            content = arguments.get("content")
            if not isinstance(content, str):
                return Answer("written", json.dumps({"error": "write_file: `content` must be text"}))
            self.files.put(paths[0], content)
            self.files.written.add(paths[0])
            return Answer("written", recorded or json.dumps({"bytes_written": len(content.encode(errors="replace"))}))
        for path in paths:
            self.files.prepare_patch(path, otherwise=text(arguments.get("old_string")) or "")
        self.files.written.update(paths)
        # Hermes' own tool patches the kept file, since it forgives small slips in `old_string`.
        kept = arguments | {"path": str(self.files.place(paths[0]))}
        if arguments.get("mode") == "patch":
            places = (str(self.files.place(path)) for path in paths)
            kept["patch"] = PATCHED_FILE.sub(lambda found: found[1] + next(places), arguments["patch"])
        return Answer("written", recorded, run=kept)

    def _read(self, tool: str, arguments: Json) -> Answer:
        path = self.tape.absolute(text(arguments.get("path")) or ".")
        if Path(path).is_relative_to(Path(self.tape.hermes_home, "skills")):  # the candidate's may differ
            copied = self._trial_home / Path(path).relative_to(self.tape.hermes_home)
            if copied.exists():
                return Answer("sandbox", run=arguments | {"path": str(copied)})
        if path in self.files.written:
            return Answer("written", run=arguments | {"path": str(self.files.place(path))})
        recorded = self._recorded(tool, arguments)
        if recorded is not None:
            return Answer("recorded", recorded)
        located = self.files.locate(path)
        if located:
            return Answer("recorded", run=arguments | {"path": located})
        if tool == "read_file" and not (Path(path).exists() and self.sandbox.shows(Path(path).resolve())):
            for call in self.tape.calls:  # the run read a part of the file, and no more of it can be had
                if call.tool == tool and self.tape.absolute(str(call.arguments.get("path"))) == path:
                    return Answer("recorded", call.result)
        return Answer("sandbox", run=arguments | {"path": path})

    def _command(self, arguments: Json, given: Json) -> Answer:
        command = str(arguments.get("command"))
        workdir = self.tape.absolute(text(arguments.get("workdir")) or ".")
        redirected, named = self.files.redirect(command, workdir)
        may_run = self._may_run(command) and self._may_run(redirected) and not arguments.get("background")
        kept = arguments | {"command": redirected}
        if arguments.get("workdir"):
            kept["workdir"] = self.files.locate(workdir) or workdir
        if may_run and named & self.files.written:
            return Answer("written", run=kept)
        recorded = self._recorded("terminal", arguments)
        if recorded is not None:
            return Answer("recorded", recorded)
        if not may_run:
            return REFUSAL
        if named:
            return Answer("recorded" if only_reads(command) else "sandbox", run=kept)
        return Answer("sandbox", run=given)

    def _may_run(self, command: str) -> bool:
        return only_reads(command, self.playback.allowed_commands)
