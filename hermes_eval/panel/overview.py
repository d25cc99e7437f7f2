"""Build the content that the panel and the dashboard's tab share: the first screen, and the details below it."""

import time
from dataclasses import dataclass, field
from typing import NamedTuple

from markupsafe import Markup

from ..collector.status import STALLED_S
from ..reports.changes import add_leads
from ..reports.figures import Tally
from ..status.health import NO_RUNS, find_problems
from ..status.listing import list_jobs
from ..status.problems import WINDOW_S, ProblemQuery
from ..status.snapshot import Snapshot
from ..store.selection import between, start
from .details import Details
from .entries import list_entries
from .headline import Headline, calm_headline, profiles_headline, trouble_headline
from .markup import fill, size

CONTENT_BYTES = 950_000  # with its style and script, the page stays under 1 MB


@dataclass
class PageOptions:
    """How a page differs from the plain panel."""

    compact: bool = False
    stale_after_s: float = STALLED_S
    in_dashboard: bool = False  # attempts then link to their own pages
    other_profiles: dict[str, Headline] = field(default_factory=dict)  # those in which something is wrong


class Overview(NamedTuple):
    """The panel, without the document around it."""

    headline: str
    content: Markup


def overview(snapshot: Snapshot, notes: list[str], options: PageOptions) -> Overview:
    """Render a snapshot. What had to be skipped in other files than the store is added to `notes`."""
    store, selection, end = snapshot.store, snapshot.selection, snapshot.end
    problems = find_problems(ProblemQuery.current(snapshot))
    if not (store.has_runs or store.archive.skipped.newer or snapshot.jobs):  # the page itself says how to begin
        problems = [problem for problem in problems if problem.summary != NO_RUNS]
    if not options.compact:
        add_leads(problems, snapshot)
    listing = list_jobs(snapshot)
    entries = list_entries(snapshot, listing, problems)
    day = Tally.of(between(store.history, end - WINDOW_S, selection.until))
    without_run = [attempt for attempt in snapshot.without_run if end - WINDOW_S <= start(attempt) <= end]

    headline = trouble_headline(problems, [*listing.jobs, *listing.cards])
    if headline is None and options.other_profiles:
        headline = profiles_headline(options.other_profiles)
    if headline is None:
        headline = calm_headline(store, day.runs + len(without_run))
    first_screen = fill(
        "first_screen.html",
        options=options,
        headline=headline,
        problems=problems,
        names={entry.subject.id: entry.name for entry in entries if entry.problem},
        left_undone=[entry for entry in entries if entry.needs_attention and not entry.problem],
        now=snapshot.now,
        end=end,
        zone=time.localtime(snapshot.now).tm_zone,
        attempts=day.runs + len(without_run),
        ended_badly=day.ended_badly + sum(attempt.failed for attempt in without_run),
        last_run=store.history[-1].at if store.history else None,
        filters=[*selection.home.chosen, *selection.agent_types, *selection.models, *selection.hosts],
    )
    below, sheets = Markup(), Markup()
    if not options.compact:
        details = Details(snapshot, listing, entries, problems, notes)
        below, sheets = details.write(CONTENT_BYTES - size(first_screen), links=options.in_dashboard)
    parts = {"first_screen": first_screen, "below": below, "sheets": sheets}
    return Overview(headline.text, fill("overview.html", headline=headline, now=snapshot.now, options=options, **parts))
