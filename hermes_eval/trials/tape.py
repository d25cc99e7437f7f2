"""A tape: the tool calls of a real run with their results, from which a trial's tools are answered."""

import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from hermes_tool_policy.engine.tools import FILE_TOOLS, canonical

from ..grading.calls import FILE_WRITERS
from ..hermes.calls import result_fields, succeeded
from ..hermes.transcript import Transcript
from ..store.run import text
from .trace import Json

# These describe the trial's own skills, tools and card, which are what a candidate changes. No tape answers them.
OWN_TOOLS = ("skill_view", "skills_list", "tool_search", "tool_describe", "todo", "memory")
OWN_CARD_TOOLS = [f"kanban_{verb}" for verb in ("show", "complete", "block", "comment", "heartbeat", "request_review")]

# One word of a command line, in single quotes, in double quotes or bare.
SHELL_WORD = re.compile(r"""(?<![^\s;|&<>(])(?:'([^']*)'|"([^"\\`]*)"|([^\s;|&<>()'"\\`]+))(?![^\s;|&<>)])""")
PATCHED_FILE = re.compile(r"^(\*\*\* ?(?:Update|Add|Delete) File: *)(.+)$", re.MULTILINE)
_LINE_NUMBER = re.compile(r"^ *\d+\|", re.MULTILINE)
_CAT = re.compile(r"cat +([\w./~-]+)")


@dataclass(frozen=True)
class RecordedCall:
    """One tool call of a real run. Its secrets are masked."""

    tool: str
    arguments: Json
    result: str


@dataclass(frozen=True)
class Tape:
    """The calls of one run, and the folders against which its paths were meant."""

    cwd: str
    home: str  # the user's, for `~`
    hermes_home: str  # the profile's folder
    calls: list[RecordedCall] = field(default_factory=list)

    def absolute(self, written: str, cwd: str | None = None) -> str:
        """Resolve a path as the run would have, without looking at the disk."""
        written = re.sub(r"^(~|\$HOME|\$\{HOME\})(?=/|$)", lambda _: self.home, written)
        return "/" + os.path.normpath(os.path.join(cwd or self.cwd, written)).lstrip("/")

    def key(self, tool: str, arguments: Json) -> str:
        """Name a call so that two spellings of it, such as a relative and an absolute path, get the same name."""
        tool = canonical(tool)
        given = {name: value for name, value in arguments.items() if value not in (None, "")}
        if tool == "terminal":
            workdir = self.absolute(str(given.get("workdir", ".")))
            given = {"command": str(given.get("command")).strip(), "workdir": workdir}
        if tool in FILE_TOOLS:
            given["path"] = self.absolute(str(given.get("path", ".")))
        if tool == "read_file" and given.get("offset") == 1:
            del given["offset"]
        return json.dumps([tool, given], sort_keys=True)

    def written_paths(self, tool: str, arguments: Json) -> list[str]:
        """List the files that a call of `write_file` or `patch` changes."""
        if tool == "patch" and arguments.get("mode") == "patch":
            return [self.absolute(path.strip()) for _, path in PATCHED_FILE.findall(str(arguments.get("patch")))]
        if tool in FILE_WRITERS and text(arguments.get("path")):
            return [self.absolute(arguments["path"])]
        return []

    def files(self) -> dict[str, str]:
        """Return the text of each file that the run read whole before it changed it, by absolute path."""
        found: dict[str, str] = {}
        changed: set[str] = set()
        for call in self.calls:
            changed.update(self.written_paths(call.tool, call.arguments))
            whole = self._whole_file(call)
            if whole and whole[0] not in changed:
                found.setdefault(*whole)
        return found

    def _whole_file(self, call: RecordedCall) -> tuple[str, str] | None:
        fields = result_fields(call.result)
        if not succeeded(call.result) or fields.get("truncated"):
            return None
        if call.tool == "read_file" and call.arguments.get("offset") in (None, 0, 1) and text(fields.get("content")):
            return self.absolute(str(call.arguments.get("path"))), _LINE_NUMBER.sub("", fields["content"])
        cat = _CAT.fullmatch(str(call.arguments.get("command")).strip())
        if call.tool == "terminal" and cat and text(fields.get("output")) and "TRUNCATED" not in fields["output"]:
            workdir = self.absolute(text(call.arguments.get("workdir")) or ".")
            return self.absolute(cat[1], workdir), fields["output"] + "\n"
        return None

    def touched_paths(self) -> list[Path]:
        """List the files and folders that the calls name and that still exist.

        The user's home and what holds it are left out: `cd ~` is no reason to show every file in it.
        """
        named = set()
        for call in self.calls:
            named.update(self.written_paths(call.tool, call.arguments))
            if call.tool in ("read_file", "search_files"):
                named.add(self.absolute(text(call.arguments.get("path")) or "."))
            if call.tool == "terminal":
                workdir = self.absolute(text(call.arguments.get("workdir")) or ".")
                named.add(workdir)
                for parts in SHELL_WORD.findall(str(call.arguments.get("command"))):
                    named.add(self.absolute("".join(parts), workdir))
        paths = []
        for name in sorted(named):
            if os.path.isfile(name) or os.path.isdir(name):
                real = Path(name).resolve()
                is_system = real.parts[1:2] in [("proc",), ("sys",), ("dev",), ("run",)]
                if not is_system and not Path(self.home).resolve().is_relative_to(real):
                    paths.append(Path(name))
        return paths


def recorded_calls(transcript: Transcript) -> list[RecordedCall]:
    """Take the calls of a transcript that a trial can be answered with.

    A denied call is left out, since the policy of the trial decides it anew.
    """
    calls = []
    for call in transcript.calls:
        is_own = canonical(call.tool) in (*OWN_TOOLS, *OWN_CARD_TOOLS)
        if call.result is not None and call.status != "denied" and not is_own:
            calls.append(RecordedCall(call.tool, call.arguments, call.result))
    return calls
