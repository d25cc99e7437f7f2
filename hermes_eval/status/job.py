"""A job and its attempts: the unit that every answer speaks of."""

from dataclasses import dataclass, field

from ..hermes.cron import PAUSED, CronJob, Firing
from ..hermes.kanban import Card
from ..store import StoredRun
from ..store.facts import JobKey
from ..store.run import Labels
from ..store.selection import start
from .sightings import Sighting


@dataclass(slots=True, eq=False)
class Job:
    """A cron job or a card. The remaining runs of one agent type, such as chats, are gathered in one too.

    An attempt is an `attempts.Attempt` if something beyond the log is known of it, and else just its run.
    """

    key: JobKey
    profile: str
    agent_type: str  # by its latest name
    host: str | None = None  # tells apart the jobs of several stores; None with one store
    attempts: list[StoredRun] = field(default_factory=list)  # oldest first
    future_attempts: list[StoredRun] = field(default_factory=list)  # wrongly dated; none may pass for the latest
    read_from: float = 0  # some or all earlier attempts were not read; 0 if it has all
    cron: CronJob | None = None  # its entry in jobs.json
    firings: list[Firing] = field(default_factory=list)  # those that Hermes has, and those that we kept
    sightings: list[Sighting] = field(default_factory=list)  # the states that we saw a cron job in, oldest first
    running_since: float | None = None  # of a firing that is under way
    card: Card | None = None  # its row on a board
    removed: bool = False  # Hermes' store was read, and does not have it
    has_namesake: bool = False  # another cron job of its profile has the same agent type
    dismissed_at: float = 0  # when the user last dismissed it
    shown_host: str | None = None  # for people, and only if the question covers several hosts

    @property
    def job_id(self) -> str | None:
        """The id of a cron job, if its runs or its store tell it."""
        return self.key.id if self.key.kind == "cron" else None

    @property
    def card_id(self) -> str | None:
        """The id of a card."""
        return self.key.id if self.key.kind == "card" else None

    @property
    def name(self) -> str:
        """The agent type, with a cron job's id if that is needed to tell it from another."""
        if self.has_namesake and self.job_id:
            return f"{self.agent_type} [{self.job_id}]"
        return self.agent_type

    @property
    def is_cron(self) -> bool:
        """Whether the scheduler starts it."""
        return self.key.kind == "cron" or (self.key.kind == "type" and bool(self.attempts) and self.attempts[-1].cron)

    @property
    def is_paused(self) -> bool:
        """Whether a person has paused this cron job."""
        if self.cron:
            return self.cron.state == PAUSED and not self.cron.paused_by_hermes
        return bool(self.sightings) and self.sightings[-1].state == PAUSED

    @property
    def is_dismissed(self) -> bool:
        """Whether the user has dismissed it, and it has not run since."""
        return self.dismissed_at > max(map(start, self.attempts[-1:]), default=0)


def key_of(labels: Labels, card_id: str | None = None) -> JobKey:
    """Return the identity of the job of a run with these labels. A background review is no attempt at a job."""
    if labels.review:
        return JobKey.of(*labels.job, None, None)
    if labels.cron:
        return JobKey.of(*labels.job, labels.job_id, None)
    return JobKey.of(*labels.job, None, card_id)
