"""Keep API keys, and text that is not valid Unicode, out of everything that a run stores or sends."""

import json
import os
import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote, quote_plus

MASK = "[redacted]"
SHORTEST = 8  # shorter "keys" are placeholders such as `x` or `ollama`, and ordinary words too

_SECRET_NAME = re.compile(r"(API_?KEY|SECRET(_ACCESS)?(_KEY)?|TOKEN|PASSWORD)$", re.IGNORECASE)
_SHAPES = [r"\bsk-[\w-]{20,}", r"(?<=://)[^/\s:@]+:[^/\s@]+(?=@)", r"[\ud800-\udfff]"]


class Redactor:
    """Masks the given secrets, those in our environment, `sk-…` keys and passwords in URLs."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        known = {*secrets, *(value for name, value in os.environ.items() if _SECRET_NAME.search(name))}
        spellings = {spelling for secret in known if len(secret) >= SHORTEST for spelling in _spellings(secret)}
        longest_first = sorted(spellings, key=len, reverse=True)
        self._pattern = re.compile("|".join([*map(re.escape, longest_first), *_SHAPES]))

    def __call__(self, value: Any) -> Any:
        """A masked copy of a JSON value."""
        if isinstance(value, str):
            return self._pattern.sub(lambda found: "\ufffd" if len(found[0]) == 1 else MASK, value)
        if isinstance(value, dict):
            return {self(key): self(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self(item) for item in value]
        return value


def _spellings(secret: str) -> set[str]:
    """A secret as it is, in a URL, and in JSON. A tool's result is JSON, and what the tool printed may be too."""
    data = secret.encode(errors="replace")
    found = {secret, quote(data, safe=""), quote_plus(data)}
    for _ in range(2):
        found |= {json.dumps(text, ensure_ascii=ascii_only)[1:-1] for text in found for ascii_only in (True, False)}
    return found


def clip(text: str, limit: int) -> str:
    """At most about `limit` characters: the start and the end, and how much lay between."""
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]} [… {len(text) - limit} characters left out …] {text[-(limit // 2) :]}"
