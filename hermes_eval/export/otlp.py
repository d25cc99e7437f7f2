"""Encode traces as an OTLP export request, in JSON or protobuf, and read the reply's count of rejected spans."""

import json
import math
import struct
from collections.abc import Iterator, Sequence
from typing import Any

from hermes_tool_policy import __version__

from .spans import Json, Span, Trace

CONTENT_TYPES = {"http/json": "application/json", "http/protobuf": "application/x-protobuf"}

# The field numbers of opentelemetry-proto. Each name has one number in all the messages that we send, but `attributes`
# and `name`, which are listed with their parent.
_NUMBERS = {
    "resourceSpans": 1,
    "resource": 1,
    "resource.attributes": 1,
    "scopeSpans": 2,
    "scope": 1,
    "scope.name": 1,
    "version": 2,
    "spans": 2,
    "traceId": 1,
    "spanId": 2,
    "parentSpanId": 4,
    "spans.name": 5,
    "kind": 6,
    "startTimeUnixNano": 7,
    "endTimeUnixNano": 8,
    "spans.attributes": 9,
    "status": 15,
    "message": 2,
    "code": 3,
    "key": 1,
    "value": 2,
    "stringValue": 1,
    "boolValue": 2,
    "intValue": 3,
    "doubleValue": 4,
    "arrayValue": 5,
    "values": 1,
}
_INTERNAL, _OK, _ERROR = 1, 1, 2


def encode(traces: Sequence[Trace], protocol: str) -> bytes:
    """The body of one request."""
    resource = {"attributes": _attributes({"service.name": "hermes-agent"})}
    spans = [_span(trace, span) for trace in traces for span in trace.spans]
    scoped = {"scope": {"name": "hermes-eval", "version": __version__}, "spans": spans}
    request = {"resourceSpans": [{"resource": resource, "scopeSpans": [scoped]}]}
    if protocol == "http/protobuf":
        return _message(request, "")
    return json.dumps(request, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def rejected(reply: bytes) -> tuple[int, str]:
    """How many spans a server that answered 200 has dropped, and why."""
    try:
        if reply.lstrip(b" ").startswith(b"{"):
            partial = json.loads(reply)["partialSuccess"]
            return int(partial["rejectedSpans"]), str(partial.get("errorMessage", ""))
        fields = dict(_fields(dict(_fields(reply))[1]))
        return int(fields[1]), bytes(fields.get(2, b"")).decode(errors="replace")
    except (ValueError, LookupError, TypeError, RecursionError):
        return 0, ""


def _span(trace: Trace, span: Span) -> Json:
    attributes = span.attributes
    if span.parent is None:  # plain collectors have no scores of their own
        attributes = attributes | {f"hermes.score.{score['name']}": score["value"] for score in trace.scores}
    return {
        "traceId": trace.id,
        "spanId": span.id,
        **({"parentSpanId": span.parent} if span.parent else {}),
        "name": span.name,
        "kind": _INTERNAL,
        "startTimeUnixNano": str(round(span.start * 1000) * 1_000_000),
        "endTimeUnixNano": str(round(span.end * 1000) * 1_000_000),
        "attributes": _attributes(attributes),
        "status": {"code": _ERROR, "message": span.error} if span.error else {"code": _OK},
    }


def _attributes(values: Json) -> list[Json]:
    return [{"key": key, "value": _value(value)} for key, value in values.items()]


def _value(value: object) -> Json:
    if isinstance(value, bool):
        return {"boolValue": value}
    if isinstance(value, int) and abs(value) < 2**63:
        return {"intValue": str(value)}
    if isinstance(value, float) and math.isfinite(value):
        return {"doubleValue": value}
    if isinstance(value, list):
        return {"arrayValue": {"values": [_value(item) for item in value]}}
    return {"stringValue": str(value)}


def _message(fields: Json, parent: str) -> bytes:
    parts = []
    for name, values in fields.items():
        tag = (_NUMBERS.get(name) or _NUMBERS[f"{parent}.{name}"]) << 3
        for value in values if isinstance(values, list) else [values]:
            if name.endswith("UnixNano"):
                parts += [_varint(tag | 1), struct.pack("<Q", int(value) % 2**64)]
            elif name == "doubleValue":
                parts += [_varint(tag | 1), struct.pack("<d", value)]
            elif name == "intValue" or isinstance(value, int):
                parts += [_varint(tag), _varint(int(value) % 2**64)]
            else:
                data = _message(value, name) if isinstance(value, dict) else value.encode(errors="replace")
                data = bytes.fromhex(value) if name.endswith("Id") else data
                parts += [_varint(tag | 2), _varint(len(data)), data]
    return b"".join(parts)


def _varint(number: int) -> bytes:
    data = bytearray()
    while number > 127:
        data.append(number & 127 | 128)
        number >>= 7
    return bytes(data) + bytes([number])


def _fields(data: bytes) -> Iterator[tuple[int, Any]]:
    """The integer and length-delimited fields of a protobuf message."""
    rest = iter(data)

    def varint() -> int:
        number = 0
        for place, byte in zip(range(10), rest, strict=False):
            number |= (byte & 127) << 7 * place
            if byte < 128:
                break
        return number

    while tag := varint():
        size = varint()
        yield tag >> 3, bytes(byte for _, byte in zip(range(size), rest, strict=False)) if tag & 7 == 2 else size
