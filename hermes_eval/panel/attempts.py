"""Describe one attempt for a sheet or for its own page, and choose the attempts that a job's sheet lists."""

from dataclasses import dataclass, field

from hermes_tool_policy.common.homes import Home
from hermes_tool_policy.common.masking import mask

from ..collector.logfiles import log_paths
from ..grading.results import Check
from ..scoring.timeline import Step, timelines
from ..status.attempts import Attempt
from ..status.job import Job
from ..status.modes import Mode, modes_of
from ..status.problems import Lead
from ..status.reasons import Flag, explain
from ..status.snapshot import Snapshot
from ..status.status import is_failure
from ..store import StoredRun
from ..store.hooks import profile_dirs
from ..store.selection import start
from ..store.times import DAY
from .entries import Badge, Entry, attempt_badge

LATEST_ATTEMPTS = 8
LATEST_FAILURES = 3  # they are listed even if later attempts have pushed them out of the latest
SEARCHED_ATTEMPTS = 2000  # how far back a job's failures are looked for


@dataclass
class AttemptView:
    """What the panel tells of one attempt."""

    run: StoredRun
    badge: Badge
    is_failure: bool
    flags: list[Flag]  # without those that only repeat a cause
    causes: list[Mode]  # of its failure, or the tool errors that it got past
    checks: list[Check] = field(default_factory=list)
    is_unchecked: bool = False  # it gave an answer, which could not be read
    cost: float | None = None
    lead: Lead | None = None

    @classmethod
    def of(cls, run: StoredRun, job: Job, snapshot: Snapshot) -> "AttemptView":
        """Read what explains an attempt of this job."""
        causes = modes_of(run) if run.failed else []
        told = {cause.in_own_words().casefold() for cause in causes}
        flags = [flag for flag in explain(run, snapshot.config.settings) if flag.text.casefold() not in told]
        view = cls(run, attempt_badge(run, job, snapshot), is_failure(run, job, snapshot), flags, causes)
        if run.run_id and (job.is_cron or job.card_id):
            view.checks = snapshot.grades.checks_of(job, run)
            view.is_unchecked = bool(snapshot.grades.why_unchecked([run]))
        return view

    @property
    def address(self) -> str | None:
        """What names its page on the dashboard's tab: its run's id, or else Hermes' booking of it."""
        if isinstance(self.run, Attempt) and not self.run.run_id:
            return self.run.booking
        return self.run.run_id

    @property
    def output(self) -> str | None:
        """The whole error that Hermes booked, with secrets masked, if this is a script or it left no run."""
        run = self.run
        if isinstance(run, Attempt) and run.raw_error and (run.cause == "script_failed" or not run.run_id):
            return mask(run.raw_error)
        return None


def listed_attempts(entry: Entry, snapshot: Snapshot) -> list[StoredRun]:
    """Choose the attempts for a job's sheet. The first is the one that its problem or its status is about."""
    job = entry.job
    attempts = job.attempts[-SEARCHED_ATTEMPTS:] + job.future_attempts[-LATEST_FAILURES:]
    attempts.reverse()
    failures = [run for run in attempts if run.failed and is_failure(run, job, snapshot)][:LATEST_FAILURES]
    first = attempts[:1]
    if entry.problem:
        if failures and entry.problem.kind == failures[0].labels.result:
            first = failures[:1]
        else:
            first = [run for run in attempts if run.run_id in entry.problem.samples] or first
    return list(dict.fromkeys(first + failures + attempts[:LATEST_ATTEMPTS]))


def read_timelines(home: Home, runs: set[StoredRun]) -> dict[str, list[Step]]:
    """Return the steps of these runs by run id. Each profile's log is read once, less backups that are too old."""
    found: dict[str, list[Step]] = {}
    for profile, folder in profile_dirs(home).items():
        wanted = {run.run_id: start(run) for run in runs if run.run_id and run.labels.job[0] == profile}
        if wanted:
            earliest = min(wanted.values()) - DAY  # the log may have been read in a wrong time zone
            try:
                found |= timelines([path for path in log_paths(folder) if path.stat().st_mtime > earliest], wanted)
            except OSError:  # as when it is rotated just now; the reasons are worth showing without it
                continue
    return found
