"""The words and tables of a run's summary, which the terminal, the Markdown and the page share."""

import json
import shlex
from dataclasses import dataclass
from typing import Any

from hermes_tool_policy.common.commands import printable

from ... import words
from ...trials.trace import Conditions, Trace
from ..definitions import Task
from ..rates import Rate
from ..results import BaselineComparison, Report, TaskResult


@dataclass(frozen=True)
class Table:
    headers: list[str]
    rows: list[list[str]]


def conditions(of: Conditions) -> str:
    """Name the model, provider, Hermes release and isolation that were under test."""
    if not of.model:
        return "no agent ran"
    hermes = f"Hermes {of.hermes_version or 'of unknown version'}"
    return f"{of.model} ({of.provider}) on {hermes}, isolation: {of.isolation}"


def kind(task: Task) -> str:
    """Describe a task's kind, such as `capability, holdout`."""
    applies = {task.kind: True, "holdout": task.holdout, "no agent": not task.agent}
    return ", ".join(word for word in applies if applies[word])


def status(of: TaskResult | Trace) -> str:
    """Word the status of a task or an attempt. A pass says so if nothing could check what the answer claimed."""
    if is_unchecked_pass(of):
        return "PASS (claims not checked)"
    return of.status


def is_unchecked_pass(of: TaskResult | Trace) -> bool:
    """Tell whether a task or an attempt passed with claims that nothing could check."""
    return of.status == "PASS" and bool(of.not_checked)


def detail(result: TaskResult) -> str:
    """Say in one short line why a task did not pass. The line is empty if it passed."""
    if result.status == "PASS":
        return ""
    text = words.clip(" ".join(result.shown.trace.detail.split()), 200)
    return f"hard failure: {text}" if result.hard_failures else text


def tasks_passed(report: Report) -> str:
    """Say how many tasks passed, such as `3 of 4 tasks passed (75%)`. Deferred tasks do not count."""
    counts = report.counts()
    share = _share(counts["PASS"], len(report.results) - counts["DEFERRED"], "task")
    unchecked = sum(map(is_unchecked_pass, report.results))
    if unchecked:
        return f"{share}, {unchecked} with claims not checked"
    return share


def figures(report: Report) -> dict[str, str]:
    """Word the figures of the whole run, and return them by their labels."""
    found = {"Overall": tasks_passed(report), "Tasks": _counts(report.counts()) or "none"}
    if report.held_out:
        found["Tasks"] += f"; {report.held_out} more only with --holdout"
    for label, grader_type in (("Deterministic", "mechanical"), ("Rubric", "model")):
        counts = report.grader_counts(grader_type)
        if any(counts.values()):
            found[label] = _share(counts["passed"], counts["passed"] + counts["failed"], "trial")
        if counts["ungraded"]:
            found[label] += f", {counts['ungraded']} ungraded"
    claims = _counts(report.claim_counts())
    if claims:
        found["Claims"] = claims.replace("_", " ")
    holdout = report.gate.groups.get("holdout")
    if holdout:
        found["Holdout"] = _share(holdout.passes, holdout.graded, "trial")
    if rates_table(report).rows:
        rates = report.rates()
        first, some, every = rates.pass_at_k[0], rates.pass_at_k[-1], rates.pass_pow_k[-1]
        found["With 95% intervals"] = (
            f"pass@1 {_rate(first)}, pass@{some.k} {_rate(some)}, pass^{every.k} {_rate(every)}"
        )
    lists = {"An experiment with": [f"--{flag}" for flag in report.experiment]}
    if report.gate.baseline:
        lists |= _since_baseline(report.gate.baseline)
    lists["Keeps passing, so consider promoting to `kind: regression`"] = report.promote
    return found | {label: ", ".join(items) for label, items in lists.items() if items}


def _since_baseline(compared: BaselineComparison) -> dict[str, list[str]]:
    within_chance = "Worse, but within chance"
    if compared.too_few_trials:
        within_chance = "Worse, and too few --trials to tell any drop from chance"
    return {
        "Changed since the baseline": compared.changed,
        "Broke since the baseline": [task for task in compared.broke if task not in compared.within_chance],
        within_chance: compared.within_chance,
        "Fixed since the baseline": compared.fixed,
        "Left out since the baseline": compared.missing,
    }


def rates_table(report: Report) -> Table:
    """Tabulate pass@k and pass^k for each graded task. The table has no rows unless trials were repeated."""
    rows = []
    for result in report.results:
        if report.trials_per_task > 1 and result.tally.graded:
            trials = f"{result.tally.passes}/{result.tally.graded}"
            rows.append([result.task.id, trials, _rate(result.rates.pass_at_k[-1]), _rate(result.rates.pass_pow_k[-1])])
    return Table(["task", "trials", "pass@k", "pass^k"], rows)


def baseline_table(report: Report) -> Table:
    """Tabulate each task in both runs, in two rows. Tokens, calls, time and cost are those of a mean trial."""
    rows = []
    for task in report.gate.baseline.tasks if report.gate.baseline else ():
        for name, run, side in ((task.task_id, "baseline", task.before), ("", "this run", task.after)):
            rate = f"{words.percent(side.pass_rate)} ({side.passes}/{side.graded})"
            counts = map(words.count, (side.tokens, side.api_calls, side.tool_calls))
            rows.append([name, run, rate, *counts, words.span(side.seconds), words.money(side.cost)])
    return Table(["task", "run", "pass rate", "tokens", "API calls", "tool calls", "time", "cost"], rows)


def transcripts_to_read(report: Report) -> list[str]:
    """List the `transcript` command for each attempt that did not pass."""
    attempts = [attempt for result in report.results for attempt in result.attempts if attempt.trace.status != "PASS"]
    return [f"hermes-eval transcript {shlex.quote(attempt.path)}" for attempt in attempts if attempt.path]


def readable(value: Any) -> str:
    """Write a JSON object as `key: value` lines, so that the line breaks in its texts show."""
    try:
        fields = json.loads(value) if isinstance(value, str) else value
        return "\n".join(f"{key}: {item}" for key, item in fields.items() if item not in (None, ""))
    except (ValueError, AttributeError, RecursionError):
        return str(value)


def printable_lines(value: object) -> str:
    """Spell out the control characters of a text, except for line breaks and tabs."""
    return "\n".join("\t".join(map(printable, line.split("\t"))) for line in str(value).split("\n"))


def _share(passed: int, total: int, noun: str) -> str:
    if not total:
        return f"no {noun} was graded"
    return f"{passed} of {words.plural(total, noun)} passed ({words.percent(passed / total)})"


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{count} {word}" for word, count in counts.items() if count)


def _rate(rate: Rate) -> str:
    return f"{rate.value:.0%} ({rate.low:.0%} to {rate.high:.0%})"
