"""A run as one HTML file, with the transcript of each attempt. It has no script and loads nothing."""

from pathlib import Path

import jinja2

from hermes_tool_policy.common.words import clip

from ... import words
from ..results import Report
from . import summary

LONGEST_TEXT = 20_000  # characters of one message, call or result


def render(report: Report) -> str:
    """Return the page of a run. It shows the transcripts that the attempts have kept `whole`."""
    return render_template(Path(__file__).with_name("page.html"), report=report)


def render_template(template: Path, **values: object) -> str:
    """Fill a template, which may include page.css. Every value is escaped, so that it stays text."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([template.parent, Path(__file__).parent]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["text"] = lambda value: summary.printable_lines(clip(str(value), LONGEST_TEXT))
    return environment.get_template(template.name).render(**values, summary=summary, words=words)
