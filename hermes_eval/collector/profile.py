"""Read one profile's log during a pass."""

import re
import time
import zlib
from collections.abc import Iterator
from pathlib import Path

from ..record import RunRecord
from ..scoring.clock import Clock
from ..scoring.events import DAY_S
from ..scoring.recorder import Recorder, run_id
from ..scoring.run import Run
from ..scoring.score import this_host
from ..scoring.settings import Settings
from ..scoring.tracker import SILENCE_MARGIN_S, Tracker
from .appender import Appender
from .follow import Follower, LogFile
from .format_check import CHANGED, RUN_LINES
from .gaps import Gap
from .record_file import as_line
from .state import GAP, ProfileState

_UNREAD_RUNS = f"the lines of some earlier runs were not understood, so those runs are missing: {CHANGED}"
_LOSS_SHOWN_S = DAY_S
_BACKUP_NUMBER = re.compile(r"agent\.log\.(\d{1,5})(?:\.|$)")


class ProfilePass:
    """One pass over one profile's log. It gives finished runs to the store, and updates `state`."""

    def __init__(
        self, name: str, state: ProfileState, settings: Settings, clock: Clock, store: Appender, old_until: str = ""
    ) -> None:
        """Prepare a pass. `old_until` is the log's time up to which an earlier release has read the same lines."""
        self.name, self.state, self.store, self.clock = name, state, store, clock
        self.old_until = old_until
        self.gaps: list[Gap] = []  # those that this pass finds
        self.finished_run_ids: set[str] = set()  # kept only when the log is read again after an upgrade
        self.longest_silence = settings.limits.run_cap_s + SILENCE_MARGIN_S
        self.recorder = Recorder(settings, clock, name, this_host())
        self.tracker = Tracker(settings, clock, name)
        if state.tracker:
            self.tracker.restore(state.tracker)

    def run(self, profile_dir: Path) -> None:
        """Read what is new in the profile's files. Raises follow.Moved if they are rotated meanwhile."""
        state, tracker, now = self.state, self.tracker, time.time()
        log = Follower(profile_dir, state.cursors)
        idle = max(now - log.mtime, 0)
        read_until = state.now
        self._find_rotation_gaps(log, now)

        unread_before = state.format_check.unread_run_lines
        for block in log.read():
            state.format_check.see_block(block)
            tracker.feed(block.events)
            for run, record in self._finished():
                self._store(run, record)
        state.now = tracker.now = tracker.now or state.now
        state.tracker = tracker.save()
        self._store_silent(log, idle)
        state.format_check.conclude(tracker)
        unread = state.format_check.unread_run_lines - unread_before
        if unread >= RUN_LINES and not state.format_check.warning:  # later runs are understood again
            self._add_gap(_UNREAD_RUNS, "not_understood", read_until, state.now, now)

        self._keep_cursors(log)
        state.file_problems = log.problems
        state.losses = {text: found for text, found in state.losses.items() if now <= found + _LOSS_SHOWN_S}
        state.due = self._next_due(log)

    def open_run_ids(self) -> set[str]:
        """Return the ids of the runs whose start was read, and whose ending was not."""
        return {run_id(run) for run in self.tracker.runs.by_number.values() if run.started}

    def _find_rotation_gaps(self, log: Follower, now: float) -> None:
        """Note each stretch of the log that was rotated away before it was read."""
        state = self.state
        unread = [file for file, cursor in zip(log.files, log.cursors, strict=True) if file.size and not cursor.offset]
        last_file_is_gone = bool(state.cursors) and state.cursors[-1] not in log.cursors
        if last_file_is_gone:
            self.tracker.note_gap("part of the log rotated away unread during this run")
        if last_file_is_gone or self._empty_log_is_gone(log):
            self._add_gap(GAP, "rotated_away", state.now, _first_stamp(unread), now)
        for file in _before_missing_backups(log, unread):
            newer = log.files[log.files.index(file) + 1 :]
            self._add_gap(GAP, "rotated_away", file.first_and_last_stamp()[1], _first_stamp(newer), now)

    def _add_gap(self, warning: str, cause: str, since: str, until: str, now: float) -> None:
        """Warn of missing runs, and note their period. `since` and `until` are log stamps, "" if not known."""
        self.state.losses[warning] = now
        start, end = self.clock.place(since)[0], self.clock.place(until, second_pass=True)[0] or now
        if start is not None:
            end = max(start, end)
        self.gaps.append(Gap(self.name, start, end, cause))

    def _empty_log_is_gone(self, log: Follower) -> bool:
        """Check whether a log that was empty has been replaced without a backup, so that its lines are lost."""
        inodes = [file.inode for file in log.all_files]
        return self.state.empty_log is not None and len(inodes) <= 1 and self.state.empty_log not in inodes

    def _keep_cursors(self, log: Follower) -> None:
        cursors = [cursor for cursor in log.cursors if cursor.offset]
        if not log.all_opened:  # such a file may open again, and must not be read twice
            found = set(cursors)
            cursors = [cursor for cursor in self.state.cursors if cursor not in found] + cursors
        self.state.cursors = cursors
        self.state.empty_log = None
        if log.all_files and not cursors:
            self.state.empty_log = log.all_files[-1].inode

    def _next_due(self, log: Follower) -> float | None:
        """Return when a pass next has work even if no file changes, or None if it never has.

        That is when a warning expires, or when a silent run or a line without its end is given up.
        """
        times = [found + _LOSS_SHOWN_S for found in self.state.losses.values()]
        patience = self.tracker.next_deadline()
        if patience is not None:
            times.append(log.mtime + patience)
        if log.reader.rest:
            times.append(log.mtime + self.longest_silence)
        return min(times, default=None)

    def _finished(self) -> Iterator[tuple[Run, RunRecord]]:
        for run in self.tracker.take_finished():
            # Stray tool lines and warnings are no evidence of a run that died.
            if run.started or run.outcome != "unknown" or (run.session and run.replies):
                yield run, self.recorder.record(run)

    def _store(self, run: Run, record: RunRecord) -> None:
        if not run.started and self.store.is_part_of_stored_run(record, run.first):
            return
        seen_before = self.state.by_silence.pop(str(record.run_id), None) is not None
        if run.complete or not seen_before:
            self.state.format_check.see_run(run)
        if self.old_until:
            self.finished_run_ids.add(str(record.run_id))
        self.store.add(record, old=bool(self.old_until) and run.last <= self.old_until)

    def _store_silent(self, log: Follower, idle: float) -> None:
        """Store the runs that seem dead, unless the last pass stored them just so.

        The tracker is saved before this. So the next lines mean the same as if no pass had come between, and if
        they prove the silence wrong, the run is handed out again.
        """
        if idle > self.longest_silence:  # a last line that lacks its newline; half a start could get a wrong id
            for block in log.reader.finish():
                self.tracker.feed(event for event in block.events if event[0] != "start")
        self.tracker.give_up_silent(idle)
        self.tracker.hand_out_dead()
        checksums = {}
        for run, record in self._finished():
            key = str(record.run_id)
            checksums[key] = zlib.crc32(as_line(record.to_json()))
            if checksums[key] != self.state.by_silence.get(key):
                self._store(run, record)
        self.state.by_silence = checksums


def _first_stamp(files: list[LogFile]) -> str:
    """Return the time of the first record in these files, or "" if they have none."""
    for file in files:
        first, _ = file.first_and_last_stamp()
        if first:
            return first
    return ""


def _before_missing_backups(log: Follower, unread: list[LogFile]) -> list[LogFile]:
    """Return those of the unread files that are numbered backups whose next newer backup is missing."""
    if not log.all_opened:
        return []
    numbers = {}
    for file in log.all_files:
        found = _BACKUP_NUMBER.match(file.path.name)
        if found:
            numbers[file] = int(found[1])
    present = {0, *numbers.values()}
    return [file for file in unread if numbers.get(file, 0) > 1 and numbers[file] - 1 not in present]
