"""Read `<home>/eval/config.yaml`."""

import os
from typing import NamedTuple

from hermes_tool_policy.common.homes import Home

from .scoring.settings import EXACT_FACTS, SEARCHED_FACTS, AgentType, Limits, Settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from hermes_tool_policy.common.yamlfile import Node


class Price(NamedTuple):
    """What a model costs per million tokens."""

    input: float
    output: float
    cached: float


class Config(NamedTuple):
    """The whole file."""

    settings: Settings
    prices: dict[str, Price]
    currency: str = "USD"
    panel: str = "off"


def config_path(home: Home) -> str:
    """Where the file is, if there is one."""
    return os.path.join(home.eval_dir, "config.yaml")


def load_config(home: Home) -> Config:
    """The home's config, or the defaults if it has none."""
    path = config_path(home)
    return read_config(path) if os.path.lexists(path) else Config(Settings(), {})


def read_config(path: str) -> Config:
    """Read a config file. A mistake raises BadFile with its line and key."""
    from hermes_tool_policy.common import yamlfile

    top = yamlfile.load(path).fields((*Limits._fields, "agent_types", "prices", "currency", "panel"))
    limits = _limits(top, Limits())
    types = top["agent_types"].mapping() if "agent_types" in top else {}
    prices = top["prices"].mapping() if "prices" in top else {}
    return Config(
        Settings(limits, tuple(_agent_type(name, node, limits) for name, node in types.items())),
        {model: _price(node) for model, node in prices.items()},
        top["currency"].text().strip() if "currency" in top else "USD",
        _panel(top["panel"]) if "panel" in top else "off",
    )


def _limits(given: dict[str, "Node"], inherited: Limits) -> Limits:
    def read(key: str, low: float, high: float = float("inf"), whole: bool = True) -> float:
        if key not in given:
            return float(getattr(inherited, key))
        return given[key].integer(low, high) if whole else given[key].number(low, high)

    cap = read("run_cap_s", 1, whole=False)
    return Limits(
        context_budget_tokens=int(read("context_budget_tokens", 1)),
        run_cap_s=int(cap) if cap % 1 == 0 else cap,
        near_cap=read("near_cap", 0.01, 1, whole=False),
        repeats=int(read("repeats", 1)),
        tool_errors_allowed=int(read("tool_errors_allowed", 0)),
    )


def _agent_type(name: str, node: "Node", inherited: Limits) -> AgentType:
    given = node.fields(("match", *Limits._fields))
    if not name:
        raise node.error("an agent type needs a name")
    match = None
    if "match" in given:
        facts = given["match"].fields((*EXACT_FACTS, *SEARCHED_FACTS))
        match = {
            key: fact.text().strip() if key in EXACT_FACTS else fact.pattern().pattern for key, fact in facts.items()
        }
    return AgentType(name, match, _limits(given, inherited))


def _price(node: "Node") -> Price:
    given = node.fields(Price._fields, required=("input", "output"))
    return Price(given["input"].number(), given["output"].number(), given.get("cached", given["input"]).number())


def _panel(node: "Node") -> str:
    word = node.choice(("off", "full", "compact", "on", "true", "false", "yes", "no"))
    return word if word in ("full", "compact") else "full" if node.boolean() else "off"
