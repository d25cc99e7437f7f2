"""Gather what stands below the first screen: the table of jobs and cards, the folded sections and the sheets."""

import heapq
from dataclasses import dataclass

from markupsafe import Markup

from ..record import HEADLINE_METRICS
from ..reports.figures import Bill
from ..reports.report import build_report
from ..status.cards import card_groups
from ..status.costs import Costs, read_costs
from ..status.job import Job
from ..status.levels import NOT_MEASURED
from ..status.listing import Listing
from ..status.modes import modes_of
from ..status.policy import policies
from ..status.problems import Problem, Subject
from ..status.snapshot import Snapshot
from ..status.status import is_failure
from ..store import StoredRun
from ..store.selection import between, start
from .attempts import SEARCHED_ATTEMPTS, listed_attempts
from .effects import Effect, LatestChange, latest_changes, measure_effect
from .entries import OK_BADGE, Entry, attempt_badge, new_entry, without_old_cards
from .gates import failed_gates
from .markup import MOST, element_id, fill, size
from .sheets import Sheet, SheetWriter

TABLE_BYTES = 700_000  # rows past this are counted and left out


@dataclass
class Failure:
    """One line of the recent failures."""

    entry: Entry
    attempt: StoredRun

    @property
    def sheet_id(self) -> str:
        """The id of the sheet that shows this attempt alone."""
        return element_id(self.entry.subject.id, self.attempt.at)

    @property
    def cause(self) -> str:
        """Why it failed, in the error's own words."""
        return modes_of(self.attempt)[0].in_own_words()


class Details:
    """The page below its first screen, for one snapshot."""

    def __init__(
        self, snapshot: Snapshot, listing: Listing, entries: list[Entry], problems: list[Problem], notes: list[str]
    ) -> None:
        self._snapshot, self._problems = snapshot, problems
        self._notes = listing.notes + snapshot.gaps()
        self._report = build_report(snapshot, notes, HEADLINE_METRICS)
        self._entry_count = len(entries)
        self._entries = without_old_cards(entries)
        listed = {entry.subject.id for entry in entries}
        groups = [new_entry(job, snapshot) for job in card_groups(snapshot.cards, snapshot)]
        self._groups = [group for group in groups if group.subject.id not in listed]
        self._failures = _recent_failures(self._entries, snapshot)
        self._gates = failed_gates(snapshot)

        jobs = [entry for entry in self._entries + self._groups if not entry.job.card_id]
        changes = latest_changes(snapshot, [entry.job for entry in jobs])
        self._costs = _read_costs(snapshot, self._entries + self._groups, changes)
        self._effects: dict[Entry, Effect] = {}
        for entry in jobs:
            if entry.job in changes:
                change = changes[entry.job]
                self._effects[entry] = measure_effect(entry.job, change, snapshot.selection.home, self._costs)

    def write(self, room: int, *, links: bool) -> tuple[Markup, Markup]:
        """Return the visible part and the sheets, in about this many bytes. With `links`, attempts link to the tab."""
        rows = self._rows()
        folds = self._folds()
        sheets = self._sheets(list(rows))
        room -= size(folds) + sum(map(size, rows.values()))
        written = SheetWriter(sheets, self._snapshot, self._report, self._costs, links=links).write(room)
        for entry in rows:
            if element_id(entry.subject.id) not in written:
                rows[entry] = self._row(entry, has_sheet=False)
        table = fill(
            "table.html",
            rows=Markup().join(rows.values()),
            entries=list(rows),
            left_out=self._entry_count - len(rows),
            currency=self._report.currency,
        )
        return table + folds, Markup().join(written.values())

    def _rows(self) -> dict[Entry, Markup]:
        rows, room = {}, TABLE_BYTES
        for entry in self._entries:
            row = self._row(entry, has_sheet=True)
            room -= size(row)
            if room < 0:
                break
            rows[entry] = row
        return rows

    def _row(self, entry: Entry, *, has_sheet: bool) -> Markup:
        cost = None
        if self._costs:
            cost = Bill.of([self._costs.of(run) for run in entry.strip if run.run_id]).cost_per_run
        return fill(
            "row.html",
            entry=entry,
            has_sheet=has_sheet,
            strip=[attempt_badge(attempt, entry.job, self._snapshot).icon for attempt in entry.strip],
            cost=cost,
            unchecked=entry.badge == OK_BADGE and self._snapshot.grades.why_unchecked(entry.strip[-1:]),
            effect=self._effects.get(entry),
            currency=self._report.currency,
        )

    def _folds(self) -> Markup:
        unreadable: list[str] = []
        return fill(
            "folds.html",
            report=self._report,
            problems=self._problems,
            failures=self._failures,
            effects=sorted(self._effects.items(), key=lambda item: -item[1].change.at),
            policies=policies(self._snapshot.selection, unreadable),
            failed_gates={gate.subject.id for gate in self._gates},
            levels=[level for level in self._report.levels if level.status != NOT_MEASURED],
            notes=self._notes + unreadable,
            Subject=Subject,
        )

    def _sheets(self, in_table: list[Entry]) -> list[Sheet]:
        """List the sheets by their claim to room: problems, failures, gates, jobs, and last the cards."""
        sheets: dict[str, Sheet] = {}

        def sheet_of(subject: Subject) -> Sheet:
            sheet_id = element_id(subject.id)
            return sheets.setdefault(sheet_id, Sheet(sheet_id, subject))

        for problem in self._problems[: MOST["problems"]]:
            sheet_of(problem.subject)
        for failure in self._failures:
            subject = failure.entry.subject
            sheet = Sheet(failure.sheet_id, subject, [], failure.entry, [failure.attempt], element_id(subject.id))
            sheets[sheet.id] = sheet
        for failure in self._failures:
            sheet_of(failure.entry.subject)
        for gate in self._gates:
            sheet_of(gate.subject).gate = gate
        figures = {(row.profile, row.job_id or row.agent_type): row for row in self._report.agent_types}
        changed_groups = [group for group in self._groups if group in self._effects]
        for entry in sorted(in_table + changed_groups, key=lambda entry: bool(entry.job.card_id)):
            sheet = sheet_of(entry.subject)
            sheet.entry, sheet.effect = entry, self._effects.get(entry)
            sheet.attempts = listed_attempts(entry, self._snapshot)
            if not entry.job.card_id:
                job = entry.job
                sheet.figures = figures.get((job.profile, job.job_id or job.agent_type))
        for problem in self._problems:
            if element_id(problem.subject.id) in sheets:
                sheet_of(problem.subject).problems.append(problem)
        return list(sheets.values())


def _recent_failures(entries: list[Entry], snapshot: Snapshot) -> list[Failure]:
    """Return the latest attempts of the period that left their job undone, the latest first."""
    failures = {}
    for entry in reversed(entries):
        attempts = between(entry.job.attempts[-SEARCHED_ATTEMPTS:], snapshot.selection.since, None)
        for attempt in attempts:
            if attempt.failed and is_failure(attempt, entry.job, snapshot):
                failures[attempt] = entry
    latest = heapq.nlargest(MOST["failures"], failures, key=start)
    return [Failure(failures[attempt], attempt) for attempt in latest]


def _read_costs(snapshot: Snapshot, entries: list[Entry], changes: dict[Job, LatestChange]) -> Costs:
    """Read the costs of the runs that the page shows. Hermes prices whole sessions, so their other turns count."""
    shown = []
    for entry in entries:
        shown += entry.job.attempts if entry.job.card_id else entry.strip + listed_attempts(entry, snapshot)
    for change in changes.values():
        shown += change.before + change.after
    sessions = {run.session_id for run in shown}
    return read_costs(snapshot, [run for run in snapshot.store.unfiltered if run.session_id in sessions])
