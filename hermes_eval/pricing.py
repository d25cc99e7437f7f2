"""Work out what a run cost: by the prices of config.yaml, or else by the cost that Hermes stored."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple

from hermes_tool_policy.common.prices import Price

from .record import ModelUsage, usage_of

HERMES_CURRENCY = "USD"

# Where a figure comes from. `hermes_share` is a run's part of a session that has further turns, such as a chat.
Source = Literal["prices", "hermes", "hermes_share", "subscription"]
SOURCE_WORDS: dict[Source, str] = {
    "prices": "your prices",
    "hermes": "Hermes' figure",
    "hermes_share": "a share of Hermes' figure",
    "subscription": "a subscription",
}


class HermesCost(NamedTuple):
    """What Hermes' store says of one run's use of one model."""

    usd: float | None  # None if Hermes has no price for the model
    source: Source
    cache_write_tokens: int  # which Hermes 0.19 stores, but does not log


class ModelCost(NamedTuple):
    """What a run's use of one model cost. Both fields are None if nothing gives a price."""

    amount: float | None
    source: Source | None


class RunCost(NamedTuple):
    """What one run cost, model by model."""

    models: dict[str, ModelCost]  # empty for a run that got no reply, and so cost nothing
    runs: int = 1  # more if this is the sum of several runs that are alike in what is known of them

    @property
    def amount(self) -> float | None:
        """The run's whole cost, or None if a part of it is not known."""
        for part in self.models.values():
            if part.amount is None:
                return None
        return self.known_amount

    @property
    def known_amount(self) -> float:
        """The sum of the parts that are known: the least that the run cost."""
        total = 0.0
        for part in self.models.values():
            total += part.amount or 0
        return total

    @property
    def is_partly_known(self) -> bool:
        """Whether at least one of the run's models has a cost."""
        return any(part.amount is not None for part in self.models.values())


def by_source(costs: Iterable[RunCost]) -> dict[Source, float]:
    """Return how much of these runs' known cost comes from each source, the largest part first."""
    amounts: dict[Source, float] = defaultdict(float)
    for cost in costs:
        for amount, source in cost.models.values():
            if source and amount is not None:
                amounts[source] += amount
    return {source: round(amount, 9) for source, amount in sorted(amounts.items(), key=lambda item: -item[1])}


_UNKNOWN = ModelCost(None, None)


class Pricing:
    """Prices run records. `prices` and `currency` are those of config.yaml."""

    def __init__(self, prices: Mapping[str, Price], currency: str = HERMES_CURRENCY) -> None:
        self._prices = {name.casefold(): price for name, price in prices.items()}
        self.has_prices = bool(prices)
        self.currency = currency if prices else HERMES_CURRENCY
        self._takes_dollars = self.currency.upper() in (HERMES_CURRENCY, "$", "US$")  # currencies are never added up

    def price_of(self, model: str) -> Price | None:
        """Return the price that config.yaml lists for a model, in any letter case."""
        return self._prices.get(model.casefold())

    def cost(self, record: Mapping[str, Any], stored: Mapping[str, HermesCost] | None = None) -> RunCost:
        """Return the cost of the run with this record. `stored` is what Hermes says of it, by model."""
        usage = usage_of(record)
        if usage is None:
            return self._cost_of_totals(record)
        stored = stored or {}
        return RunCost({model: self.model_cost(model, tokens, stored.get(model)) for model, tokens in usage.items()})

    def model_cost(self, model: str, tokens: ModelUsage, stored: HermesCost | None) -> ModelCost:
        """Return the cost of one model's tokens: by its price if it has one, and else as Hermes stored it."""
        price = self.price_of(model)
        if price is not None:
            written = tokens["cache_write_tokens"]
            if written is None and stored:
                written = stored.cache_write_tokens
            amount = price.cost(tokens["input_tokens"], tokens["output_tokens"], tokens["cached_tokens"], written or 0)
            return ModelCost(amount, "prices")
        if stored and stored.usd is not None and (self._takes_dollars or stored.usd == 0):
            return ModelCost(stored.usd, stored.source)
        return _UNKNOWN

    def _cost_of_totals(self, record: Mapping[str, Any]) -> RunCost:
        """Price a record that does not split its tokens by model. That works only if its models cost the same."""
        models = record.get("models")
        names = [str(model) for model in models] if isinstance(models, list) else []
        label = " → ".join(names) or "unknown"
        prices = {self.price_of(name) for name in names}
        as_one_model = usage_of({**record, "models": names[:1]})
        if len(prices) != 1 or not as_one_model:
            return RunCost({label: _UNKNOWN})
        return RunCost({label: self.model_cost(names[0], as_one_model[names[0]], None)})
