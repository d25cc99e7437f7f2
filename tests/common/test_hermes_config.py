"""Hermes' config.yaml means to us what it means to Hermes."""

import itertools
import json
import subprocess

import pytest

from hermes_tool_policy.common.errors import BadFile
from hermes_tool_policy.common.hermes_config import parse_hermes_config

PYYAML = """
import json, sys, yaml
def read(text):
    try:
        return repr(yaml.safe_load(text))
    except (yaml.YAMLError, ValueError):
        return None
print(json.dumps([read(text) for text in json.load(sys.stdin)]))
"""


def read(text):
    try:
        return repr(parse_hermes_config(text.encode(), "config.yaml"))
    except BadFile:
        return None


def test_values_are_typed_as_in_yaml_1_1():
    text = "a: [off, Yes, 100_000, 010, 1:30, ~, 1.5]\nb: ['off', n, 1e3, 09, 2026-01-01]\nc: 1\nc: 2\n"
    expected = {"a": [False, True, 100_000, 8, 90, None, 1.5], "b": ["off", "n", "1e3", "09", "2026-01-01"], "c": 2}
    assert read(text) == repr(expected)


def test_a_number_that_hermes_fails_on_is_named():
    with pytest.raises(BadFile, match=r"config.yaml:2: b: Hermes cannot read"):
        parse_hermes_config(b"a: 1\nb: 0x_\n", "config.yaml")


@pytest.mark.hermes("0.19.0", "0.13.0")
def test_the_parser_of_hermes_agrees(hermes):
    words = ["".join(chars) for length in (1, 2, 3) for chars in itertools.product("019_.e-+:x", repeat=length)]
    words += ["1.0e+3", "1.0e3", "1:30.5", "0b11", "0o17", "-.INF", "y", "yEs", "Off", "NULL", "{u: http://a:1}"]
    texts = [f"a: {word}" for word in words] + ["a: &a {b: 1}\nc: {<<: *a, d: on}\na: 2"]
    command = [hermes.executable.with_name("python"), "-I", "-c", PYYAML]
    theirs = json.loads(subprocess.check_output(command, input=json.dumps(texts).encode()))
    assert {text: read(text) for text in texts} == dict(zip(texts, theirs, strict=True))
