"""Where the commands that make a file put it."""

import re
import stat
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.files import write_atomic

from ..store import Selection


def _octal(context: click.Context, option: click.Parameter, typed: str | None) -> int | None:
    if typed is None:
        return None
    if not re.fullmatch("0?[0-7]{3}", typed):
        raise click.BadParameter("write permissions like 644")
    return int(typed, 8)


def mode_option(default: str) -> Callable[[Any], Any]:
    """Add `--mode`."""
    words = f"Permissions of the file.  [default: those it has, else {default}]"
    return click.option("--mode", metavar="OCTAL", callback=_octal, help=words)


def write_output(data: bytes, out: str, selection: Selection, mode: int | None, new_mode: int = 0o600) -> None:
    """Write to stdout for `-`, else replace a file whole, unless it holds the data that was read."""
    if out in ("-", "/dev/stdout"):
        click.echo(data, nl=False)
        return
    path = Path(out).expanduser()
    if path.exists():
        if path.suffix == ".jsonl" or any(path.samefile(store) for store in selection.stores):
            raise Error(f"{path} holds data and is not overwritten; choose another --out")
        if not path.is_file():
            path.write_bytes(data)  # a device or a pipe must not be replaced; a directory fails here
            return
        new_mode = stat.S_IMODE(path.stat().st_mode)
    write_atomic(path, data, new_mode if mode is None else mode)
