"""What is wrong now: failed runs, regressions, a job gone missing, a collector that has stalled."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from ..collector.status import STALLED_S, Status, read_status
from ..evidence.hooks import profile_dirs
from ..scoring.masking import signature
from ..store import Selection, Store, StoredRun
from ..store.run import ENDED_BADLY, TOOL_ERRORS, Job
from ..store.selection import start
from ..store.times import DAY, iso
from .figures import by_job, kinds
from .modes import modes_of
from .reasons import regression_text, regressions
from .schedule import RETIRED_AFTER_S, overdue
from .words import plural, span, when

REGRESSIONS, MISSING, COLLECTOR = "regressions", "missing", "collector"
KINDS = (COLLECTOR, MISSING, ENDED_BADLY, REGRESSIONS, TOOL_ERRORS)  # the gravest first
WINDOW_S = DAY
SAMPLES = 3

_AFFLICTIONS: dict[str, tuple[str, Callable[[StoredRun], bool]]] = {
    ENDED_BADLY: ("ended badly", lambda run: run.labels.result == ENDED_BADLY),
    REGRESSIONS: ("regressed", lambda run: run.regressed),
    TOOL_ERRORS: ("finished with tool errors", lambda run: run.labels.result == TOOL_ERRORS),
}


@dataclass
class Problem:
    """One thing to tell. Its `keys` stay the same for as long as it is the same thing."""

    kind: str
    job: Job | None
    since: float | None
    summary: str
    detail: str
    keys: list[str]
    samples: list[str] = field(default_factory=list)
    ongoing: bool = True  # False if the job's latest run no longer has it

    def as_json(self) -> dict[str, Any]:
        """As JSON output gives it."""
        profile, agent_type = self.job or (None, None)
        plain = {name: getattr(self, name) for name in ("summary", "detail", "ongoing", "samples")}
        return {"kind": self.kind, "profile": profile, "agent_type": agent_type, "since": iso(self.since), **plain}


def problems(
    store: Store, selection: Selection, now: float, since: float, *, told: Collection[str] = (), lasting: bool = False
) -> list[Problem]:
    """The problems of runs that ended from `since` on, and of the present, less those whose keys are in `told`.

    With `lasting`, a cron job whose latest run ended badly is a problem even if that was earlier.
    """
    status = None if selection.stores else read_status(selection.home)
    found = list(_collector(store, selection, now, status))
    end = min(now, selection.until or now)
    seen_until = min(end, status.last_pass) if status else end
    for job, runs in by_job(store.history).items():
        runs = [run for run in runs if (run.at or 0) < selection.until] if selection.until else runs
        if runs:
            found += _missing(job, runs, store.hosts, seen_until)
            found += _afflicted(job, runs, since, told, lasting and (runs[-1].at or 0) > end - RETIRED_AFTER_S)
    untold = [problem for problem in found if not all(key in told for key in problem.keys)]
    return sorted(untold, key=lambda problem: (KINDS.index(problem.kind), not problem.ongoing, -len(problem.keys)))


def _afflicted(
    job: Job, runs: list[StoredRun], since: float, told: Collection[str], lasting: bool
) -> Iterator[Problem]:
    # A run that started earlier and ended in the window counts too; none lasts more than a day.
    first, inside = (bisect_left(runs, max(at, 1), key=start) for at in (since - DAY, since))
    recent = [index for index in range(first, len(runs)) if index >= inside or (runs[index].ended or 0) >= since]
    for kind, (words, has_it) in _AFFLICTIONS.items():
        looked_at = recent or [len(runs) - 1] * (lasting and kind == ENDED_BADLY and runs[-1].cron)
        hits = [index for index in looked_at if has_it(runs[index]) and _key(kind, runs[index]) not in told]
        if not hits:
            continue
        began, hit = hits[0], [runs[index] for index in hits]
        while began and runs[began - 1].at and has_it(runs[began - 1]):
            began -= 1
        share = f"{len(hit)} of {plural(len(recent), 'run')}" if recent else "its latest run"
        yield Problem(
            kind,
            job,
            runs[began].at,
            f"{plural(len(hit), 'more run') if told and _some_told(kind, runs, recent, told) else share} {words}",
            "; ".join(map(regression_text, regressions(hit[-1])[:2])) if kind == REGRESSIONS else _causes(hit),
            keys=[_key(kind, run) for run in hit],
            samples=[run.run_id for run in hit[: -SAMPLES - 1 : -1] if run.run_id],
            ongoing=has_it(runs[-1]),
        )


def _key(kind: str, run: StoredRun) -> str:
    return f"{kind} {run.run_id or (run.labels.job, run.at)}"


def _some_told(kind: str, runs: list[StoredRun], recent: list[int], told: Collection[str]) -> bool:
    return any(_key(kind, runs[index]) in told for index in recent)


def _causes(runs: list[StoredRun]) -> str:
    modes = Counter(mode for run in reversed(runs[-50:]) for mode in modes_of(run))
    others = f" (and {plural(len(modes) - 1, 'other cause')})" if len(modes) > 1 else ""
    return modes.most_common(1)[0][0].title + others


def _missing(job: Job, runs: list[StoredRun], all_hosts: set[str | None], now: float) -> Iterator[Problem]:
    names = {kind.host for kind in kinds(runs)} if len(all_hosts) > 1 else all_hosts
    hosts = {
        name: [run for run in runs if run.labels.host == name] if len(names) > 1 else runs
        for name in sorted(names, key=str)
    }
    for host, its_runs in hosts.items():
        last = its_runs[-1].at or 0
        moved = any((others[0].at or 0) > last for others in hosts.values())
        if not moved and (usual := overdue(its_runs, now)):
            summary = f"missing: no run for {span(now - last)}" + (f" on {host}" if len(hosts) > 1 else "")
            detail = f"It ran about every {span(round(usual, -1) if usual < 600 else round(usual / 60) * 60)}"
            key = f"{MISSING} {job} {host} {last:.0f}"
            yield Problem(MISSING, job, last + usual, summary, f"{detail}, last at {when(last)}", [key])


def _collector(store: Store, selection: Selection, now: float, status: Status | None) -> Iterator[Problem]:
    def problem(summary: str, detail: str, since: float | None = None) -> Problem:
        return Problem(COLLECTOR, None, since, summary, detail, [f"{COLLECTOR} {since} {signature(detail)}"])

    advice = "Run `hermes-eval doctor` to find out why"
    if status:
        if now - status.last_pass > STALLED_S:
            yield problem(f"stalled: no pass for {span(now - status.last_pass)}", advice, status.last_pass)
        yield from (problem("reports a problem", words) for words in status.problems)
    elif not store.stored and not store.newer:
        yield problem("has stored no runs", "Run `hermes-eval collect` now, and `hermes-eval install` for the timer")
    elif not selection.stores:  # it left no state, so the files' ages must tell
        written = (selection.home.eval_dir / "eval.jsonl").stat().st_mtime
        logs = [folder / "logs" / "agent.log" for folder in profile_dirs(selection.home).values()]
        if any(log.exists() and log.stat().st_mtime - written > STALLED_S for log in logs):
            yield problem(f"stalled: nothing stored for {span(now - written)}, while the log grew", advice, written)
    for schema in store.newer:
        yield problem("writes a newer schema", f"Records of schema {schema} cannot be checked: upgrade hermes-eval")
