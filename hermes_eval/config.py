"""Read `<home>/eval/config.yaml`."""

import math
import os
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from hermes_tool_policy.common.files import StrPath
from hermes_tool_policy.common.homes import Home
from hermes_tool_policy.common.prices import Price as Price
from hermes_tool_policy.common.prices import parse_price

from .durations import HOUR, duration
from .scoring.settings import EXACT_FACTS, FINDINGS, SEARCHED_FACTS, AgentType, Expect, Limits, Settings

if TYPE_CHECKING:
    from hermes_tool_policy.common.yamlfile import Node

_TYPE_KEYS = ("match", "expect", "alert_after", *Limits._fields)


class Level(NamedTuple):
    """Where a figure should be, and from where it is an alert. Rates are from 0 to 1, and times in seconds."""

    target: float | None  # None for "rising"
    alert: float
    check: bool = True  # whether the alert level fails `check`
    runs: int = 1  # of a suite, before its pass rate can be an alert


LEVELS = {
    "regression_pass_rate": Level(0.95, 0.9),
    "holdout_pass_rate": Level(0.9, 0.8),
    "capability_pass_rate": Level(None, 0.5, runs=3),
    "time_to_tell": Level(24 * HOUR, 48 * HOUR, check=False),
    "recurrence_rate": Level(0.1, 0.2, check=False),
}


class JudgeSettings(NamedTuple):
    """The model that judges new attempts: one at a URL, or the model of a Hermes profile."""

    url: str | None = None
    model: str | None = None
    profile: str | None = None
    max_per_day: int = 200
    json_schema: bool = False  # whether the server is to enforce the reply's form


class AlertRule(NamedTuple):
    """Which failures of a job are a problem."""

    after: int = 1  # failed attempts in a row
    on_tool_errors: bool = False  # whether too many tool errors are a failure; true where `tool_errors_allowed` is set


class Config(NamedTuple):
    """The whole file."""

    settings: Settings
    prices: dict[str, Price]  # by model
    currency: str = "USD"
    panel: str = "off"  # off, full or compact
    hermes_stores: bool = True  # whether answers may read Hermes' own stores
    gates: Mapping[str, float] = {}  # the seconds between a suite's runs, by its name; infinite if it is `off`
    levels: Mapping[str, Level] = LEVELS
    judge: JudgeSettings | None = None
    alerts: AlertRule = AlertRule()
    alerts_by_type: Mapping[str, AlertRule] = {}

    def alert_rule(self, agent_type: str) -> AlertRule:
        """Return the rule that is set for an agent type, or else the general one."""
        return self.alerts_by_type.get(agent_type, self.alerts)


def load_config(home: Home) -> Config:
    """Read the home's config, or return the defaults if it has none."""
    path = home.eval_dir / "config.yaml"
    if not os.path.lexists(path):
        return Config(Settings(), {})
    return read_config(path)


def read_config(path: StrPath) -> Config:
    """Read a config file. A mistake raises BadFile with its line and key."""
    from hermes_tool_policy.common import yamlfile  # not needed without a file

    keys = (*Limits._fields, "agent_types", "prices", "currency", "panel", "hermes_stores", "notify")
    top = yamlfile.load(path).fields((*keys, "gates", "levels", "judge", "alert_after"))
    limits = _limits(top, Limits())
    types = top["agent_types"].mapping() if "agent_types" in top else {}
    prices = top["prices"].mapping() if "prices" in top else {}
    settings = Settings(limits, tuple(_agent_type(name, node, limits) for name, node in types.items()))
    config = Config(settings, {model: parse_price(node) for model, node in prices.items()})
    alerts = _alert_rule(top, AlertRule())
    by_type = {name: _alert_rule(node.fields(_TYPE_KEYS), alerts) for name, node in types.items()}
    config = config._replace(alerts=alerts, alerts_by_type=by_type)
    if "currency" in top:
        config = config._replace(currency=top["currency"].text().strip())
    if "panel" in top:
        config = config._replace(panel=_panel(top["panel"]))
    if "hermes_stores" in top:
        config = config._replace(hermes_stores=top["hermes_stores"].boolean())
    if "gates" in top:
        gates = {name.strip(): _gate(node) for name, node in top["gates"].mapping().items()}
        config = config._replace(gates=gates)
    if "levels" in top:
        levels = {name: _level(name, node) for name, node in top["levels"].fields(LEVELS).items()}
        config = config._replace(levels=LEVELS | levels)
    if "judge" in top and not top["judge"].is_null:
        config = config._replace(judge=_judge(top["judge"]))
    return config


def _limits(given: dict[str, "Node"], inherited: Limits) -> Limits:
    """Return the inherited limits, with those replaced that are given."""
    limits = inherited._asdict()
    for key, least in (("context_budget_tokens", 1), ("repeats", 1), ("tool_errors_allowed", 0)):
        if key in given:
            limits[key] = given[key].integer(least)
    if "run_cap_s" in given:
        cap = given["run_cap_s"].number(1)
        limits["run_cap_s"] = int(cap) if cap.is_integer() else cap
    if "near_cap" in given:
        limits["near_cap"] = given["near_cap"].number(0.01, 1)
    return Limits(**limits)


def _alert_rule(given: dict[str, "Node"], inherited: AlertRule) -> AlertRule:
    after = given["alert_after"].integer(1) if "alert_after" in given else inherited.after
    return AlertRule(after, inherited.on_tool_errors or "tool_errors_allowed" in given)


def _agent_type(name: str, node: "Node", inherited: Limits) -> AgentType:
    given = node.fields(_TYPE_KEYS)
    if not name:
        raise node.error("an agent type needs a name")
    match = None
    if "match" in given:
        facts = given["match"].fields((*EXACT_FACTS, *SEARCHED_FACTS))
        match = {
            key: fact.text().strip() if key in EXACT_FACTS else fact.pattern().pattern for key, fact in facts.items()
        }
    expect = Expect()
    if "expect" in given:
        expect = _expect(given["expect"])
    return AgentType(name, match, _limits(given, inherited), expect)


def _expect(node: "Node") -> Expect:
    given = node.fields(Expect._fields)
    expect = Expect()
    if "tools" in given:
        expect = expect._replace(tools=tuple(map(_tool_name, given["tools"].sequence())))
    if "min_tool_calls" in given:
        expect = expect._replace(min_tool_calls=given["min_tool_calls"].integer(0))
    if "answer_matches" in given:
        expect = expect._replace(answer_matches=_patterns(given["answer_matches"]))
    if "answer_not_matches" in given:
        expect = expect._replace(answer_not_matches=_patterns(given["answer_not_matches"]))
    if "must_report" in given:
        expect = expect._replace(must_report=given["must_report"].boolean())
    if "differs_from_last" in given:
        expect = expect._replace(differs_from_last=given["differs_from_last"].boolean())
    if "files_updated" in given:
        expect = expect._replace(files_updated=tuple(map(_path, given["files_updated"].sequence())))
    if "check" in given:
        expect = expect._replace(check=_filled(given["check"], "a shell command"))
    if "rubric" in given:
        expect = expect._replace(rubric=_filled(given["rubric"], "the rubric's text"))
    if "ignore" in given:
        expect = expect._replace(ignore=tuple(kind.choice(FINDINGS) for kind in given["ignore"].sequence()))
    return expect


def read_pattern(node: "Node") -> re.Pattern[str]:
    """Read a regular expression. One with a backspace is refused: it would never find what it forbids."""
    if "\b" in node.text():
        raise node.error(r"in double quotes, \b is a backspace: write \\b, or use single quotes")
    return node.pattern()


def _patterns(node: "Node") -> tuple[str, ...]:
    patterns = []
    for item in node.sequence():
        _filled(item, "a regular expression")
        patterns.append(read_pattern(item).pattern)
    return tuple(patterns)


def _path(node: "Node") -> str:
    path = _filled(node, "a file's path")
    if re.search(r"[*]|\$[{A-Z]", path):
        raise node.error("wildcards and variables are not expanded: name each file, with ~ for your home")
    return path


def _filled(node: "Node", what: str) -> str:
    """Read a text that may not be empty."""
    text = node.text().strip()
    if not text or "\0" in text:
        raise node.error(f"expected {what}")
    if "\xa0" in text and " " not in text:
        raise node.error("its words are parted by no-break spaces; type plain ones")
    return text


def _judge(node: "Node") -> JudgeSettings:
    given = node.fields(JudgeSettings._fields)
    judge = JudgeSettings()
    if ("url" in given) == ("profile" in given) or ("url" in given and "model" not in given):
        raise node.error("give either `url` and `model`, or `profile`")
    if "url" in given:
        url = given["url"].text().strip()
        if not re.fullmatch(r"(?i)https?://[^\s/]+\S*", url):
            raise given["url"].error("expected a URL such as http://127.0.0.1:8000/v1")
        judge = judge._replace(url=url)
    if "model" in given:
        judge = judge._replace(model=_filled(given["model"], "a model's name"))
    if "profile" in given:
        judge = judge._replace(profile=_filled(given["profile"], "a profile's name"))
    if "max_per_day" in given:
        judge = judge._replace(max_per_day=given["max_per_day"].integer(0))
    if "json_schema" in given:
        judge = judge._replace(json_schema=given["json_schema"].boolean())
    return judge


def _tool_name(node: "Node") -> str:
    name = node.text().strip()
    if not re.fullmatch(r"[\w.:-]+", name):
        raise node.error(f"{name[:60]!r} is not the name of one tool; write a list such as [read_file, terminal]")
    return name


def _panel(node: "Node") -> str:
    word = node.choice(("off", "full", "compact", "on", "true", "false", "yes", "no"))
    if word in ("full", "compact"):
        return word
    return "full" if node.boolean() else "off"


def _gate(node: "Node") -> float:
    if node.text().strip().lower() in ("off", "false", "no", "never"):
        return math.inf
    return _seconds(node)


def _seconds(node: "Node") -> float:
    seconds = duration(node.text())
    if not seconds or seconds >= 2**53:
        raise node.error(f"{node.text()[:60]!r} is not a length of time; write it like 90m, 24h or 7d")
    return seconds


def _level(name: str, node: "Node") -> Level:
    """Return a figure's default level, with what is given replaced."""
    is_pass_rate = name.endswith("_pass_rate")
    given = node.fields(Level._fields if is_pass_rate else ("target", "alert", "check"))
    read = _seconds if name == "time_to_tell" else _rate
    target, alert, check, runs = LEVELS[name]
    if "target" in given:
        is_rising = is_pass_rate and given["target"].text().strip().lower() == "rising"
        target = None if is_rising else read(given["target"])
    if "alert" in given:
        alert = read(given["alert"])
    if "check" in given:
        check = given["check"].boolean()
    if "runs" in given:
        runs = given["runs"].integer(1)
    if target is not None and is_pass_rate and alert > target:
        raise node.error(f"`alert` ({alert:.0%}) must not be above `target` ({target:.0%}); set both")
    if target is not None and not is_pass_rate and alert < target:
        raise node.error("`alert` must not be below `target`; set both")
    return Level(target, alert, check, runs)


def _rate(node: "Node") -> float:
    """Read a share that is written like `90%` or `0.9`."""
    written = node.text().strip()
    found = re.fullmatch(r"(\d+\.?\d*|\.\d+)\s*(%?)", written, re.ASCII)
    if found:
        rate = float(found[1]) / 100 if found[2] else float(found[1])
        if rate <= 1:
            return rate
    raise node.error(f"{written[:60]!r} is not a share from 0 to 100%; write it like 90% or 0.9")
