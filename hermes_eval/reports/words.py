"""Figures as people read them. What is not known is a dash, never 0."""

from collections.abc import Sequence
from datetime import datetime

from ..store.run import moment

LABELS = {
    "ended_badly": "ended badly",
    "finished_with_tool_errors": "finished with tool errors",
    "degraded": "degraded",
    "api_calls": "API calls",
    "tool_calls": "tool calls",
    "input_tokens": "input tokens",
    "output_tokens": "output tokens",
    "peak_context_tokens": "peak context",
    "latency_s": "API time",
    "wall_s": "wall time",
    "cost": "cost",
    "approx_input_tokens": "request size",
    "tool_count": "tools offered",
}


def count(value: float | None) -> str:
    """`7`, `7.5` or `12,345`."""
    return "-" if value is None else f"{value:,.1f}".removesuffix(".0") if value < 100 else f"{value:,.0f}"


def plural(number: float, noun: str) -> str:
    """`1 run` or `2 runs`."""
    return f"{count(number)} {noun}{'s' * (number != 1)}"


def percent(rate: float | None) -> str:
    """A rate, never rounded to none or all unless it is."""
    if rate is None:
        return "-"
    return (
        "<0.1%" if 0 < rate < 0.001 else ">99.9%" if 0.999 < rate < 1 else f"{rate * 100:.1f}".removesuffix(".0") + "%"
    )


def change(share: float | None) -> str:
    """`+30%`."""
    return "-" if share is None else "0%" if abs(share) < 0.005 else f"{share:+,.0%}"


def span(seconds: float | None) -> str:
    """`4.2s`, `3m 05s`, `2h 10m` or `3d 4h`."""
    if seconds is None:
        return "-"
    if seconds < 99.95:
        return f"{seconds:.1f}".removesuffix(".0") + "s"
    for unit, name, part, part_name, below in ((60, "m", 1, "s", 3600), (3600, "h", 60, "m", 172800)):
        if (rounded := round(seconds / part) * part) < below:
            whole, rest = divmod(rounded, unit)
            return f"{whole}{name} {rest // part:02}{part_name}" if rest else f"{whole}{name}"
    days, hours = divmod(round(seconds / 3600), 24)
    return f"{days}d {hours}h" if hours else f"{days}d"


def money(value: float | None) -> str:
    """An amount, with enough digits that a small one does not read as free."""
    if value is None:
        return "-"
    return f"{value:,.2f}" if value >= 1 or value == 0 else f"{value:.4f}" if value >= 0.0001 else "<0.0001"


def figure(metric: str, value: float | None) -> str:
    """A value in the unit of its metric."""
    return (span if metric.endswith("_s") else money if metric == "cost" else count)(value)


def when(at: float | str | None, layout: str = "%Y-%m-%d %H:%M") -> str:
    """Epoch seconds or an ISO 8601 time, in local time."""
    seconds = moment(at) if isinstance(at, str) else at
    return "-" if seconds is None else datetime.fromtimestamp(seconds).strftime(layout)


def job_name(profile: str, agent_type: str) -> str:
    """An agent type, with its profile unless that is the default one."""
    return agent_type if profile == "default" else f"{agent_type} ({profile})"


def clip(text: str, length: int) -> str:
    """Text of at most this length."""
    return text if len(text) <= length else text[: length - 1] + "…"


def sparkline(values: Sequence[float | None], top: float | None = None) -> str:
    """One bar for each value, on a scale from 0."""
    top = top or max(filter(None, values), default=1)
    return "".join("·" if value is None else "▁▂▃▄▅▆▇█"[round(7 * value / top)] for value in values)
