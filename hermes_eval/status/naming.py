"""Find the subjects that a user means by a name, as in `mute JOB`."""

from collections.abc import Collection

from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.homes import Home

from ..store import Selection
from ..store.selection import fits_nothing, matches
from .health import find_problems
from .problems import ProblemQuery, Subject
from .scheduler_problems import SCHEDULER
from .snapshot import take_snapshot


def known_subjects(home: Home, now: float) -> list[Subject]:
    """Return the jobs, cards and agent types of the chosen profiles, and whatever else has a problem."""
    snapshot = take_snapshot(Selection(home, reviews=False), now)
    subjects = list(map(Subject.of, snapshot.jobs))
    subjects += [Subject(card.agent_type, card.profile, card.agent_type) for card in snapshot.cards]
    subjects += [Subject(SCHEDULER, scheduler.profile) for scheduler in snapshot.hermes.schedulers]
    subjects += [Subject("collector"), *(problem.subject for problem in find_problems(ProblemQuery.current(snapshot)))]
    return list({subject.id: subject for subject in subjects}.values())


def subjects_named(typed: str, subjects: Collection[Subject], what: str) -> list[Subject]:
    """Return the subjects with this name or id, in any letter case and with `*` for any text, or raise Error."""
    named = [subject for subject in subjects if _is_named(typed, subject)]
    if not named:
        raise Error(fits_nothing(what, typed, {subject.card_id or subject.name for subject in subjects}))
    return named


def _is_named(typed: str, subject: Subject) -> bool:
    if subject.card_id:  # a pattern reaches cards through their agent type
        return typed.strip().lower() == subject.card_id.lower()
    names = [name for name in (subject.name, subject.title, subject.agent_type, subject.job_id) if name]
    return matches([typed], [*names, *(name.removeprefix("cron:") for name in names)])
