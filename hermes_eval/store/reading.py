"""Turn stores into ordered runs, each once and as last amended, and count what had to be skipped."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import orjson

from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.jsonl import JsonLines, JsonObject
from hermes_tool_policy.common.words import counted

from ..record import SCHEMA
from .run import OK, KeptLines, Labels, StoredRun, label_values
from .selection import Selection, between, start

AMENDMENTS, SUPERSEDED = "amendments.jsonl", "superseded.jsonl"
_RUN_KEYS = ("run_id", "agent_type", "outcome", "failed", "api_calls", "started_at")  # a record has one at least
_SIGNS_OF_A_RUN = ("run_id", "session_id", "started_at", "api_calls")


@dataclass(frozen=True)
class Skipped:
    """What an answer leaves out."""

    damaged_lines: int
    newer_schema: dict[str, int]  # lines by schema
    duplicates: int
    reviews: int


@dataclass
class Store:
    """The selected runs in start order, and what became of the other lines."""

    runs: list[StoredRun] = field(default_factory=list)
    history: list[StoredRun] = field(default_factory=list)  # the same filters on names, but of any time
    hosts: set[str | None] = field(default_factory=set)
    unfiltered: list[StoredRun] = field(default_factory=list)
    reviews_left_out: int = 0
    duplicates: int = 0
    damaged: int = 0
    newer: Counter[str] = field(default_factory=Counter)  # lines by schema
    notes: list[str] = field(default_factory=list)  # for stderr
    unknown_filters: list[str] = field(default_factory=list)  # a sentence for each that fits nothing known

    @property
    def stored(self) -> int:
        """How many runs there are before any filter."""
        return len(self.unfiltered)

    def require_known_filters(self) -> None:
        """Raise Error if a filter fits no known profile, job, model or host."""
        if self.unknown_filters:
            raise Error("\n".join(self.unknown_filters))

    def skipped(self) -> Skipped:
        """The counts of what is not among the runs."""
        return Skipped(self.damaged, dict(self.newer), self.duplicates, self.reviews_left_out)


def load(selection: Selection, *, brief: bool = False) -> Store:
    """Read the stores. `brief` is faster, and keeps the whole record only of runs that are flagged or not ok."""
    store = Store()
    reader = _Reader(store, brief)
    own = selection.home.eval_dir / "eval.jsonl"
    paths = list({path.resolve(): path for path in selection.stores}.values())
    if not paths and own.exists():
        paths = [own]
    for path in paths:
        reader.read(path)
    runs = sorted(reader.runs.values(), key=start)
    store.unfiltered = runs
    stored = {run.labels for run in runs}
    _select(store, runs, selection.admitted(stored), selection)
    store.unknown_filters = selection.unknown_filters(stored)

    if not runs and not store.newer:
        store.notes.append(
            f"No runs in {', '.join(map(str, paths or [own]))} yet. Run `hermes-eval collect` to score the logs now,"
            " and `hermes-eval install` to keep doing so."
        )
    elif runs and not store.runs:
        store.notes.append(_nothing_matches(runs, stored, selection))
    if not selection.covers(None):
        undated = sum(run.at is None for run in store.history)
        if undated:
            store.notes.append(f"Left out of the period: {counted(undated, 'run')} without a time.")
    return store


def superseded_records(selection: Selection) -> dict[str | None, list[StoredRun]]:
    """The records that `rescore` has replaced, by run id."""
    reader = _Reader(Store(), brief=True)
    found: dict[str | None, list[StoredRun]] = {}
    for path in selection.stores or [selection.home.eval_dir / "eval.jsonl"]:
        found |= reader.beside(path, SUPERSEDED)
    return found


def _select(store: Store, runs: list[StoredRun], admitted: set[Labels], selection: Selection) -> None:
    """Fill the store with those of the ordered runs that pass the filters."""
    if selection.card_ids is not None:
        runs = [run for run in runs if run.card_id in selection.card_ids]
    reviews = set(filter(selection.hides_review, admitted))
    shown = admitted - reviews
    store.hosts = {labels.host for labels in admitted}
    store.history = [run for run in runs if run.labels in shown]
    store.runs = between(store.history, selection.since, selection.until)
    hidden = [run for run in runs if run.labels in reviews]
    store.reviews_left_out = len(between(hidden, selection.since, selection.until))


def _nothing_matches(runs: list[StoredRun], stored: set[Labels], selection: Selection) -> str:
    """A message that says what is stored, for each filter that was given."""
    filters = (
        ("profiles", selection.home.chosen, {labels.job[0] for labels in stored}),
        ("agent types", selection.agent_types, {labels.job[1] for labels in stored}),
        ("models", selection.models, {model for labels in stored for model in labels.models}),
        ("hosts", selection.hosts, {labels.host for labels in stored if labels.host}),
    )
    sentences = [f"None of the {len(runs)} stored runs passes the filters."]
    for what, given, names in filters:
        if given:
            sentences.append(f"Stored {what}: {', '.join(sorted(names)[:20]) or 'none'}.")
    if runs[-1].at and not selection.covers(None):
        sentences.append(f"The latest started {datetime.fromtimestamp(runs[-1].at):%Y-%m-%d %H:%M}.")
    admitted = selection.admitted(stored)
    if admitted and all(map(selection.hides_review, admitted)):
        sentences.append("Only background reviews do: add --include-reviews.")
    return " ".join(sentences)


class _Reader:
    """Gathers the runs of several files by id, and counts in `store` what it skips."""

    def __init__(self, store: Store, brief: bool) -> None:
        self.store = store
        self.brief = brief
        self.runs: dict[object, StoredRun] = {}
        self._kept = KeptLines()
        self._side_files: dict[Path, dict[str | None, list[StoredRun]]] = {}
        self._labels: dict[bytes, Labels] = {}

    def read(self, path: Path) -> None:
        """Add the runs of one store. The last amendment of a run takes its place."""
        amendments = self.beside(path, AMENDMENTS)
        lines = JsonLines(path, SCHEMA)
        found = 0
        for run in self._runs_in(lines):
            found += 1
            if run.run_id in amendments:
                *replaced, latest = amendments[run.run_id]
                if not latest.earlier:
                    latest.earlier = (run, *replaced)
                run = latest
            self._add(run)
        if lines.damaged > 1 and not found and not lines.newer:
            raise Error(
                f"{path}: all {lines.damaged} lines are damaged, or no run records; a store has one JSON record a line"
            )

    def beside(self, store_path: Path, name: str) -> dict[str | None, list[StoredRun]]:
        """The records in a file beside a store, or beside the file that it links to, by run id."""
        path = store_path.parent / name
        if not path.exists():
            path = store_path.resolve().parent / name
        path = path.resolve()
        if path not in self._side_files:
            records = self._side_files[path] = defaultdict(list)
            with contextlib.suppress(FileNotFoundError):
                for run in self._runs_in(JsonLines(path, SCHEMA)):
                    if run.run_id:
                        records[run.run_id].append(run)
        return self._side_files[path]

    def _runs_in(self, lines: JsonLines) -> Iterator[StoredRun]:
        for record in lines:
            if not record.get("run_id"):
                if record.keys().isdisjoint(_RUN_KEYS):
                    lines.count_as_damaged()
                    continue
                if _says_no_run(record):
                    continue
            labels = self._labels_of(record)
            run = StoredRun.of(record, labels)
            if not self.brief or run.regressed or labels.result != OK or labels.degraded:
                run.kept = self._kept
                run.position = self._kept.add(lines.line)
            yield run
        self.store.damaged += lines.damaged
        self.store.newer += lines.newer
        self.store.notes += lines.notes("record")

    def _add(self, run: StoredRun) -> None:
        """Of two records with one id the first counts, unless only the second is complete, or was amended."""
        key = run.run_id or run
        first = self.runs.setdefault(key, run)
        if first is not run:
            self.store.duplicates += 1
            if (run.labels.complete, len(run.earlier)) > (first.labels.complete, len(first.earlier)):
                self.runs[key] = run

    def _labels_of(self, record: JsonObject) -> Labels:
        """Runs with the same values share one Labels, which saves most of the time and memory of checking them."""
        try:
            values = orjson.dumps(label_values(record))
        except TypeError:  # nested too deep to write
            return Labels.of(record)
        labels = self._labels.get(values)
        if labels is None:
            labels = self._labels[values] = Labels.of(record)
        return labels


def _says_no_run(record: JsonObject) -> bool:
    """Whether this is what score-run prints for input with no run in it."""
    return all(key in record and not record[key] for key in _SIGNS_OF_A_RUN)
