"""Say why a run was flagged, with each value against its limit."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from hermes_tool_policy.common.jsonl import JsonObject

from ..scoring.settings import Limits, Settings
from ..store.run import BAD_OUTCOMES, ENDED_BADLY, TOOL_ERRORS, StoredRun, mapping, mappings, number, text, texts
from ..words import LABELS, count, figure, plural, span
from .attempts import Attempt

ENDINGS = {
    "interrupted": "interrupted",
    "hard_stopped": "halted by Hermes' loop guard",
    "out_of_budget": "ran out of iterations",
    "error": "ended with an error",
    "no_ending": "died without logging an ending",
    "over_limit": "stopped by a limit of the policy",
    "job_failed": "failed by the scheduler",
    "not_delivered": "the answer reached nobody",
    "attachment_lost": "an attachment was not sent",
    "card_left_open": "the worker left its card open",
    "expectation": "did not do what its agent type expects",
    "nothing_worked": "no tool call worked",
    "did_not_look": "answered without looking",
    "call_as_text": "wrote a tool call as text",
    "cut_off": "the answer is cut off",
    "garbage": "the answer is garbage",
    "report_swallowed": "its report was dropped",
    "work_abandoned": "left its subagents' work behind",
    "claim_disproved": "claimed work that it did not do",
    "judged_undone": "judged not done",
    "terminal_denied": "the policy denied every terminal call",
}
# By reason, the source of the errors that tell its cause.
_CAUSES = {"over_limit": "limit", "job_failed": "cron", "not_delivered": "delivery", "attachment_lost": "delivery"}
_DEGRADATIONS = {
    "cut_short": "the answer was truncated or salvaged",
    "card_blocked": "the worker blocked its card",
    "skill_missing": "ran without one of the job's skills, which could not be loaded",
}


@dataclass(frozen=True)
class Rise:
    """One regression of a run: a metric's value against the median of the job's recent runs."""

    metric: str
    value: float | None
    median: float | None
    ratio: float | None

    @property
    def text(self) -> str:
        """The value against its median, in words."""
        label = LABELS.get(self.metric, self.metric)
        words = f"{label} {figure(self.metric, self.value)} against a median of {figure(self.metric, self.median)}"
        if self.ratio:
            words += f" ({self.ratio:.1f}×)"
        return words


def rises(run: StoredRun) -> list[Rise]:
    """Return the regressions that the collector found in a run."""
    if not run.regressed:
        return []
    found = []
    for item in mappings(run.record().get("regressions")):
        metric = text(item.get("metric")) or "?"
        found.append(Rise(metric, number(item.get("value")), number(item.get("median")), number(item.get("ratio"))))
    return found


@dataclass(frozen=True)
class Flag:
    """One reason for which a run is failed, degraded or regressed."""

    flag: str  # failed, degraded or regression
    reason: str
    value: float | None
    limit: float | None
    text: str


def ending(run: StoredRun, record: Mapping[str, object]) -> str:
    """Return the first reason for which a run ended badly."""
    if run.labels.outcome in BAD_OUTCOMES:
        return run.labels.outcome
    for reason in texts(record.get("failed_reasons")):
        if reason != TOOL_ERRORS:
            return reason
    return "no_ending" if run.labels.outcome == "unknown" else "error"


def explain(run: StoredRun, settings: Settings) -> list[Flag]:
    """List the flags of a run. Limits are those stored with it; today's settings stand in for any that are not."""
    record = run.record()
    stored = mapping(record.get("limits"))
    usable = {key: stored[key] for key in Limits._fields if number(stored.get(key)) is not None}
    limits = settings.limits_for(run.labels.job[1])._replace(**usable)
    flags = []
    if isinstance(run, Attempt) and run.cause:
        words = ": ".join(texts([ENDINGS.get(run.cause, run.cause.replace("_", " ")), run.error]))
        flags.append(Flag("failed", run.cause, None, None, words))
    elif run.labels.result == ENDED_BADLY:
        for reason in dict.fromkeys([ending(run, record), *texts(record.get("failed_reasons"))]):
            if reason != TOOL_ERRORS:
                flags.append(_bad_ending(reason, record))
    if (run.labels.result == TOOL_ERRORS and not flags) or (
        run.failed and TOOL_ERRORS in texts(record.get("failed_reasons"))
    ):
        errors, allowed = run.metric("tool_errors"), limits.tool_errors_allowed
        words = "tool errors" if errors is None else plural(errors, "tool error")
        flags.append(Flag("failed", TOOL_ERRORS, errors, allowed, f"{words}, {count(allowed)} allowed"))
    for reason in texts(record.get("degraded_reasons")):
        flags.append(_degradation(run, reason, limits))
    for rise in rises(run):
        flags.append(Flag("regression", rise.metric, rise.value, rise.median, rise.text))
    return flags


def cause_of(reason: str, record: Mapping[str, object], *, own_words: bool = True) -> str | None:
    """Return what a record says of one of its `failed_reasons`: the real error, or else only its signature."""
    if reason == "expectation":
        return "; ".join(texts(record.get("unmet"))) or None
    if reason == "card_left_open":
        return None
    sources = ["ending", "cron"]
    if reason in _CAUSES:
        sources = [_CAUSES[reason]]
    elif text(record.get("end_reason")):
        return text(record.get("end_reason"))
    for error in mappings(record.get("errors")):
        if error.get("source") in sources:
            cause = text(error.get("text"))
            if own_words:
                cause = text(error.get("message")) or cause
            denial = re.match(r"\[tool-policy\] Rule limits\.(\w+)", cause or "")  # the rest is advice to the model
            return denial[1] if denial else cause
    return None


def _bad_ending(reason: str, record: JsonObject) -> Flag:
    words = ENDINGS.get(reason, reason)
    cause = cause_of(reason, record)
    if cause:
        words += f" ({cause})"
    return Flag("failed", reason, None, None, words)


def _degradation(run: StoredRun, reason: str, limits: Limits) -> Flag:
    value: float | None = None
    limit: float | None = None
    words = _DEGRADATIONS.get(reason, reason)
    if reason == "repeats":
        value, limit = run.metric("repeats"), limits.repeats
        words = f"{count(value)} repeated calls, degraded from {count(limit)}"
    elif reason == "context_over_budget":
        value, limit = run.metric("peak_context_tokens"), limits.context_budget_tokens
        words = f"peak context {count(value)} tokens, budget {count(limit)}"
    elif reason == "near_run_cap":
        value, limit = run.wall_s, round(limits.run_cap_s * limits.near_cap, 6)
        share = f"{limits.near_cap:.0%} of the {span(limits.run_cap_s)} cap"
        words = f"wall time {span(value)}, degraded from {span(limit)} ({share})"
    return Flag("degraded", reason, value, limit, words)
