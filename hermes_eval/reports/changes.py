"""Find the changes that nobody marked: each edit once, however many jobs showed it."""

import hashlib
import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.homes import Home
from hermes_tool_policy.common.words import counted

from ..status.problems import REGRESSIONS, Lead, Problem
from ..status.snapshot import Snapshot
from ..store import Store, StoredRun
from ..store.hooks import decisions_of
from ..store.marks import read_marks
from ..store.run import ProfileAndType, moment, text
from ..store.selection import start
from ..store.times import iso
from .edits import Edit, Kind, find_edits, job_of

CHANGE_ID = re.compile(r"c-[0-9a-f]{3,8}|last[- ]change")
MOST_SWITCHES = 3  # two settings that take turns more often are both in use, as in chats with a choice of models
LEAD_RUNS = 50  # how many runs of its job before a regression are searched for a change
_VERBS = {"+": "added", "-": "removed"}
_TEXTS = {"system_prompt": "system prompt", "job_prompt": "job's prompt", "skills": "job's skills"}


@dataclass
class Change:
    """One edit, and the jobs that ran with it."""

    kind: Kind
    first_run: StoredRun  # that shows it
    at: float  # when that run started; the edit itself was made after `not_before`
    not_before: float
    lines: tuple[str, ...]  # that went and came, each after a `-` or `+`
    jobs: list[str] = field(default_factory=list)  # agent types
    job_ids: set[str] = field(default_factory=set)  # of those that are cron jobs
    mark: str | None = None  # of a mark made between the two times

    @property
    def id(self) -> str:
        """What `compare --at` takes."""
        return "c-" + hashlib.sha256(repr((self.kind, self.first_run.run_id, self.at)).encode()).hexdigest()[:8]

    @property
    def profile(self) -> str:
        """Of its jobs."""
        return self.first_run.labels.job[0]

    @property
    def diff(self) -> str:
        """The lines as one text."""
        return "\n".join(self.lines)

    @property
    def summary(self) -> str:
        """`model: a → b`, or `system prompt: 1 line added`."""
        if self.kind not in _TEXTS:
            return f"{self.kind}: {' → '.join(line[1:] for line in self.lines)}"
        verbs = Counter(_VERBS[line[0]] for line in self.lines)
        parts = [f"{counted(lines, 'line')} {verb}" for verb, lines in verbs.items()]
        return f"{_TEXTS[self.kind]}: {', '.join(parts)}"

    def touched(self, run: StoredRun) -> bool:
        """Say whether a run is of one of the jobs that this change touched, also under another name."""
        profile, agent_type = run.labels.job
        return profile == self.profile and (agent_type in self.jobs or run.labels.job_id in self.job_ids)

    def add_job(self, run: StoredRun) -> None:
        """Note that the run's job has met it."""
        agent_type = run.labels.job[1]
        if agent_type not in self.jobs:
            self.jobs.append(agent_type)
        if run.labels.job_id:
            self.job_ids.add(run.labels.job_id)

    def to_json(self) -> dict[str, object]:
        """Return the change as JSON output gives it."""
        return {
            "id": self.id,
            "at": iso(self.at),
            "not_before": iso(self.not_before),
            "kind": self.kind,
            "summary": self.summary,
            "profile": self.profile,
            "jobs": self.jobs,
            "run_id": self.first_run.run_id,
            "mark": self.mark,
            "diff": self.diff,
        }


def find_changes(store: Store, home: Home, notes: list[str]) -> list[Change]:
    """Find all changes that touched the store's selected jobs, oldest first. `notes` gets what is unknown."""
    jobs = {run.labels.job for run in store.history}
    profiles = {profile for profile, _ in jobs}
    changes = changes_in([run for run in store.unfiltered if run.labels.job[0] in profiles], home, notes)
    return [change for change in changes if any((change.profile, job) in jobs for job in change.jobs)]


def changes_in(runs: list[StoredRun], home: Home, notes: list[str]) -> list[Change]:
    """Find the changes that these runs show, oldest first. The runs must be in start order."""
    # What a review or a subagent is given is the agent's choice, not the operator's.
    runs = [run for run in runs if run.at and not run.labels.review]
    runs = [run for run in runs if "subagent" not in (run.labels.platform, run.labels.job[1])]
    changes: list[Change] = []
    for edit in sorted(_without_switching(find_edits(home, runs, notes)), key=lambda edit: start(edit.after)):
        _merge(edit, changes)
    try:
        changes += _policy_changes(home, runs)
    except OSError as error:
        notes.append(f"Changes of the policy are not known: {error.filename}: {error.strerror}")
    for mark in read_marks(home, notes):
        for change in changes:
            if change.not_before <= mark.at <= change.at and mark.profile in (None, change.profile):
                change.mark = mark.text
    return sorted(changes, key=lambda change: change.at)


def find_change(changes: list[Change], typed: str) -> Change:
    """Find the change that a user means by the start of its id, or by `last-change`."""
    found = [change for change in changes if change.id.startswith(typed)]
    if typed.startswith("last"):
        found = changes[-1:]
    if len(found) != 1:
        raise Error(f"{typed!r} fits {counted(len(found), 'change')}; `hermes-eval changes` lists them")
    return found[0]


def nearest_before(changes: list[Change], run: StoredRun) -> Change | None:
    """Return the latest change that a run's job had met by the run's end."""
    for change in reversed(changes):
        if change.touched(run) and (change.at <= start(run) or change.first_run is run):
            return change
    return None


def leads(regressed: list[StoredRun], store: Store, home: Home) -> dict[StoredRun, Lead]:
    """Find the nearest change before each of these runs, if there is one. Only their jobs' recent runs are read."""
    if not regressed:
        return {}
    jobs = {run.labels.job for run in regressed}
    by_job: dict[ProfileAndType, list[StoredRun]] = defaultdict(list)
    for run in store.unfiltered:
        if run.labels.job in jobs:
            by_job[run.labels.job].append(run)
    recent = []
    for job, runs in by_job.items():
        places = [runs.index(run) for run in regressed if run.labels.job == job]
        recent += runs[max(min(places) - LEAD_RUNS, 0) : max(places) + 1]
    changes = changes_in(sorted(recent, key=start), home, [])
    nearest = {run: nearest_before(changes, run) for run in regressed}
    return {run: Lead(iso(near.at), near.kind, near.summary, near.diff) for run, near in nearest.items() if near}


def add_leads(problems: list[Problem], snapshot: Snapshot) -> None:
    """Give each regression the nearest change before its latest run."""
    regressions = {problem.samples[0]: problem for problem in problems if problem.kind == REGRESSIONS}
    if regressions:
        runs = [run for run in snapshot.store.history if run.run_id in regressions]
        for run, lead in leads(runs, snapshot.store, snapshot.selection.home).items():
            regressions[str(run.run_id)].lead = lead


def _without_switching(edits: list[Edit]) -> list[Edit]:
    """Drop the edits of chats or cards that switch between two settings, all but the first.

    A cron job has one setting at a time, so each of its edits is kept.
    """

    def settings(edit: Edit) -> Hashable:
        return edit.kind, job_of(edit.after), frozenset(line[1:] for line in edit.diff)

    switches = Counter(map(settings, edits))
    kept, seen = [], set()
    for edit in edits:
        if edit.after.cron or switches[settings(edit)] <= MOST_SWITCHES or settings(edit) not in seen:
            kept.append(edit)
        seen.add(settings(edit))
    return kept


def _merge(edit: Edit, changes: list[Change]) -> None:
    """Add the job to those changes since its previous run that explain its edit. What they leave is a new change."""
    profile = edit.after.labels.job[0]
    previous_run = start(edit.before)
    meanwhile = [
        change
        for change in changes[bisect_right(changes, previous_run, key=lambda change: change.at) :]
        if (change.kind, change.profile) == (edit.kind, profile)
    ]
    unexplained = list(edit.diff)
    all_at_once = len(meanwhile) > 1 and _net(line for change in meanwhile for line in change.lines) == _net(edit.diff)
    for change in meanwhile:
        known, own = Counter(change.lines), Counter(unexplained)
        if all_at_once or known <= own or (own and own <= known):
            unexplained = [line for line in unexplained if line not in known]
            change.not_before = max(change.not_before, previous_run)
            change.add_job(edit.after)
    if unexplained and not all_at_once:
        changes.append(Change(edit.kind, edit.after, start(edit.after), previous_run, tuple(unexplained)))
        changes[-1].add_job(edit.after)


def _net(diff: Iterable[str]) -> Counter[str]:
    """Count by how many copies of each line a text grew or shrank."""
    net: Counter[str] = Counter()
    for line in diff:
        net[line[1:]] += 1 if line.startswith("+") else -1
    return net


def _policy_changes(home: Home, runs: list[StoredRun]) -> list[Change]:
    """Find each new revision of a profile's manifest, with the jobs whose tool calls it judged."""
    changes: list[Change] = []
    revisions: dict[str, tuple[str, float]] = {}  # by profile: the latest, and when it judged a call
    in_force: dict[str, Change] = {}
    for run, line in decisions_of(home, runs):
        profile = run.labels.job[0]
        revision, at = text(line.get("policy_rev")) or "none", moment(line.get("ts")) or start(run)
        old, last_used = revisions.get(profile, (revision, at))
        revisions[profile] = revision, at
        if revision != old:
            if start(run) > last_used:
                at = start(run)
            in_force[profile] = Change("policy", run, at, last_used, (f"-revision {old}", f"+revision {revision}"))
            changes.append(in_force[profile])
        if profile in in_force:
            in_force[profile].add_job(run)
    return changes
