"""The filter options that all commands which read the store share."""

import functools
import gc
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from hermes_tool_policy.common.commands import home_option, say
from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.homes import Home

from ..status.lookup import look_up
from ..status.names import CARD_ID, card_titles, known_jobs
from ..status.snapshot import Snapshot, take_snapshot
from ..store import Selection, Store, StoredRun
from ..store.marks import resolve
from ..store.selection import fits_nothing, matches
from ..store.times import iso, parse_week

Command = Callable[..., Any]

_FILTERS = [
    home_option,
    click.option("-p", "--profile", "profiles", metavar="NAME", multiple=True, help="Runs of this profile."),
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
_CARDS = click.option("--card", "cards", metavar="CARD", multiple=True, help="A card's id, or a part of its title.")
week_option = click.option(
    "--week", metavar="WEEK", help="last, this, 2026-W11 or a date in it. Weeks run from Monday to Sunday."
)


def selection_options(
    *, reviews: bool = True, cards: bool = False, needs_home: bool = True
) -> Callable[[Command], Command]:
    """Add `--home`, `-p` and the filters, and pass them on as one argument, `selection: Selection`.

    With `reviews=False` background reviews are left out unless the user asks for them. `cards` adds `--card`.
    A home that was named must exist, and so must ~/.hermes if the command `needs_home` and has no `--store`.
    """

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_selection(*args: Any, **options: Any) -> Any:
            stores = tuple(Path("/dev/stdin" if name == "-" else name).expanduser() for name in options.pop("stores"))
            home = Home.find(options.pop("home"), *options.pop("profiles"), check=True)
            if needs_home and not stores:
                home.require()
            since = _moment(home, "since", options.pop("since"))
            until = _moment(home, "until", options.pop("until"))
            if since is not None and until is not None and since >= until:
                raise Error(f"--since ({iso(since)}) is not before --until ({iso(until)})")
            selection = Selection(
                home=home,
                stores=stores,
                agent_types=options.pop("types"),
                models=options.pop("model_names"),
                hosts=options.pop("hosts"),
                since=since,
                until=until,
                reviews=options.pop("include_reviews", True),
            )
            if selection.agent_types:
                selection = replace(selection, known_jobs=known_jobs(home))
            typed_cards = options.pop("cards", ())
            if typed_cards:
                selection = replace(selection, card_ids=_card_ids(home, typed_cards))
            return command(*args, selection=selection, **options)

        decorated: Command = with_selection
        if cards:
            decorated = _CARDS(decorated)
        if not reviews:
            decorated = _REVIEWS(decorated)
        for option in reversed(_FILTERS):
            decorated = option(decorated)
        return decorated

    return decorate


def within_week(selection: Selection, week: str | None) -> Selection:
    """Limit a selection to the week that `--week` names, if that was given."""
    if week is None:
        return selection
    if not selection.covers(None):
        raise Error("give --week or --since and --until, not both")
    since, until = parse_week(week, time.time())
    return replace(selection, since=since, until=until)


def _card_ids(home: Home, typed_cards: tuple[str, ...]) -> frozenset[str]:
    """Return the ids of the cards that the user means. An id counts even if no board has it any more."""
    titles = card_titles(home)
    ids = set()
    for typed in typed_cards:
        fitting = {card_id for card_id, title in titles.items() if card_id and matches([f"*{typed}*"], [title])}
        if CARD_ID.fullmatch(typed.strip()):
            ids.add(typed.strip().lower())
        elif fitting:
            ids |= fitting
        else:
            say(fits_nothing("card", typed, set(titles.values())))
    return frozenset(ids)


def _moment(home: Home, option: str, typed: str | None) -> float | None:
    if typed is None:
        return None
    try:
        return resolve(home, typed, time.time(), end=option == "until").at
    except Error as error:
        raise Error(f"--{option}: {error}") from None


def read_snapshot(
    selection: Selection, *, whole: bool = False, strict: bool = False, lists_jobs: bool = False
) -> Snapshot:
    """Take a snapshot, and say on stderr what was skipped or why there are no runs.

    With `whole` it has all history. With `strict`, for a command that gives a verdict, a filter that fits nothing
    known is an error. For a command that `lists_jobs`, a job without runs is answer enough.
    """
    gc.set_threshold(100_000)  # runs form no cycles, and the default would search them again and again
    snapshot = take_snapshot(selection, time.time(), whole=whole)
    if strict:
        snapshot.store.require_known_filters()
    _say_notes(snapshot.store, is_answered=lists_jobs and bool(snapshot.cron_jobs or snapshot.cards))
    return snapshot


def _say_notes(store: Store, *, is_answered: bool) -> None:
    """Say the store's notes on stderr. That no run passes the filters is left out if the question has its answer."""
    for note in store.unknown_filters + store.notes:
        if not (is_answered and note == store.nothing_matches):
            say(note)


def read_store(selection: Selection, *, strict: bool = False) -> Store:
    """Return the selected runs with their verdicts, and all earlier ones. What could not be read is said on stderr."""
    return read_history(selection, strict=strict).store


def read_history(selection: Selection, *, strict: bool = False) -> Snapshot:
    """Take a snapshot of all history, and say on stderr what could not be read."""
    snapshot = read_snapshot(selection, whole=True, strict=strict)
    for note in snapshot.unreadable_notes() + snapshot.gaps():
        say(note)
    return snapshot


def read_run(selection: Selection, typed: str, *, needs_run: bool = True) -> tuple[StoredRun, Snapshot]:
    """Find the run that the user means, and say on stderr what could not be read."""
    run, snapshot = look_up(selection, typed, time.time(), needs_run=needs_run)
    _say_notes(snapshot.store, is_answered=True)
    for note in snapshot.unreadable_notes():
        say(note)
    return run, snapshot
