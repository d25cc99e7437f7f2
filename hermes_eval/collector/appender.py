"""Write runs to the store: a new run goes to eval.jsonl, and a corrected one to amendments.jsonl."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from hermes_tool_policy.common.homes import Home

from ..record import BACKFILLED, RunRecord
from ..scoring.clock import seconds
from .corrections import corrected, log_time
from .record_file import AMENDMENTS, STORE, Record, RecordFile, as_line
from .regressions import Baselines, same_figures

_CRON_SLACK_S = 60
_HELD_BACK = 1000  # records, so that a late line in the same pass needs no amendment

Spans = defaultdict[str, list[tuple[float, float]]]  # from when to when runs went, by session and by cron job


@dataclass
class Summary:
    """A digest of the first `size` bytes of eval.jsonl, kept in the state so that a pass need not read them."""

    size: int = 0
    latest_start: str = ""  # by the log's clock; a run that starts later cannot be among them
    baselines: Baselines = field(default_factory=Baselines)

    def add(self, record: Record) -> None:
        """Update the latest start and the baselines with one stored record."""
        start = log_time(record.get("started_at")) or log_time(record.get("last_seen_at"))
        self.latest_start = max(self.latest_start, start)
        self.baselines.add(record)


class Appender:
    """The writer of the store during one pass. The caller holds the collector's lock, and calls `flush` last."""

    def __init__(self, home: Home) -> None:
        self.runs = RecordFile(home.eval_dir / STORE)
        self.amendments = RecordFile(home.eval_dir / AMENDMENTS)
        self.summary = Summary()
        self.added = 0
        self.amended = 0
        self._profiles = home.all_profiles()
        self._pending: dict[str, Record] = {}
        self._old: set[str] = set()  # the ids of the pending runs that an earlier release had read past
        self._spans: Spans | None = None  # read only if it is needed

    def resume(self, summary: Summary) -> None:
        """Start from a saved summary of eval.jsonl, and add the records that were stored after it was saved."""
        self.summary = summary
        for record in self._amended_view(summary.size):
            summary.add(record)

    @cached_property
    def _corrections(self) -> dict[str, Record]:
        return self.amendments.latest()

    def _amended_view(self, offset: int) -> Iterator[Record]:
        for record in self.runs.records(offset):
            yield self._corrections.get(str(record.get("run_id")), record)

    def _stored(self, record: Record) -> Record | None:
        """Return the stored record of the same run, as last corrected, or None if the run is not stored."""
        if log_time(record["started_at"]) > self.summary.latest_start:
            return None
        original = self.runs.find(record["run_id"])
        return original and self._corrections.get(record["run_id"], original)

    def is_part_of_stored_run(self, fragment: RunRecord, first_stamp: str) -> bool:
        """Check whether a run whose start is missing from the log was stored earlier, while the log had its start.

        Such a fragment has another id than the stored run, so the two are matched by session or job, and by time.
        """
        if self.runs.find(str(fragment.run_id)):
            return False  # it is this fragment that was stored
        if self._spans is None:
            self._spans = defaultdict(list)
            for record in itertools.chain(self._amended_view(0), self._pending.values()):
                _add_spans(self._spans, record)
        spans = self._spans[fragment.session_id or str(fragment.agent_type)]
        return any(first <= seconds(first_stamp) <= last for first, last in spans)

    def add(self, record: RunRecord, old: bool = False) -> None:
        """Queue a run's record, which may be new, a copy of a stored one, or a correction of it.

        `old` says that an earlier release has read the run's lines already. What only this release finds in them is
        marked as backfilled.
        """
        run_id, fresh = str(record.run_id), record.to_json()
        if run_id in self._pending:
            fresh = corrected(self._pending[run_id], fresh, self._profiles)
        elif old:
            self._old.add(run_id)
        self._pending[run_id] = fresh
        if self._spans is not None:
            _add_spans(self._spans, fresh)
        if len(self._pending) >= 2 * _HELD_BACK:
            self._write(_HELD_BACK)

    def flush(self) -> None:
        """Write all queued records, and extend the summary to the end of eval.jsonl."""
        self._write(len(self._pending))
        self.summary.size = self.runs.size()

    def _write(self, count: int) -> None:
        new, changed = [], []
        for run_id in list(itertools.islice(self._pending, count)):
            record = self._pending.pop(run_id)
            is_old = run_id in self._old
            self._old.discard(run_id)
            stored = self._stored(record)
            if stored:
                record = corrected(stored, record, self._profiles)
                if record != stored:
                    if _has_new_reason(record, stored):
                        _mark(record, is_old)
                    if not is_old:  # today's baseline says nothing of an old run
                        self._update_regressions(record, stored)
                    changed.append(record)
                continue
            _mark(record, is_old)
            record["regressions"] = self.summary.baselines.regressions(record)
            self.summary.add(record)
            new.append(record)
            if self._corrections.get(run_id, record) != record:  # left over from an eval.jsonl that was deleted
                changed.append(record)
        self._append(new, changed)
        for record in changed:
            self._corrections[record["run_id"]] = record
        self.added += len(new)
        self.amended += len(changed)

    def _append(self, new: list[Record], changed: list[Record]) -> None:
        if changed:
            self.amendments.append(b"".join(map(as_line, changed)))
        self.runs.append(b"".join(map(as_line, new)))

    def _update_regressions(self, record: Record, stored: Record) -> None:
        """Find a corrected run's regressions again, and add it to the baseline if it has now become complete."""
        if not same_figures(record, stored):
            record["regressions"] = self.summary.baselines.regressions(record)
        if stored.get("status") != "complete":
            self.summary.baselines.add(record)


class DryAppender(Appender):
    """An appender that keeps in memory what a pass would write. It needs no lock."""

    def __init__(self, home: Home) -> None:
        super().__init__(home)
        self.new_runs: dict[str, Record] = {}  # by run id
        self.corrections: dict[str, Record] = {}  # likewise, of runs that are in eval.jsonl

    def _stored(self, record: Record) -> Record | None:
        return self.new_runs.get(record["run_id"]) or super()._stored(record)

    def _append(self, new: list[Record], changed: list[Record]) -> None:
        for record in new:
            self.new_runs[record["run_id"]] = record
        for record in changed:
            if record["run_id"] in self.new_runs:
                self.new_runs[record["run_id"]] = record
            else:
                self.corrections[record["run_id"]] = record


def _has_new_reason(record: Record, stored: Record) -> bool:
    """Check whether a correction makes a run failed or degraded for a reason that was not stored."""
    for key in ("failed_reasons", "degraded_reasons"):
        known = stored.get(key)
        if isinstance(known, list) and any(reason not in known for reason in record[key]):
            return True
    return False


def _mark(record: Record, backfilled: bool) -> None:
    if backfilled:
        record[BACKFILLED] = True
    else:
        record.pop(BACKFILLED, None)


def _add_spans(spans: Spans, record: Record) -> None:
    first = seconds(log_time(record.get("started_at")))
    last = seconds(log_time(record.get("last_seen_at")))
    if record.get("kind") == "cron" and (first or record.get("session_id")):
        spans[str(record.get("agent_type"))].append((first or last, last + _CRON_SLACK_S))
    if first and not record.get("ended_at"):
        last = math.inf
    sessions = [record.get("session_id")]
    if isinstance(record.get("later_session_ids"), list):
        sessions += record["later_session_ids"]
    for session in sessions:
        spans[str(session)].append((first, last))
