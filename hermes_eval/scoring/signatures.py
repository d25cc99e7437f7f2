"""Reduce an error to its signature: a short text that is equal for equal causes, by which errors are grouped."""

import functools
import re

from hermes_tool_policy.common.masking import mask

MAX_SIGNATURE_LENGTH = 120
_READ_LENGTH = 400  # of an error; what follows cannot reach the signature
_MASKED_LENGTH = 4000  # enough to hold the whole of a secret that starts in the part that is read

# What differs between two errors of one cause.
_VARYING = (
    (re.compile(r"\bconfigured/enabled\b"), "configured or enabled"),  # Hermes' words, and no path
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
_POLICY_RULE = re.compile(r"\[tool-policy\] Rule \S+")  # its name looks like a file's, but is the cause


def signature(text: str) -> str:
    """Reduce an error to a short text without secrets, ids, paths or numbers. An HTTP status stays."""
    return _without_varying_parts(mask(text[:_MASKED_LENGTH], keep_ids=True)[:_READ_LENGTH])


@functools.lru_cache(maxsize=2048)
def _without_varying_parts(text: str) -> str:
    denial = _POLICY_RULE.match(text)
    rule = denial[0] if denial else ""
    text = text.removeprefix(rule)
    for pattern, replacement in _VARYING:
        text = pattern.sub(replacement, text)
    text = (rule + text).strip()
    if len(text) > MAX_SIGNATURE_LENGTH:
        return text[: MAX_SIGNATURE_LENGTH - 1] + "…"
    return text
