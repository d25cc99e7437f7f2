"""Handle the log lines of the gateway, the cron scheduler and the kanban goal loop."""

import re

from hermes_tool_policy.common.masking import mask

from .clock import seconds
from .handlers import Handlers
from .jobs import IF_DONE, IF_FAILED, Job
from .open_runs import LATE_S
from .run import Run
from .shapes import GOAL_ENDINGS, JOB_TIMEOUT, LOST_ATTACHMENT

_DELIVERY_S = 120  # after its run's last line, for which a job that the scheduler has ended may still be in flight
_FAILED = "' failed: "
_LONGEST_NAME = 300
_SHUTDOWN = "marked interrupted by a gateway shutdown"


class DispatchHandlers(Handlers):
    """The handlers of the lines that start, end and deliver jobs, added to those of a turn's own lines."""

    # The gateway

    def on_gateway_start(self, stamp: str, tag: str | None) -> None:
        """Forget which profiles have which platforms, since a gateway that starts connects them anew."""
        self.runs.platforms = {}

    def on_connected(self, stamp: str, tag: str | None, platform: str, profile: str | None) -> None:
        """Note that the gateway takes a platform's messages for a profile. None is the gateway's own profile."""
        profiles = self.runs.platforms.setdefault(platform, [])
        if (profile or "") not in profiles:
            profiles.append(profile or "")

    # A job that gets no turn

    def _fail_before_turn(self, job: Job, name: str, stamp: str, cause: str, started: bool = True) -> None:
        """Make a run of a firing that failed without a turn. `name` is as the line has it, for the run id."""
        run = self._open(None, job.stamp)
        run.begin(f"{name} {job.id or stamp}", "cron", None, started)
        run.set_job(job.id or None, job.name)
        job.run = run.number
        self.runs.jobs.set_over(job)
        self._identify(run)
        self._end_in_error(run, stamp, "cron", cause)

    def _awaiting_turn(self, job_id: str, stamp: str) -> Job | None:
        """Return the job's latest firing if it has logged `Running job` and nothing since, or else None."""
        job = self.runs.jobs.by_id.get(job_id)
        if job and job.state == "waiting" and seconds(stamp) - seconds(job.stamp) <= LATE_S:
            return job
        return None

    def on_job_refused(self, stamp: str, tag: str | None, name: str, job_id: str, text: str) -> None:
        """Record a failed run for a job that the scheduler refuses to run."""
        job = self._awaiting_turn(job_id, stamp)
        is_copy = self.runs.jobs.is_copy(f"{stamp} {job_id}")
        if job or not is_copy:
            job = job or self.runs.jobs.fire(job_id, mask(name) or None, stamp)
            self._fail_before_turn(job, name, stamp, text)

    def on_job_not_run(self, stamp: str, tag: str | None, job_id: str, text: str) -> None:
        """Record a failed run for a job that the scheduler cannot start, and names by its id."""
        self.on_job_refused(stamp, tag, "", job_id, text)

    def on_job_not_dispatched(self, stamp: str, tag: str | None, name: str, text: str) -> None:
        """Record a failed run for a job that the scheduler cannot start, and names by its name."""
        jobs = self.runs.jobs
        if not jobs.is_copy(f"{stamp} {mask(name)}"):
            job = Job(jobs.id_of(mask(name)) or "", mask(name), stamp, "over")
            self._fail_before_turn(job, name, stamp, text)

    # A job and its turn

    def on_skill_missing(self, stamp: str, tag: str | None, name: str) -> None:
        """Note that a job which is about to fire will run without one of its skills."""
        self.runs.jobs.skills_missing[mask(name)] = stamp

    def on_job_start(self, stamp: str, tag: str | None, name: str, job_id: str) -> None:
        """Note a new firing at the scheduler's `Running job` line."""
        self.runs.jobs.fire(job_id, mask(name), stamp)

    def on_job_idle(self, stamp: str, tag: str | None, name: str) -> None:
        """Note that the scheduler is about to interrupt a job that has been idle for too long."""
        self.runs.jobs.stop(mask(name))

    def on_job_done(self, stamp: str, tag: str | None, name: str) -> None:
        """End a firing at the scheduler's `completed successfully` line.

        If its turn is still open, no ending will come. That is normal on the Codex runtime. Any other such turn is
        dead.
        """
        if self.runs.jobs.is_copy(f"{stamp} {mask(name)} {self.runs.count}"):
            return
        job = self.runs.jobs.end(mask(name), IF_DONE)
        if job is None or job.run not in self.runs.by_number:
            return
        run = self.runs.by_number[job.run]
        if "codex" in run.flags:
            run.set_ending(stamp, "completed")
            self.runs.close(run, "done")
        else:
            self.runs.change(run, "given_up")

    def on_job_failed(self, stamp: str, tag: str | None, name: str, text: str) -> None:
        """Fail a job's run at the scheduler's `failed` line. A job that had no turn gets a run of its own."""
        jobs = self.runs.jobs
        name, rest = self._name_and_rest(name, text)
        if not rest.startswith(_FAILED):
            return
        text = rest.removeprefix(_FAILED)
        # Namesakes can fail at one moment for one cause. Without stamps, all lines are of one moment.
        may_fail_too = jobs.any_in(mask(name), "waiting", "stopping", "failed")
        may_fail_too = may_fail_too or (not stamp and jobs.any_in(mask(name), "running"))
        if jobs.is_copy(f"{stamp} {mask(name)}") and not may_fail_too:
            return
        timed_out = jobs.any_in(mask(name), "stopping") or text.startswith(JOB_TIMEOUT)
        job = jobs.end(mask(name), IF_FAILED)
        if job is None:
            self._fail_before_turn(Job("", mask(name), stamp, "over"), name, stamp, text, started=False)
        elif job.run is None:
            self._fail_before_turn(job, name, stamp, text)
        elif job.run in self.runs.by_number:
            run = self.runs.by_number[job.run]
            run.set_job(run.job_id, run.job_name or name)
            if timed_out or run.outcome == "interrupted":
                run.add_cause("cron", text)
                run.set_ending(stamp, "interrupted")  # it stays open, since its own ending may still come
                self.runs.change(run, "given_up")
            else:
                self._end_in_error(run, stamp, "cron", text)
        else:
            self._fail_if_no_bad_ending(self.runs.find(job.run, stamp), text)

    def _name_and_rest(self, name: str, text: str) -> tuple[str, str]:
        """Split a `failed` line after the job's name, which may itself contain `' failed: ` if the job is known."""
        line = name + _FAILED + text
        known = {job.name for job in self.runs.jobs.by_id.values()}
        for end in range(len(name) + 1, min(len(line), _LONGEST_NAME)):
            if line[end] == "'" and mask(line[:end]) in known:
                return line[:end], line[end:]
        return name, _FAILED + text

    def _fail_if_no_bad_ending(self, run: Run | None, cause: str) -> None:
        """Fail a run's job, unless its turn ended badly and so already says why."""
        if run and run.outcome in ("completed", "unknown"):
            run.fail_job(cause)
            self.runs.amend(run)

    def _in_flight(self, job_id: str, stamp: str) -> Run | None:
        """Return the run of the job's latest firing, or None if that firing is long over."""
        job = self.runs.jobs.by_id.get(job_id)
        if job is None:
            return None
        run = self.runs.find(job.run, stamp)
        if run and job.state == "over":
            delivering = "delivered" not in run.flags and seconds(stamp) - seconds(run.last) <= _DELIVERY_S
            return run if delivering else None
        return run

    def on_job_aborted(self, stamp: str, tag: str | None, job_id: str, text: str) -> None:
        """Fail the run of a job that the scheduler books as failed, whatever its turn does."""
        if run := self._in_flight(job_id, stamp):
            run.fail_job(text)
            self.runs.amend(run)

    def on_job_crashed(self, stamp: str, tag: str | None, job_id: str, text: str) -> None:
        """Fail a job whose handling crashed in the scheduler, be it before, during or after its turn."""
        if self._in_flight(job_id, stamp):
            self.on_job_aborted(stamp, tag, job_id, text)
        else:
            self.on_job_not_run(stamp, tag, job_id, text)

    def on_shutdown(self, stamp: str, tag: str | None, job_ids: str) -> None:
        """Fail the jobs that a gateway marks as interrupted. Ids that this log has not shown are other profiles'."""
        for job_id in job_ids.replace(",", " ").split():
            if self._awaiting_turn(job_id, stamp):
                self.on_job_not_run(stamp, tag, job_id, _SHUTDOWN)
            else:
                self.on_job_aborted(stamp, tag, job_id, _SHUTDOWN)

    # After a job's turn

    def _after_turn(self, job_id: str, stamp: str) -> Run | None:
        """Return the job's latest run whose turn is over, even if the next firing has begun since."""
        job = self.runs.jobs.by_id.get(job_id)
        if job is None:
            return None
        if job.state == "waiting":
            return self.runs.find(job.earlier_run, stamp)
        if job.state == "running" and job.earlier_run in self.runs.kept:
            return self.runs.find(job.earlier_run, stamp)
        return self.runs.find(job.run, stamp)

    def on_job_unanswered(self, stamp: str, tag: str | None, job_id: str, text: str) -> None:
        """Fail a job whose turn left no answer to deliver."""
        self._fail_if_no_bad_ending(self._after_turn(job_id, stamp), text)

    def on_delivered(self, stamp: str, tag: str | None, job_id: str) -> None:
        """Note that a job's answer reached one of its targets."""
        if run := self._after_turn(job_id, stamp):
            run.flag("delivered")
            if "delivery_failed" in run.flags:
                self.runs.amend(run)

    def on_delivery_failed(self, stamp: str, tag: str | None, job_id: str, text: str) -> None:
        """Note that the answer, or a file attached to it, did not reach one of its targets."""
        run = self._after_turn(job_id, stamp)
        if run is None:
            return
        first_error = text.partition("; ")[0]  # the scheduler's summary joins errors that it has logged one by one
        if re.search(LOST_ATTACHMENT, first_error):
            run.flag("attachment_lost")
        else:
            run.flag("delivery_failed")
        run.add_cause("delivery", text)
        self.runs.amend(run)

    def on_no_target(self, stamp: str, tag: str | None, name: str, text: str) -> None:
        """Note that the scheduler knows of nowhere to send the answer. The line gives only the job's name."""
        for job in reversed(self.runs.jobs.by_id.values()):  # of namesakes, the one whose turn ended last
            if job.state not in ("waiting", "running") and (job.name in (mask(name), None) or job.id == name):
                run = self._after_turn(job.id, stamp)
                if run and "delivered" not in run.flags and "delivery_failed" not in run.flags:
                    self.on_delivery_failed(stamp, tag, job.id, text)
                    return

    # A worker in goal mode, whose loop reads the card's state after each turn

    def on_goal_judged(self, stamp: str, tag: str | None, verdict: str) -> None:
        """Note that a worker's card is still open, so that it gets another turn unless the loop ends."""
        if tag in self.runs.workers:
            run = self.runs.workers[tag]
            self.runs.settle_card(run, last_turn=False)
            run.set_card(run.card_id, "open")
            self.runs.amend(run)

    def on_goal_over(self, stamp: str, tag: str | None, card_id: str, word: str) -> None:
        """Note that a worker gets no further turn, and the state in which the goal loop leaves its card."""
        run = self.runs.workers.get(tag or "")
        if run is None:
            run = next((run for run in reversed(self.runs.workers.values()) if run.card_id == card_id), None)
        if run:
            run.set_card(card_id, GOAL_ENDINGS.get(word))
            run.set_last_turn(True)
            self.runs.amend(run)
            self.runs.release(run)
