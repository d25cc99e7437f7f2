"""The `limits` of a manifest: what one run or one day may use, and the messages for a run that has reached one."""

from __future__ import annotations

from .checks.base import MARKER, Decision

# Each limit, and what it counts. All but the day limits count one run with its subagents.
LIMITS = {
    "tool_calls": "tool calls",
    "denied_calls": "denied tool calls",
    "api_calls": "requests to the model",
    "tokens": "tokens",
    "tokens_per_day": "tokens of this profile today",
    "cost": "cost",
    "cost_per_day": "cost of this profile today",
}
TOOL_LIMITS = ("tool_calls", "denied_calls")  # these can be reached between two calls of one reply
DAY_LIMITS = ("tokens_per_day", "cost_per_day")
COST_LIMITS = ("cost", "cost_per_day")  # these stop only a model that costs something
COST_DIGITS = 6  # a cost is rounded to these before it is compared or shown, since sums of floats drift


def amount(number: float) -> str:
    """Write a count or a cost in plain digits, such as 2000000 or 0.0375."""
    return f"{number:.{COST_DIGITS}f}".rstrip("0").rstrip(".")


class Reached:
    """A limit that has been reached: its name, how much was used, and the most that it allows."""

    def __init__(self, name: str, used: float, most: float) -> None:
        self.name, self.used, self.most = name, used, most

    def _why(self) -> str:
        return f"{LIMITS[self.name]}: {amount(self.used)}, with a limit of {amount(self.most)}"

    def stop_text(self) -> str:
        """Return the text that ends the run in place of the model's answer. A worker's card gets it as its reason."""
        why = f"it reached limits.{self.name} ({self._why()})"
        return f"{MARKER} This run was stopped because {why}. Its work may be unfinished."

    def denial(self, owns_card: bool) -> Decision:
        """Return the deny for a further tool call. An agent that owns a kanban card is told to block that card."""
        advice = "Do not retry it or call any other tool: end now, and say that this limit stopped the run."
        if owns_card:
            advice = "Do not retry it: call kanban_block with this limit as the reason, and end."
        return Decision("deny", f"limits.{self.name}", f"The run is at its limit ({self._why()})", advice)


def reached(
    limits: dict[str, float], counts: dict[str, float], names: tuple[str, ...] | None, is_paid: bool
) -> Reached | None:
    """Return the first limit whose count has come up to it, or None.

    Only the limits in `names` are tried, or all if that is None. Cost limits are skipped unless the model `is_paid`.
    """
    for name, most in limits.items():
        if (names is not None and name not in names) or (name in COST_LIMITS and not is_paid):
            continue
        used = round(counts.get(name, 0), COST_DIGITS)
        if used >= most:
            return Reached(name, used, most)
    return None
