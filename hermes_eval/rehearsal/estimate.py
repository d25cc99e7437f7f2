"""Estimate what an arm's trials will cost, before any of them runs."""

import contextlib
import json
import threading

from hermes_tool_policy.common.homes import Home
from hermes_tool_policy.common.prices import Price

from ..hermes.costs import stored_costs
from ..hermes.database import UnreadableStore
from ..pricing import HERMES_CURRENCY, Pricing
from ..trials import processes
from ..trials.agent import Agent
from ..trials.folders import Folders
from .recordings import RecordedJob

# Runs in Hermes' own Python, without network, and so knows only the prices that Hermes comes with.
_LOOK_UP = """
import json, sys
from agent.usage_pricing import get_pricing_entry
entry = get_pricing_entry(sys.argv[1], provider=sys.argv[2])
kinds = ("input", "output", "cache_read", "cache_write")
prices = [getattr(entry, f"{kind}_cost_per_million") for kind in kinds]
print(json.dumps([float(prices[0] if price is None else price) for price in prices]))
"""


def estimate(home: Home, recorded: RecordedJob, agent: Agent) -> float | None:
    """Return what the recorded runs would cost on the agent's model, or None if nothing gives its price."""
    runs = [recording.run for recording in recorded.recordings]
    pricing = Pricing(agent.config.prices, agent.config.currency)
    price = pricing.price_of(agent.setup.model)
    if not price and all(run.labels.models == (agent.setup.model,) for run in runs):
        records = [run.record() for run in runs]
        with contextlib.suppress(UnreadableStore):
            stored = stored_costs(home.profile_dir(recorded.profile) / "state.db", records)
            costs = [pricing.cost(record, stored.get(record["run_id"])) for record in records]
            if all(cost.amount is not None for cost in costs):
                return sum(cost.known_amount for cost in costs)
    if not price and pricing.currency == HERMES_CURRENCY and not agent.setup.provider.startswith("custom"):
        price = _hermes_price(agent)
    if not price:
        return None
    total = 0.0
    for run in runs:
        sent, received, cached = (int(run.metric(f"{kind}_tokens") or 0) for kind in ("input", "output", "cached"))
        total += price.cost(sent, received, cached)
    return total


def _hermes_price(agent: Agent) -> Price | None:
    if agent.sandbox.reason:  # only the sandbox keeps Hermes from asking an outside host
        return None
    with Folders() as folders:
        words = [str(agent.install.needs_python()), "-c", _LOOK_UP, agent.setup.model, agent.setup.provider]
        command = agent.sandbox.wrap(words, folders, network=False)
        process = processes.run(
            command, folders, processes.clean_env(folders, agent.install.env), 60, threading.Event()
        )
    if process.code != 0:
        return None
    return Price(*json.loads(process.stdout.splitlines()[-1]))
