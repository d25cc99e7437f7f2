"""Learn from its past starts when a job is due, and notice when it stays away."""

from collections.abc import Sequence
from itertools import pairwise, product
from statistics import median_high

from ..store.run import StoredRun
from ..store.times import DAY, HOUR, WEEK

RECENT = 20  # gaps that set the rhythm, so that a new schedule is soon learnt
FEWEST_RUNS = 4
SHORTEST_GAP_S = 50  # no schedule fires more often than once a minute
COLLECTOR_LAG_S = 20 * 60
RETIRED_AFTER_S = 30 * DAY
UNSCHEDULED = ("kanban", "subagent", "unknown", "cli")


def overdue(runs: Sequence[StoredRun], now: float) -> float | None:
    """The usual seconds between these runs, if they are a regular job whose next run should be in the store by now."""
    starts = [run.at for run in runs[-RECENT - 1 :] if run.at]
    if len(starts) < FEWEST_RUNS:
        return None
    gaps = [later - earlier for earlier, later in pairwise(starts)]
    usual = median_high(gaps)
    if usual < SHORTEST_GAP_S or not _is_regular(runs[-1], gaps, usual):
        return None
    longest_run = max(run.wall_s or 0 for run in runs[-RECENT:])
    silence = now - starts[-1] - COLLECTOR_LAG_S - longest_run
    late = 1.5 * usual < silence < max(RETIRED_AFTER_S, 5 * usual)
    if late and not is_planned_pause([run.at for run in runs if run.at], usual, silence):
        return usual
    return None


def _is_regular(run: StoredRun, gaps: list[float], usual: float) -> bool:
    """Cron jobs need a rough rhythm. A type named in config.yaml may be started by anything, and needs a strict one."""
    _, agent_type = run.labels.job
    if agent_type in UNSCHEDULED or run.labels.review:
        return False
    if run.cron:
        return sum(abs(gap - usual) <= usual / 4 for gap in gaps) >= len(gaps) / 3
    punctual = sum(abs(gap - usual) <= usual / 10 for gap in gaps)
    return agent_type != run.labels.platform and punctual >= max(5, len(gaps) * 0.7)


def is_planned_pause(starts: list[float], usual: float, silence: float) -> bool:
    """Whether it paused as long from the same time on an earlier week (a weekend), or yesterday (a night)."""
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
