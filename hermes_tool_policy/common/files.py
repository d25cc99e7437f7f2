"""Create private directories, take locks, and write files so that a crash leaves no half-written content."""

import contextlib
import fcntl
import os
from collections.abc import Iterable, Iterator

from .errors import Error
from .text import is_utf8

StrPath = str | os.PathLike[str]
GZIP = b"\x1f\x8b"  # the first bytes of such a file


def private_dir(path: StrPath) -> None:
    """Create a directory, and its missing parents, with mode 0700."""
    parent = os.path.dirname(os.path.abspath(path))
    if not os.path.lexists(parent):
        private_dir(parent)
    os.makedirs(path, mode=0o700, exist_ok=True)


def _open_private(path: str, flags: int) -> int:
    private_dir(os.path.dirname(os.path.abspath(path)))
    return os.open(path, flags, 0o600)


@contextlib.contextmanager
def locked(path: StrPath) -> Iterator[None]:
    """Wait until no other process holds this file, which is created if it is missing."""
    with open(path, "ab", opener=_open_private) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def require_appendable(path: StrPath, head: bytes) -> None:
    """Raise Error if a file with these first four bytes would be damaged by adding a line of UTF-8."""
    if head.startswith(GZIP):
        raise Error(f"{path} is gzipped, so nothing was added to it; unpack it, and try again")
    if not is_utf8(head):
        raise Error(f"{path} is saved as UTF-16 or UTF-32, so nothing was added to it; save it as UTF-8")


def append_line(path: StrPath, line: bytes) -> None:
    """Add one line durably, also after a line that a crash cut short."""
    with open(path, "a+b", opener=_open_private) as file:
        require_appendable(path, os.pread(file.fileno(), 4, 0))
        size = file.seek(0, os.SEEK_END)
        if size and os.pread(file.fileno(), 1, size - 1) != b"\n":
            line = b"\n" + line
        file.write(line + b"\n")
        file.flush()
        os.fsync(file.fileno())


def write_atomic(path: StrPath, data: bytes | Iterable[bytes], mode: int = 0o600) -> None:
    """Write a temporary file, sync it and rename it over `path`, through a symlink if that is one."""
    target = os.path.realpath(path)
    folder, name = os.path.split(target)
    temporary = os.path.join(folder, f".{name}.{os.urandom(4).hex()}.tmp")
    try:
        with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            os.fchmod(file.fileno(), mode)
            file.writelines([data] if isinstance(data, bytes) else data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    except BaseException as error:
        with contextlib.suppress(OSError):
            os.unlink(temporary)
        if isinstance(error, OSError):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
