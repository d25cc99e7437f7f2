"""Hand each event to its handler, and give up the runs that have fallen silent."""

import functools
from collections.abc import Callable, Iterable
from types import MethodType
from typing import Any

from ..clock import seconds
from ..events import DAY_S, DISORDER_S, Event
from ..run import Run
from . import cron, requests, tools, turns
from .context import Context

SILENCE_MARGIN_S = 600
BATCH_RUNS = 50  # doing one thing to many runs in turn is faster than doing all to each


class Tracker(Context):
    """Feed it the events of one profile's log; finished runs gather in `sessions.finished`."""

    @functools.cached_property
    def _handlers(self) -> dict[str, Callable[..., None]]:
        return {event: MethodType(handler, self) for event, handler in _HANDLERS.items()}

    def feed(self, events: Iterable[Event]) -> None:
        """Take the next events."""
        previous, handlers = self.stamp, self._handlers
        for event, fields in events:
            stamp = fields[0]
            if stamp >= previous:
                previous = stamp
            elif stamp:
                if self._clock_went_back(previous, stamp):
                    self.sessions.fold = stamp[:10]
                previous = stamp
            handlers[event](*fields)
        self.stamp = previous

    def note(self, text: str, missed: bool = False) -> None:
        """Something is lost that any open run may have needed."""
        for run in self.sessions.awake.values():
            run.note(text)
            run.missed |= missed
        if not self.sessions.awake and text not in self.stray_notes:
            self.stray_notes.append(text)

    def patience(self, run: Run) -> float:
        """The seconds of silence that the run has left, from the end of the log on."""
        limit = self.settings.limits_for(run.agent_type).run_cap_s + SILENCE_MARGIN_S
        return limit - self.clock.least_between(self.sessions.last_sign_of_life(run), self.now)

    def give_up_silent(self, log_idle_s: float) -> None:
        """Declare runs dead whose silence, to the end of the log and for `log_idle_s` after it, is too long."""
        for run in self.sessions.runs.values():
            if not run.dead and self.patience(run) < log_idle_s:
                self.sessions.give_up(run)

    def _clock_went_back(self, before: str, after: str) -> bool:
        return self.clock.repeated(after) and self.clock.repeated(before) and seconds(before) - seconds(after) > 60

    def _remark(self, stamp: str, text: str) -> None:
        self.note(text)

    def _reached(self, stamp: str, last_stamp: str) -> None:
        self.now = max(self.now, last_stamp)

    def _miss(self, stamp: str, tag: str | None, head: str) -> None:
        text = f"a line that starts {head.strip()!r} is cut off or not understood"
        if tag and (run := self.owner(stamp, tag)):
            run.note(text)
            run.missed = True
        else:
            self.note(text, missed=True)

    def _quoted(self, after: str, after_tag: str | None, after_failure: bool, event: str, fields: Any) -> None:
        """An event within reach of the free text of the record before it. It is real unless it is out of place."""
        stamp, tag = fields[:2]
        shift = seconds(stamp) - seconds(after)
        opens = event in ("start", "job_start", "job_refused")
        if runs := self.by_id.get(tag):
            shift = min((seconds(stamp) - seconds(run.last) for run in runs), key=abs) if shift < 0 else shift
        elif tag and not opens and not after_failure and any(run.started for run in self.by_id.get(after_tag, ())):
            return
        if -DISORDER_S <= shift <= DAY_S * (30 if opens else 1) or self._clock_went_back(after, stamp):
            self._handlers[event](*fields)


_HANDLERS: dict[str, Callable[..., None]] = {
    handler.__name__: handler
    for handler in (
        *(turns.start, turns.ending, turns.fatal, turns.goodbye, turns.compressing, turns.compressed),
        *(requests.reply, requests.api_error, requests.fallback),
        *(tools.tool, tools.tool_error, tools.tool_failed, tools.tool_stopped, tools.batch_timeout),
        *(cron.job_start, cron.job_idle, cron.job_done, cron.job_refused, cron.job_failed),
    )
}
_HANDLERS |= {name: getattr(Tracker, f"_{name}") for name in ("remark", "reached", "miss", "quoted")}
_HANDLERS["text"] = lambda *_: None  # such a record matters only for the lines that it can spill into
