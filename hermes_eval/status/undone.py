"""Problems of attempts: runs and firings that failed or regressed, and cards that were given up or blocked."""

from collections import Counter
from collections.abc import Iterator

from ..hermes.cron import PAUSED, SCHEDULED
from ..hermes.kanban import FINISHED_STATUSES, Card
from ..reports.changes import leads
from ..scoring.signatures import signature
from ..store import StoredRun
from ..store.run import ENDED_BADLY, TOOL_ERRORS
from ..store.selection import between, start
from ..store.times import DAY
from ..words import plural
from .attempts import TERMINAL_DENIED, BookedRun
from .modes import modes_of
from .problems import BLOCKED, JOBS_COMMAND, REGRESSIONS, Problem, Situation, Subject
from .reasons import rises
from .rhythm import RETIRED_AFTER_S
from .snapshot import CLOCK_SLACK_S, Work

SAMPLES = 3

# The kinds of problem that a run can have, in words.
_FLAGS = {ENDED_BADLY: "ended badly", REGRESSIONS: "regressed", TOOL_ERRORS: "finished with tool errors"}
_EMPTY_SUCCESSES = (TERMINAL_DENIED, "expectation")  # causes that hold even if the worker then closed its card


def is_finished(work: Work) -> bool:
    """Whether a card is done or handed on: by its board, or else by its last worker's log."""
    if work.card:
        return work.card.status in FINISHED_STATUSES
    return bool(work.runs) and work.runs[-1].card_state in ("completed", "review")


def is_given_up(card: Card) -> bool:
    """Whether the dispatcher blocked the card after too many failures."""
    if card.status != "blocked":
        return False
    return card.attempts[-1].failed if card.attempts else card.last_error is not None


def blocked_since(work: Work) -> float | None:
    """When a worker blocked the card, if it still waits for a person."""
    if work.card is None:
        if work.runs and not work.removed and work.runs[-1].card_state == "blocked":
            return work.runs[-1].ended
        return None
    if work.card.status not in ("blocked", "triage") or not work.card.attempts:
        return None
    attempt = work.card.attempts[-1]
    by_a_person = attempt.ended == attempt.started  # Hermes books that as an attempt of no length
    return attempt.ended if attempt.outcome == "blocked" and not by_a_person else None


def runs_that_count(work: Work) -> list[StoredRun]:
    """Its runs, less the failures that a later attempt or the operator has dealt with."""
    runs = work.runs + work.future_runs if work.future_runs else work.runs
    if work.job and work.job.state == PAUSED and not work.job.paused_by_hermes:
        return [run for run in runs if run.labels.result != ENDED_BADLY]
    if not work.card_id or not runs:
        return runs
    last = runs[-1] if work.card else (work.runs or runs)[-1]
    if work.card and work.card.attempts and (last.ended or 0) < work.card.attempts[-1].started:
        return [] if is_finished(work) or blocked_since(work) else runs  # its last attempt left no run
    if is_finished(work):
        is_moot = last.labels.result == ENDED_BADLY and modes_of(last)[0].cause not in _EMPTY_SUCCESSES
        return [] if is_moot or (work.card and work.card.status == "archived") else [last]
    return [last] if blocked_since(work) else runs


def run_problems(situation: Situation) -> Iterator[Problem]:
    """For each job, card and agent type, one problem for each way in which its recent runs went wrong."""
    survey = situation.survey
    for work in (*survey.jobs, *survey.cards, *survey.others):
        if not work.future_runs and not _is_recent(work, situation) and not _must_be_mended(work, situation):
            continue
        runs = runs_that_count(work)
        # A run that started earlier and ended in the window counts too; none lasts more than a day.
        recent = [run for run in between(runs, situation.since - DAY, None) if (run.ended or 0) >= situation.since]
        for kind in _FLAGS:
            flagged = [run for run in recent if _has(kind, run)]
            how_many = f"{len(flagged)} of {plural(len(recent), 'run')}"
            if kind == ENDED_BADLY and not flagged and _must_be_mended(work, situation):
                latest = between(runs, None, situation.now + CLOCK_SLACK_S)[-1:]
                flagged = [run for run in latest if _has(kind, run)]
                how_many = "its latest run"
            untold = [run for run in flagged if not any(key in situation.told for key in _keys(kind, run))]
            if len(untold) < len(flagged):
                how_many = plural(len(untold), "more run")
            if kind == ENDED_BADLY and work.card and is_given_up(work.card):
                yield from _given_up(work, work.card, flagged, situation)
            elif untold:
                yield _run_problem(kind, work, runs, untold, f"{how_many} {_FLAGS[kind]}")


def add_leads(problems: list[Problem], situation: Situation) -> None:
    """Give each regression the nearest change before its latest run."""
    regressions = {
        problem.samples[0]: problem for problem in problems if problem.kind == REGRESSIONS and problem.samples
    }
    if regressions:
        store = situation.survey.store
        runs = [run for run in store.history if run.run_id in regressions]
        for run, lead in leads(runs, store, situation.selection.home).items():
            regressions[str(run.run_id)].lead = lead


def _is_recent(work: Work, situation: Situation) -> bool:
    if work.card and is_given_up(work.card):
        return True
    return bool(work.runs) and start(work.runs[-1]) >= situation.since - DAY


def _must_be_mended(work: Work, situation: Situation) -> bool:
    """Whether a failure of its latest run stays a problem until a later run goes well."""
    if situation.selection.since is not None and not situation.lasting:
        return False
    if work.card:
        return work.card.status in ("ready", "running") or is_given_up(work.card)
    if work.job:
        return work.job.state == SCHEDULED or work.job.paused_by_hermes
    if not situation.lasting or work.removed or not work.runs:
        return False
    return work.runs[-1].cron and start(work.runs[-1]) > situation.end - RETIRED_AFTER_S


def _has(kind: str, run: StoredRun) -> bool:
    return run.regressed if kind == REGRESSIONS else run.labels.result == kind


def _keys(kind: str, run: StoredRun) -> list[str]:
    """An attempt is known by its run and by its booking, as either may be seen first."""
    booking = run.booking if isinstance(run, BookedRun) else None
    names = [name for name in (run.run_id, booking) if name] or [str((run.labels.job, run.at))]
    return [f"{kind} {name}" for name in names]


def _run_problem(kind: str, work: Work, runs: list[StoredRun], flagged: list[StoredRun], summary: str) -> Problem:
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
    keys = [key for run in flagged for key in _keys(kind, run)]
    samples = [run.run_id for run in reversed(flagged) if run.run_id][:SAMPLES]
    command = f"hermes-eval show {samples[0]}" if flagged[-1].run_id else JOBS_COMMAND
    ongoing = _has(kind, (work.runs or runs)[-1])
    return Problem(kind, Subject.of(work), runs[first].at, summary, detail, keys, command, samples, ongoing)


def _given_up(work: Work, card: Card, flagged: list[StoredRun], situation: Situation) -> Iterator[Problem]:
    """That Hermes stops trying is news, even if each failure was told."""
    failures = sum(attempt.failed for attempt in card.attempts)
    key = f"{ENDED_BADLY} given up {card.id} {failures}"
    if flagged:
        runs = work.runs + work.future_runs
        summary = f"given up after {plural(failures, 'failed attempt')}" if failures else "given up"
        problem = _run_problem(ENDED_BADLY, work, runs, flagged, summary)
        problem.keys.append(key)
        yield problem
    elif not card.attempts and situation.end == situation.now:
        detail = signature(card.last_error or "")
        yield Problem(ENDED_BADLY, Subject.of(work), card.changed, "given up", detail, [key], JOBS_COMMAND)


def block_reason(work: Work) -> str:
    """Why a card is blocked, masked, as far as its board tells."""
    if work.card and work.card.attempts[-1].block_reason:
        return signature(work.card.attempts[-1].block_reason)
    return "Its worker blocked it"


def blocked_cards(situation: Situation) -> Iterator[Problem]:
    """Cards that a worker could not finish and left to a person."""
    for work in situation.survey.cards:
        since = blocked_since(work)
        if since is None or (situation.selection.until and since >= situation.selection.until):
            continue
        is_known_to_last = work.card is not None and situation.selection.since is None
        if since < situation.since and not is_known_to_last:
            continue
        if any(run.labels.result == ENDED_BADLY for run in runs_that_count(work)):
            continue  # such as a worker that the policy stopped: that is its one problem
        samples = [run.run_id for run in work.runs[-1:] if run.run_id]
        keys = [f"{BLOCKED} {work.card_id} {since:.0f}"]
        summary = "blocked, and waits for a person"
        yield Problem(BLOCKED, Subject.of(work), since, summary, block_reason(work), keys, JOBS_COMMAND, samples)
