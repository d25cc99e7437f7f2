"""The geometry of the panel's charts. Across they are in percent, so that they fit any width."""

import math
import string
from collections.abc import Sequence
from typing import NamedTuple

from ..reports.changes import Change
from ..reports.report import JobReport, Report
from ..reports.trend import Step
from ..scoring import timeline
from ..store.marks import Mark
from ..store.run import moment
from ..store.suites import SuiteTrend

BARS_HEIGHT = 26  # pixels
THINNEST = 4  # one failure among many runs stays visible
LABEL_WIDTH = 5  # of a mark's number or a change's letter, in percent of the narrowest chart
LABEL_ROWS = 4

Point = tuple[float, float]  # in percent, from the top left


class PlacedMark(NamedTuple):
    """A mark on the time axis."""

    number: int  # in the legend
    x: float
    mark: Mark


class PlacedChange(NamedTuple):
    """A change that nobody marked, on the time axis."""

    letter: str  # in the legend
    x: float
    change: Change


class StepBar(NamedTuple):
    """One step in the timeline of a run."""

    skipped: int  # how many steps before it are left out
    step: timeline.Step
    x: int
    width: int


class Bar(NamedTuple):
    """The results of one step's runs."""

    x: float
    step: Step
    parts: list[tuple[str, float, float]]  # the CSS class of each, and its top and height in pixels


class JobChart(NamedTuple):
    """A line of median input tokens from 0, above a bar of results for each step."""

    top: str  # the label of the line's scale
    points: list[Point]
    bars: list[Bar]
    bar_width: float
    marks: list[PlacedMark]
    changes: list[PlacedChange]


def placed_marks(report: Report, most: int) -> list[PlacedMark]:
    """The latest marks from the trend's start on."""
    if report.period.trend_until is None:
        return []
    marks = [mark for mark in report.marks if _across(report, mark.at) >= 0][-most:]
    return [PlacedMark(number, _across(report, mark.at), mark) for number, mark in enumerate(marks, 1)]


def placed_changes(report: Report, changes: list[Change]) -> list[PlacedChange]:
    """Up to 26 changes within the trend, each with a letter."""
    lettered = zip(string.ascii_uppercase, changes, strict=False)
    return [PlacedChange(letter, _across(report, change.at), change) for letter, change in lettered]


def _across(report: Report, at: float) -> float:
    """Where a moment is on the time axis; below 0 if it is before the trend's start."""
    start = moment(report.agent_types[0].trend.steps[0].start) or 0
    end = moment(report.period.trend_until) or math.inf
    return math.floor(1000 * min((int(at) - start) / (end - start), 1)) / 10


def job_chart(job: JobReport, marks: list[PlacedMark], changes: list[PlacedChange]) -> JobChart | None:
    """None if no run of the job is in the trend."""
    steps = job.trend.steps
    busiest = max((step.runs for step in steps), default=0)
    if not busiest:
        return None
    top = _round_up(max(step.medians["input_tokens"] or 0 for step in steps))
    step_width = 100 / len(steps)
    bar_width = min(step_width * 0.72, 4)
    points, bars = [], []
    for index, step in enumerate(steps):
        middle = step_width * (index + 0.5)
        tokens = step.medians["input_tokens"]
        if tokens is not None:
            points.append((round(middle, 1), round(100 - 100 * tokens / top, 1)))
        if step.runs:
            bars.append(Bar(round(middle - bar_width / 2, 1), step, _bar_parts(step, busiest)))
    own_marks = [placed for placed in marks if placed.mark.profile in (None, job.profile)]
    own_changes = [placed for placed in changes if _touched(job, placed.change)]
    return JobChart(_scale_label(top), points, bars, round(bar_width, 2), own_marks, own_changes)


def _touched(job: JobReport, change: Change) -> bool:
    """By its id too, as the job may have had another name then."""
    return change.profile == job.profile and (job.agent_type in change.jobs or job.job_id in change.job_ids)


def label_rows(placed: Sequence[PlacedMark | PlacedChange]) -> list[int]:
    """For each label from left to right, the row in which it hides the least of an earlier one."""
    last_x = [-math.inf] * LABEL_ROWS
    rows = []
    for label in placed:
        free = [row for row, x in enumerate(last_x) if label.x - x >= LABEL_WIDTH]
        rows.append(min(free, default=last_x.index(min(last_x))))
        last_x[rows[-1]] = label.x
    return rows


def step_bars(steps: list[timeline.Step], most: int) -> list[StepBar]:
    """The bars of a run's timeline. Of too many steps it keeps the first, the last, and the earliest errors."""
    places = range(len(steps))
    errors = [place for place in places if steps[place].kind.endswith("error")]
    by_worth = dict.fromkeys([*places[:3], *errors[: most // 3], *reversed(places)])
    length_s = max(step.offset_s or 0 for step in steps) or 1
    bars, previous = [], -1
    for place in sorted(list(by_worth)[:most]):
        step = steps[place]
        ended = step.offset_s or 0
        began = max(ended - (step.duration_s or 0), 0)
        x, width = round(100 * began / length_s), round(100 * (ended - began) / length_s)
        bars.append(StepBar(place - previous - 1, step, x, width))
        previous = place
    return bars


def suite_chart(suite: SuiteTrend) -> list[Point]:
    """A suite's pass rates from 0 to 100%."""
    return [
        (round(100 * number / len(suite.history), 1), round(100 - 100 * run.pass_rate, 1))
        for number, run in enumerate(suite.history, 1)
        if run.pass_rate is not None
    ]


def _bar_parts(step: Step, busiest: int) -> list[tuple[str, float, float]]:
    """The failures are at the foot, where they line up."""
    bad, errors = step.ended_badly, step.finished_with_tool_errors
    parts, top = [], float(BARS_HEIGHT)
    for style, runs, least in (("b", bad, THINNEST), ("t", errors, THINNEST), ("k", step.runs - bad - errors, 1)):
        if runs:
            height = max(BARS_HEIGHT * runs / busiest, least)
            top -= height
            parts.append((style, round(top, 1), round(height, 1)))
    return parts


def _round_up(value: float) -> float:
    unit: float = 10 ** math.floor(math.log10(max(value, 1)))
    return next(unit * factor for factor in (1, 1.5, 2, 3, 4, 5, 6, 8, 10, 15) if unit * factor >= value * 1.05)


def _scale_label(value: float) -> str:
    if value >= 1e6:
        return f"{value / 1e6:g}M"
    return f"{value / 1e3:g}k" if value >= 1e3 else f"{value:g}"
