"""Read each input of a question once: the stores, the facts, the logs' newest lines and Hermes' own stores."""

import socket
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from hermes_tool_policy.common.errors import BadFile

from ..collector.gaps import gaps_between
from ..collector.status import Status as CollectorStatus
from ..collector.status import read_status
from ..config import Config, load_config
from ..hermes.database import UnreadableStore
from ..hermes.stores import HermesStores, read_stores
from ..scoring.settings import Settings
from ..store import Selection, Store, StoredRun
from ..store.archive import Archive
from ..store.facts import JobKey
from ..store.indexing import series_of
from ..store.reading import select
from ..store.recent import EARLIER, Period, StoredRuns
from ..store.run import Labels
from ..store.selection import between, matches, start
from ..store.times import DAY, WEEK
from ..words import plural, when
from .attempts import Attempt, has_run
from .bookings import CARD_ATTEMPT, FIRING
from .denies import DENIES, Denies, logged_denies, with_denies
from .grades import QUESTION, Grades, Reach
from .job import Job
from .joining import Hosts, Joiner, mark_namesakes

CLOCK_SLACK_S = 300  # a run that starts later than this from now is dated in the future
RECENT_S = WEEK  # a question about now reads this much, and the latest earlier attempts of each job
PAGE = 500  # attempts that are read at a time when one job's history is followed further back


class Group(NamedTuple):
    """What a row of figures is about."""

    profile: str
    agent_type: str
    name: str  # the agent type, with the job's id if another job has the same, and its host if there are several
    job_id: str | None


@dataclass
class Inputs:
    """The sources of one question, opened but hardly read."""

    selection: Selection
    config: Config  # the defaults, if the file has a mistake
    hermes: HermesStores
    runs: StoredRuns
    config_error: BadFile | None = None


@dataclass
class Snapshot:
    """All that is known of the selected jobs at one moment."""

    now: float
    selection: Selection
    config: Config
    hermes: HermesStores
    store: Store  # with the results and times that other evidence corrects
    joiner: Joiner
    grades: Grades
    collector: CollectorStatus | None  # None if it has not run, or the question is about other stores
    cron_jobs: list[Job] = field(default_factory=list)
    cards: list[Job] = field(default_factory=list)
    others: list[Job] = field(default_factory=list)
    denies: dict[StoredRun, Denies] = field(default_factory=dict)  # by the run as it is stored
    corrected: list[Attempt] = field(default_factory=list)  # the corrected runs, and the attempts that left none

    @property
    def jobs(self) -> list[Job]:
        """The cron jobs, the cards and the other agent types."""
        return [*self.cron_jobs, *self.cards, *self.others]

    @property
    def end(self) -> float:
        """The moment that the question is about. Hermes' stores tell the state of things only if that is now."""
        return min(self.now, self.selection.until or self.now)

    @property
    def collected_until(self) -> float:
        """The moment up to which the runs are known to be complete: the collector's last pass."""
        return self.collector.last_pass if self.collector else self.now

    @property
    def without_run(self) -> list[Attempt]:
        """The attempts that left no run."""
        return [attempt for attempt in self.corrected if attempt.original is None]

    def group(self, runs: Iterable[StoredRun]) -> dict[Group, list[StoredRun]]:
        """Sort runs by agent type, in the order given. Those named after a cron job go by its id and latest name."""
        groups: dict[Group, list[StoredRun]] = defaultdict(list)
        lists: dict[Labels, list[StoredRun]] = {}
        jobs = {(job.host, job.key): job for job in self.cron_jobs}
        for run in runs:
            its_list = lists.get(run.labels)
            if its_list is None:
                job = jobs.get(self.joiner.place_of(run.labels))
                its_list = lists[run.labels] = groups[_group(run.labels, job)]
            its_list.append(run)
        return dict(sorted(groups.items(), key=lambda item: item[0][:3]))

    def earlier_attempts(self, job: Job) -> Iterator[StoredRun]:
        """Yield the attempts of a cron job or agent type from before its `read_from`, the latest first."""
        archive, until = self.store.archive, job.read_from
        while until:
            since = _start_of_earlier(archive, job.key, until, PAGE)
            yield from reversed(self.attempts_between(job.key, since, until, job.host))
            until = since

    def attempts_between(self, key: JobKey, since: float, until: float, host: str | None = None) -> list[StoredRun]:
        """Read one job's attempts of any period from the stores, oldest first."""
        archive = self.store.archive
        is_card = key.kind == "card"
        runs = sorted(
            archive.runs_of_cards([key.id]) if is_card else archive.runs_of_series(key, since, until), key=start
        )
        denies = _kept_denies(archive, runs)
        by_place = self.joiner.sort_runs(with_denies(run, denies[run]) if run in denies else run for run in runs)
        attempts = by_place.get((host, key), [])
        if is_card:
            jobs = self.joiner.cards(by_place, [], {key})
        elif key.kind == "cron":
            jobs = [self.joiner.cron_job((host, key), attempts, since, until)]
        else:
            return between(attempts, since, until)
        self.grades.apply(jobs)
        attempts = [attempt for job in jobs for attempt in job.attempts]
        return between(attempts, since, until)

    def gaps(self) -> list[str]:
        """Return a sentence for each stretch of the period whose log the collector could not read."""
        sentences = []
        for folder in {path.parent for path in self.store.archive.paths}:
            for gap in gaps_between(folder, self.selection.since, self.selection.until):
                if self.selection.home.includes(gap.profile):
                    period = f"from {when(gap.since)} to" if gap.since else "before"
                    period += f" {when(gap.until)}"
                    sentences.append(f"Runs of profile {gap.profile} {period} may be missing: {gap.explanation}.")
        return sentences

    def unreadable_notes(self) -> list[str]:
        """Return a sentence for each store that could not be read."""
        return [f"Cannot read {error.path}: {error.why}." for error in self.hermes.unreadable]

    def notes(self) -> list[str]:
        """Return sentences on all that the answer had to do without."""
        notes = self.unreadable_notes()
        if self.hermes.why_not_read:
            notes.append(f"Hermes' stores were not read, as {self.hermes.why_not_read}.")
        if any(job.cron is None and not job.removed for job in self.cron_jobs):
            notes.append("Without Hermes' jobs.json, a job's schedule is learnt from the rhythm of its runs.")
        if any(job.card is None and not job.removed for job in self.cards):
            notes.append("Without its board, a card is judged by its workers' log alone.")
        latest = [job.attempts[-1] for job in self.cron_jobs + self.cards if job.attempts]
        unchecked = self.grades.why_unchecked([run for run in latest if start(run) >= self.end - RECENT_S])
        if unchecked:
            notes.append(f"The latest answer of {plural(len(unchecked), 'job')} was not checked: {unchecked[-1]}.")
        return notes


def open_inputs(selection: Selection) -> Inputs:
    """Read config.yaml and Hermes' stores, and open ours. A config with a mistake counts as an unreadable store."""
    try:
        config = load_config(selection.home)
    except BadFile as error:  # it may say `hermes_stores: false`, so those are not read
        path = selection.home.eval_dir / "config.yaml"
        hermes = HermesStores(unreadable=[UnreadableStore(path, str(error).removeprefix(f"{path.parent}/"))])
        return Inputs(selection, Config(Settings(), {}), hermes, StoredRuns(selection, None), error)
    hermes = HermesStores(why_not_read="--store does not name this home's runs")
    if selection.has_own_store():
        hermes = read_stores(selection.home)
    return Inputs(selection, config, hermes, StoredRuns(selection, config.settings))


def take_snapshot(selection: Selection, now: float, *, whole: bool = False) -> Snapshot:
    """Read the selected period, the last week and the latest attempts of each job; with `whole`, all history."""
    return join_inputs(open_inputs(selection), now, Period(None, None) if whole else recent_period(selection, now))


def recent_period(selection: Selection, now: float, news_since: float | None = None) -> Period:
    """Return the period whose runs a question needs in full. A listener that was away needs it from `news_since`."""
    since = min(now, selection.until or now) - RECENT_S
    for earlier in (selection.since, news_since):
        if earlier is not None:
            since = min(since, earlier)
    return Period(since, selection.until and selection.until + DAY)


def join_inputs(inputs: Inputs, now: float, period: Period, reach: Reach = QUESTION) -> Snapshot:
    """Read the runs and facts of a period, join them into jobs, and grade the new attempts within reach."""
    selection, hermes, archive = inputs.selection, inputs.hermes, inputs.runs.archive
    on_boards = hermes.cards
    kept_cards = archive.jobs_with_facts(CARD_ATTEMPT, *period)
    runs, read_from = inputs.runs.read(period, [card.id for card in on_boards] + [key.id for key in kept_cards])
    store = select(archive, runs, selection)
    joiner = Joiner(archive, hermes, Hosts(archive, store.unfiltered), now)
    collector = None if selection.stores else read_status(selection.home)
    why_not_read = "config.yaml has a mistake" if inputs.config_error else hermes.why_not_read
    grades = Grades(archive, selection.home, inputs.config, why_not_read, now)
    snapshot = Snapshot(now, selection, inputs.config, hermes, store, joiner, grades, collector)
    by_place = joiner.sort_runs(_with_denies(snapshot))

    card_runs = {place: by_place.pop(place) for place in list(by_place) if place[1].kind == "card"}
    snapshot.cards = joiner.cards(card_runs, on_boards, kept_cards)
    for place in sorted({*by_place, *joiner.cron_places(period.since)}, key=lambda place: (place[1], place[0] or "")):
        its_runs = by_place.get(place, [])
        since = read_from.get(series_of(its_runs[-1].labels), 0) if its_runs else 0
        if its_runs and not its_runs[-1].cron:
            snapshot.others.append(joiner.other(place, its_runs, since))
            continue
        if period.since:
            since = max(since, archive.start_of_earlier_facts(FIRING, place[1], period.since, EARLIER))
        last_week = min(now, period.until or now) - RECENT_S - DAY
        whole_from = archive.start_of_earlier_facts(FIRING, place[1], last_week, EARLIER)
        snapshot.cron_jobs.append(joiner.cron_job(place, its_runs, since, period.until, whole_from))
    mark_namesakes(snapshot.cron_jobs)
    _keep_selected(snapshot)
    grades.grade_new(snapshot.cron_jobs, snapshot.cards, reach, period.until or now)
    grades.apply(snapshot.cron_jobs + snapshot.cards)
    _correct_store(snapshot)
    _cut_at_end(snapshot)
    _name_hosts(snapshot)
    return snapshot


def _with_denies(snapshot: Snapshot) -> list[StoredRun]:
    """Note the denies of the selected runs, and return these runs with those failed that the policy stopped."""
    runs = snapshot.store.history
    snapshot.denies = _kept_denies(snapshot.store.archive, runs)
    try:
        for run, logged in logged_denies(snapshot.selection.home, runs).items():
            if run not in snapshot.denies or logged.calls > snapshot.denies[run].calls:  # else some have rotated away
                snapshot.denies[run] = logged
    except OSError as error:
        path = Path(error.filename or "decisions.jsonl")
        snapshot.hermes.unreadable.append(UnreadableStore(path, str(error.strerror)))
    if not snapshot.denies:
        return runs
    denied = {run: with_denies(run, denies) for run, denies in snapshot.denies.items()}
    return [denied.get(run, run) for run in runs]


def _kept_denies(archive: Archive, runs: list[StoredRun]) -> dict[StoredRun, Denies]:
    facts = archive.facts_by_id(DENIES, (run.run_id for run in runs))
    if not facts:
        return {}
    return {run: Denies.of(facts[run.run_id]) for run in runs if run.run_id in facts}


def _start_of_earlier(archive: Archive, key: JobKey, before: float, count: int) -> float:
    """Return from when on a job has `count` runs or firings before a moment, or 0 if it has fewer of both."""
    by_runs = archive.start_of_earlier_runs(key, before, count)
    return max(by_runs, archive.start_of_earlier_facts(FIRING, key, before, count))


def _keep_selected(snapshot: Snapshot) -> None:
    """Apply the filters to what only the stores know. That has no model, and its host is that of its job's runs."""
    selection = snapshot.selection
    has_filters = selection.home.chosen or selection.agent_types or selection.models or selection.hosts
    if not has_filters and selection.card_ids is None:
        return
    with_runs = {job for job in snapshot.cron_jobs + snapshot.cards if any(map(has_run, job.attempts))}
    is_this_host = matches(selection.hosts, [socket.gethostname()]) or any(job.cron or job.card for job in with_runs)

    def keep(job: Job) -> bool:
        if selection.card_ids is not None and job.card_id not in selection.card_ids:
            return False
        is_of_host = matches(selection.hosts, [job.host]) if job.host else is_this_host
        if selection.models or not is_of_host:
            job.attempts = list(filter(has_run, job.attempts))
            return job in with_runs
        return job in with_runs or selection.admits_job(job.profile, job.job_id, job.agent_type)

    snapshot.cron_jobs = list(filter(keep, snapshot.cron_jobs))
    snapshot.cards = list(filter(keep, snapshot.cards))


def _correct_store(snapshot: Snapshot) -> None:
    """Put each corrected run in the place of its original, so that figures and statuses agree."""
    for job in snapshot.jobs:
        snapshot.corrected += [attempt for attempt in job.attempts if type(attempt) is Attempt]
    corrected = {attempt.original: attempt for attempt in snapshot.corrected if attempt.original}
    if corrected:
        store, selection = snapshot.store, snapshot.selection
        history = sorted([corrected.get(run, run) for run in store.history], key=start)
        runs = between(history, selection.since, selection.until)
        unfiltered = [corrected.get(run, run) for run in store.unfiltered]
        snapshot.store = replace(store, history=history, runs=runs, unfiltered=unfiltered)


def _cut_at_end(snapshot: Snapshot) -> None:
    """Take from each job the attempts that came after the period, and set aside those dated in the future."""
    until, latest = snapshot.selection.until, snapshot.now + CLOCK_SLACK_S
    for job in snapshot.jobs:
        if until:
            job.attempts = [attempt for attempt in job.attempts if start(attempt) < until]
        if job.attempts and start(job.attempts[-1]) > latest:
            past = bisect_right(job.attempts, latest, key=start)
            job.attempts, job.future_attempts = job.attempts[:past], job.attempts[past:]


def _name_hosts(snapshot: Snapshot) -> None:
    """Give each job the host that answers name, if `--store` has brought several together."""
    if not snapshot.selection.stores:
        return
    jobs = snapshot.jobs
    hosts = {}
    for job in jobs:
        hosts[job] = job.host or next((run.labels.host for run in reversed(job.attempts) if run.labels.host), None)
    if len(set(hosts.values()) - {None}) > 1:
        for job in jobs:
            job.shown_host = hosts[job]


def _group(labels: Labels, job: Job | None) -> Group:
    profile, agent_type = labels.job
    if job and job.job_id and agent_type.startswith("cron:") and job.agent_type.startswith("cron:"):
        name = f"{job.name} on {job.shown_host}" if job.shown_host else job.name
        return Group(profile, job.agent_type, name, job.job_id)
    return Group(profile, agent_type, agent_type, None)
