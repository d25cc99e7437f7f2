"""Gather what the panel shows, within limits that keep it small, and fill in the template."""

import base64
import hashlib
import stat
import time
from itertools import islice
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from hermes_tool_policy.common.commands import printable
from hermes_tool_policy.common.files import private_dir, write_atomic
from hermes_tool_policy.common.homes import Home

from ..collector.status import STALLED_S
from ..config import Config
from ..reports import words
from ..reports.figures import MAIN_METRICS, kinds, tally
from ..reports.health import COLLECTOR, WINDOW_S, Problem, problems
from ..reports.modes import modes_of
from ..reports.policy import policies
from ..reports.report import build_report, side_by_side
from ..store import Selection, Store, load
from ..store.run import ENDED_BADLY, TOOL_ERRORS
from ..store.selection import between
from . import charts

FILE = "panel.html"
LONGEST_TEXT = 200
MOST = {"problems": 12, "cards": 18, "rows": 100, "failures": 6, "models": 30, "profiles": 20, "suites": 12, "marks": 5}
_HERE = Path(__file__).parent


def refresh(home: Home, config: Config) -> None:
    """Write `<home>/eval/panel.html` for all profiles, keeping the permissions that it was given."""
    selection, path = Selection(Home(home.root), reviews=False), home.eval_dir / FILE
    page = render(
        load(selection, brief=True), selection, config, [], now=time.time(), compact=config.panel == "compact"
    )
    private_dir(home.eval_dir)
    write_atomic(path, page.encode(), stat.S_IMODE(path.stat().st_mode) if path.exists() else 0o600)


def render(
    store: Store,
    selection: Selection,
    config: Config,
    notes: list[str],
    *,
    now: float,
    compact: bool = False,
    stale_after_s: float = STALLED_S,
) -> str:
    """The page. What had to be skipped in other files than the store is added to `notes`."""
    end = min(now, selection.until or now)
    found = problems(store, selection, now, end - WINDOW_S, lasting=True) if store.stored or store.newer else []
    script = (_HERE / "stale.js").read_text()
    context: dict[str, Any] = {
        "now": now,
        "zone": time.localtime(now).tm_zone,
        "end": end,
        "stale_after_s": stale_after_s,
        "compact": compact,
        "problems": found,
        "day": tally(kinds(between(store.history, end - WINDOW_S, selection.until))),
        "last_run": store.history[-1].at if store.history else None,
        "filters": [
            *filter(None, [selection.home.profile]),
            *selection.agent_types,
            *selection.models,
            *selection.hosts,
        ],
        "style": Markup((_HERE / "style.css").read_text()),
        "script": Markup(script),
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "most": MOST,
    }
    context |= _headline(found, store, context["day"]["runs"])
    if not compact:
        context |= _details(store, selection, config, notes, found)
    return _environment().get_template("page.html").render(context)


def _headline(found: list[Problem], store: Store, recent_runs: int) -> dict[str, str]:
    def jobs(*left_out: str) -> int:
        return len({problem.job for problem in found if problem.job and problem.kind not in left_out})

    if any(problem.kind == COLLECTOR for problem in found):
        state, headline = "bad", "The collector needs attention"
    elif troubled := jobs(TOOL_ERRORS):
        state, headline = "bad", f"{words.plural(troubled, 'job')} need{'s' * (troubled == 1)} attention"
    elif found:
        state, headline = "warn", f"{words.plural(jobs(), 'job')} finished with tool errors"
    elif not store.history:
        state, headline = "idle", "No runs pass the filters" if store.stored else "No runs yet"
    else:
        state, headline = ("good", "All jobs are well") if recent_runs else ("idle", "No runs in the last 24 hours")
    return {"state": state, "headline": headline}


def _details(
    store: Store, selection: Selection, config: Config, notes: list[str], found: list[Problem]
) -> dict[str, Any]:
    report = build_report(store, selection, config, notes, MAIN_METRICS)
    gravest = {problem.job: problem for problem in reversed(found)}
    rank = {problem.job: index for index, problem in reversed(list(enumerate(found)))}
    jobs = [row | {"job": (row["profile"], row["agent_type"])} for row in report["agent_types"]]
    jobs.sort(key=lambda row: (rank.get(row["job"], len(found)), -row["runs"]))
    marks = charts.placed_marks(report, MOST["marks"])
    for row in jobs[: MOST["cards"]]:
        row |= {"problem": gravest.get(row["job"]), "chart": charts.job_chart(row, marks)}
    unreadable: list[str] = []
    failures = {
        result: [
            {"run": run, "modes": modes_of(run)}
            for run in islice((run for run in reversed(store.runs) if run.labels.result == result), MOST["failures"])
        ]
        for result in (ENDED_BADLY, TOOL_ERRORS)
    }
    return {
        "report": report,
        "jobs": jobs,
        "marks": marks,
        "failures": failures,
        "models": side_by_side(report),
        "policies": policies(selection, unreadable),
        "unreadable": unreadable,
        "suites": [suite | {"chart": charts.suite_chart(suite)} for suite in report["suites"][: MOST["suites"]]],
        "skipped": store.skipped(),
    }


def _plain(value: object) -> object:
    """Whatever text is put in the page is visible and of bounded length; escaping follows."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return words.clip(printable(value[: LONGEST_TEXT + 1]), LONGEST_TEXT)
    return "-" if value is None else value


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_plain,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,
    )
    for function in (words.count, words.plural, words.percent, words.change, words.span, words.money, words.when):
        environment.filters[function.__name__] = function
    return environment
