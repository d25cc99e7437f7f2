"""Judge what a line can do by an `allow` and a `deny` list."""

from __future__ import annotations

from ..calls import Undecided, Unjudgeable
from ..checks.base import Decision
from .allow_list import AllowList
from .deny_list import MAYBE, YES, DenyList
from .effects import Effects, Invocation
from .syntax import HIDE_NO_PROGRAM, STEERS_PROGRAMS, Computed, Hidden

LEAVE_OUT = "Do not retry it or work around it: leave that part out, or say that it is not allowed."
REWRITE = "Do not retry it unchanged: write plain commands, with names and values spelt out."
NOT_SHOWN = "the log has only part of its command"


def quoted(part: object) -> str:
    """Quote a part of a line for a deny message: short, and on one line."""
    text = "".join(char if char.isprintable() else " " for char in str(part)[:121])
    return f"`{text[:120]}...`" if len(text) > 120 else f"`{text}`"


class CommandLists:
    """The `allow` and `deny` lists of one `commands` check. `allow` is None if the check has no such list."""

    def __init__(self, allow: list[str] | None, deny: list[str]) -> None:
        self.allow = None if allow is None else AllowList(allow, deny)
        self.deny = DenyList(deny)

    def judge(self, effects: Effects) -> Decision | None:
        """Return a deny for a line, or None. Raise Undecided if it cannot be judged and no allow list refuses it."""
        if effects.unreadable:
            return Decision("deny", "commands", f"The line cannot be judged: {effects.unreadable}", REWRITE)
        doubts = [doubt for doubt in effects.doubts if self.allow or doubt[0] not in HIDE_NO_PROGRAM]
        is_partial = effects.is_partial
        for run in effects.runs:
            fit, entry = self.deny.closest(run.words)
            if entry and fit == YES:
                return Decision("deny", "commands.deny", f"{quoted(run)} is off limits ({entry.text})", LEAVE_OUT)
            if isinstance(run.words[0], Hidden) or (fit == MAYBE and _has_gap(run)):
                is_partial = True
            elif entry:
                doubts.append((f"a computed word could make it `{entry.text}`", str(run)))
        if doubts and doubts[0][0] == STEERS_PROGRAMS:  # the variable is the cause, and not the command that it holds
            return _cannot_judge(*doubts[0])
        for run in effects.runs:
            if not self.allow or isinstance(run.words[0], Computed):  # a computed name is among the doubts
                continue
            refusal = self.allow.refusal(run)
            if refusal and refusal.is_certain:
                return Decision("deny", "commands.allow", f"{quoted(run)} {refusal.why}", LEAVE_OUT)
            if refusal:
                is_partial = True
        if doubts and self.allow:
            return _cannot_judge(*doubts[0])
        if doubts:
            raise Unjudgeable(doubts[0][0])
        if is_partial:
            raise Undecided(NOT_SHOWN)
        return None


def _cannot_judge(why: str, part: str) -> Decision:
    return Decision("deny", "commands", f"{quoted(part)} cannot be judged: {why}", REWRITE)


def _has_gap(run: Invocation) -> bool:
    return any(isinstance(word, Hidden) for word in run.words)
