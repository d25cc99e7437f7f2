"""How often `compare` gives each verdict on simulated runs: `python -m benchmarks.verdicts [COMPARISONS]`."""

import random
import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from hermes_eval.pricing import Pricing
from hermes_eval.reports.arms import Split
from hermes_eval.reports.compare import compare_arms
from hermes_eval.status.costs import Costs
from hermes_eval.store.run import Labels, StoredRun
from hermes_tool_policy.common.homes import Home

from .measure import finish, report

LEVELS = {
    "api_calls": 8,
    "tool_calls": 10,
    "input_tokens": 60_000,
    "output_tokens": 1500,
    "peak_context_tokens": 12_000,
    "latency_s": 30,
    "wall_s": 50,
}
CLAIMS = ("worse", "better", "mixed")
UNDONE = ("worse", "mixed")


class Scenario(NamedTuple):
    """Each metric has noise of its own, which is the hardest case for keeping false claims rare."""

    about: str
    runs: tuple[tuple[int, int], ...] = ((20, 20),)  # for each agent type, in each arm
    noise: float = 0.15
    rises: tuple[float, ...] = ()  # of input tokens, for each agent type
    dying: tuple[float, float] = (0.05, 0.05)
    idle: tuple[float, float] = (0, 0)  # the share of runs that call no tool
    undone: tuple[float, float] = (0, 0)  # and of those that answer, but leave their job undone
    outliers: float = 0
    coarse: bool = False
    counted: tuple[str, ...] = CLAIMS
    at_least: float = 0
    at_most: float = 1


def unchanged(about: str, **settings) -> Scenario:
    return Scenario(f"No change: {about}", at_most=0.05, **settings)


def changed(about: str, at_least: float, counted=("worse",), **settings) -> Scenario:
    return Scenario(about, counted=counted, at_least=at_least, **settings)


SCENARIOS = (
    unchanged("20 runs an arm, 15% noise"),
    unchanged("8 runs an arm", runs=((8, 8),)),
    unchanged("100 runs an arm, 60% noise, 20% end badly", runs=((100, 100),), noise=0.6, dying=(0.2, 0.2)),
    unchanged("200 runs against 6", runs=((200, 6),)),
    unchanged("100% noise, and 5% of runs 50 times as large", noise=1, outliers=0.05),
    unchanged("most values tied, 100 runs against 8", runs=((100, 8),), coarse=True),
    unchanged("a cheap and a costly job, from 40:10 to 10:40", runs=((40, 10), (10, 40))),
    unchanged("6 jobs, 15 runs an arm each", runs=((15, 15),) * 6),
    changed("Tokens up 30%: 20 runs an arm, 15% noise", 0.9, rises=(0.3,)),
    changed("Tokens up 30%, while the mix moves to the cheap job", 0.9, runs=((10, 40), (40, 10)), rises=(0.3,) * 2),
    changed("Tokens up 30%: the 20 runs are of 4 jobs", 0.7, runs=((5, 5),) * 4, rises=(0.3,) * 4),
    changed("Tokens up 30% in one job of 5, 20 runs an arm each", 0.7, runs=((20, 20),) * 5, rises=(0.3,)),
    changed("Tokens down 30%: 20 runs an arm", 0.9, counted=("better",), rises=(-0.3,)),
    changed("Runs that die early, from 5% to 60%", 0.7, dying=(0.05, 0.6)),
    Scenario("Runs that die early, from 5% to 30%", dying=(0.05, 0.3), counted=("better",), at_most=0.05),
    unchanged("50 runs an arm, 30% call no tool, 10% not done", runs=((50, 50),), idle=(0.3, 0.3), undone=(0.1, 0.1)),
    changed("Runs that call no tool, from none to all, 8 runs an arm", 0.9, runs=((8, 8),), idle=(0, 1)),
    Scenario("Runs that call no tool, from none to 30%", idle=(0, 0.3), counted=("better",), at_most=0.05),
    changed("Jobs not done, from none to 60%, tokens down 30%", 0.9, UNDONE, undone=(0, 0.6), rises=(-0.3,)),
    Scenario(
        "Tokens down 30%, while 30% call no tool and 10% are not done, as before",
        runs=((50, 50),),
        rises=(-0.3,),
        idle=(0.3, 0.3),
        undone=(0.1, 0.1),
        counted=UNDONE,
        at_most=0.05,
    ),
)


def _run(rng: random.Random, scenario: Scenario, job: int, arm: int, size: float) -> StoredRun:
    died = rng.random() < scenario.dying[arm]
    reasons = ["error"] if died else ["tool_errors"] * (rng.random() < 0.1)
    if scenario.undone[arm] and not died and rng.random() < scenario.undone[arm]:
        reasons = ["card_left_open"]
    idle = scenario.idle[arm] and rng.random() < scenario.idle[arm]
    outcome = {"outcome": "error" if died else "completed", "failed": bool(reasons), "failed_reasons": reasons}
    kind = Labels.of({"agent_type": f"job{job}", "degraded": rng.random() < 0.1, **outcome})
    size *= (0.1 if died or idle else 1) * (50 if rng.random() < scenario.outliers else 1)
    values = {}
    for metric, level in LEVELS.items():
        noise = rng.choices((1, 2), (9, 1))[0] if scenario.coarse else rng.lognormvariate(0, scenario.noise)
        rise = scenario.rises[job] if arm and metric == "input_tokens" and job < len(scenario.rises) else 0
        values[metric] = round(level * size * noise * (1 + rise), 1 if metric.endswith("_s") else None)
    if idle:
        values["tool_calls"] = 0
    return StoredRun.of(values, kind)


def share(scenario: Scenario, comparisons: int) -> float:
    """Return the share of comparisons whose verdict is one of those counted. The same scenario gives the same share."""
    rng, verdicts = random.Random(scenario.about), Counter()
    for _ in range(comparisons):
        arms = tuple(
            [_run(rng, scenario, job, arm, 4**job) for job, runs in enumerate(scenario.runs) for _ in range(runs[arm])]
            for arm in (0, 1)
        )
        no_costs = Costs(Pricing({}), {}, [])
        verdicts[compare_arms(Split(("a", "b"), *arms, []), Home(Path("/dev/null")), no_costs).verdict] += 1
    return sum(verdicts[verdict] for verdict in scenario.counted) / comparisons


def main(comparisons: int) -> None:
    for scenario in SCENARIOS:
        detail = f"share of {comparisons} called {' or '.join(scenario.counted)}"
        found = share(scenario, comparisons)
        report(scenario.about, found, detail, at_least=scenario.at_least, at_most=scenario.at_most)
    finish()


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
