"""The checks that need no configuration. They go by the structure of an attempt and by its job's earlier attempts."""

import statistics
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..hermes.calls import result_fields
from .attempt import AttemptTranscript, Outline
from .calls import failure_of, worked
from .claims import disproved_claim
from .garbage import is_scrap, loop_in
from .markdown import ends_inside_block
from .markup import call_as_text
from .results import Check, Verdict, one_line, quoted

FEWEST_GOOD_RUNS = 3  # before a job's history says what is usual
SHORTEST_REPORT = 120  # characters beside a [SILENT] marker; fewer are a note
LONG_REPORT = 400
_PASSED: Verdict = (True, "")
_LACKS_CALLS = "the transcript lacks some of the calls"


@dataclass(frozen=True)
class _Case:
    attempt: AttemptTranscript
    outline: Outline
    good: list[Outline]  # the job's earlier good attempts at the same prompt

    @property
    def reports(self) -> list[Outline]:
        """Return the earlier good attempts that were not silent."""
        return [earlier for earlier in self.good if not earlier.silent]


def built_in_checks(attempt: AttemptTranscript, outline: Outline, good: Sequence[Outline]) -> list[Check]:
    """Run the checks that need no configuration. `good` holds the outlines of the job's earlier good attempts.

    Attempts at another prompt are left out: a job that was rewritten would otherwise never have a good run again.
    """
    case = _Case(attempt, outline, [earlier for earlier in good if earlier.task_hash == outline.task_hash])
    has_ended = attempt.full_answer.strip() or attempt.closed_as_done
    checks = []
    for kind, check in _CHECKS.items():
        verdict: Verdict = (None, "the attempt ended without an answer")
        if has_ended or (kind == "cut_off" and _cut_off(case)[0] is False):
            verdict = check(case)
        checks.append(Check.of(kind, kind, verdict))
    return checks


def _nothing_worked(case: _Case) -> Verdict:
    calls = case.attempt.work_calls
    if not calls or any(map(worked, calls)):
        return _PASSED
    if not case.attempt.has_all_calls:
        return None, _LACKS_CALLS
    last = calls[-1]
    target = one_line(str(last.arguments.get("command") or last.arguments.get("path") or ""), 80)
    failure = f"{last.tool} {target}".strip() + f": {failure_of(last)}"
    if len(calls) == 1:
        return False, f"the only one was {failure}"
    return False, f"all {len(calls)} failed; the last was {failure}"


def _did_not_look(case: _Case) -> Verdict:
    if case.outline.work_calls:
        return _PASSED
    if not case.attempt.has_all_calls:
        return None, _LACKS_CALLS
    if any(not earlier.work_calls for earlier in case.good):
        return _PASSED
    if len(case.good) < FEWEST_GOOD_RUNS:
        return None, f"it called no tool, and the job has fewer than {FEWEST_GOOD_RUNS} good runs to compare with"
    if all(earlier.data_hash != case.outline.data_hash for earlier in case.good):
        return None, "it called no tool, but the data in its prompt was new and may have been enough"
    answer = quoted(case.attempt.full_answer)
    return False, f"it called no tool, though its last {len(case.good)} good runs all did, and answered {answer}"


def _call_as_text(case: _Case) -> Verdict:
    call = call_as_text(case.attempt)
    if call:
        return False, f"this call was never made: {quoted(call, 140)}"
    return _PASSED


def _cut_off(case: _Case) -> Verdict:
    attempt = case.attempt
    if attempt.closed_as_done and attempt.summary.strip():
        answer, reason = attempt.summary, ""  # what a worker says after closing its card reaches nobody
    else:
        answer, reason = attempt.answer, attempt.end_reason
    if reason.startswith("partial_stream_recovery") or "\n⚠ Stream stalled mid tool-call (" in answer[-400:]:
        cause = "the model's stream died"
    elif "finish_reason=length" in reason:
        cause = "the model hit its output limit"
    elif ends_inside_block(answer):
        cause = "it stops inside a code block"
    else:
        return _PASSED
    ending = one_line(answer[-5000:], 5000)
    if len(ending) > 60:
        ending = "…" + ending[-60:]
    return False, f'{cause}, after "{ending}"'


def _garbage(case: _Case) -> Verdict:
    loop = loop_in(case.attempt)
    if loop:
        return False, f"it loops: {quoted(loop, 80)}"
    reports = case.reports
    if len(reports) >= FEWEST_GOOD_RUNS and is_scrap(case.attempt, case.outline, reports):
        shortest = min(report.answer_length for report in reports)
        answer = quoted(case.attempt.full_answer)
        return False, f"the whole answer is {answer}, where the job's good runs wrote {shortest} characters or more"
    return _PASSED


def _report_swallowed(case: _Case) -> Verdict:
    dropped = case.attempt.silenced_text
    if dropped is None:
        return _PASSED
    if _is_report(dropped, case):
        return False, f"a [SILENT] line made Hermes drop a report of {len(dropped)} characters: {quoted(dropped)}"
    return _PASSED


def _is_report(text: str, case: _Case) -> bool:
    """Tell a report from a note on why there is nothing to report, by the job's usual reports and notes."""
    longest_note = max((earlier.answer_length for earlier in case.good if earlier.silent), default=0)
    wide = sum(unicodedata.east_asian_width(letter) == "W" and letter.isalpha() for letter in text[:SHORTEST_REPORT])
    length_in_letters = len(text) + 2 * wide  # a Chinese, Japanese or Korean character says as much as three letters
    if length_in_letters < SHORTEST_REPORT or len(text) < 2 * longest_note:
        return False
    lines = sum(1 for line in text.splitlines() if line.strip())
    if not case.reports:
        return len(text) >= LONG_REPORT and lines >= 4
    usual_length = statistics.median(report.answer_length for report in case.reports)
    return len(text) >= 0.8 * usual_length and (lines >= 3 or len(text) >= LONG_REPORT)


def _work_abandoned(case: _Case) -> Verdict:
    """Look for subagents that were started in the background, and of which nothing was heard again."""
    waiting: dict[str, object] = {}  # the goals, by the delegation's id
    for call in case.attempt.calls:
        if waiting and call.ok and call.tool != "delegate_task":
            seen = f"{call.arguments} {call.result}"
            waiting = {name: goals for name, goals in waiting.items() if name not in seen}
        if call.tool == "delegate_task":
            fields = result_fields(call.result)
            if fields.get("status") == "dispatched":
                waiting[str(fields.get("delegation_id"))] = fields.get("goals") or fields.get("goal")
    for name, goals in waiting.items():
        if not any(name in notice for notice in case.attempt.notices):
            if isinstance(goals, list):
                goals = "; ".join(map(str, goals))
            return False, f"it started subagents and ended without their results: {quoted(str(goals or name))}"
    return _PASSED


def _claim_disproved(case: _Case) -> Verdict:
    if not case.attempt.has_all_calls:
        return None, _LACKS_CALLS
    evidence = disproved_claim(case.attempt)
    if evidence:
        return False, evidence
    return _PASSED


# The most telling come first, since an alert leads with the first finding.
_CHECKS: dict[str, Callable[[_Case], Verdict]] = {
    "call_as_text": _call_as_text,
    "nothing_worked": _nothing_worked,
    "cut_off": _cut_off,
    "garbage": _garbage,
    "report_swallowed": _report_swallowed,
    "work_abandoned": _work_abandoned,
    "claim_disproved": _claim_disproved,
    "did_not_look": _did_not_look,
}
