"""From the observations of two arms to a finding per metric and one verdict."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from ..store.run import ProfileAndType
from .statistics import Stratum, mean_change, rate_change, rate_tails, ratio_change, weight

RATES = ("ended_badly", "job_not_done", "no_tool_calls", "finished_with_tool_errors", "degraded")
WORK_UNDONE = ("job_not_done", "no_tool_calls")  # a rise is worse; a fall is not better in itself
BY_MEAN = ("cost",)  # money adds up, and a median would leap between a cheap and a dear model
NOT_JUDGED = ("tool_count",)  # shown, but neither better nor worse in itself
ALPHA = 0.04  # for all findings together: half for the rates, half for the rest
SUSPECT = 0.1  # a one-sided p of more bad runs, under which no saving is believed
LIKELY = 0.025  # the same of more work left undone, under which a saving makes `mixed`
SMALLEST_CHANGE = 0.05  # of a median; less is not worth a verdict
FEWEST_TO_TEST = 5  # runs in each arm
FEWEST_TO_CLEAR = 8  # to say that nothing changed

Observation = Mapping[str, float | None]  # one run's value of each metric
Arms = tuple[list[Observation], list[Observation]]
Test = tuple[ProfileAndType | None, str]  # a job, or None for all together, and a metric


@dataclass
class MetricChange:
    """How one metric differs between the arms. An infinite figure, as after a rise from 0, is None."""

    metric: str
    kind: str  # rate, median or mean
    n_before: int  # runs that have a value
    n_after: int
    before: float | None  # the rate, median or mean, with the jobs mixed alike in both arms
    after: float | None
    change: float | None  # of a rate the difference; of the others 0.3 is 30% more
    interval: tuple[float | None, float | None] | None  # of the change; None with too few runs
    finding: str  # worse, better, no_clear_change, not_enough_data or not_judged


def find_changes(jobs: Mapping[ProfileAndType, Arms], metrics: Sequence[str]) -> tuple[dict[Test, MetricChange], int]:
    """Test each metric's change over all jobs and in each alone, and count the tests that shared ALPHA."""
    by_metric = {metric: _strata(jobs, metric) for metric in metrics}
    tests: dict[Test, list[Stratum]] = {}
    for metric, strata in by_metric.items():
        if strata:
            tests[None, metric] = list(strata.values())
        if len(strata) > 1:
            tests |= {(job, metric): [stratum] for job, stratum in strata.items()}
    alphas = _share_alpha(tests)
    changes = {test: _change(test[1], tests[test], alphas.get(test, ALPHA)) for test in tests}
    # A metric that only one job has was tested once, and that result serves for the job too.
    for metric, strata in by_metric.items():
        for job in strata:
            changes.setdefault((job, metric), changes[None, metric])
    _void_idle_savings(changes)
    return changes, len(alphas)


def _void_idle_savings(changes: dict[Test, MetricChange]) -> None:
    """Strike out the savings of a job, and of all jobs together, where more of its runs called no tool."""
    idle = {job for (job, metric), change in changes.items() if metric == "no_tool_calls" and change.finding == "worse"}
    for (job, metric), change in changes.items():
        is_affected = job in idle or (job is None and bool(idle))
        if is_affected and change.finding == "better" and metric != "ended_badly":
            change.finding = "not_judged"


def verdict(jobs: Mapping[ProfileAndType, Arms], changes: Collection[MetricChange]) -> tuple[str, list[str]]:
    """Sum up all the changes in one word, with any note that explains it."""
    findings = {change.finding for change in changes}
    notes = []
    if any(change.metric == "no_tool_calls" and change.finding == "worse" for change in changes):
        notes.append("More runs called no tool. Doing no work is no saving, so what they used less is not judged.")
    if findings >= {"worse", "better"}:
        return "mixed", notes
    if "worse" in findings:
        return "worse", notes
    if "better" in findings:
        return _verdict_on_a_saving(jobs)
    if min(arm_sizes(jobs.values())) < FEWEST_TO_CLEAR or "no_clear_change" not in findings:
        note = f"Each arm needs about {FEWEST_TO_CLEAR} runs of the same agent types; 20 are better."
        return "not_enough_data", [note]
    return "no_clear_change", []


def _verdict_on_a_saving(jobs: Mapping[ProfileAndType, Arms]) -> tuple[str, list[str]]:
    """Return `better`, unless the saving may come from less work, even by a rise too unclear to report."""
    chances = {metric: rate_tails(list(_strata(jobs, metric).values()))[1] for metric in ("ended_badly", *WORK_UNDONE)}
    if min(chances[metric] for metric in WORK_UNDONE) < LIKELY:
        return "mixed", ["Some figures fell, but more runs called no tool or left their job undone."]
    if chances["ended_badly"] < SUSPECT:
        note = "Some figures fell, but more runs ended badly, and the figures leave those out: not called better."
        return "no_clear_change", [note]
    if min(chances.values()) < SUSPECT:
        note = "Some figures fell, but more runs may be calling no tool or leaving their job undone: not called better."
        return "no_clear_change", [note]
    return "better", []


def arm_sizes(jobs: Iterable[Arms | Stratum]) -> tuple[int, int]:
    """Count the runs of all these jobs in the first arm, and in the second."""
    sizes = [(len(before), len(after)) for before, after in jobs]
    return sum(before for before, _ in sizes), sum(after for _, after in sizes)


def _strata(jobs: Mapping[ProfileAndType, Arms], metric: str) -> dict[ProfileAndType, Stratum]:
    """Collect the known values of a metric, for each job that has some in both arms."""
    strata: dict[ProfileAndType, Stratum] = {}
    for job, arms in jobs.items():
        before, after = ([value for run in arm if (value := run.get(metric)) is not None] for arm in arms)
        if before and after:
            strata[job] = before, after
    return strata


def _share_alpha(tests: Mapping[Test, list[Stratum]]) -> dict[Test, float]:
    """Divide ALPHA among the tests that can find something: by rate or not, then by overall or not, then evenly."""
    groups: dict[Test, tuple[bool, bool]] = {}
    for (job, metric), strata in tests.items():
        varies = any(len({*before, *after}) > 1 for before, after in strata)
        if varies and _has_enough_runs(strata) and metric not in NOT_JUDGED:
            groups[job, metric] = (metric in RATES, job is None)
    tests_in_group = Counter(groups.values())
    groups_in_half = Counter(is_rate for is_rate, _ in tests_in_group)
    return {test: ALPHA / 2 / groups_in_half[group[0]] / tests_in_group[group] for test, group in groups.items()}


def _has_enough_runs(strata: Sequence[Stratum]) -> bool:
    return min(arm_sizes(strata)) >= FEWEST_TO_TEST and sum(map(weight, strata)) >= FEWEST_TO_TEST / 2


def _change(metric: str, strata: Sequence[Stratum], alpha: float) -> MetricChange:
    if metric in RATES:
        kind, estimate = "rate", rate_change(strata, alpha)
    elif metric in BY_MEAN:
        kind, estimate = "mean", mean_change(strata, alpha)
    else:
        kind, estimate = "median", ratio_change(strata, alpha)
    enough = _has_enough_runs(strata) and (estimate.low, estimate.high) != (-1, math.inf)
    matters = kind == "rate" or abs(estimate.change) >= SMALLEST_CHANGE
    if metric in NOT_JUDGED:
        finding = "not_judged"
    elif not enough:
        finding = "not_enough_data"
    elif matters and estimate.low > 0:
        finding = "worse"
    elif metric in WORK_UNDONE and estimate.high < 0:
        finding = "not_judged"
    elif matters and estimate.high < 0:
        finding = "better"
    else:
        finding = "no_clear_change"
    before, after, change, low, high = (round(value, 9) if value < math.inf else None for value in estimate)
    n_before, n_after = arm_sizes(strata)
    interval = (low, high) if enough else None
    return MetricChange(metric, kind, n_before, n_after, before, after, change, interval, finding)
