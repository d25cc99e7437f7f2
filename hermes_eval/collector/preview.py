"""Find what a pass of the collector would store right now, without writing or locking anything."""

import time
from typing import NamedTuple

from hermes_tool_policy.common.homes import Home

from .collect import input_signatures, own_signatures
from .logfiles import all_log_paths
from .record_file import Record
from .status import Status, read_status


class Uncollected(NamedTuple):
    """What the logs show and the store does not hold yet."""

    runs: list[Record]  # new ones, in order of ending
    corrections: list[Record]  # whole records, each to take the place of the stored one with its `run_id`
    failures: list[str]  # a sentence for each profile whose log could not be read


def uncollected_records(home: Home) -> Uncollected:
    """Return the records that a pass over the home's chosen profiles would store now.

    If no log has changed since the last pass, this opens none. Otherwise it reads what is new, in the time zone of
    that pass. A pass that runs meanwhile may store the same runs, so merge them with the store's by `run_id`.
    Raises Error for a bad config.yaml, and for a store to which a pass could not append.
    """
    status = read_status(home)
    if _is_up_to_date(home, status) or not _has_logs(home):
        return Uncollected([], [], [])

    from ..config import load_config  # these load the whole scorer
    from ..scoring.clock import Clock
    from .appender import DryAppender
    from .full_pass import read_logs

    store = DryAppender(home)
    reading = read_logs(home, load_config(home).settings, Clock(status.zone if status else None), store)
    return Uncollected(list(store.new_runs.values()), list(store.corrections.values()), reading.failures)


def _is_up_to_date(home: Home, status: Status | None) -> bool:
    """Check whether the last pass saw the files as they are now. It may have covered further profiles."""
    if status is None or (status.due is not None and time.time() >= status.due):
        return False
    signatures = input_signatures(home) | own_signatures(home)
    return signatures.items() <= status.files.items()


def _has_logs(home: Home) -> bool:
    try:
        return any(all_log_paths(directory) for directory in home.profiles().values())
    except OSError:
        return True  # reading them will name the error
