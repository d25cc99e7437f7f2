"""Shorten an error text to a signature that is equal for equal causes and holds no ids, paths, numbers or keys."""

import functools
import json
import re

MAX_LENGTH = 120

_MASKS = (
    (
        re.compile(r"(?i)\b(bearer|basic|(?:password|passwd|secret|token|api[_-]?key)\w*['\"]?\s*[=:])\s*\S+"),
        r"\1 <secret>",
    ),
    (re.compile(r"\b[a-zA-Z][a-zA-Z0-9+]{1,15}://[^\s\"']*[^\s\"'.,;:)]"), "<url>"),
    (re.compile(r"[\w.+-]{1,64}@[\w-]+\.[\w.-]*\w"), "<email>"),
    (re.compile(r"(?:\b[A-Za-z]:)?(?<![\w.~+@-])[\w.~+@-]*(?:[/\\]+[\w.~+@*-]*[\w*])+/?"), "<path>"),
    (re.compile(r"(?<![\w.-])(?:[\w-]+\.)+[a-z][a-z0-9]{1,4}\b(?![.(]\w)"), "<path>"),
    (re.compile(r"(?i)\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b"), "<id>"),
    (re.compile(r"(?<![\w-])(?=[\w-]*\d)(?=[\w-]*[A-Za-z])(?![\d_-]+[A-Za-z]{1,3}\b)[\w-]{6,}"), "<id>"),
    (re.compile(r"\b(?:[a-z]{1,5}_)?[a-f]{8,}\b|\b[a-z]{1,5}_\d{6,}\b"), "<id>"),
    (re.compile(r"(?<!HTTP )(?<!^exit )(?<!\d)\d+(?:[.,:_-]\d+)*"), "N"),
    (re.compile(r"(?i)\b((?:file|path|directory) not found:) .+?(?=\. |$)"), r"\1 <path>"),
    (re.compile(r"\s+"), " "),
)
_JSON_TEXT = r'"%s": ?"((?:[^"\\]|\\u[0-9a-fA-F]{4}|\\[^u])*)'
_ERROR, _OUTPUT = re.compile(_JSON_TEXT % "error"), re.compile(_JSON_TEXT % "output")
_EXIT_CODE = re.compile(r'"exit_code": ?(-?\d+)')
_TELLING = re.compile(r"(?i)error|fatal|fail|denied|not found|no such|cannot|refused|timed out")
_PROVIDER_ERROR = re.compile(r"Error code: (\d{3}) - .*?['\"]message['\"]: (['\"])(.*?)(?:\2[,}].*|$)")


@functools.lru_cache(maxsize=2048)
def mask(text: str) -> str:
    """The text with all that varies between occurrences masked. An HTTP status stays."""
    text = text[:400]
    for pattern, replacement in _MASKS:
        text = pattern.sub(replacement, text)
    text = text.strip()
    return text if len(text) <= MAX_LENGTH else text[: MAX_LENGTH - 1] + "…"


def _unescape(text: str) -> str:
    try:
        return str(json.loads(f'"{text}"', strict=False)).encode(errors="replace").decode()
    except ValueError:
        return text


@functools.lru_cache(maxsize=2048)
def of_tool(preview: str) -> str:
    """The signature of a tool result, which is mostly JSON cut at 200 characters."""
    preview = preview[:1000]
    if (found := _ERROR.search(preview)) and found[1]:
        return mask(_unescape(found[1]))
    if found := _OUTPUT.search(preview):
        lines = _unescape(found[1]).strip().split("\n")
        line = next((line for line in reversed(lines) if _TELLING.search(line)), lines[0])
        code = _EXIT_CODE.search(preview, found.end())
        return mask(line or (f"exit {code[1]} with no output" if code else "no output"))
    return mask(preview)


@functools.lru_cache(maxsize=256)
def of_provider(text: str) -> str:
    """The signature of a provider's error, without the request details that Hermes adds."""
    return mask(_PROVIDER_ERROR.sub(r"HTTP \1: \3", text[:1000].partition(" | provider=")[0]))
