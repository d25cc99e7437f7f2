"""Read log files as people keep them: rotated and compressed."""

import importlib
import io
import itertools
import re
import zlib
from collections.abc import Iterator
from typing import IO, Any

from hermes_tool_policy.common.text import open_text

BLOCK_SIZE = 1 << 15  # small enough to stay in the processor's cache
HEAD_BYTES = 512
MARK_BYTES = 3  # of a byte-order mark; a log without one is UTF-8, whatever NULs a crash has left in it

# Compressed files by their first bytes. The standard library has a module for the first three.
_COMPRESSIONS = {
    b"\x1f\x8b": "gzip",
    b"BZh": "bzip2",
    b"\xfd7zXZ\0": "xz",
    b"]\0\0\x80": "xz",  # its forerunner, lzma
    b"(\xb5/\xfd": "zstd",
    b'\x04"M\x18': "lz4",
    b"LZIP": "lzip",
    b"\x89LZO": "lzop",
    b"\x1f\x9d": "compress",
    b"PK\x03\x04": "zip",
    b"7z\xbc\xaf": "7z",
}
_MODULES = {"gzip": "gzip", "bzip2": "bz2", "xz": "lzma"}
_BACKUP_SUFFIX = re.compile(
    r"(?:\.(?P<number>\d{1,5})|[.-](?P<date>\d{4}-?\d\d-?\d\d[\d_-]*))?"
    r"(?P<compressed>\.(?:gz|bz2|xz|lzma|zstd?|lz[4o]?|Z|zip|7z))?"
)


def backup_order(name: str, log_name: str) -> tuple[bool, str, int, bool] | None:
    """Return a key that sorts a log and its backups oldest first, or None if the name is no backup of that log.

    A backup may be numbered, dated or compressed.
    """
    found = _BACKUP_SUFFIX.fullmatch(name, len(log_name))
    if not found or not name.startswith(log_name):
        return None
    return not found["date"], found["date"] or "", -int(found["number"] or 0), not found["compressed"]


def compression_of(head: bytes) -> str | None:
    """Name the compression of a file that starts with these bytes, or return None if it has none."""
    return next((name for magic, name in _COMPRESSIONS.items() if head.startswith(magic)), None)


def text_blocks(chunks: Iterator[bytes], head: bytes) -> Iterator[str]:
    """Turn chunks of the file that starts with `head` into blocks of text whose lines end with a plain newline."""
    with open_text(io.BufferedReader(_Stream(chunks)), head[:MARK_BYTES]) as text:
        while block := text.read(BLOCK_SIZE):
            yield block


class Content:
    """The bytes of a file, uncompressed. The file is read once from start to end, so it may be a pipe.

    If `chunks` ends before the file does, `damage` then says why.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self.damage: str | None = None
        self.head, self.chunks = _with_head(iter(lambda: file.read(BLOCK_SIZE), b""))
        self.compression = compression_of(self.head)
        if self.compression:
            self.head, self.chunks = _with_head(self._uncompress(self.chunks, self.compression))

    def _uncompress(self, chunks: Iterator[bytes], compression: str) -> Iterator[bytes]:
        if compression not in _MODULES:
            self.damage = f"a {compression} file cannot be read; gzip, bzip2 and xz can"
            return
        module = importlib.import_module(_MODULES[compression])
        try:
            with module.open(io.BufferedReader(_Stream(chunks))) as file:
                while chunk := file.read1(BLOCK_SIZE):
                    yield chunk
        except EOFError:
            self.damage = f"a {compression} file ends early"
        except (OSError, getattr(module, "LZMAError", zlib.error)) as error:
            self.damage = f"a {compression} file is damaged ({error})"


def _with_head(chunks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """Return the first bytes of the chunks, and an iterator that still gives all the chunks."""
    first = b""
    for chunk in chunks:
        first += chunk
        if len(first) >= HEAD_BYTES:
            break
    return first[:HEAD_BYTES], itertools.chain([first], chunks)


class _Stream(io.RawIOBase):
    """A readable binary file whose content comes from an iterator of chunks."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = filter(None, chunks)
        self._left = b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self._left or next(self._chunks, b"")
        count = min(len(chunk), len(buffer))
        buffer[:count], self._left = chunk[:count], chunk[count:]
        return count
