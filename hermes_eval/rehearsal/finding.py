"""Find the runs of the job that `rehearse JOB` names."""

import time

from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.homes import Home

from ..status.snapshot import take_survey
from ..store import Selection, StoredRun, load


def runs_of(home: Home, typed: str) -> list[StoredRun]:
    """Return the runs of the one cron job or card that was typed, oldest first. Raises Error if there is none."""
    selection = Selection(home)
    runs = take_survey(load(selection), selection, time.time()).store.runs
    found = [run for run in runs if typed in (run.card_id, run.labels.job_id, run.labels.job[1].removeprefix("cron:"))]
    if not found:
        raise Error(typed)
    return found
