"""Choose the scheduler of this machine, and install the tasks in one scheduler only."""

import shutil

from hermes_tool_policy.common.errors import ProblemFound
from hermes_tool_policy.common.homes import Home

from .crontab import Crontab
from .launchd import Launchd
from .manual import Manual
from .systemd import Systemd
from .tasks import Scheduler, Tasks

KINDS = ("systemd", "launchd", "cron", "manual")


def user_schedulers(home: Home) -> dict[str, Scheduler]:
    """Return the schedulers that an ordinary user can install tasks in, by kind."""
    return dict(zip(KINDS, (Systemd(home, system=False), Launchd(home), Crontab(home), Manual(home)), strict=True))


def schedulers_in_use(home: Home) -> list[Scheduler]:
    """Return the schedulers that have tasks of this home. It reads files only, and starts no program."""
    every = [*user_schedulers(home).values(), Systemd(home, system=True)]
    return [scheduler for scheduler in every if scheduler.tasks()]


def schedulers_for_removal(home: Home, system: bool) -> list[Scheduler]:
    """Return the schedulers that `uninstall` clears: the system's systemd, or all of the user's."""
    if system:
        return [Systemd(home, system=True)]
    return list(user_schedulers(home).values())


def choose_scheduler(home: Home, kind: str | None) -> Scheduler:
    """Return the user's scheduler of this kind, else the one in use, else the first that this machine has."""
    schedulers = user_schedulers(home)
    if kind:
        return schedulers[kind]
    for scheduler in schedulers.values():
        if scheduler.tasks():
            return scheduler
    if shutil.which("launchctl"):
        return schedulers["launchd"]
    reason = Systemd(home, system=False).unreachable()
    if reason is None:
        return schedulers["systemd"]
    if shutil.which("crontab"):
        return schedulers["cron"]
    raise ProblemFound(
        f"nothing here can run a timer: there is no launchd or crontab, and no systemd ({reason})\n"
        "Install cron, or pass --scheduler manual and run `hermes-eval tick` every 15 minutes yourself."
    )


def install_tasks(scheduler: Scheduler, tasks: Tasks) -> list[str]:
    """Install tasks, and return the places that were written.

    The tasks that another scheduler of the user has for this home move along, so that none runs twice. Units that
    were never enabled are deleted.
    """
    if isinstance(scheduler, Systemd) and scheduler.system:
        return scheduler.install(tasks)
    others = [other for other in user_schedulers(scheduler.home).values() if other.label != scheduler.label]
    for other in others:
        tasks = other.tasks() | tasks
    places = scheduler.install(tasks)
    for other in others:
        if not (isinstance(other, Systemd) and other.for_other_homes()):
            other.remove()
    return places
