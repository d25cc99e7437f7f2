"""Ask the index for the stored runs and facts that a question needs."""

import functools
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

import orjson

from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.jsonl import JsonObject

from ..scoring.settings import Settings
from .facts import COST, Fact, JobKey
from .index import ANY_OF, Index, as_list, id_of, index_path, memory_database
from .indexing import METRIC_COLUMNS, Standing, line_counts, series_of, sources_of, update_index
from .run import Labels, StoredRun
from .selection import Selection

STORE = "eval.jsonl"

_SELECT_RUNS = f"""SELECT file, offset, at, run_id, labels, regressed, session_id, later_session_ids, card_id,
                   card_state, amended, {METRIC_COLUMNS} FROM runs"""
_CURRENT = f"standing = {Standing.CURRENT:d}"
_FIRST_METRIC = 11  # its place in a row of _SELECT_RUNS
_LAST_CHARACTER = chr(0x10FFFF)


@dataclass
class SkippedLines:
    """The lines of the files that could not be used."""

    damaged: int = 0
    newer: Counter[str] = field(default_factory=Counter)  # by schema
    notes: list[str] = field(default_factory=list)  # the same in sentences


class Archive:
    """The stores that a selection names, or else the home's own, with the facts beside them.

    A period includes its `since` and not its `until`, and None leaves that end open. Runs come in no set order.
    The home's own records get the verdict of `settings`, if these are given.
    """

    def __init__(self, selection: Selection, settings: Settings | None) -> None:
        own = selection.home.eval_dir / STORE
        self.paths = list({path.resolve(): path for path in selection.stores}.values()) or [own]
        self._sources = sources_of(self.paths, own, settings)
        for path in selection.stores:
            path.stat()  # raises the error that names a missing one
        self.own_store = next(
            (source.store for source in self._sources if source.path.resolve() == own.resolve()), None
        )
        is_on_disk = not selection.stores and any(source.file for source in self._sources)
        update = functools.partial(update_index, self._sources)
        self._index = Index(index_path(selection.home) if is_on_disk else None, update, memory_database)
        self._labels: dict[int, Labels] = {}
        self._read_labels()
        self.skipped = self._skipped_lines()

    def labels(self) -> set[Labels]:
        """Return the labels that the stored runs have."""
        return set(self._labels.values())

    def series(self) -> set[JobKey]:
        """Return each cron job and agent type that has a stored run."""
        return set(map(series_of, self._labels.values()))

    def count_runs(self) -> int:
        """Count the stored runs."""
        return int(self._index.query(f"SELECT count(*) FROM runs WHERE {_CURRENT}")[0][0])

    def count_duplicates(self) -> int:
        """Count the records that were left out because another has the same run id."""
        sql = f"SELECT count(*) FROM runs WHERE standing AND standing = {Standing.DUPLICATE:d}"
        return int(self._index.query(sql)[0][0])

    def first_and_last_start(self) -> tuple[float | None, float | None]:
        """Return when the first and the latest stored run started."""
        (row,) = self._index.query("SELECT (SELECT min(at) FROM runs), (SELECT max(at) FROM runs)")
        return row[0], row[1]

    def runs(self, since: float | None = None, until: float | None = None) -> list[StoredRun]:
        """Return the runs that started in a period, and those that have no time."""
        if since is None and until is None:
            return self._runs(_CURRENT)
        return self._runs(f"+{_CURRENT} AND (at IS NULL OR at >= ? AND at < ?)", _period(since, until))

    def runs_of_series(self, series: JobKey, since: float | None, until: float | None) -> list[StoredRun]:
        """Return the runs of one cron job or agent type that started in a period."""
        condition = f"series = ? AND {_CURRENT} AND at >= ? AND at < ?"
        return self._runs(condition, [id_of(str(series)), *_period(since, until)])

    def runs_of_cards(self, card_ids: Collection[str]) -> list[StoredRun]:
        """Return all runs of these cards."""
        return self._runs(f"card_id NOTNULL AND card_id {ANY_OF} AND +{_CURRENT}", [as_list(card_ids)])

    def runs_named(self, prefix: str) -> list[StoredRun]:
        """Return the runs whose own id or session id starts with a text, in any letter case, or may do so."""
        starts = "SELECT id FROM runs WHERE {0} >= ?1 COLLATE NOCASE AND {0} < ?2 COLLATE NOCASE"
        later = "SELECT id FROM runs WHERE later_session_ids NOTNULL AND instr(lower(later_session_ids), lower(?1))"
        ids = f"{starts.format('run_id')} UNION {starts.format('session_id')} UNION {later}"
        prefix = prefix.encode(errors="replace").decode()
        return self._runs(f"id IN ({ids}) AND +{_CURRENT}", [prefix, prefix + _LAST_CHARACTER])

    def replaced_runs(self) -> dict[str | None, list[StoredRun]]:
        """Return, by run id, the records that an amendment or an edit of config.yaml has replaced, oldest first."""
        replaced = defaultdict(list)
        standings = f"({Standing.REPLACED:d}, {Standing.AS_STORED:d})"
        for run in self._runs(f"standing AND standing IN {standings} AND run_id NOTNULL ORDER BY id"):
            replaced[run.run_id].append(run)
        return replaced

    def start_of_earlier_runs(self, series: JobKey, before: float, count: int) -> float:
        """Return from when on a series has `count` runs before a moment, or 0 if it has fewer."""
        sql = f"SELECT at FROM runs WHERE series = ? AND {_CURRENT} AND at < ? ORDER BY at DESC LIMIT 1 OFFSET ?"
        rows = self._index.query(sql, [id_of(str(series)), before, count - 1])
        return float(rows[0][0]) if rows else 0

    def start_of_earlier_facts(self, fact_type: str, job: JobKey, before: float, count: int) -> float:
        """Return from when on a job has `count` facts of a type before a moment, or 0 if it has fewer."""
        sql = "SELECT at FROM facts WHERE type = ? AND job = ? AND at < ? ORDER BY at DESC LIMIT 1 OFFSET ?"
        rows = self._index.query(sql, [fact_type, str(job), before, count - 1])
        return float(rows[0][0]) if rows else 0

    def facts(self, fact_type: str) -> list[Fact]:
        """Return all facts of a type, oldest first."""
        return self._facts("type = ?", [fact_type])

    def facts_of_job(self, fact_type: str, job: JobKey, since: float | None, until: float | None) -> list[Fact]:
        """Return a job's facts of one type in a period, oldest first."""
        return self._facts("type = ? AND job = ? AND at >= ? AND at < ?", [fact_type, str(job), *_period(since, until)])

    def facts_of_jobs(self, fact_type: str, jobs: Iterable[JobKey]) -> list[Fact]:
        """Return all facts of one type about these jobs, oldest first."""
        return self._facts(f"type = ? AND job {ANY_OF}", [fact_type, as_list(map(str, jobs))])

    def failed_facts(self, fact_type: str, since: float | None, until: float | None) -> list[Fact]:
        """Return the facts of a type that tell of a failure in a period, oldest first."""
        failed = "SELECT rowid FROM facts INDEXED BY failed_facts WHERE failure NOTNULL AND at >= ? AND at < ?"
        return self._facts(f"rowid IN ({failed}) AND +type = ?", [*_period(since, until), fact_type])

    def failed_facts_of_job(self, fact_type: str, job: JobKey, since: float, until: float) -> list[Fact]:
        """Return a job's facts of one type that tell of a failure in a period, oldest first."""
        condition = "type = ? AND job = ? AND at >= ? AND at < ? AND failure NOTNULL"
        return self._facts(condition, [fact_type, str(job), since, until])

    def facts_by_id(self, fact_type: str, ids: Iterable[str | None]) -> dict[str, Fact]:
        """Return those facts of a type that have one of these ids."""
        wanted = as_list(self._likely_ids(fact_type, ids))
        return {fact.id: fact for fact in self._facts(f"type = ? AND id {ANY_OF}", [fact_type, wanted])}

    def cost_details(self, run_ids: Iterable[str | None]) -> dict[str, JsonObject]:
        """Return the details of these runs' cost facts, by run id, without reading their lines."""
        sql = f"SELECT id, details FROM facts WHERE type = ? AND id {ANY_OF}"
        rows = self._index.query(sql, [COST, as_list(self._likely_ids(COST, run_ids))])
        return {run_id: orjson.loads(details) for run_id, details in rows}

    def stored_ids(self, fact_type: str, ids: Iterable[str]) -> set[str]:
        """Return those of the ids that a stored fact of this type has."""
        rows = self._index.query(f"SELECT id FROM facts WHERE type = ? AND id {ANY_OF}", [fact_type, as_list(ids)])
        return {fact_id for (fact_id,) in rows}

    def jobs_with_facts(self, fact_type: str, since: float | None, until: float | None) -> set[JobKey]:
        """Return the jobs that have a fact of this type in a period."""
        by_index = "facts_by_job" if since is None else "facts_by_time"
        sql = f"SELECT DISTINCT job FROM facts INDEXED BY {by_index} WHERE type = ? AND at >= ? AND at < ?"
        return {JobKey(*job.split("/", 2)) for (job,) in self._index.query(sql, [fact_type, *_period(since, until)])}

    def first_failures(self, before: float) -> list[tuple[JobKey, float]]:
        """Return the job and the time of the first of each different failure that began before a moment."""
        first = "SELECT rowid AS first, min(at) AS began FROM {} WHERE failure NOTNULL AND {} GROUP BY failure"
        first = f"rowid IN (SELECT first FROM ({first}) WHERE began < ?)"
        failures = [(fact.job, fact.at) for fact in self._facts(first.format("facts", "TRUE"), [before])]
        for run in self._runs(first.format("runs", _CURRENT), [before]):
            failures.append((JobKey.of(*run.labels.job, run.labels.job_id, run.card_id), run.at or 0))
        return failures

    def _likely_ids(self, fact_type: str, ids: Iterable[str | None]) -> list[str | None]:
        """Narrow a long list of ids to those that have a fact, if the facts of this type are the shorter list."""
        wanted = list(ids)
        rows = self._index.query("SELECT id FROM facts WHERE type = ? LIMIT ?", [fact_type, len(wanted)])
        if len(rows) == len(wanted):
            return wanted
        stored = {fact_id for (fact_id,) in rows}
        return [fact_id for fact_id in wanted if fact_id in stored]

    def _runs(self, condition: str, parameters: Sequence[object] = ()) -> list[StoredRun]:
        rows = self._index.query(f"{_SELECT_RUNS} WHERE {condition}", parameters)
        self._read_labels()  # another process may have indexed further runs
        readers = [source.record_at for source in self._sources]
        labels = self._labels
        runs = []
        for row in rows:
            file, offset, at, run_id, labels_id, regressed, session, later, card, state, amended = row[:_FIRST_METRIC]
            later_sessions = tuple(later.split("\n")) if later else ()
            runs.append(
                StoredRun(
                    at, run_id, labels[labels_id], regressed == 1, row[_FIRST_METRIC:], session, later_sessions,
                    card, state, amended == 1, readers[file], offset,
                )
            )  # fmt: skip
        return runs

    def _facts(self, condition: str, parameters: Sequence[object]) -> list[Fact]:
        facts = []
        for file, offset in self._index.query(f"SELECT file, offset FROM facts WHERE {condition}", parameters):
            source = self._sources[file]
            fact = Fact.of(source.object_at(offset), source.store)
            if fact:
                facts.append(fact)
        return sorted(facts, key=lambda fact: fact.at)

    def _read_labels(self) -> None:
        if self._index.query("SELECT count(*) FROM labels") != [(len(self._labels),)]:
            for labels_id, store, values in self._index.query("SELECT id, store, label_values FROM labels"):
                self._labels.setdefault(labels_id, Labels.from_json(values, store))

    def _skipped_lines(self) -> SkippedLines:
        skipped = SkippedLines()
        for number, saved in self._index.query("SELECT id, line_counts FROM files ORDER BY id"):
            source, counts = self._sources[number], line_counts(saved)
            if source.role == "runs" and counts.damaged > 1 and not counts.used and not counts.newer:
                problem = f"all {counts.damaged} lines are damaged, or no run records"
                raise Error(f"{source.path}: {problem}; a store has one JSON record a line")
            skipped.damaged += counts.damaged
            skipped.newer.update(counts.newer)
            skipped.notes += counts.reader(str(source.path)).notes("record")
        return skipped


def unstored_run(record: JsonObject, store: int = 0) -> StoredRun:
    """Return the run of a record that is held in memory."""
    run = StoredRun.of(record, Labels.of(record, store))
    run.read_record = lambda _: dict(record)
    return run


def _period(since: float | None, until: float | None) -> list[object]:
    return [since or 0, math.inf if until is None else until]
