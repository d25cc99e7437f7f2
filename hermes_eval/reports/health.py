"""What is wrong now: failed runs, regressions, a job gone missing, a collector that has stalled."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from ..collector.status import STALLED_S, Status, read_status
from ..evidence.hooks import profile_dirs
from ..scoring.masking import signature
from ..store import Selection, Store, StoredRun
from ..store.reading import Skipped
from ..store.run import ENDED_BADLY, TOOL_ERRORS, Job
from ..store.selection import between
from ..store.times import DAY, iso
from .figures import by_job
from .modes import modes_of
from .reasons import rises
from .schedule import RETIRED_AFTER_S, overdue
from .words import plural, span, when

REGRESSIONS, MISSING, COLLECTOR = "regressions", "missing", "collector"
KINDS = (COLLECTOR, MISSING, ENDED_BADLY, REGRESSIONS, TOOL_ERRORS)  # the gravest first
WINDOW_S = DAY
SAMPLES = 3

# The kinds of problem that a run can have, in words.
_FLAGS = {ENDED_BADLY: "ended badly", REGRESSIONS: "regressed", TOOL_ERRORS: "finished with tool errors"}


@dataclass
class Problem:
    """One thing to tell the operator."""

    kind: str  # one of KINDS
    job: Job | None  # None for the collector
    since: float | None  # when it began, in epoch seconds
    summary: str  # what happened
    detail: str  # its cause, or what to do
    keys: list[str]  # what `check --once` stores, to know it again; their form must not change
    samples: list[str] = field(default_factory=list)  # run ids, the latest first
    ongoing: bool = True  # False if the job's latest run does not have it

    def to_json(self) -> dict[str, object]:
        """As `check --json` gives it."""
        profile, agent_type = self.job or (None, None)
        shown = {name: getattr(self, name) for name in ("summary", "detail", "ongoing", "samples")}
        return {"kind": self.kind, "profile": profile, "agent_type": agent_type, "since": iso(self.since), **shown}


@dataclass
class Health:
    """The answer of `check`."""

    schema: int
    ok: bool  # whether there are no problems
    since: str | None  # runs that ended earlier were not looked at
    problems: list[Problem]  # the gravest first
    skipped: Skipped  # the store's lines that were not used


def problems(
    store: Store, selection: Selection, now: float, since: float, *, told: Collection[str] = (), lasting: bool = False
) -> list[Problem]:
    """The problems of runs that ended from `since` on, and of the present, less those whose keys are in `told`.

    With `lasting`, a cron job whose latest run ended badly is a problem even if that was earlier.
    """
    status = None if selection.stores else read_status(selection.home)
    found = list(_collector_problems(store, selection, now, status))
    end = min(now, selection.until or now)
    collected_until = min(end, status.last_pass) if status else end
    history = store.history
    if selection.until:
        history = [run for run in history if (run.at or 0) < selection.until]
    for job, runs in by_job(history).items():
        found += _missing_runs(job, runs, collected_until)
        # A run that started earlier and ended in the window counts too; none lasts more than a day.
        recent = [run for run in between(runs, since - DAY, None) if (run.ended or 0) >= since]
        for kind in _FLAGS:
            flagged = [run for run in recent if _has(kind, run)]
            untold = [run for run in flagged if _key(kind, run) not in told]
            if len(untold) == len(flagged):
                how_many = f"{len(untold)} of {plural(len(recent), 'run')}"
            else:
                how_many = plural(len(untold), "more run")
            if untold:
                found.append(_run_problem(kind, runs, untold, how_many))
        latest = runs[-1]
        is_live_cron_job = latest.cron and (latest.at or 0) > end - RETIRED_AFTER_S
        if lasting and not recent and is_live_cron_job and _has(ENDED_BADLY, latest):
            found.append(_run_problem(ENDED_BADLY, runs, [latest], "its latest run"))
    found = [problem for problem in found if any(key not in told for key in problem.keys)]
    return sorted(found, key=lambda problem: (KINDS.index(problem.kind), not problem.ongoing, -len(problem.keys)))


def _has(kind: str, run: StoredRun) -> bool:
    return run.regressed if kind == REGRESSIONS else run.labels.result == kind


def _key(kind: str, run: StoredRun) -> str:
    return f"{kind} {run.run_id or (run.labels.job, run.at)}"


def _run_problem(kind: str, runs: list[StoredRun], flagged: list[StoredRun], how_many: str) -> Problem:
    """The problem of the flagged ones among a job's runs. It dates from the start of the first one's streak."""
    first = runs.index(flagged[0])
    while first > 0 and runs[first - 1].at and _has(kind, runs[first - 1]):
        first -= 1
    if kind == REGRESSIONS:
        detail = "; ".join(rise.text for rise in rises(flagged[-1])[:2])
    else:
        modes = Counter(mode for run in reversed(flagged[-50:]) for mode in modes_of(run)).most_common()
        commonest, _ = modes[0]
        detail = commonest.title()
        if len(modes) > 1:
            detail += f" (and {plural(len(modes) - 1, 'other cause')})"
    keys = [_key(kind, run) for run in flagged]
    samples = [run.run_id for run in reversed(flagged[-SAMPLES:]) if run.run_id]
    summary = f"{how_many} {_FLAGS[kind]}"
    return Problem(kind, runs[0].labels.job, runs[first].at, summary, detail, keys, samples, _has(kind, runs[-1]))


def _missing_runs(job: Job, runs: list[StoredRun], now: float) -> Iterator[Problem]:
    """A problem for each host on which the job is overdue, unless it has since begun on another."""
    by_host = defaultdict(list)
    for run in runs:
        by_host[run.labels.host].append(run)
    latest_move = max(host_runs[0].at or 0 for host_runs in by_host.values())
    for host in sorted(by_host, key=str):
        last = by_host[host][-1].at or 0
        usual = overdue(by_host[host], now)
        if not usual or latest_move > last:
            continue
        summary = f"missing: no run for {span(now - last)}"
        if len(by_host) > 1:
            summary += f" on {host}"
        precision_s = 10 if usual < 600 else 60
        detail = f"It ran about every {span(round(usual / precision_s) * precision_s)}, last at {when(last)}"
        yield Problem(MISSING, job, last + usual, summary, detail, [f"{MISSING} {job} {host} {last:.0f}"])


def _collector_problems(store: Store, selection: Selection, now: float, status: Status | None) -> Iterator[Problem]:
    def problem(summary: str, detail: str, since: float | None = None) -> Problem:
        return Problem(COLLECTOR, None, since, summary, detail, [f"{COLLECTOR} {since} {signature(detail)}"])

    advice = "Run `hermes-eval doctor` to find out why"
    if status:
        if now - status.last_pass > STALLED_S:
            yield problem(f"stalled: no pass for {span(now - status.last_pass)}", advice, status.last_pass)
        for message in status.problems:
            yield problem("reports a problem", message)
    elif not store.stored and not store.newer:
        yield problem("has stored no runs", "Run `hermes-eval collect` now, and `hermes-eval install` for the timer")
    elif not selection.stores:  # it left no state, so the files' ages must tell
        written = (selection.home.eval_dir / "eval.jsonl").stat().st_mtime
        logs = [folder / "logs" / "agent.log" for folder in profile_dirs(selection.home).values()]
        if any(log.exists() and log.stat().st_mtime - written > STALLED_S for log in logs):
            yield problem(f"stalled: nothing stored for {span(now - written)}, while the log grew", advice, written)
    for schema in store.newer:
        yield problem("writes a newer schema", f"Records of schema {schema} cannot be checked: upgrade hermes-eval")
