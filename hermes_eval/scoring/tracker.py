"""Follow the interleaved events of one log, and hand out its runs as they finish.

handlers.py says what the events of a turn do, and dispatch.py those of the cron scheduler and the kanban goal loop.
open_runs.py keeps the runs, and owners.py guesses whose a line is.
"""

from collections.abc import Iterable
from typing import Any

from . import saved_state
from .clock import Clock, seconds
from .dispatch import DispatchHandlers
from .events import OPENS_A_RUN, Event, may_follow
from .run import Run
from .settings import Settings

SILENCE_MARGIN_S = 600  # beyond its run cap, after which a silent run is dead
NEXT_TURN_S = 120  # after which a worker that has started no further turn is taken to have exited


class Tracker(DispatchHandlers):
    """A follower of one log's runs: feed it events, and take the finished runs. `keep_steps` adds timelines."""

    def __init__(self, settings: Settings, clock: Clock, profile: str | None = None, keep_steps: bool = False) -> None:
        super().__init__(settings, clock, profile, keep_steps)
        self.now = ""  # the latest stamp on which a file ended
        self._stamp = ""  # of the last event
        self._handlers = {name[3:]: getattr(self, name) for name in dir(self) if name.startswith("on_")}
        self._waiting: dict[int, Run] = {}  # finished, but behind an open run in start order
        self._next_number = 1

    def feed(self, events: Iterable[Event]) -> None:
        """Give the next events to their handlers."""
        previous = self._stamp
        handlers = self._handlers
        for event, fields in events:
            stamp = fields[0]
            if stamp:
                if stamp < previous and self.clock.went_back(previous, stamp):
                    self.runs.fold = stamp[:10]
                previous = stamp
            handlers[event](*fields)
        self._stamp = previous

    def take_finished(self) -> list[Run]:
        """Return the runs that have finished since the last call, in the order in which they did.

        A run that a late line changes is returned once more, whole and with the same run id.
        """
        finished = list(dict.fromkeys(self.runs.finished))
        self.runs.finished = []
        return finished

    def take_in_start_order(self) -> list[Run]:
        """Return each finished run once, as soon as neither it nor any run that started before it can change."""
        for run in self.take_finished():
            self._waiting[run.number] = run
        ready = []
        while self._next_number <= self.runs.count:
            number = self._next_number
            if number in self.runs.kept:
                break
            if number in self._waiting:
                ready.append(self._waiting.pop(number))
            elif number in self.runs.by_number or any(run.number == number for run in self.runs.undecided):
                break
            self._next_number += 1
        return ready

    @property
    def runs_seen(self) -> int:
        """The number of runs that the log has shown so far."""
        return self.runs.count

    def open_sessions(self) -> dict[str | None, bool]:
        """Return the sessions that have an open run, and for each whether a start or a reply was understood."""
        return {key: any(run.started or run.replies for run in runs) for key, runs in self.runs.by_session.items()}

    def has_ended(self, session: str) -> bool:
        """Check whether a run of this session is among those that ended most recently."""
        return session in self.runs.endings

    def note(self, text: str, missed: bool = False) -> None:
        """Add a note to the awake runs or, without any, to the next run. `missed` makes the awake runs incomplete."""
        for run in self.runs.awake.values():
            run.note(text, missed)
        if not self.runs.awake and text not in self.stray_notes:
            self.stray_notes.append(text)

    def note_gap(self, text: str) -> None:
        """Mark the awake runs as incomplete, because part of the log is lost."""
        for run in self.runs.awake.values():
            run.note(text, missed=True)

    # Silence

    def _silence_left(self) -> dict[Run, float]:
        """Return for each open run how many more seconds it may stay silent, counted from the end of the log."""
        signs = self.runs.last_signs_of_life()
        left = {}
        for run in self.runs.by_number.values():
            limit = self.settings.limits_for(run.agent_type).run_cap_s + SILENCE_MARGIN_S
            left[run] = limit - self.clock.least_between(signs[run.number], self.now)
        return left

    def give_up_silent(self, log_idle_s: float) -> None:
        """Declare runs dead whose silence, to the end of the log and for `log_idle_s` after it, is too long."""
        for run, left in self._silence_left().items():
            if not run.dead and left < log_idle_s:
                self.runs.change(run, "given_up")
        for run, left in self._waits_for_next_turn().items():
            if left < log_idle_s:
                self.runs.settle_card(run, last_turn=True)

    def _waits_for_next_turn(self) -> dict[Run, float]:
        """Return the seconds of silence left to each worker whose card is open and who may go on."""
        undecided = [run for run in self.runs.workers.values() if run.card_state == "open" and not run.last_turn]
        return {run: NEXT_TURN_S - self.clock.least_between(run.last, self.now) for run in undecided}

    def next_deadline(self) -> float | None:
        """Return the seconds from the log's end until silence next changes a run, or None if it cannot."""
        deaths = [left for run, left in self._silence_left().items() if not run.dead]
        return min([*deaths, *self._waits_for_next_turn().values()], default=None)

    def hand_out_dead(self) -> None:
        """Finish the dead runs as they stand. They stay open for their late lines."""
        self.runs.hand_out_dead()

    def close_all(self) -> None:
        """Finish every run as it stands, because the input is over."""
        for run in list(self.runs.by_number.values()):
            self.runs.close(run)
        for run in list(self.runs.kept.values()):
            if run.last_turn is None:
                self.runs.settle_card(run, last_turn=True)
            self.runs.release(run)

    # From one pass of the collector to the next

    def save(self) -> dict[str, Any]:
        """Return the tracker's state as JSON values. Take the finished runs first, since they are not saved."""
        return saved_state.save(self.runs, self._stamp, self.speaker, self.stray_notes)

    def restore(self, saved: dict[str, Any]) -> None:
        """Go on from what `save` gave in this release or an earlier one. Raises ValueError for anything else."""
        self.runs, self._stamp, self.speaker, self.stray_notes = saved_state.load(saved)

    # The events that are about the log itself

    def on_remark(self, stamp: str, text: str) -> None:
        """Add a note about something that the reader had to leave out."""
        self.note(text)

    def on_reached(self, stamp: str, last_stamp: str) -> None:
        """Note the log's latest stamp at the end of a file."""
        self.now = max(self.now, last_stamp)

    def on_text(self, stamp: str, tag: str | None, text: str) -> None:
        """Ignore a record that is scanned only because its text may go on in the next lines."""

    def on_miss(self, stamp: str, tag: str | None, head: str) -> None:
        """Mark a run as incomplete, because one of its lines fits no shape."""
        text = f"a line that starts {head.strip()!r} is cut off or not understood"
        if tag and (run := self._owner(stamp, tag)):
            run.note(text, missed=True)
        else:
            self.note(text, missed=True)

    def _has_started(self, session: str | None) -> bool:
        return any(run.started for run in self.runs.by_session.get(session, ()))

    def on_quoted(self, after: str, after_tag: str | None, after_failure: bool, event: str, fields: Any) -> None:
        """Handle an event that may be part of the free text of the record before it, unless it is out of place."""
        stamp, tag = fields[:2]
        shift = seconds(stamp) - seconds(after)
        if tag in self.runs.by_session:
            if shift < 0:
                shift = min((seconds(stamp) - seconds(run.last) for run in self.runs.by_session[tag]), key=abs)
        elif tag and event not in OPENS_A_RUN and not after_failure and self._has_started(after_tag):
            return  # a session that never started, inside the text of one that did
        if may_follow(event, shift) or self.clock.went_back(after, stamp):
            self._handlers[event](*fields)
