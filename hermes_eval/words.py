"""Format figures as people read them. What is not known is a dash, never 0."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from .pricing import SOURCE_WORDS, Source
from .record import METRICS
from .store.run import moment
from .store.times import DAY, HOUR

LABELS = {metric.name: metric.label for metric in METRICS} | {
    "ended_badly": "ended badly",
    "job_not_done": "job not done",
    "no_tool_calls": "no tool calls",
    "finished_with_tool_errors": "finished with tool errors",
    "degraded": "degraded",
    "cost": "cost",
    "approx_input_tokens": "request size",
    "tool_count": "tools offered",
}
_DURATIONS = {metric.name for metric in METRICS if metric.unit == "seconds"}


def count(value: float | None) -> str:
    """Format a number with at most one decimal, as in `7`, `7.5` or `12,345`."""
    if value is None:
        return "-"
    return f"{value:,.1f}".removesuffix(".0") if value < 100 else f"{value:,.0f}"


def plural(number: float, noun: str) -> str:
    """Put a number before a noun in the right form, as in `1 run` or `2 runs`."""
    return f"1 {noun}" if number == 1 else f"{count(number)} {noun}s"


def percent(rate: float | None) -> str:
    """Format a rate as a percentage, which is never rounded to none or all unless it is."""
    if rate is None:
        return "-"
    if 0 < rate < 0.001:
        return "<0.1%"
    if 0.999 < rate < 1:
        return ">99.9%"
    return f"{rate * 100:.1f}".removesuffix(".0") + "%"


def change(share: float | None) -> str:
    """Format a relative change with its sign, as in `+30%`."""
    if share is None:
        return "-"
    return "0%" if abs(share) < 0.005 else f"{share:+,.0%}"


def span(seconds: float | None) -> str:
    """Format a length of time in its two largest units, as in `4.2s`, `3m 05s`, `2h 10m` or `3d 4h`."""
    if seconds is None:
        return "-"
    if seconds < 99.95:
        return f"{seconds:.1f}".removesuffix(".0") + "s"
    if round(seconds) < HOUR:
        minutes, rest = divmod(round(seconds), 60)
        return f"{minutes}m {rest:02}s".removesuffix(" 00s")
    if round(seconds / 60) * 60 < 2 * DAY:
        hours, minutes = divmod(round(seconds / 60), 60)
        return f"{hours}h {minutes:02}m".removesuffix(" 00m")
    days, hours = divmod(round(seconds / HOUR), 24)
    return f"{days}d {hours}h".removesuffix(" 0h")


def money(value: float | None) -> str:
    """Format an amount of money with enough digits that a small one does not read as free."""
    if value is None:
        return "-"
    if 0 < value < 0.0001:
        return "<0.0001"
    return f"{value:.4f}" if 0 < value < 1 else f"{value:,.2f}"


def known_cost(amount: float | None, unpriced_runs: int) -> str:
    """Word the cost of some runs, with a `*` if it leaves out runs that could not be priced."""
    if unpriced_runs and amount is not None:
        return f"{money(amount)}*"
    return money(amount)


def model_cost(model: str, amount: float | None, sources: Sequence[Source | None]) -> str:
    """Word what one model cost, and where that figure comes from."""
    if amount is None:
        return f"{model} not priced"
    return f"{model} {money(amount)} ({', '.join(SOURCE_WORDS[source] for source in sources if source)})"


def sources_of_cost(amounts: Mapping[Source, float]) -> str:
    """Say in a sentence how much of a cost comes from each source."""
    return f"By source: {', '.join(f'{SOURCE_WORDS[source]} {money(amount)}' for source, amount in amounts.items())}."


def figure(metric: str, value: float | None) -> str:
    """Format a value in the unit of its metric."""
    if metric in _DURATIONS:
        return span(value)
    return money(value) if metric == "cost" else count(value)


def heading(metric: str) -> str:
    """Return a metric's label as a column heading, as in `Input tokens` or `API calls`."""
    return LABELS[metric][0].upper() + LABELS[metric][1:]


def when(at: float | str | None, layout: str = "%Y-%m-%d %H:%M") -> str:
    """Format epoch seconds or an ISO 8601 time in local time."""
    seconds = moment(at) if isinstance(at, str) else at
    return "-" if seconds is None else datetime.fromtimestamp(seconds).strftime(layout)


def job_name(profile: str, agent_type: str, host: str | None = None) -> str:
    """Name an agent type, with its profile unless that is the default one, and with its host if one is given."""
    name = agent_type if profile == "default" else f"{agent_type} ({profile})"
    return f"{name} on {host}" if host else name


def card_name(card_id: str, title: str | None) -> str:
    """Name a card by its id, and by its title if that is known."""
    if title is None:
        return card_id
    return f"{card_id} {clip(title, 100)}"


def clip(text: str, length: int) -> str:
    """Text of at most this length."""
    return text if len(text) <= length else text[: length - 1] + "…"


def sparkline(values: Sequence[float | None], top: float | None = None) -> str:
    """Draw a bar for each value, on a scale from 0 to `top` or else the largest. An unknown value is a dot."""
    top = top or max(filter(None, values), default=1)
    return "".join("·" if value is None else "▁▂▃▄▅▆▇█"[round(7 * value / top)] for value in values)
