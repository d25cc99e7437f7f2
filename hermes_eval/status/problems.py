"""What a problem is, and what a source of problems is given to look at."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from ..reports.changes import Lead
from ..store import Selection
from ..store.run import ENDED_BADLY, TOOL_ERRORS
from ..store.times import DAY, iso
from ..words import card_name, job_name
from .snapshot import Survey, Work

WINDOW_S = DAY
JOBS_COMMAND = "hermes-eval jobs"
COLLECTOR, MISSING, STORE, CLOCK = "collector", "missing", "store", "clock"
BLOCKED, REGRESSIONS = "blocked", "regressions"
POLICY, GATE, LEVEL = "policy", "gate", "level"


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

    @classmethod
    def of(cls, work: Work) -> "Subject":
        """It goes by its agent type, and a card also by its id and title."""
        name = work.name
        if work.card_id:
            name = f"{name} {card_name(work.card_id, work.card.title if work.card else None)}"
        return cls(name, work.profile, work.agent_type, work.job_id, work.card_id)

    @property
    def id(self) -> str:
        """It outlasts a job's change of name, and a card's change of assignee."""
        if self.card_id:
            return f"card/{self.card_id}"
        if self.job_id:
            return f"job/{self.profile}/{self.job_id}"
        return f"{self.profile}/{self.name}" if self.profile else self.name

    @property
    def title(self) -> str:
        """Its name, with the profile unless that is the default one."""
        return job_name(self.profile or "default", self.name)


@dataclass
class Problem:
    """One thing to tell the operator."""

    kind: str  # a key of KINDS
    subject: Subject
    since: float | None  # when it began, in epoch seconds
    summary: str  # what happened, in a few words that follow the subject's title
    detail: str  # its cause, or what to do
    keys: list[str]  # each starts with the kind; a new one is news to `check --once`, so their form must not change
    command: str  # one that shows more
    samples: list[str] = field(default_factory=list)  # run ids, the latest first
    ongoing: bool = True  # False if the job's latest run does not have it
    topic: str = ""  # tells apart the problems of one kind that a subject has at once
    lead: Lead | None = None  # for a regression
    muted_until: float | None = None  # while it is muted, `notify` does not send it

    @property
    def id(self) -> str:
        """The same from check to check for as long as the trouble lasts, however many runs it comes to affect."""
        return f"{self.kind}/{self.subject.id}/{self.topic}".removesuffix("/")

    def to_json(self) -> dict[str, object]:
        """As `check --json` gives it."""
        who = {name: getattr(self.subject, name) for name in ("profile", "agent_type", "job_id", "card_id", "name")}
        what = {name: getattr(self, name) for name in ("summary", "detail", "ongoing", "samples", "command", "lead")}
        mute = {"muted": self.muted_until is not None, "muted_until": iso(self.muted_until)}
        return {"id": self.id, "kind": self.kind, **who, "since": iso(self.since), **what, **mute}


@dataclass
class Situation:
    """What a source of problems looks at."""

    survey: Survey  # the runs, joined to Hermes' stores
    selection: Selection
    since: float  # runs that ended earlier are past
    told: Collection[str] = ()  # keys of problems; a source may leave out the runs that they stand for
    lasting: bool = False  # whether a job's latest failure counts after `since` even without Hermes' stores

    @classmethod
    def of(cls, survey: Survey, selection: Selection, last_check: float | None = None) -> "Situation":
        """Look at the period asked for, or else from a day before the last check."""
        if selection.since is not None:
            return cls(survey, selection, selection.since)
        return cls(survey, selection, min(selection.until or survey.now, last_check or survey.now) - WINDOW_S)

    @property
    def now(self) -> float:
        """When the question was asked."""
        return self.survey.now

    @property
    def end(self) -> float:
        """The moment that the question is about. Hermes' stores tell the state of things only if that is now."""
        return min(self.now, self.selection.until or self.now)
