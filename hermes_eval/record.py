"""Define the run record, which is one line of eval.jsonl, and the table of its metrics."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NotRequired, TypedDict

SCHEMA = 1
# A key that the collector sets to true on an old run whose record, or whose failure, only an upgrade brought to light.
# Such a run counts in every answer, but is no news to alert anyone with.
BACKFILLED = "backfilled"

Outcome = Literal["completed", "interrupted", "hard_stopped", "out_of_budget", "error", "unknown"]
CardState = Literal["completed", "blocked", "review", "open"]


class ErrorSignature(TypedDict):
    """One kind of error in a run, and how often it occurred."""

    source: str  # tool, denied, api, ending, cron, delivery or limit
    tool: str | None
    text: str  # the signature, for grouping: ids, paths and numbers are masked
    count: int
    message: NotRequired[str]  # the first such error in its real words, with only secrets masked; not in older records


class ModelUsage(TypedDict):
    """The tokens that a run used on one model."""

    input_tokens: int  # includes the tokens that were read from the cache and written to it
    output_tokens: int
    cached_tokens: int
    cache_write_tokens: int | None  # None if the log shows none; Hermes 0.19 never logs them


class Regression(TypedDict):
    """A metric that left the range of the job's recent runs."""

    metric: str
    value: float
    median: float
    ratio: float | None  # None if the median is 0


@dataclass
class RunRecord:
    """One turn of one agent. The fields are the JSON keys, in order. What the log does not show is None."""

    schema: int  # the version of this format, 1
    run_id: str | None  # 16 hex digits from the run's first line, whoever scores it; None for input with no run
    session_id: str | None  # the id at the run's start; None for a job that failed before its turn
    profile: str | None  # the Hermes profile whose run it is
    host: str  # the machine that scored it
    platform: str | None  # as Hermes logs it: cli, cron, telegram and so on
    agent_type: str | None  # the first rule of config.yaml that fits, else the kind or `cron:JOB NAME`
    kind: str | None  # review, subagent, cron, kanban, or the platform
    status: Literal["complete", "incomplete"]  # `incomplete` if its start, ending or a line was not read
    started_at: str | None  # ISO 8601 with an offset
    ended_at: str | None  # the same; None if the log shows no ending
    last_seen_at: str | None  # the time of its last line, also if it has no ending
    wall_s: float | None  # real seconds from start to ending, also across a clock change
    api_calls: int | None  # replies received
    api_errors: int | None  # failed attempts
    tool_calls: int | None  # each call once, blocked and failed ones included
    tools: dict[str, int] | None  # calls by tool name
    tool_errors: int | None  # calls that failed or were blocked
    peak_context_tokens: int | None  # the largest prompt
    input_tokens: int | None  # prompt tokens, cached ones included
    output_tokens: int | None
    cached_tokens: int | None
    latency_s: float | None  # time in API calls, retries included
    max_latency_s: float | None  # the slowest of those calls
    models: list[str]  # the models, in order of first use
    provider: str | None  # the first provider
    repeats: int | None  # tool calls that ended just as an earlier one did
    end_reason: str | None  # Hermes' own text
    outcome: Outcome  # of the turn: completed, interrupted, hard_stopped, out_of_budget, error or unknown
    hard_stopped: bool  # the loop guard halted it
    interrupted: bool  # a user, a signal or a scheduler stopped it
    failed: bool  # the job did not get done
    failed_reasons: list[str]  # why it failed
    degraded: bool  # it needs a look; independent of `failed`
    degraded_reasons: list[str]  # why it is degraded
    regressions: list[Regression] | None  # each `{metric, value, median, ratio}`; None without a history
    notes: list[str]  # what is missing, or was guessed
    errors: list[ErrorSignature]  # up to five kinds of error, and those that say why the run failed
    job_id: str | None  # the cron job's id
    card_id: str | None  # the kanban card's id
    later_session_ids: list[str]  # the ids that compression gave it
    limits: dict[str, float]  # the limits by which it was judged
    job_name: str | None  # the cron job's name
    card_state: CardState | None  # as a worker's last turn left its card: completed, blocked, review or open
    unmet: list[str]  # how it broke its agent type's `expect`, as far as the log shows
    usage: dict[str, ModelUsage] | None  # the four token counts by model, for each model that replied
    cache_write_tokens: int | None  # input written to the cache; None if the log shows none, as up to Hermes 0.19

    def to_json(self) -> dict[str, object]:
        """Return the record as a JSON object."""
        return dict(vars(self))


def usage_of(record: Mapping[str, Any]) -> dict[str, ModelUsage] | None:
    """Return a stored run's tokens by model, or None if they are not known.

    Older records have no `usage`. For those, the run's totals serve if it used one model only.
    """
    usage = record.get("usage")
    if not isinstance(usage, dict):
        models = record.get("models")
        if record.get("input_tokens") == 0 and record.get("output_tokens") == 0:
            return {}
        if not isinstance(models, list) or len(models) != 1:
            return None
        usage = {str(models[0]): record}
    checked = {}
    for model, tokens in usage.items():
        try:
            written = tokens.get("cache_write_tokens")
            checked[model] = ModelUsage(
                input_tokens=int(tokens["input_tokens"]),
                output_tokens=int(tokens["output_tokens"]),
                cached_tokens=int(tokens.get("cached_tokens") or 0),
                cache_write_tokens=None if written is None else int(written),
            )
        except (AttributeError, KeyError, TypeError, ValueError):  # the tokens are null, or someone has edited them
            return None
    return checked


@dataclass(frozen=True)
class RegressionRule:
    """The thresholds from which a rise over the median of recent runs is a regression."""

    least_rise: float  # in the metric's unit
    deviations: float  # how many standard deviations are still within the spread of those runs


@dataclass(frozen=True)
class Metric:
    """A number in the record. CSV, OTLP and graders take every metric; the rest take those that are `reported`."""

    name: str  # the field of RunRecord
    label: str  # for people
    unit: Literal["count", "tokens", "seconds"]
    summed: Literal["sum", "max"]  # how the values of a run's calls make the run's
    description: str
    regression: RegressionRule | None = None
    reported: bool = True  # in report, compare and Prometheus
    headline: bool = False  # also in trends, in models side by side and on the panel


# Prompt sizes are steady and cost money, so their rules are tighter. The other metrics have long tails.
METRICS = (
    Metric("api_calls", "API calls", "count", "sum", "API calls of a run.", RegressionRule(3, 4.0)),
    Metric("tool_calls", "tool calls", "count", "sum", "Tool calls of a run.", RegressionRule(4, 4.0)),
    Metric(
        "input_tokens",
        "input tokens",
        "tokens",
        "sum",
        "Input tokens of a run, cached ones included.",
        RegressionRule(1000, 3.2),
        headline=True,
    ),
    Metric("output_tokens", "output tokens", "tokens", "sum", "Output tokens of a run.", RegressionRule(300, 4.0)),
    Metric(
        "peak_context_tokens", "peak context", "tokens", "max", "Largest prompt of a run.", RegressionRule(1000, 3.5)
    ),
    Metric("latency_s", "API time", "seconds", "sum", "Time that a run spent in API calls.", RegressionRule(10, 4.0)),
    Metric("wall_s", "wall time", "seconds", "sum", "Duration of a run.", RegressionRule(15, 4.0), headline=True),
    Metric("api_errors", "API errors", "count", "sum", "Failed API attempts of a run.", reported=False),
    Metric("tool_errors", "tool errors", "count", "sum", "Failed tool calls of a run.", reported=False),
    Metric("repeats", "repeats", "count", "sum", "Repeated tool calls of a run.", reported=False),
    Metric("cached_tokens", "cached tokens", "tokens", "sum", "Cached input tokens of a run.", reported=False),
    Metric("max_latency_s", "slowest API call", "seconds", "max", "Slowest API call of a run.", reported=False),
    Metric("cache_write_tokens", "cache writes", "tokens", "sum", "Input tokens written to the cache.", reported=False),
)
METRICS_BY_NAME = {metric.name: metric for metric in METRICS}
REPORTED_METRICS = tuple(metric for metric in METRICS if metric.reported)
HEADLINE_METRICS = tuple(metric for metric in REPORTED_METRICS if metric.headline)
