"""Tell a drop in pass rates from chance, with exact tests that need no random numbers."""

import math
from collections.abc import Sequence

from ..reports.statistics import Stratum, rate_tails
from .results import Tally

FALSE_ALARMS = 0.05  # at most this share of unchanged reruns counts as a drop; each of the two tests gets half

Pair = tuple[Tally, Tally]  # a task's trials in the baseline, and in this run


def dropped_together(pairs: Sequence[Pair]) -> bool:
    """Tell whether the tasks as a whole pass less often than chance explains, by Fisher's stratified test."""
    return _chance_of_so_few(pairs) <= FALSE_ALARMS / 2


def dropped_alone(pairs: Sequence[Pair]) -> list[bool]:
    """Tell for each task whether it alone passes less often than chance explains.

    Some task of many will always look bad. So a task counts only if it is unlikely that any of them looks as bad
    by chance (the single-step min-p correction of Fisher's test).
    """
    possible = [_possible_chances(*pair) for pair in pairs]
    dropped = []
    for pair in pairs:
        seen = _chance_of_so_few([pair])
        as_bad = [max((chance for chance in chances if chance <= seen * (1 + 1e-9)), default=0) for chances in possible]
        dropped.append(1 - math.prod(1 - chance for chance in as_bad) <= FALSE_ALARMS / 2)
    return dropped


def could_show_a_drop(pairs: Sequence[Pair]) -> bool:
    """Tell whether there are enough trials to detect the largest possible drop, in which no trial passes."""
    worst = [(before, Tally(0, after.graded)) for before, after in pairs]
    return dropped_together(worst) or any(dropped_alone(worst))


def _possible_chances(before: Tally, after: Tally) -> list[float]:
    """List the test's result for each way to divide a task's passes between the two runs."""
    passes = before.passes + after.passes
    divisions = range(max(0, passes - before.graded), min(passes, after.graded) + 1)
    return [_chance_of_so_few([(Tally(passes - own, before.graded), Tally(own, after.graded))]) for own in divisions]


def _chance_of_so_few(pairs: Sequence[Pair]) -> float:
    strata: list[Stratum] = [(_outcomes(before), _outcomes(after)) for before, after in pairs]
    return rate_tails(strata)[0]


def _outcomes(tally: Tally) -> list[int]:
    return [1] * tally.passes + [0] * (tally.graded - tally.passes)
