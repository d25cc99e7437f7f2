"""Find the price of a request's model: in the manifest, else in the table that Hermes ships. Nothing is fetched."""

import sys
from typing import Any

from ..common.prices import Price
from .observers import label

FREE = Price(0, 0, 0, 0)
_RESELLERS = ("openrouter", "nous")  # their own price lists need the network, so the vendor's list price stands in


def find_price(prices: dict[str, dict[str, float]], fields: dict[str, object]) -> Price | None:
    """Return the price of the model that an API event names, or None if it has none.

    `prices` is the manifest's list. Hermes' table is there only inside Hermes, and so not for the shell hook.
    """
    model = label(fields.get("model")) or ""
    listed = listed_price(prices, model)
    if listed:
        return listed
    try:
        return _bundled_price(sys.modules["agent.usage_pricing"], model, fields.get("provider"), fields.get("base_url"))
    except Exception:  # Hermes is not in this process, or has rearranged its table; `status` names the model
        return None


def listed_price(prices: dict[str, dict[str, float]], model: str) -> Price | None:
    """Return a model's price from the manifest's list, where letter case does not count."""
    for name, price in prices.items():
        if name.casefold() == model.casefold():
            return Price(**price)
    return None


def _bundled_price(hermes_pricing: Any, model: str, provider: object, base_url: object) -> Price | None:
    """Look a model up in Hermes' table. Hermes' public `get_pricing_entry` would also ask the provider's server."""
    route = hermes_pricing.resolve_billing_route(model, provider=provider, base_url=base_url)
    if route.billing_mode == "subscription_included":
        return FREE
    if route.provider in _RESELLERS:
        route = hermes_pricing.resolve_billing_route(model)
    entry = hermes_pricing._lookup_official_docs_pricing(route)
    if entry is None:
        return None
    input_price = entry.input_cost_per_million
    return Price(
        input=float(input_price),
        output=float(entry.output_cost_per_million),
        cached=float(entry.cache_read_cost_per_million or input_price),
        cache_write=float(entry.cache_write_cost_per_million or input_price),
    )
