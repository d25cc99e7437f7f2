"""Read Hermes' own config.yaml as Hermes does, which is with PyYAML and so as YAML 1.1."""

import re
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.nodes import ScalarNode

from . import yamlfile

# ruamel's YAML 1.1 makes booleans and numbers of these too, but PyYAML does not.
_TEXT_IN_PYYAML = re.compile(
    r"""[yYnN]
    | [-+]?[\d_]+[eE][-+]?\d+        # 1e3: an exponent without a point
    | [-+]?[\d_]*\.[\d_]*[eE]\d+     # 1.0e3: an exponent without a sign
    | [-+]?0[\d_]*[89][\d_]*         # 09: not octal
    | [-+]?\.?_.* | [-+]\.\d.*       # _1 and -.5: no digit first""",
    re.VERBOSE,
)


def parse_hermes_config(data: bytes, file: str) -> dict[str, Any]:
    """Parse the bytes of a config.yaml into plain values. `file` is its name in error messages.

    `off` is False, `100_000` is a number, and of two equal keys the last counts. Keys and dates stay text.
    """
    yaml = YAML(typ="safe", pure=True)
    yaml.version = (1, 1)
    root = yamlfile.parse(data, file, last_key_wins=True)
    return {key: _value(node, yaml) for key, node in root.mapping().items()}


def _value(node: yamlfile.Node, yaml: YAML) -> Any:
    if isinstance(node.value, dict):
        return {key: _value(child, yaml) for key, child in node.value.items()}
    if isinstance(node.value, list):
        return [_value(child, yaml) for child in node.value]
    if not node.plain or _TEXT_IN_PYYAML.fullmatch(node.value):
        return node.value
    tag = yaml.resolver.resolve(ScalarNode, node.value, (True, False))
    if not str(tag).endswith((":null", ":bool", ":int", ":float")):
        return node.value
    try:
        return yaml.constructor.construct_object(ScalarNode(tag, node.value))
    except ValueError:
        raise node.error("Hermes cannot read this as a number; put it in quotes") from None
