"""Turn a finished run into its record: the metrics, and what the log says of its job."""

import dataclasses
import hashlib
from typing import Any, Literal

from ..record import METRICS, SCHEMA, CardState, ModelUsage, RunRecord
from .clock import Clock
from .run import Run
from .settings import Settings
from .shapes import CUT_SHORT
from .verdict import judge

NO_START = "the start of the run is missing, so its figures cover only the lines that are there"
NO_ENDING = "the run has no ending in the log"
NO_USAGE = "no reply reported its token usage"
CODEX = "it ran on the Codex runtime, which logs no reply, tool call or ending"
UNCERTAIN_HOUR = "the clocks went back around this run, and the log does not show on which side of that it ended"
CLOCK_SET_BACK = "the clock was set back during the run"
CLOCK_NOTES = (UNCERTAIN_HOUR, CLOCK_SET_BACK)  # those that depend on the time zone

_TOKEN_METRICS = [metric.name for metric in METRICS if metric.unit == "tokens"]
_TIME_METRICS = [metric.name for metric in METRICS if metric.unit == "seconds"]


def run_id(run: Run) -> str:
    """Return a run's id: a hash of its first line. Without stamps, its place in the slice stands for the time."""
    key = f"{run.session}\n{run.first or run.number}\n{run.identity}"
    return hashlib.sha256(key.encode()).hexdigest()[:16]


def _api_calls(run: Run) -> int:
    """Count a run's replies. Some get no line, but the ending's count, or the tools that ran, show that they came."""
    if "answered_by_policy" in run.flags:  # the ending also counts the replies that the policy made
        made = 1
        if run.card_state == "blocked":  # a worker first gets one that blocks its card
            made = 2
        return run.replies or max(run.end_calls - made, 0)
    if run.outcome == "completed":
        return max(run.replies, run.end_calls)
    if run.replies or not run.started:
        return run.replies
    answered = run.end_calls
    if run.outcome not in ("hard_stopped", "out_of_budget") and run.end_reason != "interrupted_by_user":
        answered -= 1  # the last call failed or was cut off
    return max(answered, 1 if run.tools else 0)


def _on_codex(run: Run) -> bool:
    return "codex" in run.flags and not run.replies and not run.tools


def _had_no_reply(run: Run, api_calls: int) -> bool:
    """Check whether the log shows that a run had no reply. Hermes can also drop one without logging a line."""
    if api_calls or not run.started:
        return False
    return bool(run.session is None or run.end_reason or run.totals["api_errors"] or "cut_off" in run.flags)


def _metrics(run: Run, api_calls: int, span: float | None) -> dict[str, Any]:
    """Return every metric by name: the run's total, or None if the log does not show it."""
    metrics: dict[str, Any] = dict(run.totals)
    for name in _TIME_METRICS:
        metrics[name] = round(metrics[name], 3)
    metrics["api_calls"] = api_calls
    metrics["tool_calls"] = sum(run.tools.values())
    metrics["cache_write_tokens"] = metrics["cache_write_tokens"] or None  # the log does not tell 0 from unknown
    if _on_codex(run):
        metrics = dict.fromkeys(metrics)
    elif not _had_no_reply(run, api_calls):
        if run.replies == run.replies_without_usage:
            metrics.update(dict.fromkeys(_TOKEN_METRICS))
        if not run.replies:
            metrics.update(latency_s=None, max_latency_s=None)
        metrics["peak_context_tokens"] = metrics["peak_context_tokens"] or None  # each size may have been a sum
    metrics["wall_s"] = span if run.started and run.outcome != "unknown" else None
    return metrics


def _usage(run: Run, input_tokens: int | None) -> dict[str, ModelUsage] | None:
    """Return the run's tokens by model, or None if those do not add up to its total.

    They do not if an earlier release, which kept only totals, read the first part of the run.
    """
    usage = {}
    counted = 0
    for model, tokens in run.usage.items():
        usage[model] = tokens.copy()
        counted += tokens["input_tokens"]
    if counted != input_tokens:
        return None
    return usage


def _notes(run: Run, api_calls: int) -> list[str]:
    notes = list(run.notes)
    with_usage = run.replies - run.replies_without_usage
    if not run.started:
        notes.append(NO_START)
    if _on_codex(run):
        return [*notes, CODEX]
    if run.outcome == "unknown":
        notes.append(NO_ENDING)
    if "delivery_failed" in run.flags and "delivered" in run.flags:
        notes.append("the answer reached only some of its targets")
    if api_calls and not with_usage:
        notes.append(NO_USAGE)
    elif api_calls > with_usage:
        notes.append(f"token figures cover {with_usage} of {api_calls} replies")
    if api_calls and not run.replies and not run.end_calls:
        notes.append("no reply is logged, so api_calls is a lower bound")
    if run.job_id and not run.job_name:
        notes.append("the job's name is missing, so its id stands for it")
    return notes


def _card_state(run: Run) -> CardState | None:
    """Return the state in which a run left its card, or None if that is not known.

    A card counts as open only after its worker's last turn, and only if the log would have shown it being closed.
    """
    if run.card_state == "open" and (not run.last_turn or run.missed or _on_codex(run)):
        return None
    return run.card_state


def _failed_reasons(run: Run) -> list[str]:
    """List the reasons for which the log alone shows a run to have failed. config.yaml may add others."""
    reasons: list[str] = []
    if run.outcome == "unknown":
        ending_expected = run.kind == "cron" or not _on_codex(run)
        if run.dead and ending_expected:
            reasons.append("no_ending")
    elif run.outcome != "completed" and not (run.outcome == "interrupted" and "cut_off" in run.flags):
        reasons.append(run.outcome)
    if "over_limit" in run.flags:
        reasons.append("over_limit")
    answered = run.outcome in ("completed", "out_of_budget")  # else what is delivered is a notice of the failure
    if "job_failed" in run.flags:
        reasons.append("job_failed")
    elif answered and "delivery_failed" in run.flags and "delivered" not in run.flags:
        reasons.append("not_delivered")
    if answered and "attachment_lost" in run.flags:
        reasons.append("attachment_lost")
    if run.outcome == "completed" and _card_state(run) == "open":
        reasons.append("card_left_open")
    return reasons


def _degraded_reasons(run: Run) -> list[str]:
    """List the reasons for which the log alone shows a run to be degraded. config.yaml may add others."""
    reasons = []
    if run.end_reason and run.end_reason.startswith(CUT_SHORT):
        reasons.append("cut_short")
    if run.card_state == "blocked":
        reasons.append("card_blocked")
    if "skill_missing" in run.flags:
        reasons.append("skill_missing")
    return reasons


class Recorder:
    """The maker of the records of one profile on one host."""

    def __init__(self, settings: Settings, clock: Clock, profile: str | None, host: str) -> None:
        self.settings = settings
        self.clock = clock
        self.profile = profile
        self.host = host

    def _times(self, run: Run, notes: list[str]) -> tuple[str | None, str | None, float | None]:
        """Return when a run was first and last seen, and the real seconds between. Any doubt is added to `notes`."""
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
            notes.append(CLOCK_SET_BACK)
            return first_seen, last_seen, None
        return first_seen, last_seen, round(max(ended - began, 0.0), 3)

    def record(self, run: Run) -> RunRecord:
        """Make a run's record. Its regressions are left to the collector, which has the history."""
        api_calls = _api_calls(run)
        notes = _notes(run, api_calls)
        first_seen, last_seen, span = self._times(run, notes)
        metrics = _metrics(run, api_calls, span)
        tools = None if _on_codex(run) else dict(sorted(run.tools.items()))
        status: Literal["complete", "incomplete"] = "complete" if run.complete else "incomplete"
        figures = {**metrics, "tools": tools, "status": status, "outcome": run.outcome}
        rule = self.settings.rule_for(run.agent_type)
        verdict = judge(figures, span, rule, _failed_reasons(run), _degraded_reasons(run))
        return RunRecord(
            schema=SCHEMA,
            run_id=run_id(run),
            session_id=run.session,
            profile=run.profile or self.profile,
            host=self.host,
            platform=run.platform,
            agent_type=run.agent_type,
            kind=run.kind or run.platform,
            status=status,
            started_at=first_seen if run.started else None,
            ended_at=last_seen if run.outcome != "unknown" else None,
            last_seen_at=last_seen,
            tools=tools,
            models=list(run.models),
            provider=run.provider,
            end_reason=run.end_reason,
            outcome=run.outcome,
            hard_stopped=run.outcome == "hard_stopped",
            interrupted=run.outcome == "interrupted",
            regressions=None,
            notes=notes,
            errors=[error.copy() for error in run.errors],
            job_id=run.job_id,
            card_id=run.card_id,
            later_session_ids=list(run.later_sessions),
            job_name=run.job_name,
            card_state=_card_state(run),
            usage=_usage(run, metrics["input_tokens"]),
            **metrics,
            **vars(verdict),
        )

    def no_run(self, notes: list[str]) -> RunRecord:
        """Make the one record that stands for input in which no run was found."""
        return dataclasses.replace(self.record(Run(0, None, "", "", "")), run_id=None, notes=notes)
