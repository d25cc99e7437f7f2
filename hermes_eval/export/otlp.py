"""Encode traces as an OTLP export request, in JSON or protobuf, and read the reply's count of rejected spans."""

import base64
import json
import math
from collections.abc import Sequence
from typing import Any

from google.protobuf import json_format
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)
from opentelemetry.proto.trace.v1 import trace_pb2

from hermes_tool_policy import __version__

from .trace import Attributes, Span, Trace

CONTENT_TYPES = {"http/json": "application/json", "http/protobuf": "application/x-protobuf"}


def encode(traces: Sequence[Trace], protocol: str) -> bytes:
    """Return the body of one export request for these traces."""
    resource = {"attributes": _attributes({"service.name": "hermes-agent"})}
    spans = [_span(trace, span) for trace in traces for span in trace.spans]
    scoped = {"scope": {"name": "hermes-eval", "version": __version__}, "spans": spans}
    request = {"resourceSpans": [{"resource": resource, "scopeSpans": [scoped]}]}
    body = json.dumps(request, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
    if protocol == "http/json":
        return body
    fields = json.loads(body, object_hook=_ids_in_base64)
    return json_format.ParseDict(fields, ExportTraceServiceRequest()).SerializeToString()


def rejected(reply: bytes) -> tuple[int, str]:
    """Read from a successful reply how many spans the server dropped, and why."""
    response = ExportTraceServiceResponse()
    try:
        if reply.lstrip(b" ").startswith(b"{"):
            json_format.Parse(reply, response, ignore_unknown_fields=True)
        else:
            response.ParseFromString(reply)
    except (json_format.ParseError, DecodeError, UnicodeDecodeError):
        return 0, ""
    return response.partial_success.rejected_spans, response.partial_success.error_message


def _ids_in_base64(fields: dict[str, Any]) -> dict[str, Any]:
    """Convert a span's ids from hex, as OTLP's JSON spells them, to the base64 that the protobuf library reads."""
    for key in fields.keys() & {"traceId", "spanId", "parentSpanId"}:
        fields[key] = base64.b64encode(bytes.fromhex(fields[key])).decode()
    return fields


def _span(trace: Trace, span: Span) -> dict[str, object]:
    fields: dict[str, object] = {"traceId": trace.id, "spanId": span.id}
    attributes = dict(span.attributes)
    if span.parent:
        fields["parentSpanId"] = span.parent
    else:  # plain collectors have no scores of their own
        attributes |= {f"hermes.score.{score['name']}": score["value"] for score in trace.scores}
    status: dict[str, object] = {"code": trace_pb2.Status.STATUS_CODE_OK}
    if span.error:
        status = {"code": trace_pb2.Status.STATUS_CODE_ERROR, "message": span.error}
    return fields | {
        "name": span.name,
        "kind": trace_pb2.Span.SPAN_KIND_INTERNAL,
        "startTimeUnixNano": _nanoseconds(span.start),
        "endTimeUnixNano": _nanoseconds(span.end),
        "attributes": _attributes(attributes),
        "status": status,
    }


def _nanoseconds(seconds: float) -> str:
    return str(round(seconds * 1000) * 1_000_000 % 2**64)


def _attributes(values: Attributes) -> list[dict[str, object]]:
    return [{"key": key, "value": _value(value)} for key, value in values.items()]


def _value(value: object) -> dict[str, object]:
    if isinstance(value, bool):
        return {"boolValue": value}
    if isinstance(value, int) and abs(value) < 2**63:
        return {"intValue": str(value)}
    if isinstance(value, float) and math.isfinite(value):
        return {"doubleValue": value}
    if isinstance(value, list):
        return {"arrayValue": {"values": [_value(item) for item in value]}}
    return {"stringValue": str(value)}
