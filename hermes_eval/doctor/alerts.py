"""Will an alert arrive? Asks the settings, the notifier's timer and its last pass. Nothing is sent."""

import time
from collections.abc import Iterator

from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.homes import Home

from ..collector.status import STALLED_S
from ..notify.settings import read_settings
from ..notify.state import read_state, state_path
from ..setup.systemd import Manager
from ..setup.units import NOTIFY
from .finding import Finding


def check_timer() -> Iterator[Finding]:
    """The notifier's timer, wherever it is installed."""
    for manager in (Manager(system=False), Manager(system=True)):
        if manager.folder / f"{NOTIFY}.timer" not in manager.installed():
            continue
        active = manager.timer_active(NOTIFY)
        if active is False:
            yield Finding("problem", "notify", "its timer is not active; run `hermes-eval install --notify`")
        elif manager.last_pass_failed(NOTIFY):
            yield Finding("problem", "notify", f"its service failed; see `{manager.journal(NOTIFY)}`")
        elif active:
            yield Finding("ok", "notify", f"the {manager.scope} timer is active")


def check(home: Home) -> Iterator[Finding]:
    """Silent where alerts are neither set up nor were ever sent."""
    try:
        settings = read_settings(home)
    except Error as error:
        yield Finding("problem", "config", str(error))
        return
    state = read_state(state_path(home))
    is_set_up = bool(settings.to or settings.command)
    if state.last_pass is None:
        if is_set_up:
            yield Finding("note", "notify", "no pass yet; `hermes-eval install --notify` adds a timer")
        return
    age = max(time.time() - state.last_pass, 0)
    text = f"the last pass was {age / 60:.0f} min ago"
    if state.error:
        yield Finding("problem", "notify", f"{text}, and its message was not delivered: {state.error}")
    elif age <= STALLED_S:
        yield Finding("ok", "notify", text)
    elif is_set_up:
        yield Finding("problem", "notify", text)
