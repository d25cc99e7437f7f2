"""A rehearsal as one HTML file, with each pair's answers and calls side by side. It has no script and loads nothing."""

from pathlib import Path

from ..suites.outputs.page import render_template
from .report import Report


def render(report: Report) -> str:
    """Return the page."""
    return render_template(Path(__file__).with_name("rehearsal.html"), report=report)
