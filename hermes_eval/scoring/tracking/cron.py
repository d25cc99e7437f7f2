"""The cron scheduler's lines, which name a run's job and can be its only ending."""

from .. import signatures
from . import kinds
from .context import FATAL, Context


def job_start(log: Context, stamp: str, tag: str | None, name: str, job_id: str) -> None:
    log.jobs.fire(job_id, name, stamp)


def job_idle(log: Context, stamp: str, tag: str | None, name: str) -> None:
    log.jobs.stop(name)


def job_done(log: Context, stamp: str, tag: str | None, name: str) -> None:
    if not log.jobs.is_copy(f"{stamp} {name} {log.sessions.count}"):
        job = log.jobs.end(name, failed=False)
        if job and (run := log.sessions.runs.get(job.run or 0)):
            log.sessions.give_up(run)


def job_refused(log: Context, stamp: str, tag: str | None, name: str, job_id: str, text: str) -> None:
    log.jobs.fire(job_id, name, stamp)
    job_failed(log, stamp, tag, name, text)


def job_failed(log: Context, stamp: str, tag: str | None, name: str, text: str) -> None:
    waiting = any(job.name == name and job.state in ("waiting", "running") for job in log.jobs.open)
    if log.jobs.is_copy(f"{stamp} {name}") and not waiting:
        log.jobs.end(name, failed=True)
        return
    job = log.jobs.end(name, failed=True)
    if job and job.run:
        if not (run := log.sessions.runs.get(job.run)):
            return  # it has ended by itself
    else:  # it failed before its turn
        run = log.open(None, job.stamp if job else stamp)
        run.started, run.identity, run.platform, run.kind = (
            bool(job),
            f"{name} {(job and job.id) or stamp}",
            "cron",
            "cron",
        )
        run.job_id, run.job_name = (job and job.id) or None, name
        kinds.apply_rules(run, log.settings, log.profile)
    run.job_name = run.job_name or name
    signature = signatures.mask(text[:400])
    run.add_error("cron", None, signature)
    if job and job.run and (job.state == "stopping" or text.startswith("TimeoutError: Cron job")):
        run.last, run.end, run.outcome = stamp, stamp, "interrupted"  # unless its own ending still comes
    else:
        log.end(run, stamp, "error", FATAL, signature)
