"""Sort runs by their job, and join them to Hermes' stores and to the facts that `grade` has kept."""

import functools
import socket
from collections import Counter, defaultdict
from collections.abc import Iterable

from ..hermes.cron import RUNNING, CronJob, Firing
from ..hermes.kanban import Card
from ..hermes.stores import HermesStores
from ..store import StoredRun
from ..store.archive import Archive
from ..store.facts import Fact, JobKey
from ..store.run import UNKNOWN, Labels
from ..store.selection import between, start
from ..store.times import DAY, HOUR
from .attempts import join_attempts, join_firings
from .bookings import CARD_ATTEMPT, FIRING, kept_card_attempt, kept_firing, merge_firings
from .job import Job, key_of
from .sightings import GONE, SIGHTING, Sighting, new_sightings

DISMISSED = "dismissed"  # the type of the fact

Host = str | None
Place = tuple[Host, JobKey]


class Hosts:
    """Tells which machine the runs and facts of each store are from. With one store, there is no need to.

    A store goes by the host of its latest run, so that a machine which has changed its name is still one.
    """

    def __init__(self, archive: Archive, runs: list[StoredRun]) -> None:
        self._by_store: dict[int, Host] = {}
        self._own_store = archive.own_store
        if len(archive.paths) > 1:
            self._by_store = {run.labels.store: run.labels.host for run in runs}
            self._by_store.setdefault(archive.own_store or 0, socket.gethostname())

    @property
    def own(self) -> Host:
        """The host of the home whose Hermes stores were read."""
        return self.of_store(self._own_store or 0)

    def of_store(self, store: int) -> Host:
        """Return the host of the runs in a store."""
        return self._by_store.get(store)

    def of_fact(self, fact: Fact) -> Host:
        """Return the host of a fact. Several stores may lie in one folder, so its own word comes first."""
        if self._by_store and (fact.host in self._by_store.values() or fact.store not in self._by_store):
            return fact.host
        return self.of_store(fact.store)


class Joiner:
    """Builds jobs from the sources of one question."""

    def __init__(self, archive: Archive, hermes: HermesStores, hosts: Hosts, now: float) -> None:
        self._archive = archive
        self._hermes = hermes
        self._hosts = hosts
        self._entries = {(hosts.own, JobKey("cron", job.profile, job.id)): job for job in hermes.jobs}
        self._booked: dict[Place, list[Firing]] = defaultdict(list)
        for scheduler in hermes.schedulers:
            for firing in scheduler.firings:
                self._booked[hosts.own, JobKey("cron", scheduler.profile, firing.job_id)].append(firing)
        self._sightings: dict[Place, list[Sighting]] = defaultdict(list)
        for fact in self._usable(archive.facts(SIGHTING)):
            self._sightings[hosts.of_fact(fact), fact.job].append(Sighting.of(fact))
        latest = {key: seen[-1] for (host, key), seen in self._sightings.items() if host == hosts.own}
        self.new_sightings = new_sightings(latest, hermes, now)  # those that are not stored yet
        for key, sighting in self.new_sightings.items():
            self._sightings[hosts.own, key].append(sighting)
        self._dismissed = {fact.job: fact.at for fact in archive.facts(DISMISSED)}

    def dismissed_at(self, job: JobKey) -> float:
        """Return when the user last dismissed a job, or 0."""
        return self._dismissed.get(job, 0)

    def sort_runs(self, runs: Iterable[StoredRun]) -> dict[Place, list[StoredRun]]:
        """Return the runs of each job, in the order given."""
        by_place: dict[Place, list[StoredRun]] = defaultdict(list)
        by_labels: dict[Labels, list[StoredRun]] = {}
        for run in runs:
            labels = run.labels
            if run.card_id:
                by_place[self._hosts.of_store(labels.store), key_of(labels, run.card_id)].append(run)
                continue
            if labels not in by_labels:
                by_labels[labels] = by_place[self.place_of(labels)]
            by_labels[labels].append(run)
        return by_place

    def place_of(self, labels: Labels) -> Place:
        """Return the host and identity of the job of such runs, unless they are a card's.

        A shared gateway may log a cron job's runs under another profile, and an old record may lack the job's id.
        """
        place = self._hosts.of_store(labels.store), key_of(labels)
        if not labels.cron or place in self._entries or place[0] != self._hosts.own:
            return place
        if labels.job_id:
            fitting = [other for other, entry in self._entries.items() if entry.id == labels.job_id]
        else:
            fitting = [
                other for other, entry in self._entries.items() if (entry.profile, entry.agent_type) == labels.job
            ]
        return fitting[0] if len(fitting) == 1 else place

    def cron_places(self, since: float | None) -> set[Place]:
        """Return the cron jobs that Hermes or a fact knows of, less those that went away before a moment."""
        places = {*self._entries, *self._booked}
        for place, sightings in self._sightings.items():
            last = sightings[-1]
            if last.state != GONE or last.vanished or last.at >= (since or 0):
                places.add(place)
        known = {key for _, key in places}
        for key in self._archive.jobs_with_facts(FIRING, since, None) - known:
            for fact in self._usable(self._archive.facts_of_job(FIRING, key, since, None)):
                places.add((self._hosts.of_fact(fact), key))
        return places

    def cron_job(
        self, place: Place, runs: list[StoredRun], since: float, until: float | None, whole_from: float = 0
    ) -> Job:
        """Build a cron job with its attempts of a period. A `since` of 0 also takes the runs that have no time.

        Before `whole_from`, a kept firing is read only if it can change a figure. Nearly all just say "completed".
        """
        host, key = place
        entry = self._entries.get(place)
        job = Job(key, key.profile, self._agent_type(place, runs), host, read_from=max(since, whole_from), cron=entry)
        job.sightings = self._sightings.get(place, [])
        job.dismissed_at = self.dismissed_at(key)
        job.removed = entry is None and self._is_removed(job, runs)
        facts = self._archive.facts_of_job(FIRING, key, job.read_from - DAY, until)
        if since < whole_from:
            facts += self._notable_firings(key, runs, since - DAY, whole_from - DAY)
        kept = [kept_firing(fact) for fact in self._usable(facts) if self._hosts.of_fact(fact) == host]
        for firing in merge_firings(kept, self._booked.get(place, []), entry):
            if (firing.status == RUNNING or (firing.ended or 0) >= since) and (until is None or firing.at < until):
                job.firings.append(firing)
        if job.firings and job.firings[-1].status == RUNNING:
            job.running_since = job.firings[-1].at
        elif entry:
            job.running_since = entry.claimed
        if runs and start(runs[0]) < since:
            runs = [run for run in runs if start(run) >= since]
        job.attempts = join_firings(runs, job.firings, _labels(key.profile, job.agent_type, "cron", job.job_id))
        return job

    def cards(self, runs: dict[Place, list[StoredRun]], on_boards: list[Card], kept: set[JobKey]) -> list[Job]:
        """Build each card that has runs, is on a board, or is among those with `kept` attempts."""
        rows = {(self._hosts.own, JobKey("card", "", card.id)): card for card in on_boards}
        off_board = (kept | {key for _, key in runs}) - {key for _, key in rows}
        facts: dict[Place, list[Fact]] = defaultdict(list)
        for fact in self._usable(self._archive.facts_of_jobs(CARD_ATTEMPT, off_board)):
            facts[self._hosts.of_fact(fact), fact.job].append(fact)
        jobs = []
        for place in dict.fromkeys([*rows, *runs, *facts]):
            jobs.append(self._card(place, runs.get(place, []), rows.get(place), facts.get(place, [])))
        return jobs

    def other(self, place: Place, runs: list[StoredRun], since: float) -> Job:
        """Gather the runs of an agent type that are of no cron job or card."""
        host, key = place
        return Job(key, key.profile, key.id, host, runs, read_from=since, dismissed_at=self.dismissed_at(key))

    def _notable_firings(self, key: JobKey, runs: list[StoredRun], since: float, until: float) -> list[Fact]:
        """Read a job's failed firings of a period, and those that may clear a run whose log has no ending."""
        facts = self._archive.failed_facts_of_job(FIRING, key, since, until)
        for run in between(runs, since, until):
            if run.labels.outcome == UNKNOWN:
                facts += self._archive.facts_of_job(FIRING, key, start(run) - HOUR, start(run) + 1)
        return facts

    def _card(self, place: Place, runs: list[StoredRun], card: Card | None, facts: list[Fact]) -> Job:
        host, key = place
        attempts = card.attempts if card else list(map(kept_card_attempt, facts))
        if runs:
            profile, agent_type = runs[-1].labels.job
        else:
            profile, agent_type = (card.assignee if card else attempts[-1].profile) or "default", "kanban"
        if attempts:
            runs = join_attempts(runs, key.id, attempts, _labels(profile, agent_type, "cli", None))
        job = Job(key, profile, agent_type, host, runs, card=card, dismissed_at=self.dismissed_at(key))
        job.removed = card is None and self._hermes.has_all_boards and host == self._hosts.own
        return job

    def _agent_type(self, place: Place, runs: list[StoredRun]) -> str:
        """Name a cron job by the user's rule for its runs, else by its latest name."""
        _, key = place
        entry: CronJob | None = self._entries.get(place)
        if runs and not (entry and runs[-1].labels.job[1].startswith("cron:")):
            return runs[-1].labels.job[1]
        if entry:
            return entry.agent_type
        if self._sightings.get(place):
            return f"cron:{self._sightings[place][-1].name}"
        names = (scheduler.removed_names.get(key.id) for scheduler in self._hermes.schedulers)
        return f"cron:{next(filter(None, names), key.id)}"

    def _is_removed(self, job: Job, runs: list[StoredRun]) -> bool:
        """Say whether a cron job that has no entry in jobs.json is known to be gone."""
        if job.sightings and job.sightings[-1].state == GONE:
            return True
        if job.host != self._hosts.own:
            return False
        if job.sightings and self._hermes.profiles and job.profile not in self._hermes.profiles:
            return self._hermes.has_all_profiles
        if len(self._archive.paths) > 1 and runs and runs[-1].labels.store != self._archive.own_store:
            return False
        schedulers = self._hermes.schedulers
        return any(scheduler.profile == job.profile and scheduler.jobs is not None for scheduler in schedulers)

    def _usable(self, facts: list[Fact]) -> list[Fact]:
        """Leave out what we kept of this home's Hermes stores while these are not read, as it would never be mended."""
        if self._hermes.profiles:
            return facts
        return [fact for fact in facts if fact.store != self._archive.own_store]


def mark_namesakes(jobs: list[Job]) -> None:
    """Note which cron jobs share their name with another of their profile and host."""
    names = Counter((job.host, job.profile, job.agent_type) for job in jobs)
    for job in jobs:
        job.has_namesake = names[job.host, job.profile, job.agent_type] > 1


@functools.cache
def _labels(profile: str, agent_type: str, platform: str, job_id: str | None) -> Labels:
    """Return the labels of an attempt that left no run."""
    record = {"profile": profile, "agent_type": agent_type, "platform": platform, "job_id": job_id}
    return Labels.of(record | {"failed": False})
