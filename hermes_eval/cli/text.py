"""Headings and sentences that fit the terminal, as tables do."""

import shutil
import textwrap

import click

from hermes_tool_policy.common.commands import printable


def echo_wrapped(text: str, start: str = "", *, bold: bool = False) -> None:
    """Print `start` and the text, with further lines indented to match. An id or a path is never split."""
    width = shutil.get_terminal_size().columns
    for line in textwrap.wrap(printable(text), width - len(start), break_long_words=False, break_on_hyphens=False):
        click.secho(start + line, bold=bold or None)
        start = " " * len(start)


def echo_heading(text: str) -> None:
    """Begin a section."""
    click.echo()
    echo_wrapped(text, bold=True)
