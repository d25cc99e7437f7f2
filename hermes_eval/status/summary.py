"""Sum up the jobs in a few words, for `status` and for /jobs in a chat."""

from collections import Counter

from ..words import plural
from .listing import REMOVED, CardRow, CronRow
from .problems import Problem

VERDICTS = {True: "done", False: "NOT DONE", None: "not known"}


def jobs_to_show(jobs: list[CronRow]) -> list[CronRow]:
    """Leave out the jobs that were removed, unless they last ended undone."""
    return [job for job in jobs if job.state != REMOVED or job.ok is False]


def headline(problems: list[Problem], jobs: list[CronRow], cards: list[CardRow]) -> str:
    """Say in one line whether anything is wrong."""
    if problems:
        return plural(len(problems), "problem")
    verdicts = Counter(row.ok for row in [*jobs, *cards])
    if verdicts[False]:
        return f"Nothing new, but {plural(verdicts[False], 'job')} last ended undone"
    if verdicts[True]:
        return "All jobs are well"
    return "No job has run yet" if verdicts else "No cron jobs or cards"


def cards_line(cards: list[CardRow]) -> str:
    """Count the cards by their verdicts, in one line."""
    words = {True: "done", False: "not done", None: "open"}
    on_the_board = [card for card in cards if card.ok is not None or card.state != "archived"]
    return f"Cards: {listed_counts(Counter(words[card.ok] for card in on_the_board))}"


def listed_counts(counts: Counter[str]) -> str:
    """Write counts as `2 done, 1 open`."""
    return ", ".join(f"{number} {word}" for word, number in counts.items()) or "none"
