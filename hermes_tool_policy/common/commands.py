"""The click plumbing of both programs: lazy subcommands, exit codes, shared options and safe printing."""

import copy
import functools
import importlib
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import click

from .errors import Error
from .homes import Home
from .masking import mask_known


class Program(click.Group):
    """A group that imports a subcommand when it is called, and turns our errors into a message and an exit code.

    `sections` maps each heading of the help to its commands, and each command's name to the module of `package` that
    defines it. The function there has the command's name, with `_` for `-`.
    """

    def __init__(
        self, *args: Any, package: str = "", sections: dict[str, dict[str, str]] | None = None, **kwargs: Any
    ) -> None:
        kwargs.setdefault("context_settings", {}).update(help_option_names=["-h", "--help"], max_content_width=100)
        super().__init__(*args, **kwargs)
        self._sections = sections or {}
        self._modules = {}
        for section in self._sections.values():
            for name, module in section.items():
                self._modules[name] = f"{package}.{module}"

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*self._modules, *self.commands]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._modules:
            return super().get_command(ctx, cmd_name)
        module = importlib.import_module(self._modules[cmd_name])
        command: click.Command = getattr(module, cmd_name.replace("-", "_"))
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """List the commands under their headings, each with the whole first sentence of its help."""
        width = max(map(len, self.list_commands(ctx)))
        sections: dict[str, Iterable[str]] = {**self._sections, "Commands": self.commands}
        for heading, names in sections.items():
            rows = []
            for name in names:
                command = self.get_command(ctx, name)
                if command and not command.hidden:
                    rows.append((name.ljust(width), command.get_short_help_str(limit=sys.maxsize)))
            _write_section(formatter, heading, rows)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if command and not isinstance(command, click.Group) and not ctx.resilient_parsing:
            _refuse_repeats(click.Context(command, parent=ctx, info_name=name), rest)
        return name, command, rest

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly
        except OSError as error:
            failure = Error(f"{error.filename}: {error.strerror}") if error.filename else Error(str(error))
        except Error as error:
            failure = error
        for line in f"{ctx.info_name}: {failure}".split("\n"):
            say(line)
        raise click.exceptions.Exit(failure.exit_code)


class SectionedCommand(click.Command):
    """A command whose help lists its options under headings.

    `sections` maps each heading to its flags, separated by spaces. An option that it does not name comes last.
    """

    def __init__(self, *args: Any, sections: dict[str, str], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.sections = sections

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        rows = {}
        for param in self.get_params(ctx):
            row = param.get_help_record(ctx)
            if row:
                rows[max(param.opts, key=len)] = row
        for heading, flags in self.sections.items():
            _write_section(formatter, heading, [rows.pop(flag) for flag in flags.split()])
        _write_section(formatter, "Other options", list(rows.values()))


def _write_section(formatter: click.HelpFormatter, heading: str, rows: list[tuple[str, str]]) -> None:
    if rows:
        with formatter.section(heading):
            formatter.write_dl(rows)


def _refuse_repeats(ctx: click.Context, args: list[str]) -> None:
    """Refuse two values for an option that takes one: click would drop the first in silence."""
    # A copy of the command in which every option may be repeated shows all the values that were typed.
    params = [copy.copy(param) for param in ctx.command.params]
    single = [param for param in params if isinstance(param, click.Option) and not (param.multiple or param.count)]
    for option in single:
        option.multiple = True
    try:
        typed, _, _ = click.Command(None, params=params).make_parser(ctx).parse_args(list(args))
    except click.UsageError:
        return  # the command's own parser reports it
    for option in single:
        values = typed.get(option.name or "")
        if isinstance(values, list) and len(set(values)) > 1:
            given = " and ".join(map(repr, values))
            raise click.UsageError(f"{' / '.join(option.opts)} takes one value, but was given {given}", ctx)


home_option = click.option("--home", metavar="DIR", help="The Hermes home.  [default: $HERMES_HOME, else ~/.hermes]")


def home_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add `--home` and `-p`, and pass them on as one argument, `home: Home`.

    A home that the user named must exist. A command that cannot do without ~/.hermes either calls `home.require()`.
    """

    @home_option
    @click.option("-p", "--profile", metavar="NAME", help="A profile of that home.")
    @functools.wraps(command)
    def with_home(*args: Any, home: str | None, profile: str | None, **kwargs: Any) -> Any:
        return command(*args, home=Home.find(home, profile, check=True), **kwargs)

    return with_home


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def printable(value: object) -> str:
    """Make a value safe to show on one line: mask the known secrets, and spell out control characters."""
    text = mask_known(str(value))
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def echo(line: object = "") -> None:
    """Print one line of a result."""
    click.echo(printable(line))


def say(line: object) -> None:
    """Print one line of a message, to stderr."""
    click.echo(printable(line), err=True)


def echo_json(value: object) -> None:
    """Print a result as JSON; see `json_bytes`. An iterator is printed as an array, one item at a time."""
    if not isinstance(value, Iterator):
        click.echo(_masked_json(value))
        return
    empty = True
    for item in value:
        indented = _masked_json(item).replace(b"\n", b"\n  ")
        click.echo((b"[\n  " if empty else b",\n  ") + indented, nl=False)
        empty = False
    click.echo(b"[]" if empty else b"\n]")


def _masked_json(value: object) -> bytes:
    """Write a result as JSON, with the known secrets masked in its strings. A number stays a number."""
    from .results import json_bytes

    text = json_bytes(value).decode()
    if mask_known(text) != text:
        text = re.sub(r'"(?:[^"\\]|\\.)*+"', lambda string: mask_known(string[0]), text)
    return text.encode()


def echo_table(
    headers: Sequence[str], rows: Iterable[Sequence[object]], right: Iterable[str] = (), notes: Sequence[str] = ()
) -> None:
    """Print a table as wide as the terminal, or 80 columns. Cells wrap between words, and nothing is cut off.

    None shows as `-`. The columns named in `right` are flush right. `notes` has a text to put under each row.
    """
    from .tables import table_lines

    cells = [["-" if cell is None else printable(cell) for cell in row] for row in rows]
    titles = [printable(header) for header in headers]
    for line, is_header in table_lines(titles, cells, set(right), [printable(note) for note in notes]):
        click.secho(line, bold=is_header or None)
