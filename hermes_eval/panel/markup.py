"""Fill the panel's templates. Every text that goes into one is made visible, bounded in length and escaped."""

import functools
import hashlib
import shlex
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from hermes_tool_policy.common.commands import printable

from .. import words
from ..record import HEADLINE_METRICS
from ..status.problems import KINDS
from . import charts

LONGEST_TEXT, MOST_TEXT_BYTES = 200, 320  # characters, and bytes once the text is escaped
LONGEST_NAME, MOST_NAME_BYTES = 100, 160
NAME_TAIL = 12  # characters at the end of a name that stay visible where only one line has room
LONGEST_BLOCK = 20_000
MOST = {"problems": 12, "failures": 6, "errors": 200, "models": 30, "profiles": 20, "suites": 12, "changes": 30}
HERE = Path(__file__).parent


def fill(template: str, **variables: object) -> Markup:
    """Render one of the templates in this folder."""
    return Markup(_environment().get_template(template).render(variables))


def asset(name: str) -> str:
    """Read a style sheet or a script of this folder."""
    return (HERE / name).read_text(encoding="utf-8")


def size(markup: str) -> int:
    """Return the length of a text in bytes."""
    return len(markup.encode())


def element_id(*identity: object) -> str:
    """Return an id that is the same on every page, so that a link to a sheet outlasts a refresh."""
    return "s" + hashlib.blake2b(repr(identity).encode(), digest_size=5).hexdigest()


def _displayable(value: object) -> object:
    """Spell out a text's control characters and cut off its end. Jinja escapes it afterwards."""
    if isinstance(value, str) and not isinstance(value, Markup):
        text = words.clip(printable(value[: LONGEST_TEXT + 1]), LONGEST_TEXT)
        while size(escape(text)) > MOST_TEXT_BYTES:
            text = words.clip(text, len(text) * 3 // 4)
        return text
    return "-" if value is None else value


def _short_name(name: str) -> str:
    """Shorten a long name in its middle, since names often differ only at the end."""
    whole = shown = printable(name)
    length = LONGEST_NAME
    while len(shown) > LONGEST_NAME or size(escape(shown)) > MOST_NAME_BYTES:
        shown = f"{whole[: length // 2]}…{whole[-length // 2 + 1 :]}"
        length = length * 3 // 4
    return shown


def _block(text: str, longest: int = LONGEST_BLOCK) -> Markup:
    """Escape a text and keep its line breaks. A very long one loses its middle, as errors tend to stand at the end."""
    if len(text) > longest:
        gap = f"… {words.count(len(text) - longest)} characters left out"
        text = f"{text[: longest // 2]}\n{gap}\n{text[-longest // 2 :]}"
    lines = text.replace("\r\n", "\n").strip("\n").expandtabs(4).split("\n")
    return escape("\n".join(map(printable, lines)))


def _sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def _short_time(at: float | str | None) -> str:
    return words.when(at, "%-d %b %H:%M")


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
    environment.filters.update(block=_block, sentence=_sentence, short_name=_short_name, short_time=_short_time)
    environment.filters.update(quote=shlex.quote)
    environment.globals.update(most=MOST, kinds=KINDS, metrics=HEADLINE_METRICS, figure=words.figure, charts=charts)
    environment.globals.update(element_id=element_id, name_tail=NAME_TAIL)
    return environment
