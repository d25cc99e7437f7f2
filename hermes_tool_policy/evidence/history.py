"""Read a profile's recorded calls and requests in order, and count what each run has used."""

import bisect
import functools
import heapq
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ..engine.days import Day
from ..engine.limits import COST_DIGITS, DAY_LIMITS
from ..engine.observers import TokenUsage, count_of
from ..engine.pricing import listed_price
from ..engine.rules import Policy
from ..engine.runs import SUBAGENT_TASKS, Agent, cron_jobs
from ..engine.tools import KINDS_OF_RUN, canonical
from ..logs import Line, moment, read_decisions, read_metrics, text

Run = tuple[str | None, str | None, int]

_REQUEST, _REPLY = "pre_api_request", "post_api_request"


@dataclass
class Event:
    """A tool call, a request to the model, or its reply."""

    line: Line
    run: Run | None  # its turn; None if the line has no id at all
    budget: Run | str | None  # what limits count over: the turn with its subagents, where the log joins them
    kinds: tuple[str, ...]  # the kind of its run, or those that it may be
    job_id: str | None
    job_name: str | None

    @property
    def is_call(self) -> bool:
        return text(self.line, "tool") is not None

    @property
    def is_request(self) -> bool:
        return self.line.get("event") == _REQUEST

    def policies(self, policy: Policy) -> list[Policy]:
        """Return the policy for the event's run, with its override.

        There are several if the run's kind was not logged.
        """
        return list(dict.fromkeys(policy.for_run(kind, self.job_id, self.job_name) for kind in self.kinds))


class History:
    """The decision log and the metrics log of one profile, read as one series of events. A run is one turn."""

    def __init__(self, profile_dir: Path, days: float | None = None) -> None:
        self.profile_dir = profile_dir
        self.since = time.time() - days * 86400 if days else None

    def events(self) -> Iterator[Event]:
        """Yield the events of the period, oldest first."""
        jobs = cron_jobs(str(self.profile_dir))
        latest_turn: dict[str, Run] = {}
        calls = (line for line in read_decisions(self.profile_dir) if text(line, "tool"))
        requests = (line for line in read_metrics(self.profile_dir) if line.get("event") in (_REQUEST, _REPLY))
        for line in heapq.merge(calls, requests, key=lambda line: moment(line) or 0):
            run = self._run_of(line, latest_turn)
            if self.since and (moment(line) or 0) < self.since:
                continue
            kinds, job_id = self._kinds_of(line)
            yield Event(line, run, text(line, "run") or run, kinds, job_id, jobs.get(job_id or ""))

    def _run_of(self, line: Line, latest_turn: dict[str, Run]) -> Run | None:
        """Return the key of the turn that a log line belongs to, or None if the line has no id.

        Up to 0.15 Hermes gives no turn id, so a task's turns are told apart by their first request.
        """
        task, turn, session = text(line, "task_id"), text(line, "turn_id"), text(line, "session_id")
        if turn:
            # Hermes' own turn ids name their task and outlast a change of session. Any other counts within its session.
            run: Run = (None if f":{task}:" in turn else session, turn, 0)
            if task:
                latest_turn[task] = run
            return run
        if task in latest_turn:  # a call from inside execute_code
            return latest_turn[task]
        if task or session:
            return session, task, bisect.bisect(self._turn_starts.get(task or session, []), moment(line) or 0)
        return None

    def _kinds_of(self, line: Line) -> tuple[tuple[str, ...], str | None]:
        """Return the kinds that a line's run may be of, and the id of its cron job.

        A request's line has neither, so they are taken from the calls of the same run.
        """
        if line.get("kind") in KINDS_OF_RUN:
            return (line["kind"],), text(line, "job_id")
        if text(line, "run") and line["run"] in self._kinds_by_run:
            return self._kinds_by_run[line["run"]]
        job_id = Agent.start(text(line, "session_id"), "").job_id
        if job_id:
            return ("cron",), job_id
        if not text(line, "session_id") or str(line.get("task_id")).startswith(SUBAGENT_TASKS):
            return KINDS_OF_RUN, None
        return ("chat", "kanban"), None

    @functools.cached_property
    def _kinds_by_run(self) -> dict[str, tuple[tuple[str, ...], str | None]]:
        lines = read_decisions(self.profile_dir)
        return {
            line["run"]: self._kinds_of(line)
            for line in lines
            if text(line, "run") and line.get("kind") in KINDS_OF_RUN
        }

    @functools.cached_property
    def _turn_starts(self) -> dict[str | None, list[float]]:
        starts = defaultdict(list)
        for line in read_metrics(self.profile_dir):
            at = moment(line)
            if at and line.get("event") == _REQUEST and line.get("api_call_count") == 1:
                starts[text(line, "task_id") or text(line, "session_id")].append(at)
        return {task: sorted(times) for task, times in starts.items()}


class Usage:
    """What each run and each day has used, counted as the hooks count it for `limits`.

    A reply is priced by the given manifest's `prices`. If those lack its model, it costs what the hook logged.
    """

    def __init__(self, policy: Policy) -> None:
        self._prices = policy.prices
        self._runs: dict[Run | str, dict[str, float]] = defaultdict(lambda: defaultdict(int))
        self._days: dict[str, Day] = defaultdict(Day)  # by local date
        self._estimates: dict[Run | None, int] = {}  # Hermes' guess at each turn's last request
        self._paid_models: set[str] = set()  # those with a reply that cost something

    def of(self, event: Event) -> dict[str, float]:
        """Return the counts of an event's run so far, and those of its day. A count that is missing reads as 0."""
        counts: dict[str, float] = defaultdict(int)
        if event.budget:
            counts = self._runs[event.budget]
        counts.update(self._days[_day(event)].by_limit())
        return counts

    def is_paid(self, event: Event) -> bool:
        """Tell whether the model of a request is known to cost something."""
        model = text(event.line, "model") or ""
        price = listed_price(self._prices, model)
        if price:
            return any(price)
        return model in self._paid_models

    def add(self, event: Event, *, denied: bool = False) -> None:
        """Count a tool call, a request or a reply."""
        counts = self.of(event)
        if event.is_call:
            counts["tool_calls"] += 1
            counts["denied_calls" if denied else f"calls:{canonical(event.line['tool'])}"] += 1
        elif event.is_request:
            counts["api_calls"] += 1
            self._estimates[event.run] = count_of(event.line, "approx_input_tokens")
        else:
            tokens = TokenUsage(event.line, self._estimates.get(event.run, 0))
            cost = self._cost(event.line, tokens)
            counts["tokens"] += tokens.total
            counts["cost"] += cost
            day = self._days[_day(event)]
            day.tokens += tokens.total
            day.cost += cost

    def _cost(self, reply: Line, tokens: TokenUsage) -> float:
        model = text(reply, "model") or ""
        price, logged = listed_price(self._prices, model), reply.get("cost")
        if price:
            return tokens.cost(price)
        if isinstance(logged, int | float) and logged > 0:
            self._paid_models.add(model)
            return logged
        return 0

    def peak(self, name: str) -> float | None:
        """Return the most that one run has used of a count, or one day of a day limit. None means none at all."""
        counted = list(self._runs.values())
        if name in DAY_LIMITS:
            counted = [day.by_limit() for day in self._days.values()]
        most = max((counts.get(name, 0) for counts in counted), default=0)
        return round(most, COST_DIGITS) or None


def _day(event: Event) -> str:
    return time.strftime("%Y-%m-%d", time.localtime(max(moment(event.line) or 0, 0)))


def strings(line: Line, key: str) -> list[str]:
    """Return the texts in a list field of a log line."""
    value = line.get(key)
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []
