"""What Prometheus' counters count of each run. They must not fall, whatever is corrected or pruned later."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import orjson

from hermes_tool_policy.common.files import append_line
from hermes_tool_policy.common.jsonl import JsonLines

from ..record import SCHEMA
from ..status.snapshot import Survey
from ..store import Selection, Store, StoredRun
from ..store.reading import superseded_records
from ..store.run import ENDED_BADLY, TOOL_ERRORS, Job, text

BOOKED = "booked-failures.jsonl"

Versions = list[StoredRun]  # the records of one run: those that were replaced, and the latest


def versions_by_job(store: Store, selection: Selection) -> dict[Job, list[Versions]]:
    """Each run under every job that it has been stored under, with those of its records that pass the filters."""
    superseded = superseded_records(selection)
    records = [(*superseded.get(run.run_id, ()), *run.earlier, run) for run in store.unfiltered]
    admitted = selection.admitted({record.labels for versions in records for record in versions})
    shown = {labels for labels in admitted if not selection.hides_review(labels)}
    found = defaultdict(list)
    for versions in records:
        selected = [record for record in versions if record.labels in shown and selection.covers(record.at)]
        for job in {record.labels.job for record in selected}:
            found[job].append([record for record in selected if record.labels.job == job])
    return found


class Results:
    """The results under which runs count, by their records and by what the survey knows beyond the log."""

    def __init__(self, survey: Survey, selection: Selection, remember: bool) -> None:
        self._booked = _booked_failures(survey, selection.home.eval_dir / BOOKED, remember)
        self._undecided = {run.run_id for run in _undecided_runs(survey) if run.run_id}

    def of(self, versions: Versions) -> set[str]:
        """Each result that a run has had. A good one does not count if Hermes booked a failure, or still may."""
        run_id = versions[-1].run_id
        results = {record.labels.result for record in versions}
        if run_id in self._booked or run_id in self._undecided:
            results &= {ENDED_BADLY}
        return results | self._booked.get(run_id, set())


def _booked_failures(survey: Survey, path: Path, remember: bool) -> dict[str | None, set[str]]:
    """The failures that the log does not show, by run id. Hermes prunes its stores, so the file remembers them."""
    booked: dict[str | None, set[str]] = defaultdict(set)
    with contextlib.suppress(FileNotFoundError):
        for line in JsonLines(path, SCHEMA):
            if text(line.get("run_id")) and line.get("result") in (ENDED_BADLY, TOOL_ERRORS):
                booked[line["run_id"]].add(line["result"])
    new_lines = []
    for run in survey.booked:
        if run.run_id and run.failed and run.is_overruled and run.labels.result not in booked[run.run_id]:
            booked[run.run_id].add(run.labels.result)
            new_lines.append(orjson.dumps({"schema": SCHEMA, "run_id": run.run_id, "result": run.labels.result}))
    if new_lines and remember:
        with contextlib.suppress(OSError):  # the export also works on a read-only mount
            append_line(path, b"\n".join(new_lines))
    return booked


def _undecided_runs(survey: Survey) -> Iterator[StoredRun]:
    """The latest run of each firing or attempt that is still under way."""
    for work in (*survey.jobs, *survey.cards):
        since = work.running_since
        if work.card and work.card.attempts and work.card.attempts[-1].ended is None:
            since = work.card.attempts[-1].started
        if since and work.runs and (work.runs[-1].ended or 0) >= since:
            yield work.runs[-1]
