"""Recognise a tool call that a model wrote as text, so that it never ran."""

import json
import re

from hermes_tool_policy.engine.tools import builtin_access

from .attempt import AttemptTranscript
from .markdown import prose_of, unfenced

LONGEST_LEAD_IN = 300  # characters of prose before a call, such as "I'll read the file first."

# What chat templates put before a call: <tool_call>, <function=x>, <|python_tag|>, [TOOL_CALLS] and their like.
_CALL_MARKER = re.compile(
    r"""<[|｜]?(?:[\w.-]{1,20}[:|｜]{1,2})?(?:start_)?
          (?:(?:tool|function)[_▁-]?(?:calls?|use|code)|python_tag|function\s?=|(?:invoke|function|tool)\s+name=)
          [^<>\n]{0,100}>
      | <\|START_ACTION\|>
      | \bfunctools(?=\[\s*\{)
      | \[/?TOOL_(?:CALLS?|REQUEST)\]
      | \[(?:tool[ _]call|calling\ tool):
      | (?:<\|[a-z]{1,20}\|>[a-z ]{0,20}){0,3}(?:\b(?:assistant)?(?:commentary|analysis)\ )?\bto=functions\.\w+""",
    re.VERBOSE | re.IGNORECASE,
)
_TAG = re.compile(r"<(\w+)[\s>]")
_FUNCTION_CALL = re.compile(r"\[?(?:print\()?(?:(?:functions|default_api)\.|call:)?(\w+)(?::\d+)?\s?(?:\(\w+=|\(?\{)")
_REACT_CALL = re.compile(r"(?m)^Action: *(\w+) *\nAction Input:.*(?:\n[ \t{}].*)*\Z")
_NAME_KEYS = ("name", "tool", "tool_name", "function", "action")
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "params", "input", "tool_input", "action_input")


def call_as_text(attempt: AttemptTranscript) -> str | None:
    """Return the part of the answer or the card's summary that is a tool call, or None. A quoted call is none."""
    return _call_in(attempt.answer, attempt) or _call_in(attempt.summary, attempt)


def _call_in(said: str, attempt: AttemptTranscript) -> str | None:
    answer = unfenced(said.strip())
    marked = _marked_call(answer, attempt)
    if marked:
        return marked
    action = _REACT_CALL.search(answer[-2000:])
    if action and _is_tool(action[1], attempt) and not attempt.was_shown("Action Input:"):
        return action[0]
    candidates = [answer]
    for line_break in re.finditer("\n", answer[:LONGEST_LEAD_IN].partition("```")[0]):
        if answer[line_break.end() : line_break.end() + 1].strip() and len(candidates) < 4:
            candidates.append(answer[line_break.end() :])
    may_show_example = bool(attempt.work_calls) or "json" in attempt.task.lower()
    for candidate in candidates:
        is_example = may_show_example and candidate is not answer and candidate.startswith("```")
        text = unfenced(candidate)
        if not is_example and (_is_json_call(text, attempt) or _is_written_call(text, attempt)):
            return text
    return None


def _marked_call(answer: str, attempt: AttemptTranscript) -> str | None:
    """Find a chat template's call marker outside code, where it begins the answer or the call ends the answer."""
    prose = re.sub(r"`[^`\n]*`", "", prose_of(answer)).strip()
    marker = _CALL_MARKER.search(prose)
    if not marker:
        return None
    before, after = prose[: marker.start()], prose[marker.end() :]
    has_body = after.lstrip(" ")[:1] in ("{", "<", "[", "\n", "")
    if not before and (has_body or prose.endswith((">", "}", "]", ")"))):
        return prose
    starts_line = before.rstrip(" ").endswith("\n")
    if (has_body or starts_line) and prose.endswith((">", "}", "]")) and not attempt.was_shown(marker[0]):
        return prose[marker.start() :]
    return None


def _is_json_call(text: str, attempt: AttemptTranscript) -> bool:
    """Tell whether a text is the JSON of a call: a tool's name with its arguments, which the task did not ask for."""
    if not text.startswith(("{", "[")):
        return False
    try:
        value, end = json.JSONDecoder(strict=False).raw_decode(text)
    except (ValueError, RecursionError):
        return False
    if text[end:].strip()[:1] not in ("", "{", "<", ";", ","):
        return False
    call = _first_call(value)
    name = next((call[key] for key in _NAME_KEYS if isinstance(call.get(key), str)), None)
    arguments_key = next((key for key in _ARGUMENT_KEYS if key in call), None)
    if name is None or arguments_key is None or f'"{arguments_key}"' in attempt.task:
        return False
    if any(made.tool == name and made.ok and made.arguments == call[arguments_key] for made in attempt.calls):
        return False
    if _is_tool(str(name), attempt):
        return True
    is_asked_for = "json" in attempt.task.lower() or bool(attempt.work_calls)
    return call.keys() == {"name", "arguments"} and not is_asked_for


def _first_call(value: object) -> dict[str, object]:
    """Take the first call out of the lists and objects that the providers' formats wrap calls in."""
    for wrapper in ("tool_calls", "tool_call", "function_call", "function"):
        if isinstance(value, list) and value:
            value = value[0]
        if isinstance(value, dict) and isinstance(value.get(wrapper), dict | list):
            value = value[wrapper]
    if isinstance(value, dict):
        return value
    return {}


def _is_written_call(text: str, attempt: AttemptTranscript) -> bool:
    """Tell whether a text is a call in the form `read_file(path=…)` or `<read_file>…</read_file>`."""
    function = _FUNCTION_CALL.match(text)
    if function and text.endswith((")", "]", "}")):
        return _is_tool(function[1], attempt)
    tag = _TAG.match(text)
    if tag and text.endswith((f"</{tag[1]}>", "/>")):
        return _is_tool(tag[1], attempt) and f"<{tag[1]}" not in attempt.task
    return False


def _is_tool(name: str, attempt: AttemptTranscript) -> bool:
    name = name.removeprefix("functions.")
    return bool(builtin_access(name)) or name.startswith("mcp_") or any(call.tool == name for call in attempt.calls)
