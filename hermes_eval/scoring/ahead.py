"""On a long log, find the events in a second process while this one follows the runs."""

import contextlib
import itertools
import os
import signal
import sys
from collections.abc import Iterator
from typing import IO, NoReturn, TypeVar

T = TypeVar("T")
_IN_PROCESS = 32  # items; a shorter log is not worth a fork
_BATCH = 4
_PIPE_BYTES = 1 << 20


def _can_fork() -> bool:
    threading = sys.modules.get("threading")
    alone = threading is None or threading.active_count() == 1
    return sys.platform == "linux" and alone and len(os.sched_getaffinity(0)) > 1


def _produce(items: Iterator[T], pipe: IO[bytes]) -> NoReturn:
    """Send lists of items, then an empty one or the exception that ended them."""
    import pickle

    try:
        pickler = pickle.Pickler(pipe)
        pickler.fast = True  # no table of the objects seen
        try:
            while batch := list(itertools.islice(items, _BATCH)):
                pickler.dump(batch)
            pickler.dump([])
        except Exception as error:
            pickler.dump(error)
        pipe.flush()
    finally:
        os._exit(0)


def ahead(items: Iterator[T]) -> Iterator[T]:
    """The same items. Their source must hand over all its results as items: what else it changes may be lost."""
    yield from itertools.islice(items, _IN_PROCESS)
    if not (more := list(itertools.islice(items, 1))):
        return
    yield from more
    if not _can_fork():
        yield from items
        return
    import fcntl
    import pickle

    ours, theirs = os.pipe()
    with open(ours, "rb") as incoming:
        with open(theirs, "wb") as outgoing:
            with contextlib.suppress(OSError):
                fcntl.fcntl(theirs, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
            try:
                child = os.fork()
            except OSError:
                yield from items
                return
            if not child:
                incoming.close()  # so that it ends when this process does
                _produce(items, outgoing)
        try:
            while batch := pickle.load(incoming):
                if isinstance(batch, Exception):
                    raise batch
                yield from batch
        except (EOFError, pickle.UnpicklingError):
            raise OSError("the process that read the log was killed") from None
        finally:
            with contextlib.suppress(ChildProcessError, ProcessLookupError):
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)
