"""Headings and sentences that fit the terminal, as tables do."""

import shutil
import textwrap

import click
from rich.cells import cell_len

from hermes_tool_policy.common.commands import printable


def echo_wrapped(text: str, start: str = "", *, bold: bool = False) -> None:
    """Print `start` and the text, with further lines indented to match. An id or a path is never split."""
    text = printable(text)
    width = shutil.get_terminal_size().columns - len(start)
    if not text.isascii():
        wide_characters = max(cell_len(text) - len(text), 0)  # textwrap takes each for one column
        width = max(width - wide_characters, width // 2)
    for line in textwrap.wrap(text, max(width, 1), break_long_words=False, break_on_hyphens=False):
        click.secho(start + line, bold=bold or None)
        start = " " * len(start)


def echo_heading(text: str) -> None:
    """Begin a section."""
    click.echo()
    echo_wrapped(text, bold=True)
