"""The report's figures in the text format of node_exporter's textfile collector, which takes no timestamps."""

import functools
import math
from collections import Counter, defaultdict
from collections.abc import Callable
from operator import methodcaller

from hermes_tool_policy.common.commands import printable
from hermes_tool_policy.common.homes import DEFAULT_PROFILE

from ..hermes.cron import PAUSED
from ..record import REPORTED_METRICS, Metric
from ..reports.figures import Bill, Spread
from ..status.costs import Costs, read_costs
from ..status.health import find_problems
from ..status.listing import DISMISSED, list_jobs
from ..status.problems import KINDS, ProblemQuery
from ..status.snapshot import Snapshot
from ..store import StoredRun
from ..store.run import RESULT_WORDS, ProfileAndType, moment, plain
from ..store.selection import start
from ..store.suites import suite_trends
from .counted import Results, Versions, versions_by_job


def _family(metric: Metric) -> str:
    """Prometheus spells units out: `wall_s` is `run_wall_seconds`."""
    if metric.unit == "seconds":
        return f"run_{metric.name.removesuffix('_s')}_seconds"
    return f"run_{metric.name}"


# Name after the prefix `hermes_eval_`, type and help.
FAMILIES = {
    "runs_total": ("counter", "Runs by result: ok, ended_badly, tool_errors or unknown."),
    "degraded_runs_total": ("counter", "Degraded runs."),
    "regressed_runs_total": ("counter", "Runs with a regression."),
    "cost_total": ("counter", "Cost of the runs that could be priced."),
    "unpriced_runs_total": ("counter", "Runs that could not be priced."),
    **{_family(metric): ("summary", metric.description) for metric in REPORTED_METRICS},
    "last_run_timestamp_seconds": ("gauge", "Start of the latest run."),
    "job_ok": ("gauge", "1 if a cron job got done when it was last due, 0 if not."),
    "job_next_due_timestamp_seconds": ("gauge", "When a cron job is next due."),
    "cards": ("gauge", "Cards by board and state."),
    "card_not_done": ("gauge", "1 for each card that failed, was given up, is blocked or is stuck."),
    "problems": ("gauge", "Problems that hermes-eval check reports, by kind."),
    "suite_pass_ratio": ("gauge", "Pass rate of the latest run of an eval suite."),
    "collector_last_pass_timestamp_seconds": ("gauge", "When the collector last ran."),
    "skipped_lines": ("gauge", "Lines of the store that could not be read."),
}


class _Samples:
    """The values of each family, by series."""

    def __init__(self) -> None:
        self.families: dict[str, dict[str, float]] = defaultdict(dict)

    def add(self, family: str, value: float | None, suffix: str = "", **labels: str) -> None:
        """Add a sample, if its value is known."""
        series = f"hermes_eval_{family}{suffix}"
        if labels:
            series += "{" + ",".join(f'{name}="{_escape(text)}"' for name, text in labels.items()) + "}"
        if value is not None:
            self.families[family][series] = value


def render(snapshot: Snapshot, remember: bool) -> str:
    """Write the whole file. A figure that is not known has no sample.

    With `remember`, the failures that only Hermes' stores show are noted in our folder, for when Hermes prunes them.
    """
    store, selection = snapshot.store, snapshot.selection
    costs = read_costs(snapshot, store.runs)
    samples = _Samples()
    current: dict[ProfileAndType, list[StoredRun]] = defaultdict(list)
    for group, its_runs in snapshot.group(store.runs).items():
        current[group.profile, group.agent_type] += its_runs
    results = Results(snapshot, remember)
    for job, runs in sorted(versions_by_job(snapshot).items()):
        counts = Counter(result for versions in runs for result in results.of(versions))
        for result in RESULT_WORDS:
            samples.add("runs_total", counts[result], profile=job[0], agent_type=job[1], result=result)
        _add_runs(samples, job, runs, current.get(job, []), costs)
    _add_statuses(samples, snapshot)
    found = Counter(problem.kind for problem in find_problems(ProblemQuery.current(snapshot)))
    for kind in KINDS:
        samples.add("problems", found[kind], kind=kind)
    for suite in suite_trends(selection, []):
        labels = {"suite": suite.name, "model": suite.model or ""}
        if suite.profile and suite.profile != DEFAULT_PROFILE:
            labels["profile"] = suite.profile
        samples.add("suite_pass_ratio", suite.pass_rate, **labels)
    if snapshot.collector:
        samples.add("collector_last_pass_timestamp_seconds", snapshot.collector.last_pass)
    samples.add("skipped_lines", store.archive.skipped.damaged, reason="damaged")
    samples.add("skipped_lines", store.archive.skipped.newer.total(), reason="newer_schema")

    lines = []
    for family, (kind, description) in FAMILIES.items():
        if family in samples.families:
            lines += [f"# HELP hermes_eval_{family} {description}\n", f"# TYPE hermes_eval_{family} {kind}\n"]
            lines += [f"{series} {round(value, 9)}\n" for series, value in samples.families[family].items()]
    return "".join(lines)


def _add_runs(
    samples: _Samples, job: ProfileAndType, runs: list[Versions], current: list[StoredRun], costs: Costs
) -> None:
    """Counters take the most that any record of a run has said, so that no correction makes them fall."""
    add = functools.partial(samples.add, profile=job[0], agent_type=job[1])
    add("degraded_runs_total", sum(_highest(runs, lambda record: record.labels.degraded)))
    add("regressed_runs_total", sum(_highest(runs, lambda record: record.regressed)))
    if current:
        add("last_run_timestamp_seconds", max(map(start, current)) or None)
    if costs:
        amounts = _highest(runs, lambda record: Bill.of([costs.of(record)]).cost)
        add("cost_total", math.fsum(amounts) if amounts else None, currency=costs.pricing.currency)
        add("unpriced_runs_total", sum(_highest(runs, lambda record: costs.of(record).amount is None)))
    for metric in REPORTED_METRICS:
        values = _highest(runs, methodcaller("metric", metric.name))
        if values:
            spread = Spread.of(current, metric.name)
            add(_family(metric), spread.median, quantile="0.5")
            add(_family(metric), spread.p90, quantile="0.9")
            add(_family(metric), plain(round(math.fsum(values), 3)), "_sum")
            add(_family(metric), len(values), "_count")


def _highest(runs: list[Versions], figure: Callable[[StoredRun], float | None]) -> list[float]:
    """Return, for each run, the highest value of a figure in any of its records. A run with none is left out."""
    known = ([value for value in map(figure, versions) if value is not None] for versions in runs)
    return [max(values) for values in known if values]


def _add_statuses(samples: _Samples, snapshot: Snapshot) -> None:
    statuses = list_jobs(snapshot)
    for job in statuses.jobs:
        add = functools.partial(samples.add, profile=job.profile, agent_type=job.agent_type, job_id=job.id or "")
        if job.host:
            add = functools.partial(add, host=job.host)
        if job.ok is not None and job.state not in (PAUSED, DISMISSED):
            add("job_ok", int(job.ok))
        add("job_next_due_timestamp_seconds", moment(job.next_due))
    on_a_board = [card for card in statuses.cards if card.board]
    for (board, state), cards in sorted(Counter((str(card.board), card.state) for card in on_a_board).items()):
        samples.add("cards", cards, board=board, state=state)
    for card in on_a_board:
        if card.ok is False and card.state != DISMISSED:
            samples.add("card_not_done", 1, profile=card.profile, board=str(card.board), card_id=str(card.id))


def _escape(text: str) -> str:
    lines = (printable(line).replace("\\", "\\\\").replace('"', '\\"') for line in text.split("\n"))
    return "\\n".join(lines)
