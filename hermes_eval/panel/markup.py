"""The panel's templates, and what they are given to format values with."""

import functools
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from hermes_tool_policy.common.commands import printable

from .. import words
from ..record import HEADLINE_METRICS
from ..status.problems import KINDS
from . import charts

LONGEST_TEXT = 200
MOST_TEXT_BYTES = 320  # once it is escaped
LONGEST_BLOCK = 20_000
MOST = {"problems": 12, "cards": 18, "rows": 100, "failures": 6, "models": 30, "profiles": 20, "suites": 12, "marks": 5}
MOST |= {"cron_jobs": 200, "unfolded_jobs": 15, "kanban_cards": 12, "changes": 12}
HERE = Path(__file__).parent


def fill(template: str, **variables: object) -> Markup:
    """One of the templates in this folder, filled in."""
    return Markup(_environment().get_template(template).render(variables))


def size(markup: str) -> int:
    """In bytes."""
    return len(markup.encode())


def _displayable(value: object) -> object:
    """Whatever text is put in the page is visible and of bounded length; escaping follows."""
    if isinstance(value, str) and not isinstance(value, Markup):
        text = words.clip(printable(value[: LONGEST_TEXT + 1]), LONGEST_TEXT)
        while size(escape(text)) > MOST_TEXT_BYTES:
            text = words.clip(text, len(text) * 3 // 4)
        return text
    return "-" if value is None else value


def _block(text: str) -> Markup:
    """A text with its line breaks. A very long one loses its middle, as errors tend to stand at the end."""
    if len(text) > LONGEST_BLOCK:
        gap = f"… {words.count(len(text) - LONGEST_BLOCK)} characters left out; `transcript --full` shows them"
        text = f"{text[: LONGEST_BLOCK // 2]}\n{gap}\n{text[-LONGEST_BLOCK // 2 :]}"
    lines = text.replace("\r\n", "\n").strip("\n").expandtabs(4).split("\n")
    return escape("\n".join(map(printable, lines)))


def _sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(HERE),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_displayable,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,
        auto_reload=False,
    )
    for name in ("count", "plural", "percent", "change", "money", "when", "heading", "span"):
        environment.filters[name] = getattr(words, name)
    environment.filters.update(block=_block, sentence=_sentence)
    environment.globals.update(most=MOST, kinds=KINDS, metrics=HEADLINE_METRICS, figure=words.figure, charts=charts)
    return environment
