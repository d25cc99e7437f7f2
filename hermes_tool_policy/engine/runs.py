"""Which run an event belongs to, what kind of run that is, and what it has used so far.

A run is one turn with all its subagents. The store holds three kinds of record:

    agent:TASK      an Agent: the task's present turn, and the run that it counts toward
    run:KEY         that run's counts
    delegator:ID    the agent that last called delegate_task, by its turn and by its process
"""

from __future__ import annotations

import json
import os

from .counts import FileStore, MemoryStore
from .in_force import digest, read_regular
from .observers import label

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Store = FileStore | MemoryStore

SUBAGENT_TASKS = ("sa-", "subagent-")  # how the task id of a subagent starts


class Agent:
    """The main agent of a run, or one of its subagents, during one turn."""

    def __init__(self, run: str, kind: str, job_id: str | None, parents: list[str] | None = None) -> None:
        self.run, self.kind, self.job_id = run, kind, job_id
        self.parents = parents  # the sessions above a subagent, nearest first; None for a main agent
        self.turn: str | None = None
        self.session: str | None = None
        self.answered = False  # the model has replied in this turn
        self.estimate = 0  # Hermes' guess at the tokens of its last request
        self.is_paid = False  # the model of that request has a price above 0
        self.can_stop = False  # the middleware could have answered that request
        self.admitted = False  # that request has been counted, and has not yet reached the middleware
        self.stop_text: str | None = None  # set if that request is not to be sent
        self.over = False  # that request was past a limit
        self.reported = False  # the logs say that it is over a limit
        self.blocks_card = False  # the middleware has made a kanban_block call for it

    @classmethod
    def start(cls, session: str | None, turn: str | None) -> Agent:
        """Make the main agent of a new run.

        A cron run is told by its session id, because HERMES_CRON_SESSION stays set in a gateway after the job.
        """
        run = digest(ascii(turn).encode(), 8) if turn else os.urandom(8).hex()
        if session and session.startswith("cron_"):
            return cls(run, "cron", session.removeprefix("cron_").rsplit("_", 2)[0])
        return cls(run, "kanban" if os.environ.get("HERMES_KANBAN_TASK") else "chat", None)

    @classmethod
    def load(cls, record: dict[str, Any]) -> Agent | None:
        """Rebuild an agent from its stored `vars()`, or return None for an empty record."""
        if "run" not in record:
            return None
        agent = cls("", "", None)
        vars(agent).update(record)
        return agent

    @property
    def owns_card(self) -> bool:
        """Tell whether this agent is a kanban worker, and not one of a worker's subagents."""
        return self.kind == "kanban" and self.parents is None

    def child(self) -> Agent:
        """Make a subagent of this agent, which counts toward the same run."""
        parents = [self.session] if self.session else []
        return Agent(self.run, self.kind, self.job_id, parents + (self.parents or []))


class Runs:
    """Looks up and updates the run of one event, given as its `fields`. `process` is the id of Hermes' process."""

    def __init__(self, store: Store, process: int, fields: dict[str, object]) -> None:
        self._store, self._process, self._fields = store, process, fields
        self._session, self._turn = label(fields.get("session_id")), label(fields.get("turn_id"))
        self._task = label(fields.get("task_id")) or self._session
        if self._turn and f":{self._task}:" not in self._turn:  # Hermes' own ids name their task, and are unique
            self._turn = f"{self._session}:{self._turn}"

    def new_agent(self) -> Agent:
        """Make an agent from the event's own ids, without looking anything up."""
        return Agent.start(self._session, self._turn)

    def agent(self, event: str) -> Agent:
        """Look up the event's agent by its task, and start a new one if the event begins a turn.

        The task is the key because a tool call has no other id inside execute_code, or up to Hermes 0.15.
        """
        if not self._task:
            return self.new_agent()
        with self._store:
            known = agent = Agent.load(self._store.get(f"agent:{self._task}"))
            if agent is None and self._task.startswith(SUBAGENT_TASKS):
                agent = self._child_of(self._process)  # `subagent_start` did not name the parent
            if agent is None or self._starts_a_turn(agent, event):
                agent = self.new_agent()
            ids = self._turn or agent.turn, self._session or agent.session
            if agent is not known or ids != (agent.turn, agent.session):
                agent.turn, agent.session = ids
                self._store.put(f"agent:{self._task}", vars(agent).copy())
        return agent

    def _starts_a_turn(self, agent: Agent, event: str) -> bool:
        if agent.parents is not None:
            return False
        if self._turn:
            return self._turn != agent.turn
        return event == "pre_api_request" and agent.answered and self._fields.get("api_call_count") == 1

    def update(self, agent: Agent, **changes: object) -> None:
        """Change some fields of the event's agent, and keep them."""
        vars(agent).update(changes)
        with self._store:
            record = self._store.get(f"agent:{self._task}")
            if record.get("run") == agent.run:
                self._store.put(f"agent:{self._task}", record | changes)

    def add(self, agent: Agent, amounts: dict[str, float]) -> dict[str, float]:
        """Add to the counts of the agent's run, and return them as they were before."""
        with self._store:
            before = self._store.get(f"run:{agent.run}")
            after = {name: before.get(name, 0) + amount for name, amount in amounts.items()}
            self._store.put(f"run:{agent.run}", before | after)
        return before

    def note_delegation(self, agent: Agent) -> None:
        """Remember that the agent is about to start subagents."""
        with self._store:
            for key in (label(self._fields.get("turn_id")), self._process):
                self._store.put(f"delegator:{key}", vars(agent).copy())

    def note_subagent(self) -> None:
        """Tie the subagent of a `subagent_start` event to its parent's run."""
        with self._store:
            child = self._child_of(label(self._fields.get("parent_turn_id")))
            if child:
                self._store.put(f"agent:{self._fields.get('child_subagent_id')}", vars(child))

    def _child_of(self, key: str | int | None) -> Agent | None:
        parent = Agent.load(self._store.get(f"delegator:{key}"))
        return parent.child() if parent else None


def read_cron_jobs(profile_dir: str) -> list[dict[str, Any]]:
    """Read the profile's cron jobs from Hermes' jobs.json. Raises OSError, or ValueError for a damaged file."""
    jobs = json.loads(read_regular(f"{profile_dir}/cron/jobs.json"), strict=False)
    if isinstance(jobs, dict):
        jobs = jobs.get("jobs")
    if not isinstance(jobs, list):
        raise ValueError("it has no list of jobs")
    return [job for job in jobs if isinstance(job, dict) and "id" in job]


def cron_jobs(profile_dir: str) -> dict[str, str]:
    """Return the names of the profile's cron jobs by their ids, or nothing if jobs.json cannot be read."""
    try:
        return {str(job["id"]): str(job.get("name") or "") for job in read_cron_jobs(profile_dir)}
    except (OSError, ValueError):
        return {}
