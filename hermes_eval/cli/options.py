"""The filter options that all commands which read the store share."""

import functools
import gc
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from hermes_tool_policy.common.commands import home_options, say
from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.homes import Home

from ..store import Selection, Store, load
from ..store.marks import resolve
from ..store.times import iso

Command = Callable[..., Any]

_FILTERS = [
    click.option("--agent-type", "--type", "types", metavar="NAME", multiple=True, help="Such as kanban or 'cron:*'."),
    click.option("--model", "model_names", metavar="NAME", multiple=True, help="Runs that used this model."),
    click.option("--host", "hosts", metavar="NAME", multiple=True, help="Runs of this host."),
    click.option("--since", metavar="WHEN", help="Runs from 7d, yesterday, 2026-03-14, '2026-03-14 09:30' or a mark."),
    click.option("--until", metavar="WHEN", help="Runs before this; a day is included whole."),
    click.option(
        "--store",
        "stores",
        metavar="FILE",
        multiple=True,
        help="Read this in place of the home's eval.jsonl. Repeat it to merge hosts.",
    ),
]
_REVIEWS = click.option("--include-reviews", is_flag=True, help="Count background reviews too.")


def selection_options(*, reviews: bool = True) -> Callable[[Command], Command]:
    """Add `--home`, `-p` and the filters, and pass them on as one argument, `selection: Selection`.

    With `reviews=False` background reviews are left out unless the user asks for them.
    """

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_selection(*args: Any, home: Home, **kwargs: Any) -> Any:
            since, until = (_moment(home, name, kwargs.pop(name)) for name in ("since", "until"))
            if since is not None and until is not None and since >= until:
                raise Error(f"--since ({iso(since)}) is not before --until ({iso(until)})")
            stores = tuple(Path("/dev/stdin" if name == "-" else name).expanduser() for name in kwargs.pop("stores"))
            names = [kwargs.pop(name) for name in ("types", "model_names", "hosts")]
            with_reviews = kwargs.pop("include_reviews", True)
            selection = Selection(home, stores, names[0], names[1], names[2], since, until, with_reviews)
            return command(*args, selection=selection, **kwargs)

        decorated: Command = with_selection
        for option in reversed(_FILTERS if reviews else [*_FILTERS, _REVIEWS]):
            decorated = option(decorated)
        return home_options(decorated)

    return decorate


def _moment(home: Home, option: str, typed: str | None) -> float | None:
    try:
        return None if typed is None else resolve(home, typed, time.time(), end=option == "until").at
    except Error as error:
        raise Error(f"--{option}: {error}") from None


def read_store(selection: Selection, *, brief: bool = False) -> Store:
    """Load the selected runs, and say on stderr what was skipped or why there are none."""
    gc.disable()  # the process is short, and each collection would walk all the runs for nothing
    store = load(selection, brief=brief)
    for note in store.notes:
        say(note)
    return store
