"""Score a slice of log: the chain from files to records."""

import io
import os
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from datetime import tzinfo
from typing import IO, Any

from . import dialects
from .ahead import ahead
from .clock import Clock
from .events import Event, Scanner, remark
from .recorder import Recorder
from .run import Run
from .settings import Settings
from .slices import LONG_LINE, Damaged, Lines, decode, starts_record, utf8_chunks
from .tracker import Tracker

Record = dict[str, Any]
Source = str | os.PathLike[str] | IO[bytes]
NO_RUN = "no run was found: `hermes -z` and a logging level above INFO write no run lines"


def this_host() -> str:
    """The name that records carry as `host`."""
    return os.uname().nodename if hasattr(os, "uname") else os.environ.get("COMPUTERNAME", "")


def profile_of(path: str | os.PathLike[str]) -> str | None:
    """The profile that a log's place shows: `profiles/NAME/logs/`, or the default one in any other `logs/`."""
    *_, grandparent, home, folder, _ = ["", "", *os.path.abspath(path).split(os.sep)]
    return None if folder != "logs" else home if grandparent == "profiles" else "default"


class _Reader:
    """Turns files into events. A file that begins in mid-line goes on from the one before it."""

    def __init__(self) -> None:
        self.lines, self.scanner = Lines(), Scanner()
        self.dialect: str | None = None

    def read(self, sources: Iterable[Source]) -> Iterator[list[Event]]:
        for source in sources:
            with open(source, "rb") if isinstance(source, str | os.PathLike) else nullcontext(source) as file:
                try:
                    yield from self._file(file)
                except Damaged as error:
                    yield [remark(str(error))]
        yield self._end_of_file()

    def _file(self, file: IO[bytes]) -> Iterator[list[Event]]:
        for index, chunk in enumerate(utf8_chunks(file)):
            if index == 0 and chunk and self._starts_anew(chunk):
                yield self._end_of_file()
            block, dropped = self.lines.add(chunk)
            if dropped:
                yield [remark(LONG_LINE)]
            yield self._scan(block)

    def _starts_anew(self, chunk: bytes) -> bool:
        return not self.lines.rest or self.dialect not in (None, dialects.NATIVE) or starts_record(chunk)

    def _scan(self, block: bytes) -> list[Event]:
        text = decode(block)
        self.dialect = self.dialect or dialects.detect(text)
        if self.dialect == dialects.NATIVE and dialects.ends_with_prefix(text):
            self.dialect = dialects.STAMPED
        return self.scanner.scan(dialects.rewrite(text, self.dialect)) if self.dialect else []

    def _end_of_file(self) -> list[Event]:
        events = [*self._scan(self.lines.finish()), self.scanner.reached()]
        self.scanner, self.dialect = Scanner(), None
        return events


def _follow(sources: Iterable[Source], tracker: Tracker, finished: bool, may_fork: bool) -> Iterator[Run]:
    blocks = _Reader().read(sources)
    for events in ahead(blocks) if may_fork else blocks:
        tracker.feed(events)
        yield from tracker.take_in_start_order()
    tracker.give_up_silent(float("inf") if finished else 0)
    tracker.close_all()
    yield from tracker.take_in_start_order()


def runs_in(
    sources: Iterable[Source], tracker: Tracker, finished: bool = False, may_fork: bool = False
) -> Iterator[Run]:
    """The runs of the sources in start order. The last one is held back for notes that follow it."""
    last = None
    for run in _follow(sources, tracker, finished, may_fork):
        if last:
            yield last
        last = run
    if last:
        for note in tracker.stray_notes:
            last.note(note)
        yield last


def stream(
    sources: list[Source],
    *,
    settings: Settings | None = None,
    tz: str | tzinfo | None = None,
    profile: str | None = None,
    host: str | None = None,
    session: str | None = None,
    finished: bool = False,
    may_fork: bool = False,
) -> Iterator[Record]:
    """The records of `score_files`, one by one. Only a program of ours allows the fork, never a library call."""
    if profile is None:
        places = {profile_of(source) if isinstance(source, str | os.PathLike) else None for source in sources}
        profile = places.pop() if len(places) == 1 else None
    settings, clock = settings or Settings(), Clock(tz)
    tracker, recorder = Tracker(settings, clock, profile), Recorder(settings, clock, profile, host or this_host())
    seen = set()
    for run in runs_in(sources, tracker, finished, may_fork):
        if session is None or session == run.session or session in run.later_sessions:
            record = recorder.record(run).to_json()
            if record["run_id"] not in seen:
                seen.add(record["run_id"])
                yield record
    if not seen:
        other_runs = session is not None and tracker.runs_seen
        yield recorder.no_run(
            [f"no run of session {session!r} was found" if other_runs else NO_RUN, *tracker.stray_notes]
        ).to_json()


def score_files(
    paths: Source | Iterable[Source],
    *,
    settings: Settings | None = None,
    tz: str | tzinfo | None = None,
    profile: str | None = None,
    host: str | None = None,
    session: str | None = None,
    finished: bool = False,
) -> list[Record]:
    """One record for each run in the files, in start order; one `incomplete` record if there is none.

    The files are paths or binary streams, oldest first. `tz` is the zone of the log's times, `session` picks one
    session, and `finished` says that the writer has exited, so that a run with no ending has failed.
    Raises OSError for a file that cannot be read and ValueError for an unknown zone, and nothing for any content.
    """
    sources: list[Source] = [paths] if isinstance(paths, str | os.PathLike | io.IOBase) else list(paths)  # type: ignore[arg-type]
    return list(
        stream(sources, settings=settings, tz=tz, profile=profile, host=host, session=session, finished=finished)
    )


def score_text(
    text: str | bytes,
    *,
    settings: Settings | None = None,
    tz: str | tzinfo | None = None,
    profile: str | None = None,
    host: str | None = None,
    session: str | None = None,
    finished: bool = False,
) -> list[Record]:
    """Like `score_files`, for a slice in memory."""
    file = io.BytesIO(text.encode(errors="replace") if isinstance(text, str) else text)
    return score_files([file], settings=settings, tz=tz, profile=profile, host=host, session=session, finished=finished)
