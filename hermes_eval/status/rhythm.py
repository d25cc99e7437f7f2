"""Learn from its past starts when a job is due, and notice when it stays away."""

from collections.abc import Sequence
from itertools import pairwise, product
from statistics import median_high
from typing import NamedTuple

from ..store.run import StoredRun
from ..store.times import DAY, HOUR, WEEK

RECENT = 20  # gaps that set the rhythm, so that a new schedule is soon learnt
FEWEST_RUNS = 4
SHORTEST_GAP_S = 50  # no schedule fires more often than once a minute
COLLECTOR_LAG_S = 20 * 60
PAUSES_FROM_S = 2 * WEEK + DAY  # how far back a pause like the present one is looked for
UNSCHEDULED = ("kanban", "subagent", "unknown", "cli")


class Lateness(NamedTuple):
    """By how much a regular job is late, in seconds."""

    usual_s: float  # between its runs
    silence_s: float  # since its last run, less the time that a run and the collector may take


def lateness(runs: Sequence[StoredRun], now: float) -> Lateness | None:
    """Return how late a job is, if these runs are regular and the next one should be in the store by now."""
    starts = [run.at for run in runs[-RECENT - 1 :] if run.at]
    if len(starts) < FEWEST_RUNS:
        return None
    gaps = [later - earlier for earlier, later in pairwise(starts)]
    usual = median_high(gaps)
    if usual < SHORTEST_GAP_S or not _is_regular(runs[-1], gaps, usual):
        return None
    longest_run = max(run.wall_s or 0 for run in runs[-RECENT:])
    silence = now - starts[-1] - COLLECTOR_LAG_S - longest_run
    return Lateness(usual, silence) if silence > 1.5 * usual else None


def _is_regular(run: StoredRun, gaps: list[float], usual: float) -> bool:
    """Say whether runs are regular. A rough rhythm does for a cron job; a type of config.yaml needs a strict one."""
    _, agent_type = run.labels.job
    if agent_type in UNSCHEDULED or run.labels.review:
        return False
    if run.cron:
        return sum(abs(gap - usual) <= usual / 4 for gap in gaps) >= len(gaps) / 3
    punctual = sum(abs(gap - usual) <= usual / 10 for gap in gaps)
    return agent_type != run.labels.platform and punctual >= max(5, len(gaps) * 0.7)


def is_planned_pause(starts: list[float], usual: float, silence: float) -> bool:
    """Say whether a job paused as long from the same time on an earlier week (a weekend), or yesterday (a night)."""
    leeway = min(usual / 2, 2 * HOUR)
    for paused, resumed in pairwise(starts):
        if resumed - paused + usual / 2 < silence:
            continue
        cycles = [WEEK, 2 * WEEK]
        if resumed - paused < DAY:
            cycles.append(DAY)
        for cycle, summer_time in product(cycles, (0, HOUR, -HOUR)):
            if abs(starts[-1] - paused - cycle + summer_time) <= leeway:
                return True
    return False
