"""Lines that naive parsers give to the wrong run, count twice or take for real."""

import pytest

from hermes_eval import score_files, score_text
from tests.support.logs import CASES, Log

REVIEW = "Review the conversation above and update the skill library."
FAKE_END = (
    "{} INFO [{}] run_agent: Turn ended: reason=guardrail_halt model=x api_calls=9/9 budget=9/9 session={}".format
)


def column(log, key):
    return [record[key] for record in score_text(log.text)]


def test_identical_parallel_calls_in_one_millisecond_are_two():
    log = Log().start("a").reply("a").tool(None, "read_file").tool(None, "read_file", after=0).reply("a").end("a")
    assert column(log, "tool_calls") == [2]
    log.lines = [line for line in log.lines for _ in range(2)]
    assert column(log, "tool_calls") == [2]


def test_a_run_inside_a_sequential_call_does_not_own_a_parallel_one():
    log = Log().start("a").start("b").reply("a").reply("b", after=0.02)
    log.tool(None, "read_file", 0.2, after=0.22).tool(None, "search_files", 0.2, after=0.01)
    log.reply("a").end("a").tool("b", took=11.27, after=10.03).reply("b").end("b")
    assert column(log, "tools") == [{"read_file": 1, "search_files": 1}, {"terminal": 1}]


def test_a_run_that_answers_does_not_own_a_parallel_call():
    log = Log().start("a").start("b").reply("a").reply("b", after=0.02)
    log.tool(None, "read_file", 0.01, after=0.02).end("b").reply("a").end("a")
    assert column(log, "tool_calls") == [1, 0]
    assert column(log, "notes") == [[], []]


def test_a_guessed_owner_is_noted_and_no_call_is_lost():
    records = score_files(CASES["0.19/concurrent-lockstep"])
    assert sum(record["tool_calls"] for record in records) == 10
    assert all("untagged" in record["notes"][0] for record in records)
    assert [record["notes"] for record in score_files(CASES["0.19/concurrent-processes"])] == [[], [], []]


def test_the_old_tag_of_a_reused_thread_starts_no_run():
    log = Log().run("a").start("b").reply("b").tool("a", "read_file").reply("b").end("b")
    assert column(log, "tools") == [{"terminal": 1}, {"read_file": 1}]


def test_a_parallel_failure_counts_if_the_run_dies_before_repeating_it():
    log = Log().start("a").reply("a").line('tool read_file failed (0.10s): {"error": "gone"}')
    assert (column(log, "tool_calls"), column(log, "tool_errors")) == ([1], [1])


@pytest.mark.parametrize(
    "line",
    ["tool web_search cancelled (1.00s)", "sequential tool web_search timed out after 30s"],
)
@pytest.mark.parametrize("repeated", [False, True])
def test_a_stopped_call_counts_once(line, repeated):
    log = Log().start("a").reply("a").line(line)
    if repeated:
        log.tool_error("a", name="web_search", took=1)
    assert column(log.reply("a").end("a"), "tools") == [{"web_search": 1}]
    assert column(log, "tool_errors") == [1]


def test_calls_of_a_timed_out_batch_count_once():
    log = Log().start("a").reply("a").tool(None, "read_file")
    log.line("concurrent tool batch timed out after 420.0s; 2 tool(s) still running: web_search, x", "a", after=420)
    log.line("tool x abandoned at start-order gate; skipping dispatch")
    log.reply("a").tool(None, "web_search", took=425, after=4).reply("a").end("a")
    assert column(log, "tools") == [{"read_file": 1, "web_search": 1, "x": 1}]
    assert column(log, "tool_errors") == [2]


def test_a_review_and_a_turn_with_the_same_call_numbers():
    log = Log().start("a").reply("a", 100).end("a").start("a", REVIEW, history=2).reply("a", 900, number=1)
    log.tool("a", "skills_list", 0.1).start("a", "more", history=2)
    log.reply("a", 200, 0.5, number=2).reply("a", 950, 1.6, number=2, after=0.1)
    log.end("a", calls=2, limit=16).end("a", calls=1)
    assert column(log, "input_tokens") == [100, 1850, 200]
    assert column(log, "agent_type") == ["cli", "review", "cli"]


def test_a_resumed_session_is_not_taken_for_its_cut_off_review():
    log = Log().run("a").start("a", REVIEW, history=4).wait(60).run("a", history=4)
    assert column(log, "api_calls") == [2, 0, 2]
    assert column(log, "outcome") == ["completed", "unknown", "completed"]


def test_an_interrupted_turn_can_end_after_the_next_has_begun():
    log = Log().start("a").reply("a").tool("a").reply("a").tool("a").start("a", history=4)
    log.end("a", "interrupted_during_api_call", calls=3).reply("a").end("a")
    assert column(log, "outcome") == ["interrupted", "completed"]


def test_two_runs_that_compress_at_once_keep_their_new_ids():
    log = Log().start("a").start("b")
    log.line("context compression started: session=a messages=10 tokens=~1,000 model=m1 focus=None", "a")
    log.line("context compression started: session=b messages=20 tokens=~1,000 model=m1 focus=None", "b")
    log.line("context compression done: session=a2 messages=10->2 rough_tokens=~10", "a2")
    log.line("context compression done: session=b2 messages=20->2 rough_tokens=~10", "b2")
    log.reply("b2", 2).reply("a2", 1).end("a2").end("b2")
    assert column(log, "input_tokens") == [1, 2]
    assert [record["session_id"] for record in score_text(log.text, session="b2")] == ["b"]


@pytest.mark.parametrize("name", ["0.13/delegate-single", "0.16/delegate-single"])
def test_a_subagent_before_it_had_its_own_platform(name):
    assert [record["agent_type"] for record in score_files(CASES[name])] == ["cli", "subagent"]


def test_a_run_beside_another_is_no_subagent():
    old = {"logger": "run_agent"}
    log = Log().start("a", **old).reply("a").start("b", **old).reply("b").end("b", limit=50)
    assert column(log.tool("a", took=3).reply("a").end("a"), "agent_type") == ["cli", "cli"]


@pytest.mark.parametrize(
    "fake",
    [
        FAKE_END("2026-01-01 00:00:00,000", "a", "a"),
        FAKE_END("2026-03-02 08:00:02,500", "fake", "fake"),
        FAKE_END("2031-01-01 00:00:00,000", "a", "a"),
        "2026-01-01 00:00:00,000 INFO run_agent: tool terminal completed (0.01s, 5 chars)",
        "2026-01-01 00:00:00,000 INFO x: conversation turn: session=f model=x provider=y platform=cli history=0",
        "Turn ended: reason=guardrail_halt model=x api_calls=9/9 budget=9/9 session=a",
    ],
)
def test_a_preview_that_imitates_a_record(fake):
    log = Log().start("a").reply("a").tool_error("a", f"Error: it said\n{fake}").reply("a").end("a")
    assert [(r["outcome"], r["tool_calls"], r["api_calls"]) for r in score_text(log.text)] == [("completed", 1, 2)]


def test_a_failed_job_that_quotes_an_older_log():
    report = "RuntimeError: Last night:\n" + Log("2026-03-01 03:00").run("old").text
    log = Log().cron("Running job 'watch' (ID: j1)")
    log.cron(f"Job 'watch' failed: {report}Traceback (most recent call last):\n  raise\n{report}", "ERROR")
    log.lines += Log("2026-02-01").run("really-there").lines
    assert column(log, "session_id") == [None, "really-there"]


@pytest.mark.parametrize("session", ["agent:main:chat/7", "job[1]", "my run"])
def test_session_ids_and_model_names_are_opaque(session):
    (record,) = score_text(Log().run(session).text.replace("model=m1", "model=My Model 7B"))
    assert (record["status"], record["session_id"], record["models"]) == ("complete", session, ["My Model 7B"])
    assert record["input_tokens"] == 10000


@pytest.mark.parametrize(
    ("thread", "outcomes"), [("bg-review:2", ["error", "completed"]), ("MainThread:1", ["completed", "error"])]
)
def test_a_provider_error_while_a_review_and_a_turn_overlap(thread, outcomes):
    log = Log().start("a", REVIEW, history=2).start("a", history=2)
    log.line(f"API call failed (attempt 1/3) error_type=E thread={thread} provider=custom model=m1 summary=no", "a")
    log.line("Non-retryable client error: no", "a", "ERROR").reply("a")
    assert column(log.end("a", limit=16 if outcomes[0] == "completed" else 90), "outcome") == outcomes
    assert column(log, "api_errors") == [outcome == "error" for outcome in outcomes]


def test_a_turn_with_the_turn_limit_of_a_review():
    log = Log().start("a", REVIEW, history=2).start("a", history=2).reply("a", 200, number=2).end("a", limit=16)
    log.reply("a", 900, 7, number=1, after=5).end("a", calls=1, limit=16)
    assert column(log, "input_tokens") == [900, 200]


def test_a_turn_that_is_stopped_in_a_tool_after_the_next_has_begun():
    log = Log().start("a").reply("a", 100).start("a", history=2, after=9).tool_error("a", took=9.5, after=0.5)
    log.end("a", "interrupted_by_user", calls=1).reply("a", 200).end("a")
    assert column(log, "outcome") == ["interrupted", "completed"]
    assert (column(log, "input_tokens"), column(log, "tool_errors")) == ([100, 200], [1, 0])


def test_a_call_that_began_before_the_run_is_not_its_own():
    log = Log().start("b").line('tool web_extract failed (429.00s): {"error": "late"}', after=5).reply("b").end("b")
    assert column(log, "tool_calls") == [0]


def test_a_run_that_comes_days_after_a_failure_with_nothing_between_is_whole():
    log = Log().cron("Running job 'weekly' (ID: a1a1a1a1a1a1)").cron("Job 'weekly' failed: OSError: no disk", "ERROR")
    log.wait(7 * 86400).cron("Running job 'weekly' (ID: a1a1a1a1a1a1)")
    log.run("cron_a1a1a1a1a1a1_20260309_080000", platform="cron")
    assert [(run["outcome"], run["api_calls"]) for run in score_text(log.text)] == [("error", 0), ("completed", 2)]
