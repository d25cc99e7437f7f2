"""The `review` command."""

from pathlib import Path

import click

from hermes_tool_policy.common.commands import echo, echo_json, echo_table, home_options, json_option
from hermes_tool_policy.common.errors import Error
from hermes_tool_policy.common.homes import Home
from hermes_tool_policy.common.masking import mask_json

from ..store.run import mappings, text
from ..suites import evidence, reviews
from ..trials.trace import Json
from ..words import when


@click.command()
@click.argument("report", type=click.Path(path_type=Path))
@click.argument("task", required=False)
@click.option("--pass", "passed", is_flag=True, help="In your judgement the task was done.")
@click.option("--fail", "failed", is_flag=True, help="In your judgement it was not.")
@click.option("--by", metavar="NAME", default="", help="Who you are.")
@click.option("--note", metavar="TEXT", help="Why.")
@json_option
@home_options
def review(
    home: Home, report: Path, task: str | None, passed: bool, failed: bool, by: str, note: str | None, as_json: bool
) -> None:
    """Record your own verdict on a task of a suite's report.

    Without a task, list the verdicts.

    REPORT is a path, or a file name in HOME/eval/reports. Statuses, rates and the gate stay as they are.

    \b
    Examples:
      hermes-eval review eval-regression-20260314-060000.json count-todos --fail --by Ana --note 'It guessed.'
      hermes-eval review eval-regression-20260314-060000.json
    """
    path = report.expanduser()
    if not path.exists() and (home.eval_dir / "reports" / path).exists():
        path = home.eval_dir / "reports" / path
    if task is None:
        if passed or failed or by or note:
            raise Error("say which task the verdict is on: review REPORT TASK")
        results = evidence.read_report(path)["results"]
    elif passed == failed:
        raise Error("give one verdict: --pass or --fail")
    elif not by.strip():
        raise Error("say whose verdict it is: --by NAME")
    else:
        results = [reviews.add(path, task, reviews.Review(passed, mask_json(by.strip()), mask_json(note)))]
    _print(results, as_json)


def _print(results: list[Json], as_json: bool) -> None:
    found = []
    for result in results:
        status = result.get("status") or _verdict(result)
        task = {"task_id": result["task_id"], "eval": result.get("eval"), "status": status}
        found += [task | one for one in mappings(result.get("reviews"))]
    if as_json:
        echo_json(found)
    elif found:
        rows = [
            [one["task_id"], one["status"], _verdict(one), one.get("by"), when(text(one.get("at")))] for one in found
        ]
        echo_table(["task", "machine", "person", "by", "at"], rows, notes=[one.get("note") or "" for one in found])
    else:
        echo("No task of this report has a review.")


def _verdict(judged: Json) -> str:
    return "PASS" if judged.get("passed") is True else "FAIL"
