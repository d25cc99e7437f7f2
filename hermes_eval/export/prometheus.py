"""The report's figures in the text format of node_exporter's textfile collector, which takes no timestamps."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from hermes_tool_policy.common.commands import printable

from ..collector.status import read_status
from ..config import Config
from ..reports.health import KINDS, WINDOW_S, problems
from ..reports.report import build_report
from ..store import Selection, Store
from ..store.run import moment

# Name after the prefix `hermes_eval_`, type and help.
FAMILIES = {
    "runs_total": ("counter", "Runs by result: ok, ended_badly, tool_errors or unknown."),
    "degraded_runs_total": ("counter", "Degraded runs."),
    "regressed_runs_total": ("counter", "Runs with a regression."),
    "cost_total": ("counter", "Cost of the runs that could be priced."),
    "unpriced_runs_total": ("counter", "Runs that could not be priced."),
    "run_api_calls": ("summary", "API calls of a run."),
    "run_tool_calls": ("summary", "Tool calls of a run."),
    "run_input_tokens": ("summary", "Input tokens of a run, cached ones included."),
    "run_output_tokens": ("summary", "Output tokens of a run."),
    "run_peak_context_tokens": ("summary", "Largest prompt of a run."),
    "run_latency_seconds": ("summary", "Time that a run spent in API calls."),
    "run_wall_seconds": ("summary", "Duration of a run."),
    "last_run_timestamp_seconds": ("gauge", "Start of the latest run."),
    "problems": ("gauge", "Problems that hermes-eval check reports, by kind."),
    "suite_pass_ratio": ("gauge", "Pass rate of the latest run of an eval suite."),
    "collector_last_pass_timestamp_seconds": ("gauge", "When the collector last ran."),
    "skipped_lines": ("gauge", "Lines of the store that could not be read."),
}

Sample = tuple[str, str, dict[str, str], float | None]  # family, suffix, labels, value


def render(store: Store, selection: Selection, config: Config, now: float) -> str:
    """The whole file. A figure that is not known has no sample."""
    lines: dict[str, dict[str, float]] = {family: {} for family in FAMILIES}
    for family, suffix, labels, value in _samples(store, selection, config, now):
        if value is not None:
            pairs = ",".join(f'{name}="{_escape(text)}"' for name, text in labels.items())
            lines[family][f"hermes_eval_{family}{suffix}{pairs and f'{{{pairs}}}'}"] = value
    parts = []
    for family, (kind, words) in FAMILIES.items():
        if lines[family]:
            parts += [f"# HELP hermes_eval_{family} {words}", f"# TYPE hermes_eval_{family} {kind}"]
            parts += [f"{series} {round(value, 9)}" for series, value in lines[family].items()]
    return "\n".join([*parts, ""])


def _escape(text: str) -> str:
    lines = (printable(line).replace("\\", "\\\\").replace('"', '\\"') for line in text.split("\n"))
    return "\\n".join(lines)


def _samples(store: Store, selection: Selection, config: Config, now: float) -> Iterator[Sample]:
    report = build_report(store, selection, config, [])
    for row in report["agent_types"]:
        job = {key: row[key] for key in ("profile", "agent_type")}
        yield from _counts(row, job, report["currency"])
        for metric, spread in row["metrics"].items():
            if spread["n"]:
                family = f"run_{metric}econds" if metric.endswith("_s") else f"run_{metric}"
                yield family, "", job | {"quantile": "0.5"}, spread["median"]
                yield family, "", job | {"quantile": "0.9"}, spread["p90"]
                yield family, "_sum", job, spread["sum"]
                yield family, "_count", job, spread["n"]
    since = (selection.until or now) - WINDOW_S if selection.since is None else selection.since
    found = Counter(problem.kind for problem in problems(store, selection, now, since))
    yield from (("problems", "", {"kind": kind}, found[kind]) for kind in KINDS)
    for suite in report["suites"]:
        yield "suite_pass_ratio", "", {"suite": suite["name"], "model": suite["model"] or ""}, suite["pass_rate"]
    status = None if selection.stores else read_status(selection.home)
    yield "collector_last_pass_timestamp_seconds", "", {}, status.last_pass if status else None
    yield "skipped_lines", "", {"reason": "damaged"}, store.damaged
    yield "skipped_lines", "", {"reason": "newer_schema"}, store.newer.total()


def _counts(row: dict[str, Any], job: dict[str, str], currency: str | None) -> Iterator[Sample]:
    yield "runs_total", "", job | {"result": "ok"}, row["runs"] - row["failed"] - row["unknown"]
    yield "runs_total", "", job | {"result": "ended_badly"}, row["ended_badly"]
    yield "runs_total", "", job | {"result": "tool_errors"}, row["finished_with_tool_errors"]
    yield "runs_total", "", job | {"result": "unknown"}, row["unknown"]
    yield "degraded_runs_total", "", job, row["degraded"]
    yield "regressed_runs_total", "", job, row["regressed"]
    yield "last_run_timestamp_seconds", "", job, moment(row["last_run"])
    if currency:
        yield "cost_total", "", job | {"currency": currency}, row["cost"]
        yield "unpriced_runs_total", "", job, row["unpriced_runs"]
