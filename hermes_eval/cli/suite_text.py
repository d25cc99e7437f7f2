"""Print a suite's plan, its report and a trace for people."""

from hermes_tool_policy.common.commands import echo, echo_json, echo_table
from hermes_tool_policy.common.words import clip

from ..suites.outputs import summary
from ..suites.preparation import Selection
from ..suites.results import Report
from ..trials.trace import RubricResult, ToolCall, Trace


def print_plan(selection: Selection, trials: int, as_json: bool) -> None:
    """Print the tasks of a dry run. None has passed: they are NOT_RUN or DEFERRED."""
    results, rows = [], []
    for task in selection.tasks:
        status = "DEFERRED" if task.deferred else "NOT_RUN"
        graders = [grader.name for grader in task.graders]
        result = {"task_id": task.id, "eval": task.eval, "kind": task.kind, "holdout": task.holdout}
        results.append(result | {"agent": task.agent, "status": status, "graders": graders})
        rows.append([task.id, summary.kind(task), status, clip("; ".join(graders), 160)])
    if as_json:
        echo_json(
            {"eval_name": selection.plan.name, "dry_run": True, "held_out": selection.held_out, "results": results}
        )
        return
    echo_table(["task", "kind", "status", "graders"], rows)
    held = f"; {selection.held_out} more task(s) run only with --holdout" if selection.held_out else ""
    echo(f"The files are valid. {len(selection.live) * trials} trial(s) would run{held}.")


def print_report(report: Report) -> None:
    """Print the results, the figures, the transcripts to read and, last, the gate."""
    echo(f"{report.name}: {summary.conditions(report.conditions)}")
    echo()
    rows = [[result.task.id, summary.kind(result.task), summary.status(result)] for result in report.results]
    echo_table(["task", "kind", "status"], rows, notes=[summary.detail(result) for result in report.results])
    echo()
    for table in (summary.rates_table(report), summary.baseline_table(report)):
        if table.rows:
            echo_table(table.headers, table.rows)
            echo()
    for label, value in summary.figures(report).items():
        echo(f"{label}: {value}")
    commands = summary.transcripts_to_read(report)
    if commands:
        echo()
        echo("Transcripts to read:")
        for command in commands:
            echo(f"  {command}")
    echo()
    echo(f"Report: {report.path}")
    echo("Gate: passed" if report.gate.passed else "Gate: FAILED")
    for reason in report.gate.reasons:
        echo(f"  {reason}")


def print_trace(trace: Trace, full: bool) -> None:
    """Print the conversation in order, then the grades. Long texts are shortened unless `full` is set."""

    def echo_block(title: str, text: str) -> None:
        echo(title)
        for line in (text if full else clip(text, 1500)).expandtabs(4).splitlines():
            echo(f"    {line}")

    def echo_call(call: ToolCall) -> None:
        echo_block(
            f"tool {call.tool} (subagent)" if call.subagent else f"tool {call.tool}", summary.readable(call.arguments)
        )
        echo_block("  ok" if call.ok else "  FAILED", summary.readable(call.result or "(no result)"))

    echo(f"{trace.eval}/{trace.task_id}, trial {trace.trial}, attempt {trace.attempt}: {trace.status}")
    if trace.agent:
        echo(summary.conditions(trace.conditions))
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
