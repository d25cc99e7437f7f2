"""What the handlers of all events share: the open runs, and the way from a line to its run."""

from ..clock import Clock
from ..run import Run
from ..settings import Settings
from . import kinds, owners
from .sessions import NO_SESSION, Sessions

FATAL = "fatal"  # the gist of an ending that is no `Turn ended` line


class Context:
    """The log of one profile, as far as it has been read."""

    def __init__(self, settings: Settings, clock: Clock, profile: str | None = None, keep_steps: bool = False) -> None:
        self.settings, self.clock, self.profile, self.keep_steps = settings, clock, profile, keep_steps
        self.sessions = Sessions()
        self.by_id, self.batches, self.jobs = self.sessions.by_id, self.sessions.batches, self.sessions.jobs
        self.stamp = ""  # of the last event
        self.now = ""  # the latest stamp on which a file ended
        self.speaker = 0  # the run that last started or got a reply
        self.stray_notes: list[str] = []  # for the next run, since none was open

    def open(self, session: str | None, stamp: str) -> Run:
        """A new run."""
        run = self.sessions.open(session, stamp)
        if self.keep_steps:
            run.steps = []
        if self.stray_notes:
            run.notes, self.stray_notes = tuple(self.stray_notes), []
        return run

    def identify(self, run: Run, quoted_prompt: str = "") -> None:
        """Give a run its kind, job and agent type."""
        kinds.classify(run, quoted_prompt)
        if run.job_id:
            self.jobs.begin(run)
        if self.settings.agent_types:
            kinds.apply_rules(run, self.settings, self.profile, quoted_prompt)

    def without_start(self, session: str | None, stamp: str) -> list[Run]:
        """The run for a line of a session that has no open one; none if the line is a copy from a closed run."""
        if stamp and stamp <= self.sessions.closed.get(session or NO_SESSION, ("",))[0]:
            return []
        if session and (unnamed := self.by_id.get(NO_SESSION)):
            self.sessions.name(run := unnamed[-1], session)
        else:
            run = self.open(session, stamp)
        self.identify(run)
        return [run]

    def candidates(self, stamp: str, tag: str | None) -> list[Run]:
        """The runs that could own a line."""
        if tag:
            return self.by_id.get(tag) or self.without_start(tag, stamp)
        return list(self.sessions.awake.values()) or self.by_id.get(NO_SESSION) or self.without_start(None, stamp)

    def owner(self, stamp: str, tag: str | None, duration: str = "0") -> Run | None:
        """The run of a line about a call that took so long, if the line is no copy."""
        if not (runs := self.candidates(stamp, tag)):
            return None
        return self.heard(runs[0] if len(runs) == 1 else owners.of_call(runs, stamp, duration, self.speaker), stamp)

    def heard(self, run: Run, stamp: str) -> Run:
        """The run has logged a line."""
        run.last = stamp
        if run.asleep:
            self.sessions.wake(run)
        return run

    def end(self, run: Run, stamp: str, outcome: str, gist: str, label: str) -> None:
        """Close a run with its ending. `gist` serves to know a copy of that line."""
        run.last, run.end, run.outcome = stamp, stamp, outcome
        run.trace(stamp, "end", label)
        self.sessions.close(run, gist)
