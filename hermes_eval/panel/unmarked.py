"""The changes that nobody marked, for the panel's charts."""

from hermes_tool_policy.common.homes import Home

from ..reports.changes import LEAD_RUNS, Change, changes_in
from ..reports.figures import by_job
from ..reports.report import JobReport
from ..store import Selection, Store, StoredRun
from ..store.run import moment
from ..store.selection import between, start

MOST_COMPARED = 5000  # runs; comparing one means reading its prompt from state.db
FEWEST_SAMPLES = 100  # of one job


def unmarked_changes(store: Store, selection: Selection, charted: list[JobReport]) -> list[Change]:
    """Those of these jobs in the time of their charts, oldest first."""
    if not charted or not charted[0].trend.steps:
        return []
    since = moment(charted[0].trend.steps[0].start) or 0
    wanted = {(job.profile, job.job_id or job.agent_type) for job in charted}
    jobs = []
    for (profile, agent_type), runs in by_job(between(store.unfiltered, 0, selection.until)).items():
        if (profile, agent_type) in wanted or (profile, runs[-1].labels.job_id) in wanted:
            # Earlier runs show what was in force at first, and which models merely take turns.
            jobs.append(between(runs, None, since)[-LEAD_RUNS:] + between(runs, since, None))
    return [change for change in _changes(jobs, selection.home) if change.at >= since and not change.mark]


def _changes(jobs: list[list[StoredRun]], home: Home) -> list[Change]:
    """Of too many runs it compares a sample first, and then also all those between two samples that differ."""
    runs = sorted((run for job in jobs for run in job), key=start)
    if len(runs) <= MOST_COMPARED:
        return changes_in(runs, home, [])
    compared: set[StoredRun] = set()
    for job in jobs:
        stride = min(len(runs) // MOST_COMPARED, len(job) // FEWEST_SAMPLES) + 1
        compared.update(job[:LEAD_RUNS], job[::-stride])
    for change in changes_in([run for run in runs if run in compared], home, []):
        compared.update(between(runs, change.not_before, change.at))
    return changes_in([run for run in runs if run in compared], home, [])
