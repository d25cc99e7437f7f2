"""The states that cron jobs were seen in. jobs.json tells only the present, and not that a job was paused or went."""

from collections import defaultdict
from dataclasses import asdict, dataclass, fields, replace

from ..hermes.cron import PAUSED, SCHEDULED, CronJob
from ..hermes.stores import HermesStores
from ..store.facts import Fact, JobKey
from ..store.run import number, text

SIGHTING = "job"  # the type of the fact
GONE = "gone"
LAST_REPEATS = 15  # a job that fires every minute can use up this many between two passes


@dataclass(frozen=True)
class Sighting:
    """A cron job as it was from one moment on. There is a new one whenever more than its next run changes."""

    at: float
    state: str  # scheduled, paused, finished or gone
    name: str
    schedule: str | None
    recurs: bool  # and is not in its last repeats, after which it may leave jobs.json by itself
    next_due: float | None
    vanished: int = 0  # of a job that is gone: how many of its profile's recurring jobs went in the same pass
    out_of: int = 0  # and how many there were

    def to_fact(self, job: JobKey) -> Fact:
        """Return the line that keeps this sighting."""
        details = asdict(self)
        return Fact(SIGHTING, f"{job.profile}/{job.id}/{self.at:.3f}", job, details.pop("at"), details)

    @classmethod
    def of(cls, fact: Fact) -> "Sighting":
        """Read a stored sighting."""
        stored = {field.name: fact.details.get(field.name) for field in fields(cls)}
        return cls(
            at=fact.at,
            state=text(stored["state"]) or SCHEDULED,
            name=text(stored["name"]) or fact.job.id,
            schedule=text(stored["schedule"]),
            recurs=stored["recurs"] is True,
            next_due=number(stored["next_due"]),
            vanished=int(number(stored["vanished"]) or 0),
            out_of=int(number(stored["out_of"]) or 0),
        )


def new_sightings(latest: dict[JobKey, Sighting], hermes: HermesStores, now: float) -> dict[JobKey, Sighting]:
    """Compare jobs.json with the latest sighting of each job, and return a new one for each job that differs."""
    found = {}
    present = set()
    for job in hermes.jobs:
        key = JobKey("cron", job.profile, job.id)
        present.add(key)
        seen, before = _sighting(job, hermes, now), latest.get(key)
        if before is None or replace(before, at=seen.at, next_due=seen.next_due) != seen:
            found[key] = seen
    by_profile: dict[str, dict[JobKey, Sighting]] = defaultdict(dict)
    for key, before in latest.items():
        if before.state != GONE:
            by_profile[key.profile][key] = before
    for scheduler in hermes.schedulers:
        if scheduler.jobs is not None or scheduler.lacks_jobs_file:
            found |= _departures(by_profile[scheduler.profile], present, now)
    return found


def _sighting(job: CronJob, hermes: HermesStores, now: float) -> Sighting:
    state = job.state
    if state == SCHEDULED and job.profile in hermes.paused_since:
        state = PAUSED
    recurs = job.has_runs_left and job.repeats_left > LAST_REPEATS
    return Sighting(now, state, job.name, job.schedule, recurs, job.next_due)


def _departures(seen: dict[JobKey, Sighting], present: set[JobKey], now: float) -> dict[JobKey, Sighting]:
    """Return a sighting for each job of one profile that was seen before and is not present any more."""
    recurring = {key for key, sighting in seen.items() if sighting.recurs and sighting.state == SCHEDULED}
    departures = {}
    for key in seen.keys() - present:
        departures[key] = replace(seen[key], at=now, state=GONE, next_due=None)
        if key in recurring:
            departures[key] = replace(departures[key], vanished=len(recurring - present), out_of=len(recurring))
    return departures
