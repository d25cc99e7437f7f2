"""The health panel: what is wrong now, every job and card, and their latest attempts, as one HTML file."""

import base64
import hashlib
import stat
import time

from markupsafe import Markup

from hermes_tool_policy.common.files import private_dir, write_atomic
from hermes_tool_policy.common.homes import Home

from ..collector.status import STALLED_S
from ..config import Config
from ..status.snapshot import Snapshot, take_snapshot
from ..store import Selection
from .markup import asset, fill
from .overview import PageOptions, overview

FILE = "panel.html"


def refresh(home: Home, config: Config) -> None:
    """Write `<home>/eval/panel.html` for all profiles, keeping the permissions that it was given."""
    selection = Selection(Home(home.root), reviews=False)
    compact = config.panel == "compact"
    page = render(take_snapshot(selection, time.time(), whole=not compact), [], compact=compact)
    private_dir(home.eval_dir)
    path = home.eval_dir / FILE
    mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else 0o600
    write_atomic(path, page.encode(), mode)


def render(snapshot: Snapshot, notes: list[str], *, compact: bool = False, stale_after_s: float = STALLED_S) -> str:
    """Return the whole HTML document. What had to be skipped in other files than the store is added to `notes`."""
    headline, content = overview(snapshot, notes, PageOptions(compact, stale_after_s))
    script = asset("plugin/page.js") + asset("reload.js")
    page = fill(
        "page.html",
        compact=compact,
        headline=headline,
        content=content,
        style=Markup(asset("style.css")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return str(page)
