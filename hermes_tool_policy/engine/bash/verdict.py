"""Judge what a line can do by an `allow` and a `deny` list."""

from __future__ import annotations

from ..calls import Undecided
from ..checks.base import Decision
from .effects import Effects, Run
from .entries import MAYBE, YES, AllowList, DenyList, writing_part
from .syntax import Computed, Hidden

LEAVE_OUT = "Do not retry it or work around it: leave that part out, or say that it is not allowed."
REWRITE = "Do not retry it unchanged: write plain commands, with names and values spelt out."
NOT_SHOWN = "the log has only part of its command"
_MAX_LISTED = 600  # characters of the allow list that a deny shows


def quoted(part: object) -> str:
    """A part of a line as a deny shows it: short, and on one line."""
    text = "".join(char if char.isprintable() else " " for char in str(part)[:121])
    return f"`{text[:120]}...`" if len(text) > 120 else f"`{text}`"


class Lists:
    """The two lists of one entry. `allow` is None if there is none."""

    def __init__(self, allow: list[str] | None, deny: list[str]) -> None:
        self.allow = None if allow is None else AllowList(allow)
        self.deny = DenyList(deny)
        self.listed = ", ".join(allow or ["none"])
        if len(self.listed) > _MAX_LISTED:
            self.listed = self.listed[:_MAX_LISTED].rpartition(", ")[0] + " and more"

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
        if self.allow:
            for run in effects.runs:
                denial = self._by_allow(self.allow, run)
                if denial and self.allow.might_fit(run.words):
                    is_partial = True
                elif denial:
                    return denial
        if doubts:
            why, part = doubts[0]
            if not self.allow:
                raise Undecided(why)
            return Decision("deny", "commands", f"{quoted(part)} cannot be judged: {why}", REWRITE)
        if is_partial:
            raise Undecided(NOT_SHOWN)
        return None

    def _by_allow(self, allow: AllowList, run: Run) -> Decision | None:
        if isinstance(run.words[0], Computed):  # a computed name is among the doubts
            return None
        entry = allow.entry_for(run.words) or allow.spelt_out(run)
        if not entry:
            reason = f"{quoted(run)} is not one of the allowed commands ({self.listed})"
            return Decision("deny", "commands.allow", reason, LEAVE_OUT)
        part = writing_part(run.words, entry)
        if part:
            reason = f"{quoted(run)} is allowed only for reading, not with {part}"
            return Decision("deny", "commands.allow", reason, LEAVE_OUT)
        return None


def _has_gap(run: Run) -> bool:
    return any(isinstance(word, Hidden) for word in run.words)
