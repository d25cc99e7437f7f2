"""Turn stores into ordered runs, each once, and count what had to be skipped."""

import contextlib
import gc
import struct
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from operator import itemgetter
from pathlib import Path
from typing import Any

import orjson

from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.words import counted

from .lines import SCHEMA, lines, newer_schema, tidy
from .run import FIGURES, LAST_MOMENT, OK, PACKING, REVIEW, Labels, StoredRun, mappings, moment, number, pack, text
from .selection import Selection, between, start

_KIND_KEYS = ("schema", *Labels.KEYS)
_E = ord("e")  # the quickest sign of a true or false among numbers, which struct would take for 1 and 0
_RUN_KEYS = {"run_id", "agent_type", "outcome", "failed", "api_calls", "started_at"}


@dataclass
class Store:
    """The selected runs in start order, and what became of the other lines."""

    runs: list[StoredRun] = field(default_factory=list)
    history: list[StoredRun] = field(default_factory=list)  # the same filters on names, but of any time
    hosts: set[str | None] = field(default_factory=set)
    stored: int = 0
    reviews_left_out: int = 0
    duplicates: int = 0
    damaged: int = 0
    newer: Counter[float] = field(default_factory=Counter)  # lines by schema
    notes: list[str] = field(default_factory=list)  # for stderr

    def skipped(self) -> dict[str, Any]:
        """The counts, as JSON output gives them."""
        return {
            "damaged_lines": self.damaged,
            "newer_schema": {str(schema): count for schema, count in self.newer.items()},
            "duplicates": self.duplicates,
            "reviews": self.reviews_left_out,
        }


def load(selection: Selection, *, brief: bool = False) -> Store:
    """Read the stores. `brief` is faster, and keeps the whole record only of runs that failed or regressed."""
    store, reader = Store(), _Reader(brief)
    own = selection.home.eval_dir / "eval.jsonl"
    paths = list({path.resolve(): path for path in selection.stores}.values()) or [own] * own.exists()
    collecting = gc.isenabled()
    gc.disable()  # nothing here forms a cycle, and looking for one would take longer than the reading
    try:
        for path in paths:
            reader.read(path, store)
        runs = sorted(reader.runs.values(), key=start if reader.undated else itemgetter(0))
    finally:
        if collecting:
            gc.enable()
    store.stored = len(runs)
    kinds = set(reader.kinds.values())
    admitted = set(filter(selection.admits, kinds))
    store.hosts = {kind.host for kind in admitted}
    reviews = set(filter(selection.hides_review, admitted))
    named = runs if admitted == kinds else [run for run in runs if run.labels in admitted]
    store.history = [run for run in named if run.labels not in reviews] if reviews else named
    store.runs = between(store.history, selection.since, selection.until)
    store.reviews_left_out = len(between(named, selection.since, selection.until)) - len(store.runs)
    if not runs and not store.newer:
        store.notes.append(
            f"No runs in {', '.join(map(str, paths or [own]))} yet. Run `hermes-eval collect` to score the logs now,"
            " and `hermes-eval install` to keep doing so."
        )
    elif runs and not store.runs:
        store.notes.append(_nothing_matches(runs, selection))
    if not selection.covers(None) and (undated := bisect_right(store.history, 0.0, key=start)):
        store.notes.append(f"Left out of the period: {counted(undated, 'run')} without a time.")
    return store


def _nothing_matches(runs: list[StoredRun], selection: Selection) -> str:
    kinds = {run.labels for run in runs}
    choices = (
        ("profiles", selection.home.profile, {kind.job[0] for kind in kinds}),
        ("agent types", selection.agent_types, {kind.job[1] for kind in kinds}),
        ("models", selection.models, {model for kind in kinds for model in kind.models}),
        ("hosts", selection.hosts, {kind.host for kind in kinds if kind.host}),
    )
    hints = [f"Stored {what}: {', '.join(sorted(names)[:20]) or 'none'}." for what, asked, names in choices if asked]
    if runs[-1].at and not selection.covers(None):
        hints.append(f"The latest started {datetime.fromtimestamp(runs[-1].at):%Y-%m-%d %H:%M}.")
    if (admitted := set(filter(selection.admits, kinds))) and all(map(selection.hides_review, admitted)):
        hints.append("Only background reviews do: add --include-reviews.")
    return " ".join([f"None of the {len(runs)} stored runs passes the filters.", *hints])


class _Reader:
    """Reads a record as the collector writes it on a fast path, and any other by checking each value."""

    def __init__(self, brief: bool) -> None:
        self.brief, self.undated = brief, False
        self.runs: dict[object, StoredRun] = {}
        self.kinds: dict[object, Labels] = {}

    def read(self, path: Path, store: Store) -> None:
        runs, kinds, brief = self.runs, self.kinds, self.brief
        loads, dumps, parse_time, new = orjson.loads, orjson.dumps, datetime.fromisoformat, tuple.__new__
        names, figures = _getter(_KIND_KEYS), _getter(FIGURES)
        pack_numbers = PACKING.pack
        damaged: list[int] = []
        newer: Counter[float] = Counter()
        count = before = len(runs) + store.duplicates
        for line_number, line in enumerate(lines(path), 1):
            try:
                record = loads(line)
                try:
                    kind = kinds[dumps(names(record)) if record.get("kind") != REVIEW else _kind_key(record)]
                except KeyError:
                    kind = kinds[_kind_key(record)]
                run_id = record["run_id"]
                at = parse_time(record["started_at"]).timestamp()
                if type(run_id) is not str or not run_id or not 0.0 < at < LAST_MOMENT:
                    raise ValueError
                try:
                    values = figures(record)
                    packed = pack(record) if _E in dumps(values) else pack_numbers(*values)
                except (struct.error, KeyError):
                    packed = pack(record)
                if regressed := record.get("regressions") or False:
                    regressed = bool(mappings(regressed))
                elif brief and kind.result is OK:
                    line = b""
                run = new(StoredRun, (at, run_id, kind, regressed, line, packed))
            except (ValueError, LookupError, TypeError, AttributeError, OverflowError, OSError):
                try:
                    checked = self._check(tidy(line), newer)
                except ValueError:
                    damaged.append(line_number)
                    continue
                if checked is None:
                    continue
                run, run_id = checked, checked.run_id or object()
            count += 1
            earlier = runs.setdefault(run_id, run)
            if earlier is not run and run.labels.complete and not earlier.labels.complete:
                runs[run_id] = run
        store.duplicates = count - len(runs)
        _account(store, path, damaged, newer, readable=count > before)

    def _check(self, line: bytes, newer: Counter[float]) -> StoredRun | None:
        """The run on a line, None if it is not meant to hold one that we can read, or ValueError."""
        if not line:
            return None
        record = orjson.loads(line)
        if not isinstance(record, dict):
            raise ValueError
        if schema := newer_schema(record):
            newer[schema] += 1
            return None
        if _RUN_KEYS.isdisjoint(record):
            raise ValueError
        if not any(record.get(key, True) for key in ("run_id", "session_id", "started_at", "api_calls")):
            return None  # what score-run prints for input with no run in it
        kind = Labels.of(record)
        kind = self.kinds.setdefault(tuple(getattr(kind, name) for name in Labels.__slots__), kind)
        with contextlib.suppress(TypeError):  # nested too deep to write
            self.kinds[_kind_key(record)] = kind  # the next like it takes the fast path
        at = moment(record.get("started_at"))
        if at is None and (at := moment(record.get("ended_at")) or moment(record.get("last_seen_at"))):
            at = max(at - (number(record.get("wall_s")) or 0), 1)
        self.undated |= at is None
        regressed = bool(mappings(record.get("regressions")))
        return StoredRun(at, text(record.get("run_id")), kind, regressed, line, pack(record))


def _getter(keys: tuple[str, ...]) -> Callable[[Any], tuple[Any, ...]]:
    """orjson reuses the strings of keys, and a dict finds the very same string faster than an equal one."""
    return itemgetter(*orjson.loads(orjson.dumps(dict.fromkeys(keys))))


def _kind_key(record: dict[str, Any]) -> bytes:
    return orjson.dumps([*map(record.get, _KIND_KEYS)]) + b"review" * (record.get("kind") == REVIEW)


def _account(store: Store, path: Path, damaged: list[int], newer: Counter[float], readable: bool) -> None:
    if len(damaged) > 1 and not readable and not newer:
        raise Error(
            f"{path}: all {len(damaged)} lines are damaged, or no run records; a store has one JSON record a line"
        )
    store.damaged += len(damaged)
    store.newer += newer
    if damaged:
        which = f"line (line {damaged[0]})" if len(damaged) == 1 else f"lines (the first is line {damaged[0]})"
        store.notes.append(f"{path}: skipped {len(damaged)} damaged {which}")
    for schema, count in newer.items():
        store.notes.append(
            f"{path}: skipped {counted(count, 'record')} of schema {schema}, newer than the schema {SCHEMA}"
            " that this version reads: upgrade hermes-eval"
        )
