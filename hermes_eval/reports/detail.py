"""Everything that is known of one run: its record, its flags, its timeline and what the hooks saw."""

from collections import Counter
from dataclasses import dataclass, field

from hermes_tool_policy.common.jsonl import JsonObject
from hermes_tool_policy.common.results import INLINE

from ..collector.logfiles import log_paths
from ..grading.results import Check
from ..pricing import ModelCost
from ..scoring.timeline import Step, timeline
from ..status.costs import read_costs
from ..status.problems import Lead
from ..status.reasons import Flag, explain
from ..status.snapshot import Snapshot
from ..store.hooks import decisions_of, is_denial, profile_dirs, requests_of
from ..store.run import StoredRun, moment, number, text, texts
from .changes import leads
from .error_texts import ErrorText, error_texts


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
    checks: list[Check] = field(default_factory=list)  # of an attempt at a cron job or a card
    currency: str | None = None  # None if neither config.yaml nor Hermes gives any price
    cost_by_model: dict[str, ModelCost] = field(default_factory=dict)


def describe(run: StoredRun, snapshot: Snapshot) -> Detail:
    """Return the record of one of the snapshot's runs, and what can be added to it."""
    store, home, config = snapshot.store, snapshot.selection.home, snapshot.config
    record = run.record()
    folder = profile_dirs(home).get(run.labels.job[0])
    logs = log_paths(folder) if folder else []
    steps = timeline(logs, record)
    detail = Detail(record, run.labels.result, explain(run, config.settings), None, steps)
    other_turns = [turn for turn in store.unfiltered if turn.session_id == run.session_id and turn.run_id != run.run_id]
    costs = read_costs(snapshot, [*other_turns, run])
    if costs:
        cost = costs.of(run)
        detail.cost, detail.currency, detail.cost_by_model = cost.amount, costs.pricing.currency, cost.models
    detail.error_texts = error_texts(home, run, logs, steps)
    detail.card_title = next((card.title for card in snapshot.hermes.cards if card.id == run.card_id), None)
    for job in snapshot.cron_jobs + snapshot.cards:
        if run in job.attempts or run in job.future_attempts:
            detail.checks = snapshot.grades.checks_of(job, run)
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
