"""Keep the latest firing of each cron job, to tell which run a line of the scheduler is about."""

from dataclasses import dataclass
from typing import Literal

from .clock import seconds
from .owners import Index
from .run import Run

JobState = Literal[
    "waiting",  # for its turn to start
    "running",
    "stopping",  # the scheduler interrupts it for being idle
    "completed",  # its turn has, and the scheduler's word on it is still to come
    "failed",  # likewise
    "over",  # only its delivery may be left
]
# The states of the job that each line of the scheduler's may be about, the likeliest first.
IF_FAILED = ("stopping", "failed", "waiting", "completed", "running")
IF_DONE = ("completed", "failed", "running", "waiting", "stopping")
_IF_IDLE = ("running", "waiting", "stopping", "failed", "completed")
_MAX_JOBS = 2000
_LOADING_S = 300  # from a warning about a job's skill to its `Running job`


@dataclass(slots=True, eq=False)
class Job:
    """One firing of a cron job. The fields are saved in this order."""

    id: str
    name: str | None  # masked
    stamp: str
    state: JobState = "waiting"
    run: int | None = None
    earlier_run: int | None = None  # of the firing before, whose delivery may not be over
    skill_missing: bool = False


class Jobs:
    """The latest firings, by job id and by name. Some lines give only a job's name, which need not be unique."""

    def __init__(self) -> None:
        self.by_id: dict[str, Job] = {}  # in the order in which they last fired or ended a turn
        self.by_name: Index[str | None, Job] = Index()  # those that are not over, in the same order
        self.skills_missing: dict[str, str] = {}  # by the name of a job that is about to fire: the warning's stamp
        self.last_ending = ""  # to know a copy of that line

    def fire(self, job_id: str, name: str | None, stamp: str) -> Job:
        """Start and return a job's new firing. The scheduler runs no job twice at once, so an earlier one is over."""
        job = Job(job_id, name, stamp)
        earlier = self.by_id.get(job_id)
        if earlier:
            job.name = name or earlier.name
            job.earlier_run = earlier.run or earlier.earlier_run
            job.skill_missing = earlier.skill_missing and earlier.stamp == stamp  # a copy of the line
        if job.name in self.skills_missing:
            job.skill_missing = seconds(stamp) - seconds(self.skills_missing.pop(job.name)) < _LOADING_S
        return self.add(job)

    def add(self, job: Job) -> Job:
        """List a firing as its job's latest, and as the most recent of all."""
        if job.id in self.by_id:
            self._remove(self.by_id[job.id])
        elif len(self.by_id) >= _MAX_JOBS:
            self._remove(next(iter(self.by_id.values())))
        self.by_id[job.id] = job
        if job.state != "over":
            self.by_name.add(job.name, job)
        return job

    def _remove(self, job: Job) -> None:
        del self.by_id[job.id]
        if job.state != "over":
            self.by_name.remove(job.name, job)

    def set_over(self, job: Job) -> None:
        """Mark a firing as ended by the scheduler."""
        if job.state != "over":
            self.by_name.remove(job.name, job)
            job.state = "over"

    def turn_began(self, job_id: str, run: Run) -> None:
        """Pair a run of a cron session with its job, and give it the job's name."""
        job = self.by_id.get(job_id)
        if job is None or job.state != "waiting":
            job = self.fire(job_id, None, run.first)
        job.state = "running"
        job.run = run.number
        run.set_job(job_id, job.name)
        if job.skill_missing and len(self.by_name[job.name]) == 1:  # among namesakes, only the prompt tells
            run.flag("skill_missing")

    def turn_ended(self, job_id: str, run: Run) -> None:
        """Note that a firing's turn has ended, and that the scheduler has yet to log the job's result."""
        job = self.by_id.get(job_id)
        if job and job.run == run.number and job.state != "over":
            job.state = "completed" if run.outcome == "completed" else "failed"
            self.add(job)

    def turn_forgotten(self, job_id: str, run: Run) -> None:
        """End a firing whose turn ended long ago, so that a later line with its job's name goes to a namesake."""
        job = self.by_id.get(job_id)
        if job and job.run == run.number:
            self.set_over(job)

    def id_of(self, label: str) -> str | None:
        """Return the id of the job that has this name or id, or None unless exactly one known job has."""
        ids = [job.id for job in self.by_id.values() if label in (job.name, job.id)]
        return ids[0] if len(ids) == 1 else None

    def any_in(self, name: str, *states: JobState) -> bool:
        """Check whether a job of this name is in one of these states."""
        return any(job.state in states for job in self.by_name.get(name, ()))

    def _find(self, name: str, likeliest_first: tuple[str, ...]) -> Job | None:
        named = self.by_name.get(name) or self.by_name.get(None, [])
        for state in likeliest_first:
            jobs = [job for job in named if job.state == state]
            if jobs and state in ("completed", "failed"):
                return jobs[0]  # the scheduler's word comes in the order in which the turns ended
            if jobs:
                return jobs[-1]
        return None

    def stop(self, name: str) -> None:
        """Mark the running job of this name as being interrupted for idleness."""
        job = self._find(name, _IF_IDLE)
        if job and job.state == "running" and not self.any_in(name, "stopping"):
            job.state = "stopping"

    def is_copy(self, ending: str) -> bool:
        """Check whether a job's result line is a copy of the last one, and remember it for the next check."""
        previous = self.last_ending
        self.last_ending = ending
        return ending == previous

    def end(self, name: str, likeliest_first: tuple[str, ...]) -> Job | None:
        """End the firing that a result line with this job name is about, and return that firing."""
        job = self._find(name, likeliest_first)
        if job is None:
            return None
        if job.state == "waiting" and sum(not other.run for other in self.by_name.get(name, ())) > 1:
            return Job("", name, job.stamp, "over")  # one of several that wait; the others must keep their name
        self.set_over(job)
        return job
