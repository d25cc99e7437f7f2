"""Put the problems and statuses that `status/` found into one line, with the colour that goes with it."""

from collections.abc import Sequence
from typing import NamedTuple

from .. import words
from ..hermes.cron import PAUSED
from ..status.health import find_problems
from ..status.listing import DISMISSED, REMOVED, Row, list_jobs
from ..status.problems import BLOCKED, CLOCK, GATE, KINDS, LEVEL, STORE, Problem, ProblemQuery, Subject
from ..status.snapshot import Snapshot
from ..store import Store
from ..store.run import TOOL_ERRORS


class Headline(NamedTuple):
    """The first line of the page."""

    state: str  # bad, warn, good or idle
    text: str


def trouble_headline(problems: Sequence[Problem], rows: Sequence[Row]) -> Headline | None:
    """Sum up what is wrong, or return None if there is no problem and no job that is not done."""
    red = [problem for problem in problems if KINDS[problem.kind].icon != "warn"]
    if red:
        return Headline("bad", _who_needs_attention(red))
    if problems:
        return Headline("warn", _warning(problems))
    not_done = [row for row in rows if row.ok is False and row.state not in (PAUSED, REMOVED, DISMISSED)]
    if not_done:
        subjects = {Subject.of(row.job) for row in not_done}
        return Headline("warn", f"Nothing new, but {_how_many(subjects)} last ended with a failure")
    return None


def calm_headline(store: Store, recent_attempts: int) -> Headline:
    """Return the headline of a page on which nothing is wrong. It is green only if something has run lately."""
    if recent_attempts:
        return Headline("good", "All jobs are well")
    if store.history:
        return Headline("idle", "No runs in the last 24 hours")
    if store.has_runs:
        return Headline("idle", "No runs pass the filters")
    return Headline("idle", "No runs yet")


def troubled_profiles(snapshot: Snapshot) -> dict[str, Headline]:
    """Return the headline of each of the snapshot's profiles in which something is wrong."""
    problems = find_problems(ProblemQuery.current(snapshot))
    listing = list_jobs(snapshot)
    rows = [*listing.jobs, *listing.cards]
    profiles = {problem.subject.profile for problem in problems} | {row.profile for row in rows}
    headlines = {}
    for profile in sorted(filter(None, profiles)):
        its_problems = [problem for problem in problems if problem.subject.profile == profile]
        headline = trouble_headline(its_problems, [row for row in rows if row.profile == profile])
        if headline:
            headlines[profile] = headline
    return headlines


def profiles_headline(troubled: dict[str, Headline]) -> Headline:
    """Name the other profiles in which something is wrong, for the tab of a profile in which nothing is."""
    state = "bad" if any(headline.state == "bad" for headline in troubled.values()) else "warn"
    if len(troubled) == 1:
        return Headline(state, f"Profile {next(iter(troubled))} needs attention")
    return Headline(state, f"{len(troubled)} other profiles need attention")


def _who_needs_attention(problems: list[Problem]) -> str:
    """Name a failing part such as the scheduler, or else count the jobs. Gates and levels come after real work."""
    of_real_work = [problem for problem in problems if problem.kind not in (GATE, LEVEL)]
    subjects = [problem.subject for problem in of_real_work or problems]
    for subject in subjects:
        if not subject.is_job:
            return f"The {subject.name} needs attention"
    verb = "needs" if len(set(subjects)) == 1 else "need"
    return f"{_how_many(set(subjects))} {verb} attention"


def _warning(problems: Sequence[Problem]) -> str:
    first = problems[0]
    subjects = {problem.subject for problem in problems if problem.kind == first.kind}
    warnings = {
        TOOL_ERRORS: f"{_how_many(subjects)} finished with tool errors",
        BLOCKED: f"{_how_many(subjects)} blocked",
        STORE: "Not all of Hermes' stores can be read",
        CLOCK: "Some runs have a wrong time",
    }
    return warnings.get(first.kind, f"{first.subject.label}: {first.summary}")


def _how_many(subjects: set[Subject]) -> str:
    """Count subjects in words, such as `2 jobs and 1 card`."""
    cards = sum(subject.card_id is not None for subject in subjects)
    counts = {"job": len(subjects) - cards, "card": cards}
    return " and ".join(words.plural(number, noun) for noun, number in counts.items() if number)
