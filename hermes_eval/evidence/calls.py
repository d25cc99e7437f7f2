"""Tool calls and their results, as Hermes stores them."""

import json
import re
from typing import Any

from hermes_tool_policy.common.jsonl import JsonObject

from ..store.run import mapping

_REFUSED = re.compile(r"\s*(Error\b|Tool '[^']*' does not exist|Skipped: |\[Tool execution (cancelled|skipped))")
# Hermes puts what MCP, web and browser tools return, errors included, between these tags and after a warning.
_UNTRUSTED = re.compile(r"<untrusted_tool_result [^\n]*\n[^\n]*\n\n(.*)\n</untrusted_tool_result>", re.DOTALL)


def _unwrapped(result: str) -> str:
    wrapped = _UNTRUSTED.match(result)
    if not wrapped:
        return result
    return wrapped[1] + result[wrapped.end() :]


def leading_json(value: object) -> tuple[Any, str]:
    """The JSON that a text starts with, or None, and the text after it. What is no text comes back as it is."""
    if not isinstance(value, str):
        return value, ""
    stripped = _unwrapped(value).lstrip()
    try:
        parsed, end = json.JSONDecoder(parse_constant=str).raw_decode(stripped)
    except (ValueError, RecursionError):
        return None, value
    return parsed, stripped[end:]


def result_fields(result: object) -> JsonObject:
    """The JSON object that a tool result starts with, or an empty one. Hermes may append a warning to it."""
    return mapping(leading_json(result)[0])


def is_cut_short(result: str) -> bool:
    """Whether Hermes stored only the start of a long result, which lacks the exit code and the error."""
    start = _unwrapped(result)
    return start.startswith("<persisted-output>") or start.endswith("Full output could not be saved to sandbox.]")


def succeeded(result: str) -> bool:
    """Whether a call succeeded, by its result's own fields: a file that holds the word "error" was still read."""
    fields = result_fields(result)
    if not fields:
        return not _REFUSED.match(_unwrapped(result))
    bad_status = fields.get("status") in ("error", "blocked", "timeout", "interrupted")
    return not (fields.get("error") or fields.get("exit_code") or fields.get("success") is False or bad_status)


def tool_and_arguments(request: JsonObject) -> tuple[str, JsonObject]:
    """What the model asked for. Arguments that are no JSON object come as `{"raw": text}`."""
    function = mapping(request.get("function")) or request
    tool, written = str(function.get("name")), function.get("arguments")
    arguments, _ = leading_json(written)
    if not isinstance(arguments, dict):
        return tool, {"raw": written}
    if tool == "tool_call" and "name" in arguments:  # the bridge to deferred tools
        return str(arguments["name"]), result_fields(arguments.get("arguments"))
    return tool, arguments
