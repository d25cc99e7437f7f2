"""The report's figures in the text format of node_exporter's textfile collector, which takes no timestamps."""

import functools
from collections import Counter, defaultdict

from hermes_tool_policy.common.commands import printable
from hermes_tool_policy.common.homes import DEFAULT_PROFILE

from ..collector.status import read_status
from ..config import Config
from ..record import REPORTED_METRICS, Metric
from ..reports.health import KINDS, WINDOW_S, problems
from ..reports.report import JobReport, build_report
from ..store import Selection, Store
from ..store.run import moment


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


def render(store: Store, selection: Selection, config: Config, now: float) -> str:
    """The whole file. A figure that is not known has no sample."""
    report = build_report(store, selection, config, [])
    samples = _Samples()
    for job in report.agent_types:
        _add_job(samples, job, report.currency)
    since = (selection.until or now) - WINDOW_S if selection.since is None else selection.since
    found = Counter(problem.kind for problem in problems(store, selection, now, since))
    for kind in KINDS:
        samples.add("problems", found[kind], kind=kind)
    for suite in report.suites:
        labels = {"suite": suite.name, "model": suite.model or ""}
        if suite.profile and suite.profile != DEFAULT_PROFILE:
            labels["profile"] = suite.profile
        samples.add("suite_pass_ratio", suite.pass_rate, **labels)
    status = None if selection.stores else read_status(selection.home)
    if status:
        samples.add("collector_last_pass_timestamp_seconds", status.last_pass)
    samples.add("skipped_lines", store.damaged, reason="damaged")
    samples.add("skipped_lines", store.newer.total(), reason="newer_schema")

    lines = []
    for family, (kind, description) in FAMILIES.items():
        if family in samples.families:
            lines += [f"# HELP hermes_eval_{family} {description}\n", f"# TYPE hermes_eval_{family} {kind}\n"]
            lines += [f"{series} {round(value, 9)}\n" for series, value in samples.families[family].items()]
    return "".join(lines)


def _add_job(samples: _Samples, job: JobReport, currency: str | None) -> None:
    add = functools.partial(samples.add, profile=job.profile, agent_type=job.agent_type)
    tally = job.totals.tally
    add("runs_total", tally.runs - tally.failed - tally.unknown, result="ok")
    add("runs_total", tally.ended_badly, result="ended_badly")
    add("runs_total", tally.finished_with_tool_errors, result="tool_errors")
    add("runs_total", tally.unknown, result="unknown")
    add("degraded_runs_total", tally.degraded)
    add("regressed_runs_total", job.totals.regressed)
    add("last_run_timestamp_seconds", moment(job.last_run))
    if currency:
        add("cost_total", job.totals.bill.cost, currency=currency)
        add("unpriced_runs_total", job.totals.bill.unpriced_runs)
    for metric in REPORTED_METRICS:
        spread = job.metrics[metric.name]
        if spread.n:
            add(_family(metric), spread.median, quantile="0.5")
            add(_family(metric), spread.p90, quantile="0.9")
            add(_family(metric), spread.sum, "_sum")
            add(_family(metric), spread.n, "_count")


def _escape(text: str) -> str:
    lines = (printable(line).replace("\\", "\\\\").replace('"', '\\"') for line in text.split("\n"))
    return "\\n".join(lines)
