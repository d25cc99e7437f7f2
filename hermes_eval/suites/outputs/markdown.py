"""A run as Markdown: its summary, and its status while it goes on."""

import re

from hermes_tool_policy.common.commands import printable

from ... import words
from ...trials.trace import Json
from ..results import Report
from . import summary

_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}
# GitHub also makes links of bare addresses, and mentions of `@name`. An underscore inside a word is harmless.
_MARKUP = re.compile(r"[<>&\\`*\[\]|~$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", re.IGNORECASE)


def render(report: Report) -> str:
    """Write the report's summary as Markdown. Its first line can stand alone."""
    gate = "passed" if report.gate.passed else "FAILED"
    day = words.when(report.started_at, "%Y-%m-%d")
    about = f"{summary.tasks_passed(report)}; {day}; {summary.conditions(report.conditions)}"
    tasks = [[one.task.id, summary.kind(one.task), summary.status(one), summary.detail(one)] for one in report.results]
    blocks = [
        [f"**Eval {_text(report.name)}: gate {gate}.** {_text(about)}"],
        [f"- Gate: {_text(reason)}" for reason in report.gate.reasons],
        _table(summary.Table(["task", "kind", "status", "detail"], tasks)),
        _table(summary.rates_table(report)),
        _table(summary.baseline_table(report)),
        [f"- {label}: {_text(value)}" for label, value in summary.figures(report).items()],
        [f"- Warning: {_text(warning)}" for warning in report.warnings],
    ]
    commands = summary.transcripts_to_read(report)
    if commands:
        blocks += [["Transcripts to read:"], [f"    {printable(command)}" for command in commands]]
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def render_status(status: Json) -> str:
    """Write the content of status.json as Markdown."""
    progress = f"{status['done']} of {words.plural(status['total'], 'trial')}"
    if status["counts"]:
        progress += f" ({', '.join(f'{count} {word}' for word, count in status['counts'].items())})"
    if status["time_left_s"]:
        progress += f", about {words.span(status['time_left_s'])} left"
    state = status["state"]
    if "gate_passed" in status:
        state += ", gate passed" if status["gate_passed"] else ", gate FAILED"
    facts = {
        "Eval": status["name"],
        "Started": words.when(status["started_at"], "%Y-%m-%d %H:%M:%S"),
        "Progress": progress,
        "Current task": ", ".join(status["running"]) or "none",
        "Status": state,
        "Updated": words.when(status["updated_at"], "%Y-%m-%d %H:%M:%S"),
    }
    if "report" in status:
        facts["Report"] = status["report"]
    return "# Eval status\n\n" + "".join(f"- {label}: {_text(value)}\n" for label, value in facts.items())


def _table(table: summary.Table) -> list[str]:
    if not table.rows:
        return []
    rows = [table.headers, ["---"] * len(table.headers), *([*map(_text, row)] for row in table.rows)]
    return [f"| {' | '.join(row)} |" for row in rows]


def _text(value: str) -> str:
    """Escape a text so that Markdown shows it as it is. The result must not start a line."""
    return _MARKUP.sub(lambda found: _ENTITIES.get(found[0], f"\\{found[0]}"), printable(value))
