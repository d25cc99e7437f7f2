"""Read and merge `allow` and `deny` lists, for the checks that have them."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ...common.yamlfile import Node

AllowDeny = dict[str, list[str]]  # under `allow` and `deny`


def parse_lists(node: Node, noun: str, parse_item: Callable[[Node], str]) -> AllowDeny:
    """Read the `allow` and `deny` lists at a node. An empty `deny` is left out. `noun` names items in an error."""
    if isinstance(node.value, list):
        raise node.error(f"put the list of {noun} under `allow` or `deny`")
    value = {}
    for name, items in node.fields(("allow", "deny")).items():
        if items.is_null and name == "allow":
            raise items.error(f"expected a list of {noun}; `[]` allows none")
        if items.sequence() or name == "allow":
            value[name] = [parse_item(item) for item in items.sequence()]
    return value


def combine_lists(values: list[AllowDeny], fits: Callable[[str, list[str]], bool]) -> AllowDeny:
    """Merge pairs of lists into one pair that allows only what all of them allow, and denies what any denies."""
    combined = {}
    allows = [value["allow"] for value in values if "allow" in value]
    if allows:
        items = dict.fromkeys(item for allow in allows for item in allow)
        combined["allow"] = [item for item in items if all(fits(item, allow) for allow in allows)]
    denied = [item for value in values for item in value.get("deny", [])]
    if denied:
        combined["deny"] = denied
    return combined
