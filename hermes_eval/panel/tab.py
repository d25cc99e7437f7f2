"""What the tab in Hermes' dashboard shows: the panel of one profile, or one run with its transcript."""

from markupsafe import Markup

from hermes_tool_policy.common.homes import Home

from ..config import load_config
from ..hermes.prompts import job_request
from ..hermes.transcript import read_transcript
from ..reports.detail import describe
from ..status.lookup import look_up
from ..status.snapshot import take_snapshot
from ..store import Selection
from . import overview
from .markup import HERE, fill
from .sheets import RunView


def profile_page(home: Home, now: float) -> Markup:
    """The panel of the chosen profile, in which each run links to its own page."""
    load_config(home)  # a page by a config that has a mistake would mislead
    snapshot = take_snapshot(Selection(home, reviews=False), now, whole=True)
    snapshot.store.require_known_filters()
    return _styled(overview(snapshot, [], links=True).content)


def run_page(home: Home, run_id: str, now: float) -> Markup:
    """One run of any profile, so that a link to it works whichever profile is chosen."""
    config = load_config(home)
    run, snapshot = look_up(Selection(Home(home.root)), run_id, now)
    detail = describe(run, snapshot)
    view = RunView.of(run, config.settings, detail.lead)
    transcript = read_transcript(home, run)
    sent = transcript.prompt or ""
    prompt, _ = job_request(sent)  # a cron job's own words stand last, often after pages of skills
    texts = {"preamble": sent.removesuffix(prompt), "prompt": prompt.lstrip("\n")}
    return _styled(fill("transcript.html", view=view, detail=detail, transcript=transcript, **texts))


def _styled(content: Markup) -> Markup:
    """The content with its style, for a shadow root."""
    style = (HERE / "style.css").read_text() + (HERE / "tab.css").read_text()
    return Markup("<style>{}</style>{}").format(Markup(style), content)
