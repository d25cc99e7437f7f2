"""Hold the untagged lines of parallel tool calls until later lines show whose they are.

A run is ruled out if it was inside a sequential call when the tool began, or had sent its next request before the
tool ended. Of those that remain, the one whose reply came closest before the tool began gets the call.
"""

from dataclasses import dataclass

from ..clock import seconds
from ..run import Run
from .owners import ROUNDING_S, by_gap

GUESSED = "an untagged tool line could be another run's; it went to the run whose reply came closest before it"
_CLOSE_S = 1.0  # a run whose reply is this much further away than the best one's is no rival
_UNSEEN_REPLY_S = 120.0  # nor is one that logs no replies, once it has been silent for this long
_MAX_HELD = 500


@dataclass(slots=True, eq=False)
class Call:
    """A tool line whose owner is open, or a failure that a `returned error` line may yet repeat."""

    stamp: str
    name: str
    duration: str
    size: str
    error: tuple[str, str, int] | None
    owners: list[int]  # run numbers, the likeliest first

    @property
    def began(self) -> float:
        return seconds(self.stamp) - float(self.duration)


def _inside(began: float, stamp: str, duration: str) -> bool:
    return seconds(stamp) - float(duration) - 0.01 <= began < seconds(stamp) - 0.01


def candidates(runs: list[Run], stamp: str, duration: str) -> list[Run]:
    """The runs that could own a parallel call, the likeliest first."""
    began = seconds(stamp) - float(duration)
    ranked = by_gap(runs, began)
    close = ranked[0][0] + _CLOSE_S
    near = [run for gap, _, run in ranked if gap <= close or (not run.replies and gap <= _UNSEEN_REPLY_S)]
    if len(near) == 1:
        return near
    return [run for run in near if not (run.marks and any(_inside(began, *mark) for mark in run.marks[-8:]))] or near


def _note_rivals(owner: Run, rivals: list[Run]) -> None:
    """A run that still waits for its first reply is no rival to one that has had its own."""
    for rival in rivals:
        if rival.replies or rival.tools or not owner.replies:
            rival.note(GUESSED)
            owner.note(GUESSED)


class Batches:
    """The calls that are held."""

    def __init__(self, runs: dict[int, Run]) -> None:
        self._runs = runs
        self.held: list[Call] = []

    def hold(self, call: Call) -> None:
        """Keep a call until one of its possible owners finishes its step."""
        self.held.append(call)
        if len(self.held) > _MAX_HELD:
            self._give(self.held[0], self._runs[self.held[0].owners[0]])

    def repeated_by(self, run: Run, name: str, duration: str) -> bool:
        """Drop the held failure that a `returned error` line repeats, and say whether there was one."""
        twins = [call for call in self.held if call.error and call.name == name]
        same = [call for call in twins if call.duration == duration]
        own = [call for call in same if run.number in call.owners]
        if found := own or same or [call for call in twins if call.owners == [run.number]]:
            self.held.remove(found[0])
        return bool(found)

    def sequential(self, run: Run, stamp: str, duration: str) -> None:
        """The run finished a sequential call, so what began meanwhile is another's."""
        for call in self.held:
            if len(call.owners) > 1 and run.number in call.owners and _inside(call.began, stamp, duration):
                call.owners.remove(run.number)

    def step_over(self, run: Run, requested: float | None = None, used_tools: bool = True) -> None:
        """The run has its next reply, which it requested at that time, or it has ended."""
        if requested is not None and requested < seconds(run.since) - ROUNDING_S:
            requested = None  # the stamps contradict the latency
        mine = []
        for call in self.held:
            if run.number in call.owners:
                too_late = requested is not None and requested < seconds(call.stamp) - ROUNDING_S
                if len(call.owners) > 1 and (too_late or not used_tools):
                    call.owners.remove(run.number)
                else:
                    mine.append(call)
        # A reply that is followed by a request asked for tools; if it shows none, the doubtful ones are its own.
        starved = requested is not None and run.replies and not (run.marks or run.batched)
        starved = starved and not any(call.owners[0] == run.number for call in mine)
        for call in mine:
            if starved or call.owners[0] == run.number:
                self._give(call, run)
            else:
                call.owners.remove(run.number)
                _note_rivals(self._runs[call.owners[0]], [run])

    def _give(self, call: Call, run: Run) -> None:
        self.held.remove(call)
        _note_rivals(run, [self._runs[number] for number in call.owners if number != run.number])
        if call.error:
            run.add_tool_error(call.stamp, call.name, call.duration, call.error)
        else:
            run.add_tool(call.stamp, call.name, call.duration, call.size)
