"""Read the costs that Hermes stored in a profile's state.db, and give each run its part of them.

Hermes stores the cost of each request under the session that made it. It adds a subagent's cost to its parent's
only in memory, so no stored figure holds another. Side tasks, such as titles and compression, belong to no run.
"""

import functools
import sqlite3
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hermes_tool_policy.common.masking import mask

from ..pricing import HermesCost, Source
from ..record import ModelUsage, usage_of
from ..store.run import number, text, texts
from .database import columns_of, read_database

_SESSIONS_AT_ONCE = 500
_TOKEN_COLUMNS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
_SESSION_COLUMNS = {"id", "model", *_TOKEN_COLUMNS, "estimated_cost_usd", "actual_cost_usd", "cost_status"}
# To share a session's cost among its turns, tokens are weighed as providers commonly price them, against input.
_OUTPUT_WEIGHT, _CACHED_WEIGHT = 5, 0.1


class _SessionUsage(NamedTuple):
    """What one session used of one model."""

    model: str
    input_tokens: int  # as in a record: with those read from the cache and written to it
    output_tokens: int
    cached_tokens: int
    cache_write_tokens: int
    usd: float | None  # None if Hermes has no price
    included: bool  # in a subscription
    one_model: bool  # False for a session's total, which may hold the use of further models


def stored_costs(
    state_db: Path,
    records: Sequence[Mapping[str, Any]],
    settled: Mapping[str, Mapping[str, HermesCost]] | None = None,
) -> dict[str, dict[str, HermesCost]]:
    """Return Hermes' costs of these run records, by run id and then by model. Raises UnreadableStore.

    A run is left out if Hermes has no usage of its session, and a model if the session did not use it. `settled` has
    the costs that some of the records were given earlier. Those are left out too, and only what their sessions have
    cost besides is shared among the later turns.
    """
    settled = settled or {}
    session_ids = sorted({session for record in records for session in _sessions_of(record)})
    by_session: dict[str, list[_SessionUsage]] = {}
    for first in range(0, len(session_ids), _SESSIONS_AT_ONCE):
        batch = session_ids[first : first + _SESSIONS_AT_ONCE]
        by_session |= read_database(state_db, functools.partial(_read_usage, batch))
    taken = _settled_usage(records, settled)

    found = {}
    for record in records:
        run_id, usage = str(record.get("run_id")), usage_of(record) or {}
        rows = [row for session in _sessions_of(record) for row in by_session.get(session, ())]
        if len(usage) > 1:
            rows = [row for row in rows if row.one_model]
        costs = {}
        for model, tokens in usage.items():
            model_rows = [row for row in rows if row.model.casefold() == model.casefold()]
            if model_rows:
                whole = functools.reduce(_add, model_rows)
                rest = _add(whole, taken.get((record.get("session_id"), model)), sign=-1)
                fits = rest.input_tokens >= tokens["input_tokens"] and (rest.usd or 0) >= 0
                costs[model] = _part_of(rest if fits else whole, tokens)
        if costs and run_id not in settled:
            found[run_id] = costs
    return found


def _sessions_of(record: Mapping[str, Any]) -> tuple[str, ...]:
    return texts([record.get("session_id"), *texts(record.get("later_session_ids"))])


def _settled_usage(
    records: Sequence[Mapping[str, Any]], settled: Mapping[str, Mapping[str, HermesCost]]
) -> dict[tuple[object, str], _SessionUsage]:
    """Sum up, by session and model, the turns that have their cost. Hermes does not count a review in its session."""
    taken: dict[tuple[object, str], _SessionUsage] = {}
    for record in records:
        costs = settled.get(str(record.get("run_id")), {})
        for model, tokens in (usage_of(record) or {}).items():
            if model in costs and costs[model].usd is not None and record.get("kind") != "review":
                counts = (tokens["input_tokens"], tokens["output_tokens"], tokens["cached_tokens"])
                turn = _SessionUsage(model, *counts, costs[model].cache_write_tokens, costs[model].usd, True, True)
                key = (record.get("session_id"), model)
                taken[key] = _add(turn, taken.get(key))
    return taken


def _add(one: _SessionUsage, other: _SessionUsage | None, sign: int = 1) -> _SessionUsage:
    """Add two usages of one model or, with a `sign` of -1, take the second from the first."""
    if other is None:
        return one
    usd = None
    if one.usd is not None and other.usd is not None:
        usd = one.usd + sign * other.usd
    return one._replace(
        input_tokens=one.input_tokens + sign * other.input_tokens,
        output_tokens=one.output_tokens + sign * other.output_tokens,
        cached_tokens=one.cached_tokens + sign * other.cached_tokens,
        cache_write_tokens=one.cache_write_tokens + sign * other.cache_write_tokens,
        usd=usd,
        included=one.included and other.included,
    )


def _part_of(session: _SessionUsage, run: ModelUsage) -> HermesCost:
    """Return a run's part of what its session used of one model: all of it, unless there are further turns."""
    source: Source = "hermes"
    usd, written = session.usd, max(session.cache_write_tokens, 0)
    if (session.input_tokens, session.output_tokens) != (run["input_tokens"], run["output_tokens"]):
        source = "hermes_share"
        run_weight = _weight(run["input_tokens"], run["output_tokens"], run["cached_tokens"])
        session_weight = _weight(session.input_tokens, session.output_tokens, session.cached_tokens)
        usd = usd and usd * run_weight / max(session_weight, 1)
        uncached = max(session.input_tokens - session.cached_tokens, 1)
        written = written * (run["input_tokens"] - run["cached_tokens"]) // uncached
    if session.included:
        source = "subscription"
    return HermesCost(usd and round(usd, 9), source, written)


def _weight(input_tokens: int, output_tokens: int, cached_tokens: int) -> float:
    return input_tokens - cached_tokens + cached_tokens * _CACHED_WEIGHT + output_tokens * _OUTPUT_WEIGHT


def _read_usage(session_ids: list[str], connection: sqlite3.Connection) -> dict[str, list[_SessionUsage]]:
    """Read the sessions' usage by model. Releases before that table have one total, under the session's model."""
    placeholders = ", ".join("?" * len(session_ids))
    by_session = defaultdict(list)
    if columns_of(connection, "session_model_usage"):
        query = f"SELECT * FROM session_model_usage WHERE session_id IN ({placeholders})"
        for row in map(dict, connection.execute(query, session_ids)):
            if not row.get("task") and (usage := _usage_in(row, one_model=True)):
                by_session[row["session_id"]].append(usage)

    columns = columns_of(connection, "sessions") & _SESSION_COLUMNS
    if "cost_status" in columns:
        query = f"SELECT {', '.join(sorted(columns))} FROM sessions WHERE id IN ({placeholders})"
        for row in map(dict, connection.execute(query, session_ids)):
            if row["id"] not in by_session and (usage := _usage_in(row, one_model=False)):
                by_session[row["id"]].append(usage)
    return by_session


def _usage_in(row: Mapping[str, object], one_model: bool) -> _SessionUsage | None:
    """Return the usage in a row of either table, or None if it has no tokens."""
    uncached, output, cached, written = (int(number(row.get(column)) or 0) for column in _TOKEN_COLUMNS)
    if not uncached + output + cached + written:
        return None
    status = row.get("cost_status")
    usd = None  # Hermes stores an unknown cost as 0.0, which only the status tells from free
    if status == "included":
        usd = 0.0
    elif status == "actual":
        usd = number(row.get("actual_cost_usd")) or number(row.get("estimated_cost_usd"))
    elif status == "estimated":
        usd = number(row.get("estimated_cost_usd"))
    model = mask(text(row.get("model")) or "")
    input_tokens = uncached + cached + written
    return _SessionUsage(model, input_tokens, output, cached, written, usd, status == "included", one_model)
