"""Private directories, and files that are replaced whole or grow by whole lines."""

import contextlib
import os

StrPath = str | os.PathLike[str]


def private_dir(path: StrPath) -> None:
    """Create a directory, and its missing parents, with mode 0700."""
    parent = os.path.dirname(os.path.abspath(path))
    if not os.path.lexists(parent):
        private_dir(parent)
    os.makedirs(path, mode=0o700, exist_ok=True)


def append_line(path: StrPath, line: bytes) -> None:
    """Add one line durably, also after a line that a crash cut short."""
    private_dir(os.path.dirname(os.path.abspath(path)))
    with open(path, "a+b", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        torn = (size := file.seek(0, os.SEEK_END)) and os.pread(file.fileno(), 1, size - 1) != b"\n"
        file.write((b"\n" if torn else b"") + line + b"\n")
        file.flush()
        os.fsync(file.fileno())


def write_atomic(path: StrPath, data: bytes, mode: int = 0o600) -> None:
    """Write a temporary file, sync it and rename it over `path`, through a symlink if that is one."""
    target = os.path.realpath(path)
    folder, name = os.path.split(target)
    temporary = os.path.join(folder, f".{name}.{os.urandom(4).hex()}.tmp")
    try:
        with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            os.fchmod(file.fileno(), mode)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    except BaseException as error:
        with contextlib.suppress(OSError):
            os.unlink(temporary)
        if isinstance(error, OSError):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
