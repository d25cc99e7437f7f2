"""The sheets that open from a problem, a job or a card: its recent runs, each with its reasons and timeline."""

from collections import defaultdict
from dataclasses import dataclass, field

from markupsafe import Markup

from hermes_tool_policy.common.homes import Home

from ..collector.logfiles import log_paths
from ..reports.changes import leads
from ..reports.report import JobReport
from ..scoring.settings import Settings
from ..scoring.timeline import Step, timelines
from ..status.job import Job
from ..status.listing import Row
from ..status.modes import Mode, modes_of
from ..status.problems import Lead, Problem, Subject
from ..status.reasons import Flag, explain
from ..status.snapshot import Snapshot
from ..store import StoredRun
from ..store.hooks import profile_dirs
from ..store.selection import start
from ..store.times import DAY
from .markup import MOST, fill, size

LATEST_RUNS = 8
LATEST_FAILURES = 3  # they are listed even if later runs have pushed them out of the latest
SEARCHED_RUNS = 2000  # how far back a job's failures are looked for
PROBLEM_BYTES = 24_000  # what the sheet of a listed problem may take, even if that is more than its share

Key = tuple[str | None, ...]


@dataclass
class RunView:
    """What the panel tells of one run."""

    run: StoredRun
    flags: list[Flag]
    causes: list[Mode]
    lead: Lead | None
    steps: list[Step] | None = None  # None if they are left out; empty if the log does not have them

    @classmethod
    def of(cls, run: StoredRun, settings: Settings, lead: Lead | None) -> "RunView":
        """Without its timeline."""
        causes = modes_of(run) if run.failed else []
        return cls(run, explain(run, settings), causes, lead)


@dataclass
class Sheet:
    """The runs of one job, card or agent type."""

    id: str  # of its element
    subject: Subject
    problems: list[Problem]
    runs: list[StoredRun] = field(default_factory=list)  # the most telling first


class Sheets:
    """Hands out the ids of sheets while the overview is filled in, and then writes the sheets that it asked for."""

    def __init__(self, snapshot: Snapshot, problems: list[Problem], links: bool) -> None:
        self._store, self._home, self._settings = snapshot.store, snapshot.selection.home, snapshot.config.settings
        self._links = links  # whether a run links to its page in the dashboard
        self._sheets: dict[Key, Sheet] = {}
        self._problems: dict[Key, list[Problem]] = defaultdict(list)
        self._work: dict[Key, list[Job]] = defaultdict(list)
        for problem in problems:
            self._problems[_key(problem.subject)].append(problem)
        for work in snapshot.jobs:
            for key in {_key(work), (work.profile, work.agent_type)}:
                self._work[key].append(work)

    def open(self, subject: Subject) -> str:
        """The id of the subject's sheet."""
        key = _key(subject)
        if key not in self._sheets:
            sheet = Sheet(f"sheet-{len(self._sheets)}", subject, self._problems[key])
            sheet.runs = _telling_runs(self._work[key], sheet.problems)
            self._sheets[key] = sheet
        return self._sheets[key].id

    def open_status(self, status: Row) -> str:
        """The id of the sheet of a row of `jobs`."""
        if status.job.card_id:
            return self.open(Subject(status.name, status.profile, status.agent_type, card_id=status.id))
        return self.open(Subject(status.name, status.profile, status.agent_type, job_id=status.id))

    def open_row(self, row: JobReport) -> str:
        """The id of the sheet of a row of `report`."""
        return self.open(Subject(row.name, row.profile, row.agent_type, row.job_id))

    def open_run(self, run: StoredRun) -> str:
        """The id of the sheet of the run's job or card, which will list this run."""
        profile, agent_type = run.labels.job
        subject = Subject(f"{agent_type} {run.card_id or ''}", profile, agent_type, run.labels.job_id, run.card_id)
        sheet_id = self.open(subject)
        runs = self._sheets[_key(subject)].runs
        if run not in runs:
            runs.append(run)
        return sheet_id

    def write(self, room: int) -> Markup:
        """All sheets, which share this many bytes. What one does not need goes to those after it."""
        runs = {run for sheet in self._sheets.values() for run in sheet.runs}
        steps = _timelines(self._home, runs)
        lead_of = leads([run for run in runs if run.regressed], self._store, self._home)
        room -= sum(size(fill("sheet.html", sheet=sheet, rows=[])) for sheet in self._sheets.values())
        written = []
        for place, sheet in enumerate(self._sheets.values()):
            share = room // (len(self._sheets) - place)
            if sheet.problems and place < MOST["problems"]:
                share = max(share, min(PROBLEM_BYTES, room // 10))
            views = [RunView.of(run, self._settings, lead_of.get(run)) for run in sheet.runs]
            rows = self._rows(views, steps, share)
            room -= sum(map(size, rows))
            written.append(fill("sheet.html", sheet=sheet, rows=rows))
        return Markup().join(written)

    def _rows(self, views: list[RunView], steps: dict[str, list[Step]], room: int) -> list[Markup]:
        """As many of the runs as fit, with as many of their timelines as fit then; the latest first."""
        rows: dict[StoredRun, Markup] = {}
        for view in views:
            row = fill("run.html", view=view, links=self._links)
            if size(row) > room:
                break
            rows[view.run] = row
            room -= size(row)
        for view in views[: len(rows)]:
            view.steps = steps.get(view.run.run_id or "", [])
            row = fill("run.html", view=view, links=self._links)
            growth = size(row) - size(rows[view.run])
            if growth <= room:
                rows[view.run] = row
                room -= growth
        return [rows[run] for run in sorted(rows, key=start, reverse=True)]


def _key(about: Subject | Job) -> Key:
    if about.card_id:
        return (about.card_id,)
    return about.profile, about.job_id or about.agent_type or about.name


def _telling_runs(works: list[Job], problems: list[Problem]) -> list[StoredRun]:
    """The runs that the problems name, the latest run, the latest failures, and the runs before the latest."""
    runs = [run for work in works for run in work.attempts[-SEARCHED_RUNS:] + work.future_attempts[-LATEST_FAILURES:]]
    runs.sort(key=start, reverse=True)
    samples = {run_id for problem in problems for run_id in problem.samples}
    named = [run for run in runs if run.run_id in samples]
    failures = [run for run in runs if run.failed][:LATEST_FAILURES]
    return list(dict.fromkeys(named + runs[:1] + failures + runs[:LATEST_RUNS]))


def _timelines(home: Home, runs: set[StoredRun]) -> dict[str, list[Step]]:
    """By run id. Each profile's log is read once, less the backups that are older than all of its runs."""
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
