"""Pick the runs that a selection asks for, and say what had to be left out."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime

from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.jsonl import JsonLines
from hermes_tool_policy.common.words import counted

from ..record import SCHEMA
from ..scoring.stored import mask_record
from .archive import Archive
from .indexing import beside, is_run_record
from .run import Labels, StoredRun
from .selection import Selection, between, start

SUPERSEDED = "superseded.jsonl"


@dataclass(frozen=True)
class Skipped:
    """The counts of the lines and runs that an answer leaves out."""

    damaged_lines: int
    newer_schema: dict[str, int]  # lines by schema
    duplicates: int
    reviews: int


@dataclass
class Store:
    """The runs that were read for one question, each list in start order."""

    archive: Archive
    unfiltered: list[StoredRun]  # all that were read
    history: list[StoredRun] = field(default_factory=list)  # those that pass the filters on names
    runs: list[StoredRun] = field(default_factory=list)  # those of `history` that started in the period
    reviews_left_out: int = 0
    notes: list[str] = field(default_factory=list)  # for stderr
    nothing_matches: str | None = None  # the one of `notes` that says why no run passes the filters
    unknown_filters: list[str] = field(default_factory=list)  # a sentence for each that fits nothing known

    @property
    def has_runs(self) -> bool:
        """Whether there is any run, before the filters."""
        return bool(self.unfiltered or self.archive.labels())

    def require_known_filters(self) -> None:
        """Raise Error if a filter fits no known profile, job, model or host."""
        if self.unknown_filters:
            raise Error("\n".join(self.unknown_filters))

    def skipped(self) -> Skipped:
        """Count what is not among the runs."""
        lines = self.archive.skipped
        return Skipped(lines.damaged, dict(lines.newer), self.archive.count_duplicates(), self.reviews_left_out)


def load(selection: Selection) -> Store:
    """Read all stored runs as the log alone shows them. To ask how a job went, take a snapshot instead."""
    archive = Archive(selection, None)
    return select(archive, archive.runs(), selection)


def select(archive: Archive, runs: list[StoredRun], selection: Selection) -> Store:
    """Apply the filters to runs that were read from an archive."""
    store = Store(archive, sorted(runs, key=start), notes=list(archive.skipped.notes))
    known = archive.labels() | {run.labels for run in runs}
    admitted = selection.admitted(known)
    reviews = set(filter(selection.hides_review, admitted))
    shown = admitted - reviews
    candidates = store.unfiltered
    if selection.card_ids is not None:
        candidates = [run for run in candidates if run.card_id in selection.card_ids]
    store.history = [run for run in candidates if run.labels in shown]
    store.runs = between(store.history, selection.since, selection.until)
    if reviews:
        hidden = [run for run in candidates if run.labels in reviews]
        store.reviews_left_out = len(between(hidden, selection.since, selection.until))
    store.unknown_filters = selection.unknown_filters(known)

    if not known and not archive.skipped.newer:
        store.notes.append(_no_runs_yet(archive))
    elif known and not store.runs:
        store.nothing_matches = _nothing_matches(archive, known, selection)
        store.notes.append(store.nothing_matches)
    if not selection.covers(None):
        undated = sum(run.at is None for run in store.history)
        if undated:
            store.notes.append(f"Left out of the period: {counted(undated, 'run')} without a time.")
    return store


def superseded_records(archive: Archive) -> dict[str | None, list[StoredRun]]:
    """Return the records that `rescore` has replaced, by run id."""
    found = defaultdict(list)
    for path in {beside(store, SUPERSEDED).resolve() for store in archive.paths}:
        lines = JsonLines(path, SCHEMA)
        for record in lines if path.exists() else ():
            if is_run_record(record, lines) and record.get("run_id"):
                run = StoredRun.of(mask_record(record))
                found[run.run_id].append(run)
    return found


def _no_runs_yet(archive: Archive) -> str:
    """Say that the stores are empty, and advise collecting unless the collector has already made a pass."""
    empty = f"No runs in {', '.join(map(str, archive.paths))} yet."
    if all((path.parent / "status.json").exists() for path in archive.paths):
        return f"{empty} The collector has found none in the logs; a script's firings are in `hermes-eval jobs`."
    return f"{empty} Run `hermes-eval collect` to score the logs now, and `hermes-eval install` to keep doing so."


def _nothing_matches(archive: Archive, stored: set[Labels], selection: Selection) -> str:
    """Write a message that says what is stored, for each filter that was given."""
    filters = (
        ("profiles", selection.home.chosen, {labels.job[0] for labels in stored}),
        ("agent types", selection.agent_types, {labels.job[1] for labels in stored}),
        ("models", selection.models, {model for labels in stored for model in labels.models}),
        ("hosts", selection.hosts, {labels.host for labels in stored if labels.host}),
    )
    sentences = [f"None of the {archive.count_runs()} stored runs passes the filters."]
    for what, given, names in filters:
        if given:
            sentences.append(f"Stored {what}: {', '.join(sorted(names)[:20]) or 'none'}.")
    _, latest = archive.first_and_last_start()
    if latest and not selection.covers(None):
        sentences.append(f"The latest started {datetime.fromtimestamp(latest):%Y-%m-%d %H:%M}.")
    admitted = selection.admitted(stored)
    if admitted and all(map(selection.hides_review, admitted)):
        sentences.append("Only background reviews do: add --include-reviews.")
    return " ".join(sentences)
