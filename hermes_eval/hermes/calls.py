"""Read tool calls and their results, as Hermes stores them."""

import json
import re
from pathlib import Path
from typing import Any

from hermes_tool_policy.common.jsonl import JsonObject

from ..store.run import mapping, mappings

LARGEST_SAVED_RESULT = 20_000_000  # bytes

_REFUSED = re.compile(r"\s*(Error\b|Tool '[^']*' does not exist|Skipped: |\[Tool execution (cancelled|skipped))")
# Hermes puts what MCP, web and browser tools return, errors included, between these tags and after a warning.
_UNTRUSTED = re.compile(r"<untrusted_tool_result [^\n]*\n[^\n]*\n\n(.*)\n</untrusted_tool_result>", re.DOTALL)
_SAVED = re.compile(
    r"<persisted-output>\n[^\n(]*\((?P<length>\d[\d,]{0,15}) characters.*\nFull output saved to: (?P<path>.+)"
)


def _unwrapped(result: str) -> str:
    wrapped = _UNTRUSTED.match(result)
    if not wrapped:
        return result
    return wrapped[1] + result[wrapped.end() :]


def leading_json(value: object) -> tuple[Any, str]:
    """Split a text into the JSON that it starts with, or None, and the rest. A value that is no text stays."""
    if not isinstance(value, str):
        return value, ""
    stripped = _unwrapped(value).lstrip()
    try:
        parsed, end = json.JSONDecoder(parse_constant=str).raw_decode(stripped)
    except (ValueError, RecursionError):
        return None, value
    return parsed, stripped[end:]


def result_fields(result: object) -> JsonObject:
    """Return the JSON object that a tool result starts with, or an empty one. A warning may follow it."""
    return mapping(leading_json(result)[0])


def is_cut_short(result: str) -> bool:
    """Say whether Hermes stored only the start of a long result, which lacks the exit code and the error."""
    start = _unwrapped(result)
    return start.startswith("<persisted-output>") or start.endswith("Full output could not be saved to sandbox.]")


def succeeded(result: str) -> bool:
    """Say whether a call succeeded, by its result's own fields. A file that holds "error" was still read."""
    fields = result_fields(result)
    if not fields:
        return not _REFUSED.match(_unwrapped(result))
    bad_status = fields.get("status") in ("error", "blocked", "timeout", "interrupted")
    return not (fields.get("error") or fields.get("exit_code") or fields.get("success") is False or bad_status)


def whole_result(result: str, folders: list[Path]) -> str:
    """Return the whole text of a result that Hermes cut short, if one of `folders` still has its file.

    Otherwise return `result`. The file is named after the call's id, which some providers reuse, so its length and
    start must be those that the stored text gives.
    """
    saved = _SAVED.match(_unwrapped(result))
    if not saved:
        return result
    length = int(saved["length"].replace(",", ""))
    for folder in folders:
        path = folder / Path(saved["path"]).name  # the stored path may be that of a container
        try:
            if path.resolve() != path.absolute() or not path.is_file() or path.stat().st_size > LARGEST_SAVED_RESULT:
                continue
            whole = path.read_bytes().decode(errors="replace")
        except (OSError, ValueError):
            continue
        if len(whole) == length and whole[:100] in result:
            return whole
    return result


def requested_calls(request: JsonObject) -> list[tuple[str, JsonObject]]:
    """List the tools that one request of the model calls, each with its arguments.

    That is one tool, unless the request goes through `tool_call`, Hermes' bridge to deferred tools, which takes
    `{name, arguments}` or, after Hermes 0.19, a list of those under `calls`. Arguments that are no JSON object come
    as `{"raw": text}`.
    """
    function = mapping(request.get("function")) or request
    tool, written = str(function.get("name")), function.get("arguments")
    arguments, _ = leading_json(written)
    if not isinstance(arguments, dict):
        return [(tool, {"raw": written})]
    if tool != "tool_call":
        return [(tool, arguments)]
    entries, _ = leading_json(arguments.get("calls"))
    if entries is None:
        entries = arguments
    if not isinstance(entries, list):
        entries = [entries]
    calls = []
    for entry in mappings(entries):
        if entry.get("name"):
            calls.append((str(entry["name"]).strip(), result_fields(entry.get("arguments"))))
    return calls or [(tool, arguments)]


def split_result(result: str, count: int) -> list[str]:
    """Divide the result of one request among its `count` calls. If Hermes refused the batch, each gets the refusal."""
    parts = mappings(result_fields(result).get("results"))
    if count > 1 and len(parts) == count:
        return [json.dumps(part, ensure_ascii=False) for part in parts]
    return [result] * count
