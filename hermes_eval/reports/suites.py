"""What the eval suites left in suites.jsonl: pass rates over time, and failed trials."""

from collections import defaultdict
from dataclasses import dataclass

from hermes_tool_policy.common.jsonl import JsonObject, objects

from ..store import Selection
from ..store.run import mapping, moment, number, text
from ..store.selection import matches
from ..store.times import iso

SHOWN = 30  # of a suite's latest runs


@dataclass
class PassRate:
    """The result of one run of a suite."""

    ts: str | None  # when it ran
    pass_rate: float | None  # from 0 to 1


@dataclass
class SuiteTrend:
    """One suite on one model."""

    name: str
    model: str | None
    runs: int  # in the period
    last_run: str | None  # when the latest ran; the next three are of that run
    pass_rate: float | None
    gate_passed: bool | None
    counts: dict[str, int]  # by status
    history: list[PassRate]  # the latest runs, oldest first


def suite_runs(selection: Selection, notes: list[str]) -> list[tuple[float, JsonObject]]:
    """Suite runs of any time with their moment, oldest first. They belong to no agent type and no other host."""
    if selection.agent_types or selection.hosts or selection.card_ids is not None:
        return []
    runs = []
    for line in objects(selection.home.eval_dir / "suites.jsonl", notes):
        at = moment(line.get("ts"))
        if at and matches(selection.models, [text(line.get("model")) or ""]):
            runs.append((at, line))
    return sorted(runs, key=lambda pair: pair[0])


def suite_name(line: JsonObject) -> str:
    """The holdout tasks of a suite count as a suite of their own."""
    name = text(line.get("name")) or "unnamed"
    return f"{name} (holdout)" if line.get("holdout") is True else name


def suite_trends(selection: Selection, notes: list[str]) -> list[SuiteTrend]:
    """For each suite and model, the latest result and the pass rates that led to it."""
    groups = defaultdict(list)
    for at, line in suite_runs(selection, notes):
        if selection.covers(at):
            groups[suite_name(line), text(line.get("model")) or ""].append((at, line))
    trends = []
    for (name, model), runs in sorted(groups.items()):
        history = [PassRate(iso(at), _pass_rate(line)) for at, line in runs[-SHOWN:]]
        at, latest = runs[-1]
        gate = latest["gate_passed"] if isinstance(latest.get("gate_passed"), bool) else None
        counts = {status: count for status, count in mapping(latest.get("counts")).items() if number(count)}
        trends.append(SuiteTrend(name, model or None, len(runs), iso(at), _pass_rate(latest), gate, counts, history))
    return trends


def _pass_rate(line: JsonObject) -> float | None:
    rate = number(line.get("pass_rate"))
    return rate if rate is not None and rate <= 1 else None
