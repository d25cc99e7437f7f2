"""Everything that is known of one run: its record, its flags, its timeline and what the hooks saw."""

from collections import Counter
from dataclasses import dataclass, field

from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.homes import Home
from hermes_tool_policy.common.jsonl import JsonObject
from hermes_tool_policy.common.results import INLINE

from ..collector.logfiles import log_paths
from ..config import Config
from ..scoring.timeline import Step, timeline
from ..status.names import card_titles
from ..status.reasons import Flag, explain
from ..store import Store
from ..store.hooks import decisions_of, is_denial, profile_dirs, requests_of
from ..store.run import StoredRun, moment, number, text, texts
from ..store.selection import matches
from ..words import when
from .changes import Lead, leads
from .error_texts import ErrorText, error_texts
from .figures import Pricing


@dataclass(frozen=True, slots=True)
class Denial:
    """A tool call that the policy blocked, or in observe mode would have."""

    offset_s: float | None  # from the run's start
    tool: str | None
    rule: str | None
    mode: str | None
    blocked: bool
    paths: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Repeat:
    """Calls of one tool with the same arguments."""

    tool: str | None
    args_hash: str
    calls: int


@dataclass(frozen=True, slots=True)
class Request:
    """One API request, as the hook saw it before it was sent."""

    offset_s: float | None
    tool_count: float | None  # tools offered to the model
    approx_input_tokens: float | None


@dataclass
class Detail:
    """The answer of `show`. `denied`, `exact_repeats` and `requests` are None if the hooks did not see the run."""

    record: JsonObject = field(metadata=INLINE)
    result: str
    why: list[Flag]
    cost: float | None
    timeline: list[Step]  # empty once the log has rotated away
    denied: list[Denial] | None = None
    exact_repeats: list[Repeat] | None = None
    requests: list[Request] | None = None
    error_texts: list[ErrorText] = field(default_factory=list)
    lead: Lead | None = None  # for a regression
    card_title: str | None = None


class NoSuchRun(Error):
    """What the user typed fits no stored run."""


def find(runs: list[StoredRun], typed: str, home: Home | None = None) -> StoredRun:
    """The one run meant by the start of a run id or of a session id, or by `last`.

    A card's id means its latest run, and with a `home` so does its title.
    """
    prefix = typed.strip().lower()
    if prefix == "last" and runs:
        return runs[-1]
    found = [run for run in runs if (run.run_id or "").lower() == prefix]
    if not found:
        found = [run for run in runs if (run.run_id or "").lower().startswith(prefix)]
    if not found:
        found = [run for run in runs if any(session.lower().startswith(prefix) for session in run.sessions())]
    if not found:
        latest_by_card = {run.card_id: run for run in runs if run.card_id}
        titles = card_titles(home, latest_by_card) if home else {}
        found = [run for card_id, run in latest_by_card.items() if matches([typed], [card_id, titles.get(card_id, "")])]
    if not found or not prefix:
        raise NoSuchRun(f"no run or session id starts with {typed!r}; `hermes-eval runs` lists them")
    if len(found) > 1:
        latest = "".join(f"\n  {run.run_id}  {when(run.at)}  {run.labels.job[1]}" for run in found[-10:])
        raise Error(f"{typed!r} is ambiguous: it fits {len(found)} runs. Give more of one id:{latest}")
    return found[0]


def describe(run: StoredRun, store: Store, home: Home, config: Config) -> Detail:
    """The record of one of the store's runs, and what can be added to it."""
    record = run.record()
    folder = profile_dirs(home).get(run.labels.job[0])
    logs = log_paths(folder) if folder else []
    steps = timeline(logs, record)
    detail = Detail(record, run.labels.result, explain(run, config.settings), Pricing(config.prices).cost(run), steps)
    detail.error_texts = error_texts(home, run, logs, steps)
    detail.card_title = card_titles(home, [run.card_id]).get(run.card_id)
    if run.regressed:
        detail.lead = leads([run], store, home).get(run)
    sessions = set(run.sessions())
    turns = [other for other in store.unfiltered if not sessions.isdisjoint(other.sessions())]

    requests = [_request(run, line) for owner, line in requests_of(home, turns) if owner is run]
    detail.requests = requests or None
    calls: Counter[tuple[str | None, str | None]] = Counter()
    denied = []
    for owner, line in decisions_of(home, turns):
        if owner is run:
            calls[text(line.get("tool")), text(line.get("args_hash"))] += 1
            if is_denial(line):
                denied.append(_denial(run, line))
    if calls or (requests and run.metric("tool_calls") == 0):
        detail.denied = denied
        detail.exact_repeats = [Repeat(tool, args, n) for (tool, args), n in calls.items() if args and n > 1]
    return detail


def _request(run: StoredRun, line: JsonObject) -> Request:
    return Request(_offset(run, line), number(line.get("tool_count")), number(line.get("approx_input_tokens")))


def _denial(run: StoredRun, line: JsonObject) -> Denial:
    tool, rule, mode = text(line.get("tool")), text(line.get("rule")), text(line.get("mode"))
    return Denial(_offset(run, line), tool, rule, mode, line.get("blocked") is True, texts(line.get("paths")))


def _offset(run: StoredRun, line: JsonObject) -> float | None:
    at = moment(line.get("ts"))
    return round(at - run.at, 3) if at and run.at else None
