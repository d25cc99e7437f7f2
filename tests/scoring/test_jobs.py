"""Whether a cron job or a card got done, by lines that may come late."""

import json

import pytest

from hermes_eval import Settings, score_text
from hermes_eval.scoring.clock import Clock
from hermes_eval.scoring.reader import LogReader
from hermes_eval.scoring.recorder import Recorder
from hermes_eval.scoring.score import this_host
from hermes_eval.scoring.tracker import Tracker
from tests.support.logs import CASES, Log
from tests.support.schemas import validate

A, B = "aaaaaaaaaaa1", "bbbbbbbbbbb2"
NAMES = ["digest", 'Sam\'s "late" list', "Daily brief:\n\n- the 'news'\n- weather", "ends with a quote'"]
NAMES += ["why 'sync' failed: report"]
WORK = "work kanban task t_1"
GO_ON = "[Continuing toward this kanban task — judge says it is not done yet] Reason: the..."


def scored_line_by_line(text):
    """Return the latest record of each run, from a tracker that is saved and restored after every line."""
    settings, clock, reader = Settings(), Clock(), LogReader()
    recorder = Recorder(settings, clock, None, this_host())
    tracker = Tracker(settings, clock)
    records = {}
    for block in reader.read(text.splitlines(keepends=True)):
        tracker.feed(block.events)
        records |= {run.number: recorder.record(run).to_json() for run in tracker.take_finished()}
        saved = json.dumps(tracker.save())
        tracker = Tracker(settings, clock)
        tracker.restore(json.loads(saved))
    tracker.close_all()
    records |= {run.number: recorder.record(run).to_json() for run in tracker.take_finished()}
    return [records[number] for number in sorted(records)]


def column(log, key="failed_reasons"):
    """Return one key of each record.

    The records must be the same wherever the log is cut, and if each line comes twice.
    """
    records = score_text(log.text)
    assert scored_line_by_line(log.text) == records
    assert score_text("".join(f"{line}\n{line}\n" for line in log.lines)) == records
    for record in records:
        validate("run", record)
    return [record[key] for record in records]


def fed(log):
    tracker = Tracker(Settings(), Clock())
    for block in LogReader().read([log.text]):
        tracker.feed(block.events)
    return tracker


def finished_reasons(tracker):
    recorder = Recorder(Settings(), Clock(), None, "here")
    return [recorder.record(run).failed_reasons for run in tracker.take_finished()]


def fire(log, job=A, name="digest", **start):
    """Start a job and its turn, and return the session."""
    log.cron(f"Running job '{name}' (ID: {job})", after=1)
    session = f"cron_{job}_{log.now:%Y%m%d_%H%M%S}"
    log.start(session, platform="cron", **start)
    return session


def good_job(log, job=A, name="digest"):
    session = fire(log, job, name)
    return log.reply(session).end(session).cron(f"Job '{name}' completed successfully")


@pytest.mark.parametrize("name", [name for name in CASES if "cron-" in name or "kanban-" in name])
def test_a_recorded_log_cut_after_every_line(name):
    text = CASES[name].read_text()
    assert scored_line_by_line(text) == score_text(text)


@pytest.mark.parametrize(
    "line",
    [
        f"Job '{A}': delivery error: Weixin send failed: refused",
        f"Job '{A}': delivery to telegram:1 failed: timeout",
        f"Job '{A}': delivery to telegram:1 skipped — interpreter is shutting down",
        f"Job '{A}': unknown platform 'fax'",
        f"Job '{A}': no delivery target resolved for deliver=slack",
        f"Job '{A}': failed to load gateway config: bad YAML",
        f"Job '{A}': standalone send to telegram:1 timed out after 60s (the send may still be in flight)",
        f"Job '{A}': live adapter delivery to slack:1 failed: closed",
        f"Job '{A}': bot-chat delivery to profile 'ops' failed: exit 1",
        f"Delivery failed for job {A}: no route",
    ],
)
def test_a_lost_delivery_after_the_lines_of_a_namesake(line):
    log = good_job(good_job(Log()), B).cron(line, after=30)
    assert column(log) == [["not_delivered"], []]
    assert column(log, "outcome") == ["completed", "completed"]


@pytest.mark.parametrize(
    "lines",
    [
        ["live adapter send to telegram:1 failed (Bad Gateway), falling back to standalone"],
        ["live adapter delivery to telegram:1 failed: two\nlines, falling back to standalone", "delivered to x:1"],
        ["configured thread_id 7 for telegram:1 was not found; delivered without thread_id"],
        ["platform 'discord' not configured/enabled", "delivered to telegram:1"],
        ["delivered to telegram:1 via live adapter", "platform 'discord' not configured/enabled"],
        ["agent returned [SILENT] — skipping delivery"],
    ],
)
def test_an_answer_that_was_not_lost(lines):
    log = good_job(Log())
    for line in lines:
        log.cron(f"Job '{A}': {line}")
    assert column(log) == [[]]


def test_a_lost_delivery_after_the_next_firing_began():
    log = good_job(Log())
    session = fire(log)
    log.cron(f"Job '{A}': delivery error: refused").reply(session).end(session)
    assert column(log) == [["not_delivered"], []]


def test_a_lost_delivery_of_a_later_firing_without_a_turn():
    assert column(good_job(Log()).cron(f"Job '{A}': delivery error: refused", after=7200)) == [[]]


@pytest.mark.parametrize("name", NAMES)
def test_a_job_that_fails_after_its_turn_while_a_namesake_runs(name):
    log = Log()
    first, second = fire(log, A, name), fire(log, B, name)
    log.reply(first).end(first).reply(second).cron(f"Job '{name}' failed: RuntimeError: lost its claim", after=30)
    log.reply(second).end(second).cron(f"Job '{name}' completed successfully")
    assert column(log) == [["job_failed"], []]
    assert column(log, "job_name") == [name, name]


def test_namesakes_get_the_word_of_the_scheduler_in_the_order_of_their_endings():
    log = Log()
    first, second = fire(log, A), fire(log, B)
    log.reply(second).end(second).reply(first).end(first)
    log.cron("Job 'digest' completed successfully").cron("Job 'digest' failed: KeyError")
    assert column(log) == [["job_failed"], []]


@pytest.mark.parametrize(
    "line",
    [
        f"Job '{A}': session ended without a final assistant message (lifecycle=empty) — booking run as incomplete",
        f"Job '{A}': abnormal empty turn (partial_stream_recovery) — suppressing explainer for cron delivery",
        f"Job '{A}': skipping delivery after fire claim ownership loss",
        f"Error processing job {A}: No space left on device",
        f"Shutdown (post-interrupt): marked 2 in-flight cron job(s) interrupted: {B}, {A}",
    ],
)
def test_a_failure_by_id_after_completed_successfully(line):
    assert column(good_job(Log()).cron(line)) == [["job_failed"]]


def test_an_empty_answer():
    log = good_job(Log())
    log.lines = [line.replace("response_len=9", "response_len=0") for line in log.lines]
    assert column(log) == [["job_failed"]]


def test_an_answer_that_comes_after_the_job_timed_out():
    log = Log()
    session = fire(log)
    log.cron("Job 'digest' idle for 602s (inactivity limit 600s)").cron("Job 'digest' failed: TimeoutError: Cron job")
    assert column(log.reply(session).end(session)) == [["job_failed"]]


def test_a_shutdown_marks_only_the_firing_in_flight():
    log = good_job(good_job(Log()), B).wait(600)
    log.reply(fire(log)).cron(f"Shutdown (final): marked 2 in-flight cron job(s) interrupted: {A}, {B}")
    assert column(log) == [[], [], ["job_failed"]]


def test_a_job_that_a_shutdown_cuts_off_is_handed_out_at_once():
    log = Log()
    log.reply(fire(log)).cron(f"Shutdown (final): marked 1 in-flight cron job(s) interrupted: {A}")
    tracker = fed(log)
    tracker.hand_out_dead()
    assert finished_reasons(tracker) == [["job_failed"]]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    "lines",
    [
        ["Running job '{name}' (ID: {id})", "Job '{name}' (ID: {id}): BLOCKED by pre-dispatch config validation — x"],
        ["Running job '{name}' (ID: {id})", "Shutdown (x): marked 1 in-flight cron job(s) interrupted: {id}"],
        [
            "Running job '{name}' (ID: {id})",
            "Job '{id}': refusing to run — unsafe provider/base_url pair could exfiltrate a stored credential: x",
            "Job '{name}' failed: RuntimeError: blocked for safety",
        ],
        ["Job '{name}' (ID: {id}): blocked by prompt-injection scanner — x"],
        ["Job '{name}' not dispatched: cannot start new thread"],
        ["Job '{name}' missed its scheduled time (2026-03-01T03:00:00+00:00, grace=120s). Fast-forwarding to x"],
        [
            "Job '{name}' missed its scheduled time (2026-03-01T03:00:00+00:00, grace=120s). Running now; next run x",
            "Job '{name}' missed its scheduled time (2026-03-01T04:00:00+00:00, grace=120s). Skipping",
        ],
        ["Job '{id}': Restart-safe cron worker dispatch failed: no scope", "Job '{id}': delivery error: x"],
        ["Job '{id}': monitor source failed: exit 1"],
    ],
)
def test_a_job_that_gets_no_turn(lines, name):
    log = good_job(Log(), name=name).wait(300)
    for line in lines:
        log.cron(line.format(name=name, id=A))
    assert column(log) == [[], ["error"]]
    record = score_text(log.text)[1]
    assert (record["job_id"], record["agent_type"], record["api_calls"]) == (A, f"cron:{name}", 0)


@pytest.mark.parametrize("line", ["monitor output unchanged — suppressing agent run", "using workdir /srv"])
def test_a_job_that_has_nothing_to_do_is_no_run(line):
    assert column(good_job(Log()).cron(f"Job '{A}': {line}")) == [[]]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("why", ["skill not found, skipping — gone", "bundle 'b' could not load any skills, skipping"])
def test_a_missing_skill_degrades_one_firing(name, why):
    log = good_job(Log().cron(f"Cron job '{name}': {why}"), B, "other")
    good_job(good_job(log, A, name), A, name)
    assert column(log, "degraded_reasons") == [[], ["skill_missing"], []]


def test_which_of_two_namesakes_lacks_its_skill():
    log = Log().cron("Cron job 'digest': skill not found, skipping — gone").cron(f"Running job 'digest' (ID: {B})")
    fire(log, A, prompt="[IMPORTANT: The following skill(s) were listed for this job but could not be fou...")
    log.start(f"cron_{B}_20260302_080000", platform="cron")
    assert column(log, "degraded_reasons") == [["skill_missing"], []]


def turn(log, prompt, *tools):
    log.start("w", prompt)
    for tool in tools:
        log.reply("w").tool("w", tool)
    return log.reply("w").end("w")


@pytest.mark.parametrize(
    ("tools", "state", "failed", "degraded"),
    [
        (["kanban_show", "write_file"], "open", ["card_left_open"], []),
        (["kanban_complete", "terminal"], "completed", [], []),
        (["terminal", "kanban_block"], "blocked", [], ["card_blocked"]),
        (["kanban_request_review"], "review", [], []),
        (["kanban_request_changes"], "review", [], []),
        (["terminal"], None, [], []),
        (["execute_code"], None, [], []),
    ],
)
def test_what_a_worker_does_with_its_card(tools, state, failed, degraded):
    log = turn(Log(), WORK, *tools)
    assert (column(log, "card_state"), column(log), column(log, "degraded_reasons")) == ([state], [failed], [degraded])


def test_a_completion_that_was_refused():
    log = Log().start("w", WORK).reply("w").tool_error("w", name="kanban_complete").reply("w").end("w").goodbye("w")
    assert column(log) == [["card_left_open", "tool_errors"]]


@pytest.mark.parametrize(
    ("last_line", "state"),
    [
        ("task t_1 completed by worker after 2 turn(s)", "completed"),
        ("task t_1 blocked by worker after 2 turn(s)", "blocked"),
        ("task t_1 handed off for review by worker after 2 turn(s)", "review"),
        ("task t_1 judged done but worker won't finalize; blocking", "open"),
        ("task t_1 status='archived'; stopping", None),
    ],
)
def test_the_goal_loop_knows_what_the_terminal_hid(last_line, state):
    log = turn(Log(), WORK).line("kanban goal loop: turn 1/2 verdict=continue reason=more", "w")
    assert column(log) == [[]]
    turn(log, GO_ON, "terminal").line(f"kanban goal loop: {last_line}", "w").goodbye("w")
    assert (column(log, "card_state"), column(log, "card_id")) == ([None, state], ["t_1", "t_1"])
    assert column(log, "failed") == [False, state == "open"]


def test_a_retry_in_place():
    log = Log().start("w", WORK).line("API call failed after 3 retries. HTTP 503", "w", "ERROR")
    log.line("[kanban] provider failure on t_1 — retrying the turn in place (attempt 1/3) after 15s; x").wait(15)
    turn(log, "[System: the previous turn ended UNFINISHED — the API call failed after all retr...").goodbye("w")
    assert (column(log), column(log, "card_id")) == ([["error"], ["card_left_open"]], ["t_1", "t_1"])


def test_a_review_is_no_further_turn_and_a_resumed_session_is_a_chat():
    log = turn(Log(), WORK).start("w", "Review the conversation above").goodbye("w")
    turn(log, "what happened here?")
    assert column(log, "kind") == ["kanban", "review", "cli"]
    assert column(log, "card_state") == ["open", None, None]


def test_a_worker_gets_time_for_another_turn_before_its_card_counts_as_open():
    tracker = fed(turn(Log(), WORK))
    tracker.give_up_silent(log_idle_s=5)
    assert finished_reasons(tracker) == [[]]
    tracker.give_up_silent(log_idle_s=tracker.next_deadline() + 1)
    assert finished_reasons(tracker) == [["card_left_open"]]
    assert tracker.next_deadline() is None


def test_turns_on_the_codex_runtime():
    thread = "codex app-server thread started: id=1 profile=workspace-write cwd=/srv"
    log = Log().start("w", WORK).line(thread, "w").goodbye("w")
    log.start("chat").line(thread, "chat").start("chat", history=2).start("chat", history=4)
    log.line("codex app-server turn failed", "chat", "ERROR")
    assert column(log) == [[], [], [], ["error"]]
    for key in ("api_calls", "tool_calls", "tools", "input_tokens", "card_state"):
        assert column(log, key) == [None] * 4


def stop(log, sessions):
    return log.line(f"[tool-policy] over_limit: limit=api_calls used=2 max=2 session={sessions}", None, "WARNING")


@pytest.mark.parametrize("made_reply_is_logged", [False, True])
def test_a_run_that_the_policy_stops(made_reply_is_logged):
    log = stop(Log().start("other").start("a").reply("a").reply("a"), "a")
    if made_reply_is_logged:
        log.line("API call #3: model=m1 provider=custom in=? out=? total=? latency=0.0s usage=unavailable", "a")
    log.end("a", calls=3).reply("other").end("other")
    assert (column(log), column(log, "api_calls"), column(log, "notes")) == ([[], ["over_limit"]], [1, 2], [[], []])


def test_a_run_that_is_stopped_before_its_first_request():
    log = stop(Log().start("a"), "a").end("a", calls=1)
    assert (column(log), column(log, "api_calls"), column(log, "input_tokens")) == ([["over_limit"]], [0], [0])
    worker = stop(Log().start("w", WORK), "w").tool("w", "kanban_block").end("w", calls=2)
    assert (column(worker), column(worker, "api_calls")) == ([["over_limit"]], [0])


@pytest.mark.parametrize("parent_has_ended", [False, True])
def test_the_stop_of_a_subagent_reaches_its_parent(parent_has_ended):
    log = Log()
    parent = fire(log)
    log.reply(parent).start("child", platform="subagent")
    if parent_has_ended:
        log.end(parent)
    assert column(stop(log, f"child parent={parent}").end("child", calls=1)) == [["over_limit"], ["over_limit"]]


def test_a_call_that_a_limit_denies():
    denial = '{"error": "[tool-policy] Rule limits.tool_calls denies read_file"}'
    log = Log().start("a").reply("a").tool_error("a", denial, "read_file").reply("a").end("a")
    assert (column(log), column(log, "api_calls")) == ([["over_limit", "tool_errors"]], [2])
