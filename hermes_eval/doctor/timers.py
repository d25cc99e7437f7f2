"""Check that the timers run, and that the latest pass of each task worked."""

import time
from collections.abc import Iterator

from hermes_tool_policy.common.homes import Home

from ..collector.status import STALLED_S
from ..store.facts import GRADED
from ..timers.schedulers import schedulers_in_use
from ..timers.systemd import Systemd
from ..timers.tasks import COLLECTOR, GRADE, NOTIFY, Scheduler
from .finding import Finding
from .sandbox import check_sandbox


def check(home: Home) -> Iterator[Finding]:
    """Check the collector's timer, and those of `grade` and `notify` where they are installed."""
    in_use = schedulers_in_use(home)
    yield from _check_collector(home, in_use or [Systemd(home, system=False), Systemd(home, system=True)])
    for scheduler in in_use:
        tasks = scheduler.tasks()
        if COLLECTOR in tasks:
            yield _check_grade(home, scheduler)
        if NOTIFY in tasks:
            yield from _check_notify(scheduler)


def _check_collector(home: Home, schedulers: list[Scheduler]) -> Iterator[Finding]:
    answers = {scheduler: scheduler.is_active(COLLECTOR) for scheduler in schedulers}
    active = next((scheduler for scheduler, answer in answers.items() if answer), None)
    if active is None and False in answers.values():
        advice = "run `hermes-eval setup`, or pass --no-timer if you collect some other way"
        yield Finding("problem", "timer", f"the timer is not active; {advice}")
        for scheduler in schedulers:
            if scheduler.tasks():
                yield from (Finding("note", "timer", line) for line in scheduler.left_to_do(scheduler.tasks()))
        return
    if active is None:
        yield Finding("note", "timer", "no timer can be seen from here; the age of the last pass shows if one runs")
        return
    yield Finding("ok", "timer", f"the {active.label} timer is active")
    if active.last_pass_failed(COLLECTOR):
        yield Finding("problem", "timer", f"its last pass failed; see `{active.log_command(COLLECTOR)}`")
    if isinstance(active, Systemd):
        for name in active.for_other_homes():
            yield Finding("problem", "timer", f"{name} works on another home than {home.root}")
        yield from check_sandbox(home, active)


def _check_grade(home: Home, scheduler: Scheduler) -> Finding:
    """Check that `grade` runs. An installation from before that command lacks its task, which is no problem."""
    if GRADE not in scheduler.tasks():
        return Finding("note", "grade", "no timer runs `grade` yet; `hermes-eval setup` or `install` adds it")
    see_log = f"see `{scheduler.log_command(GRADE)}`"
    if scheduler.last_pass_failed(GRADE):
        return Finding("problem", "grade", f"its last pass failed; {see_log}")
    mark = home.eval_dir / GRADED
    now = time.time()
    if mark.exists():
        age = max(now - mark.stat().st_mtime, 0)
        text = f"the last pass was {age / 60:.0f} min ago"
        if age <= STALLED_S:
            return Finding("ok", "grade", text)
    else:
        text = "no pass yet"
    if now - scheduler.installed_at(GRADE) <= STALLED_S:
        return Finding("note", "grade", f"{text}; its task is new")
    return Finding("problem", "grade", f"it does not run: {text}; {see_log}")


def _check_notify(scheduler: Scheduler) -> Iterator[Finding]:
    active = scheduler.is_active(NOTIFY)
    if active is False:
        yield Finding("problem", "notify", "its timer is not active; run `hermes-eval install --notify`")
    elif scheduler.last_pass_failed(NOTIFY):
        yield Finding("problem", "notify", f"its last pass failed; see `{scheduler.log_command(NOTIFY)}`")
    elif active:
        yield Finding("ok", "notify", f"the {scheduler.label} timer is active")
