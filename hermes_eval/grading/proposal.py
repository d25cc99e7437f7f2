"""Propose an `expect` from what a job's good attempts have in common, and try it on past attempts."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence

from ..scoring.settings import Expect
from .attempt import AttemptTranscript, Outline, outline_of
from .calls import FILE_WRITERS, may_change, worked
from .grade import grade_attempt

MOST_PATTERNS = 2
USUAL_SHARE = 0.75  # of the good attempts; the others may have failed in a way that no finding shows
FEWEST_TO_RULE_OUT = 5  # good attempts, before "it never was silent" or "it never repeated itself" means much


def propose_expect(good: Sequence[AttemptTranscript]) -> Expect:
    """Propose the entries that are usual among a job's good attempts, of which there must be some, oldest first."""
    reports = [attempt for attempt in good if attempt.silenced_text is None]
    hashes = [outline_of(attempt).answer_hash for attempt in reports]
    always_differs = all(one != other for one, other in itertools.pairwise(hashes))
    has_cron_history = good[0].kind == "cron" and len(reports) >= FEWEST_TO_RULE_OUT
    return Expect(
        tools=_usual([_tools_that_worked(attempt) for attempt in good]),
        answer_matches=_usual_words(reports),
        must_report=has_cron_history and len(reports) == len(good),
        differs_from_last=has_cron_history and always_differs,
        files_updated=_usual([_written_files(attempt) for attempt in good]),
    )


def broken_entries(expect: Expect, attempts: Sequence[AttemptTranscript]) -> list[list[str]]:
    """List, for each of a job's past attempts in order, how it would have broken an `expect`.

    Files cannot be looked at as they were then, so one counts as not updated if no call could have written it.
    """
    broken = []
    last: Outline | None = None
    for attempt in attempts:
        grade = grade_attempt(attempt, expect, last=last)
        reasons = [finding.evidence for finding in grade.findings_under(expect) if finding.kind == "expectation"]
        ran_a_program = any(may_change(call) and call.tool not in FILE_WRITERS for call in attempt.work_calls)
        for path in expect.files_updated:
            if path not in _written_files(attempt) and not ran_a_program:
                reasons.append(f"no call wrote it (files_updated: {path})")
        broken.append(reasons)
        if attempt.silenced_text is None:
            last = grade.outline
    return broken


def _written_files(attempt: AttemptTranscript) -> list[str]:
    """List the files that an attempt changed with a file tool, apart from temporary ones."""
    paths = []
    for call in attempt.calls:
        path = str(call.arguments.get("path") or "")
        is_temporary = path.startswith("/tmp/") and path not in attempt.task
        can_be_listed = path and not set(path) & set("*$") and "<secret>" not in path
        if call.ok and call.tool in FILE_WRITERS and can_be_listed and not is_temporary:
            paths.append(path)
    return paths


def _tools_that_worked(attempt: AttemptTranscript) -> list[str]:
    return [call.tool for call in attempt.work_calls if worked(call)]


def _usual_words(reports: Sequence[AttemptTranscript]) -> tuple[str, ...]:
    """Make patterns of the longest words that the reports share with the task. Those name what the job is about."""
    if not reports:
        return ()
    words = re.findall(r"[^\W\d_]{5,30}", reports[-1].task[:4000].lower())
    used = []
    for attempt in reports:
        answer = attempt.full_answer.lower()
        used.append([word for word in words if word in answer and word != "secret"])
    longest = sorted(_usual(used), key=len, reverse=True)
    return tuple(f"(?i){word}" for word in longest[:MOST_PATTERNS])


def _usual(lists: Sequence[list[str]]) -> tuple[str, ...]:
    """Return the items that are in most of the lists."""
    counts: Counter[str] = Counter()
    for items in lists:
        counts.update(dict.fromkeys(items, 1))
    return tuple(item for item, count in counts.items() if count >= USUAL_SHARE * len(lists))
