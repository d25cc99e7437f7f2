"""Check `deny_args`: regular expressions that must not be found in an argument."""

from __future__ import annotations

import functools
import re
import zlib

from ..calls import Call, Undecided
from ..regexes import first_match, quick_up_to
from ..tools import ARGUMENTS
from .base import Check, Decision, first_denial

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Sequence

    from ...common.yamlfile import Node

_LOOKS_AT_EDGES = r"\(\?<?!|\$|\\Z|\^|\\A"


class DenyArgs(Check):
    """Denies a call if a pattern is found in its argument. The patterns are kept by lower-case argument name."""

    KEY = "deny_args"

    def __init__(self, value: dict[str, list[str]]) -> None:
        self.patterns = {argument: list(dict.fromkeys(patterns)) for argument, patterns in value.items()}
        self._digests = {
            argument: {f"{zlib.crc32(ascii((argument, pattern)).encode()):08x}" for pattern in patterns}
            for argument, patterns in value.items()
        }

    @classmethod
    def parse(cls, node: Node) -> DenyArgs | None:
        value: dict[str, list[str]] = {}
        for argument, patterns in node.mapping().items():
            value.setdefault(argument.lower(), []).extend(map(_pattern, patterns.sequence()))
        return cls(value) if value else None

    def dump(self) -> dict[str, list[str]]:
        return self.patterns

    def decide(self, call: Call) -> Decision | None:
        return first_denial([functools.partial(self._decide_argument, name) for name in self.patterns], call)

    def _decide_argument(self, name: str, call: Call) -> Decision | None:
        """Search one argument. If the log has only pieces of it, no match counts only if the hook found none."""
        argument = call.argument(name)
        patterns = self.patterns[name]
        if argument.why_partial:  # a piece's edge is not the argument's
            patterns = [pattern for pattern in patterns if not re.search(_LOOKS_AT_EDGES, pattern)]
        found = first_match(patterns, argument.texts)
        if found is not None:
            return Decision("deny", f"deny_args.{name}", f"Its {name} matches {found[:200]}")
        if argument.why_partial and not self._digests[name] <= call.cleared:
            raise Undecided(argument.why_partial)
        call.cleared |= self._digests[name]
        return None

    def explain(self) -> str:
        return "; ".join(f"{name} matches none of [{', '.join(found)}]" for name, found in self.patterns.items())

    def warnings(self, tool: str) -> Iterator[tuple[str, str]]:
        import difflib

        known = ARGUMENTS.get(tool, "").split()
        for argument, patterns in self.patterns.items():
            if known and argument not in known:
                nearest = difflib.get_close_matches(argument, known, n=1, cutoff=0)[0]
                yield "typo", f"deny_args: {tool} has no argument {argument!r}; did you mean {nearest!r}?"
            for pattern in patterns:
                if quick_up_to(pattern) < 20:
                    yield (
                        "slow",
                        f"deny_args: {pattern} may be very slow; where it runs out of time, `on_error` decides",
                    )

    def arguments(self) -> Iterable[str]:
        return self.patterns

    @classmethod
    def combine(cls, checks: Sequence[DenyArgs]) -> dict[str, list[str]]:
        value: dict[str, list[str]] = {}
        for check in checks:
            for argument, patterns in check.patterns.items():
                value.setdefault(argument, []).extend(patterns)
        return value


def _pattern(node: Node) -> str:
    text = node.pattern().pattern
    if "\b" in text:
        raise node.error("in double quotes \\b is a backspace; put the pattern in single quotes")
    if not text:
        raise node.error("an empty pattern matches every call; use `action: deny` for that")
    return text
