"""One pass over one profile's log."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from ..scoring.ahead import ahead
from ..scoring.clock import Clock
from ..scoring.events import DAY_S, Event
from ..scoring.recorder import Recorder
from ..scoring.run import Run
from ..scoring.score import this_host
from ..scoring.settings import Settings
from ..scoring.tracker import SILENCE_MARGIN_S, Tracker
from . import doubts
from .appender import Appender
from .follow import Follower, Progress
from .state import ProfileState

GAP = "log files rotated away unread, so runs may be missing; collect more often, or raise logging.backup_count"
GAP_SHOWN_S = DAY_S
_FORGET_DEAD_S = 7 * DAY_S


class ProfilePass:
    """Appends the profile's newly finished runs, and brings `state` up to date. It may raise follow.Moved."""

    def __init__(self, name: str, state: ProfileState, settings: Settings, clock: Clock, store: Appender) -> None:
        self.state, self.store = state, store
        self.tracker = Tracker(settings, clock, name)
        self.recorder = Recorder(settings, clock, name, this_host())
        self.unreadable: list[Path] = []
        if state.tracker:
            self.tracker.restore(state.tracker)

    def run(self, profile_dir: Path) -> None:
        """Do the pass."""
        state, tracker, now = self.state, self.tracker, time.time()
        with ExitStack() as stack:
            log = Follower(profile_dir, stack)
            self.unreadable = log.unreadable
            cursors = log.locate(state.cursors)
            if state.cursors and state.cursors[-1] not in cursors:
                state.gap_found = now
                tracker.note_gap("part of the log rotated away unread during this run")
            idle = max(now - log.mtime, 0)
            longest_silence = tracker.settings.limits.run_cap_s + SILENCE_MARGIN_S
            progress = self._follow(log.read(cursors, abandoned=idle > longest_silence))
        state.cursors = progress.cursors
        state.now = tracker.now = tracker.now or state.now
        tracker.give_up_silent(idle)
        tracker.hand_out_dead()
        self._store_finished()
        state.doubt = doubts.doubt(progress.tail, tracker, state)

        deadlines = [log.mtime + longest_silence] if progress.unfinished else []
        patience = tracker.next_deadline()
        if patience is not None:
            deadlines.append(log.mtime + patience)
        tracker.forget_dead(_FORGET_DEAD_S)
        if state.gap_found + GAP_SHOWN_S < now:
            state.gap_found = 0
        state.due = min(deadlines + [state.gap_found + GAP_SHOWN_S] * bool(state.gap_found), default=None)
        state.tracker = tracker.save()

    def _follow(self, items: Iterator[list[Event] | Progress]) -> Progress:
        for item in ahead(items):
            if isinstance(item, Progress):
                progress = item
            else:
                self.tracker.feed(item)
                self._store_finished()
        return progress

    def _store_finished(self) -> None:
        state, finished = self.state, self.tracker.take_finished()
        records = []
        for run in finished:
            if run.started or self._is_worth_a_record(run):
                records.append(self.recorder.record(run).to_json())
                doubts.observe(run, state)
        self.store.append(records)

    def _is_worth_a_record(self, fragment: Run) -> bool:
        """Stray tool lines and warnings are no evidence of a run that died."""
        shows_a_run = fragment.outcome != "unknown" or (fragment.session and fragment.replies)
        return bool(shows_a_run) and not self.store.has_whole_of(fragment)
