"""Gather what is wrong now from all sources of problems, and find those that concern our own view of things."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from hermes_tool_policy.common.errors import BadFile

from ..collector.status import STALLED_S
from ..scoring.signatures import signature
from ..store import StoredRun
from ..store.hooks import profile_dirs
from ..store.reading import Skipped
from ..store.selection import start
from ..words import plural, span, when
from . import gates, levels, scheduler_problems
from .attempts import Attempt
from .job_problems import job_problems
from .judging import read_judge_state
from .mutes import muted_until, read_mutes
from .policy import policy_problems
from .problems import CLOCK, COLLECTOR, JOBS_COMMAND, JUDGE, KINDS, SAMPLES, STORE, Problem, ProblemQuery, Subject

NO_RUNS = "has stored no runs"


@dataclass
class Health:
    """The answer of `check`."""

    schema: int
    ok: bool  # whether there are no problems
    since: str | None  # runs that ended earlier were not looked at
    problems: list[Problem]  # the gravest first
    skipped: Skipped  # the store's lines that were not used
    notes: list[str]  # on the stores of Hermes that were not used


def collector_problems(query: ProblemQuery) -> Iterator[Problem]:
    """Yield a problem if the collector has stalled, reports a problem, has never run, or is newer than we are."""
    snapshot = query.snapshot
    store, selection, now, status = snapshot.store, snapshot.selection, snapshot.now, snapshot.collector
    newer = store.archive.skipped.newer

    def problem(summary: str, detail: str, since: float | None = None) -> Problem:
        topic = signature(detail)
        keys = [f"{COLLECTOR} {since} {topic}"]
        return Problem(COLLECTOR, Subject("collector"), since, summary, detail, keys, "hermes-eval doctor", topic=topic)

    advice = "Run `hermes-eval doctor` to find out why"
    if status:
        if now - status.last_pass > STALLED_S:
            yield problem(f"stalled: no pass for {span(now - status.last_pass)}", advice, status.last_pass)
        for message in status.problems:
            yield problem("reports a problem", message)
    elif not store.archive.labels() and not newer:
        yield problem(NO_RUNS, "Run `hermes-eval collect` now, and `hermes-eval install` for the timer")
    elif not selection.stores:  # it left no state, so the files' ages must tell
        written = (selection.home.eval_dir / "eval.jsonl").stat().st_mtime
        logs = [folder / "logs" / "agent.log" for folder in profile_dirs(selection.home).values()]
        if any(log.exists() and log.stat().st_mtime - written > STALLED_S for log in logs):
            yield problem(f"stalled: nothing stored for {span(now - written)}, while the log grew", advice, written)
    for schema in newer:
        yield problem("writes a newer schema", f"Records of schema {schema} cannot be checked: upgrade hermes-eval")


def unreadable_stores(query: ProblemQuery) -> Iterator[Problem]:
    """Yield a problem for each store that cannot be read, since it may hide any failure."""
    home = query.snapshot.selection.home.root
    for error in query.snapshot.hermes.unreadable:
        path = error.path.relative_to(home) if error.path.is_relative_to(home) else error.path
        detail = "What only this store knows is not checked"
        summary = f"cannot be read: {error.why}"
        yield Problem(STORE, Subject(str(path)), None, summary, detail, [f"{STORE} {path}"], JOBS_COMMAND)


def wrong_times(query: ProblemQuery) -> Iterator[Problem]:
    """Yield a problem for each profile with runs that were read in a wrong time zone, or are dated in the future."""
    snapshot = query.snapshot
    moved: dict[str, list[Attempt]] = defaultdict(list)
    future: dict[str, list[StoredRun]] = defaultdict(list)
    for attempt in sorted(snapshot.corrected, key=start):
        if attempt.zone_error_s and start(attempt) >= query.since:
            moved[attempt.labels.job[0]].append(attempt)
    for job in snapshot.jobs:
        if job.future_attempts:
            future[job.profile] += job.future_attempts
    for profile in sorted({*moved, *future}):
        runs = [*moved[profile], *future[profile]]
        if moved[profile]:
            error_s = moved[profile][-1].zone_error_s
            direction = "late" if error_s > 0 else "early"
            summary = f"read in the wrong time zone: runs are dated {span(abs(error_s))} too {direction}"
            detail = "Give `hermes-eval collect` and `hermes-eval install` the zone of the log with --tz"
        else:
            summary = f"{plural(len(runs), 'run')} dated in the future, up to {when(max(map(start, runs)))}"
            detail = "Check the host's clock, and the time zone that the collector reads the log in (--tz)"
        samples = [run.run_id for run in reversed(runs) if run.run_id][:SAMPLES]
        command = f"hermes-eval show {samples[0]}" if samples else JOBS_COMMAND
        yield Problem(CLOCK, Subject("log", profile), None, summary, detail, [f"{CLOCK} {profile}"], command, samples)


def judge_trouble(query: ProblemQuery) -> Iterator[Problem]:
    """Yield a problem if the judge gave no grade when it was last asked."""
    snapshot = query.snapshot
    if snapshot.config.judge and snapshot.selection.has_own_store():
        state = read_judge_state(snapshot.selection.home, snapshot.config.judge, snapshot.now)
        if state.trouble:
            summary, since = "gives no grades, so answers are not judged", state.trouble_since
            yield Problem(
                JUDGE, Subject("judge"), since, summary, state.trouble, [f"{JUDGE} {since:.0f}"], JOBS_COMMAND
            )


SOURCES: list[Callable[[ProblemQuery], Iterable[Problem]]] = [
    collector_problems,
    policy_problems,
    scheduler_problems.stopped_schedulers,
    scheduler_problems.forgotten_pause,
    scheduler_problems.vanished_jobs,
    job_problems,
    gates.gate_problems,
    levels.level_problems,
    unreadable_stores,
    gates.unread_results,
    wrong_times,
    judge_trouble,
]


def find_problems(query: ProblemQuery) -> list[Problem]:
    """Return the problems of all sources, the gravest first, less those whose keys have all been told."""
    config = query.snapshot.selection.home.eval_dir / "config.yaml"
    has_bad_config = any(error.path == config for error in query.snapshot.hermes.unreadable)
    found: list[Problem] = []
    for source in SOURCES:
        try:
            found += source(query)
        except BadFile:
            if not has_bad_config:  # which is a problem of its own, and must not hide the others
                raise
    untold = list(filter(query.wants, found))
    mutes = read_mutes(query.snapshot.selection.home, query.snapshot.now)
    for problem in untold:
        problem.muted_until = muted_until(problem.subject, mutes)
    return sorted(
        untold, key=lambda problem: (list(KINDS).index(problem.kind), not problem.ongoing, -len(problem.keys))
    )
