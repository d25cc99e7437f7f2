"""The one masker: put `<secret>` in place of passwords, keys and tokens, and leave all other text as it is.

A secret is found by its form (`secret_shapes.py`), or by its value once this process has been told of it with
`remember_secrets` or `remember_profile`. Mask a text before cutting it short: half a secret has lost its form.
This module runs on hooks, so it needs the standard library alone and compiles a pattern only when a text calls for it.
"""

from __future__ import annotations

import functools
import json
import os
import re

from .secret_shapes import MASK, NAME_HINTS, ORDINARY_WORDS, RANDOM_SHAPES, SECRET_NAME, SHAPES, Shape
from .text import to_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

__all__ = [
    "MASK",
    "forget_secrets",
    "is_secret_name",
    "mask",
    "mask_json",
    "mask_known",
    "mask_quotes",
    "remember_environment",
    "remember_profile",
    "remember_secrets",
    "secrets_in",
]

Span = tuple[int, int]

SHORTEST_SECRET = 6  # a shorter value would be found inside ordinary text
DEEPEST = 100  # what is nested deeper in a JSON value is masked as one text
_SHORTEST_WEBHOOK_ID = 10  # a shorter end of the URL is a word, such as "telegram"
_LONGEST_CACHED = 300
_LONGEST_COMMAND = 200  # in words
# Values that people give to a key or password that nothing checks. They are ordinary words too.
_PLACEHOLDERS = {"ollama", "lm-studio", "lmstudio", "hermes", "default", "password", "postgres", "secret", "disabled"}
_USUAL_FOLDERS = ("~/", "/home/", "/Users/", "/root/", "/opt/", "/etc/", "/run/", "/var/", "/srv/", "/mnt/", "/data/")
_ESCAPES = {r"\\n": "\r\r\n", r"\n": "\r\n", "\\r\r": "\r\r\r", r"\\t": "   ", r"\t": "  "}
_ID_FIELD = r"(?:^|_)(?:ids?|hash|hashes|sha256|revision|commit|workspace|home|path|trace|report)$"
_DOTENV_LINE = r"""(?m)^[ \t]*(?:export[ \t]+)?([\w.-]+)[ \t]*=[ \t]*(?:"((?:\\.|[^"\\])*)"|'([^']*)'|(.*))"""

_known_spellings: frozenset[str] = frozenset()  # replaced whole, so that other threads can go on reading it
_dotenv_versions: dict[str, tuple[int, int]] = {}  # the time and size of each .env file when it was read


@functools.cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern)


def _shapes_by_hint() -> dict[str, list[Shape]]:
    found: dict[str, list[Shape]] = {}
    for shape in SHAPES:
        for hint in shape.hints:
            found.setdefault(hint, []).append(shape)
    return found


_SHAPES_BY_HINT = _shapes_by_hint()


def mask(text: str, *, keep_ids: bool = False) -> str:
    """Return the text with `<secret>` in place of each secret. Masking it again changes nothing.

    A long mix of letters and digits counts as a secret. With `keep_ids` it stays, as a hash or an id must.

    >>> mask("MYSQL_PWD=hunter2 mysql shop")
    'MYSQL_PWD=<secret> mysql shop'
    """
    if len(text) <= _LONGEST_CACHED:
        return _mask_cached(text, keep_ids)
    return _mask(text, keep_ids)


def _mask(text: str, keep_ids: bool) -> str:
    return _replace(text, _find_values(text, _known_spellings) + _find_shapes(text, keep_ids))


_mask_cached = functools.lru_cache(maxsize=4096)(_mask)  # names and reasons repeat in every run


def mask_known(text: str) -> str:
    """Mask only the remembered secrets. This is safe on our own sentences, where "API key: none" is no secret."""
    return _replace(text, _find_values(text, _known_spellings))


def mask_quotes(texts: list[str], source: object) -> list[str]:
    """Mask the secrets that some texts quote from a source, which is a JSON value.

    A quote such as "found 'hunter2'" has lost the words that marked it as a password in the source.
    """
    secrets = [secret for secret in secrets_in(source) if len(secret) >= SHORTEST_SECRET]
    return [_replace(text, _find_values(text, secrets)) for text in texts]


def mask_json(value: Any, *, keep_ids: bool = False) -> Any:
    """Return a masked copy of a JSON value, in which text that is not valid Unicode is mended too.

    Besides each text, it masks the value of a key such as `password`, the `value` beside such a `name`, and the word
    after `--password` in a list. Hashes and ids stay under keys such as `run_id`, or with `keep_ids`.
    """
    return _mask_value(value, keep_ids, depth=0)


def _mask_value(value: Any, keep_ids: bool, depth: int) -> Any:
    if isinstance(value, str):
        return mask(_valid_unicode(value), keep_ids=keep_ids)
    if not isinstance(value, dict | list | tuple):
        return value
    if depth >= DEEPEST:
        return mask(_valid_unicode(str(value)))
    if isinstance(value, dict):
        return _mask_fields(value, keep_ids, depth + 1)
    items = [_mask_value(item, keep_ids, depth + 1) for item in value]
    for index in _secret_arguments(items):
        items[index] = MASK
    return items


def _mask_fields(fields: dict[Any, Any], keep_ids: bool, depth: int) -> dict[Any, Any]:
    masked = {}
    for key, value in fields.items():
        if _is_secret_field(str(key), value, fields):
            value = _hidden(value, depth)
        holds_ids = keep_ids or _compiled(_ID_FIELD).search(str(key)) is not None
        masked[_mask_value(key, True, depth)] = _mask_value(value, holds_ids, depth)
    return masked


def _hidden(value: Any, depth: int) -> Any:
    """Replace each text in a value that is named as a secret. Its structure stays, for those who read it."""
    if isinstance(value, dict) and depth < DEEPEST:
        return {key: _hidden(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list) and depth < DEEPEST:
        return [_hidden(item, depth + 1) for item in value]
    if not value or (isinstance(value, int | float) and abs(value) < 1000):  # a flag or a count
        return value
    return MASK


def _is_secret_field(key: str, value: object, fields: dict[Any, Any]) -> bool:
    if key.lower() == "value":
        return any(is_secret_name(str(fields.get(label))) for label in ("name", "Name", "key", "Key"))
    if isinstance(value, int | float) and not _compiled(r"(?i)password|passcode|pin$").search(key):
        return False  # a count, such as of tokens
    return is_secret_name(key)


def _secret_arguments(words: list[Any]) -> list[int]:
    """Find the items of a list that are secrets if the list is read as a command."""
    if not 1 < len(words) <= _LONGEST_COMMAND or not all(isinstance(word, str) for word in words):
        return []
    quoted = [json.dumps(word[:_LONGEST_CACHED]) for word in words]
    spans = _find_shapes(", ".join(quoted), keep_ids=True)
    found = []
    start = 0
    for index, word in enumerate(quoted):
        if MASK not in word and any(start <= first < start + len(word) for first, _ in spans):
            found.append(index)
        start += len(word) + len(", ")
    return found


def _valid_unicode(text: str) -> str:
    if text.isascii():
        return text
    return _compiled(r"[\ud800-\udfff]").sub("\ufffd", text)


@functools.lru_cache(maxsize=1024)
def is_secret_name(name: str) -> bool:
    """Say whether a variable or key of this name holds a secret, as `DB_PASSWORD` does and `max_tokens` does not."""
    if name in ("key", "sig", "signature"):
        return False  # in JSON these mostly mean something else, though not in a URL's query
    if name.endswith(("_API_KEY", "_TOKEN", "_SECRET", "_PASSWORD")):
        return True  # the usual names in a .env, which a hook then reads without compiling the pattern
    if not any(hint in name.lower() for hint in NAME_HINTS.split("|")):
        return False
    return _compiled(f"(?ix){SECRET_NAME}=$").search(f"{name[-100:]}=") is not None


def _find_shapes(text: str, keep_ids: bool) -> list[Span]:
    plain = _without_decoration(text)
    spans = []
    for shape in _hinted_shapes(plain.lower(), keep_ids):
        for match in _compiled(shape.pattern).finditer(plain):
            start, end = match.span(match.lastindex or 0)
            follows_a_space = plain[start - 1 : start].isspace()
            if not (follows_a_space and _is_ordinary_word(plain[start:end])):
                spans.append((start, end))
    return spans


def _is_ordinary_word(word: str) -> bool:
    """Say whether a word is one such as `Permission` or `wrong!`. With both a capital and a sign, it is a password."""
    return word.lower() in ORDINARY_WORDS or word.rstrip(".,;:!?)}]`\\") in ORDINARY_WORDS


def _without_decoration(text: str) -> str:
    """Undo what tools add to a text: JSON's escapes for line breaks and tabs, colours, line numbers and diff marks.

    White space of the same length takes their place. So positions stay the same, and no pattern needs to know of them.
    """
    for escape, space in _ESCAPES.items():
        text = text.replace(escape, space)
    if "\x1b" in text or r"\u001b" in text:
        text = _compiled(r"(?:\x1b|\\u001b)\[[\d;]{0,20}m").sub(lambda colour: " " * len(colour[0]), text)
    if "\n" in text:
        margin = r"(?<=\n)[ ]{0,6}(?:\d{1,7}[|\t]|\d{1,5}:)"
        if "@@ " in text:
            margin += r"|(?<=\n)[+ -]"
        text = _compiled(margin).sub(lambda found: "\r" * len(found[0]), text)
    return text


def _hinted_shapes(lowered: str, keep_ids: bool) -> list[Shape]:
    """Choose the rows of the table that could match a text, which is given in lower case."""
    hinted = set()
    for hint, shapes in _SHAPES_BY_HINT.items():
        if hint in lowered:
            hinted.update(shapes)
    if keep_ids:
        hinted.difference_update(RANDOM_SHAPES)
    return [shape for shape in hinted if any(hint in lowered for hint in shape.second_hints)]


def _find_values(text: str, secrets: Iterable[str]) -> list[Span]:
    spans = []
    for secret in secrets:
        head = secret[:SHORTEST_SECRET]
        start = text.find(head)
        while start >= 0:
            piece = os.path.commonprefix([secret, text[start : start + len(secret)]])  # noqa: RUF071
            end = start + len(piece)
            if _is_leak(secret, piece, text[max(start - 1, 0) : start], text[end : end + 1]):
                spans.append((start, end))
            start = text.find(head, end)
    return spans


def _is_leak(secret: str, piece: str, before: str, after: str) -> bool:
    """Say whether the start of a known secret, found between these two characters, must be masked."""
    if piece == secret:
        is_inside_a_word = before.isalnum() or after.isalnum()
        return not (len(secret) < 8 and (secret.isalpha() or secret.isdigit()) and is_inside_a_word)
    is_cut_short = after in ("", "…", ".", "'", '"')  # as Hermes cuts a prompt to name a job
    return len(piece) >= 20 or (is_cut_short and len(piece) >= 8 and not piece.isalpha())


def _replace(text: str, spans: list[Span]) -> str:
    """Put one mask in place of each span, or of each run of spans that overlap."""
    pieces = []
    position = 0
    for start, end in sorted(spans):
        if start == end:
            continue
        if start >= position:
            pieces += [text[position:start], MASK]
        position = max(position, end)
    return "".join(pieces) + text[position:]


def secrets_in(value: object, name: str = "") -> list[str]:
    """List the keys and passwords that settings or variables spell out, known by their name, option or form.

    >>> secrets_in({"args": ["--token", "heron", "--port", "80"], "url": "https://a.example/?key=egret&page=2"})
    ['heron', 'egret']
    """
    found = []
    if isinstance(value, dict):
        for key, item in value.items():
            found += secrets_in(item, str(key))
    elif isinstance(value, list):
        found += [value[index] for index in _secret_arguments(value)]
        for item in value:
            found += secrets_in(item, name)
    elif isinstance(value, str) and value:
        is_named = is_secret_name(name)
        is_path = _is_path(value)
        if is_named and not is_path:
            found.append(value)
        found += _secret_parts(name, value)
        if not is_named or "://" in value:
            found += [value[start:end] for start, end in sorted(_find_shapes(value, keep_ids=is_path))]
    return [secret for secret in dict.fromkeys(found) if secret and not secret.startswith("${")]


def _is_path(value: str) -> bool:
    """Say whether a value names a file, such as a key's. In a container's settings, that file is not on this disk."""
    return value.startswith(_USUAL_FOLDERS) or (value.startswith(("/", "./")) and os.path.exists(value))


def _secret_parts(name: str, value: str) -> list[str]:
    """List the secret part of a value such as `Bearer KEY`, `user:password` or a webhook's URL. It can appear alone."""
    lowered = name.lower()
    if "://" in value:
        last_segment = value.rstrip("/").rpartition("/")[2]
        has_path = value.rstrip("/").count("/") > 2
        if "webhook" in lowered and has_path and len(last_segment) >= _SHORTEST_WEBHOOK_ID:
            return [last_segment]
        return []
    if not is_secret_name(name):
        return []
    scheme, _, rest = value.partition(" ")
    if scheme.lower() in ("bearer", "basic", "token"):
        return [rest.strip()]
    if "auth" in lowered or "credential" in lowered:
        return [value.partition(":")[2]]
    return []


def remember_secrets(secrets: Iterable[str]) -> None:
    """Mask these values from now on, everywhere in this process. Placeholders such as `x` or `ollama` are left out."""
    global _known_spellings
    spellings = set()
    for secret in secrets:
        if len(secret) >= SHORTEST_SECRET and secret.lower() not in _PLACEHOLDERS:
            spellings |= _spellings(secret)
    if not spellings <= _known_spellings:
        _known_spellings |= spellings
        _mask_cached.cache_clear()


def forget_secrets() -> None:
    """Forget all remembered secrets, as a new process would have."""
    global _known_spellings
    _known_spellings = frozenset()
    _dotenv_versions.clear()
    _mask_cached.cache_clear()


def _spellings(secret: str) -> set[str]:
    """Spell a secret as it is, in a URL, and in JSON. A tool's result is JSON, and what it printed may be too."""
    in_url = ""  # as urllib.parse.quote has it, which takes a hook too long to import
    for byte in secret.encode(errors="replace"):
        is_plain = bytes([byte]).isalnum() or byte in b"_.-~"
        in_url += chr(byte) if is_plain else f"%{byte:02X}"
    found = {secret, in_url, in_url.replace("%20", "+")}
    if "%" in secret:
        from urllib.parse import unquote

        found.add(unquote(secret))
    for _ in range(2):
        for text in list(found):
            found |= {json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1]}
    return {text for text in found if len(text) >= SHORTEST_SECRET}


def remember_environment() -> None:
    """Remember the keys, tokens and passwords in the environment of this process."""
    endings = ("API_KEY", "APIKEY", "SECRET", "SECRET_KEY", "SECRET_ACCESS_KEY", "TOKEN", "PASSWORD")
    remember_secrets(value for name, value in os.environ.items() if name.upper().endswith(endings))


def remember_profile(folder: str | os.PathLike[str]) -> None:
    """Remember the secrets in a profile's `.env`. The file is read again only when it has changed."""
    path = os.path.join(folder, ".env")
    try:
        status = os.stat(path)
        version = (status.st_mtime_ns, status.st_size)
        if _dotenv_versions.get(path) == version or not status.st_size:  # a pipe has no size, and must not be opened
            return
        with open(path, "rb") as file:
            data = file.read()
    except OSError:
        return  # masking by form still applies
    for name, double_quoted, single_quoted, bare in _compiled(_DOTENV_LINE).findall(to_text(data)):
        unescaped = double_quoted.replace('\\"', '"').replace("\\n", "\n").replace("\\\\", "\\")
        remember_secrets(secrets_in(unescaped or single_quoted or bare.partition(" #")[0].strip(), name))
    _dotenv_versions[path] = version
