"""Check `commands`: the programs that a command line may run, and the ones that it may not.

The parser is imported inside the methods, so that a hook loads it only for a manifest that has this key.
"""

from __future__ import annotations

import functools
import re

from ..calls import Call, Undecided
from ..targets import Targets
from ..tools import builtin_access
from .base import Check, Decision, first_denial
from .lists import AllowDeny, combine_lists, parse_lists
from .paths import Paths

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Sequence

    from ...common.yamlfile import Node
    from ..bash.verdict import CommandLists

MAX_ENTRIES = 1000
_SHELL_TOOLS = ("terminal", "process")
_GIVE_PLAIN_PATH = "Do not retry it unchanged: redirect to an absolute path, without variables or globs."


class Commands(Check):
    """Denies a line with a command that fits `deny` or does not fit `allow`, or a redirection that `paths` forbids."""

    KEY = "commands"

    def __init__(self, value: AllowDeny) -> None:
        self.entries = value
        self.paths: Paths | None = None

    @classmethod
    def parse(cls, node: Node) -> Commands | None:
        value = parse_lists(node, "commands", _entry)
        if any(len(entries) > MAX_ENTRIES for entries in value.values()):
            raise node.error(f"more than {MAX_ENTRIES} commands in a list")
        return cls(value) if value else None

    def dump(self) -> AllowDeny:
        return self.entries

    def link(self, checks: Sequence[Check]) -> None:
        self.paths = next((check for check in checks if isinstance(check, Paths)), None)

    @functools.cached_property
    def _lists(self) -> CommandLists:
        from ..bash.verdict import CommandLists

        return CommandLists(self.entries.get("allow"), self.entries.get("deny", []))

    def decide(self, call: Call) -> Decision | None:
        effects = call.effects()
        if effects is None:
            return None
        if not (effects.writes.paths or effects.writes.unresolved):
            return self._lists.judge(effects)
        by_paths = functools.partial(self._judge_writes, effects.writes)
        return first_denial([lambda _: self._lists.judge(effects), by_paths], call)

    def _judge_writes(self, writes: Targets, call: Call) -> Decision | None:
        if not self.paths:
            from ..bash.verdict import LEAVE_OUT, quoted

            if "allow" not in self.entries:
                return None
            target = quoted((writes.paths + writes.unresolved)[0])
            return Decision("deny", "commands.allow", f"A redirection writes {target}, and none may", LEAVE_OUT)
        denial = self.paths.judge(writes, call)
        if denial is None:
            return None
        advice = _GIVE_PLAIN_PATH if denial.rule == Paths.KEY else denial.advice
        return Decision("deny", denial.rule, f"A redirection writes a file. {denial.reason}", advice)

    def holds_writes(self) -> bool:
        """Say whether a line that passes can write only by a redirection, as far as the programs are known."""
        return "allow" in self.entries and not any(kind == "hollow" for kind, _ in self.warnings("terminal"))

    def explain(self) -> str:
        return "; ".join(f"{name} [{', '.join(entries)}]" for name, entries in self.entries.items())

    def warnings(self, tool: str) -> Iterator[tuple[str, str]]:
        from ..bash.allow_list import AllowEntry
        from ..bash.deny_list import YES, DenyList
        from ..bash.programs import risk_of

        if builtin_access(tool) and tool not in _SHELL_TOOLS:
            yield "hollow", f"commands does nothing here: {tool} is given no command line"
        for entry in self.entries.get("deny", []):
            if entry.endswith(" ..."):
                yield "typo", f"commands: `{entry}` denies nothing; leave out `...`, which is for `allow`"
        denied = DenyList(self.entries.get("deny", []))
        for entry in self.entries.get("allow", []):
            allowed = AllowEntry.parse(entry)
            words = allowed.words
            fit, denying = denied.closest([*words])
            power = risk_of(allowed)
            if denying and fit == YES:
                yield "typo", f"commands: `{entry}` is never allowed, as `{denying.text}` is denied"
            elif words[0] == "eval":
                yield "typo", "commands: `eval` is never allowed, as it cannot be judged"
            elif power:
                yield "hollow", f"commands: `{entry}` {power}"

    @classmethod
    def combine(cls, checks: Sequence[Commands]) -> AllowDeny:
        return combine_lists([check.entries for check in checks], _is_covered)

    @classmethod
    def observe(cls, call: Call) -> list[str]:
        from ..bash.allow_list import EVERY_FORM, AllowList
        from ..bash.programs import first_words

        try:
            effects = call.effects() if call.tool == "terminal" else None
        except Undecided:
            return []  # a list from the other lines is still of use, and `replay` names this one
        entries = []
        for run in effects.runs if effects else ():
            wanted = first_words(run.words)
            words = [word for word in wanted if isinstance(word, str) and word.isprintable()]
            if words != wanted or words == ["eval"]:
                continue
            entry = entry_text(words)
            refusal = AllowList([entry], []).refusal(run)
            if refusal:  # it wrote something, as `sed -i` does, or the log cannot show that it did not
                entry = f"{entry} {EVERY_FORM}"
            entries.append(entry)
        return entries

    def unlisted(self, observed: Iterable[str]) -> list[str]:
        return [entry for entry in observed if not _is_covered(entry, self.entries.get("allow", [entry]))]

    @classmethod
    def propose(cls, observed: set[str], present: AllowDeny | None) -> AllowDeny | None:
        if not 0 < len(observed) <= MAX_ENTRIES or (present and "allow" in present):
            return present
        from ..bash.deny_list import YES, DenyList

        denied = DenyList((present or {}).get("deny", []))
        allow = [entry for entry in sorted(observed) if denied.closest([*entry.split()])[0] != YES]
        return {"allow": allow} | (present or {})


def _is_covered(entry: str, allow: list[str]) -> bool:
    """Say whether an allow list covers all that another entry does."""
    from ..bash.allow_list import AllowEntry

    wanted = AllowEntry.parse(entry)
    for other in map(AllowEntry.parse, allow):
        if other.covers(wanted):
            return True
        if other.is_git_prefix() and wanted.words[:2] == other.words:
            return wanted.is_git_prefix() or _is_covered(entry_text(wanted.without_git_prefix()), allow)
    return False


def entry_text(words: list[str]) -> str:
    """Join an entry's words into one text, with quotes only where a word needs them."""
    import shlex

    return " ".join(word if re.fullmatch(r"\[|~/[\w./-]*", word) else shlex.quote(word) for word in words)


def _entry(node: Node) -> str:
    """Read one item under `allow` or `deny`, and return it in normal form."""
    from ..bash.parser import plain_words

    words = plain_words(node.text().strip()[:1001])
    if not words or len(node.text()) > 1000:
        raise node.error(
            "expected a program and its first words, such as `git log`, without wildcards, variables or operators; "
            "any further arguments are covered"
        )
    if words == ["..."]:
        raise node.error("`...` stands after a program, as in `sed ...`")
    if any(word.endswith(",") for word in words):
        raise node.error("it is read as one command; write several as [a, b]")
    return entry_text(words)
