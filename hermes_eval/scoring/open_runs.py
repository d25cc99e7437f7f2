"""Keep the open runs of a log, find them by session and by time, and let them go when they end or die."""

import bisect

from .clock import seconds
from .jobs import Jobs
from .owners import GUESSED, ROUNDING_S, HeldCalls, Index
from .run import Change, Run

NO_SESSION = ""  # the key of a run whose lines have not named its session yet
MAX_RIVALS = 24  # runs that are weighed for one line, so that its cost does not grow with the runs that are open
LATE_S = 1800  # how long after its ending a line may still change a cron job's or a worker's run
_MAX_KEPT = 1000
_REMEMBERED_ENDINGS = 200
_DELEGATION_S = 60  # from a reply to the start of the subagent that it asked for
_SWEEP_EVERY = 256  # runs
_SWEEPS_TO_CLOSE = 16


class OpenRuns:
    """The runs that may still get lines.

    A dead run stays open for a while, so that any further lines of it do not start another run.
    """

    def __init__(self) -> None:
        self.count = 0  # of all runs so far
        self.by_number: dict[int, Run] = {}
        self.by_session: Index[str | None, Run] = Index()
        self.awake: dict[int, Run] = {}
        self.endings: dict[str, tuple[str, str]] = {}  # by session: the stamp and a summary of its last ending
        self.undecided: dict[Run, None] = {}  # ended, but perhaps subagents of runs that have yet to say so
        self.finished: list[Run] = []
        self.kept: dict[int, Run] = {}  # ended, but a late line may change them and have them finished once more
        self.workers: dict[str, Run] = {}  # the kept kanban runs, by each of their sessions
        self.unclaimed: list[list[str]] = []  # untagged failed requests: [stamp, the owner's next event, message]
        self.platforms: dict[str, list[str]] = {}  # the profiles that the gateway has connected; "" is its own
        self.fold = ""  # the day on which the log's clock last went back
        self.crowded_at = ""  # when an untagged line last fitted more runs than are weighed
        self.held = HeldCalls()
        self.jobs = Jobs()
        self.possible_children: Index[int, Run] = Index()  # by the number of the possible parent
        # For `nearest`: (time of last action, number) of the awake runs, sorted. Out of date for those in `acted`.
        self._by_time: list[tuple[float, int]] = []
        self._times: dict[int, float] = {}
        self.acted: set[Run] = set()

    def open(self, session: str | None, stamp: str, keep_events: bool) -> Run:
        """Open a run at its first line."""
        self.count += 1
        if self.count % _SWEEP_EVERY == 0:
            self._sweep()
        self._release_old(stamp)
        run = Run(self.count, session, stamp, stamp, stamp, self.fold, events=[] if keep_events else None)
        self.add(run)
        return run

    def add(self, run: Run) -> None:
        """List a run that was just opened or restored."""
        self.by_number[run.number] = run
        self.by_session.add(run.session or NO_SESSION, run)
        for session in run.later_sessions:
            self.by_session.add(session, run)
        if run.awake:
            self.awake[run.number] = run
            self.acted.add(run)

    def add_session(self, run: Run, session: str) -> None:
        """Give a run its first session id, or a further one, unless it has it."""
        if session == run.session or session in run.later_sessions:
            return
        if run.session is None:
            self.by_session.remove(NO_SESSION, run)
        run.add_session(session)
        self.by_session.add(session, run)

    def nearest(self, moment: float) -> list[Run]:
        """Return the awake runs. Of more than MAX_RIVALS, return those that last acted closest before `moment`."""
        if len(self.awake) <= MAX_RIVALS:
            return list(self.awake.values())
        for run in self.acted:
            self._forget_time(run)
            if run.number in self.awake:
                self._times[run.number] = seconds(run.last_action)
                bisect.insort(self._by_time, (self._times[run.number], run.number))
        self.acted.clear()
        end = bisect.bisect(self._by_time, (moment + ROUNDING_S, self.count))
        start = max(end - MAX_RIVALS, 0)
        return [self.awake[number] for _, number in self._by_time[start : start + MAX_RIVALS]]

    def _forget_time(self, run: Run) -> None:
        if run.number in self._times:
            entry = (self._times.pop(run.number), run.number)
            del self._by_time[bisect.bisect_left(self._by_time, entry)]

    def _put_to_sleep(self, run: Run) -> None:
        self.awake.pop(run.number, None)
        self.acted.discard(run)
        if self._times:
            self._forget_time(run)

    def change(self, run: Run, change: Change) -> None:
        """Move a run to its next state."""
        if change in ("given_up", "superseded") and run in self.held.by_owner:
            self.held.step_done(run)
        run.change_state(change)
        if run.awake:
            self.awake[run.number] = run
            self.acted.add(run)
        else:
            self._put_to_sleep(run)
            self.release_children(run)

    def exited(self, run: Run) -> None:
        """Give up a run whose process is gone, and close it soon, so that later runs need not wait for it."""
        self.change(run, "given_up")
        run.skip_to_sweep(_SWEEPS_TO_CLOSE - 2)

    def close(self, run: Run, ending: str = "", discard: bool = False) -> None:
        """Close a run, which then takes no more lines. `ending` sums up its last line, to recognise a copy of that."""
        if run in self.held.by_owner:
            self.held.step_done(run)
        del self.by_number[run.number]
        self._put_to_sleep(run)
        for session in (run.session or NO_SESSION, *run.later_sessions):
            self.by_session.remove(session, run)
            if ending:
                self.endings.pop(session, None)
                self.endings[session] = (run.last, ending)
                if len(self.endings) > _REMEMBERED_ENDINGS:
                    del self.endings[next(iter(self.endings))]
        if run.job_id:
            self.jobs.turn_ended(run.job_id, run)
        for number in run.waiters:
            if number in self.by_number:
                self.by_number[number].waited_for(run)
        if discard:
            self.clear_parents(run)
        else:
            self._hand_out(run)
        if self.possible_children:
            self.release_children(run)
        if ending and run.session and run.kind in ("cron", "kanban"):
            self.keep(run)

    def keep(self, run: Run) -> None:
        """Keep an ended run for its late lines."""
        self.kept[run.number] = run
        if run.kind == "kanban":
            for session in (run.session or NO_SESSION, *run.later_sessions):
                self.workers[session] = run

    def find(self, number: int | None, stamp: str) -> Run | None:
        """Return the run with this number, or None if a line with this stamp is too late to change it."""
        if number in self.by_number:
            return self.by_number[number]
        if number in self.kept and seconds(stamp) - seconds(self.kept[number].last) <= LATE_S:
            return self.kept[number]
        return None

    def amend(self, run: Run) -> None:
        """Hand out an ended run once more, because a late line has changed it."""
        if run.number in self.kept:
            self.finished.append(run)

    def settle_card(self, run: Run, last_turn: bool) -> None:
        """Say whether a worker's kept run was its last turn. Only that one can leave the card open."""
        run.set_last_turn(last_turn)
        if run.card_state == "open":
            self.amend(run)

    def release(self, run: Run) -> None:
        """Stop keeping an ended run, since no line will change it any more."""
        del self.kept[run.number]
        for session in (run.session or NO_SESSION, *run.later_sessions):
            if self.workers.get(session) is run:
                del self.workers[session]
        if run.job_id:
            self.jobs.turn_forgotten(run.job_id, run)

    def _release_old(self, stamp: str) -> None:
        while self.kept:
            oldest = next(iter(self.kept.values()))
            if len(self.kept) < _MAX_KEPT and seconds(stamp) - seconds(oldest.last) <= LATE_S:
                return
            self.settle_card(oldest, last_turn=True)
            self.release(oldest)

    def hand_out_dead(self) -> None:
        """Finish, as they stand, the runs that are dead or whose job has failed. They stay open for more lines."""
        for run in self.by_number.values():
            if run.dead or "job_failed" in run.flags:
                self.clear_parents(run)
                self._hand_out(run)

    def _hand_out(self, run: Run) -> None:
        run.set_end_fold(self.fold)
        if self.crowded_at and run.first <= self.crowded_at:
            run.note(GUESSED)
        self.finish(run)

    def finish(self, run: Run) -> None:
        """Let an ended run go, as soon as it is decided whether it was a subagent."""
        if run.possible_parents:
            self.undecided[run] = None
            self._finish_if_decided(run)
        else:
            self.finished.append(run)

    def _sweep(self) -> None:
        """Bound time and memory: a run that makes no call while hundreds start falls asleep, and at last is closed."""
        for run in list(self.by_number.values()):
            run.count_sweep()
            if run.idle_sweeps >= _SWEEPS_TO_CLOSE:
                self.change(run, "given_up")
                self.close(run)
            elif run.idle_sweeps and run.awake:
                self.change(run, "stalled")

    def find_waiters(self, subagent: Run) -> None:
        """Note which runs may be waiting for a subagent: those that logged a line just before it started.

        The log never names a subagent's parent.
        """
        began = seconds(subagent.first)
        waiters = []
        for run in self.nearest(began):
            if run is not subagent and seconds(max(run.last, run.waited_until)) >= began - _DELEGATION_S:
                waiters.append(run.number)
        subagent.set_waiters(tuple(waiters))

    def last_signs_of_life(self) -> dict[int, str]:
        """Return by run number the stamp of each run's last line, or of a subagent for which it may wait."""
        signs = {number: max(run.last, run.waited_until) for number, run in self.by_number.items()}
        for subagent in self.awake.values():
            for number in subagent.waiters:
                if number in signs:
                    signs[number] = max(signs[number], subagent.last)
        return signs

    # Before 0.17 a subagent is known only by starting inside a `delegate_task` call, which is logged after it ends.

    def find_possible_parents(self, run: Run) -> None:
        """Note the runs that are busy with a tool call as this one starts."""
        began = seconds(run.first)
        busy = [other for other in self.nearest(began) if other.replies and other.platform == run.platform]
        run.set_possible_parents(tuple(other.number for other in busy if 0 <= began - seconds(other.last) < 3600))
        self.list_as_child(run)

    def list_as_child(self, run: Run) -> None:
        """List the run under each of its possible parents."""
        for number in run.possible_parents:
            self.possible_children.add(number, run)

    def clear_parents(self, run: Run) -> None:
        """Forget a run's possible parents, now that it is known whether it is a subagent. An ended run is let go."""
        for number in run.possible_parents:
            self.possible_children.remove(number, run)
        run.set_possible_parents(())
        if run in self.undecided:
            del self.undecided[run]
            self.finished.append(run)

    def delegated(self, parent: Run, began: float) -> None:
        """Mark as subagents the runs that started during a parent's `delegate_task` call, which began at `began`."""
        for run in list(self.possible_children.get(parent.number, ())):
            if (run.awake or run in self.undecided) and seconds(run.first) >= began - ROUNDING_S:
                run.set_kind("subagent")
                self.clear_parents(run)

    def release_children(self, parent: Run) -> None:
        """Let go the ended runs that were held only because this run might have delegated them."""
        for run in list(self.possible_children.get(parent.number, ())):
            if run in self.undecided:
                self._finish_if_decided(run)

    def _finish_if_decided(self, run: Run) -> None:
        parents = [self.awake[number] for number in run.possible_parents if number in self.awake]
        if not any(parent.step_start <= run.first for parent in parents):
            self.clear_parents(run)
