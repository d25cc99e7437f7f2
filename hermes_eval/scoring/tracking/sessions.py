"""The runs that are open, by session, and their way out: ended, or known to be dead."""

from ..clock import seconds
from ..run import Run
from ..shapes import DEFAULT_TURN_LIMIT
from .batches import Batches
from .jobs import Jobs
from .owners import ROUNDING_S

NO_SESSION = ""  # the key of a run whose lines have not named its session yet
_REMEMBERED = 200  # closed sessions
_DELEGATION_S = 60  # from a reply to the start of the subagent that it asked for
_SWEEP_EVERY = 256  # runs
_SWEEPS_TO_BURIAL = 16


class Sessions:
    """A dead run stays here until it is buried: should more of its lines come, they must not start another run."""

    def __init__(self) -> None:
        self.count = 0
        self.runs: dict[int, Run] = {}
        self.awake: dict[int, Run] = {}
        self.by_id: dict[str | None, list[Run]] = {}
        self.closed: dict[str, tuple[str, str]] = {}  # session: the stamp and the gist of its last ending
        self.unplaced: list[Run] = []  # ended, but perhaps a subagent of a run that has yet to say so
        self.finished: list[Run] = []
        self.fold = ""  # the day on which the log's clock last went back
        self.batches = Batches(self.runs)
        self.jobs = Jobs()

    def open(self, session: str | None, stamp: str) -> Run:
        """A new run."""
        self.count += 1
        if self.count % _SWEEP_EVERY == 0:
            self._sweep()
        run = Run(self.count, session, stamp, stamp, stamp, self.fold)
        self.add(run)
        return run

    def add(self, run: Run) -> None:
        """Index a new or restored run."""
        self.runs[run.number] = run
        if not run.asleep:
            self.awake[run.number] = run
        self.by_id.setdefault(run.session or NO_SESSION, []).append(run)
        for session in run.later_sessions:
            self.by_id.setdefault(session, []).append(run)

    def name(self, run: Run, session: str) -> None:
        """Give a run its first session id, or the further one that compression made."""
        if run.session is None:
            self._unlist(run, NO_SESSION)
            run.session = session
        else:
            run.later_sessions = (*run.later_sessions, session)
        self.by_id.setdefault(session, []).append(run)

    def _unlist(self, run: Run, session: str) -> None:
        runs = self.by_id[session]
        runs.remove(run)
        if not runs:
            del self.by_id[session]

    def wake(self, run: Run) -> None:
        """A run that seemed dead has logged a line."""
        if not run.superseded:
            run.asleep = False
            self.awake[run.number] = run

    def give_up(self, run: Run) -> None:
        """No ending is expected any more."""
        if self.batches.held:
            self.batches.step_over(run)
        run.dead = run.asleep = True
        self.awake.pop(run.number, None)

    def exited(self, run: Run) -> None:
        """Its process is gone, so no line of it can come much later, and the runs behind it need not wait long."""
        self.give_up(run)
        run.idle_sweeps = max(run.idle_sweeps, _SWEEPS_TO_BURIAL - 2)

    def close(self, run: Run, gist: str = "") -> None:
        """The run takes no more lines."""
        if self.batches.held:
            self.batches.step_over(run)
        del self.runs[run.number]
        self.awake.pop(run.number, None)
        for session in (run.session or NO_SESSION, *run.later_sessions):
            self._unlist(run, session)
            if gist:
                self.closed.pop(session, None)
                self.closed[session] = (run.last, gist)
                if len(self.closed) > _REMEMBERED:
                    del self.closed[next(iter(self.closed))]
        if run.job_id:
            self.jobs.finish(run)
        for waiter in filter(None, map(self.runs.get, run.waiters)):
            waiter.waited_until = max(waiter.waited_until, run.last)
        if not run.recorded:
            self._finish(run)
        if self.unplaced:
            self.release()

    def _finish(self, run: Run) -> None:
        run.end_fold = self.fold
        (self.unplaced if run.parents else self.finished).append(run)

    def record_dead(self) -> None:
        """Give out the dead runs. A copy goes, since the run itself may take more lines."""
        import copy

        for run in self.runs.values():
            if run.dead and not run.recorded:
                self._finish(copy.deepcopy(run))
                run.recorded = True
        self.release()

    def _sweep(self) -> None:
        """Bound time and memory: a run that shows no progress while hundreds start is asleep, and at last buried."""
        for run in list(self.runs.values()):
            progress = run.progress if run.asleep else run.replies + run.api_errors + sum(run.tools.values())
            run.idle_sweeps = run.idle_sweeps + 1 if progress == run.progress else 0
            run.progress = progress
            if run.idle_sweeps >= _SWEEPS_TO_BURIAL:
                run.dead = True
                self.close(run)
            elif run.idle_sweeps and not run.asleep:
                run.asleep = True
                self.awake.pop(run.number, None)

    def find_waiters(self, subagent: Run) -> None:
        """The log never names a subagent's parent; it is one of the runs that were heard just before."""
        earliest = seconds(subagent.first) - _DELEGATION_S
        others = (run for run in self.awake.values() if run is not subagent)
        subagent.waiters = tuple(run.number for run in others if seconds(max(run.last, run.waited_until)) >= earliest)

    def last_sign_of_life(self, run: Run) -> str:
        """The stamp of the run's last line, or of that of a subagent for which it may be waiting."""
        subagents = (other.last for other in self.awake.values() if run.number in other.waiters)
        return max(run.last, run.waited_until, *subagents)

    # Before 0.17 a subagent is known only by starting inside a `delegate_task` call, which is logged after it ends.

    def suspect_parents(self, run: Run) -> None:
        """Note the runs that are busy with a tool call as this one starts."""
        busy = (other for other in self.awake.values() if other.replies and other.platform == run.platform)
        run.parents = tuple(other.number for other in busy if 0 <= seconds(run.first) - seconds(other.last) < 3600)

    def limit_seen(self, run: Run, limit: str) -> None:
        """A subagent has a lower turn limit than the default."""
        if limit == DEFAULT_TURN_LIMIT:
            run.parents = ()

    def delegated(self, parent: Run, began: float) -> None:
        """The parent has logged a `delegate_task` call that began at that time."""
        for run in (*self.awake.values(), *self.unplaced):
            if parent.number in run.parents and seconds(run.first) >= began - ROUNDING_S:
                run.kind, run.parents = "subagent", ()
        self.release()

    def release(self) -> None:
        """Let go of the ended runs whose possible parents have all moved on."""
        for run in list(self.unplaced):
            parents = (self.awake.get(number) for number in run.parents)
            if not any(parent and parent.since <= run.first for parent in parents):
                self.unplaced.remove(run)
                self.finished.append(run)
