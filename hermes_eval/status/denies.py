"""Find the calls of each run that the policy blocked. Hermes logs a blocked `terminal` call as a success."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from hermes_tool_policy.common.homes import Home

from ..store.facts import Fact
from ..store.hook_index import BLOCKED, DELEGATION, HookLogs
from ..store.hooks import decisions_of, profile_dirs
from ..store.run import ENDED_BADLY, TOOL_ERRORS, StoredRun, mapping, number, text
from ..store.selection import start
from ..store.times import DAY
from .attempts import TERMINAL_DENIED, overruled
from .job import key_of

DENIES = "denies"  # the type of the fact
OVER_LIMIT = "over_limit"
ZONE_SLACK_S = 2 * DAY  # the log may have been read in a wrong time zone


@dataclass
class Denies:
    """What the decision log says of one run in which the policy blocked something."""

    calls: int = 0  # that the policy saw
    terminal_calls: int = 0
    terminal_denied: int = 0
    rules: Counter[str] = field(default_factory=Counter)  # the blocked calls by rule
    limit: str | None = None  # the one that stopped the run or its subagent

    @property
    def cause(self) -> str | None:
        """The way in which this kept the run from doing its job, if it did."""
        if self.limit:
            return OVER_LIMIT
        if self.terminal_denied and self.terminal_denied == self.terminal_calls:
            return TERMINAL_DENIED
        return None

    def to_fact(self, run: StoredRun) -> Fact:
        """Return the line that keeps these denies after the decision log has rotated."""
        failure = self.cause and f"{self.cause} {self.limit or ''}".strip()
        details = vars(self) | {"rules": dict(self.rules)}
        return Fact(DENIES, str(run.run_id), key_of(run.labels, run.card_id), start(run), details, failure)

    @classmethod
    def of(cls, fact: Fact) -> "Denies":
        """Read stored denies."""
        counts = [int(number(fact.details.get(key)) or 0) for key in ("calls", "terminal_calls", "terminal_denied")]
        rules = Counter({rule: int(number(count) or 0) for rule, count in mapping(fact.details.get("rules")).items()})
        return cls(counts[0], counts[1], counts[2], rules, text(fact.details.get("limit")))


def logged_denies(home: Home, runs: Sequence[StoredRun]) -> dict[StoredRun, Denies]:
    """Read the denies of these ordered runs from the decision logs. Raises OSError."""
    sessions, limits = _blocked_sessions(home, runs)
    found: dict[StoredRun, Denies] = {}
    if not sessions:
        return found
    for run, line in decisions_of(home, [run for run in runs if not sessions.isdisjoint(run.sessions())]):
        denies = found.setdefault(run, Denies())
        is_blocked = line.get("blocked") is True
        denies.calls += 1
        denies.limit = limits.get(text(line.get("run"))) or denies.limit
        if is_blocked:
            denies.rules[text(line.get("rule")) or "?"] += 1
        if line.get("tool") == "terminal":
            denies.terminal_calls += 1
            denies.terminal_denied += is_blocked
    return {run: denies for run, denies in found.items() if denies.rules or denies.limit}


def with_denies(run: StoredRun, denies: Denies) -> StoredRun:
    """Return the run as failed if it met a limit, or if all its `terminal` calls were blocked."""
    if denies.cause is None or run.labels.result == ENDED_BADLY:
        return run
    is_watched = not run.cron and not run.card_id  # in a chat, somebody saw the refusal
    result = TOOL_ERRORS if is_watched and denies.cause == TERMINAL_DENIED else ENDED_BADLY
    return overruled(run, denies.cause, denies.limit, result)


def _blocked_sessions(home: Home, runs: Sequence[StoredRun]) -> tuple[set[str | None], dict[str | None, str]]:
    """Return the sessions that had a call blocked, and by the policy's `run` key the limit that blocked one."""
    since = until = None
    if runs and runs[0].at:
        since, until = runs[0].at - ZONE_SLACK_S, start(runs[-1]) + ZONE_SLACK_S
    sessions = set()
    limits: dict[str | None, str] = {}
    delegations = set()  # a limit that a subagent meets is its parent's too
    for profile in filter(home.includes, profile_dirs(home)):
        for line in HookLogs(home, profile).notable_decisions((BLOCKED, DELEGATION), since, until):
            run, session, rule = text(line.get("run")), text(line.get("session_id")), text(line.get("rule")) or ""
            if line.get("blocked") is not True:
                delegations.add((run, session))
                continue
            sessions.add(session)
            if run and rule.startswith("limits."):
                limits.setdefault(run, rule.removeprefix("limits."))
    return sessions | {session for run, session in delegations if run in limits}, limits
