"""Turn typed results into JSON."""

import dataclasses
from typing import Any

import orjson

INLINE = {"inline": True}  # with `field(metadata=INLINE)`, the keys of a field's value stand in its place


def json_bytes(value: object, *, indent: bool = True) -> bytes:
    """Write a result as JSON.

    A dataclass or a named tuple becomes an object of its fields, in order, unless it has a `to_json()` method.
    Anything else that JSON has no type for, such as a path, becomes text.
    """
    options = orjson.OPT_PASSTHROUGH_DATACLASS
    if indent:
        options |= orjson.OPT_INDENT_2
    return orjson.dumps(value, default=_convert, option=options)


def _convert(value: Any) -> Any:
    if isinstance(value, dict):
        return value
    if hasattr(value, "to_json"):
        return value.to_json()
    if hasattr(value, "_asdict"):
        return value._asdict()
    if not dataclasses.is_dataclass(value):
        return str(value)
    keys = {}
    for field in dataclasses.fields(value):
        content = getattr(value, field.name)
        if not field.metadata.get("inline"):
            keys[field.name] = content
        elif content is not None:
            keys.update(_convert(content))
    return keys
