"""Propose an `expect` from what a job's good attempts have in common."""

import itertools
import re
from collections.abc import Sequence

from ..scoring.settings import Expect
from .attempt import AttemptTranscript, outline_of
from .calls import worked

MOST_PATTERNS = 2
FEWEST_TO_RULE_OUT = 5  # good attempts, before "it never was silent" or "it never repeated itself" means much


def propose_expect(good: Sequence[AttemptTranscript]) -> Expect:
    """Propose the entries that every one of the good attempts, oldest first, would have met."""
    reports = [attempt for attempt in good if attempt.silenced_text is None]
    hashes = [outline_of(attempt).answer_hash for attempt in reports]
    always_differs = all(one != other for one, other in itertools.pairwise(hashes))
    return Expect(
        tools=_in_all([_tools_that_worked(attempt) for attempt in good]),
        answer_matches=_common_words(reports),
        must_report=good[0].kind == "cron" and len(reports) == len(good) >= FEWEST_TO_RULE_OUT,
        differs_from_last=good[0].kind == "cron" and always_differs and len(reports) >= FEWEST_TO_RULE_OUT,
        files_updated=_in_all([written_files(attempt) for attempt in good]),
    )


def written_files(attempt: AttemptTranscript) -> list[str]:
    """List the files that an attempt changed with `write_file` or `patch`, apart from temporary ones."""
    paths = []
    for call in attempt.calls:
        path = str(call.arguments.get("path") or "")
        is_temporary = path.startswith("/tmp/") and path not in attempt.task
        if call.ok and call.tool in ("write_file", "patch") and path and not is_temporary:
            paths.append(path)
    return paths


def _tools_that_worked(attempt: AttemptTranscript) -> list[str]:
    return [call.tool for call in attempt.work_calls if worked(call)]


def _common_words(reports: Sequence[AttemptTranscript]) -> tuple[str, ...]:
    """Make patterns of the longest words that the task and every report share. Those name what the job is about."""
    if not reports:
        return ()
    answers = [attempt.full_answer.lower() for attempt in reports]
    words = dict.fromkeys(re.findall(r"[^\W\d_]{5,30}", reports[-1].task[:4000].lower()))
    shared = [word for word in words if all(word in answer for answer in answers)]
    shared.sort(key=len, reverse=True)
    return tuple(f"(?i){word}" for word in shared[:MOST_PATTERNS])


def _in_all(lists: Sequence[list[str]]) -> tuple[str, ...]:
    """Return the items that are in every list, in the order of the last."""
    shared = set(lists[0]).intersection(*lists)
    return tuple(item for item in dict.fromkeys(lists[-1]) if item in shared)
