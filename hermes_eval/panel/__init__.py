"""The health panel: the report and the current problems as one HTML file, within limits that keep it small."""

import base64
import hashlib
import stat
import time
from typing import NamedTuple

from markupsafe import Markup

from hermes_tool_policy.common.files import private_dir, write_atomic
from hermes_tool_policy.common.homes import Home

from .. import words
from ..collector.status import STALLED_S
from ..config import Config
from ..hermes.cron import PAUSED
from ..record import HEADLINE_METRICS
from ..reports.changes import add_leads
from ..reports.figures import Tally
from ..reports.report import build_report
from ..status.health import NO_RUNS, find_problems
from ..status.listing import DISMISSED, REMOVED, Listing, list_jobs
from ..status.modes import modes_of
from ..status.policy import policies
from ..status.problems import BLOCKED, CLOCK, GATE, KINDS, LEVEL, STORE, WINDOW_S, Problem, ProblemQuery, Subject
from ..status.snapshot import Snapshot, take_snapshot
from ..store import Selection, Store
from ..store.run import ENDED_BADLY, TOOL_ERRORS
from ..store.selection import between, start
from . import charts
from .markup import HERE, MOST, fill, size
from .sheets import Sheets
from .unmarked import unmarked_changes

FILE = "panel.html"
CONTENT_BYTES = 460_000  # sheets fill the page up to this
BYTES_PER_JOB = 2400  # and this much more for each cron job that is listed


class Overview(NamedTuple):
    """The panel, without the document around it."""

    headline: str
    content: Markup


def refresh(home: Home, config: Config) -> None:
    """Write `<home>/eval/panel.html` for all profiles, keeping the permissions that it was given."""
    selection = Selection(Home(home.root), reviews=False)
    compact = config.panel == "compact"
    page = render(take_snapshot(selection, time.time(), whole=not compact), [], compact=compact)
    private_dir(home.eval_dir)
    path = home.eval_dir / FILE
    write_atomic(path, page.encode(), stat.S_IMODE(path.stat().st_mode) if path.exists() else 0o600)


def render(
    snapshot: Snapshot,
    notes: list[str],
    *,
    compact: bool = False,
    stale_after_s: float = STALLED_S,
) -> str:
    """The page. What had to be skipped in other files than the store is added to `notes`."""
    headline, content = overview(snapshot, notes, compact=compact)
    script = (HERE / "stale.js").read_text()
    page = fill(
        "page.html",
        now=snapshot.now,
        stale_after_s=stale_after_s,
        compact=compact,
        headline=headline,
        content=content,
        style=Markup((HERE / "style.css").read_text()),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return str(page)


def overview(
    snapshot: Snapshot,
    notes: list[str],
    *,
    compact: bool = False,
    links: bool = False,
) -> Overview:
    """What the page and the dashboard's tab both show. With `links`, each run links to its page on the tab."""
    store, selection, now, end = snapshot.store, snapshot.selection, snapshot.now, snapshot.end
    found = find_problems(ProblemQuery.current(snapshot))
    if not (store.has_runs or store.archive.skipped.newer or snapshot.jobs):  # the page itself says how to begin
        found = [problem for problem in found if problem.summary != NO_RUNS]
    day = Tally.of(between(store.history, end - WINDOW_S, selection.until))
    unlogged = [run for run in snapshot.without_run if end - WINDOW_S <= (run.at or 0) <= end]
    statuses = list_jobs(snapshot)
    state, headline = _headline(found, statuses, store, day.runs + len(unlogged))
    sheets = Sheets(snapshot, found, links)
    details = {}
    if not compact:
        add_leads(found, snapshot)
        details = _details(snapshot, notes, found)
    content = fill(
        "overview.html",
        **details,
        statuses=statuses,
        sheets=sheets,
        now=now,
        zone=time.localtime(now).tm_zone,
        end=end,
        compact=compact,
        state=state,
        headline=headline,
        problems=found,
        day=day,
        unlogged_failures=sum(run.failed for run in unlogged),
        last_run=store.history[-1].at if store.history else None,
        filters=[*selection.home.chosen, *selection.agent_types, *selection.models, *selection.hosts],
    )
    cron_jobs = min(sum(job.cron is not None for job in snapshot.cron_jobs), MOST["cron_jobs"])
    room = CONTENT_BYTES + BYTES_PER_JOB * cron_jobs - size(content)
    return Overview(headline, content + sheets.write(room))


def _headline(found: list[Problem], statuses: Listing, store: Store, recent_runs: int) -> tuple[str, str]:
    """The page's state (bad, warn, good or idle) and the same in words."""
    red = [problem for problem in found if KINDS[problem.kind].icon != "warn"]
    of_real_work = [problem for problem in red if problem.kind not in (GATE, LEVEL)]
    grave = [problem.subject for problem in of_real_work or red]
    parts = [subject for subject in grave if subject.agent_type is None]  # such as the scheduler
    if parts:
        return "bad", f"The {parts[0].name} needs attention"
    if grave:
        verb = "needs" if len(set(grave)) == 1 else "need"
        return "bad", f"{_how_many(set(grave))} {verb} attention"
    if found:
        subjects = {problem.subject for problem in found if problem.kind == found[0].kind}
        warnings = {
            TOOL_ERRORS: f"{_how_many(subjects)} finished with tool errors",
            BLOCKED: f"{_how_many(subjects)} blocked",
            STORE: "Not all of Hermes' stores can be read",
            CLOCK: "Some runs have a wrong time",
        }
        return "warn", warnings.get(found[0].kind, f"{found[0].subject.title}: {found[0].summary}")
    jobs = sum(job.ok is False and job.state not in (PAUSED, REMOVED, DISMISSED) for job in statuses.jobs)
    cards = sum(card.ok is False and card.state not in (REMOVED, DISMISSED) for card in statuses.cards)
    if jobs or cards:
        return "warn", f"Nothing new, but {_jobs_and_cards(jobs, cards)} last ended with a failure"
    if recent_runs:
        return "good", "All jobs are well"
    if not store.history:
        return "idle", "No runs pass the filters" if store.has_runs else "No runs yet"
    return "idle", "No runs in the last 24 hours"


def _how_many(subjects: set[Subject]) -> str:
    cards = sum(subject.card_id is not None for subject in subjects)
    return _jobs_and_cards(len(subjects) - cards, cards)


def _jobs_and_cards(jobs: int, cards: int) -> str:
    """`2 jobs and 1 card`."""
    counts = {"job": jobs, "card": cards}
    return " and ".join(words.plural(number, noun) for noun, number in counts.items() if number)


def _details(snapshot: Snapshot, notes: list[str], found: list[Problem]) -> dict[str, object]:
    """The variables of details.html."""
    selection = snapshot.selection
    report = build_report(snapshot, notes, HEADLINE_METRICS)
    gravest: dict[tuple[str | None, ...], Problem] = {}  # by the profile, agent type and job id of a report's row
    for problem in found:
        subject = problem.subject
        for job_id in (subject.job_id, None):
            gravest.setdefault((subject.profile, subject.agent_type, job_id), problem)
    rank = {job: index for index, job in enumerate(gravest)}
    jobs = sorted(report.agent_types, key=lambda job: -job.totals.tally.runs)
    jobs.sort(key=lambda job: rank.get((job.profile, job.agent_type, job.job_id), len(rank)))
    attempts = sorted(
        snapshot.store.runs + [run for run in snapshot.without_run if selection.covers(run.at)], key=start
    )
    failures = {}
    for result in (ENDED_BADLY, TOOL_ERRORS):
        latest = [run for run in reversed(attempts) if run.labels.result == result][: MOST["failures"]]
        failures[result] = [(run, modes_of(run)) for run in latest]
    changes = unmarked_changes(snapshot.store, selection, jobs[: MOST["cards"]])
    unreadable: list[str] = []
    return {
        "report": report,
        "jobs": jobs,
        "gravest": gravest,
        "marks": charts.placed_marks(report, MOST["marks"]),
        "changes": charts.placed_changes(report, changes[-MOST["changes"] :]),
        "failures": failures,
        "policies": policies(selection, unreadable),
        "unreadable": unreadable,
    }
