"""Read bytes in any usual wrapping and encoding as blocks of whole lines, in bounded memory."""

import codecs
import re
import zlib
from collections.abc import Iterator
from typing import IO

from .events import whole_records

BLOCK_BYTES = 1 << 15  # small enough to stay in the processor's cache
MAX_LINE_BYTES = 2 << 20
LONG_LINE = f"a line longer than {MAX_LINE_BYTES >> 20} MiB was skipped"
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_RECORD_START = re.compile(rb"(?:\xef\xbb\xbf|\0)*\d{4}-\d\d-\d\d \d\d:\d\d:\d\d,\d{3} [A-Z]+ ")


class Damaged(Exception):
    """A compressed file ends early or is corrupt; all before that point was read."""


def _raw(file: IO[bytes]) -> Iterator[bytes]:
    while chunk := file.read(BLOCK_BYTES):
        yield chunk


def _gunzip(chunks: Iterator[bytes], data: bytes) -> Iterator[bytes]:
    try:
        while data.strip(b"\0"):  # one member after another, then perhaps padding
            member = zlib.decompressobj(zlib.MAX_WBITS | 16)
            while not member.eof:
                if not (chunk := member.decompress(data, BLOCK_BYTES)) and not data:
                    raise Damaged("a gzip file ends early")
                yield chunk
                data = member.unused_data if member.eof else member.unconsumed_tail or next(chunks, b"")
            data = data or next(chunks, b"")
    except zlib.error as error:
        raise Damaged(f"a gzip file is damaged ({error})") from None


def _wide_encoding(head: bytes) -> str | None:
    if head.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    even, odd = head[0:200:2].count(0), head[1:200:2].count(0)
    return "utf-16-le" if odd > 4 * even + 4 else "utf-16-be" if even > 4 * odd + 4 else None


def utf8_chunks(file: IO[bytes]) -> Iterator[bytes]:
    """The file's content, unpacked and, if it is UTF-16 or UTF-32, recoded. Content decides, never the name."""
    chunks = _raw(file)
    head = next(chunks, b"")
    if head.startswith(b"\x1f\x8b"):
        chunks = filter(None, _gunzip(chunks, head))
        head = next(chunks, b"")
    if encoding := _wide_encoding(head):
        decoder = codecs.getincrementaldecoder(encoding)("replace")
        yield decoder.decode(head).encode()
        yield from (decoder.decode(chunk).encode() for chunk in chunks)
    elif b"\n" not in head.rstrip(b"\n") and head.count(b"\r") > 1:  # lines end in a bare CR
        yield head.replace(b"\r", b"\n")
        yield from (chunk.replace(b"\r", b"\n") for chunk in chunks)
    else:
        yield head
        yield from chunks


def starts_record(data: bytes) -> bool:
    """Whether a file begins with a record, and so does not finish the last line of the file before it."""
    return bool(_RECORD_START.match(data))


def decode(data: bytes) -> str:
    """Text without what a crash, a terminal or a clipboard adds."""
    text = data.decode(errors="replace")
    for junk, meant in (("\r", ""), ("\0", ""), ("\ufeff", ""), ("\xa0", " ")):
        if junk in text:
            text = text.replace(junk, meant)
    return without_colours(text)


def without_colours(text: str) -> str:
    """Text without a terminal's escape sequences."""
    return _COLOUR.sub("", text) if "\x1b" in text else text


class Lines:
    """Cuts a stream of chunks into whole records. `rest` is what waits for more."""

    def __init__(self) -> None:
        self.rest = b""
        self.skipping = False  # inside a line that is too long

    def add(self, chunk: bytes) -> tuple[bytes, bool]:
        """The records that this chunk completes, and whether a line that is too long was dropped before them."""
        dropped = False
        end = chunk.find(b"\n")
        if self.skipping or len(self.rest) + (len(chunk) if end < 0 else end) > MAX_LINE_BYTES:
            dropped, self.skipping, self.rest = not self.skipping, end < 0, b""
            chunk = b"" if end < 0 else chunk[end + 1 :]
        data = self.rest + chunk
        end = whole_records(data) if b"\n" in chunk else 0
        self.rest = data[end:]
        return data[:end], dropped

    def finish(self) -> bytes:
        """What is left, as a whole line."""
        rest, self.rest, self.skipping = self.rest, b"", False
        return rest + b"\n" if rest else b""
