"""Build the pages of the tab in Hermes' dashboard: the panel of one profile, or one attempt with its transcript."""

from markupsafe import Markup

from hermes_tool_policy.common.homes import Home

from ..config import load_config
from ..hermes.prompts import job_request
from ..hermes.transcript import read_transcript
from ..reports.detail import describe
from ..status.job import Job, key_of
from ..status.lookup import NoSuchRun, look_up
from ..status.snapshot import Snapshot, take_snapshot
from ..store import Selection, StoredRun
from ..store.hooks import profile_dirs
from .attempts import AttemptView
from .entries import new_entry
from .headline import troubled_profiles
from .markup import asset, fill
from .overview import PageOptions, overview

BOOKINGS = ("firing ", "attempt ")  # how the address of an attempt that left no run begins


def profile_page(home: Home, now: float) -> Markup:
    """Return the panel of the chosen profile. It names every other profile in which something is wrong."""
    load_config(home)  # a page by a config that has a mistake would mislead
    snapshot = take_snapshot(Selection(home, reviews=False), now, whole=True)
    snapshot.store.require_known_filters()
    options = PageOptions(in_dashboard=True)
    root = Home(home.root)
    known = {*profile_dirs(root), *(labels.job[0] for labels in snapshot.store.archive.labels())}
    if known - {home.profile}:
        options.other_profiles = troubled_profiles(take_snapshot(Selection(root, reviews=False), now))
        options.other_profiles.pop(str(home.profile), None)
    return _styled(overview(snapshot, [], options).content)


def run_page(home: Home, address: str, now: float) -> Markup:
    """Return the page of one attempt in any profile, so that a link to it works whichever profile is chosen."""
    load_config(home)
    selection = Selection(Home(home.root))
    if address.startswith(BOOKINGS):
        return _page_without_run(take_snapshot(selection, now, whole=True), address)
    run, snapshot = look_up(selection, address, now)
    detail = describe(run, snapshot)
    job = _job_of(run, snapshot)
    view = AttemptView.of(run, job, snapshot)
    view.lead, view.cost = detail.lead, detail.cost
    transcript = read_transcript(home, run)
    sent = transcript.prompt or ""
    prompt, _ = job_request(sent)  # a cron job's own words stand last, often after pages of skills
    page = fill(
        "run_page.html",
        entry=new_entry(job, snapshot),
        view=view,
        detail=detail,
        transcript=transcript,
        preamble=sent.removesuffix(prompt),
        prompt=prompt.lstrip("\n"),
    )
    return _styled(page)


def _page_without_run(snapshot: Snapshot, booking: str) -> Markup:
    """Return the page of an attempt that only Hermes' stores know, such as a script's, with all that it printed."""
    for attempt in snapshot.without_run:
        if attempt.booking == booking:
            job = _job_of(attempt, snapshot)
            view = AttemptView.of(attempt, job, snapshot)
            return _styled(fill("run_page.html", entry=new_entry(job, snapshot), view=view, detail=None))
    raise NoSuchRun(f"Hermes' stores have no {booking!r}; `hermes-eval jobs` lists the jobs")


def _job_of(run: StoredRun, snapshot: Snapshot) -> Job:
    """Find the job that has this attempt. A run that is dated in the future may be in none, and then gets its own."""
    for job in snapshot.jobs:
        if run in job.attempts:
            return job
    return Job(key_of(run.labels, run.card_id), *run.labels.job, attempts=[run])


def _styled(content: Markup) -> Markup:
    """Put the style before the content, for a shadow root."""
    return Markup("<style>{}</style>{}").format(Markup(asset("style.css") + asset("tab.css")), content)
