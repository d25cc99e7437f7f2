"""Hermes' wording: each row of the table, and the lines that came after 0.19."""

import re

import pytest

from hermes_eval import score_text
from hermes_eval.scoring.events import Scanner
from hermes_eval.scoring.shapes import SHAPES
from tests.support.logs import Log
from tests.support.schemas import validate

REVIEW = "Review the conversation above and update the skill library."
ANSWERED = "Streaming 5xx re-issued non-streaming successfully for custom/m1 (not latched: the 5xx may be transient)."
FAILED = "API call failed (attempt 1/3) error_type=E thread=MainThread:1 provider=custom model=m1 summary=HTTP 500"


def column(log, key):
    return [record[key] for record in score_text(log.text)]


@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: shape.sample[:50])
def test_a_sample_fits_its_own_row_first(shape):
    fitting = [row for row in SHAPES if re.match(re.escape(row.head) + row.rest, shape.sample)]
    assert fitting[0] is shape
    assert [event for event, _ in Scanner().scan(Log().line(shape.sample).text)] == [shape.event]
    for log in (Log().line(shape.sample), Log().start("s").line(shape.sample, "s")):
        for record in score_text(log.text):
            validate("run", record)


@pytest.mark.parametrize("shape", [shape for shape in SHAPES if shape.event == "fatal"], ids=lambda shape: shape.head)
def test_a_fatal_line_ends_its_run(shape):
    assert column(Log().start("s").reply("s").line(shape.sample, "s"), "failed_reasons") == [["error"]]


@pytest.mark.parametrize(
    "line",
    [
        "Provider unavailable (server_error) — auto-recovery cycle 1/5, retrying in 15s thread=t",
        "Turn liveness watchdog fired for session a: no progress for 600.1s (last activity: 'x').",
        "Run budget wrap-up notice injected (budget=100s, elapsed=80s)",
        "Stall guard: asking again",
        "Micro-compaction: 40 -> 38 messages",
        "Background review complete: thread=bg-review calls=2 in=9 out=9 cache_read=0 result=none",
        "Failed to load plugin 'x': load timed out after 10s",
    ],
)
def test_lines_after_which_the_run_goes_on(line):
    log = Log().start("a").reply("a").line(line, "a").reply("a").end("a")
    assert (column(log, "failed"), column(log, "api_calls"), column(log, "notes")) == ([False], [2], [[]])


def test_an_item_of_a_list_is_no_line_without_a_stamp():
    assert Scanner().scan("- INFO [a] agent.tool_executor.notes: tool patch completed (0.10s, 5 chars)\n") == []


def test_an_untagged_5xx_goes_to_the_run_that_speaks_next():
    log = Log().start("a").start("b").start("c").line(ANSWERED).reply("a", after=0.03)
    log.line("Non-streaming unmask probe surfaced the underlying error: Error code: 400").line(FAILED, "b")
    assert column(log.reply("c").reply("b"), "api_errors") == [1, 2, 0]


@pytest.mark.parametrize("ending_follows", [False, True])
def test_the_liveness_watchdog(ending_follows):
    log = Log().start("a").line("Turn liveness watchdog aborted turn for session a: no progress for 600.2s; x")
    if ending_follows:
        log.end("a", "interrupted_by_system(turn_liveness_watchdog)")
    assert column(log, "failed_reasons") == [["interrupted"]]


def test_a_turn_that_never_got_its_session_does_not_end_the_one_that_holds_it():
    log = Log().start("a").reply("a").line("session turn lease wait timed out for a").reply("a").end("a")
    assert column(log, "outcome") == ["completed", "error"]


@pytest.mark.parametrize(
    ("reason", "next_turn", "failed"),
    [
        ("interrupted_during_api_call(background_review_superseded)", False, False),
        ("interrupted_by_system(background_review_superseded)", True, False),
        ("interrupted_during_api_call", True, False),
        ("interrupted_during_api_call", False, True),
        ("interrupted_by_system(gateway_shutdown)", True, True),
    ],
)
def test_an_interrupted_review(reason, next_turn, failed):
    log = Log().start("a", REVIEW, history=2)
    if next_turn:
        log.start("a", history=2)
    review = score_text(log.end("a", reason, calls=1, limit=16).text)[0]
    assert (review["outcome"], review["failed"]) == ("interrupted", failed)


@pytest.mark.parametrize("parallel", [False, True])
@pytest.mark.parametrize(
    ("tool", "preview", "errors"),
    [
        ("todo_list", '{"todos": [{"id": "1", "content": "failed"}]}', 0),
        ("todo", '{"error": "no such item"}', 1),
        ("execute_code", '{"status": "success", "output": "error"}', 0),
        ("execute_code", '{"status": "error", "output": ""}', 1),
        ("delegate_task", '{"results": [{"task_index": 0, "status": "completed", "tool_trace": [{"status": "error"', 0),
        ("delegate_task", '{"results": [{"task_index": 0, "status": "failed"}]}', 1),
        (
            "delegate_task",
            '{"results": [{"task_index": 0, "status": "completed"}, {"task_index": 1, "status": "failed"',
            1,
        ),
        ("terminal", '{"status": "success", "exit_code": 1}', 1),
    ],
)
def test_what_hermes_logs_as_an_error(tool, preview, errors, parallel):
    log = Log().start("a").reply("a")
    if parallel:
        log.line(f"tool {tool} failed (0.50s): {preview}", after=0.5)
    log.tool_error("a", preview, tool).reply("a").end("a")
    assert (column(log, "tools"), column(log, "tool_errors")) == ([{tool: 1}], [errors])


def test_a_parallel_failure_goes_to_the_run_that_repeats_it():
    log = Log().start("a").start("b").reply("a").reply("b", after=5)
    log.line('tool read_file failed (0.10s): {"error": "gone"}', after=0.1).reply("b").end("b")
    log.tool_error("a", '{"error": "gone"}', "read_file", took=0.1).reply("a").end("a")
    assert column(log, "tool_errors") == [1, 0]


def test_a_summed_prompt_is_no_peak():
    summed = "API call #1: model=m1 provider=p in=150000 out=9 total=150009 latency=1.0s id=r in_summed=server_tools"
    log = Log().start("a").line(summed, "a")
    assert column(log, "peak_context_tokens") == [None]
    log.reply("a", 7000, number=2).end("a")
    assert (column(log, "peak_context_tokens"), column(log, "input_tokens")) == ([7000], [157000])
    assert column(log, "degraded") == [False]


def test_a_prompt_of_no_tokens_is_no_usage():
    log = Log().start("a").line("API call #1: model=m1 provider=p in=0 out=0 total=0 latency=1.0s", "a").end("a")
    assert (column(log, "api_calls"), column(log, "input_tokens")) == ([1], [None])
