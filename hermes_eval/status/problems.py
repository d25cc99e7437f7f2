"""Define a problem, which is what a person should act on, and the query that sources of problems answer."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from ..store.run import ENDED_BADLY, TOOL_ERRORS
from ..store.times import DAY, iso
from ..words import card_name, job_name, when
from .job import Job
from .snapshot import Snapshot

WINDOW_S = DAY
SAMPLES = 3
JOBS_COMMAND = "hermes-eval jobs"
COLLECTOR, MISSING, STORE, CLOCK = "collector", "missing", "store", "clock"
BLOCKED, REGRESSIONS = "blocked", "regressions"
POLICY, GATE, LEVEL, JUDGE = "policy", "gate", "level", "judge"


class Kind(NamedTuple):
    """How one kind of problem is shown and remembered."""

    label: str
    icon: str  # a symbol of panel/page.html; with `warn` the panel is amber, with the others red
    recurs: bool = False  # its keys hold no time, so `check --once` forgets them when the trouble is over


KINDS = {  # the gravest first
    COLLECTOR: Kind("Collector", "bad", recurs=True),
    POLICY: Kind("Policy off", "bad", recurs=True),
    MISSING: Kind("Missing", "late"),
    ENDED_BADLY: Kind("Ended badly", "bad"),
    GATE: Kind("Suite gate", "bad"),
    LEVEL: Kind("Alert level", "bad", recurs=True),
    REGRESSIONS: Kind("Regressed", "up"),
    STORE: Kind("Unreadable", "warn", recurs=True),
    CLOCK: Kind("Wrong time", "warn", recurs=True),
    JUDGE: Kind("Judge", "warn"),
    BLOCKED: Kind("Blocked", "warn"),
    TOOL_ERRORS: Kind("Tool errors", "warn"),
}


@dataclass(frozen=True)
class Subject:
    """What has a problem: a job, a card, an agent type, or a part such as the collector."""

    name: str  # for people
    profile: str | None = None
    agent_type: str | None = None
    job_id: str | None = None
    card_id: str | None = None
    host: str | None = None  # only if the question covers several hosts

    @classmethod
    def of(cls, job: Job) -> "Subject":
        """Name a job by its agent type, and a card also by its id and title."""
        name = job.name
        if job.card_id:
            name = f"{name} {card_name(job.card_id, job.card.title if job.card else None)}"
        return cls(name, job.profile, job.agent_type, job.job_id, job.card_id, job.shown_host)

    @property
    def id(self) -> str:
        """A name that outlasts a job's change of name, and a card's change of assignee."""
        own_id = f"{self.profile}/{self.name}" if self.profile else self.name
        if self.card_id:
            own_id = f"card/{self.card_id}"
        elif self.job_id:
            own_id = f"job/{self.profile}/{self.job_id}"
        return f"{own_id}@{self.host}" if self.host else own_id

    @property
    def is_job(self) -> bool:
        """Whether it is something that runs, and not a part such as the collector."""
        return self.agent_type is not None

    @property
    def label(self) -> str:
        """The name that its owner knows it by: a cron job's own name, or a card's title."""
        if self.card_id:
            return self.name.partition(self.card_id)[2].strip() or self.card_id
        return self.name.removeprefix("cron:")

    @property
    def title(self) -> str:
        """The subject's name, with the profile unless that is the default one, and the host if there are several."""
        return job_name(self.profile or "default", self.name, self.host)


@dataclass(frozen=True)
class Lead:
    """The nearest change before a regression. It may be the cause; nothing proves that."""

    at: str | None  # when the regressed job first ran with it
    kind: str
    summary: str
    diff: str

    def __str__(self) -> str:
        return f"A lead, not proof: the nearest change before it is {self.summary}, first seen {when(self.at)}"


@dataclass
class Problem:
    """One thing to tell the operator."""

    kind: str  # a key of KINDS
    subject: Subject
    since: float | None  # when it began, in epoch seconds
    summary: str  # what happened, in a few words that follow the subject's title
    detail: str  # its cause, or what to do
    keys: list[str]  # each starts with a kind; a new one is news, and the stored ones must keep matching
    command: str  # one that shows more
    samples: list[str] = field(default_factory=list)  # run ids, the latest first
    ongoing: bool = True  # False if the job's latest attempt does not have it
    topic: str = ""  # tells apart the problems of one kind that a part has at once
    cause: str = ""  # `KIND OF CAUSE: SIGNATURE`, equal for equal causes; an open alert tells a new one
    flapping: bool = False  # the job fails and recovers by turns
    usual: dict[str, float] = field(default_factory=dict)  # of a regression: each metric's median before it
    lead: Lead | None = None  # for a regression
    muted_until: float | None = None  # while it is muted, `notify` does not send it

    @property
    def id(self) -> str:
        """A name that stays the same for as long as the trouble lasts, however many runs it comes to affect."""
        return f"{self.kind}/{self.subject.id}/{self.topic}".removesuffix("/")

    def to_json(self) -> dict[str, object]:
        """Return the problem as `check --json` gives it."""
        subject = self.subject
        return {
            "id": self.id,
            "kind": self.kind,
            "profile": subject.profile,
            "agent_type": subject.agent_type,
            "job_id": subject.job_id,
            "card_id": subject.card_id,
            "name": subject.name,
            "host": subject.host,
            "since": iso(self.since),
            "summary": self.summary,
            "detail": self.detail,
            "ongoing": self.ongoing,
            "flapping": self.flapping,
            "samples": self.samples,
            "command": self.command,
            "lead": self.lead,
            "muted": self.muted_until is not None,
            "muted_until": iso(self.muted_until),
        }


@dataclass
class ProblemQuery:
    """Which problems of a snapshot are asked for."""

    snapshot: Snapshot
    since: float  # a trouble that was over by then is left out
    told: Collection[str] | None = None  # if only news is wanted: the keys of the problems that were told
    period_only: bool = False  # also leave out a failure from before `since` that no later attempt has mended
    ignore: Collection[str] = ()  # kinds of problem

    @classmethod
    def current(cls, snapshot: Snapshot) -> "ProblemQuery":
        """Ask for what is wrong now, and what went wrong in the last 24 hours."""
        return cls(snapshot, snapshot.end - WINDOW_S)

    def wants(self, problem: Problem) -> bool:
        """Say whether a problem is of a kind that is asked for, and has a key that was not told."""
        return problem.kind not in self.ignore and not all(map(self.is_told, problem.keys))

    def is_told(self, key: str) -> bool:
        """Say whether this key of a problem is no news."""
        return self.told is not None and key in self.told
