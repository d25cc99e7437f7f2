"""Pair the cron scheduler's lines with runs. Its endings give a job's name, which need not be unique, and no id."""

from dataclasses import dataclass

from ..run import Run

_MAX_JOBS = 200
# How likely the scheduler's ending is about a job in each state; the lowest wins, then the latest.
_IF_FAILED = {"stopping": 0, "failed": 1, "waiting": 2, "running": 3, "completed": 4}
_IF_DONE = {"completed": 0, "failed": 1, "running": 2, "waiting": 3, "stopping": 4}
_IF_IDLE = {"running": 0, "waiting": 1, "stopping": 2, "failed": 3, "completed": 4}


@dataclass(slots=True, eq=False)
class Job:
    """One firing of a job that the scheduler has not yet ended."""

    id: str
    name: str | None
    stamp: str
    state: str = "waiting"  # for its turn to start
    run: int | None = None


class Jobs:
    """The firings under way."""

    def __init__(self) -> None:
        self.open: list[Job] = []
        self.last_ending = ""  # to know its copy

    def fire(self, job_id: str, name: str | None, stamp: str) -> Job:
        """A job is about to run. The scheduler runs no job twice at once, so an earlier firing is over."""
        self.open = [job for job in self.open[-_MAX_JOBS:] if job.id != job_id]
        self.open.append(Job(job_id, name, stamp))
        return self.open[-1]

    def begin(self, run: Run) -> None:
        """Give a run of a cron session its job's name."""
        assert run.job_id
        job = next((job for job in self.open if job.id == run.job_id), None)
        if job is None or job.state != "waiting":
            job = self.fire(run.job_id, job.name if job else None, run.first)
        job.state, job.run, run.job_name = "running", run.number, job.name

    def finish(self, run: Run) -> None:
        """The run has ended; the scheduler's word on it is still to come."""
        for job in self.open:
            if job.run == run.number:
                job.state = "completed" if run.outcome == "completed" else "failed"

    def _find(self, name: str, likelihood: dict[str, int]) -> Job | None:
        named = [job for job in self.open if job.name == name] or [job for job in self.open if job.name is None]
        return min(reversed(named), key=lambda job: likelihood[job.state], default=None)

    def stop(self, name: str) -> None:
        """The scheduler interrupts a job that has been idle for too long."""
        if not any(job.name == name and job.state == "stopping" for job in self.open):
            job = self._find(name, _IF_IDLE)
            if job and job.state == "running":
                job.state = "stopping"

    def is_copy(self, ending: str) -> bool:
        """Whether this ending of the scheduler's is the last one again."""
        copy, self.last_ending = ending == self.last_ending, ending
        return copy

    def end(self, name: str, failed: bool) -> Job | None:
        """The job that the scheduler's ending is about."""
        job = self._find(name, _IF_FAILED if failed else _IF_DONE)
        if job and job.state == "waiting" and sum(one.name == name and not one.run for one in self.open) > 1:
            return Job("", name, job.stamp)  # one of several that wait; the others must keep their name
        if job:
            self.open.remove(job)
        return job
