"""Sort the selected runs by the cron job or card that they were for, and add what Hermes' stores know of each."""

import functools
import socket
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from hermes_tool_policy.common.errors import BadFile

from ..hermes.cron import RUNNING, CronJob, Firing
from ..hermes.database import UnreadableStore
from ..hermes.kanban import Card
from ..hermes.stores import HermesStores, read_stores
from ..store import Selection, Store, StoredRun
from ..store.run import Job, Labels
from ..store.selection import between, matches, start
from .attempts import BookedRun, denied_runs, join_attempts, join_firings, with_last_firing

CLOCK_SLACK_S = 300  # a run that starts later than this from now is dated in the future

JobKey = tuple[str, str]  # a cron job's profile and id or, if its runs have no id, their agent type


@dataclass(slots=True, eq=False)
class Work:
    """A cron job, a card, or the other runs of one agent type."""

    profile: str
    agent_type: str  # by its latest name
    job_id: str | None = None
    card_id: str | None = None
    runs: list[StoredRun] = field(default_factory=list)  # oldest first, with the attempts that left no run
    future_runs: list[StoredRun] = field(default_factory=list)  # they must not pass for the latest
    job: CronJob | None = None
    card: Card | None = None
    running_since: float | None = None  # of a job's firing that is under way
    removed: bool = False  # its store was read, and does not have it
    has_namesake: bool = False  # another job of its profile has the same agent type

    @property
    def name(self) -> str:
        """Its agent type, with a job's id if that is needed to tell it from another."""
        return f"{self.agent_type} [{self.job_id}]" if self.has_namesake and self.job_id else self.agent_type


class Group(NamedTuple):
    """What a row of figures is about."""

    profile: str
    agent_type: str
    name: str  # the agent type, with the job's id if another job has the same
    job_id: str | None


@dataclass
class Survey:
    """All that is known of the selected work."""

    now: float
    store: Store  # with the results and times that other evidence corrects
    hermes: HermesStores
    jobs: list[Work] = field(default_factory=list)
    cards: list[Work] = field(default_factory=list)
    others: list[Work] = field(default_factory=list)
    booked: list[BookedRun] = field(default_factory=list)  # the corrected runs, and the attempts that left none

    @property
    def unlogged(self) -> list[BookedRun]:
        """The attempts that left no run."""
        return [run for run in self.booked if run.original is None]

    def group(self, runs: Iterable[StoredRun]) -> dict[Group, list[StoredRun]]:
        """The runs by agent type, in the order given. Those named after a cron job go by its id and latest name."""
        jobs = {(work.profile, work.job_id): work for work in self.jobs if work.agent_type.startswith("cron:")}
        groups: dict[Group, list[StoredRun]] = defaultdict(list)
        lists: dict[Labels, list[StoredRun]] = {}
        for run in runs:
            its_list = lists.get(run.labels)
            if its_list is None:
                profile, agent_type = run.labels.job
                work = jobs.get((profile, run.labels.job_id))
                group = Group(profile, agent_type, agent_type, None)
                if work and work.job_id and agent_type.startswith("cron:"):
                    group = Group(profile, work.agent_type, work.name, work.job_id)
                its_list = lists[run.labels] = groups[group]
            its_list.append(run)
        return dict(sorted(groups.items(), key=lambda item: item[0][:3]))

    def unreadable_notes(self) -> list[str]:
        """A sentence for each store that could not be read."""
        return [f"Cannot read {error.path}: {error.why}." for error in self.hermes.unreadable]

    def notes(self) -> list[str]:
        """Sentences on all that the answer had to do without."""
        notes = self.unreadable_notes()
        if self.hermes.why_not_read:
            notes.append(f"Hermes' stores were not read, as {self.hermes.why_not_read}.")
        if any(work.job is None and not work.removed for work in self.jobs):
            notes.append("Without Hermes' jobs.json, a job's schedule is learnt from the rhythm of its runs.")
        if any(work.card is None and not work.removed for work in self.cards):
            notes.append("Without its board, a card is judged by its workers' log alone.")
        return notes


def stores_for(selection: Selection) -> HermesStores:
    """Hermes' stores, unless the runs asked for are those of other homes."""
    if not selection.has_own_store():
        return HermesStores(why_not_read="--store does not name this home's runs")
    try:
        return read_stores(selection.home)
    except BadFile as error:  # it may say hermes_stores: false
        config = selection.home.eval_dir / "config.yaml"
        why = str(error).removeprefix(f"{config.parent}/")
        return HermesStores(unreadable=[UnreadableStore(config, why)])


def take_survey(store: Store, selection: Selection, now: float) -> Survey:
    """Read Hermes' stores and the decision logs, and join them to the runs. `store` is left as it is."""
    hermes = stores_for(selection)
    denied: dict[StoredRun | None, StoredRun] = {}
    try:
        denied = {run.original: run for run in denied_runs(selection.home, store.history)}
    except OSError as error:
        hermes.unreadable.append(UnreadableStore(Path(error.filename or "decisions.jsonl"), str(error.strerror)))
    cron_runs, card_runs, other_runs = _sort_runs([denied.get(run, run) for run in store.history], hermes.jobs)
    survey = Survey(now, store, hermes)
    survey.jobs = _jobs(cron_runs, hermes, selection)
    survey.cards = _cards(card_runs, hermes)
    survey.others = [Work(*job, runs=runs) for job, runs in sorted(other_runs.items())]
    _keep_selected(survey, selection)
    for work in (*survey.jobs, *survey.cards, *survey.others):
        survey.booked += [run for run in work.runs if isinstance(run, BookedRun)]
        if selection.until:
            work.runs = [run for run in work.runs if start(run) < selection.until]
        if work.runs and start(work.runs[-1]) > now + CLOCK_SLACK_S:
            past = bisect_right(work.runs, now + CLOCK_SLACK_S, key=start)
            work.runs, work.future_runs = work.runs[:past], work.runs[past:]
    corrected = {run.original: run for run in survey.booked if run.original}
    if corrected:
        history = sorted([corrected.get(run, run) for run in store.history], key=start)
        runs = between(history, selection.since, selection.until)
        unfiltered = [corrected.get(run, run) for run in store.unfiltered]
        survey.store = replace(store, history=history, runs=runs, unfiltered=unfiltered)
    return survey


def _sort_runs(
    runs: list[StoredRun], jobs: list[CronJob]
) -> tuple[dict[JobKey, list[StoredRun]], dict[str, list[StoredRun]], dict[Job, list[StoredRun]]]:
    """The runs of each cron job, of each card, and the rest by agent type."""
    cron_runs, card_runs, other_runs = defaultdict(list), defaultdict(list), defaultdict(list)
    keys: dict[Labels, JobKey | None] = {}
    for run in runs:
        labels = run.labels
        if labels not in keys:
            keys[labels] = _job_key(labels, jobs) if run.cron else None
        key = keys[labels]
        if key:
            cron_runs[key].append(run)
        elif run.card_id and not labels.review:
            card_runs[run.card_id].append(run)
        else:
            other_runs[labels.job].append(run)
    return cron_runs, card_runs, other_runs


def _job_key(labels: Labels, jobs: list[CronJob]) -> JobKey:
    """The job of such runs. A shared gateway may log them under another profile, and a record may lack the id."""
    profile, agent_type = labels.job
    if labels.job_id:
        fitting = [job for job in jobs if job.id == labels.job_id]
    else:
        fitting = [job for job in jobs if job.profile == profile and job.agent_type == agent_type]
    if len(fitting) == 1:
        return fitting[0].profile, fitting[0].id
    return profile, labels.job_id or agent_type


def _jobs(runs_by_job: dict[JobKey, list[StoredRun]], hermes: HermesStores, selection: Selection) -> list[Work]:
    jobs = {(job.profile, job.id): job for job in hermes.jobs}
    firings: dict[JobKey, list[Firing]] = defaultdict(list)
    removed_names: dict[str, str] = {}
    for scheduler in hermes.schedulers:
        removed_names |= scheduler.removed_names
        for firing in scheduler.firings:
            firings[scheduler.profile, firing.job_id].append(firing)
    profiles_read = {scheduler.profile for scheduler in hermes.schedulers if scheduler.jobs is not None}
    found = []
    for key in sorted({*runs_by_job, *jobs, *firings}):
        profile, job_id = key
        runs, job = runs_by_job.get(key, []), jobs.get(key)
        work = Work(profile, runs[-1].labels.job[1] if runs else f"cron:{removed_names.get(job_id, job_id)}", job=job)
        if job_id != work.agent_type:
            work.job_id = job_id
        if job and work.agent_type.startswith("cron:"):
            work.agent_type = job.agent_type
        of_another_home = selection.stores and runs and runs[-1].labels.host != socket.gethostname()
        work.removed = job is None and profile in profiles_read and not of_another_home
        its_firings = with_last_firing(firings[key], job)
        if its_firings and its_firings[-1].status == RUNNING:
            work.running_since = its_firings[-1].at
        elif job:
            work.running_since = job.claimed
        labels = _labels(profile, work.agent_type, "cron", job_id)
        work.runs = join_firings(runs, its_firings, labels, bool(job and job.script_only))
        found.append(work)
    names = Counter((work.profile, work.agent_type) for work in found)
    for work in found:
        work.has_namesake = names[work.profile, work.agent_type] > 1
    return found


def _cards(runs_by_card: dict[str, list[StoredRun]], hermes: HermesStores) -> list[Work]:
    found = []
    for card in hermes.cards:
        runs = runs_by_card.pop(card.id, [])
        profile, agent_type = runs[-1].labels.job if runs else (card.assignee or "default", "kanban")
        runs = join_attempts(runs, card, _labels(profile, agent_type, "cli", None))
        found.append(Work(profile, agent_type, card_id=card.id, runs=runs, card=card))
    for card_id, runs in runs_by_card.items():
        found.append(Work(*runs[-1].labels.job, card_id=card_id, runs=runs, removed=hermes.has_all_boards))
    return found


@functools.cache
def _labels(profile: str, agent_type: str, platform: str, job_id: str | None) -> Labels:
    """Labels for an attempt that left no run."""
    record = {"profile": profile, "agent_type": agent_type, "platform": platform, "job_id": job_id}
    return Labels.of(record | {"failed": False})


def _keep_selected(survey: Survey, selection: Selection) -> None:
    """Apply the filters to what only the stores know. It has no model, and its host is that of this home's runs."""
    has_filters = selection.home.chosen or selection.agent_types or selection.models or selection.hosts
    if not has_filters and selection.card_ids is None:
        return
    with_runs = {work for work in survey.jobs + survey.cards if any(map(_is_logged, work.runs))}
    is_this_host = matches(selection.hosts, [socket.gethostname()]) or any(work.job or work.card for work in with_runs)

    def keep(work: Work) -> bool:
        if selection.card_ids is not None and work.card_id not in selection.card_ids:
            return False
        if selection.models or not is_this_host:
            work.runs = list(filter(_is_logged, work.runs))
            return work in with_runs
        return work in with_runs or selection.admits_job(work.profile, work.job_id, work.agent_type)

    survey.jobs = list(filter(keep, survey.jobs))
    survey.cards = list(filter(keep, survey.cards))


def _is_logged(run: StoredRun) -> bool:
    return not isinstance(run, BookedRun) or run.original is not None
