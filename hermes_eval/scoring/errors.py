"""Pick the words that say what went wrong out of an error as Hermes logs it."""

import functools
import json
import re
from typing import NamedTuple

from hermes_tool_policy.common.masking import mask

from .signatures import signature

MAX_MESSAGE_LENGTH = 300
WAITS_FOR_APPROVAL = "the command waits for approval"

_LONGEST_INPUT = 4000  # characters; far more than a message keeps, so that a secret is masked before it is cut
_JSON_TEXT = r'"%s": ?"((?:[^"\\]|\\u[0-9a-fA-F]{4}|\\[^u])*)'
_ERROR = re.compile(_JSON_TEXT % "error")
_OUTPUT = re.compile(_JSON_TEXT % "output")
_EXIT_CODE = re.compile(r'"exit_code": ?(-?\d+)')
_PENDING_APPROVAL = re.compile(r'"status": ?"(?:pending_approval|approval_required)"')
_NAMES_A_CAUSE = re.compile(r"(?i)error|fatal|fail|denied|not found|no such|cannot|refused|timed out")
_PROVIDER_ERROR = re.compile(r"Error code: (\d{3}) - .*?['\"]message['\"]: (['\"])(.*?)(?:\2[,}].*|$)")


class ErrorText(NamedTuple):
    """The two forms in which a record keeps an error."""

    signature: str  # for grouping: equal for equal causes
    message: str  # for people: the real words, with only secrets masked


def error_text(words: str) -> ErrorText:
    """Return the signature and the message of an error with these words."""
    message = " ".join(mask(words[:_LONGEST_INPUT]).split())
    if len(message) > MAX_MESSAGE_LENGTH:
        message = message[: MAX_MESSAGE_LENGTH - 1] + "…"
    return ErrorText(signature(words), message)


@functools.lru_cache(maxsize=2048)
def tool_error_words(preview: str) -> str:
    """Return the telling part of a failed tool's result, which is mostly JSON that Hermes cut at 200 characters."""
    error = _ERROR.search(preview)
    if error and error[1]:
        return _unescape(error[1])
    if _PENDING_APPROVAL.search(preview):
        return WAITS_FOR_APPROVAL
    output = _OUTPUT.search(preview)
    if not output:
        return preview
    lines = _unescape(output[1]).strip().split("\n")
    for line in reversed(lines):
        if _NAMES_A_CAUSE.search(line):
            return line
    if lines[0]:
        return lines[0]
    exit_code = _EXIT_CODE.search(preview, output.end())
    if exit_code:
        return f"exit {exit_code[1]} with no output"
    return "no output"


def provider_error_words(text: str) -> str:
    """Return a provider's error without the details of the request that Hermes adds."""
    message = text[:1000].partition(" | provider=")[0]
    return _PROVIDER_ERROR.sub(r"HTTP \1: \3", message)


def _unescape(text: str) -> str:
    try:
        return str(json.loads(f'"{text}"', strict=False)).encode(errors="replace").decode()
    except ValueError:
        return text
