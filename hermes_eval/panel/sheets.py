"""Write the sheets that open from a problem, a job, a card or a failure, as fully as the page's size allows."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum

from markupsafe import Markup

from ..reports.changes import leads
from ..reports.figures import Bill
from ..reports.report import JobReport, Report
from ..status.costs import Costs
from ..status.problems import Problem, Subject
from ..status.snapshot import Snapshot
from ..store import StoredRun
from ..store.selection import start
from .attempts import AttemptView, read_timelines
from .effects import Effect
from .entries import Entry
from .gates import FailedGate
from .markup import MOST, fill, size

URGENT_SHEETS = MOST["problems"] + MOST["failures"]  # the first sheets get their timelines before the rest get room
URGENT_SHARE = 0.2  # of the room, at most
SHEETS_WITH_TIMELINES = 40  # timelines are most of a page's bytes, and `show` has them too


class Depth(IntEnum):
    """How much a sheet holds."""

    BRIEF = 1  # its problem, its latest change and the attempt that matters most
    ATTEMPTS = 2  # also its figures and the other attempts
    TIMELINES = 3  # also its chart and each attempt's timeline


@dataclass(eq=False)
class Sheet:
    """What one sheet is about: a job or card, one failed attempt, a gate, or a part such as the collector."""

    id: str  # of its element
    subject: Subject
    problems: list[Problem] = field(default_factory=list)
    entry: Entry | None = None
    attempts: list[StoredRun] = field(default_factory=list)  # the first is the one that matters most
    job_sheet: str | None = None  # on the sheet of one attempt, the id of its job's sheet
    figures: JobReport | None = None
    effect: Effect | None = None
    gate: FailedGate | None = None


class SheetWriter:
    """Renders sheets. Each attempt's record, lead and timeline is read once."""

    def __init__(self, sheets: list[Sheet], snapshot: Snapshot, report: Report, costs: Costs, *, links: bool) -> None:
        self._sheets, self._snapshot, self._report, self._costs = sheets, snapshot, report, costs
        self._links = links  # whether an attempt links to its page on the dashboard's tab
        self._views: dict[StoredRun, AttemptView] = {}
        self._written: dict[Sheet, tuple[Depth, Markup]] = {}
        runs = {run for sheet in sheets[:SHEETS_WITH_TIMELINES] for run in sheet.attempts}
        self._steps = read_timelines(snapshot.selection.home, runs)
        self._leads = leads([run for run in runs if run.regressed], snapshot.store, snapshot.selection.home)

    def write(self, room: int) -> dict[str, Markup]:
        """Return the sheets by id, in this many bytes. Earlier sheets are served first, and the last may get none."""
        urgent = [sheet for sheet in self._sheets[:URGENT_SHEETS] if sheet.problems or sheet.job_sheet]
        room -= self._deepen(urgent, Depth.TIMELINES, int(room * URGENT_SHARE))
        room -= self._deepen(self._sheets, Depth.BRIEF, room)
        room -= self._deepen(self._sheets, Depth.ATTEMPTS, room)
        self._deepen(self._sheets[:SHEETS_WITH_TIMELINES], Depth.TIMELINES, room)
        return {sheet.id: markup for sheet, (_, markup) in self._written.items()}

    def _deepen(self, sheets: Iterable[Sheet], depth: Depth, room: int) -> int:
        """Write sheets again at a greater depth, until one does not fit. Return how many bytes that added."""
        added = 0
        for sheet in sheets:
            old_depth, old = self._written.get(sheet, (0, ""))
            if old_depth >= depth:
                continue
            new = self._render(sheet, depth)
            growth = size(new) - size(old)
            if added + growth > room:
                break
            self._written[sheet] = depth, new
            added += growth
        return added

    def _render(self, sheet: Sheet, depth: Depth) -> Markup:
        attempts = sheet.attempts if depth > Depth.BRIEF else sheet.attempts[:1]
        card_bill = None
        if self._costs and sheet.entry and sheet.entry.job.card_id:
            card_bill = Bill.of([self._costs.of(run) for run in sheet.entry.job.attempts if run.run_id])
        return fill(
            "sheet.html",
            sheet=sheet,
            views=[self._view(run, sheet) for run in sorted(attempts, key=start, reverse=True)],
            brief=depth is Depth.BRIEF,
            steps=self._steps if depth is Depth.TIMELINES else None,
            card_bill=card_bill,
            report=self._report,
            links=self._links,
        )

    def _view(self, run: StoredRun, sheet: Sheet) -> AttemptView:
        assert sheet.entry  # only a job has attempts
        if run not in self._views:
            view = self._views[run] = AttemptView.of(run, sheet.entry.job, self._snapshot)
            view.lead = self._leads.get(run)
            if self._costs and run.run_id:
                view.cost = self._costs.of(run).amount
        return self._views[run]
