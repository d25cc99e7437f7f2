"""Turn a finished run into its record: the metrics, and the verdict on them."""

import hashlib
from typing import Any

from .clock import Clock
from .run import Run
from .settings import Settings
from .shapes import CUT_SHORT

SCHEMA = 1
Record = dict[str, Any]

NO_START = "the start of the run is missing, so its figures cover only the lines that are there"
NO_ENDING = "the run has no ending in the log"
NO_USAGE = "no reply reported its token usage"
UNCERTAIN_HOUR = "the clocks went back around this run, and the log does not show on which side of that it ended"


def run_id(run: Run) -> str:
    """From the run's own first line, as written. Without stamps its place in the slice must serve."""
    key = f"{run.session}\n{run.first or run.number}\n{run.identity}"
    return hashlib.sha256(key.encode()).hexdigest()[:16]


def _api_calls(run: Run) -> int:
    """Some replies get no line; the ending's count, or the tools that ran, show that they came."""
    if run.outcome == "completed":
        return max(run.replies, run.end_calls)
    if run.replies or not run.started:
        return run.replies
    answered_all = run.outcome in ("hard_stopped", "out_of_budget") or run.end_reason == "interrupted_by_user"
    return max(run.end_calls - (not answered_all), int(bool(run.tools)))


class Recorder:
    """Makes the records of one profile on one host."""

    def __init__(self, settings: Settings, clock: Clock, profile: str | None, host: str) -> None:
        self.settings, self.clock, self.profile, self.host = settings, clock, profile, host
        every = {name: settings.limits_for(name) for name in (None, *(rule.name for rule in settings.agent_types))}
        self._limits = {name: (limits, limits._asdict()) for name, limits in every.items()}

    def _times(self, run: Run, notes: list[str]) -> tuple[str | None, str | None, float | None]:
        """When the run was first and last seen, and the real seconds between."""
        clock, first, last = self.clock, run.first, run.end or run.last
        if times := clock.ordinary_span(first, last):
            return times
        late_first, late_last = run.start_fold == first[:10], run.end_fold == last[:10]
        if not late_last and (clock.repeated(first) or clock.repeated(last)):
            if clock.repeated(last):
                late_last = last < first
                notes += [] if late_last else [UNCERTAIN_HOUR]
            else:
                late_first = True  # its lines never went back, so it began after the clocks did
        began, first_seen = clock.place(first, late_first)
        ended, last_seen = clock.place(last, late_last)
        if began is None or ended is None:
            notes.append("the lines have no timestamps, or none in the form YYYY-MM-DD HH:MM:SS")
        elif ended < began - 1:
            notes.append("the clock was set back during the run")
        else:
            return first_seen, last_seen, round(max(ended - began, 0.0), 3)
        return first_seen, last_seen, None

    def record(self, run: Run) -> Record:
        """The record of a run."""
        agent_type, outcome, calls = run.agent_type, run.outcome, _api_calls(run)
        limits, limits_as_keys = self._limits.get(agent_type) or self._limits[None]
        ended = outcome != "unknown"
        with_usage = run.replies - run.replies_without_usage
        nothing_came = run.started and not calls
        has_tokens, has_latency = with_usage or nothing_came, run.replies or nothing_came

        notes = list(run.notes)
        if not run.started:
            notes.append(NO_START)
        if not ended:
            notes.append(NO_ENDING)
        if calls > with_usage:
            notes.append(f"token figures cover {with_usage} of {calls} replies" if with_usage else NO_USAGE)
        if calls and not run.replies and not run.end_calls:
            notes.append("no reply is logged, so api_calls is a lower bound")
        if run.job_id and not run.job_name:
            notes.append("the job's name is missing, so its id stands for it")
        first_seen, last_seen, span = self._times(run, notes)

        failed = [] if outcome == "completed" else [outcome] if ended else ["no_ending"] if run.dead else []
        if run.tool_errors > limits.tool_errors_allowed:
            failed.append("tool_errors")
        degraded = []
        if run.repeats >= limits.repeats:
            degraded.append("repeats")
        if run.peak_tokens > limits.context_budget_tokens:
            degraded.append("context_over_budget")
        if span is not None and span >= limits.near_cap * limits.run_cap_s:
            degraded.append("near_run_cap")
        if run.end_reason and run.end_reason.startswith(CUT_SHORT):
            degraded.append("cut_short")

        return {
            "schema": SCHEMA,
            "run_id": run_id(run),
            "session_id": run.session,
            "profile": self.profile,
            "host": self.host,
            "platform": run.platform,
            "agent_type": agent_type,
            "kind": run.kind or run.platform,
            "status": "complete" if run.complete else "incomplete",
            "started_at": first_seen if run.started else None,
            "ended_at": last_seen if ended else None,
            "last_seen_at": last_seen,
            "wall_s": span if run.started and ended else None,
            "api_calls": calls,
            "api_errors": run.api_errors,
            "tool_calls": sum(run.tools.values()),
            "tools": dict(sorted(run.tools.items())) if len(run.tools) > 1 else run.tools,
            "tool_errors": run.tool_errors,
            "peak_context_tokens": run.peak_tokens if has_tokens else None,
            "input_tokens": run.input_tokens if has_tokens else None,
            "output_tokens": run.output_tokens if has_tokens else None,
            "cached_tokens": run.cached_tokens if has_tokens else None,
            "latency_s": round(run.latency, 3) if has_latency else None,
            "max_latency_s": run.max_latency if has_latency else None,
            "models": run.models,
            "provider": run.provider,
            "repeats": run.repeats,
            "end_reason": run.end_reason,
            "outcome": outcome,
            "hard_stopped": outcome == "hard_stopped",
            "interrupted": outcome == "interrupted",
            "failed": bool(failed),
            "failed_reasons": failed,
            "degraded": bool(degraded),
            "degraded_reasons": degraded,
            "regressions": None,
            "notes": notes,
            "errors": run.errors,
            "job_id": run.job_id,
            "card_id": run.card_id,
            "later_session_ids": list(run.later_sessions),
            "limits": limits_as_keys.copy(),
        }

    def no_run(self, notes: list[str]) -> Record:
        """The one record for input that shows no run."""
        return self.record(Run(0, None, "", "", "", "")) | {"run_id": None, "notes": notes}
