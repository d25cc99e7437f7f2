"""What a model costs. config.yaml and a policy's manifest both list prices, under the same keys."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from .yamlfile import Node


class Price(NamedTuple):
    """The price of a million tokens of each kind. The fields are named as the keys in a `prices` list."""

    input: float
    output: float
    cached: float  # input that was read from the provider's cache
    cache_write: float  # input that was written to that cache

    def cost(
        self, prompt_tokens: int, output_tokens: int, cached_tokens: int = 0, cache_write_tokens: int = 0
    ) -> float:
        """Return the cost of one request, or of a sum of requests.

        `prompt_tokens` is all the input, as in the `in=` of Hermes' log: it includes the tokens that were read
        from the cache and those that were written to it.
        """
        uncached_tokens = max(prompt_tokens - cached_tokens - cache_write_tokens, 0)
        total = uncached_tokens * self.input + output_tokens * self.output
        total += cached_tokens * self.cached + cache_write_tokens * self.cache_write
        return total / 1_000_000


def parse_price(node: Node) -> Price:
    """Read one model's entry of a `prices` list. The two cache prices default to the price of input."""
    given = node.fields(Price._fields, required=("input", "output"))
    prices = [given.get(key, given["input"]).number() for key in Price._fields]
    return Price(*prices)
