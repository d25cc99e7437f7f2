"""Lay out the panel's charts. Horizontal positions are in percent, so that a chart fits any width."""

import math
from typing import NamedTuple

from ..reports.report import JobReport, Report
from ..reports.trend import Step
from ..scoring import timeline
from ..store.run import moment
from ..store.suites import SuiteTrend

BARS_HEIGHT = 26  # pixels
THINNEST = 4  # one failure among many runs stays visible

Point = tuple[float, float]  # in percent, from the top left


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
    change_x: float | None  # where the job's latest change is, if it is within the chart


def job_chart(job: JobReport, report: Report, changed_at: float | None) -> JobChart | None:
    """Lay out a job's trend, or return None if fewer than two of its steps have a run."""
    steps = job.trend.steps
    if sum(step.runs > 0 for step in steps) < 2:
        return None
    busiest = max(step.runs for step in steps)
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
    first, last = moment(steps[0].start) or 0, moment(report.period.trend_until) or math.inf
    change_x = None
    if changed_at and changed_at >= first:
        change_x = round(100 * (changed_at - first) / (last - first), 1)
    return JobChart(_scale_label(top), points, bars, round(bar_width, 2), change_x)


def step_bars(steps: list[timeline.Step], most: int) -> list[StepBar]:
    """Lay out a run's timeline. Of more than `most` steps, keep the first, the earliest errors and the last."""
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
    """Lay out a suite's pass rates, on a scale from 0 to 100%."""
    return [
        (round(100 * number / len(suite.history), 1), round(100 - 100 * run.pass_rate, 1))
        for number, run in enumerate(suite.history, 1)
        if run.pass_rate is not None
    ]


def _bar_parts(step: Step, busiest: int) -> list[tuple[str, float, float]]:
    """Stack one step's results, with the failures at the foot so that they line up."""
    parts, top = [], float(BARS_HEIGHT)
    for style, runs, least in (("bad", step.ended_badly, THINNEST), ("rest", step.runs - step.ended_badly, 1)):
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
