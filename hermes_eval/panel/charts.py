"""The geometry of the panel's charts. Across they are in percent, so that they fit any width."""

import math
from typing import NamedTuple

from ..reports.report import JobReport, Report
from ..reports.suites import SuiteTrend
from ..reports.trend import Step
from ..store.marks import Mark
from ..store.run import moment

BARS_HEIGHT = 26  # pixels
THINNEST = 4  # one failure among many runs stays visible

Point = tuple[float, float]  # in percent, from the top left


class PlacedMark(NamedTuple):
    """A mark on the time axis."""

    number: int  # in the legend
    x: float
    mark: Mark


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


def placed_marks(report: Report, most: int) -> list[PlacedMark]:
    """The latest marks from the trend's start on."""
    end = moment(report.period.trend_until)
    if end is None:
        return []
    start = moment(report.agent_types[0].trend.steps[0].start) or 0
    placed = []
    for number, mark in enumerate([mark for mark in report.marks if mark.at >= start][-most:], 1):
        share = (int(mark.at) - start) / (end - start)
        placed.append(PlacedMark(number, round(100 * min(share, 1), 1), mark))
    return placed


def job_chart(job: JobReport, marks: list[PlacedMark]) -> JobChart | None:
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
    return JobChart(_scale_label(top), points, bars, round(bar_width, 2), own_marks)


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
