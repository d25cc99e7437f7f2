"""What the eval suites left in suites.jsonl: pass rates over time, and failed trials."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import orjson

from hermes_tool_policy.common.homes import DEFAULT_PROFILE, Home
from hermes_tool_policy.common.jsonl import JsonObject, objects

from . import Selection
from .run import mapping, moment, number, text, texts
from .selection import matches
from .times import iso

SHOWN = 30  # of a suite's latest runs
SOME_TASKS = " (some tasks)"  # ends the name of a run with --task


@dataclass
class PassRate:
    """The result of one run of a suite."""

    ts: str | None  # when it ran
    pass_rate: float | None  # from 0 to 1
    groups: dict[str, float | None]  # the same for each kind of task, or for "holdout"; empty if unknown


@dataclass
class SuiteTrend:
    """One suite on one model and profile."""

    name: str
    model: str | None
    runs: int  # in the period
    last_run: str | None  # when the latest ran; the next three are of that run, as are the last two
    pass_rate: float | None
    gate_passed: bool | None
    counts: dict[str, int]  # by status
    history: list[PassRate]  # the latest runs, oldest first
    profile: str | None  # None if the runs used none
    holdout: bool  # whether it is of the holdout tasks, or of the others
    experiment: bool  # whether something other than the live profile was under test
    partial: bool  # whether --task left tasks out
    groups: dict[str, float | None]
    report: str | None

    def title(self) -> str:
        """Return the suite's name, with the profile unless that is the default one."""
        return self.name if self.profile in (None, DEFAULT_PROFILE) else f"{self.name} ({self.profile})"


@dataclass(frozen=True)
class SuiteResult:
    """How the holdout tasks of one run came out, or its other tasks."""

    at: float
    line: JsonObject  # of the whole run
    holdout: bool
    pass_rate: float | None
    gate_passed: bool | None
    counts: dict[str, int]  # of tasks, by status
    groups: dict[str, float | None]  # the pass rate of each kind of task, or of "holdout"


def suite_runs(selection: Selection, notes: list[str]) -> list[tuple[float, JsonObject]]:
    """Suite runs of any time with their moment, oldest first. They belong to no agent type and no other host."""
    if selection.agent_types or selection.hosts or selection.card_ids is not None:
        return []
    runs = []
    for line in objects(selection.home.eval_dir / "suites.jsonl", notes):
        at, profile = moment(line.get("ts")), text(line.get("profile"))
        of_profile = not profile or selection.home.includes(profile)
        if at and of_profile and matches(selection.models, [text(line.get("model")) or ""]):
            runs.append((at, _completed(line, selection.home)))
    return sorted(runs, key=lambda pair: pair[0])


def suite_name(line: JsonObject, holdout: bool) -> str:
    """Name the suite of a line of suites.jsonl. Experiments and holdout tasks each count as a suite apart."""
    name = text(line.get("name")) or "unnamed"
    if line.get("experiment"):
        name += f" (experiment: {', '.join(texts(line['experiment']))})"
    if holdout:
        name += " (holdout)"
    return name


def suite_trends(selection: Selection, notes: list[str]) -> list[SuiteTrend]:
    """Return each suite's latest result and history, by model and profile. Experiments come last."""
    rows: dict[tuple[bool, str, str, str], list[SuiteResult]] = defaultdict(list)
    next_profile: dict[tuple[str, str], str] = {}
    for at, line in reversed(suite_runs(selection, notes)):
        model = text(line.get("model")) or ""
        suite = (suite_name(line, holdout=False), model)
        if "profile" in line:  # a line without the key joins the trend that follows it
            next_profile[suite] = text(line["profile"]) or ""
        for result in results_of(at, line) if selection.covers(at) else ():
            name = suite_name(line, result.holdout)
            rows[bool(line.get("experiment")), name, model, next_profile.get(suite, "")].append(result)
    trends = []
    for (experiment, name, model, profile), newest_first in sorted(rows.items()):
        latest = newest_first[0]
        trend = SuiteTrend(
            name=name,
            model=model or None,
            runs=len(newest_first),
            last_run=iso(latest.at),
            pass_rate=latest.pass_rate,
            gate_passed=latest.gate_passed,
            counts=latest.counts,
            history=[PassRate(iso(one.at), one.pass_rate, one.groups) for one in reversed(newest_first[:SHOWN])],
            profile=profile or None,
            holdout=latest.holdout,
            experiment=experiment,
            partial=SOME_TASKS in name,
            groups=latest.groups,
            report=text(latest.line.get("report")),
        )
        trends.append(trend)
    return trends


def results_of(at: float, line: JsonObject) -> list[SuiteResult]:
    """Return the result of one run of a suite, or two results if it had both holdout tasks and others."""
    gate = line["gate_passed"] if isinstance(line.get("gate_passed"), bool) else None
    groups = {name: mapping(group) for name, group in mapping(line.get("groups")).items()}
    if line.get("holdout") is not True:
        return [SuiteResult(at, line, False, _pass_rate(line), gate, _counts([line]), _pass_rates(groups))]
    if not groups:
        return [SuiteResult(at, line, True, None, gate, {}, {})]
    failed = {name for name, group in groups.items() if not group.get("passed")}
    others = {name: group for name, group in groups.items() if name != "holdout"}
    held = {name: group for name, group in groups.items() if name == "holdout"}
    results = []
    for part, is_holdout in ((others, False), (held, True)):
        if part or is_holdout:
            part_gate = gate
            if part and failed:  # else the gate passed, or failed for a reason that is no group's
                part_gate = failed.isdisjoint(part)
            rate = _pooled_rate([*part.values()])
            results.append(
                SuiteResult(at, line, is_holdout, rate, part_gate, _counts(part.values()), _pass_rates(part))
            )
    return results


def read_report(line: JsonObject, home: Home) -> JsonObject:
    """Read the report of a suite's run, also if the home has been moved since. It is empty if the file is gone."""
    written = Path(text(line.get("report")) or "")
    for path in (written, home.eval_dir / "reports" / written.name):
        try:
            if path.is_file():
                return mapping(orjson.loads(path.read_bytes()))
        except (OSError, ValueError):
            continue
    return {}


def _completed(line: JsonObject, home: Home) -> JsonObject:
    """Fill in a line that lacks `groups` from its report, which also tells whether it had --soul.

    The groups share the run's verdict.
    """
    if "groups" in line:
        return line
    report = read_report(line, home)
    groups = mapping(mapping(report.get("gate")).get("groups"))
    if groups:
        verdict = {"passed": line.get("gate_passed")}
        line = line | {"groups": {name: mapping(group) | verdict for name, group in groups.items()}}
    soul = Path(text(report.get("soul")) or "")
    homes = (home.root, *Path(text(line.get("report")) or "").parents[2:3])  # where it is, and where it was
    is_of_a_profile = soul.name == "SOUL.md" and (soul.parent in homes or soul.parent.parent.name == "profiles")
    if soul.is_absolute() and not is_of_a_profile:
        line = line | {"experiment": ["soul"]}
    return line


def _pass_rate(figures: JsonObject) -> float | None:
    rate = number(figures.get("pass_rate"))
    return rate if rate is not None and rate <= 1 else None


def _pass_rates(groups: dict[str, JsonObject]) -> dict[str, float | None]:
    return {name: _pass_rate(group) for name, group in groups.items()}


def _pooled_rate(groups: list[JsonObject]) -> float | None:
    passes = sum(number(group.get("passes")) or 0 for group in groups)
    graded = sum(number(group.get("graded")) or 0 for group in groups)
    return passes / graded if passes <= graded > 0 else None


def _counts(parts: Iterable[JsonObject]) -> dict[str, int]:
    counts: Counter[str] = Counter()
    for part in parts:
        counts.update({status: count for status, count in mapping(part.get("counts")).items() if number(count)})
    return dict(counts)
