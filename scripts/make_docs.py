"""Fill in the generated parts of docs/reference from the commands, the types and the schema of config.yaml.

A part stands between `<!-- generated: NAME -->` and `<!-- end -->`, and `PARTS` names the function that writes it.
`make docs` runs this, and a test fails while a page is stale.
"""

import inspect
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import click

from hermes_eval import cli, config, record, score_run
from hermes_eval.notify.settings import NotifySettings
from hermes_eval.scoring.settings import FINDINGS, Limits, Settings
from hermes_eval.status.reasons import ENDINGS
from hermes_tool_policy import cli as policy_cli
from hermes_tool_policy.engine import tools

DOCS = Path(__file__).resolve().parents[1] / "docs"
_PART = re.compile(r"(?s)<!-- generated: (.+?) -->\n.*?<!-- end -->")
_FILTERS = ("--agent-type", "--model", "--host", "--since", "--until", "--store")

Row = tuple[str, str]  # an option's spellings, and its help


def table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Write a Markdown table."""
    lines = ["| " + " | ".join(headers) + " |", "|---" * len(headers) + "|"]
    for row in rows:
        lines.append("| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |")
    return "\n".join(lines)


def commands_of(group: click.Group, path: str) -> Iterator[tuple[str, click.Command]]:
    """Yield each command below a group with its full name, in the order of `--help`."""
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands_of(command, f"{path} {name}")
        elif command:
            yield f"{path} {name}", command


def _prose(text: str) -> str:
    """Turn a piece of help into one line of Markdown."""
    return " ".join(text.split()).replace("<home>", "HOME").replace("*", "\\*")


def _option_list(rows: Iterable[Row]) -> str:
    return "\n".join(f"- {usage}: {meaning}" for usage, meaning in rows)


def _option_rows(command: click.Command) -> dict[str, Row]:
    """Return the help of a command's options, by the longest flag of each."""
    rows = {}
    for option in command.params:
        help_record = option.get_help_record(click.Context(command))
        if isinstance(option, click.Option) and help_record:
            rows[max(option.opts, key=len)] = (f"`{help_record[0]}`", _prose(help_record[1]))
    return rows


def _filters() -> dict[str, Row]:
    """Return the options that choose runs. `jobs` has them all."""
    rows = _option_rows(dict(commands_of(cli.main, ""))[" jobs"])
    return {flag: rows[flag] for flag in _FILTERS}


def _command_section(name: str, command: click.Command) -> str:
    """Describe a command. Options that many commands share are only named, since the top of the page explains them."""
    rows = _option_rows(command)
    rows.pop("--home", None)
    rows.pop("--profile", None)
    shared = []
    if rows.pop("--json", None):
        shared.append("`--json`")
    filters = _filters()
    if all(rows.get(flag) == row for flag, row in filters.items()):
        rows = {flag: row for flag, row in rows.items() if flag not in filters}
        shared.append("[filters](#filters)")
    if rows.pop("--include-reviews", None):
        shared.append("`--include-reviews`")
    arguments = command.collect_usage_pieces(click.Context(command))[1:]
    description = (command.help or "").partition("\b")[0]  # the examples follow that mark
    pieces = [f"### {name}", _prose(description)]
    takes = [f"`{argument}`" for argument in arguments] + shared
    if takes:
        pieces.append(f"Takes {', '.join(takes)}.")
    if rows:
        pieces.append(_option_list(rows.values()))
    return "\n\n".join(pieces)


def _program(group: click.Group, name: str) -> str:
    return "\n\n".join(_command_section(*found) for found in commands_of(group, name))


def _score_run_options() -> str:
    rows = []
    for action in score_run._parser()._actions:
        usage = f"{', '.join(action.option_strings)} {action.metavar or ''}".strip()
        if action.dest not in ("help", "version"):
            rows.append((f"`{usage}`", _prose(action.help or "")))
    return _option_list(rows)


def _record_fields() -> str:
    """List the fields of RunRecord, each with the comment beside it or else its description as a metric."""
    rows = []
    for name, comment in re.findall(r"(?m)^    (\w+): [^#\n]+(?:# (.*))?$", inspect.getsource(record.RunRecord)):
        if comment:
            meaning = comment.replace("None", "`null`")
        else:
            meaning = record.METRICS_BY_NAME[name].description.removesuffix(".")
        rows.append((f"`{name}`", meaning[0].upper() + meaning[1:]))
    return table(["Key", "Meaning"], rows)


def _regression_rules() -> str:
    rows = []
    for metric in record.METRICS:
        if metric.regression:
            rows.append((f"`{metric.name}`", f"{metric.regression.deviations:g}", f"{metric.regression.least_rise:,g}"))
    return table(["Metric", "Deviations", "Least rise"], rows)


def _config_schema(*path: str) -> Any:
    """Return the part of config.yaml's schema that a path of keys leads to. `*` stands for a name of the user's."""
    schema = json.loads((DOCS / "schemas" / "config.schema.json").read_text(encoding="utf-8"))
    for key in path:
        schema = schema["additionalProperties"] if key == "*" else schema["properties"][key]
    return schema


def _config_keys(*path: str, defaults: dict[str, object] | None = None) -> str:
    """List the keys at a path of config.yaml, each with its description in the schema and its default in the code."""
    rows = []
    for key, schema in _config_schema(*path)["properties"].items():
        meaning = schema["description"]
        default = (defaults or {}).get(key)
        if isinstance(default, bool):
            default = json.dumps(default)
        if isinstance(default, str | int | float):
            meaning += f". Default: `{default}`"
        rows.append((f"`{key}`", meaning))
    return table(["Key", "Meaning"], rows)


def _top_config_keys() -> str:
    empty = config.Config(Settings(), {})
    return _config_keys(defaults={**Limits()._asdict(), **empty._asdict(), "alert_after": empty.alerts.after})


def _notify_keys() -> str:
    settings = NotifySettings()
    defaults = {"remind_after": f"{(settings.remind_after or 0) / 3600:g}h", "timeout": f"{settings.timeout:g}s"}
    return _config_keys("notify", defaults=dict(defaults))


def _findings() -> str:
    rows = [(f"`{name}`", ENDINGS[name], when) for name, when in FINDINGS.items()]
    return table(["Finding", "Shown as", "When"], rows)


def _read_tools() -> str:
    return ", ".join(f"`{name}`" for name in sorted(tools.READ)) + "."


PARTS: dict[str, Callable[[], str]] = {
    "filters": lambda: _option_list(_filters().values()),
    "hermes-eval": lambda: _program(cli.main, "hermes-eval"),
    "hermes-tool-policy": lambda: _program(policy_cli.main, "hermes-tool-policy"),
    "score-run": _score_run_options,
    "record": _record_fields,
    "regressions": _regression_rules,
    "config": _top_config_keys,
    "match": lambda: _config_keys("agent_types", "*", "match"),
    "expect": lambda: _config_keys("agent_types", "*", "expect"),
    "judge": lambda: _config_keys("judge", defaults=config.JudgeSettings()._asdict()),
    "notify": _notify_keys,
    "findings": _findings,
    "read tools": _read_tools,
}


def refreshed(page: str) -> str:
    """Return a page's text with each generated part written anew."""
    return _PART.sub(lambda part: f"<!-- generated: {part[1]} -->\n\n{PARTS[part[1]]()}\n\n<!-- end -->", page)


def main() -> None:
    """Refresh every page of the reference."""
    for path in sorted((DOCS / "reference").glob("*.md")):
        path.write_text(refreshed(path.read_text(encoding="utf-8")), encoding="utf-8")


if __name__ == "__main__":
    main()
