"""Print a suite's plan, its report and a trace for people."""

import json
import shlex
from typing import Any

from hermes_tool_policy.common.commands import echo, echo_json, echo_table

from ..outbound.redaction import clip
from ..suites.definitions import Task
from ..suites.preparation import Selection
from ..suites.rates import Rate
from ..suites.results import Report, TaskResult
from ..suites.trace import Conditions, RubricResult, ToolCall, Trace


def print_plan(selection: Selection, trials: int, as_json: bool) -> None:
    """The tasks of a dry run. None has passed: they are NOT_RUN or DEFERRED."""
    results, rows = [], []
    for task in selection.tasks:
        status = "DEFERRED" if task.deferred else "NOT_RUN"
        graders = [grader.name for grader in task.graders]
        result = {"task_id": task.id, "eval": task.eval, "kind": task.kind, "holdout": task.holdout}
        results.append(result | {"agent": task.agent, "status": status, "graders": graders})
        rows.append([task.id, _kind(task), status, clip("; ".join(graders), 160)])
    if as_json:
        echo_json(
            {"eval_name": selection.plan.name, "dry_run": True, "held_out": selection.held_out, "results": results}
        )
        return
    echo_table(["task", "kind", "status", "graders"], rows)
    held = f"; {selection.held_out} more task(s) run only with --holdout" if selection.held_out else ""
    echo(f"The files are valid. {len(selection.live) * trials} trial(s) would run{held}.")


def print_report(report: Report) -> None:
    """Results, figures, what to read, and the gate last."""
    echo(f"{report.name}: {_conditions(report.conditions) if report.conditions.model else 'no agent ran'}")
    echo()
    rows = [[result.task.id, _kind(result.task), result.status] for result in report.results]
    echo_table(["task", "kind", "status"], rows, notes=[_detail(result) for result in report.results])
    echo()
    repeated = [result for result in report.results if report.trials_per_task > 1 and result.tally.graded]
    if repeated:
        echo_table(["task", "trials", "pass@k", "pass^k"], map(_rates_row, repeated))
        echo()
    held = f"; {report.held_out} more only with --holdout" if report.held_out else ""
    echo(f"Tasks: {_counts(report.counts()) or 'none'}{held}")
    for label, grader_type in (("Mechanical", "mechanical"), ("Model-judged", "model")):
        counts = _counts(report.grader_counts(grader_type))
        if counts:
            echo(f"{label}: {counts}")
    if repeated:
        rates = report.rates()
        first, some, every = rates.pass_at_k[0], rates.pass_at_k[-1], rates.pass_pow_k[-1]
        echo(f"pass@1 {_rate(first)}, pass@{some.k} {_rate(some)}, pass^{every.k} {_rate(every)}; 95% intervals")
    if report.gate.baseline:
        _echo_list("Changed since the baseline", report.gate.baseline.changed)
        _echo_list("Broke since the baseline", report.gate.baseline.broke)
        _echo_list("Fixed since the baseline", report.gate.baseline.fixed)
        _echo_list("Left out since the baseline", report.gate.baseline.missing)
    _echo_list("Keeps passing, so consider promoting to `kind: regression`", report.promote)
    to_read = [one.path for result in report.results for one in result.attempts if one.trace.status != "PASS"]
    if any(to_read):
        echo()
        echo("Transcripts to read:")
        for path in filter(None, to_read):
            echo(f"  hermes-eval transcript {shlex.quote(path)}")
    echo()
    echo(f"Report: {report.path}")
    echo("Gate: passed" if report.gate.passed else "Gate: FAILED")
    for reason in report.gate.reasons:
        echo(f"  {reason}")


def print_trace(trace: Trace, full: bool) -> None:
    """The conversation in order, then the grades. Long texts are shortened unless `full`."""

    def echo_block(title: str, text: str) -> None:
        echo(title)
        for line in (text if full else clip(text, 1500)).expandtabs(4).splitlines():
            echo(f"    {line}")

    def echo_call(call: ToolCall) -> None:
        echo_block(f"tool {call.tool} (subagent)" if call.subagent else f"tool {call.tool}", _readable(call.arguments))
        echo_block("  ok" if call.ok else "  FAILED", _readable(call.result or "(no result)"))

    echo(f"{trace.eval}/{trace.task_id}, trial {trace.trial}, attempt {trace.attempt}: {trace.status}")
    if trace.agent:
        echo(_conditions(trace.conditions))
    echo()
    if trace.input and not trace.messages:
        echo_block("input", trace.input)
    for message in trace.messages:
        if message.content:
            echo_block(message.role, message.content)
        for index in message.calls:
            echo_call(trace.tool_calls[index])
    for call in trace.tool_calls:
        if call.subagent:
            echo_call(call)
    echo()
    for result in trace.graders:
        judge = result.judged_by or "no judge"
        if isinstance(result, RubricResult) and result.score is not None:
            judge += f", score {result.score:g}"
        echo_block(f"{result.verdict}  {result.name} ({judge})", result.detail)
    if trace.error and not trace.graders:
        echo_block("BLOCKED", trace.error)


def _echo_list(label: str, items: list[str]) -> None:
    if items:
        echo(f"{label}: {', '.join(items)}")


def _readable(value: Any) -> str:
    """A JSON object as `key: value` lines, so that the line breaks in its texts show."""
    try:
        fields = json.loads(value) if isinstance(value, str) else value
        return "\n".join(f"{key}: {item}" for key, item in fields.items() if item not in (None, ""))
    except (ValueError, AttributeError, RecursionError):
        return str(value)


def _conditions(conditions: Conditions) -> str:
    hermes = f"Hermes {conditions.hermes_version or 'of unknown version'}"
    return f"{conditions.model} ({conditions.provider}) on {hermes}, isolation: {conditions.isolation}"


def _kind(task: Task) -> str:
    words = {task.kind: True, "holdout": task.holdout, "no agent": not task.agent}
    return ", ".join(word for word, applies in words.items() if applies)


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{count} {word}" for word, count in counts.items() if count)


def _detail(result: TaskResult) -> str:
    if result.status == "PASS":
        return ""
    detail = " ".join(result.shown.trace.detail.split())
    if len(detail) > 200:
        detail = detail[:200] + "…"
    return f"hard failure: {detail}" if result.hard_failures else detail


def _rates_row(result: TaskResult) -> list[str]:
    tally, rates = result.tally, result.rates
    return [result.task.id, f"{tally.passes}/{tally.graded}", _rate(rates.pass_at_k[-1]), _rate(rates.pass_pow_k[-1])]


def _rate(rate: Rate) -> str:
    return f"{rate.value:.0%} ({rate.low:.0%} to {rate.high:.0%})"
