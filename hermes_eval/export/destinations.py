"""Find the server to which spans go, from flags and the standard environment variables. There is no default."""

import base64
import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from urllib.parse import unquote

from hermes_tool_policy.common.errors import Error

from ..outbound import http
from .otlp import CONTENT_TYPES


@dataclass(frozen=True)
class Destination:
    """A server that receives traces, and how to call it. `project` tells apart the receivers behind one address."""

    traces_url: str
    scores_url: str | None
    protocol: str | None  # None for JSON, or protobuf if the server refuses that
    headers: dict[str, str] = field(repr=False)
    secrets: list[str] = field(repr=False)
    project: str = ""

    @property
    def id(self) -> str:
        return hashlib.sha256(json.dumps([self.traces_url, self.project]).encode()).hexdigest()[:16]


def langfuse(url: str | None) -> Destination:
    """Describe a Langfuse server. Its keys come from the environment, since other users can read a command line."""
    source, url = ("--url", url) if url else _first("LANGFUSE_BASE_URL", "LANGFUSE_HOST")
    if not url:
        raise Error("no Langfuse server: pass --url URL or set LANGFUSE_BASE_URL")
    url = http.checked_url(url, source).partition("/api/public")[0]  # its docs also give the OTLP address
    public, secret = (_first(name)[1] for name in ("LANGFUSE_PUBLIC_KEY", "LANGFUSE_SECRET_KEY"))
    if not (public and secret):
        raise Error("set LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY to the keys of your Langfuse project")
    token = base64.b64encode(os.fsencode(f"{public}:{secret}")).decode()
    headers = {"Authorization": f"Basic {token}", "x-langfuse-ingestion-version": "4"}
    traces, scores = (http.below(url, f"/api/public/{path}") for path in ("otel/v1/traces", "scores"))
    return Destination(traces, scores, "http/json", headers, [secret, token], public)


def otlp(url: str | None, header_flags: Sequence[str], protocol: str | None) -> Destination:
    """Describe an OTLP collector. As in OpenTelemetry's SDKs, a general endpoint gets /v1/traces added."""
    source, url = ("--endpoint", url) if url else _otel("ENDPOINT")
    if not url:
        raise Error("no collector: pass --endpoint URL or set OTEL_EXPORTER_OTLP_ENDPOINT")
    url = http.checked_url(url, source)
    protocol = protocol or _otel("PROTOCOL")[1].lower() or None
    if protocol and protocol not in CONTENT_TYPES:
        raise Error(f"the OTLP protocol {protocol!r} is not supported; choose from {', '.join(CONTENT_TYPES)}")
    headers = {}
    for pair in [*(unquote(pair) for pair in _otel("HEADERS")[1].split(",") if pair.strip()), *header_flags]:
        name, equals, value = pair.partition("=")
        if not equals:
            raise Error("write each header as NAME=VALUE")
        headers[name.strip().title()] = value.strip()
    secrets = [word for value in headers.values() for word in value.split()]
    if "TRACES" not in source:
        url = http.below(url, "/v1/traces")
    return Destination(url, None, protocol, headers, secrets)


def _otel(name: str) -> tuple[str, str]:
    return _first(f"OTEL_EXPORTER_OTLP_TRACES_{name}", f"OTEL_EXPORTER_OTLP_{name}")


def _first(*names: str) -> tuple[str, str]:
    """Return the name and value of the first of these environment variables that is set, or two empty texts."""
    for name in names:
        value = os.environ.get(name, "").strip()
        if value:
            return name, value
    return "", ""
