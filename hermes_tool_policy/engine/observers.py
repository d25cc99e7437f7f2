"""Pick the figures of an API event. Only the fields listed here are kept, so no message content can get in."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..common.prices import Price

_COMMON = {"platform": str, "model": str, "provider": str, "api_mode": str, "api_call_count": int}
EVENTS: dict[str, dict[str, type]] = {
    "pre_api_request": {
        "message_count": int,
        "tool_count": int,
        "approx_input_tokens": int,
        "request_char_count": int,
        "max_tokens": int,
    },
    "post_api_request": {
        "api_duration": float,
        "finish_reason": str,
        "response_model": str,
        "assistant_content_chars": int,
        "assistant_tool_call_count": int,
    },
    "api_request_error": {
        "api_duration": float,
        "status_code": int,
        "reason": str,
        "retryable": bool,
        "retry_count": int,
        "max_retries": int,
    },
}
_USAGE = ("prompt", "input", "output", "cache_read", "cache_write", "reasoning", "total")


class TokenUsage:
    """The tokens of one reply, from its `figures` or its line in the metrics log.

    If the provider reported none, `estimate`, which is Hermes' guess at the size of the request, stands in.
    """

    def __init__(self, figures: dict[str, Any], estimate: int) -> None:
        self.prompt, self.output = count_of(figures, "prompt_tokens"), count_of(figures, "output_tokens")
        self.cached, self.cache_write = count_of(figures, "cache_read_tokens"), count_of(figures, "cache_write_tokens")
        self.total = count_of(figures, "total_tokens") or self.prompt + self.output or estimate
        if not self.prompt:
            self.prompt = max(self.total - self.output, 0)

    def cost(self, price: Price) -> float:
        """Return what these tokens cost at a price."""
        return price.cost(self.prompt, self.output, self.cached, self.cache_write)


def count_of(figures: dict[str, Any], key: str) -> int:
    """Return a whole number from an event's figures, or 0 if it is missing."""
    value = figures.get(key)
    if isinstance(value, int) and value > 0:
        return value
    return 0


def label(value: object) -> str | None:
    """Return an id or a name cut to 200 characters, or None if Hermes gave none."""
    return value[:200] if value and isinstance(value, str) else None


def _figure(value: object, kind: type) -> object:
    if kind is str:
        return label(value)
    if not isinstance(value, int | float) or not 0 <= value < 2**53:
        return None
    return value if type(value) is kind or (kind is float and type(value) is int) else None


def figures(event: str, fields: dict[str, object]) -> dict[str, Any]:
    """Pick an API event's figures from its fields, under Hermes' names. A figure that is missing is None."""
    found = {name: _figure(fields.get(name), kind) for name, kind in (_COMMON | EVENTS[event]).items()}
    if event == "post_api_request":
        usage = fields.get("usage")
        for kind in _USAGE:
            found[f"{kind}_tokens"] = _figure(usage.get(f"{kind}_tokens"), int) if isinstance(usage, dict) else None
    elif event == "api_request_error":
        error = fields.get("error")  # its message can quote the request
        found["error_type"] = label(error.get("type")) if isinstance(error, dict) else None
    return found
