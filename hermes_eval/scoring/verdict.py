"""Judge a run by the limits and expectations of config.yaml, be it fresh from the log or stored."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from .settings import AgentType, Expect, Settings
from .shapes import REVIEW_CANCELLED

_BY_CONFIG = ("expectation", "tool_errors", "repeats", "context_over_budget", "near_run_cap")


@dataclass
class Verdict:
    """The fields of the record that judge it."""

    failed: bool
    failed_reasons: list[str]
    degraded: bool
    degraded_reasons: list[str]
    limits: dict[str, float]
    unmet: list[str]


def _unmet(figures: Mapping[str, Any], expect: Expect) -> list[str]:
    """List the ways in which a run broke `expect`. Only a complete run that answered is judged."""
    if not expect.tools and not expect.min_tool_calls:
        return []
    tools = figures.get("tools")
    if figures.get("status") != "complete" or figures.get("outcome") != "completed" or tools is None:
        return []
    used = {name.lower() for name in tools}
    unmet = [f"{name} was not called" for name in expect.tools if name.lower() not in used]
    calls = sum(tools.values())
    if calls < expect.min_tool_calls:
        unmet.append(f"{calls} of at least {expect.min_tool_calls} tool calls")
    return unmet


def judge(
    figures: Mapping[str, Any],
    span: float | None,
    rule: AgentType,
    failed_by_log: list[str],
    degraded_by_log: list[str],
) -> Verdict:
    """Add what the agent type's limits and `expect` say to the reasons that the log gave by itself.

    `figures` has the record's metrics, tools, status and outcome. `span` is the seconds from first line to last.
    """
    limits = rule.limits
    unmet = _unmet(figures, rule.expect)
    failed = list(failed_by_log)
    if unmet:
        failed.append("expectation")
    if (figures.get("tool_errors") or 0) > limits.tool_errors_allowed:
        failed.append("tool_errors")
    degraded = []
    if (figures.get("repeats") or 0) >= limits.repeats:
        degraded.append("repeats")
    if (figures.get("peak_context_tokens") or 0) > limits.context_budget_tokens:
        degraded.append("context_over_budget")
    if span is not None and span >= limits.near_cap * limits.run_cap_s:
        degraded.append("near_run_cap")
    degraded += degraded_by_log
    return Verdict(bool(failed), failed, bool(degraded), degraded, limits._asdict(), unmet)


def rejudge(record: Mapping[str, Any], settings: Settings) -> dict[str, Any]:
    """Return a stored record with the agent type and verdict that `settings` give it.

    The reasons that only its log could show stay. Raises ValueError for a record whose values are not of the types in
    run.schema.json.
    """
    try:
        agent_type = _agent_type(record, settings)
        failed = [reason for reason in record.get("failed_reasons") or () if reason not in _BY_CONFIG]
        if REVIEW_CANCELLED in (record.get("end_reason") or ""):
            failed = [reason for reason in failed if reason != "interrupted"]
        judged_anew: tuple[str, ...] = _BY_CONFIG
        span = _span(record)
        if span is None:  # without its start, only the log had the run's length
            judged_anew = tuple(reason for reason in _BY_CONFIG if reason != "near_run_cap")
        degraded = [reason for reason in record.get("degraded_reasons") or () if reason not in judged_anew]
        verdict = judge(record, span, settings.rule_for(agent_type), failed, degraded)
    except (TypeError, AttributeError) as error:
        raise ValueError(f"run {record.get('run_id')} has a value of the wrong type ({error})") from None
    return {**record, "agent_type": agent_type, **vars(verdict)}


def _span(record: Mapping[str, Any]) -> float | None:
    if record.get("wall_s") is not None:
        return float(record["wall_s"])
    if not record.get("started_at") or not record.get("last_seen_at"):
        return None
    span = datetime.fromisoformat(record["last_seen_at"]) - datetime.fromisoformat(record["started_at"])
    return span.total_seconds()


def _agent_type(record: Mapping[str, Any], settings: Settings) -> str | None:
    """Return the name of the first rule that fits a stored run, or else its built-in agent type.

    A record has no prompt, and an older one no job name. A rule that asks for those fits only if it did before.
    """
    stored: str | None = record.get("agent_type")
    kind: str | None = record.get("kind")
    job_id = record.get("job_id")
    job = record.get("job_name")
    if "job_name" not in record and kind == "cron" and stored and stored.startswith("cron:"):
        job = stored.removeprefix("cron:")
    facts = {
        "profile": record.get("profile"),
        "platform": record.get("platform"),
        "kind": kind,
        "model": next(iter(record.get("models") or ()), None),
        "session": record.get("session_id"),
    }
    if job or kind != "cron":
        facts["job"] = job
    for rule in settings.agent_types:
        known = {key: wanted for key, wanted in (rule.match or {}).items() if key in facts}
        could_fit = rule.match is not None and rule._replace(match=known).fits(facts)
        if could_fit and (known == rule.match or rule.name == stored):
            return rule.name
    if kind == "cron" and (job or job_id):
        return f"cron:{job or job_id}"
    return kind or stored
