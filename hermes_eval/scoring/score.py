"""Score a slice of log: the chain from files to records."""

import io
import math
import os
from collections.abc import Iterable, Iterator
from datetime import tzinfo
from pathlib import Path
from typing import Any

from ..record import RunRecord
from .clock import Clock
from .reader import Source as Source
from .reader import read_log
from .recorder import Recorder
from .run import Run
from .settings import Settings
from .tracker import Tracker

NO_RUN = "no run was found: `hermes -z` and a logging level above INFO write no run lines"


def this_host() -> str:
    """Return this machine's name, which records carry as `host`."""
    return os.uname().nodename if hasattr(os, "uname") else os.environ.get("COMPUTERNAME", "")


def _profile_of(source: Source) -> str | None:
    """Return the profile that a log's path shows: NAME in `profiles/NAME/logs/`, or default in any other `logs/`."""
    if not isinstance(source, str | os.PathLike):
        return None
    folder = Path(os.path.abspath(source)).parent
    if folder.name != "logs":
        return None
    if folder.parent.parent.name == "profiles":
        return folder.parent.name
    return "default"


def runs_in(sources: Iterable[Source], tracker: Tracker, finished: bool = False) -> Iterator[Run]:
    """Yield the runs of a log in start order. With `finished`, a run that has no ending is taken to be dead."""
    runs: list[Run] = []
    for block in read_log(sources):
        tracker.feed(block.events)
        runs += tracker.take_in_start_order()
        yield from runs[:-1]
        runs = runs[-1:]  # the last run of all takes the notes that follow it
    tracker.give_up_silent(math.inf if finished else 0)
    tracker.close_all()
    runs += tracker.take_in_start_order()
    if runs:
        for note in tracker.stray_notes:
            runs[-1].note(note)
    yield from runs


def stream(
    sources: list[Source],
    *,
    settings: Settings | None = None,
    tz: str | tzinfo | None = None,
    profile: str | None = None,
    host: str | None = None,
    session: str | None = None,
    finished: bool = False,
) -> Iterator[RunRecord]:
    """Yield the records that `score_files` returns, one by one."""
    places = set(map(_profile_of, sources))
    if profile is None and len(places) == 1:
        profile = places.pop()
    settings = settings or Settings()
    clock = Clock(tz)
    tracker = Tracker(settings, clock, profile)
    recorder = Recorder(settings, clock, profile, host or this_host())
    seen = set()
    for run in runs_in(sources, tracker, finished):
        if session is None or session == run.session or session in run.later_sessions:
            record = recorder.record(run)
            if record.run_id not in seen:
                seen.add(record.run_id)
                yield record
    if not seen:
        why = NO_RUN
        if session is not None and tracker.runs_seen:
            why = f"no run of session {session!r} was found"
        yield recorder.no_run([why, *tracker.stray_notes])


def score_files(
    paths: Source | Iterable[Source],
    *,
    settings: Settings | None = None,
    tz: str | tzinfo | None = None,
    profile: str | None = None,
    host: str | None = None,
    session: str | None = None,
    finished: bool = False,
) -> list[dict[str, Any]]:
    """Score log files into a record for each run, in start order; one `incomplete` record if there is none.

    The files are paths or binary streams, oldest first. `tz` is the zone of the log's times, `session` picks one
    session, and `finished` says that the writer has exited, so that a run with no ending has failed.
    Raises OSError for a file that cannot be read and ValueError for an unknown zone, and nothing for any content.
    """
    sources: list[Source] = [paths] if isinstance(paths, str | os.PathLike | io.IOBase) else list(paths)  # type: ignore[arg-type]
    records = stream(sources, settings=settings, tz=tz, profile=profile, host=host, session=session, finished=finished)
    return [record.to_json() for record in records]


def score_text(
    text: str | bytes,
    *,
    settings: Settings | None = None,
    tz: str | tzinfo | None = None,
    profile: str | None = None,
    host: str | None = None,
    session: str | None = None,
    finished: bool = False,
) -> list[dict[str, Any]]:
    """Score a slice of log that is in memory, as `score_files` scores files."""
    file = io.BytesIO(text.encode(errors="replace") if isinstance(text, str) else text)
    return score_files([file], settings=settings, tz=tz, profile=profile, host=host, session=session, finished=finished)
