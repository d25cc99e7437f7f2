"""From pairs to a verdict."""

import pytest

from benchmarks.rehearsal_verdicts import CLAIMS, NO_DIFFERENCE, verdicts
from hermes_eval.rehearsal.results import Pair, Trial
from hermes_eval.rehearsal.verdict import _signed_rank_chance, decide


def trial(done=True, cost=1.0, refused=False, **more):
    made = Trial(done=done, cost=cost, tokens=more.pop("tokens", 1000), **more)
    if refused:
        made.refused, made.call_counts["refused"] = ["curl"], 1
    return made


def pairs(count, current=None, preferred=None, **candidate):
    return [Pair(None, "", trial(**(current or {})), trial(**candidate), preferred) for _ in range(count)]


CASES = {
    "a model that gives up saves nothing": (pairs(8, done=False, cost=0.1), "worse"),
    "six losses are enough": (pairs(6, done=False) + pairs(2), "worse"),
    "five are not": (pairs(5, done=False) + pairs(3), "no_clear_change"),
    "equal and cheaper": (pairs(8, cost=0.5), "better"),
    "equal and free": (pairs(8, cost=0), "better"),
    "equal and dearer": (pairs(8, cost=2), "worse"),
    "a saving under 5%": (pairs(8, cost=0.97), "no_clear_change"),
    "getting it done outranks cost": (pairs(8, {"done": False}, cost=9) + pairs(8, cost=9), "better"),
    "cheaper, and undone more often": (pairs(8, cost=0.5) + pairs(2, done=False), "mixed"),
    "a loss after a refusal is no loss": (pairs(8, done=False, refused=True), "not_enough_data"),
    "nor is it a win": (pairs(8, {"done": False, "refused": True}), "not_enough_data"),
    "but it withholds better": (pairs(8, cost=0.5) + pairs(4, done=False, refused=True), "no_clear_change"),
    "a provider that is down loses nothing": (pairs(8, done=None), "not_enough_data"),
    "a call that was not run is no saving": (pairs(8, cost=0.5, refused=True), "no_clear_change"),
    "nor is only reading": (pairs(8, {"acted": True}, cost=0.5), "no_clear_change"),
    "the judge outranks cost": (pairs(8, preferred="current", cost=0.1), "worse"),
    "the judge prefers the candidate": (pairs(8, preferred="candidate", cost=3), "better"),
    "tokens stand in where nothing has a price": (pairs(8, {"cost": None}, cost=None, tokens=500), "better"),
    "an unknown cost is not free": (pairs(8, cost=None, tokens=500), "no_clear_change"),
    "seven pairs": (pairs(7, cost=0.5), "not_enough_data"),
    "no pair": ([], "not_enough_data"),
}


@pytest.mark.parametrize("case", CASES)
def test_the_verdict(case):
    given, word = CASES[case]
    assert decide(given).word == word


def test_pairs_are_tested_as_pairs():
    sizes = [10**power for power in range(8)]
    assert decide([Pair(None, "", trial(cost=size), trial(cost=0.9 * size)) for size in sizes]).word == "better"


def test_the_signed_rank_test_gives_the_chances_of_the_tables():
    assert _signed_rank_chance([1, 2, 3, 4, 5, 6, 7, 8]) == 1 / 256
    assert _signed_rank_chance([1, 2, -3, 4, -5, 6, 7, 8, 9, 10]) == 25 / 1024


@pytest.mark.parametrize("case", NO_DIFFERENCE)
def test_at_most_one_rehearsal_in_twenty_claims_a_difference_that_is_not_there(case):
    arm, count, judged = NO_DIFFERENCE[case]
    found = verdicts(arm, arm, count, judged, rehearsals=400)
    assert sum(found[word] for word in CLAIMS) <= 20
