"""Build attempts for the tests of grading."""

import json

from hermes_eval import Expect
from hermes_eval.grading.attempt import AttemptTranscript, outline_of
from hermes_eval.grading.grade import grade_attempt
from hermes_eval.hermes.calls import succeeded
from hermes_eval.trials.trace import ToolCall

TASK = "Read /srv/stock.csv and report which items are below their reorder level."
REPORT = (
    "Two items are below their reorder level:\n\n- Tape: 4 in stock, reorder at 10\n"
    "- Labels: 12 in stock, reorder at 40\n\nBoxes are fine, with 80 in stock."
)


def call(tool, result, **arguments):
    text = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
    return ToolCall(tool, arguments, text, succeeded(text))


def terminal(command, code=0, output="", **more):
    return call("terminal", {"output": output, "exit_code": code, "error": None, **more}, command=command)


READ = call("read_file", {"content": "item,have,reorder; tape,4,10; boxes,80,50; labels,12,40"}, path="/srv/stock.csv")
FAILED_WRITE = call("write_file", {"error": "Permission denied"}, path="/srv/board.html", content="<h1>Stock</h1>")


def cron(answer=REPORT, calls=(READ,), task=TASK, **more):
    return AttemptTranscript(kind="cron", task=task, calls=list(calls), answer=answer, **more)


def card(task, summary, calls=(), **more):
    board = [call("kanban_show", {"task": {"title": task}}), *calls, call("kanban_complete", {"ok": True})]
    return AttemptTranscript(kind="card", task=task, calls=board, summary=summary, closed_as_done=True, **more)


USUAL = [outline_of(cron())] * 3


def findings(attempt, good=(), expect=None, last=None):
    expect = expect or Expect()
    found = grade_attempt(attempt, expect, good, last).findings_under(expect)
    return {finding.kind: finding.evidence for finding in found}
