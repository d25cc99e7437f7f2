"""Five figures against their target and alert levels, and the problem of one that is at its alert level."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean

from ..config import Level
from ..store.run import mapping
from ..store.suites import SuiteResult
from ..store.times import WEEK
from ..words import percent, plural, span, when
from .gates import REPORT_COMMAND, Gate, read_gates
from .problems import LEVEL, Problem, ProblemQuery, Subject
from .recurrence import recurring_modes
from .snapshot import Snapshot
from .telling import waits

ALERT, OFF_TARGET, PENDING, NOT_MEASURED, ON_TARGET = "alert", "off_target", "pending", "not_measured", "on_target"
TIME_TO_TELL, RECURRENCE_RATE = "time_to_tell", "recurrence_rate"
LABELS = {
    "regression_pass_rate": "Regression pass rate",
    "holdout_pass_rate": "Holdout pass rate",
    "capability_pass_rate": "Capability pass rate",
    TIME_TO_TELL: "Time to tell a failure",
    RECURRENCE_RATE: "Failure modes that recur",
}
_GROUPS = {"regression_pass_rate": "regression", "holdout_pass_rate": "holdout", "capability_pass_rate": "capability"}
_WORST_FIRST = (ALERT, OFF_TARGET, NOT_MEASURED, PENDING, ON_TARGET)
_ROUNDING = 1e-9


@dataclass
class Figure:
    """One figure against its levels. Rates are from 0 to 1, and times in seconds."""

    name: str  # a key of LABELS
    value: float | None  # None if it is not measured
    target: float | None  # None for "rising"
    alert: float
    status: str
    check: bool  # whether its alert level fails `check`
    detail: str  # what it is of, or why it is not measured

    def cells(self) -> dict[str, str]:
        """Return the figure's row for people, by heading."""
        words = span if self.name == TIME_TO_TELL else percent
        target, alert = f"under {words(self.target)}", f"over {words(self.alert)}"
        if self.name in _GROUPS:
            target, alert = f"{words(self.target)} or more", f"under {words(self.alert)}"
        return {
            "Figure": LABELS[self.name],
            "Now": words(self.value),
            "Target": "rising" if self.target is None else target,
            "Alert": alert,
            "Status": self.status.replace("_", " "),
        }


def build_levels(snapshot: Snapshot) -> list[Figure]:
    """Measure the five figures. Of the pass rates of several suites, the worst is given."""
    levels = snapshot.config.levels
    gates = read_gates(snapshot.selection, snapshot.end)
    figures = []
    for name, group in _GROUPS.items():
        found = [_pass_rate(name, levels[name], gate) for gate in gates if _results(gate, group)]
        if not found:
            figures.append(_figure(name, levels[name], f"No latest run of a live profile's suite shows {group} tasks"))
            continue
        worst = min(found, key=lambda figure: (_WORST_FIRST.index(figure.status), figure.value or 0))
        if len(found) > 1:
            worst.detail += f"; the worst of {len(found)} suites"
        figures.append(worst)
    return figures + [measure(levels[name], snapshot) for name, measure in _HABITS.items()]


def checked_figures(query: ProblemQuery) -> Iterator[tuple[Subject, Figure, bool]]:
    """Yield each figure that can fail `check`, with whose it is and whether a failed gate's problem tells of it."""
    levels = query.snapshot.config.levels
    for gate in read_gates(query.snapshot.selection, query.snapshot.end):
        for name, group in _GROUPS.items():
            results = _results(gate, group)
            if results and levels[name].check and gate.is_scheduled:
                group_passed = mapping(mapping(results[-1].line.get("groups")).get(group)).get("passed")
                is_told = results[-1] in gate.failures() and not group_passed
                yield gate.subject, _pass_rate(name, levels[name], gate), is_told
    for name, measure in _HABITS.items():
        if levels[name].check:
            yield Subject(name.replace("_", " ")), measure(levels[name], query.snapshot), False


def level_problems(query: ProblemQuery) -> Iterator[Problem]:
    """Yield a problem for each figure that is at its alert level."""
    for subject, figure, is_told in checked_figures(query):
        if figure.status == ALERT and not is_told:
            yield level_problem(subject, figure)


def level_problem(subject: Subject, figure: Figure) -> Problem:
    """Return the problem of a figure while it is at its alert level."""
    cells = figure.cells()
    summary = f"{cells['Now']}, which is {cells['Alert']}"
    if figure.name in _GROUPS:
        summary = f"{cells['Figure'].lower()} {summary}"
    keys = [f"{LEVEL} {subject.id} {figure.name}"]
    return Problem(LEVEL, subject, None, summary, figure.detail, keys, REPORT_COMMAND, topic=figure.name)


def _figure(name: str, level: Level, detail: str, value: float | None = None, status: str = NOT_MEASURED) -> Figure:
    return Figure(name, value, level.target, level.alert, status, level.check, detail)


def _period(snapshot: Snapshot) -> tuple[float, float]:
    """Return the period that was asked for, or else the last seven days."""
    end = snapshot.end
    return end - WEEK if snapshot.selection.since is None else snapshot.selection.since, end


def _results(gate: Gate, group: str) -> list[SuiteResult]:
    """List the results that had a group of tasks, oldest first; none if the suite has since lost those tasks."""
    results = [result for run in gate.runs for result in run if result.holdout == (group == "holdout")]
    if not results or group not in results[-1].groups:
        return []
    return [result for result in results if group in result.groups]


def _pass_rate(name: str, level: Level, gate: Gate) -> Figure:
    """Measure a pass rate on the gate's latest run that had tasks of that kind."""
    group = _GROUPS[name]
    results = _results(gate, group)
    detail = f"{gate.subject.title}, run of {when(results[-1].at)}"
    if results[-1].groups[group] is None:
        return _figure(name, level, f"{detail}: no trial was graded")
    rates = [result.groups[group] for result in results]
    *earlier, rate = [rate for rate in rates if rate is not None]
    if level.target is None and earlier:
        detail += f"; before it {', '.join(map(percent, earlier[-2:]))}"
    if rate < level.alert - _ROUNDING and not gate.is_scheduled:
        status = OFF_TARGET
        detail += "; no alert, as the suite is not scheduled"
    elif rate < level.alert - _ROUNDING and len(earlier) + 1 >= level.runs:
        status = ALERT
    elif rate < level.alert - _ROUNDING:
        status = OFF_TARGET
        detail += f"; an alert only after {plural(level.runs, 'run')}"
    elif level.target is not None:
        status = ON_TARGET if rate >= level.target - _ROUNDING else OFF_TARGET
    elif rate == 1 or (earlier and rate > fmean(earlier[-2:]) + _ROUNDING):
        status = ON_TARGET
    else:
        status = OFF_TARGET if earlier else PENDING
    return _figure(name, level, detail, rate, status)


def _status_of_a_habit(value: float, level: Level) -> str:
    if value > level.alert + _ROUNDING:
        return ALERT
    return ON_TARGET if value < (level.target or 0) or value == 0 else OFF_TARGET


def _time_to_tell(level: Level, snapshot: Snapshot) -> Figure:
    """Measure the longest wait. One that goes on counts with its time so far, and is never on target."""
    since, end = _period(snapshot)
    selection = snapshot.selection
    if selection.stores or selection.models or selection.hosts:
        return _figure(TIME_TO_TELL, level, "Alerts do not note the store, model or host of a failure")
    found = waits(snapshot, since, end)
    if found is None:
        return _figure(TIME_TO_TELL, level, "hermes-eval notify has not run")
    if not found:
        return _figure(TIME_TO_TELL, level, f"There was no failure to tell since {when(since)}")
    seconds = {wait: max(0, (wait.told_at or snapshot.now) - wait.since) for wait in found}
    longest = max(found, key=seconds.__getitem__)
    status = _status_of_a_habit(seconds[longest], level)
    detail = f"The longest wait of {plural(len(found), 'failure')}: {longest.subject.title}, {when(longest.since)}"
    untold = sum(wait.told_at is None for wait in found)
    if untold:
        detail += f"; {untold} not told yet"
        status = PENDING if status == ON_TARGET else status
    return _figure(TIME_TO_TELL, level, detail, round(seconds[longest], 1), status)


def _recurrence_rate(level: Level, snapshot: Snapshot) -> Figure:
    since, end = _period(snapshot)
    recurring, modes = recurring_modes(snapshot, since, end)
    if not modes:
        return _figure(RECURRENCE_RATE, level, f"No run has failed since {when(since)}")
    first_start, _ = snapshot.store.archive.first_and_last_start()
    if not recurring and (first_start or since) >= since:
        return _figure(RECURRENCE_RATE, level, f"No run before {when(since)} is stored, so nothing could recur")
    detail = f"{recurring} of {plural(modes, 'mode')} since {when(since)} had occurred before"
    return _figure(RECURRENCE_RATE, level, detail, recurring / modes, _status_of_a_habit(recurring / modes, level))


_HABITS = {TIME_TO_TELL: _time_to_tell, RECURRENCE_RATE: _recurrence_rate}
