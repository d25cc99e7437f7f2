"""Read all cron and kanban stores of a home. One that cannot be read is named, and the others still count."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import TypeVar

from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.homes import Home

from ..config import load_config
from ..store.hooks import profile_dirs
from ..store.run import mapping
from . import cron, kanban
from .database import UnreadableStore
from .unbooked import add_unbooked_failures, read_removed_jobs

T = TypeVar("T")

PAUSE_FILE = "ESTOP"


@dataclass
class Scheduler:
    """The cron/ folder of one profile."""

    profile: str
    jobs: list[cron.CronJob] | None  # None if jobs.json is absent or unreadable
    firings: list[cron.Firing]  # oldest first
    heartbeat: float | None  # when it last ticked
    last_good_tick: float | None  # when it last did so without an error
    removed_names: dict[str, str]  # of jobs that jobs.json no longer has, by id
    lacks_jobs_file: bool = False  # it has no cron/ folder, or one that can be read and has no jobs.json


@dataclass
class HermesStores:
    """The rows that Hermes' stores held when they were read."""

    schedulers: list[Scheduler] = field(default_factory=list)
    cards: list[kanban.Card] = field(default_factory=list)
    has_all_boards: bool = False  # there is a board, and each could be read
    unreadable: list[UnreadableStore] = field(default_factory=list)
    why_not_read: str | None = None
    paused_since: dict[str, float] = field(default_factory=dict)  # by each profile that `hermes pause` holds
    profiles: list[str] = field(default_factory=list)  # all that the home has
    has_all_profiles: bool = True  # none is out of reach, as on a disk that is gone

    @cached_property
    def last_worked(self) -> dict[str | None, float]:
        """When each assignee last worked on a card; infinite for one that is at work now."""
        latest: dict[str | None, float] = {}
        for card in self.cards:
            if card.attempts:
                latest[card.assignee] = max(latest.get(card.assignee, 0), card.attempts[-1].ended or math.inf)
        return latest

    @property
    def jobs(self) -> list[cron.CronJob]:
        """The cron jobs of all profiles."""
        return [job for scheduler in self.schedulers for job in scheduler.jobs or ()]


def read_stores(home: Home) -> HermesStores:
    """Read the cron stores of the chosen profiles, and all boards. Nothing is read with `hermes_stores: false`."""
    if not load_config(home).hermes_stores:
        return HermesStores(why_not_read="config.yaml has hermes_stores: false")
    stores = HermesStores(unreadable=_unreachable_profiles(home))
    stores.has_all_profiles = not stores.unreadable
    for profile, folder in profile_dirs(home).items():
        stores.profiles.append(profile)
        paused_since = _paused_since(folder) or _paused_since(home.root)
        if paused_since:
            stores.paused_since[profile] = paused_since
        if home.includes(profile):
            stores.schedulers.append(_read_scheduler(profile, folder, stores.unreadable))
    unreadable_boards: list[UnreadableStore] = []
    _read(home.root / "kanban", partial(os.listdir, home.root / "kanban"), unreadable_boards)
    for board, path in kanban.board_files(home.root).items():
        cards = _read(path, partial(kanban.read_cards, board, path), unreadable_boards)
        if cards is not None:
            stores.cards += cards
            stores.has_all_boards = not unreadable_boards
    if unreadable_boards:
        stores.has_all_boards = False
        stores.unreadable += unreadable_boards
    return stores


def reviews_start_by_themselves(home: Home) -> bool:
    """Say whether the dispatcher starts a reviewer for a card in review, as it does unless config.yaml says no."""
    from hermes_tool_policy.common.hermes_config import parse_hermes_config  # it loads the YAML library

    try:
        config = parse_hermes_config((home.root / "config.yaml").read_bytes(), "config.yaml")
    except (OSError, Error):
        return True
    return bool(mapping(config.get("kanban")).get("review_dispatch", True))


def _unreachable_profiles(home: Home) -> list[UnreadableStore]:
    """Return an error for profiles/, or for each chosen profile in it, if that is there and cannot be reached."""
    errors: list[UnreadableStore] = []
    folder = home.root / "profiles"
    for name in _read(folder, partial(os.listdir, folder), errors) or []:
        if home.includes(name) and not name.startswith("."):
            _read(folder / name, (folder / name).stat, errors)
    return errors


def _read_scheduler(profile: str, home: Path, unreadable: list[UnreadableStore]) -> Scheduler:
    folder = home / "cron"
    names = _read(folder, partial(os.listdir, folder), unreadable)
    if names is None:
        return Scheduler(profile, None, [], None, None, {}, lacks_jobs_file=not os.path.lexists(folder))
    jobs = _read(folder / cron.JOBS, partial(cron.read_jobs, profile, home), unreadable)
    firings = _read(folder / cron.EXECUTIONS, partial(cron.read_firings, home), unreadable) or []
    _read(folder / cron.DELIVERIES, partial(cron.add_deliveries, home, firings), unreadable)
    add_unbooked_failures(home, jobs or [], firings)
    removed_names, missed = read_removed_jobs(home, jobs or [])
    firings = sorted(firings + missed, key=lambda firing: firing.at)
    markers = (folder / cron.HEARTBEAT, folder / cron.LAST_GOOD_TICK)
    heartbeat, last_good_tick = (_read(path, partial(cron.read_tick, path), unreadable) for path in markers)
    return Scheduler(profile, jobs, firings, heartbeat, last_good_tick, removed_names, cron.JOBS not in names)


def _read(path: Path, reader: Callable[[], T], unreadable: list[UnreadableStore]) -> T | None:
    """Call the reader of a store that exists. One that cannot be read is added to `unreadable`, and gives None."""
    try:
        os.lstat(path)
        if not path.exists():
            raise UnreadableStore(path, f"it is a link to {os.readlink(path)}, which is gone")
        return reader()
    except (FileNotFoundError, NotADirectoryError):
        pass
    except OSError as error:
        unreadable.append(UnreadableStore(path, error.strerror or str(error)))
    except UnreadableStore as error:
        unreadable.append(error)
    return None


def _paused_since(home: Path) -> float | None:
    """Return when `hermes pause` was run in a home, if it has not been resumed."""
    try:
        return (home / PAUSE_FILE).stat().st_mtime
    except OSError:
        return None
