"""Bring the index up to date with the stores: each eval.jsonl, and the amendments and attempts beside it."""

import contextlib
import enum
import itertools
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import orjson

from hermes_tool_policy import __version__
from hermes_tool_policy.common.jsonl import JsonLines, JsonObject

from ..record import SCHEMA
from ..scoring.settings import Settings
from ..scoring.stored import mask_record
from . import facts
from .facts import Fact, JobKey
from .index import OutdatedIndex, Row, id_of, writing
from .line_file import LineFile, Progress
from .rejudging import judged_by
from .run import METRIC_INDEX, Labels, StoredRun, label_values, mappings

AMENDMENTS = "amendments.jsonl"
METRIC_COLUMNS = ", ".join(METRIC_INDEX)

_RUN_KEYS = ("run_id", "agent_type", "outcome", "failed", "api_calls", "started_at")  # a record has one at least
_SIGNS_OF_A_RUN = ("run_id", "session_id", "started_at", "api_calls")
_RUN_COLUMNS = "file, offset, standing, series, failure, at, run_id, labels, regressed, session_id, later_session_ids"
_RUN_COLUMNS += f", card_id, card_state, {METRIC_COLUMNS}"
_TABLES = f"""
CREATE TABLE IF NOT EXISTS built_for (fingerprint);
CREATE TABLE IF NOT EXISTS files (id INTEGER PRIMARY KEY, inode, modified_ns, size, checksum, line_counts);
CREATE TABLE IF NOT EXISTS labels (id INTEGER PRIMARY KEY, store, label_values);
CREATE TABLE IF NOT EXISTS runs (id INTEGER PRIMARY KEY, amended DEFAULT 0, {_RUN_COLUMNS});
CREATE INDEX IF NOT EXISTS runs_by_time ON runs (at);
CREATE INDEX IF NOT EXISTS runs_by_series ON runs (series, standing, at);
CREATE INDEX IF NOT EXISTS runs_by_id ON runs (run_id COLLATE NOCASE);
CREATE INDEX IF NOT EXISTS runs_by_session ON runs (session_id COLLATE NOCASE);
CREATE INDEX IF NOT EXISTS runs_by_card ON runs (card_id) WHERE card_id NOTNULL;
CREATE INDEX IF NOT EXISTS compressed_runs ON runs (later_session_ids) WHERE later_session_ids NOTNULL;
CREATE INDEX IF NOT EXISTS failed_runs ON runs (failure, standing, at) WHERE failure NOTNULL;
CREATE INDEX IF NOT EXISTS runs_set_aside ON runs (standing) WHERE standing;
CREATE TABLE IF NOT EXISTS facts (type, id, job, at, failure, file, offset, details, PRIMARY KEY (type, id, file));
CREATE INDEX IF NOT EXISTS facts_by_time ON facts (at);
CREATE INDEX IF NOT EXISTS facts_by_job ON facts (type, job, at, failure);
CREATE INDEX IF NOT EXISTS failed_facts ON facts (failure, at) WHERE failure NOTNULL;
"""


class Standing(enum.IntEnum):
    """Whether a line of a store is the record of its run that counts."""

    CURRENT = 0
    REPLACED = 1  # by an amendment
    DUPLICATE = 2
    ORPHAN = 3  # an amendment of a run that no store has
    AS_STORED = 4  # today's config.yaml gives the line another verdict, which has a row of its own


@dataclass
class LineCounts:
    """How many lines of a file were read, and what became of them."""

    lines: int = 0
    used: int = 0
    damaged: int = 0
    first_damaged: int = 0  # a line number
    newer: dict[str, int] = field(default_factory=dict)  # lines by schema

    def reader(self, name: str) -> JsonLines:
        """Return a reader that goes on counting from here."""
        reader = JsonLines(name, SCHEMA)
        reader.line_number, reader.damaged, reader.first_damaged = self.lines, self.damaged, self.first_damaged
        reader.newer = Counter(self.newer)
        return reader


@dataclass
class Source:
    """One of the files that the index follows. Those beside a store need not exist."""

    path: Path
    role: Literal["runs", "amendments", "facts"]
    store: int  # the number of the first store that it belongs to
    settings: Settings | None  # by which its records are judged anew; None to take them as they are
    _file: LineFile | None = None

    @property
    def file(self) -> LineFile | None:
        """The open file, if it exists."""
        if self._file is None:
            with contextlib.suppress(FileNotFoundError, NotADirectoryError), open(self.path, "rb") as file:
                self._file = LineFile(file)
        return self._file

    def progress(self) -> Progress:
        """Return the progress that stands for the whole file as it is now."""
        return self.file.progress() if self.file else Progress()

    def object_at(self, offset: int) -> JsonObject:
        """Return the JSON object on the line that starts at an offset, as it is stored."""
        return self.file.object_at(offset) if self.file else {}

    def record_at(self, offset: int) -> JsonObject:
        """Return the run record on the line that starts at an offset, with the verdict of today's settings."""
        return judged_by(self.settings, mask_record(self.object_at(offset)))


def sources_of(stores: list[Path], own_store: Path, settings: Settings | None) -> list[Source]:
    """List each store and the files beside it, each file once. `settings` apply to the home's own store alone."""
    sources: dict[Path, Source] = {}
    for number, store in enumerate(stores):
        its_settings = settings if store.resolve() == own_store.resolve() else None
        sources[store.resolve()] = Source(store, "runs", number, its_settings)
        amendments, attempts = beside(store, AMENDMENTS), beside(store, facts.FILE)
        sources.setdefault(amendments.resolve(), Source(amendments, "amendments", number, its_settings))
        sources.setdefault(attempts.resolve(), Source(attempts, "facts", number, None))
    return list(sources.values())


def beside(store: Path, name: str) -> Path:
    """Return the file of this name beside a store or, if only that exists, beside the file that the store links to."""
    linked = store.resolve().parent / name
    if linked.exists() and not (store.parent / name).exists():
        return linked
    return store.parent / name


def series_of(labels: Labels) -> JobKey:
    """Return the cron job or agent type whose history such runs make up. The runs of all cards share their type's."""
    return JobKey.of(*labels.job, labels.job_id, None)


def is_run_record(record: JsonObject, reader: JsonLines) -> bool:
    """Say whether the reader's latest object is a run. One that is no record at all is counted as damaged."""
    if record.get("run_id"):
        return True
    if record.keys().isdisjoint(_RUN_KEYS):
        reader.count_as_damaged()
        return False
    says_no_run = all(key in record and not record[key] for key in _SIGNS_OF_A_RUN)  # as score-run may print
    return not says_no_run


def update_index(sources: list[Source], connection: sqlite3.Connection) -> None:
    """Add the lines that the index lacks. Raises OutdatedIndex if a file or the settings were replaced."""
    fingerprint = id_of(__version__, _TABLES, [source.settings for source in sources])
    connection.executescript(_TABLES)
    if connection.execute("SELECT fingerprint FROM built_for").fetchall() not in ([], [(fingerprint,)]):
        raise OutdatedIndex
    if _indexed(connection) == {number: source.progress() for number, source in enumerate(sources)}:
        return
    with writing(connection):
        indexed = _indexed(connection)
        if not indexed:
            connection.execute("INSERT INTO built_for VALUES (?)", (fingerprint,))
        (last_row,) = connection.execute("SELECT coalesce(max(id), 0) FROM runs").fetchone()
        for number, source in enumerate(sources):
            _FileIndexer(connection, source, number).add_lines_after(indexed.get(number, Progress()))
        _choose_current_records(connection, sources, last_row)


def line_counts(saved: str) -> LineCounts:
    """Read the counts as the table `files` holds them."""
    return LineCounts(**orjson.loads(saved))


def _indexed(connection: sqlite3.Connection) -> dict[int, Progress]:
    rows = connection.execute("SELECT id, inode, modified_ns, size, checksum FROM files")
    return {row[0]: Progress(*row[1:]) for row in rows}


class _FileIndexer:
    """Turns the new lines of one file into rows."""

    def __init__(self, connection: sqlite3.Connection, source: Source, number: int) -> None:
        self._connection = connection
        self._source = source
        self._number = number
        saved = connection.execute("SELECT line_counts FROM files WHERE id = ?", (number,)).fetchone()
        self._counts = line_counts(saved[0]) if saved else LineCounts()
        self._reader = self._counts.reader(str(source.path))
        self._labels: dict[bytes, tuple[Labels, int, int]] = {}  # with their id and their series' id

    def add_lines_after(self, done: Progress) -> None:
        """Index the rest of the file, and note how far that went."""
        file, now = self._source.file, self._source.progress()
        if done.size and not (file and file.has_only_grown(done)):
            raise OutdatedIndex
        lines = file.texts(done.size, now.size) if file else iter(())
        if self._source.role == "facts":
            self._connection.executemany("REPLACE INTO facts VALUES (?, ?, ?, ?, ?, ?, ?, ?)", self._fact_rows(lines))
        else:
            places = ", ".join("?" * len(_RUN_COLUMNS.split(",")))
            self._connection.executemany(f"INSERT INTO runs ({_RUN_COLUMNS}) VALUES ({places})", self._run_rows(lines))
        for values, (_, labels_id, _) in self._labels.items():
            self._connection.execute("REPLACE INTO labels VALUES (?, ?, ?)", (labels_id, self._source.store, values))
        reader = self._reader
        counts = LineCounts(reader.line_number, self._counts.used, reader.damaged, reader.first_damaged, reader.newer)
        saved = orjson.dumps(vars(counts)).decode()
        self._connection.execute("REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?)", (self._number, *now, saved))

    def _fact_rows(self, lines: Iterator[tuple[int, str]]) -> Iterator[Row]:
        for offset, text in lines:
            line = self._reader.parse(text)
            if line is None:
                continue
            fact = Fact.of(line)
            if fact is None:
                self._reader.count_as_damaged()
                continue
            self._counts.used += 1
            failure = fact.failure and id_of(fact.failure)
            details = orjson.dumps(fact.details) if fact.type == facts.COST else None  # a report needs every run's
            yield fact.type, fact.id, str(fact.job), fact.at, failure, self._number, offset, details

    def _run_rows(self, lines: Iterator[tuple[int, str]]) -> Iterator[Row]:
        for offset, text in lines:
            stored = self._reader.parse(text)
            if stored is None or not is_run_record(stored, self._reader):
                continue
            self._counts.used += 1
            stored = mask_record(stored)
            record = judged_by(self._source.settings, stored)
            if record is not stored and label_values(record) != label_values(stored):
                yield self._run_row(stored, offset, Standing.AS_STORED)  # Prometheus' counters must not fall
            standing = Standing.ORPHAN if self._source.role == "amendments" else Standing.CURRENT
            yield self._run_row(record, offset, standing)

    def _run_row(self, record: JsonObject, offset: int, standing: Standing) -> Row:
        labels, labels_id, series_id = self._labels_of(record)
        run = StoredRun.of(record, labels)
        failure = _failure_id(record) if run.failed else None
        later_sessions = "\n".join(run.later_session_ids) or None
        place = (self._number, offset, int(standing), series_id, failure)
        names = (run.at, run.run_id, labels_id, run.regressed, run.session_id, later_sessions)
        return (*place, *names, run.card_id, run.card_state, *run.values)

    def _labels_of(self, record: JsonObject) -> tuple[Labels, int, int]:
        """Check the labels of a record, once for all the runs that share them."""
        try:
            values = orjson.dumps(label_values(record))
        except TypeError:  # nested too deep to write
            return self._labels_of({})
        if values not in self._labels:
            labels = Labels.of(record)
            self._labels[values] = labels, id_of(self._source.store, values), id_of(str(series_of(labels)))
        return self._labels[values]


def _failure_id(record: JsonObject) -> int:
    """Return a number that failed runs share if they have the same ending and the same errors."""
    errors = [(error.get("source"), error.get("tool"), error.get("text")) for error in mappings(record.get("errors"))]
    ending = [record.get(key) for key in ("outcome", "end_reason", "failed_reasons", "degraded_reasons", "unmet")]
    return id_of(ending, errors or record.get("tools"))


def _choose_current_records(connection: sqlite3.Connection, sources: list[Source], last_row: int) -> None:
    """Settle which record counts for each run that has got a second one in the rows after `last_row`."""
    sql = f"""
        SELECT run_id, runs.id, file, label_values, standing FROM runs JOIN labels ON labels.id = runs.labels
        WHERE run_id COLLATE NOCASE IN (
            SELECT new.run_id FROM runs AS new JOIN runs AS other ON other.run_id = new.run_id COLLATE NOCASE
            WHERE new.id > ? AND other.id != new.id
        )
        AND standing != {Standing.AS_STORED:d}
        ORDER BY run_id, file, offset"""
    changes: list[tuple[int, bool, int]] = []
    for _, rows in itertools.groupby(connection.execute(sql, (last_row,)), key=lambda row: row[0]):
        changes += _standings(list(rows), sources)
    connection.executemany("UPDATE runs SET standing = ?, amended = ? WHERE id = ?", changes)


def _standings(rows: list[Row], sources: list[Source]) -> Iterator[tuple[int, bool, int]]:
    """Yield the standing of each record of one run, whether it is an amendment, and its row's id.

    A store's record gives way to the last amendment beside that store. Of several stores' records the first counts,
    unless only a later one is complete, or was amended more often.
    """
    amendments: dict[Path, list[Row]] = defaultdict(list)
    for row in rows:
        if sources[row[2]].role == "amendments":
            amendments[sources[row[2]].path].append(row)
    histories = []  # for each stored record: it, and then its amendments
    for row in rows:
        if sources[row[2]].role == "runs":
            histories.append([row, *amendments[beside(sources[row[2]].path, AMENDMENTS)]])
    if not histories:
        return
    best = max(histories, key=lambda history: (Labels.from_json(history[-1][3]).complete, len(history)))
    for row in rows:
        standing = Standing.DUPLICATE if sources[row[2]].role == "runs" else Standing.ORPHAN
        if row in best:
            standing = Standing.CURRENT if row is best[-1] else Standing.REPLACED
        yield int(standing), sources[row[2]].role == "amendments", row[1]
