"""Wake up when a log changes."""

import contextlib
import threading
import time
from collections.abc import Iterator

from watchdog.events import FileCreatedEvent, FileModifiedEvent, FileMovedEvent, FileSystemEvent, FileSystemEventHandler
from watchdog.observers import Observer

from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.homes import Home

_SETTLE_S = 0.5  # lets a burst of lines become one pass
_POLL_S = 3.0  # finds new profiles and silent runs, and changes where there are no file events


class _LogWrites(FileSystemEventHandler):
    def __init__(self) -> None:
        self.happened = threading.Event()

    def on_any_event(self, event: FileSystemEvent) -> None:
        if "agent.log" in str(event.src_path):
            self.happened.set()


def changes(home: Home) -> Iterator[None]:
    """Yield at once, then soon after each change to a log, and every few seconds."""
    writes, observer, watched = _LogWrites(), Observer(), set()
    kinds: list[type[FileSystemEvent]] = [FileCreatedEvent, FileModifiedEvent, FileMovedEvent]
    observer.start()
    try:
        while True:
            with contextlib.suppress(OSError, Error):  # a folder is gone, or inotify is used up: polling remains
                for directory in home.profiles().values():
                    folder = directory / "logs"
                    if folder not in watched and folder.is_dir():
                        watched.add(folder)
                        observer.schedule(writes, str(folder), event_filter=kinds)
            writes.happened.clear()
            yield
            if writes.happened.wait(_POLL_S):
                time.sleep(_SETTLE_S)
    finally:
        observer.stop()
        observer.join()
