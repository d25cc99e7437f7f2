"""Tell from the pairs of a rehearsal whether the candidate is better or worse, with exact tests of pairs.

With no real difference, the three tests together claim one in at most 2 * (1.6% + 0.4% + 0.4%) of rehearsals.
"""

import math
from collections import Counter
from dataclasses import dataclass, field

from .results import Pair

FEWEST_TO_CLEAR = 8  # conclusive pairs; with fewer, finding nothing is `not_enough_data`
DONE_LEVEL = 0.016  # one-sided: six pairs lost and none won are enough
OTHER_LEVEL = 0.004  # one-sided: eight pairs that all agree are enough
LEAN_LEVEL = 0.25  # no finding, but enough to withhold `better`: two pairs lost and none won
SMALLEST_CHANGE = 0.05  # of cost or tokens

BETTER, WORSE, MIXED, NO_CLEAR_CHANGE = "better", "worse", "mixed", "no_clear_change"
NOT_ENOUGH_DATA, NOT_JUDGED = "not_enough_data", "not_judged"


@dataclass(frozen=True)
class Verdict:
    """The verdict in the words of `compare`, and the finding of each test that it rests on."""

    word: str
    findings: dict[str, str]  # of `done`, `quality`, and `cost` or `tokens`
    notes: list[str] = field(default_factory=list)


def decide(pairs: list[Pair]) -> Verdict:
    """Judge the candidate. Getting the job done and the judge's preference outrank what it costs."""
    outcomes = Counter(pair.outcome for pair in pairs)
    done = _sign_test(outcomes["won"], outcomes["lost"], DONE_LEVEL)
    wins, losses = _preferences(pairs)
    quality = NOT_JUDGED
    if any(pair.preferred for pair in pairs):
        quality = _sign_test(wins, losses, OTHER_LEVEL)
    measure, spending = _spending(pairs)
    findings = {"done": done, "quality": quality, measure: spending}
    if {done, quality} == {BETTER, WORSE}:
        return Verdict(MIXED, findings)
    if WORSE in (done, quality):
        return Verdict(WORSE, findings)
    lean = _sign_test(outcomes["won"], outcomes["lost"], LEAN_LEVEL)
    notes = []
    if lean == WORSE:
        notes.append("The candidate left the job undone more often, which may be chance: try a larger --last.")
    if {lean, spending} == {BETTER, WORSE} and done != BETTER and quality != BETTER:
        return Verdict(MIXED, findings, notes)
    if lean == WORSE and quality == BETTER:
        return Verdict(MIXED, findings, notes)
    if BETTER in (done, quality):
        return Verdict(BETTER, findings)
    if spending == WORSE:
        return Verdict(WORSE, findings, notes)
    unproven = sum(pair.outcome == "inconclusive" and bool(pair.current.done) for pair in pairs)
    if spending == BETTER and _sign_test(outcomes["won"], outcomes["lost"] + unproven, LEAN_LEVEL) != WORSE:
        return Verdict(BETTER, findings)
    if len(pairs) - outcomes["inconclusive"] < FEWEST_TO_CLEAR:
        notes.append(f"A verdict needs about {FEWEST_TO_CLEAR} conclusive pairs.")
        return Verdict(NOT_ENOUGH_DATA, findings, notes)
    return Verdict(NO_CLEAR_CHANGE, findings, notes)


def _preferences(pairs: list[Pair]) -> tuple[int, int]:
    """Count the pairs that the judge gave to the candidate and to the current arm. A loss after a refusal is none."""
    wins = sum(pair.preferred == "candidate" and not pair.current.refused for pair in pairs)
    losses = sum(pair.preferred == "current" and not pair.candidate.refused for pair in pairs)
    return wins, losses


def _sign_test(wins: int, losses: int, level: float) -> str:
    """Tell whether a fair coin would seldom fall so unevenly. On pairs of yes and no, this is McNemar's exact test."""
    tosses = wins + losses
    chance = sum(math.comb(tosses, count) for count in range(min(wins, losses) + 1)) / 2**tosses
    if chance > level:
        return NO_CLEAR_CHANGE
    if wins > losses:
        return BETTER
    return WORSE


def _spending(pairs: list[Pair]) -> tuple[str, str]:
    """Test the cost of the pairs that did the same work, or their tokens if neither arm has a price above 0."""
    same_work = [pair for pair in pairs if pair.is_same_work]
    measure = "cost"
    amounts = [(pair.current.cost, pair.candidate.cost) for pair in same_work]
    if not any(before or after for before, after in amounts):
        measure = "tokens"
        amounts = [(pair.current.tokens, pair.candidate.tokens) for pair in same_work]
    known = [(before, after) for before, after in amounts if before is not None and after is not None]
    if not known:
        return measure, NOT_JUDGED
    total_before, total_after = map(math.fsum, zip(*known, strict=True))
    if abs(total_after - total_before) < SMALLEST_CHANGE * total_before:
        return measure, NO_CLEAR_CHANGE
    savings = [(before - after) / (before + after) for before, after in known if before != after]
    if total_after > total_before and _signed_rank_chance([-saving for saving in savings]) <= OTHER_LEVEL:
        return measure, WORSE
    if total_after < total_before and _signed_rank_chance(savings) <= OTHER_LEVEL:
        return measure, BETTER
    return measure, NO_CLEAR_CHANGE


def _signed_rank_chance(differences: list[float]) -> float:
    """Return the chance that random signs favour the positive side as much: Wilcoxon's exact signed-rank test."""
    ranked = sorted(differences, key=lambda difference: (abs(difference), -difference))  # a tie counts against
    against = sum(rank for rank, difference in enumerate(ranked, 1) if difference < 0)
    ways = [1] + [0] * against  # to choose ranks with each sum
    for rank in range(1, len(ranked) + 1):
        for total in range(against, rank - 1, -1):
            ways[total] += ways[total - rank]
    return float(sum(ways) / 2 ** len(ranked))
