"""Turn a finished run into its record: the metrics, and the verdict on them."""

import dataclasses
import hashlib
from typing import Any

from ..record import METRICS, SCHEMA, RunRecord
from .clock import Clock
from .run import Run
from .settings import Limits, Settings
from .shapes import CUT_SHORT

NO_START = "the start of the run is missing, so its figures cover only the lines that are there"
NO_ENDING = "the run has no ending in the log"
NO_USAGE = "no reply reported its token usage"
UNCERTAIN_HOUR = "the clocks went back around this run, and the log does not show on which side of that it ended"

_TOKEN_METRICS = [metric.name for metric in METRICS if metric.unit == "tokens"]
_TIME_METRICS = [metric.name for metric in METRICS if metric.unit == "seconds"]


def run_id(run: Run) -> str:
    """A hash of the run's own first line, as written. Without stamps its place in the slice must serve."""
    key = f"{run.session}\n{run.first or run.number}\n{run.identity}"
    return hashlib.sha256(key.encode()).hexdigest()[:16]


def _api_calls(run: Run) -> int:
    """Some replies get no line; the ending's count, or the tools that ran, show that they came."""
    if run.outcome == "completed":
        return max(run.replies, run.end_calls)
    if run.replies or not run.started:
        return run.replies
    answered = run.end_calls
    if run.outcome not in ("hard_stopped", "out_of_budget") and run.end_reason != "interrupted_by_user":
        answered -= 1  # the last call failed or was cut off
    return max(answered, 1 if run.tools else 0)


def _metrics(run: Run, api_calls: int, span: float | None) -> dict[str, Any]:
    """Every metric by name: the run's total, or None if the log does not show it."""
    metrics: dict[str, Any] = dict(run.totals)
    for name in _TIME_METRICS:
        metrics[name] = round(metrics[name], 3)
    metrics["api_calls"] = api_calls
    metrics["tool_calls"] = sum(run.tools.values())
    metrics["wall_s"] = span if run.started and run.outcome != "unknown" else None
    if api_calls or not run.started:  # else it is known that nothing came, and the zeros are true
        if run.replies == run.replies_without_usage:
            metrics.update(dict.fromkeys(_TOKEN_METRICS))
        if not run.replies:
            metrics.update(latency_s=None, max_latency_s=None)
    return metrics


def _notes(run: Run, api_calls: int) -> list[str]:
    notes = list(run.notes)
    with_usage = run.replies - run.replies_without_usage
    if not run.started:
        notes.append(NO_START)
    if run.outcome == "unknown":
        notes.append(NO_ENDING)
    if api_calls and not with_usage:
        notes.append(NO_USAGE)
    elif api_calls > with_usage:
        notes.append(f"token figures cover {with_usage} of {api_calls} replies")
    if api_calls and not run.replies and not run.end_calls:
        notes.append("no reply is logged, so api_calls is a lower bound")
    if run.job_id and not run.job_name:
        notes.append("the job's name is missing, so its id stands for it")
    return notes


def _failed_reasons(run: Run, limits: Limits) -> list[str]:
    reasons: list[str] = []
    if run.outcome not in ("completed", "unknown"):
        reasons.append(run.outcome)
    if run.outcome == "unknown" and run.dead:
        reasons.append("no_ending")
    if run.totals["tool_errors"] > limits.tool_errors_allowed:
        reasons.append("tool_errors")
    return reasons


def _degraded_reasons(run: Run, limits: Limits, span: float | None) -> list[str]:
    reasons = []
    if run.totals["repeats"] >= limits.repeats:
        reasons.append("repeats")
    if run.totals["peak_context_tokens"] > limits.context_budget_tokens:
        reasons.append("context_over_budget")
    if span is not None and span >= limits.near_cap * limits.run_cap_s:
        reasons.append("near_run_cap")
    if run.end_reason and run.end_reason.startswith(CUT_SHORT):
        reasons.append("cut_short")
    return reasons


class Recorder:
    """Makes the records of one profile on one host."""

    def __init__(self, settings: Settings, clock: Clock, profile: str | None, host: str) -> None:
        self.settings = settings
        self.clock = clock
        self.profile = profile
        self.host = host

    def _times(self, run: Run, notes: list[str]) -> tuple[str | None, str | None, float | None]:
        """When the run was first and last seen, and the real seconds between. Doubts are added to `notes`."""
        clock = self.clock
        first = run.first
        last = run.end or run.last
        ordinary = clock.ordinary_span(first, last)
        if ordinary:
            return ordinary
        first_in_second_pass = run.start_fold == first[:10]
        last_in_second_pass = run.end_fold == last[:10]
        if not last_in_second_pass and clock.repeated(last):
            last_in_second_pass = last < first
            if not last_in_second_pass:
                notes.append(UNCERTAIN_HOUR)
        elif not last_in_second_pass and clock.repeated(first):
            first_in_second_pass = True  # its lines never went back, so it began after the clocks did
        began, first_seen = clock.place(first, first_in_second_pass)
        ended, last_seen = clock.place(last, last_in_second_pass)
        if began is None or ended is None:
            notes.append("the lines have no timestamps, or none in the form YYYY-MM-DD HH:MM:SS")
            return first_seen, last_seen, None
        if ended < began - 1:
            notes.append("the clock was set back during the run")
            return first_seen, last_seen, None
        return first_seen, last_seen, round(max(ended - began, 0.0), 3)

    def record(self, run: Run) -> RunRecord:
        """The record of a run. Its regressions are left to the collector, which has the history."""
        agent_type = run.agent_type
        limits = self.settings.limits_for(agent_type)
        api_calls = _api_calls(run)
        notes = _notes(run, api_calls)
        first_seen, last_seen, span = self._times(run, notes)
        failed_reasons = _failed_reasons(run, limits)
        degraded_reasons = _degraded_reasons(run, limits, span)
        return RunRecord(
            schema=SCHEMA,
            run_id=run_id(run),
            session_id=run.session,
            profile=self.profile,
            host=self.host,
            platform=run.platform,
            agent_type=agent_type,
            kind=run.kind or run.platform,
            status="complete" if run.complete else "incomplete",
            started_at=first_seen if run.started else None,
            ended_at=last_seen if run.outcome != "unknown" else None,
            last_seen_at=last_seen,
            tools=dict(sorted(run.tools.items())),
            models=list(run.models),
            provider=run.provider,
            end_reason=run.end_reason,
            outcome=run.outcome,
            hard_stopped=run.outcome == "hard_stopped",
            interrupted=run.outcome == "interrupted",
            failed=bool(failed_reasons),
            failed_reasons=failed_reasons,
            degraded=bool(degraded_reasons),
            degraded_reasons=degraded_reasons,
            regressions=None,
            notes=notes,
            errors=run.errors,
            job_id=run.job_id,
            card_id=run.card_id,
            later_session_ids=list(run.later_sessions),
            limits=limits._asdict(),
            **_metrics(run, api_calls, span),
        )

    def no_run(self, notes: list[str]) -> RunRecord:
        """The one record for input that shows no run."""
        return dataclasses.replace(self.record(Run(0, None, "", "", "")), run_id=None, notes=notes)
