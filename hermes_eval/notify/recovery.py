"""Find proof that an alert is over. That a problem is not found any more proves nothing, so each kind has its own."""

from collections import defaultdict

from ..collector.regressions import is_as_usual
from ..status.gates import read_gates
from ..status.job import Job
from ..status.levels import ALERT, NOT_MEASURED, checked_figures, level_problem
from ..status.problems import CLOCK, GATE, LEVEL, MISSING, STORE, ProblemQuery, Subject
from ..status.scheduler_problems import LOST_JOBS, SCHEDULER, last_scheduled_firing
from ..status.snapshot import Snapshot
from ..status.status import is_failure, job_status
from ..status.told import Alert
from ..store import StoredRun
from ..store.run import ENDED_BADLY, UNKNOWN
from ..store.selection import start


class Recovery:
    """The evidence of one pass."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._jobs: dict[str, list[Job]] = defaultdict(list)  # by the id of a subject that they belong to
        for job in snapshot.jobs:
            self._jobs[Subject(job.name, job.profile, job.agent_type, job.job_id, job.card_id).id].append(job)
            if job.card_id:
                self._jobs[Subject(job.agent_type, job.profile).id].append(job)

    def latest_attempt(self, subject: Subject) -> StoredRun | None:
        """Return the subject's latest attempt, if it is something that runs."""
        return max((job.attempts[-1] for job in self._jobs[subject.id] if job.attempts), key=start, default=None)

    def is_shown(self, name: str, alert: Alert) -> bool:
        """Say whether the subject of an alert, whose problem is not ongoing, is known to be well again."""
        subject, jobs = alert.subject, self._jobs[alert.subject.id]
        if not subject.is_job:
            return self._part_works(name, alert)
        if self._has_unreadable_store(subject):
            return False
        if subject.card_id:
            return any(self._is_done_anew(job, alert) for job in jobs)
        latest = self.latest_attempt(subject)
        if latest is None or latest.labels.result == UNKNOWN or is_failure(latest, jobs[0], self._snapshot):
            return False
        if self._awaits_collector(jobs, latest):
            return False
        if not is_as_usual(latest.figures(), alert.usual):
            return False  # the collector's baseline has only got used to it
        if alert.kind == ENDED_BADLY and latest.amended and start(latest) == alert.last_run:
            return True  # a late line of the log has corrected the same run
        return start(latest) > alert.last_run

    def _is_done_anew(self, card: Job, alert: Alert) -> bool:
        """Say whether a card is done, and not by the very run whose tool errors or figures were told."""
        if not job_status(card, self._snapshot).done or (card.card and card.card.status == "archived"):
            return False
        is_about_the_card = alert.kind in (ENDED_BADLY, MISSING, "blocked")
        return is_about_the_card or max(map(start, card.attempts), default=0) > alert.last_run

    def _part_works(self, name: str, alert: Alert) -> bool:
        snapshot, hermes = self._snapshot, self._snapshot.hermes
        if alert.subject.name == SCHEDULER and alert.subject.profile is None:
            return not hermes.paused_since and hermes.why_not_read is None
        if alert.subject.name == SCHEDULER:
            own = [scheduler for scheduler in hermes.schedulers if scheduler.profile == alert.subject.profile]
            ticks = [scheduler.last_good_tick or scheduler.heartbeat or 0 for scheduler in own]
            return max([*ticks, *map(last_scheduled_firing, own)], default=0) > (alert.since or 0)
        if alert.subject.name == LOST_JOBS:
            own_jobs = [job for job in snapshot.cron_jobs if job.profile == alert.subject.profile and job.cron]
            return any(job.sightings[-1].at > (alert.since or 0) for job in own_jobs)
        if alert.kind == GATE:
            gates = read_gates(snapshot.selection, snapshot.now)
            return any(gate.subject == alert.subject and gate.passed_since(alert.since or 0) for gate in gates)
        if alert.kind == LEVEL:
            return name in self._mended_levels()
        if alert.kind == STORE:
            return hermes.why_not_read is None
        return alert.kind != CLOCK  # wrongly dated runs only grow old

    def _mended_levels(self) -> set[str]:
        """Return the ids that the problems would have of the figures that are measured, and are no alert."""
        return {
            level_problem(subject, figure).id
            for subject, figure, _ in checked_figures(ProblemQuery.current(self._snapshot))
            if figure.status not in (ALERT, NOT_MEASURED)
        }

    def _has_unreadable_store(self, subject: Subject) -> bool:
        """Say whether a store that may know of a later failure cannot be read."""
        cron_folders = {self._snapshot.selection.home.profile_dir(subject.profile or "") / "cron"}
        for error in self._snapshot.hermes.unreadable:
            if subject.card_id and "cron" not in (error.path.name, error.path.parent.name):
                return True
            if not subject.card_id and cron_folders & {error.path, error.path.parent}:
                return True
        return False

    def _awaits_collector(self, jobs: list[Job], attempt: StoredRun) -> bool:
        """Say whether only the scheduler has called an agent's run good so far. Its log may yet say otherwise."""
        is_script = any(job.cron and job.cron.script_only for job in jobs)
        if attempt.run_id or is_script:
            return False
        return self._snapshot.collected_until < (attempt.ended or start(attempt))
