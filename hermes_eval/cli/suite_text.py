"""Print a suite's plan, its report and a trace for people."""

import json
import shlex
from typing import TYPE_CHECKING, Any

from hermes_tool_policy.common.commands import echo, echo_json, echo_table

from ..outbound.redaction import clip

if TYPE_CHECKING:
    from ..suites.preparation import Selection

Json = dict[str, Any]


def print_plan(selection: "Selection", trials: int, as_json: bool) -> None:
    """The tasks of a dry run. None has passed: they are NOT_RUN or DEFERRED."""
    rows: list[Json] = [
        {
            "task_id": task.id,
            "eval": task.eval,
            "kind": task.kind,
            "holdout": task.holdout,
            "agent": task.agent,
            "status": "DEFERRED" if task.deferred else "NOT_RUN",
            "graders": [check.name for check in task.checks] + ["llm_rubric"] * bool(task.rubric),
        }
        for task in selection.tasks
    ]
    if as_json:
        echo_json({"eval_name": selection.plan.name, "dry_run": True, "held_out": selection.held_out, "results": rows})
        return
    cells = ([row["task_id"], _kind(row), row["status"], clip("; ".join(row["graders"]), 160)] for row in rows)
    echo_table(["task", "kind", "status", "graders"], cells)
    held = f"; {selection.held_out} more task(s) run only with --holdout" if selection.held_out else ""
    echo(f"The files are valid. {len(selection.live) * trials} trial(s) would run{held}.")


def print_report(report: Json) -> None:
    """Results, figures, what to read, and the gate last."""
    results, several = report["results"], report["trials"] > 1
    subject = _subject(report)
    echo(f"{report['eval_name']}: {subject if report['model'] else 'no agent ran'}")
    echo()
    headers = ["task", "kind", "status", *["trials", "pass@k", "pass^k"] * several, "detail"]
    echo_table(
        headers, ([one["task_id"], _kind(one), one["status"], *_rates(one) * several, _why(one)] for one in results)
    )
    echo()
    counts = ", ".join(f"{count} {status}" for status, count in report["counts"].items() if count)
    held = f"; {report['held_out']} more only with --holdout" if report["held_out"] else ""
    echo(f"Tasks: {counts or 'none'}{held}")
    for label, key in (("Mechanical", "mechanical"), ("Model-judged", "model_judged")):
        if figures := ", ".join(f"{count} {word}" for word, count in report[key].items() if count):
            echo(f"{label}: {figures}")
    if several and report["pass_at_k"]:
        first, some, every = report["pass_at_k"][0], report["pass_at_k"][-1], report["pass_pow_k"][-1]
        echo(f"pass@1 {_rate(first)}, pass@{some['k']} {_rate(some)}, pass^{every['k']} {_rate(every)}; 95% intervals")
    baseline = report["gate"]["baseline"] or {}
    for key, label in (("changed", "Changed"), ("broke", "Broke"), ("fixed", "Fixed"), ("missing", "Left out")):
        if baseline.get(key):
            echo(f"{label} since the baseline: {', '.join(baseline[key])}")
    if report["promote"]:
        echo(f"Keeps passing, so consider promoting to `kind: regression`: {', '.join(report['promote'])}")
    attempts = [one for result in results for trial in result["trials"] for one in trial["attempts"]]
    if to_read := [one["trace"] for one in attempts if one["trace"] and one["status"] != "PASS"]:
        echo()
        echo("Transcripts to read:")
        for path in to_read:
            echo(f"  hermes-eval transcript {shlex.quote(path)}")
    echo()
    echo(f"Report: {report['report']}")
    echo("Gate: passed" if report["gate"]["passed"] else "Gate: FAILED")
    for reason in report["gate"]["reasons"]:
        echo(f"  {reason}")


def print_trace(trace: Json, full: bool) -> None:
    """The conversation in order, then the grades."""

    def block(title: str, text: object) -> None:
        echo(title)
        for line in (str(text) if full else clip(str(text), 1500)).expandtabs(4).splitlines():
            echo(f"    {line}")

    def tool(call: Json) -> None:
        block(f"tool {call['tool']}{' (subagent)' * call['subagent']}", _readable(call["arguments"]))
        block("  ok" if call["ok"] else "  FAILED", _readable(call["result"] or "(no result)"))

    echo(f"{trace['eval']}/{trace['task_id']}, trial {trace['trial']}, attempt {trace['attempt']}: {trace['status']}")
    if trace["agent"]:
        echo(_subject(trace))
    echo()
    for message in trace["messages"] or [{"role": "input", "content": trace["input"], "calls": []}]:
        if message["content"]:
            block(message["role"], message["content"])
        for place in message["calls"]:
            tool(trace["tool_calls"][place])
    for call in trace["tool_calls"]:
        if call["subagent"]:
            tool(call)
    echo()
    for result in trace["graders"]:
        word = {True: "pass", False: "HARD FAILURE" if result["hard"] else "FAIL", None: "NOT GRADED"}[result["passed"]]
        score = f", score {result['score']:g}" if result.get("score") is not None else ""
        block(f"{word}  {result['name']} ({result['judged_by'] or 'no judge'}{score})", result["detail"])
    if trace["error"] and not trace["graders"]:
        block("BLOCKED", trace["error"])


def _readable(value: Any) -> str:
    """A JSON object as `key: value` lines, so that the line breaks in its texts show."""
    try:
        fields = json.loads(value) if isinstance(value, str) else value
        return "\n".join(f"{key}: {item}" for key, item in fields.items() if item not in (None, ""))
    except (ValueError, AttributeError, RecursionError):
        return str(value)


def _subject(run: Json) -> str:
    hermes = f"Hermes {run['hermes_version'] or 'of unknown version'}"
    return f"{run['model']} ({run['provider']}) on {hermes}, isolation: {run['isolation']}"


def _kind(result: Json) -> str:
    return ", ".join([result["kind"], *["holdout"] * result["holdout"], *["no agent"] * (not result["agent"])])


def _why(result: Json) -> str:
    detail = "" if result["passed"] else " ".join(result["detail"].split())
    return ("hard failure: " if result["hard_failures"] else "") + (detail[:200] + "…" if len(detail) > 200 else detail)


def _rates(result: Json) -> list[str | None]:
    last = [_rate(result[key][-1]) if result[key] else None for key in ("pass_at_k", "pass_pow_k")]
    return [f"{result['passes']}/{result['graded']}", *last]


def _rate(rate: Json) -> str:
    return f"{rate['value']:.0%} ({rate['low']:.0%} to {rate['high']:.0%})"
