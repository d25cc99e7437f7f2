"""The results of grading: how each check came out, and the findings that the failed ones give."""

from dataclasses import dataclass
from typing import Literal

from hermes_tool_policy.common.masking import mask

LONGEST_DETAIL = 300

Outcome = Literal["passed", "failed", "not_checked"]
Verdict = tuple[bool | None, str]  # whether it passed, or None if that cannot be told; and why
_OUTCOMES: dict[bool | None, Outcome] = {True: "passed", False: "failed", None: "not_checked"}


@dataclass(frozen=True)
class Finding:
    """One fact that says an attempt did not do its job."""

    kind: str  # one of FINDINGS in scoring/settings.py
    evidence: str  # one masked line


@dataclass(frozen=True)
class Check:
    """One thing that was checked of an attempt, and how it came out."""

    kind: str  # the finding that it gives if it fails
    name: str  # the kind again, or the entry of `expect`, such as "tools: read_file"
    outcome: Outcome
    detail: str  # one masked line: the evidence, or why it was not checked

    @classmethod
    def of(cls, kind: str, name: str, verdict: Verdict) -> "Check":
        """Make a check from a verdict, with its detail masked and cut to one line."""
        passed, detail = verdict
        return cls(kind, name, _OUTCOMES[passed], one_line(detail, LONGEST_DETAIL))


def one_line(text: str, limit: int) -> str:
    """Mask a text and cut it to one printable line. Masking comes first, since it would miss half a key."""
    masked = mask(text[: limit + 10_000])
    line = " ".join(masked.split())[: limit + 1]
    line = "".join(character for character in line if character.isprintable())
    if len(line) > limit:
        return line[: limit - 1] + "…"
    return line


def quoted(text: str, limit: int = 100) -> str:
    """Quote the start of a text for a check's detail."""
    return f'"{one_line(text, limit)}"'
