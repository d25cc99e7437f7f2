"""Grade an attempt, and tell what a stored grade means under today's `expect`."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from ..scoring.settings import Expect
from .attempt import AttemptTranscript, Outline, outline_of
from .expect import answer_checks, entry_name, outline_checks
from .findings import built_in_checks
from .results import Check, Finding

HISTORY_LENGTH = 20  # the latest good attempts that say what is usual for a job


@dataclass
class Grade:
    """What grading found out about one attempt. It is small, and has no text beyond a line for each check."""

    outline: Outline | None = None  # None if there was no transcript
    checks: list[Check] = field(default_factory=list)
    repeats_last: bool | None = None  # whether the answer is the job's last one again; None if there was none

    @classmethod
    def without_transcript(cls, why: str) -> "Grade":
        """Make the grade of an attempt whose transcript cannot be read."""
        return cls(checks=[Check.of("answer", "answer", (None, why))])

    def to_json(self) -> dict[str, Any]:
        """Return the grade as plain values, for storing. A built-in check that passed is kept as its name alone."""
        checks: list[object] = []
        for check in self.checks:
            if check == Check(check.kind, check.kind, "passed", ""):
                checks.append(check.kind)
            else:
                checks.append(asdict(check))
        return asdict(self) | {"checks": checks}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Grade":
        """Read a stored grade. Keys that a later release added are passed over."""
        grade = cls(repeats_last=stored.get("repeats_last"))
        if stored.get("outline"):
            known = stored["outline"].keys() & {one.name for one in fields(Outline)}
            grade.outline = Outline(**{key: stored["outline"][key] for key in known})
        for check in stored.get("checks", ()):
            if isinstance(check, str):
                grade.checks.append(Check(check, check, "passed", ""))
            else:
                grade.checks.append(Check(check["kind"], check["name"], check["outcome"], check["detail"]))
        return grade

    def checks_under(self, expect: Expect) -> list[Check]:
        """List the checks as they stand under an `expect`, which may have been edited since the attempt was graded.

        An entry that is gone no longer counts. A new entry is checked if the outline is enough for it.
        """
        checks = [check for check in self.checks if check.kind != "expectation"]
        if self.outline:
            checks += outline_checks(expect, self.outline, self.repeats_last)
        stored = {check.name: check for check in self.checks}
        for name in _entries_checked_once(expect):
            why = "only `hermes-eval grade` checks this, when an attempt is new"
            if not self.outline:
                why = "there is no transcript"
            checks.append(stored.get(name) or Check("expectation", name, "not_checked", why))
        for index, check in enumerate(checks):
            if check.kind in expect.ignore and check.outcome == "failed":
                checks[index] = Check(check.kind, check.name, "not_checked", f"`expect` ignores it: {check.detail}")
        return checks

    def findings_under(self, expect: Expect) -> list[Finding]:
        """List the findings under an `expect`, the most telling first. Any one of them makes the attempt not done."""
        findings = []
        for check in self.checks_under(expect):
            if check.outcome == "failed" and check.name == check.kind:
                findings.append(Finding(check.kind, check.detail))
            elif check.outcome == "failed":
                findings.append(Finding(check.kind, f"{check.detail} ({check.name[:100]})"))
        return sorted(findings, key=lambda finding: finding.kind == "judged_undone")


def grade_attempt(
    attempt: AttemptTranscript, expect: Expect, good: Sequence[Outline] = (), last: Outline | None = None
) -> Grade:
    """Grade an attempt by its transcript alone. This opens no file, runs no command and asks no judge.

    `good` holds the outlines of the job's earlier good attempts, the oldest first. `last` is that of its latest
    earlier attempt that delivered an answer, good or not.
    """
    outline = outline_of(attempt)
    checks = built_in_checks(attempt, outline, good[-HISTORY_LENGTH:]) + answer_checks(expect, attempt)
    grade = Grade(outline, checks)
    if last:
        grade.repeats_last = last.answer_hash == outline.answer_hash
    return grade


def _entries_checked_once(expect: Expect) -> list[str]:
    """Name the entries that need the answer's text, the machine's state or the judge."""
    names = [entry_name("answer_matches", pattern) for pattern in expect.answer_matches]
    names += [entry_name("answer_not_matches", pattern) for pattern in expect.answer_not_matches]
    names += [entry_name("files_updated", path) for path in expect.files_updated]
    if expect.check:
        names.append(entry_name("check", expect.check))
    if expect.rubric:
        names.append(entry_name("rubric", expect.rubric))
    return names
