"""Outcomes, reasons, times and cron jobs."""

import pytest

from hermes_eval import AgentType, Limits, Settings, score_files, score_text
from hermes_eval.scoring.signatures import signature
from hermes_eval.scoring.timeline import timeline
from tests.support.logs import CASES, Log

CRON = "cron_j1_20260302_080000"


def one(log, **options):
    (record,) = score_text(log.text, **options)
    return record


def test_a_kanban_run_interrupted_at_the_cap():
    log = Log().start("a", "work kanban task t_0a1b2c3d").reply("a").tool("a", took=2690)
    record = one(log.end("a", "interrupted_during_api_call", calls=2, after=4))
    assert (record["agent_type"], record["card_id"], record["wall_s"]) == ("kanban", "t_0a1b2c3d", 2695)
    assert record["interrupted"] and record["failed"] and record["degraded"]
    assert (record["failed_reasons"], record["degraded_reasons"]) == (["interrupted"], ["near_run_cap"])


@pytest.mark.parametrize(
    ("reason", "outcome", "degraded"),
    [
        ("text_response(finish_reason=length)", "completed", ["cut_short"]),
        ("partial_stream_recovery", "completed", ["cut_short"]),
        ("fallback_prior_turn_content", "completed", ["cut_short"]),
        ("budget_exhausted", "out_of_budget", []),
        ("interrupted_by_system(gateway_shutdown)", "interrupted", []),
        ("error_near_max_iterations(bad model=x (really))", "error", []),
        ("local_processing_error(first line\nsecond = line)", "error", []),
        ("something new entirely", "error", []),
    ],
)
def test_end_reasons(reason, outcome, degraded):
    record = one(Log().start("a").reply("a").end("a", reason))
    assert (record["end_reason"], record["outcome"], record["degraded_reasons"]) == (reason, outcome, degraded)
    assert (record["failed"], record["models"]) == (outcome != "completed", ["m1"])


@pytest.mark.parametrize(
    "line",
    [
        "Invalid API response after 3 retries.",
        "[subagent-0] Context length exceeded: 140,000 tokens. Cannot compress further.",
        "[subagent-12]Context compression failed after 3 attempts.",
        "413 payload too large. Cannot compress further.",
        "413 compression failed after 3 attempts.",
        "Context overflow (context_overflow) with auto-compaction disabled — not compressing.",
        "Output-cap error not routed into compression (max_tokens over provider cap): too many",
        "Model declined to respond (finish_reason=content_filter). model=m1 provider=custom refusal=no",
    ],
)
def test_endings_without_an_end_line(line):
    record = one(Log().start("a").line(line, "a", "ERROR"))
    assert (record["status"], record["outcome"], record["end_reason"]) == ("complete", "error", None)
    assert record["errors"][0]["source"] == "ending"


@pytest.mark.parametrize(
    ("later", "reasons"),
    [
        (lambda log: log, []),
        (lambda log: log.line("housekeeping", after=3000), []),
        (lambda log: log.line("housekeeping", after=3400), ["no_ending"]),
        (lambda log: log.goodbye("a"), ["no_ending"]),
        (lambda log: log.run("a", history=2), ["no_ending"]),
        (lambda log: log.run("b"), []),
    ],
)
def test_no_ending_fails_only_a_run_known_to_be_dead(later, reasons):
    record = score_text(later(Log().start("a").reply("a")).text)[0]
    assert (record["outcome"], record["status"], record["failed_reasons"]) == ("unknown", "incomplete", reasons)
    assert (record["ended_at"], record["wall_s"]) == (None, None)


def test_a_parent_that_waits_for_working_subagents_is_not_silent():
    log = Log().start("parent").reply("parent")
    for child in ("one", "two"):
        log.start(child, platform="subagent").reply(child, latency=2000).reply(child, latency=2000)
        assert not score_text(log.text)[0]["failed"]
        log.end(child)
    assert score_text(log.line("housekeeping", after=3400).text)[0]["failed_reasons"] == ["no_ending"]


def test_a_worker_that_is_killed_at_the_cap_without_an_ending():
    record = one(Log().start("a", "work kanban task t_1").reply("a").wait(2690).goodbye("a"))
    assert (record["failed_reasons"], record["degraded_reasons"]) == (["no_ending"], ["near_run_cap"])


def test_a_long_silence_is_no_death_if_the_run_goes_on():
    log = Log().start("a").reply("a").wait(7200).run("b").tool("a").reply("a").end("a")
    assert [record["outcome"] for record in score_text(log.text)] == ["completed", "completed"]


def test_figures_that_the_log_lacks_are_null():
    (record,) = score_files(CASES["0.19/no-usage"])
    assert [record[key] for key in ("input_tokens", "peak_context_tokens", "latency_s")] == [None] * 3
    killed = one(Log().start("a").tool("a"))
    assert (killed["api_calls"], killed["input_tokens"]) == (1, None)
    assert "lower bound" in " ".join(killed["notes"])


def test_repeats():
    log = Log().start("a").reply("a")
    for name, size in [("read_file", 500), ("read_file", 500), ("read_file", 99), ("read_file", 99), ("patch", 500)]:
        log.tool("a", name, size=size)
    log.tool("a", "patch", size=500).tool_error("a", "busy for 12s").tool_error("a", "busy for 9s", name="patch")
    assert (one(log)["repeats"], one(log)["degraded"]) == (1, False)
    log.tool_error("a", "busy for 7s")
    assert (one(log)["repeats"], one(log)["degraded_reasons"]) == (2, ["repeats"])


def test_limits_and_agent_types():
    lenient = AgentType("brief", {"profile": "docs", "prompt": '^it\'s "on"'}, Limits(tool_errors_allowed=1))
    settings = Settings(Limits(context_budget_tokens=4999), (lenient,))
    log = Log().start("a", 'it\'s "on" now').reply("a").tool_error("a").reply("a").end("a")
    typed, other = one(log, settings=settings, profile="docs"), one(log, settings=settings, profile="ops")
    assert (typed["agent_type"], typed["failed"], typed["degraded"]) == ("brief", False, False)
    assert (other["agent_type"], other["failed_reasons"]) == ("cli", ["tool_errors"])
    assert other["degraded_reasons"] == ["context_over_budget"]


def test_run_id_does_not_depend_on_who_scores():
    log = Log().run("a")
    here, there = one(log, tz="UTC"), one(log, tz="Asia/Kolkata", profile="docs", host="other")
    assert here["run_id"] == there["run_id"]
    assert (here["started_at"], there["started_at"]) == (
        "2026-03-02T08:00:01.000+00:00",
        "2026-03-02T08:00:01.000+05:30",
    )


@pytest.mark.parametrize(
    ("start", "jumps", "wall_s", "offsets"),
    [
        ("2026-03-29 01:58:00", [3600 + 300], 300, ("+01:00", "+02:00")),
        ("2026-10-25 02:58:00", [-3600 + 300], 300, ("+02:00", "+01:00")),
        ("2026-10-25 02:10:00", [2400, -3600 + 900, 900], 4200, ("+02:00", "+01:00")),
        ("2026-10-25 02:58:00", [300], 300, ("+01:00", "+01:00")),
        ("2026-10-25 01:58:00", [300], 300, ("+02:00", "+02:00")),
    ],
)
def test_wall_time_across_a_clock_change(start, jumps, wall_s, offsets):
    log = Log(start).start("a")
    for jump in jumps:
        log.reply("a", after=jump)
    record = one(log.end("a", after=0), tz="Europe/Berlin")
    assert (record["wall_s"], record["started_at"][-6:], record["ended_at"][-6:]) == (wall_s, *offsets)


def test_the_skipped_hour_is_no_silence():
    assert not one(Log("2026-03-29 01:58:00").start("a").line("tick", after=3900), tz="Europe/Berlin")["failed"]


def test_a_job_that_fails_before_its_turn():
    log = Log().cron("Running job 'it's \"late\"' (ID: j1)").cron("Job 'it's \"late\"' failed: KeyError: 7", after=2)
    record = one(log)
    assert (record["agent_type"], record["status"], record["outcome"]) == ('cron:it\'s "late"', "complete", "error")
    assert (record["api_calls"], record["input_tokens"], record["wall_s"]) == (0, 0, 2)
    assert record["errors"] == [
        {"source": "cron", "tool": None, "text": "KeyError: N", "count": 1, "message": "KeyError: 7"}
    ]
    log.lines = [line for line in log.lines for _ in range(2)]
    assert one(log) == record


def test_a_failure_that_either_of_two_waiting_jobs_could_own():
    log = Log().cron("Running job 'sync' (ID: j2)").cron("Running job 'sync' (ID: j1)")
    log.cron("Job 'sync' failed: KeyError", "ERROR").run(CRON, platform="cron")
    assert [(r["job_id"], r["agent_type"]) for r in score_text(log.text)] == [(None, "cron:sync"), ("j1", "cron:sync")]


def test_parallel_jobs_of_one_name():
    log = Log().cron("Running job 'digest' (ID: j1)").cron("Running job 'digest' (ID: j2)")
    log.start(CRON, platform="cron").cron("Job 'digest' failed: ValueError: no model", "ERROR")
    log.reply(CRON).end(CRON).cron("Job 'digest' completed successfully")
    assert [(r["job_id"], r["outcome"]) for r in score_text(log.text)] == [("j1", "completed"), ("j2", "error")]


@pytest.mark.parametrize(
    ("lines", "outcome", "reasons"),
    [
        (["idle for 603s (inactivity limit 600s)", "failed: TimeoutError: idle"], "interrupted", ["interrupted"]),
        (["failed: RuntimeError: invalid tool call"], "error", ["error"]),
        (["completed successfully"], "unknown", ["no_ending"]),
    ],
)
def test_the_scheduler_has_the_last_word_on_a_turn_without_ending(lines, outcome, reasons):
    log = Log().cron("Running job 'digest' (ID: j1)").start(CRON, platform="cron").reply(CRON)
    for line in lines:
        log.cron(f"Job 'digest' {line}")
    assert (one(log)["outcome"], one(log)["failed_reasons"]) == (outcome, reasons)


def test_a_job_without_a_turn_is_no_run():
    log = Log().cron("Running job 'script' (ID: j1)").cron("Job 'script' completed successfully")
    assert one(log)["run_id"] is None


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("File not found: /srv/a b/x.md", "File not found: <path>"),
        ("cat: notes.txt: No such file", "cat: <path>: No such file"),
        ("cannot open D:\\scans\\2026\\a.txt now", "cannot open <path> now"),
        ("HTTP 429: retry in 2.5s (request req_8fa31c0d)", "HTTP 429: retry in Ns (request <id>)"),
        ("GET https://example.test/a?key=1 failed for sam@example.test", "GET <url> failed for <email>"),
        ("card t_0a1b2c3d, card t_abcdefab, card t_12345678", "card <id>, card <id>, card <id>"),
        ("platform 'x' not configured/enabled", "platform 'x' not configured or enabled"),
        ("login failed: password=hunter", "login failed: password=<secret>"),
    ],
)
def test_signatures(text, expected):
    assert signature(text) == expected


def test_a_record_keeps_no_prompt_and_little_output():
    log = Log().start("a", "the launch is on Friday").reply("a")
    for word in "abcdefghij":
        log.tool_error("a", f'{{"error": "{word * 3 + " word" * 35}"}}')
    record = one(log.line("Non-retryable client error: no", "a", "ERROR"))
    assert "Friday" not in str(record)
    assert [error["source"] for error in record["errors"]] == ["tool"] * 5 + ["ending"]
    assert max(len(error["text"]) for error in record["errors"]) == 120


def test_timeline():
    path = CASES["0.19/fallback-model"]
    (record,) = score_files(path)
    steps = timeline([path], record)
    assert [step.kind for step in steps] == ["start", "api", "tool", "api_error", "note", "api", "tool", "api", "end"]
    assert steps[-1].offset_s == record["wall_s"]
    assert timeline([CASES["0.19/no-usage"]], record) == []
