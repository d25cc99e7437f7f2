"""Tell by its timing which of several open runs a line belongs to."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from .clock import seconds
from .run import Run, ToolError
from .shapes import REVIEW_TURN_LIMIT

GUESSED = "an untagged tool line could be another run's; it went to the run whose reply came closest before it"
OVERLAPPED = "it overlapped a run that the log does not tell it from, so some lines were assigned by guess"
UNTIMED = "0"  # the duration of a call that was cut off, for which Hermes logs none
ROUNDING_S = 0.06  # latencies are logged to a tenth of a second
_NO_REPLY_YET_S = 2.0  # a run that has had no reply is a worse guess than one that just had
_TOO_EARLY_S = 1e6  # and the worst is one whose step began after the call did
_CLOSE_S = 1.0  # a run whose reply is this much further away than the best one's is no rival
_UNSEEN_REPLY_S = 120.0  # nor is one that logs no replies, once it has been silent for this long
_MAX_HELD = 500  # calls for one run

Key = TypeVar("Key")
Item = TypeVar("Item")


class Index(dict[Key, list[Item]], Generic[Key, Item]):
    """A dict of lists, each in the order of adding. A key without items is absent."""

    def add(self, key: Key, item: Item) -> None:
        self.setdefault(key, []).append(item)

    def remove(self, key: Key, item: Item) -> None:
        self[key].remove(item)
        if not self[key]:
            del self[key]


def _misfit(run: Run, began: float) -> float:
    """Score how badly a run fits a call that began at `began`. The lowest score fits best.

    The score is the seconds since the run's last reply or tool call, plus a penalty for what speaks against the run.
    """
    gap = began - seconds(run.step_start)
    if gap < -ROUNDING_S:
        return _TOO_EARLY_S - gap
    for stamp, _ in run.sequential_calls[-8:]:
        after_call = began - seconds(stamp)
        if -ROUNDING_S <= after_call < gap:
            gap = after_call
    if run.replies or run.sequential_calls:
        return max(gap, 0)
    return max(gap, 0) + _NO_REPLY_YET_S


def _inside(began: float, stamp: str, duration: str) -> bool:
    return seconds(stamp) - float(duration) - 0.01 <= began < seconds(stamp) - 0.01


def of_call(runs: list[Run], stamp: str, duration: str, speaker: int) -> Run:
    """Return the run that made a tool call or a failed request. Without stamps it is `speaker`, the last one heard."""
    if not stamp:
        return max(runs, key=lambda run: (not run.dead, run.number == speaker, run.number))
    began = seconds(stamp) - float(duration)
    return min(runs, key=lambda run: (_misfit(run, began), -run.number))


def of_parallel_call(runs: list[Run], began: float) -> list[Run]:
    """Return the runs that could have made a parallel call, likeliest first. One in a sequential call cannot."""
    ranked = sorted((_misfit(run, began), -run.number, run) for run in runs)
    close = ranked[0][0] + _CLOSE_S
    near = [run for gap, _, run in ranked if gap <= close or (not run.replies and gap <= _UNSEEN_REPLY_S)]
    if len(near) == 1:
        return near
    free = [run for run in near if not any(_inside(began, *call) for call in run.sequential_calls[-8:])]
    return free or near


def of_reply(runs: list[Run], stamp: str, number: int, latency: str, speaker: int) -> Run:
    """Return the run that got `API call #number`. A review counts from 1; a turn counts on, or starts anew."""
    fitting = []
    for run in runs:
        if run.call_number == number and run.step_start == stamp and (stamp or run.number == speaker):
            return run  # a copy of its last reply
        may_start_at_any = not run.replies and run.kind != "review" and run.state != "superseded"
        if run.call_number + 1 == number or may_start_at_any:
            fitting.append(run)
    fitting = fitting or runs
    if not stamp:
        next_in_line = [run for run in fitting if run.call_number + 1 == number and not run.dead]
        return of_call(next_in_line or fitting, stamp, latency, speaker)
    began = seconds(stamp) - float(latency) + ROUNDING_S
    waiting = [run for run in fitting if seconds(run.step_start) <= began]
    return max(waiting or fitting, key=lambda run: (run.last_action, run.number))


def of_ending(runs: list[Run], reason: str, calls: int, limit: str, from_review: bool) -> Run:
    """Return the run whose ending counts `calls` calls. A turn can end after the next one has begun."""
    newest = max(run.first for run in runs if run.state != "superseded" or run is runs[-1])
    interrupted = reason.startswith("interrupted")
    unanswered = [0]  # how many of those calls may have had no reply
    if "during_api_call" in reason:
        unanswered = [1]
    elif "by_system" in reason:
        unanswered = [0, 1]

    def rank(run: Run) -> tuple[bool, bool, bool, bool, str, bool]:
        review = run.kind == "review"
        possible = interrupted or run.state != "superseded" or run.last > newest
        # Only a review has that turn limit, unless the user has set the same one.
        kind_fits = review == from_review or (review and limit == REVIEW_TURN_LIMIT)
        count_fits = calls - run.replies in unanswered
        heard = run.last if count_fits and not interrupted else ""  # an answer ends its turn at once
        return possible, kind_fits, count_fits, not run.dead, heard, review

    best = max(reversed(runs), key=rank)
    note_overlap([run for run in runs if rank(run) == rank(best)])
    return best


def of_fatal_error(runs: list[Run], speaker: int) -> Run:
    """Return the run that a fatal error ended: the one whose request has just failed."""
    failing = [run for run in runs if run.last_failure and not run.dead]
    if not failing:
        note_overlap([run for run in runs if not run.dead])
    return max(failing or runs, key=lambda run: (run.last, not run.dead, run.number == speaker, run.number))


def note_overlap(rivals: list[Run]) -> None:
    """Add a note to each of several runs that the log does not tell apart. A single run gets none."""
    if len(rivals) > 1:
        for run in rivals:
            run.note(OVERLAPPED)


def _note_rival(owner: Run, rival: Run) -> None:
    """Note on both runs that a line was assigned by guess, unless only the owner has had a reply yet."""
    if rival.replies or rival.tools or not owner.replies:
        rival.note(GUESSED)
        owner.note(GUESSED)


@dataclass(slots=True, eq=False)
class Call:
    """A tool line whose owner is open, or a failure that a `returned error` line may yet repeat."""

    stamp: str
    name: str
    duration: str
    size: str
    error: ToolError | None
    owners: list[Run]  # the likeliest first


class HeldCalls:
    """Holds the lines of parallel tool calls, which name no session, until later lines show whose they are.

    A run is ruled out if it was inside a sequential call when the tool began, or had sent its next request before the
    tool ended. Of those that remain, the one whose reply came closest before the tool began gets the call.
    """

    def __init__(self) -> None:
        self.calls: dict[Call, None] = {}  # a set that keeps its order
        self.by_owner: Index[Run, Call] = Index()
        self._failures: Index[tuple[str, str], Call] = Index()  # by tool and duration

    def hold(self, call: Call) -> None:
        """Keep a call until one of its possible owners finishes its step."""
        self.calls[call] = None
        for run in call.owners:
            self.by_owner.add(run, call)
        if call.error:
            self._failures.add((call.name, call.duration), call)
        waiting = self.by_owner[call.owners[0]]
        if len(waiting) > _MAX_HELD:
            self._give(waiting[0], waiting[0].owners[0])

    def drop_repeated(self, run: Run, name: str, duration: str) -> bool:
        """Drop the held failure that the run's `returned error` line repeats, and say whether there was one."""
        own = [call for call in self.by_owner.get(run, ()) if call.error and call.name == name]
        found = [call for call in own if call.duration == duration]
        found = found or self._failures.get((name, duration)) or [call for call in own if len(call.owners) == 1]
        if not found:
            return False
        self._drop(found[0])
        return True

    def sequential_call_done(self, run: Run, stamp: str, duration: str) -> None:
        """Rule a run out as the owner of the held calls that began during one of its sequential calls."""
        for call in list(self.by_owner[run]):
            if len(call.owners) > 1 and _inside(seconds(call.stamp) - float(call.duration), stamp, duration):
                self._rule_out(call, run)

    def step_done(self, run: Run, requested: float | None = None, used_tools: bool = True) -> None:
        """Decide which held calls are a run's, now that it has ended or has its next reply.

        `requested` is the time at which it asked for that reply.
        """
        if requested is not None and requested < seconds(run.step_start) - ROUNDING_S:
            requested = None  # the stamps contradict the latency
        possible = []
        for call in list(self.by_owner[run]):
            too_late = requested is not None and requested < seconds(call.stamp) - ROUNDING_S
            # Before a run goes on, it repeats each of its failures under its own tag.
            not_repeated = requested is not None and call.error is not None and call.duration != UNTIMED
            if len(call.owners) > 1 and (too_late or not_repeated or not used_tools):
                self._rule_out(call, run)
            else:
                possible.append(call)
        # A reply that is followed by a request asked for tools; if the run shows none, the doubtful ones are its own.
        asked_for_tools = requested is not None and run.replies > 0
        shows_tools = run.sequential_calls or run.has_parallel_calls or any(call.owners[0] is run for call in possible)
        for call in possible:
            if call.owners[0] is run or (asked_for_tools and not shows_tools):
                self._give(call, run)
            else:
                self._rule_out(call, run)
                _note_rival(call.owners[0], run)

    def _rule_out(self, call: Call, run: Run) -> None:
        call.owners.remove(run)
        self.by_owner.remove(run, call)

    def _drop(self, call: Call) -> None:
        del self.calls[call]
        for run in call.owners:
            self.by_owner.remove(run, call)
        if call.error:
            self._failures.remove((call.name, call.duration), call)

    def _give(self, call: Call, run: Run) -> None:
        self._drop(call)
        for rival in call.owners:
            if rival is not run:
                _note_rival(run, rival)
        if call.error:
            run.add_tool_error(call.stamp, call.name, call.duration, call.error)
        else:
            run.add_tool(call.stamp, call.name, call.duration, call.size)
