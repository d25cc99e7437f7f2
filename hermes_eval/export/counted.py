"""Decide what Prometheus' counters count of each run. They must not fall, whatever is corrected later."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import orjson

from hermes_tool_policy.common.files import append_line
from hermes_tool_policy.common.jsonl import JsonLines

from ..record import SCHEMA
from ..status.attempts import Attempt
from ..status.snapshot import Snapshot
from ..store import StoredRun
from ..store.reading import superseded_records
from ..store.run import ENDED_BADLY, TOOL_ERRORS, ProfileAndType, text

BOOKED = "booked-failures.jsonl"

Versions = list[StoredRun]  # the records of one run: those that were replaced, and the latest


def versions_by_job(snapshot: Snapshot) -> dict[ProfileAndType, list[Versions]]:
    """List each run under every job that it has been stored under, with those of its records that pass the filters.

    A cron job goes by its latest name, so that one job is one series.
    """
    selection, archive = snapshot.selection, snapshot.store.archive
    superseded, replaced = superseded_records(archive), archive.replaced_runs()
    records = []
    for run in snapshot.store.unfiltered:
        stored = run.original if isinstance(run, Attempt) and run.original else run
        records.append((*superseded.get(run.run_id, ()), *replaced.get(run.run_id, ()), stored))
    admitted = selection.admitted({record.labels for versions in records for record in versions})
    shown = (record for versions in records for record in versions if record.labels in admitted)
    job_of = {}
    for group, its_records in snapshot.group(shown).items():
        for labels in {record.labels for record in its_records}:
            if not selection.hides_review(labels):
                job_of[labels] = (group.profile, group.agent_type)
    found = defaultdict(list)
    for versions in records:
        selected = [record for record in versions if record.labels in job_of and selection.covers(record.at)]
        for job in {job_of[record.labels] for record in selected}:
            found[job].append([record for record in selected if job_of[record.labels] == job])
    return found


class Results:
    """Gives the results under which a run is counted, from its records and from what Hermes' stores say."""

    def __init__(self, snapshot: Snapshot, remember: bool) -> None:
        self._booked = _booked_failures(snapshot, snapshot.selection.home.eval_dir / BOOKED, remember)
        self._undecided = {run.run_id for run in _undecided_runs(snapshot) if run.run_id}

    def of(self, versions: Versions) -> set[str]:
        """Return each result that a run has had.

        A good result is left out if Hermes recorded a failure, or still may.
        """
        run_id = versions[-1].run_id
        results = {record.labels.result for record in versions}
        if run_id in self._booked or run_id in self._undecided:
            results &= {ENDED_BADLY}
        return results | self._booked.get(run_id, set())


def _booked_failures(snapshot: Snapshot, path: Path, remember: bool) -> dict[str | None, set[str]]:
    """Find the failures that only Hermes' stores show, by run id.

    Hermes prunes its stores, so with `remember` new ones are added to the file at `path`.
    """
    booked: dict[str | None, set[str]] = defaultdict(set)
    with contextlib.suppress(FileNotFoundError):
        for line in JsonLines(path, SCHEMA):
            if text(line.get("run_id")) and line.get("result") in (ENDED_BADLY, TOOL_ERRORS):
                booked[line["run_id"]].add(line["result"])
    new_lines = []
    for run in snapshot.corrected:
        if run.run_id and run.failed and run.is_overruled and run.labels.result not in booked[run.run_id]:
            booked[run.run_id].add(run.labels.result)
            new_lines.append(orjson.dumps({"schema": SCHEMA, "run_id": run.run_id, "result": run.labels.result}))
    if new_lines and remember:
        with contextlib.suppress(OSError):  # the export also works on a read-only mount
            append_line(path, b"\n".join(new_lines))
    return booked


def _undecided_runs(snapshot: Snapshot) -> Iterator[StoredRun]:
    """Yield the latest run of each firing or card attempt that is still under way."""
    for job in snapshot.cron_jobs + snapshot.cards:
        since = job.running_since
        if job.card and job.card.attempts and job.card.attempts[-1].ended is None:
            since = job.card.attempts[-1].started
        if since and job.attempts and (job.attempts[-1].ended or 0) >= since:
            yield job.attempts[-1]
