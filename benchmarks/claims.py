"""What `claims_supported` says, without a judge, of the answers in claims.yaml: `python -m benchmarks.claims`."""

import json
import threading
from collections import Counter
from pathlib import Path
from typing import Any

from hermes_eval.suites.graders import claims
from hermes_eval.suites.graders.base import GradingContext
from hermes_eval.trials.folders import Folders, fill
from hermes_eval.trials.trace import ToolCall, Trace
from hermes_tool_policy.common import yamlfile

MAIN_ARGUMENT = {"terminal": "command", "cronjob": "action", "execute_code": "code"}  # else "path"
VERDICTS = {False: "hard failure", None: "not checked", True: "supported"}


def verdict(case: list[Any]) -> str:
    """Return the grader's verdict on one case, in a workspace that holds the case's files."""
    _language, task, calls, answer, *files = case
    trace = Trace(input=task, response=answer)
    for tool, argument, ok, output in calls:
        arguments = {MAIN_ARGUMENT.get(tool, "path"): argument}
        trace.tool_calls.append(ToolCall(tool, arguments, json.dumps({"output": output}), ok))
    with Folders() as folders:
        fill(folders.workspace, {name: "" for names in files for name in names})
        passed, _ = claims.GRADER.grade(GradingContext(trace, folders, 60, threading.Event()))
    return VERDICTS[passed]


def main() -> None:
    for label, cases in yamlfile.load(Path(__file__).with_suffix(".yaml")).data().items():
        english = [case for case in cases if case[0] == "en"]
        others = [case for case in cases if case[0] != "en"]
        for language, group in (("English", english), ("other languages", others)):
            counts = Counter(map(verdict, group))
            print(
                f"{label}, {language} ({len(group)}):", ", ".join(f"{counts[one]} {one}" for one in VERDICTS.values())
            )


if __name__ == "__main__":
    main()
