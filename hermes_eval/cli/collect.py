"""The `collect` command."""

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

from ..collector.collect import Result, collect_runs
from ..collector.sandbox import observe_sandbox

_PANEL_FRESH_S = 300


def zone_of(name: str | None) -> tzinfo | None:
    """Return the time zone that `--tz` names, or None if the option was not given."""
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
    zone = zone_of(tz)
    result = collect_runs(home, zone)
    observe_sandbox(home, time.time())
    said = _say_new(result.messages + result.failures, said=[])
    _print_count(home, result, as_json)
    _refresh_panel(home, result)
    if watch:
        _watch(home, zone, as_json, said)
    elif result.failures:
        sys.exit(Error.exit_code)


def _say_new(messages: list[str], said: list[str]) -> list[str]:
    """Print the messages that the pass before did not have, and return all of them."""
    for message in messages:
        if message not in said:
            say(f"hermes-eval: {message}")
    return messages


def _print_count(home: Home, result: Result, as_json: bool) -> None:
    store = home.eval_dir / "eval.jsonl"
    if as_json:
        messages = result.messages + result.failures
        echo_json({"added": result.added, "amended": result.amended, "store": store, "messages": messages})
        return
    echo(f"{counted(result.added, 'new run')} in {store}")
    if result.amended:
        echo(f"{counted(result.amended, 'correction')} in {store.with_name('amendments.jsonl')}")


def _refresh_panel(home: Home, result: Result) -> None:
    if not result.panel:
        return
    path = home.eval_dir / "panel.html"
    if result.added or result.amended or not path.exists() or time.time() - os.path.getmtime(path) > _PANEL_FRESH_S:
        from ..config import load_config
        from ..panel import refresh

        refresh(Home(home.root), load_config(home))  # of all profiles


def _watch(home: Home, zone: tzinfo | None, as_json: bool, said: list[str]) -> None:
    from ..collector.watch import changes

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        for _ in changes(home):
            try:
                home.remember_secrets()  # a profile's .env may have gained one
                result = collect_runs(home, zone)
                said = _say_new(result.messages + result.failures, said)
                if result.added or result.amended:
                    _print_count(home, result, as_json)
                _refresh_panel(home, result)
            except (Error, OSError) as error:  # a half-saved config or a full disk need not last
                said = _say_new([str(error)], said)
    except KeyboardInterrupt:
        return
