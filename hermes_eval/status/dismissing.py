"""Let the user close the problem of a job that nobody will mend."""

from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.homes import Home

from ..store import Selection
from ..store.facts import Fact, JobKey
from .absences import VANISHED
from .grade import append_facts, grade
from .health import find_problems
from .joining import DISMISSED
from .naming import subjects_named
from .problems import ProblemQuery, Subject
from .scheduler_problems import LOST_JOBS, jobs_held_by
from .snapshot import take_snapshot
from .status import job_status


def dismiss_jobs(home: Home, typed: str, now: float) -> list[Subject]:
    """Dismiss the jobs of this name that have a problem or are not done, and return them. Raises Error for none."""
    grade(home)  # so that a job which has just gone is not seen to go after it was dismissed
    snapshot = take_snapshot(Selection(home, reviews=False), now)
    vanished = list(map(Subject.of, jobs_held_by(VANISHED, snapshot)))
    subjects = [problem.subject for problem in find_problems(ProblemQuery.current(snapshot)) if problem.subject.is_job]
    for job in snapshot.cron_jobs + snapshot.cards:
        if job_status(job, snapshot).done is False:
            subjects.append(Subject.of(job))
    if not subjects and not vanished:
        raise Error("no job has a problem, so there is nothing to dismiss")
    chosen = vanished
    if typed.strip().lower() != LOST_JOBS or not vanished:
        chosen = subjects_named(typed, list(dict.fromkeys(subjects + vanished)), "job with a problem")
    keys = [JobKey.of(one.profile or "", one.agent_type or "", one.job_id, one.card_id) for one in chosen]
    append_facts(home, [Fact(DISMISSED, f"{key}/{now:.3f}", key, now, {}) for key in keys])
    return chosen
