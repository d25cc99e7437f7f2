"""One pass of `grade`: keep in attempts.jsonl each fact that Hermes or the logs will forget."""

import contextlib
import socket
import time
from collections import Counter
from collections.abc import Iterator

from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.files import locked, private_dir
from hermes_tool_policy.common.homes import Home

from ..collector.record_file import RecordFile, as_line
from ..hermes.cron import RUNNING
from ..hermes.kanban import Card, CardAttempt
from ..store import Selection
from ..store.facts import FILE, GRADED, Fact
from ..store.recent import Period
from ..store.times import DAY
from .bookings import CARD_ATTEMPT, FIRING, card_attempt_fact, card_attempt_id, firing_fact
from .costs import new_cost_facts
from .denies import DENIES
from .grades import PASS
from .new_grades import finished_grades
from .snapshot import RECENT_S, Snapshot, join_inputs, open_inputs


def grade(home: Home) -> Counter[str]:
    """Store the new facts of all profiles, and count them by type. Raises Error for a mistake in config.yaml.

    Passes take turns, and each compares what it finds with what is stored. So a fact is stored once, also if the
    pass before was killed or ran out of disk.
    """
    home.require()
    with _writing(home) as file:
        now, selection = time.time(), Selection(Home(home.root))
        inputs = open_inputs(selection)
        if inputs.config_error:
            raise inputs.config_error
        snapshot = join_inputs(inputs, now, _period_to_grade(home, now), PASS)
        facts = [*_new_sightings(snapshot), *_new_firings(snapshot), *_new_card_attempts(snapshot)]
        facts += _new_denies(snapshot)
        facts += new_cost_facts(snapshot)
        _append(file, facts)
        for grades in finished_grades(snapshot):
            _append(file, grades)
            facts += grades
        (home.eval_dir / GRADED).touch(0o600)
    return Counter(fact.type for fact in facts)


def grade_if_possible(home: Home) -> None:
    """Run a pass before problems are told. If it fails, as on a full disk, they must be told all the same."""
    with contextlib.suppress(Error, OSError):
        grade(home)


def append_facts(home: Home, facts: list[Fact]) -> None:
    """Store facts that no pass finds by itself."""
    with _writing(home) as file:
        _append(file, facts)


@contextlib.contextmanager
def _writing(home: Home) -> Iterator[RecordFile]:
    """Wait until no other process writes attempts.jsonl, and give it without a line that a crash has torn."""
    private_dir(home.eval_dir)
    with locked(home.eval_dir / f"{FILE}.lock"):
        file = RecordFile(home.eval_dir / FILE)
        file.mend()
        yield file


def _append(file: RecordFile, facts: list[Fact]) -> None:
    for fact in facts:
        fact.host = socket.gethostname()
    if facts:
        file.append(b"".join(as_line(fact.to_json()) for fact in facts))


def _period_to_grade(home: Home, now: float) -> Period:
    """Return the time since a day before the last pass, and at least a week. The first pass takes all history."""
    try:
        last_pass = (home.eval_dir / GRADED).stat().st_mtime
    except FileNotFoundError:
        return Period(None, None)
    return Period(min(now - RECENT_S, last_pass - DAY), None)


def _new_sightings(snapshot: Snapshot) -> list[Fact]:
    return [sighting.to_fact(job) for job, sighting in snapshot.joiner.new_sightings.items()]


def _new_firings(snapshot: Snapshot) -> list[Fact]:
    facts = []
    for job in snapshot.cron_jobs:
        facts += [firing_fact(job.key, firing) for firing in job.firings if firing.status != RUNNING]
    return _not_stored(FIRING, facts, snapshot)


def _new_card_attempts(snapshot: Snapshot) -> list[Fact]:
    ended: dict[str, tuple[Card, CardAttempt]] = {}
    for card in snapshot.hermes.cards:
        ended |= {card_attempt_id(card, attempt): (card, attempt) for attempt in card.attempts if attempt.ended}
    stored = snapshot.store.archive.stored_ids(CARD_ATTEMPT, ended)
    return [card_attempt_fact(*pair) for fact_id, pair in ended.items() if fact_id not in stored]


def _new_denies(snapshot: Snapshot) -> list[Fact]:
    return _not_stored(DENIES, [denies.to_fact(run) for run, denies in snapshot.denies.items() if run.run_id], snapshot)


def _not_stored(fact_type: str, facts: list[Fact], snapshot: Snapshot) -> list[Fact]:
    """Return the facts that are new, or that say more than the stored one of their id."""
    stored = snapshot.store.archive.facts_by_id(fact_type, [fact.id for fact in facts])
    return [fact for fact in facts if fact.id not in stored or stored[fact.id].details != fact.details]
