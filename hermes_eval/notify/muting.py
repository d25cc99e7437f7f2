"""Find what the JOB of `mute` and `unmute` means."""

from collections.abc import Collection

from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.homes import Home

from ..status.health import find_problems
from ..status.problems import Subject
from ..store.selection import fits_nothing, matches
from .alerts import look


def known_subjects(home: Home, now: float) -> list[Subject]:
    """The jobs, cards and agent types of the chosen profiles, and whatever else has a problem."""
    situation = look(home, now)
    survey = situation.survey
    subjects = [Subject.of(work) for work in (*survey.jobs, *survey.cards, *survey.others)]
    subjects += [Subject(work.agent_type, work.profile, work.agent_type) for work in survey.cards]
    subjects += [Subject("scheduler", scheduler.profile) for scheduler in survey.hermes.schedulers]
    subjects += [Subject("collector"), *(problem.subject for problem in find_problems(situation))]
    return list({subject.id: subject for subject in subjects}.values())


def subjects_named(typed: str, subjects: Collection[Subject], what: str) -> list[Subject]:
    """Those with this name or id, in any letter case and with `*` for any text. Raises Error if there is none."""
    named = [subject for subject in subjects if _is_named(typed, subject)]
    if not named:
        raise Error(fits_nothing(what, typed, {subject.card_id or subject.name for subject in subjects}))
    return named


def _is_named(typed: str, subject: Subject) -> bool:
    if subject.card_id:  # a pattern reaches cards through their agent type
        return typed.strip().lower() == subject.card_id.lower()
    names = [name for name in (subject.name, subject.title, subject.agent_type, subject.job_id) if name]
    return matches([typed], [*names, *(name.removeprefix("cron:") for name in names)])
