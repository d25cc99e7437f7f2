"""Learn from its past starts when a job is due, and notice when it stays away."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import median_high

from ..store.run import StoredRun
from ..store.times import DAY, HOUR, WEEK

RECENT = 20  # gaps that set the rhythm, so that a new schedule is soon learnt
FEWEST_RUNS = 4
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
    if usual < 50 or not _regular(runs[-1], gaps, usual):
        return None
    silence = now - starts[-1] - COLLECTOR_LAG_S - max(run.wall_s or 0 for run in runs[-RECENT:])
    if not 1.5 * usual < silence < max(RETIRED_AFTER_S, 5 * usual):
        return None
    return None if _planned_pause([run.at for run in runs if run.at], usual, silence) else usual


def _regular(run: StoredRun, gaps: list[float], usual: float) -> bool:
    """Cron jobs need a rough rhythm. A type named in config.yaml may be started by anything, and needs a strict one."""
    agent_type, platform = run.labels.job[1], run.labels.platform
    if agent_type in UNSCHEDULED or run.labels.review:
        return False
    if run.cron:
        return sum(abs(gap - usual) <= usual / 4 for gap in gaps) >= len(gaps) / 3
    return agent_type != platform and sum(abs(gap - usual) <= usual / 10 for gap in gaps) >= max(5, len(gaps) * 0.7)


def _planned_pause(starts: list[float], usual: float, silence: float) -> bool:
    """Whether it paused as long from the same time on an earlier week (a weekend), or yesterday (a night)."""
    for earlier, later in pairwise(starts):
        ago = starts[-1] - earlier
        if later - earlier + usual / 2 >= silence:
            leeway = min(usual / 2, 2 * HOUR)
            shifts = [WEEK, 2 * WEEK, *([DAY] if later - earlier < DAY else [])]
            if any(abs(ago - shift + clock) <= leeway for shift in shifts for clock in (0, HOUR, -HOUR)):
                return True
    return False
