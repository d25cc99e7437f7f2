"""How often the verdict of a rehearsal is right, in seeded simulations: python -m benchmarks.rehearsal_verdicts."""

import random
from collections import Counter
from dataclasses import dataclass, replace

from hermes_eval.rehearsal.results import Pair, Trial
from hermes_eval.rehearsal.verdict import decide

from .measure import finish, report

REHEARSALS = 4000
CLAIMS = ("better", "worse", "mixed")


@dataclass(frozen=True)
class Arm:
    """How an arm behaves."""

    done: float = 0.95  # the chance that it gets the job done
    cost: float = 1.0
    noise: float = 0.15  # of its cost, log-normal
    refused: float = 0.0  # the chance that one of its calls is not run


USUAL = Arm()
NO_DIFFERENCE = {  # the arm, the number of pairs, and whether there is a judge
    "8 pairs": (USUAL, 8, False),
    "8 pairs that are always done, with a judge": (Arm(done=1), 8, True),
    "8 pairs, done half the time": (Arm(done=0.5), 8, True),
    "20 pairs, 100% noise, calls not run": (Arm(done=0.7, noise=1, refused=0.2), 20, True),
    "50 pairs, done half the time": (Arm(done=0.5), 50, True),
}
DIFFERENCE = {  # the candidate, the number of pairs, and the right verdict
    "never done, at a tenth of the cost, 8 pairs": (Arm(done=0, cost=0.1), 8, "worse"),
    "done half the time, 8 pairs": (Arm(done=0.5), 8, "worse"),
    "done half the time, 24 pairs": (Arm(done=0.5), 24, "worse"),
    "half the cost, 8 pairs": (replace(USUAL, cost=0.5), 8, "better"),
    "half the cost, 16 pairs": (replace(USUAL, cost=0.5), 16, "better"),
}


def trial(arm: Arm, size: float, chance: random.Random) -> Trial:
    made = Trial(done=chance.random() < arm.done, cost=arm.cost * size * chance.lognormvariate(0, arm.noise))
    if chance.random() < arm.refused:
        made.refused, made.call_counts["refused"] = ["curl"], 1
    return made


def verdicts(current: Arm, candidate: Arm, count: int, judged: bool, rehearsals: int = REHEARSALS) -> Counter[str]:
    """Count the verdicts of many rehearsals. Runs differ widely in size, and the judge tosses a coin."""
    chance = random.Random(count)
    found: Counter[str] = Counter()
    for _ in range(rehearsals):
        pairs = []
        for _ in range(count):
            size = chance.lognormvariate(0, 1)
            pair = Pair(None, "", trial(current, size, chance), trial(candidate, size, chance))
            if judged and pair.both_done:
                pair.preferred = chance.choice(["current", "candidate"])
            pairs.append(pair)
        found[decide(pairs).word] += 1
    return found


def main() -> None:
    for name, (arm, count, judged) in NO_DIFFERENCE.items():
        found = verdicts(arm, arm, count, judged)
        share = 100 * sum(found[word] for word in CLAIMS) / REHEARSALS
        report(f"no difference, {name}: % that claim one", share, str(dict(found)), at_most=5)
    for name, (arm, count, right) in DIFFERENCE.items():
        found = verdicts(USUAL, arm, count, judged=False)
        print(f"{name}: {found[right] / REHEARSALS:.1%} {right}  {dict(found)}")
    finish()


if __name__ == "__main__":
    main()
