"""Answer /jobs, /why and /mute in a few lines that fit a phone. No reply holds any of a transcript."""

import difflib
import re
from collections import Counter
from collections.abc import Iterable

from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.homes import DEFAULT_PROFILE, Home
from hermes_tool_policy.common.masking import mask

from ..durations import duration
from ..status.check import check_now
from ..status.listing import CronRow, list_jobs
from ..status.mutes import muted_until, read_mutes, set_mutes
from ..status.naming import known_subjects
from ..status.problems import COLLECTOR, Problem, Subject
from ..status.status import Status, job_status
from ..status.summary import VERDICTS, cards_line, headline, jobs_to_show, listed_counts
from ..store import Selection
from ..store.times import DAY
from ..words import job_name, when
from .channel import WORD_JOINER, as_plain_text, with_profile
from .chat_commands import chat_name, name_to_type
from .message import shorten
from .settings import parse_duration, read_settings_or_last_good

_MOST_PROBLEMS = 4
_MOST_JOBS = 8
_MOST_CHOICES = 5
_TIME = "%-d %b %H:%M"
# In a reply, Hermes takes the path of a file as a wish to attach it.
_PATH_START = re.compile(r"[/\\](?=[\w./\\-]*\.\w)")


class _Unclear(Error):
    """What was typed names no job, or several. The message is the reply."""


def reply(home: Home, command: str, typed: str, now: float) -> str:
    """Return the reply to `jobs`, `why` or `mute`, typed in a chat with the home's chosen profile."""
    typed = " ".join(typed.replace(WORD_JOINER, "").split())
    try:
        scope = _scope(home)
        if command == "jobs":
            lines = _jobs(scope, now)
        elif command == "why":
            lines = _why(scope, typed, now)
        else:
            lines = _mute(scope, typed, now)
    except _Unclear as unclear:
        lines = [str(unclear)]
    except (Error, OSError) as error:
        lines = [f"That did not work: {shorten(mask(str(error)), 300)}"]
    text = as_plain_text("\n".join(lines), has_markup=True)
    return _PATH_START.sub(rf"\g<0>{WORD_JOINER}", text)


def _scope(home: Home) -> Home:
    """Choose the profiles that a chat sees: its own, or all in the default profile and the one that sends alerts."""
    everything = Home(home.root)
    settings, _ = read_settings_or_last_good(everything)
    if home.profile in (None, DEFAULT_PROFILE):
        return everything
    if settings.to and with_profile(settings, everything).via == home.profile:
        return everything
    return home


def _jobs(home: Home, now: float) -> list[str]:
    snapshot, _, problems = check_now(Selection(home, reviews=False), (), now)
    listing = list_jobs(snapshot)
    jobs = jobs_to_show(listing.jobs)
    lines = [headline(problems, jobs, listing.cards)]
    if home.profile:
        lines = [f"Profile {home.profile}: {lines[0]}"]
    for problem in problems[:_MOST_PROBLEMS]:
        line = f"- {_name(problem.subject)}: {shorten(problem.summary, 60)}"
        if problem.muted_until:
            line += " (muted)"
        lines.append(line)
    if len(problems) > _MOST_PROBLEMS:
        lines.append(f"- and {len(problems) - _MOST_PROBLEMS} more")
    if jobs:
        lines += ["", *map(_job_line, jobs[:_MOST_JOBS])]
    rest = Counter(VERDICTS[job.ok].lower() for job in jobs[_MOST_JOBS:])
    if rest:
        lines.append(f"and {rest.total()} more ({listed_counts(rest)})")
    if listing.cards:
        lines.append(cards_line(listing.cards))
    if problems:
        lines += ["", f"/why {shorten(name_to_type(problems[0].subject), 60)}"]
    return lines


def _job_line(job: CronRow) -> str:
    line = f"{shorten(job_name(job.profile, job.name), 40)}: {VERDICTS[job.ok]}"
    if job.last_run:
        line += f", {when(job.last_run, _TIME)}"
    if job.state == "paused":
        line += ", paused"
    return line


def _why(home: Home, typed: str, now: float) -> list[str]:
    snapshot, _, problems = check_now(Selection(home, reviews=False), (), now)
    if not typed and not problems:
        raise _Unclear("There is no problem. /why JOB tells how one job is, and /jobs lists them.")
    if typed:
        subject = _find(typed, [*map(Subject.of, snapshot.jobs), *(problem.subject for problem in problems)])
    else:
        subject = _only([problem.subject for problem in problems], "Which one?")
    lines = [_name(subject)]
    cause = None
    for job in snapshot.jobs:
        if Subject.of(job).id == subject.id:
            status = job_status(job, snapshot)
            lines, cause = [f"{_name(subject)}: {_verdict(status)}"], status.cause
    own_problems = [problem for problem in problems if problem.subject.id == subject.id]
    for problem in own_problems[:2]:
        lines += _problem_lines(problem)
    if cause and not any(problem.ongoing for problem in own_problems):
        lines.append(shorten(cause, 300))
    if subject.is_job and any(problem.kind == COLLECTOR for problem in problems):
        lines.append("This may be out of date: /why collector")
    until = muted_until(subject, read_mutes(home, now))
    if until:
        lines.append(f"Muted until {when(until, _TIME)}")
    return lines


def _verdict(status: Status) -> str:
    verdict = VERDICTS[status.done]
    if status.since is None:
        return verdict
    if status.done is False:
        return f"{verdict} since {when(status.since, _TIME)}"
    return f"{verdict}, {when(status.since, _TIME)}"


def _problem_lines(problem: Problem) -> list[str]:
    summary = shorten(problem.summary[:1].upper() + problem.summary[1:], 100)
    if not (problem.ongoing or problem.flapping):
        summary += ", but not the latest"
    lines = [summary, shorten(problem.detail, 300)]
    if problem.lead:
        lines.append(shorten(str(problem.lead), 200))
    return lines


def _mute(home: Home, typed: str, now: float) -> list[str]:
    muted = []
    for mute in read_mutes(home, now):
        if not home.profile or mute.subject.profile == home.profile:
            muted.append(mute)
    if not typed:
        lines = [f"{_name(mute.subject)} is muted until {when(mute.until, _TIME)}" for mute in muted[:_MOST_JOBS]]
        if len(muted) > _MOST_JOBS:
            lines.append(f"and {len(muted) - _MOST_JOBS} more")
        return [*(lines or ["Nothing is muted."]), "/mute JOB 2d mutes a job, and /mute JOB off ends that."]

    name, seconds = _name_and_time(typed)
    subjects = [mute.subject for mute in muted]
    for subject in known_subjects(home, now):
        if not home.profile or subject.profile == home.profile:
            subjects.append(subject)
    subject = _find(name, subjects)
    set_mutes(home, [subject], now + seconds, now)
    until = muted_until(subject, read_mutes(home, now))  # a mute of its whole agent type may last longer
    if until:
        return [f"{_name(subject)} is muted until {when(until, _TIME)}."]
    return [f"{_name(subject)} is not muted."]


def _name_and_time(typed: str) -> tuple[str, float]:
    """Split `digest 2d` or `digest for 2 days` into a name and seconds. `off` is 0, and the default is a day."""
    words = typed.split(" ")
    if len(words) > 1 and words[-1].lower() == "off":
        return " ".join(words[:-1]), 0
    for count in (1, 2):
        name, ending = " ".join(words[:-count]), " ".join(words[-count:])
        if name and duration(ending) is not None:
            try:
                return re.sub(r"(?i) (--)?for$", "", name), parse_duration(ending)
            except ValueError as error:
                raise _Unclear(str(error)) from None
    return typed, DAY


def _find(typed: str, subjects: Iterable[Subject]) -> Subject:
    """Return the one subject that a typed text names: by id or whole name, else by a part of its name.

    The text is no pattern, so `*` is only a star.
    """
    known = list({subject.id: subject for subject in subjects}.values())
    wanted = _spelling(typed)
    fitting = [subject for subject in known if wanted in _whole_names(subject)]
    fitting = fitting or [subject for subject in known if wanted == _spelling(subject.label)]
    fitting = fitting or [subject for subject in known if wanted and wanted in _spelling(subject.label)]
    if fitting:
        return _only(fitting, "That fits several. Which one?")
    by_spelling = {_spelling(subject.label): subject for subject in known}
    advice = "/jobs lists them."
    for nearest in difflib.get_close_matches(wanted, by_spelling, n=1):
        advice = f"The nearest is {_name(by_spelling[nearest])}."
    raise _Unclear(f'No job is called "{shorten(mask(typed), 60)}". {advice}')


def _only(subjects: list[Subject], question: str) -> Subject:
    """Return the subject if there is one, and else ask which is meant."""
    distinct = list({subject.id: subject for subject in subjects}.values())
    if len(distinct) == 1:
        return distinct[0]
    lines = [question]
    for subject in distinct[:_MOST_CHOICES]:
        line, own_id = f"- {_name(subject)}", subject.card_id or subject.job_id
        if own_id:
            line += f", id {shorten(own_id, 40)}"
        lines.append(line)
    if len(distinct) > _MOST_CHOICES:
        lines.append(f"- and {len(distinct) - _MOST_CHOICES} more")
    raise _Unclear("\n".join(lines))


def _whole_names(subject: Subject) -> list[str]:
    names = (chat_name(subject), subject.title, subject.job_id, subject.card_id)
    return [_spelling(name) for name in names if name]


def _spelling(name: str) -> str:
    """Return a name without what a phone's keyboard changes: letter case, spaces, and quotes around it."""
    return " ".join(name.casefold().split()).strip("\"'“”‘’`")


def _name(subject: Subject) -> str:
    return shorten(chat_name(subject), 60)
