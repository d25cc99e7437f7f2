"""A run as one HTML file, with the transcript of each attempt. It has no script and loads nothing."""

from pathlib import Path

import jinja2

from hermes_tool_policy.common.words import clip

from ... import words
from ..results import Report
from . import summary

LONGEST_TEXT = 20_000  # characters of one message, call or result


def render(report: Report) -> str:
    """The page. It shows the transcripts that the attempts have kept `whole`."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["text"] = lambda value: summary.printable_lines(clip(str(value), LONGEST_TEXT))
    return environment.get_template("page.html").render(report=report, summary=summary, words=words)
