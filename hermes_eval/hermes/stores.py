"""Read all cron and kanban stores of a home. One that cannot be read is named, and the others still count."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TypeVar

from hermes_tool_policy.common.homes import Home

from ..config import load_config
from ..store.hooks import profile_dirs
from . import cron, kanban
from .database import UnreadableStore
from .unbooked import add_unbooked_failures, read_removed_jobs

T = TypeVar("T")


@dataclass
class Scheduler:
    """The cron/ folder of one profile."""

    profile: str
    jobs: list[cron.CronJob] | None  # None if jobs.json is absent or unreadable
    firings: list[cron.Firing]  # oldest first
    heartbeat: float | None  # when it last ticked
    last_good_tick: float | None  # when it last did so without an error
    removed_names: dict[str, str]  # of jobs that jobs.json no longer has, by id


@dataclass
class HermesStores:
    """What Hermes' stores held when they were read."""

    schedulers: list[Scheduler] = field(default_factory=list)
    cards: list[kanban.Card] = field(default_factory=list)
    has_all_boards: bool = False  # there is a board, and each could be read
    unreadable: list[UnreadableStore] = field(default_factory=list)
    why_not_read: str | None = None

    @property
    def jobs(self) -> list[cron.CronJob]:
        """The cron jobs of all profiles."""
        return [job for scheduler in self.schedulers for job in scheduler.jobs or ()]


def read_stores(home: Home) -> HermesStores:
    """The cron stores of the chosen profiles, and all boards. Empty with `hermes_stores: false`."""
    if not load_config(home).hermes_stores:
        return HermesStores(why_not_read="config.yaml has hermes_stores: false")
    stores = HermesStores()

    def read(path: Path, reader: Callable[[], T]) -> T | None:
        try:
            os.lstat(path)
            return reader()
        except (FileNotFoundError, NotADirectoryError):
            pass
        except OSError as error:
            stores.unreadable.append(UnreadableStore(path, error.strerror or str(error)))
        except UnreadableStore as error:
            stores.unreadable.append(error)
        return None

    for profile, folder in profile_dirs(home).items():
        if home.includes(profile):
            jobs = read(folder / "cron" / cron.JOBS, partial(cron.read_jobs, profile, folder))
            firings = read(folder / "cron" / cron.EXECUTIONS, partial(cron.read_firings, folder)) or []
            add_unbooked_failures(folder, jobs or [], firings)
            removed_names, missed = read_removed_jobs(folder, jobs or [])
            firings = sorted(firings + missed, key=lambda firing: firing.at)
            markers = (folder / "cron" / cron.HEARTBEAT, folder / "cron" / cron.LAST_GOOD_TICK)
            heartbeat, last_good_tick = (read(path, partial(cron.read_tick, path)) for path in markers)
            stores.schedulers.append(Scheduler(profile, jobs, firings, heartbeat, last_good_tick, removed_names))
    unreadable_before = len(stores.unreadable)
    for board, path in kanban.board_files(home.root).items():
        cards = read(path, partial(kanban.read_cards, board, path))
        if cards is not None:
            stores.cards += cards
            stores.has_all_boards = True
    if len(stores.unreadable) > unreadable_before:
        stores.has_all_boards = False
    return stores
