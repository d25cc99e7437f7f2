"""Everything that is known of one run: its record, its flags, its timeline and what the hooks saw."""

from collections import Counter
from typing import Any

import orjson

from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.homes import Home

from ..collector.logfiles import log_paths
from ..config import Config
from ..evidence.hooks import Line, is_denial, join, profile_dirs
from ..scoring.timeline import timeline
from ..store.run import StoredRun, moment, number, text, texts
from .figures import Pricing
from .reasons import explain
from .words import when


def find(runs: list[StoredRun], typed: str) -> StoredRun:
    """The one run meant by the start of a run id or of a session id, or by `last`."""
    prefix = typed.strip().lower()
    if prefix == "last" and runs:
        return runs[-1]
    found = [run for run in runs if prefix and (run.run_id or "").lower().startswith(prefix)]
    found = [run for run in found if str(run.run_id).lower() == prefix] or found
    if prefix and not found:
        found = [run for run in runs if any(name.lower().startswith(prefix) for name in run.sessions())]
    if not found:
        raise Error(f"no run or session id starts with {typed!r}; `hermes-eval runs` lists them")
    if len(found) > 1:
        latest = [f"  {run.run_id}  {when(run.at)}  {run.labels.job[1]}" for run in found[-10:]]
        raise Error("\n".join([f"{typed!r} is ambiguous: it fits {len(found)} runs. Give more of one id:", *latest]))
    return found[0]


def describe(run: StoredRun, runs: list[StoredRun], home: Home, config: Config) -> dict[str, Any]:
    """The run's record and what can be added to it. `runs` tells which other turns its session had."""
    record = run.record()
    spellings = [orjson.dumps(name) for name in run.sessions()]
    turns = [other for other in runs if other is not run and any(name in other.line for name in spellings)]
    hooked = join(home, [run, *turns])[0]
    folder = profile_dirs(home).get(run.labels.job[0])
    steps = timeline(log_paths(folder), record) if folder else []
    calls = Counter((text(line.get("tool")), text(line.get("args_hash"))) for line in hooked.decisions)
    repeats = [{"tool": tool, "args_hash": args, "calls": n} for (tool, args), n in calls.items() if args and n > 1]
    denied = [_denial(run, line) for line in hooked.decisions if is_denial(line)]
    saw_calls = hooked.decisions or (hooked.requests and run.metric("tool_calls") == 0)
    return record | {
        "result": run.labels.result,
        "why": explain(run, config.settings),
        "cost": Pricing(config.prices).cost(run),
        "timeline": [step._asdict() for step in steps],
        "denied": denied if saw_calls else None,
        "exact_repeats": repeats if saw_calls else None,
        "requests": [_request(run, line) for line in hooked.requests] or None,
    }


def _request(run: StoredRun, line: Line) -> dict[str, Any]:
    sizes = {key: number(line.get(key)) for key in ("tool_count", "approx_input_tokens")}
    return {"offset_s": _offset(run, line), **sizes}


def _offset(run: StoredRun, line: Line) -> float | None:
    at = moment(line.get("ts"))
    return round(at - run.at, 3) if at and run.at else None


def _denial(run: StoredRun, line: Line) -> dict[str, Any]:
    return {
        "offset_s": _offset(run, line),
        **{key: text(line.get(key)) for key in ("tool", "rule", "mode")},
        "blocked": line.get("blocked") is True,
        "paths": list(texts(line.get("paths"))),
    }
