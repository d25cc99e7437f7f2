"""Turn the text of a manifest into the plain data that the engine runs on, or name the mistake."""

import os
import posixpath
from typing import Any

from ..common import yamlfile
from ..common.errors import BadFile
from ..common.yamlfile import Node
from ..engine.in_force import digest, read_regular
from ..engine.rules import Policy
from ..engine.tools import is_glob, names_tool, tidy
from .regex_cost import quick_up_to

MODES = ("describe", "observe", "enforce")
MAX_RULES = 1000
_ACTIONS = ("allow", "deny")
_CLASSES = ("read", "write")


def read_policy(path: str | os.PathLike[str]) -> Policy:
    """The policy in any file."""
    name = os.fspath(path)
    source = yamlfile.read(name) if name.startswith("/dev/") else read_regular(name)
    return Policy(parse(source, name), digest(source, 6))


def parse(source: bytes, file: str) -> dict[str, Any]:
    """The spec of a Policy; it can be saved as JSON."""
    root = yamlfile.parse(source, file)
    if root.is_null:  # also what an editor leaves for a moment while it saves
        raise BadFile(file, 1, "", "the manifest is empty; start it with `mode: describe`")
    fields = root.fields(("mode", "on_error", "defaults", "tools", "log"))
    spec: dict[str, Any] = {"mode": "observe", "mode_stated": "mode" in fields}
    for name, choices in (("mode", MODES), ("on_error", _ACTIONS)):
        if name in fields:
            spec[name] = fields[name].choice(choices)
    if "defaults" in fields:
        spec["defaults"] = {name: node.choice(_ACTIONS) for name, node in fields["defaults"].fields(_CLASSES).items()}
    if "log" in fields:
        for name, node in fields["log"].fields(("max_mb", "backups")).items():
            spec[name] = node.number(0.01, 10_000) if name == "max_mb" else node.integer(1, 99)
    if "tools" in fields:
        spec["tools"] = _rules(fields["tools"])
    return spec


def _rules(tools: Node) -> list[dict[str, Any]]:
    if len(tools.mapping()) > MAX_RULES:
        raise tools.error(f"more than {MAX_RULES} entries; use globs")
    rules = []
    earlier: dict[str, list[tuple[str, int, dict[str, Any]]]] = {}
    for key, node in tools.mapping().items():
        if not key or len(key) > 200 or not key.isprintable() or "," in key or "|" in key:
            raise node.error('expected the name of one tool, or a glob such as "mcp__github__*"')
        rule = _rule(node)
        if not is_glob(key):
            similar = earlier.setdefault(tidy(key).replace("_", "").removesuffix("manage").removesuffix("list"), [])
            for other, line, other_rule in similar:
                if names_tool(other, key) and other_rule != rule:
                    raise node.error(f"the same tool as {other!r} on line {line}, with another rule; keep one")
            similar.append((key, node.line, rule))
        rules.append({"key": key, "line": node.line, **rule})
    return rules


def _rule(node: Node) -> dict[str, Any]:
    if isinstance(node.value, str) and not node.is_null:
        return {"action": node.choice(_ACTIONS)}
    fields = node.fields(("access", "action", "reason", "paths", "deny_args"))
    rule: dict[str, Any] = {}
    for name, choices in (("access", _CLASSES), ("action", _ACTIONS)):
        if name in fields:
            rule[name] = fields[name].choice(choices)
    if "reason" in fields and not fields["reason"].is_null:
        rule["reason"] = " ".join(fields["reason"].text().split())[:1000]
    if "paths" in fields:
        for name, paths in fields["paths"].fields(("within", "never")).items():
            if paths.is_null and paths.value != "~" and name == "within":
                raise paths.error("expected a list of directories; `[]` allows none")
            rule[name] = [_path(item, name) for item in ([paths] if paths.value == "~" else paths.sequence())]
    if "deny_args" in fields:
        rule["deny_args"] = {}
        for argument, patterns in fields["deny_args"].mapping().items():
            found = rule["deny_args"].setdefault(argument.lower(), {})
            found.update((text, quick_up_to(text)) for text in map(_pattern, patterns.sequence()))
    return rule


def _pattern(node: Node) -> str:
    text = node.pattern().pattern
    if "\b" in text:
        raise node.error("in double quotes \\b is a backspace; put the pattern in single quotes")
    if not text:
        raise node.error("an empty pattern matches every call; use `action: deny` for that")
    return text


def _path(node: Node, kind: str) -> str:
    text = "~" if node.value == "~" else node.text().strip()  # YAML reads a lone ~ as nothing
    first = text.partition("/")[0]
    if not text or not text.isprintable() or len(text) > 4096:
        raise node.error("expected a path")
    if "$" in first or "%" in first:
        raise node.error("variables are not expanded; write the path out, or start it with ~/")
    if "\\" in text:
        raise node.error("write the path with / and without backslashes")
    if first.startswith("~") and first != "~":
        text = os.path.expanduser(text)
        if text.startswith("~"):
            raise node.error(f"no user {first[1:]!r}; did you mean '~/{text[1:]}'?")
    elif first in (".", "..") or (kind == "within" and first not in ("", "~", "**")):
        raise node.error(f"{text!r} is relative, and the working directory moves; start it with /, ~/ or **/")
    if ".." in text.split("/"):
        raise node.error("write the path without `..`")
    return posixpath.normpath(text).replace("//", "/")
