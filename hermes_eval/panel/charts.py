"""The geometry of the panel's charts. Across they are in percent, so that they fit any width."""

import math
from typing import Any

from ..store.run import moment

BARS_HEIGHT = 26  # pixels
THINNEST = 4  # one failure among many runs stays visible


def placed_marks(report: dict[str, Any], most: int) -> list[dict[str, Any]]:
    """The latest marks from the trend's start on, numbered, each with its place."""
    steps = report["agent_types"][0]["trend"]["steps"] if report["agent_types"] else []
    start, end = moment(steps[0]["start"]) if steps else None, moment(report["period"]["trend_until"])
    if start is None or end is None:
        return []
    places = [(((moment(mark["ts"]) or 0) - start) / (end - start), mark) for mark in report["marks"]]
    shown = [mark | {"x": round(100 * min(place, 1), 1)} for place, mark in places if place >= 0][-most:]
    return [mark | {"number": number} for number, mark in enumerate(shown, 1)]


def job_chart(row: dict[str, Any], marks: list[dict[str, Any]]) -> dict[str, Any] | None:
    """A line of median input tokens from 0, above a bar of results for each step."""
    steps = row["trend"]["steps"]
    if not any(step["runs"] for step in steps):
        return None
    top = _round_up(max(step["input_tokens"] or 0 for step in steps))
    width, busiest = 100 / len(steps), max(step["runs"] for step in steps)
    points = [
        (round(width * (index + 0.5), 1), round(100 - 100 * step["input_tokens"] / top, 1))
        for index, step in enumerate(steps)
        if step["input_tokens"] is not None
    ]
    bar_width = min(width * 0.72, 4)
    bars = [
        {"x": round(width * (index + 0.5) - bar_width / 2, 1), "step": step, "parts": _stack(step, busiest)}
        for index, step in enumerate(steps)
        if step["runs"]
    ]
    return {
        "top": _short(top),
        "points": points,
        "bars": bars,
        "bar_width": round(bar_width, 2),
        "marks": [mark for mark in marks if mark["profile"] in (None, row["profile"])],
    }


def suite_chart(suite: dict[str, Any]) -> list[tuple[float, float]]:
    """A suite's pass rates from 0 to 100%, as points in percent."""
    history = suite["history"]
    return [
        (round(100 * (index + 1) / len(history), 1), round(100 - 100 * run["pass_rate"], 1))
        for index, run in enumerate(history)
        if run["pass_rate"] is not None
    ]


def _stack(step: dict[str, Any], busiest: int) -> list[tuple[str, float, float]]:
    """Style, top and height of each part of a bar, with the failures at the foot, where they line up."""
    bad, errors = step["ended_badly"], step["finished_with_tool_errors"]
    parts, top = [], float(BARS_HEIGHT)
    for style, runs in (("b", bad), ("t", errors), ("k", step["runs"] - bad - errors)):
        if runs:
            height = max(BARS_HEIGHT * runs / busiest, THINNEST if style != "k" else 1)
            top -= height
            parts.append((style, round(top, 1), round(height, 1)))
    return parts


def _round_up(value: float) -> float:
    unit: float = 10 ** math.floor(math.log10(max(value, 1)))
    return next(unit * factor for factor in (1, 1.5, 2, 3, 4, 5, 6, 8, 10, 15) if unit * factor >= value * 1.05)


def _short(value: float) -> str:
    return f"{value / 1e6:g}M" if value >= 1e6 else f"{value / 1e3:g}k" if value >= 1e3 else f"{value:g}"
