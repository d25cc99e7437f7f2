"""`limits`: what one run, or the profile in one day, may use, and the words for a run that has reached one."""

from __future__ import annotations

from .checks.base import MARKER, Decision

# Each limit, and what it counts. All but the last are of one run with its subagents.
LIMITS = {
    "tool_calls": "tool calls",
    "denied_calls": "denied tool calls",
    "api_calls": "requests to the model",
    "tokens": "tokens",
    "tokens_per_day": "tokens of this profile today",
}
TOOL_LIMITS = ("tool_calls", "denied_calls")  # these can be reached between two calls of one reply
STOPPABLE_API_MODE = "chat_completions"  # the wire format in which the middleware can make a reply


class Reached:
    """A limit that has been reached."""

    def __init__(self, name: str, used: int, most: int) -> None:
        self.name, self.used, self.most = name, used, most

    def _why(self) -> str:
        return f"{LIMITS[self.name]}: {self.used}, with a limit of {self.most}"

    def stop_text(self) -> str:
        """The run's answer, in place of the model's, and the reason on its card."""
        why = f"it reached limits.{self.name} ({self._why()})"
        return f"{MARKER} This run was stopped because {why}. Its work may be unfinished."

    def denial(self, owns_card: bool) -> Decision:
        """The deny of a tool call by an agent that has a kanban card to block, or has none."""
        advice = "Do not retry it or call any other tool: end now, and say that this limit stopped the run."
        if owns_card:
            advice = "Do not retry it: call kanban_block with this limit as the reason, and end."
        return Decision("deny", f"limits.{self.name}", f"The run is at its limit ({self._why()})", advice)


def reached(limits: dict[str, int], counts: dict[str, int]) -> Reached | None:
    """The first of the limits whose count has come up to it."""
    for name, most in limits.items():
        if counts.get(name, 0) >= most:
            return Reached(name, counts[name], most)
    return None
