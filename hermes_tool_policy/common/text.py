"""Turn the bytes of a user's file into text. Every reader of such a file goes through `open_text`."""

from __future__ import annotations

import io
import json

TYPE_CHECKING = False  # hooks import this module, and `typing` is slow to import
if TYPE_CHECKING:
    from typing import IO


def open_text(file: IO[bytes], head: bytes, errors: str = "replace") -> io.TextIOWrapper:
    """Wrap a binary file for reading as text, with every line end turned into a plain newline.

    `head` is the file's first bytes, by which the standard library tells UTF-8 from the UTF-16 that Windows saves.
    """
    return io.TextIOWrapper(file, encoding=json.detect_encoding(head), errors=errors)


def to_text(data: bytes, errors: str = "replace") -> str:
    """Return the text of a whole file, as `open_text` reads it."""
    return open_text(io.BytesIO(data), data, errors).read()


def is_utf8(head: bytes) -> bool:
    """Check whether `open_text` reads a file with these first bytes as UTF-8."""
    return open_text(io.BytesIO(), head).encoding.startswith("utf-8")
