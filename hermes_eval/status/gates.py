"""Where the gate of each eval suite stands, and the problem of one that has failed or is overdue."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import pairwise
from statistics import median_high

from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.homes import DEFAULT_PROFILE, Home
from hermes_tool_policy.common.jsonl import JsonLines, JsonObject

from ..config import load_config
from ..store import Selection
from ..store.hooks import profile_dirs
from ..store.run import mapping, mappings, text, texts
from ..store.selection import matches
from ..store.suites import SOME_TASKS, SuiteResult, read_report, results_of, suite_name, suite_runs
from ..store.times import DAY, HOUR
from ..timers.gate import DailyGate, daily_gates
from ..words import clip, span, when
from .problems import GATE, STORE, Problem, ProblemQuery, Subject
from .rhythm import FEWEST_RUNS, RECENT, is_planned_pause

RETIRED_AFTER_S = 30 * DAY  # a suite that no setting or timer expects is then taken to be out of use
LATE_AFTER = 1.5  # times the interval between runs
SHORTEST_RHYTHM_S = HOUR  # closer runs are someone at work on the suite
REPORT_COMMAND = "hermes-eval report --all"


class Likeness(IntEnum):
    """How much of the profile a run's trials had."""

    NOTHING = 0
    MODEL_AND_SOUL = 1
    COPY = 2


def _likeness(result: SuiteResult) -> Likeness:
    if result.line.get("copied") is True:
        return Likeness.COPY
    if result.line.get("profile") and result.line.get("model"):
        return Likeness.MODEL_AND_SOUL
    return Likeness.NOTHING


@dataclass
class Gate:
    """One suite on one live profile. Experiments and runs of a part of the suite are not among its runs."""

    name: str
    profile: str | None  # None if no run names one
    runs: list[list[SuiteResult]]  # oldest first; of each, the open tasks and the holdout tasks, as far as it had them
    every_s: float | None = None  # how often config.yaml expects it
    timer: DailyGate | None = None

    @property
    def subject(self) -> Subject:
        return Subject(f"{self.name} gate", self.profile or DEFAULT_PROFILE)

    @property
    def starts(self) -> list[float]:
        return [results[0].at for results in self.runs]

    @property
    def is_scheduled(self) -> bool:
        """Tell whether the suite runs unattended. Only then can it be a problem: a run by hand has its reader.

        A run does not know that crontab started it, and the first two releases noted nothing of the kind.
        So runs at regular times count as a timer's too.
        """
        if self.every_s or self.timer:
            return True
        if any(results[0].line.get("scheduled") is True for results in self.runs):
            return True
        return _usual_interval(self.starts) is not None

    def failures(self) -> list[SuiteResult]:
        """List the failed results that no later run has mended, oldest first."""
        unmended: list[SuiteResult] = []
        for results in self.runs:
            if any(result.gate_passed for result in results):
                unmended = [failure for failure in unmended if not _mends(results, failure)]
            unmended += [result for result in results if result.gate_passed is False]
        return unmended

    def passed_since(self, moment: float) -> bool:
        """Tell whether the suite has run and passed since a moment, and no failure is left."""
        if not self.runs or self.failures():
            return False
        return all(result.gate_passed and result.at >= moment for result in self.runs[-1])


def _mends(results: list[SuiteResult], failure: SuiteResult) -> bool:
    """Say whether a later run passed what had failed.

    It must have used as much of the profile as the failed run did, and have run any holdout tasks that failed.
    """
    if _likeness(results[0]) < _likeness(failure):
        return False
    if failure.holdout and any(result.holdout and result.gate_passed for result in results):
        return True
    return all(result.gate_passed for result in results) and not _failed_its_holdout(failure)


def _failed_its_holdout(result: SuiteResult) -> bool:
    """Say whether the holdout tasks themselves fell short, and did not just share their run's verdict."""
    has_no_holdout_tasks = "groups" in result.line and not result.groups
    return result.holdout and result.pass_rate != 1 and not has_no_holdout_tasks


def read_gates(selection: Selection, end: float) -> list[Gate]:
    """Read the gates as they stood at a moment, with those that are expected and have never run."""
    home = selection.home
    if selection.agent_types or selection.hosts or selection.card_ids is not None:
        return []
    gates = _gates_that_ran(home, end)
    for timer in daily_gates(home):
        for gate in _named(gates, timer.name, timer.profile):
            gate.timer = timer
    for name, every_s in load_config(home).gates.items():
        for gate in _named(gates, name, None):
            gate.every_s = every_s
    selected = []
    for gate in gates:
        models = [text(results[0].line.get("model")) or "" for results in gate.runs[-1:]]
        is_of_profile = gate.profile is None or home.includes(gate.profile)
        if is_of_profile and matches(selection.models, models) and gate.every_s != math.inf:
            selected.append(gate)
    return selected


def _named(gates: list[Gate], name: str, profile: str | None) -> list[Gate]:
    """Return a suite's gates, on one profile or on any. If it has none, one without runs is added to `gates`."""
    found = [gate for gate in gates if gate.name.lower() == name.lower()]
    found = [gate for gate in found if profile is None or gate.profile in (None, profile)]
    if not found:
        found = [Gate(name, profile, [])]
        gates += found
    return found


def _gates_that_ran(home: Home, end: float) -> list[Gate]:
    by_suite = defaultdict(list)
    for at, line in suite_runs(Selection(Home(home.root)), []):
        name = suite_name(line, holdout=False)
        if at <= end and not line.get("experiment") and not name.endswith(SOME_TASKS):
            by_suite[name].append((at, line))
    gates: dict[tuple[str, str], Gate] = {}
    for name, runs in by_suite.items():
        profile = None
        for at, line in reversed(_without_other_models(runs, home)):
            if "profile" in line:  # a line without the key is of the same profile as the one that follows it
                profile = text(line["profile"]) or DEFAULT_PROFILE
            gate = gates.setdefault((name, profile or DEFAULT_PROFILE), Gate(name, profile, []))
            gate.runs.insert(0, results_of(at, line))
    profiles = profile_dirs(home)  # no run can mend the gate of one that was deleted or renamed
    return [gate for (_, profile), gate in sorted(gates.items()) if profile in profiles]


def _without_other_models(runs: list[tuple[float, JsonObject]], home: Home) -> list[tuple[float, JsonObject]]:
    """Leave out the first release's runs that tried another model.

    Its lines have no `experiment` key. Such a run was an experiment if no profile has its model, while the suite has
    also run on a model that a profile has.
    """
    if len({text(line.get("model")) for _, line in runs if "experiment" not in line}) < 2:
        return runs
    live = _live_models(home)
    if not any(text(line.get("model")) in live for _, line in runs):
        return runs
    return [(at, line) for at, line in runs if "experiment" in line or text(line.get("model")) in (None, *live)]


def _live_models(home: Home) -> set[str]:
    from hermes_tool_policy.common.hermes_config import parse_hermes_config  # it loads the YAML library

    models: set[str] = set()
    for folder in profile_dirs(Home(home.root)).values():
        try:
            model = parse_hermes_config((folder / "config.yaml").read_bytes(), "config.yaml").get("model")
        except (OSError, Error):
            continue
        models.update(texts([model, mapping(model).get("default"), mapping(model).get("model")]))
    return models


def gate_problems(query: ProblemQuery) -> Iterator[Problem]:
    """Yield at most one problem for each scheduled gate: that it has failed, or else that it is overdue."""
    for gate in read_gates(query.snapshot.selection, query.snapshot.end):
        if not gate.is_scheduled:
            continue
        problem = _failure(gate, query.snapshot.selection.home) or _absence(gate, query.snapshot.end)
        if problem:
            yield problem


def unread_results(query: ProblemQuery) -> Iterator[Problem]:
    """Yield a problem if the last lines of suites.jsonl cannot be read, as they may hide a failed gate."""
    path = query.snapshot.selection.home.eval_dir / "suites.jsonl"
    if not path.exists():
        return
    lines = JsonLines(path)
    skipped_before_latest = 0
    for _ in lines:  # it counts what it skips as it goes
        skipped_before_latest = lines.damaged + lines.newer.total()
    if lines.damaged + lines.newer.total() > skipped_before_latest:
        summary = "its latest line cannot be read, and may be of a failed gate"
        detail = "Upgrade hermes-eval" if lines.newer else "Run the suite again"
        yield Problem(STORE, Subject("eval/suites.jsonl"), None, summary, detail, [f"{STORE} {path}"], REPORT_COMMAND)


def _problem(gate: Gate, topic: str, since: float | None, summary: str, detail: str) -> Problem:
    keys = [f"{GATE} {gate.subject.id} {topic} {since or 0:.0f}"]
    return Problem(GATE, gate.subject, since, summary, detail, keys, REPORT_COMMAND, topic=topic)


def _failure(gate: Gate, home: Home) -> Problem | None:
    failures = gate.failures()
    if not failures:
        return None
    latest = failures[-1]
    summary = "failed"
    if all(result.holdout for result in failures):
        summary = "failed on its holdout tasks"
    if _likeness(gate.runs[-1][0]) < _likeness(latest):  # say which run would mend it
        summary += " with --like-profile" if _likeness(latest) is Likeness.COPY else " with the profile's SOUL"
    reasons = list(texts(mapping(read_report(latest.line, home).get("gate")).get("reasons")))
    task_ids = dict.fromkeys(texts([trial.get("task_id") for trial in mappings(latest.line.get("failures"))]))
    if task_ids:
        reasons.append(f"did not pass: {', '.join(task_ids)}")
    detail = clip(f"Run of {when(latest.at)}: {'; '.join(reasons) or 'its report does not say why'}", 400)
    problem = _problem(gate, "failed", failures[0].at, summary, detail)
    if task_ids:
        return replace(problem, command=f"hermes-eval failures --since {when(latest.at, '%Y-%m-%d')}")
    return problem


def _absence(gate: Gate, now: float) -> Problem | None:
    """Return the problem of an overdue gate. Its interval is from config.yaml, else its timer, else its runs."""
    starts = gate.starts
    last = max(starts, default=0)
    history = f"it last ran at {when(last)}" if starts else "it has never run"
    if gate.every_s:
        every_s, why = gate.every_s, f"config.yaml expects it every {span(gate.every_s)}"
    elif gate.timer:
        every_s, why = DAY, "Its timer is meant to run it every day"
        last = max(last, gate.timer.installed_at)
    else:
        rhythm = _broken_rhythm(starts, now)
        if rhythm is None:
            return None
        every_s, why = rhythm, f"It ran about every {span(round(rhythm / 600) * 600)}"
    if not last:
        return _problem(gate, "overdue", None, "overdue", f"{why}; {history}")
    if now - last <= LATE_AFTER * every_s:
        return None
    due = last + every_s
    problem = _problem(gate, "overdue", due, f"overdue by {span(now - due)}", f"{why}; {history}")
    if gate.timer:
        return replace(problem, command=gate.timer.journal)
    return problem


def _broken_rhythm(starts: list[float], now: float) -> float | None:
    """Return the usual seconds between regular runs, unless the silence since is a usual pause or a retirement."""
    usual = _usual_interval(starts)
    if usual is None:
        return None
    silence = now - starts[-1]
    if silence > max(RETIRED_AFTER_S, 5 * usual) or is_planned_pause(starts, usual, silence):
        return None
    return usual


def _usual_interval(starts: list[float]) -> float | None:
    """Return the usual seconds between runs, or None if they are too few or not regular."""
    gaps = [later - earlier for earlier, later in pairwise(starts) if later - earlier >= 0.9 * SHORTEST_RHYTHM_S]
    gaps = gaps[-RECENT:]
    if not gaps:
        return None
    usual = median_high(gaps)
    punctual = sum(abs(gap - usual) <= usual / 10 for gap in gaps)
    if punctual < max(FEWEST_RUNS - 1, len(gaps) / 2):
        return None
    return usual
