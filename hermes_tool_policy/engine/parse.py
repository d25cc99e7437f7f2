"""Turn the text of a manifest into a Policy, or name the mistake. Each kind of check parses its own key."""

from typing import Any

from ..common import yamlfile
from ..common.errors import BadFile
from ..common.prices import parse_price
from ..common.yamlfile import Node
from .checks import KINDS
from .examples import Example
from .limits import COST_DIGITS, COST_LIMITS, LIMITS
from .rules import Entry, Override, Policy
from .tools import KINDS_OF_RUN, is_glob, names_tool, tidy

MODES = ("describe", "observe", "enforce")
MAX_ENTRIES = 1000
MAX_OVERRIDES = 100
_LAYER_KEYS = ("mode", "on_error", "defaults", "tools", "limits")
_ACTIONS = ("allow", "deny")
_CLASSES = ("read", "write")


def parse(source: bytes, file: str, revision: str) -> Policy:
    """Read a manifest's bytes into a Policy. A mistake raises BadFile, which names the manifest as `file`."""
    root = yamlfile.parse(source, file)
    if root.is_null:  # also what an editor leaves for a moment while it saves
        raise BadFile(file, 1, "", "the manifest is empty; start it with `mode: describe`")
    fields = root.fields((*_LAYER_KEYS, "prices", "log", "overrides", "tests"))
    policy = _layer(fields, revision)
    if "overrides" in fields:
        if len(fields["overrides"].sequence()) > MAX_OVERRIDES:
            raise fields["overrides"].error(f"more than {MAX_OVERRIDES} overrides; one `job` may list several")
        policy.overrides = [_override(node) for node in fields["overrides"].sequence()]
    if "tests" in fields:
        policy.tests = [Example.parse(node) for node in fields["tests"].sequence()]
    return policy


def _override(node: Node) -> Override:
    fields = node.fields(("when", *_LAYER_KEYS), required=("when",))
    when = {}
    for name, values in fields["when"].fields(("kind", "job")).items():
        if not values.sequence():
            raise values.error("expected at least one value")
        if name == "kind":
            when[name] = [value.choice(KINDS_OF_RUN) for value in values.sequence()]
        else:
            when[name] = [value.text().strip() for value in values.sequence()]
    if not when:
        raise fields["when"].error("expected `kind` or `job`")
    if "job" in when and "cron" not in when.get("kind", ["cron"]):
        raise fields["when"].error("only a cron run has a job, so this fits no run")
    return Override(when, _layer(fields), node.line)


def _layer(fields: dict[str, Node], revision: str | None = None) -> Policy:
    """Read the settings and entries of a manifest, or of one of its overrides."""
    settings: dict[str, Any] = {}
    for name, choices in (("mode", MODES), ("on_error", _ACTIONS)):
        if name in fields:
            settings[name] = fields[name].choice(choices)
    if "defaults" in fields:
        defaults = fields["defaults"].fields(_CLASSES)
        settings["defaults"] = {name: node.choice(_ACTIONS) for name, node in defaults.items()}
    if "limits" in fields:
        settings["limits"] = {name: _limit(name, node) for name, node in fields["limits"].fields(LIMITS).items()}
    if "prices" in fields:
        settings["prices"] = _prices(fields["prices"])
    if "log" in fields:
        log = fields["log"].fields(("max_mb", "backups"))
        settings["log"] = {}
        if "max_mb" in log:
            settings["log"]["max_mb"] = log["max_mb"].number(0.01, 10_000)
        if "backups" in log:
            settings["log"]["backups"] = log["backups"].integer(1, 99)
    entries = _entries(fields["tools"]) if "tools" in fields else []
    return Policy(settings, entries, revision)


def _limit(name: str, node: Node) -> float:
    if name in COST_LIMITS:
        return node.number(10**-COST_DIGITS)
    return node.integer(1)


def _prices(listed: Node) -> dict[str, dict[str, float]]:
    """Read `prices`. Model names are matched in any letter case, so two that differ only in that are a mistake."""
    prices: dict[str, dict[str, float]] = {}
    spellings: dict[str, str] = {}
    for key, node in listed.mapping().items():
        model = key.strip()
        if model.casefold() in spellings:
            raise node.error(f"the same model as {spellings[model.casefold()]!r}; keep one")
        spellings[model.casefold()] = model
        prices[model] = parse_price(node)._asdict()
    return prices


def _entries(tools: Node) -> list[Entry]:
    if len(tools.mapping()) > MAX_ENTRIES:
        raise tools.error(f"more than {MAX_ENTRIES} entries; use globs")
    entries = []
    by_stem: dict[str, list[Entry]] = {}  # all spellings of a tool share a stem, so few entries need comparing
    for key, node in tools.mapping().items():
        entry = _entry(key, node)
        entries.append(entry)
        if is_glob(key):
            continue
        similar = by_stem.setdefault(tidy(key).replace("_", "").removesuffix("manage").removesuffix("list"), [])
        for other in similar:
            if names_tool(other.key, key) and _unordered(other.dump()) != _unordered(entry.dump()):
                raise node.error(f"the same tool as {other.key!r} on line {other.line}, with another rule; keep one")
        similar.append(entry)
    return entries


def _entry(key: str, node: Node) -> Entry:
    if not key or len(key) > 200 or not key.isprintable() or "," in key or "|" in key:
        raise node.error('expected the name of one tool, or a glob such as "mcp__github__*"')
    if isinstance(node.value, str) and not node.is_null:
        return Entry(key, {"action": node.choice(_ACTIONS)}, [], node.line)
    fields = node.fields(["access", "action", "mode", "reason"] + [kind.KEY for kind in KINDS])
    settings = {}
    for name, choices in (("access", _CLASSES), ("action", _ACTIONS), ("mode", ("observe", "enforce"))):
        if name in fields:
            settings[name] = fields[name].choice(choices)
    if "reason" in fields and not fields["reason"].is_null:
        settings["reason"] = " ".join(fields["reason"].text().split())[:1000]
    checks = [kind.parse(fields[kind.KEY]) for kind in KINDS if kind.KEY in fields]
    return Entry(key, settings, [check for check in checks if check], node.line)


def _unordered(value: object) -> object:
    """Sort the lists in a dumped entry, so that two entries compare equal whatever their order."""
    if isinstance(value, dict):
        return {key: _unordered(item) for key, item in value.items()}
    return sorted(map(repr, value)) if isinstance(value, list) else value
