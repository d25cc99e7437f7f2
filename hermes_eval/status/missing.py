"""Problems of work that does not happen: an overdue job, a stopped scheduler, a card that nobody works on."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from hermes_tool_policy.common.homes import Home

from ..collector.status import read_status
from ..hermes.cron import SCHEDULED
from ..hermes.kanban import Card
from ..reports.figures import by_job
from ..store import StoredRun
from ..store.run import ENDED_BADLY
from ..store.selection import between, start
from ..store.times import DAY, HOUR
from ..words import span, when
from .problems import JOBS_COMMAND, MISSING, Problem, Situation, Subject
from .rhythm import RECENT, overdue
from .snapshot import CLOCK_SLACK_S, Survey, Work

LATE_S = 15 * 60  # the scheduler and the dispatcher tick once a minute
STOPPED_S = 10 * 60
HUNG_S = 12 * HOUR  # while a firing runs, Hermes skips the job's later ones
HUNG_CARD_S = DAY
UNCLAIMED_S = DAY
MOST_BLOCKS = 10  # fewer may be a worker that hands out work and waits for it


class Stall(NamedTuple):
    """How a card gets nowhere, as the fields of a problem."""

    since: float
    summary: str
    detail: str


def overdue_jobs(situation: Situation) -> Iterator[Problem]:
    """By Hermes' own schedule."""
    if situation.end == situation.now:
        yield from filter(None, (job_absence(work, situation.now) for work in situation.survey.jobs))


def job_absence(work: Work, now: float) -> Problem | None:
    """The problem of a scheduled job that is overdue, hangs, or will never be due."""
    job = work.job
    if job is None or job.state != SCHEDULED:
        return None
    last = work.runs[-1].at if work.runs else None
    history = f"it last ran at {when(last)}" if last else "it has never run"
    if work.running_since and work.running_since < now + CLOCK_SLACK_S:
        since = work.running_since
        if now - since < HUNG_S:
            return None
        summary, detail = f"no result after {span(now - since)}", f"Its run of {when(since)} has not ended"
    elif job.next_due is None:
        since, summary, detail = last or 0, "no next run", f"Hermes has no time for its next run; {history}"
    elif now - job.next_due > LATE_S:
        since = job.next_due
        summary, detail = f"overdue by {span(now - since)}", f"It was due at {when(since)}; {history}"
    else:
        return None
    keys = [f"{MISSING} {work.profile} {job.id} {since:.0f}"]
    return Problem(MISSING, Subject.of(work), since or None, f"missing: {summary}", detail, keys, JOBS_COMMAND)


def stopped_schedulers(situation: Situation) -> Iterator[Problem]:
    """Of the profiles that have a scheduled job. Without a heartbeat file, only the jobs can tell."""
    now = situation.now
    in_use = {work.profile for work in situation.survey.jobs if work.job and work.job.state == SCHEDULED}
    for scheduler in situation.survey.hermes.schedulers:
        if scheduler.profile not in in_use or scheduler.heartbeat is None or situation.end < now:
            continue
        if now - scheduler.heartbeat > STOPPED_S:
            since = scheduler.heartbeat
            summary, detail = f"stopped: no heartbeat for {span(now - since)}", "No job fires until the gateway runs"
        elif scheduler.last_good_tick and now - scheduler.last_good_tick > STOPPED_S:
            since = scheduler.last_good_tick
            summary, detail = f"every tick has failed for {span(now - since)}", "See `Cron tick error` in agent.log"
        else:
            continue
        keys = [f"{MISSING} scheduler {scheduler.profile} {since:.0f}"]
        yield Problem(MISSING, Subject("scheduler", scheduler.profile), since, summary, detail, keys, JOBS_COMMAND)


def stuck_cards(situation: Situation) -> Iterator[Problem]:
    """Cards that show that no dispatcher looks after them."""
    if situation.end == situation.now:
        yield from card_absences(situation.survey, situation.selection.since).values()


def card_absences(survey: Survey, since: float | None = None) -> dict[Work, Problem]:
    """The cards that get nowhere, less those whose latest attempt failed after `since`: that is their problem."""
    now = survey.now
    cards = (card for card in survey.hermes.cards if card.attempts)
    busy = {card.assignee for card in cards if now - (card.attempts[-1].ended or now) < UNCLAIMED_S}
    found = {}
    for work in survey.cards:
        card = work.card
        if card is None or card.status not in ("todo", "ready", "running"):
            continue
        if work.runs and work.runs[-1].labels.result == ENDED_BADLY and (work.runs[-1].ended or 0) >= (since or 0):
            continue
        stall = _going_round(card) or _unclaimed(card, busy, now) or _overrun(card, now)
        if stall:
            keys = [f"{MISSING} {card.id} {stall.since:.0f}"]
            found[work] = Problem(MISSING, Subject.of(work), *stall, keys, JOBS_COMMAND)
    return found


def _going_round(card: Card) -> Stall | None:
    """A worker that waits for a card that does not exist is started again at once, for ever."""
    ended = [attempt for attempt in card.attempts if attempt.ended]
    blocks = list(takewhile(lambda attempt: attempt.outcome == "blocked", reversed(ended)))
    if len(blocks) < MOST_BLOCKS:
        return None
    summary = f"blocked by its worker {len(blocks)} times in a row, and started again each time"
    return Stall(blocks[-1].started, summary, "Link it to the card that it waits for, or block it by hand")


def _unclaimed(card: Card, busy: set[str | None], now: float) -> Stall | None:
    if card.status != "ready" or card.assignee is None or card.assignee in busy:
        return None
    since = max([card.changed, *(attempt.ended or 0 for attempt in card.attempts)])
    if now - since <= UNCLAIMED_S:
        return None
    summary = f"ready for {span(now - since)}, and no worker has taken it"
    return Stall(since, summary, f"Check that the gateway runs, and that {card.assignee} is a profile")


def _overrun(card: Card, now: float) -> Stall | None:
    if card.status != "running":
        return None
    started = card.attempts[-1].started if card.attempts else now
    time_up = card.claim_expires or now
    if card.max_runtime_s:
        time_up = min(time_up, started + card.max_runtime_s)
    if now - time_up > HOUR:
        summary = f"still marked as running, {span(now - time_up)} after its time ran out"
        return Stall(time_up, summary, "No dispatcher has taken it back: check that the gateway runs")
    if not card.max_runtime_s and now - started > HUNG_CARD_S:
        return Stall(started, f"no result after {span(now - started)}", "It has no time limit, and its worker may hang")
    return None


def jobs_out_of_rhythm(situation: Situation) -> Iterator[Problem]:
    """By the rhythm of past runs, for cron jobs whose schedule is not known."""
    collected_until = _collected_until(situation)
    for work in situation.survey.jobs:
        has_schedule = work.job is not None and (situation.end == situation.now or work.job.state != SCHEDULED)
        if not has_schedule and not work.removed and not work.running_since:
            absences = list(_absences(Subject.of(work), work.runs, collected_until))
            if absences and (situation.selection.stores or not _is_running(work, situation.selection.home)):
                yield from absences


def types_out_of_rhythm(situation: Situation) -> Iterator[Problem]:
    """By the rhythm of past runs, for agent types of config.yaml."""
    survey = situation.survey
    collected_until = _collected_until(situation)
    named = [work for work in survey.cards + survey.others if work.agent_type != "kanban"]
    for (profile, agent_type), runs in by_job(run for work in named for run in work.runs).items():
        yield from _absences(Subject(agent_type, profile, agent_type), sorted(runs, key=start), collected_until)


def _collected_until(situation: Situation) -> float:
    status = None if situation.selection.stores else read_status(situation.selection.home)
    return min(situation.end, status.last_pass) if status else situation.end


def _is_running(work: Work, home: Home) -> bool:
    """Whether the collector saw a run of this job under way. One that fell silent is stored, and does not count."""
    from ..collector.state import read_state  # these load the whole scorer
    from ..scoring import saved_state

    state = read_state(home.eval_dir / "state.json")
    profile = state.profiles.get(work.profile) if state else None
    if profile is None or profile.tracker is None or work.job_id is None:
        return False
    try:
        open_runs, *_ = saved_state.load(profile.tracker)
    except ValueError:
        return False
    stored = {run.session_id for run in work.runs}
    return any(run.job_id == work.job_id and run.session not in stored for run in open_runs.by_number.values())


def _absences(subject: Subject, runs: list[StoredRun], now: float) -> Iterator[Problem]:
    """A problem for each host on which the job is overdue, unless it went on under another host name."""
    by_host = defaultdict(list)
    for run in runs:
        by_host[run.labels.host].append(run)
    if None in by_host:  # attempts that left no run are those of the latest run's host
        latest = next((run.labels.host for run in reversed(runs) if run.labels.host), None)
        by_host[latest] = [run for run in runs if run.labels.host in (latest, None)]
        if latest:
            del by_host[None]
    for host in sorted(by_host, key=str):
        usual = overdue(by_host[host], now)
        if not usual or _has_moved(by_host[host], runs, usual):
            continue
        last = start(by_host[host][-1])
        summary = f"missing: no run for {span(now - last)}"
        if len(by_host) > 1:
            summary += f" on {host}"
        precision_s = 10 if usual < 600 else 60
        every = span(round(usual / precision_s) * precision_s)
        detail = f"It ran about every {every}, last at {when(last)} (a rhythm learnt from its runs, not a schedule)"
        keys = [f"{MISSING} {(subject.profile, subject.agent_type)} {host} {last:.0f}"]
        yield Problem(MISSING, subject, last + usual, summary, detail, keys, JOBS_COMMAND, topic=host or "")


def _has_moved(own: list[StoredRun], runs: list[StoredRun], usual: float) -> bool:
    """Whether the job went on elsewhere. A host that ran it at the same times has a job of its own."""
    host = own[-1].labels.host
    later = {run.labels.host for run in between(runs, start(own[-1]), None)}
    beside = {host}
    for run in own[-RECENT:]:
        beside.update(other.labels.host for other in between(runs, start(run) - usual / 2, start(run) + usual / 2))
    return bool(later - beside)
