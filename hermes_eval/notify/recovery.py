"""Has it really recovered? That a problem is not found any more proves nothing: each kind needs its own evidence."""

from collections import defaultdict

from ..collector.regressions import is_as_usual
from ..collector.status import read_status
from ..status.gates import read_gates
from ..status.levels import ALERT, NOT_MEASURED, checked_figures, level_problem
from ..status.problems import CLOCK, GATE, LEVEL, REGRESSIONS, STORE, Problem, Situation, Subject
from ..status.reasons import rises
from ..status.snapshot import Work
from ..status.undone import is_finished, runs_that_count
from ..store import StoredRun
from ..store.run import ENDED_BADLY, UNKNOWN
from ..store.selection import start
from .state import Alert


class Recovery:
    """The evidence of one pass."""

    def __init__(self, situation: Situation) -> None:
        self.home = situation.selection.home
        self.situation = situation
        self.hermes = situation.survey.hermes
        self.collector = read_status(self.home)
        self.works: dict[str, list[Work]] = defaultdict(list)  # by the id of a subject that they belong to
        for work in (*situation.survey.jobs, *situation.survey.cards, *situation.survey.others):
            self.works[Subject.of(work).id].append(work)
            if work.card_id:
                self.works[Subject(work.agent_type, work.profile).id].append(work)

    def latest_run(self, subject: Subject) -> StoredRun | None:
        """The subject's latest attempt, if it is something that runs."""
        return max((work.runs[-1] for work in self.works[subject.id] if work.runs), key=start, default=None)

    def medians_before(self, problem: Problem) -> dict[str, float]:
        """For each metric of a regression, the median that its earliest sampled run was set against."""
        medians: dict[str, float] = {}
        for work in self.works[problem.subject.id]:
            for run in work.runs:
                if run.run_id in problem.samples:
                    medians = {rise.metric: rise.median for rise in rises(run) if rise.median is not None} | medians
        return medians

    def is_shown(self, problem_id: str, alert: Alert) -> bool:
        """Whether the subject of an alert, whose problem is not ongoing, is known to be well again."""
        subject = alert.subject
        if subject.agent_type is None:
            return self._part_works(problem_id, alert)
        if self._has_unreadable_store(subject):
            return False
        if subject.card_id:
            return any(_is_done_well(work, alert.kind) for work in self.works[subject.id])
        run = self.latest_run(subject)
        if run is None or run.labels.result in (ENDED_BADLY, UNKNOWN) or self._awaits_collector(subject, run):
            return False
        if not is_as_usual(run.figures(), alert.usual):
            return False  # the collector's baseline has only got used to it
        if alert.kind == ENDED_BADLY and run.earlier and start(run) == alert.last_run:
            return True  # a late line of the log has corrected the same run
        return start(run) > alert.last_run

    def _mended_levels(self) -> set[str]:
        """The ids that the problems would have of the figures that are measured, and not at their alert level."""
        return {
            level_problem(subject, figure).id
            for subject, figure, _ in checked_figures(self.situation)
            if figure.status not in (ALERT, NOT_MEASURED)
        }

    def _part_works(self, problem_id: str, alert: Alert) -> bool:
        if alert.subject.name == "scheduler":
            own = [scheduler for scheduler in self.hermes.schedulers if scheduler.profile == alert.subject.profile]
            return any((scheduler.last_good_tick or scheduler.heartbeat or 0) > (alert.since or 0) for scheduler in own)
        if alert.kind == GATE:
            gates = read_gates(self.situation.selection, self.situation.now)
            return any(gate.subject == alert.subject and gate.passed_since(alert.since or 0) for gate in gates)
        if alert.kind == LEVEL:
            return problem_id in self._mended_levels()
        if alert.kind == STORE:
            return self.hermes.why_not_read is None
        return alert.kind != CLOCK  # wrongly dated runs only grow old

    def _has_unreadable_store(self, subject: Subject) -> bool:
        """Whether a store that may know of a later failure cannot be read."""
        if subject.card_id:
            return any(error.path.parent.name != "cron" for error in self.hermes.unreadable)
        folder = self.home.profile_dir(subject.profile or "")
        return any(error.path.parent.parent == folder for error in self.hermes.unreadable)

    def _awaits_collector(self, subject: Subject, run: StoredRun) -> bool:
        """Whether only the scheduler has called an agent's run good so far. Its log may yet say otherwise."""
        is_script = any(work.job and work.job.script_only for work in self.works[subject.id])
        if run.run_id or is_script or self.collector is None:
            return False
        return self.collector.last_pass < (run.ended or start(run))


def _is_done_well(work: Work, kind: str) -> bool:
    """Whether a card is finished, and not by the very run that had the problem."""
    if not is_finished(work) or (work.card and work.card.status == "archived"):
        return False
    return not any(run.failed or (kind == REGRESSIONS and run.regressed) for run in runs_that_count(work))
