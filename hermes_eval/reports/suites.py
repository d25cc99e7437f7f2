"""What the eval suites left in suites.jsonl: pass rates over time, and failed trials."""

from collections import defaultdict
from typing import Any

from hermes_tool_policy.common.jsonl import objects

from ..store import Selection
from ..store.run import mapping, moment, number, text
from ..store.selection import matches
from ..store.times import iso

SHOWN = 30  # of a suite's latest runs


def suite_runs(selection: Selection, notes: list[str]) -> list[tuple[float, dict[str, Any]]]:
    """Suite runs of any time with their moment, oldest first. They belong to no agent type and no other host."""
    if selection.agent_types or selection.hosts:
        return []
    lines = objects(selection.home.eval_dir / "suites.jsonl", notes)
    dated = [(at, line) for line in lines if (at := moment(line.get("ts")))]
    wanted = [(at, line) for at, line in dated if matches(selection.models, [text(line.get("model")) or ""])]
    return sorted(wanted, key=lambda pair: pair[0])


def suite_name(line: dict[str, Any]) -> str:
    """The holdout tasks of a suite count as a suite of their own."""
    return (text(line.get("name")) or "unnamed") + (" (holdout)" if line.get("holdout") is True else "")


def suite_trends(selection: Selection, notes: list[str]) -> list[dict[str, Any]]:
    """For each suite and model, the latest result and the pass rates that led to it."""
    groups: dict[tuple[str, str], list[tuple[float, dict[str, Any]]]] = defaultdict(list)
    for at, line in suite_runs(selection, notes):
        if selection.covers(at):
            groups[suite_name(line), text(line.get("model")) or ""].append((at, line))
    trends = []
    for (name, model), runs in sorted(groups.items()):
        at, latest = runs[-1]
        gate = latest.get("gate_passed")
        trends.append(
            {
                "name": name,
                "model": model or None,
                "runs": len(runs),
                "last_run": iso(at),
                "pass_rate": _pass_rate(latest),
                "gate_passed": gate if isinstance(gate, bool) else None,
                "counts": {status: n for status, n in mapping(latest.get("counts")).items() if number(n)},
                "history": [{"ts": iso(at), "pass_rate": _pass_rate(line)} for at, line in runs[-SHOWN:]],
            }
        )
    return trends


def _pass_rate(line: dict[str, Any]) -> float | None:
    rate = number(line.get("pass_rate"))
    return rate if rate is not None and rate <= 1 else None
