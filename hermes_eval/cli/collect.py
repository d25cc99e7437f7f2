"""The `collect` command."""

import gc
import os
import signal
import sys
import time
from datetime import tzinfo

import click

from hermes_tool_policy.common.commands import echo, echo_json, home_options, json_option, say
from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.homes import Home
from hermes_tool_policy.common.words import counted

from ..collector.collect import Collector, Result

_PANEL_FRESH_S = 300


def zone_of(name: str | None) -> tzinfo | None:
    """The value of `--tz`."""
    if name is None:
        return None
    from ..scoring.clock import find_zone

    try:
        return find_zone(name)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--tz") from None


tz_option = click.option("--tz", metavar="ZONE", help="The time zone of Hermes' log.  [default: this machine's]")


@click.command()
@click.option("--watch", is_flag=True, help="Keep running, and append each run within seconds of its end.")
@tz_option
@json_option
@home_options
def collect(home: Home, watch: bool, tz: str | None, as_json: bool) -> None:
    """Append every newly finished run to eval.jsonl.

    The first pass also reads the rotated logs. Passes can be repeated, overlap or be killed: each run is stored once.

    \b
    Examples:
      hermes-eval collect
      hermes-eval collect --watch -p docs
    """
    collector = Collector(home, zone_of(tz))
    gc.disable()  # a pass leaves few cycles, and looking for them slows a long backfill
    result = _pass(collector, as_json, quiet=False, said=[])
    if watch:
        _watch(collector, as_json, result.messages + result.failures)
    elif result.failures:
        sys.exit(Error.exit_code)


def _pass(collector: Collector, as_json: bool, quiet: bool, said: list[str]) -> Result:
    result = collector.collect()
    for message in result.messages + result.failures:
        if message not in said:
            say(f"hermes-eval: {message}")
    store = collector.home.eval_dir / "eval.jsonl"
    if as_json and (result.added or not quiet):
        echo_json({"added": result.added, "store": store, "messages": result.messages + result.failures})
    elif result.added or not quiet:
        echo(f"{counted(result.added, 'new run')} in {store}")
    if result.panel:
        _refresh_panel(Home(collector.home.root), always=bool(result.added))
    return result


def _refresh_panel(home: Home, always: bool) -> None:
    path = home.eval_dir / "panel.html"
    if always or not path.exists() or time.time() - os.path.getmtime(path) > _PANEL_FRESH_S:
        from ..config import load_config
        from ..panel import refresh

        refresh(home, load_config(home))


def _watch(collector: Collector, as_json: bool, said: list[str]) -> None:
    from ..collector.watch import changes

    gc.enable()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        for _ in changes(collector.home):
            try:
                result = _pass(collector, as_json, quiet=True, said=said)
                said = result.messages + result.failures
            except (Error, OSError) as error:  # a half-saved config or a full disk need not last
                if said != [str(error)]:
                    say(f"hermes-eval: {error}")
                said = [str(error)]
    except KeyboardInterrupt:
        return
