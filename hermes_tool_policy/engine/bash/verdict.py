"""Judge what a line can do by an `allow` and a `deny` list."""

from __future__ import annotations

from ..calls import Undecided
from ..checks.base import Decision
from .allow_list import AllowList
from .deny_list import MAYBE, YES, DenyList
from .effects import Effects, Run
from .syntax import Computed, Hidden

LEAVE_OUT = "Do not retry it or work around it: leave that part out, or say that it is not allowed."
REWRITE = "Do not retry it unchanged: write plain commands, with names and values spelt out."
NOT_SHOWN = "the log has only part of its command"


def quoted(part: object) -> str:
    """A part of a line as a deny shows it: short, and on one line."""
    text = "".join(char if char.isprintable() else " " for char in str(part)[:121])
    return f"`{text[:120]}...`" if len(text) > 120 else f"`{text}`"


class Lists:
    """The two lists of one entry. `allow` is None if there is none."""

    def __init__(self, allow: list[str] | None, deny: list[str]) -> None:
        self.allow = None if allow is None else AllowList(allow, deny)
        self.deny = DenyList(deny)

    def judge(self, effects: Effects) -> Decision | None:
        """A deny, or None. Raises Undecided for what cannot be judged, unless an allow list refuses it."""
        if effects.unreadable:
            return Decision("deny", "commands", f"The line cannot be judged: {effects.unreadable}", REWRITE)
        doubts = list(effects.doubts)
        is_partial = effects.is_partial
        for run in effects.runs:
            fit, entry = self.deny.closest(run.words)
            if entry and fit == YES:
                return Decision("deny", "commands.deny", f"{quoted(run)} is off limits ({entry.text})", LEAVE_OUT)
            if isinstance(run.words[0], Hidden) or (fit == MAYBE and _has_gap(run)):
                is_partial = True
            elif entry:
                doubts.append((f"a computed word could make it `{entry.text}`", str(run)))
        for run in effects.runs:
            if not self.allow or isinstance(run.words[0], Computed):  # a computed name is among the doubts
                continue
            refusal = self.allow.refusal(run)
            if refusal and refusal.is_certain:
                return Decision("deny", "commands.allow", f"{quoted(run)} {refusal.why}", LEAVE_OUT)
            if refusal:
                is_partial = True
        if doubts:
            why, part = doubts[0]
            if not self.allow:
                raise Undecided(why)
            return Decision("deny", "commands", f"{quoted(part)} cannot be judged: {why}", REWRITE)
        if is_partial:
            raise Undecided(NOT_SHOWN)
        return None


def _has_gap(run: Run) -> bool:
    return any(isinstance(word, Hidden) for word in run.words)
