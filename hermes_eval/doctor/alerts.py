"""Check the settings of alerts and the last pass of `notify`, without sending anything."""

import time
from collections.abc import Iterator

from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.homes import Home

from ..collector.status import STALLED_S
from ..notify.settings import read_settings
from ..status.told import notify_memory, read_told
from .finding import Finding


def check(home: Home) -> Iterator[Finding]:
    """Check the alerts. There is no finding if none are set up and none was ever sent."""
    try:
        settings = read_settings(home)
    except Error as error:
        yield Finding("problem", "config", str(error))
        return
    state = read_told(notify_memory(home))
    if state.last_pass is None:
        if settings.has_destination:
            yield Finding("note", "notify", "no pass yet; if it has no timer, `hermes-eval setup` adds one")
        return
    age = max(time.time() - state.last_pass, 0)
    text = f"the last pass was {age / 60:.0f} min ago"
    if state.error:
        yield Finding("problem", "notify", f"{text}, and its message was not delivered: {state.error}")
    elif age <= STALLED_S:
        yield Finding("ok", "notify", text)
    elif settings.has_destination:
        yield Finding("problem", "notify", text)
