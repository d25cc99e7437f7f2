"""Why a run was flagged, with each value against its limit."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..scoring.settings import Settings
from ..store.run import ENDED_BADLY, TOOL_ERRORS, StoredRun, mapping, mappings, number, text, texts
from .words import LABELS, count, figure, plural, span

ENDINGS = {
    "interrupted": "interrupted",
    "hard_stopped": "halted by Hermes' loop guard",
    "out_of_budget": "ran out of iterations",
    "error": "ended with an error",
    "no_ending": "died without logging an ending",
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
    """The run's regressions, checked."""
    if not run.regressed:
        return []
    found = []
    for item in mappings(run.record().get("regressions")):
        metric = text(item.get("metric")) or "?"
        found.append(Rise(metric, number(item.get("value")), number(item.get("median")), number(item.get("ratio"))))
    return found


def regressions(run: StoredRun) -> list[dict[str, Any]]:
    """The run's regressions, checked."""
    return [
        {
            "metric": text(item.get("metric")) or "?",
            **{key: number(item.get(key)) for key in ("value", "median", "ratio")},
        }
        for item in (mappings(run.record().get("regressions")) if run.regressed else ())
    ]


def regression_text(item: Mapping[str, Any]) -> str:
    """The value against its median, in words."""
    metric = item["metric"]
    times = f" ({item['ratio']:.1f}×)" if item["ratio"] else ""
    usual = figure(metric, item["median"])
    return f"{LABELS.get(metric, metric)} {figure(metric, item['value'])} against a median of {usual}{times}"


def ending(run: StoredRun, record: Mapping[str, Any]) -> str:
    """The reason for which a run ended badly."""
    if run.labels.outcome in ENDINGS:
        return run.labels.outcome
    named = [reason for reason in texts(record.get("failed_reasons")) if reason != TOOL_ERRORS]
    return named[0] if named else "no_ending" if run.labels.outcome == "unknown" else "error"


def explain(run: StoredRun, settings: Settings) -> list[dict[str, Any]]:
    """Each flag of a run. Limits are those stored with it; today's settings stand in for any that are not."""
    record = run.record()
    stored = {key: value for key, value in mapping(record.get("limits")).items() if number(value) is not None}
    limits = settings.limits_for(run.labels.job[1])._asdict() | stored
    flags = []

    def add(flag: str, reason: str, words: str, value: float | None = None, limit: float | None = None) -> None:
        flags.append({"flag": flag, "reason": reason, "value": value, "limit": limit, "text": words})

    if run.labels.result == ENDED_BADLY:
        reason, said = ending(run, record), text(record.get("end_reason"))
        causes = (error for error in mappings(record.get("errors")) if error.get("source") in ("ending", "cron"))
        said = said or text(next(causes, {}).get("text"))
        add("failed", reason, ENDINGS.get(reason, reason) + (f" ({said})" if said else ""))
    if run.labels.result == TOOL_ERRORS or (run.failed and TOOL_ERRORS in texts(record.get("failed_reasons"))):
        allowed = limits["tool_errors_allowed"]
        errors = (
            "tool errors" if run.metric("tool_errors") is None else plural(run.metric("tool_errors") or 0, "tool error")
        )
        add("failed", TOOL_ERRORS, f"{errors}, {count(allowed)} allowed", run.metric("tool_errors"), allowed)
    for reason in texts(record.get("degraded_reasons")):
        if reason == "repeats":
            value, limit = number(record.get("repeats")), limits["repeats"]
            add("degraded", reason, f"{count(value)} repeated calls, degraded from {count(limit)}", value, limit)
        elif reason == "context_over_budget":
            value, limit = run.metric("peak_context_tokens"), limits["context_budget_tokens"]
            add("degraded", reason, f"peak context {count(value)} tokens, budget {count(limit)}", value, limit)
        elif reason == "near_run_cap":
            cap, near = limits["run_cap_s"], limits["near_cap"]
            words = (
                f"wall time {span(run.wall_s)}, degraded from {span(cap * near)} ({near:.0%} of the {span(cap)} cap)"
            )
            add("degraded", reason, words, run.wall_s, round(cap * near, 6))
        else:
            add("degraded", reason, "the answer was truncated or salvaged" if reason == "cut_short" else reason)
    for item in regressions(run):
        add("regression", item["metric"], regression_text(item), item["value"], item["median"])
    return flags
