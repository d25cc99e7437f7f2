"""Count what a run uses, and hold it to its limits. A fault here leaves a limit unheld, and never stops a run."""

from __future__ import annotations

import os

from . import counts, days
from .checks.base import MARKER
from .limits import COST_LIMITS, DAY_LIMITS, TOOL_LIMITS, Reached, amount, reached
from .observers import TokenUsage, label
from .rules import Policy
from .runs import Runs, cron_jobs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..common.prices import Price

_in_memory: dict[str, counts.MemoryStore] = {}  # the plugin's runs, by profile


def runs_of(profile_dir: str, fields: dict[str, object], adapter: str) -> Runs:
    """Open the runs that an adapter keeps. The shell hook is a new process at each event, so it keeps them in files."""
    if adapter == "shell":
        return Runs(counts.FileStore(profile_dir), os.getppid(), fields)
    store = _in_memory.get(profile_dir) or _in_memory.setdefault(profile_dir, counts.MemoryStore())
    return Runs(store, 0, fields)


class Budget:
    """Counts one event toward its run, and holds the run to its limits.

    `agent` is the agent that caused the event, and `policy` is the manifest under the override that fits its run.
    """

    def __init__(self, profile_dir: str, policy: Policy, event: str, fields: dict[str, object], adapter: str) -> None:
        self._profile_dir, self._adapter, self._fields = profile_dir, adapter, fields
        self._manifest = policy
        self._runs = runs_of(profile_dir, fields, adapter)
        try:
            self.agent = self._runs.agent(event)
        except Exception:
            self.agent = self._runs.new_agent()
        job_name = None
        if policy.overrides and self.agent.job_id:
            job_name = cron_jobs(profile_dir).get(self.agent.job_id)
        self.policy = policy.for_run(self.agent.kind, self.agent.job_id, job_name)
        self.newly_over: Reached | None = None  # set by the event at which the agent first meets a limit

    def _add(self, amounts: dict[str, float]) -> dict[str, float] | None:
        """Add to the run's counts, and return them as they were before. Return None if they cannot be kept."""
        try:
            return self._runs.add(self.agent, amounts)
        except Exception:
            return None

    def _reached(self, used: dict[str, float], names: tuple[str, ...] | None = None) -> Reached | None:
        """Return the first limit that the run's counts or the day's have reached. `names` narrows the limits."""
        limits = self.policy.limits
        if not limits or self.policy.mode == "describe":
            return None
        try:
            if names is None and limits.keys() & DAY_LIMITS:
                used = used | days.counter_for_today(self._profile_dir).used().by_limit()
            return reached(limits, used, names, self.agent.is_paid)
        except Exception:
            return None

    def _price(self) -> Price | None:
        """Return the price of the event's model. The shell hook loads the pricing code only if it has a use for it."""
        if self._adapter == "shell" and not self._manifest.prices:
            return None
        from .pricing import find_price

        return find_price(self._manifest.prices, self._fields)

    def start_call(self, tool: str) -> tuple[int | None, Reached | None]:
        """Count a tool call, before it is decided so that parallel calls see each other.

        Returns how many calls to this tool ran before it (None if unknown), and the limit that forbids it.
        """
        used = self._add({"tool_calls": 1, f"calls:{tool}": 1})
        if used is None:
            return None, self._reached({})
        earlier = int(used.get(f"calls:{tool}", 0))
        if self.agent.can_stop and not self.agent.over:  # this reply's calls run, and the next request is stopped
            return earlier, self._reached(used, TOOL_LIMITS)
        return earlier, self._reached(used)

    def end_call(self, tool: str, denied: bool) -> None:
        """Count the decision on a call that `start_call` has counted.

        A denied call does not count toward `max_calls`.
        """
        if denied:
            self._add({"denied_calls": 1, f"calls:{tool}": -1})
        if tool == "delegate_task":
            self._runs.note_delegation(self.agent)

    def start_request(self, can_stop: bool, estimate: int) -> None:
        """Count a request to the model or, if it is past a limit and can be stopped, set the agent's `stop_text`."""
        if self.policy.limits.keys() & COST_LIMITS:
            self.note(is_paid=any(self._price() or ()))
        limit = self._reached(self._add({"api_calls": 1}) or {})
        stop_text = None
        if limit and can_stop:
            self.report(limit)
            if self.policy.mode == "enforce":
                stop_text = limit.stop_text()
                self._add({"api_calls": -1})
        changes = {"can_stop": can_stop, "estimate": estimate, "over": limit is not None, "stop_text": stop_text}
        self._runs.update(self.agent, admitted=True, **changes)

    def end_request(self, figures: dict[str, Any]) -> float | None:
        """Count the tokens and the cost of a reply, and return the cost. It is None if the model has no price."""
        usage = TokenUsage(figures, self.agent.estimate)
        reply, price, cost = days.Day(usage.total), self._price(), None
        if price:
            reply.cost = cost = usage.cost(price)
        else:
            reply.unpriced = [label(self._fields.get("model")) or "(unnamed)"]
        days.counter_for_today(self._profile_dir).add(reply)
        self._add({"tokens": reply.tokens, "cost": reply.cost})
        self._runs.update(self.agent, answered=True)
        return cost

    def note(self, **changes: object) -> None:
        """Change some fields of the agent."""
        self._runs.update(self.agent, **changes)

    def report(self, limit: Reached) -> None:
        """Have a reached limit logged, once for each agent. Hermes' own log gets the line that the scorer reads."""
        if self.agent.reported:
            return
        self.newly_over = limit
        if self._adapter == "plugin" and self.policy.mode == "enforce":
            import logging

            sessions = f"session={self.agent.session}" + "".join(f" parent={up}" for up in self.agent.parents or ())
            figures = f"limit={limit.name} used={amount(limit.used)} max={amount(limit.most)}"
            logging.getLogger("hermes_tool_policy").warning("%s over_limit: %s %s", MARKER, figures, sessions)
        self.note(reported=True)
