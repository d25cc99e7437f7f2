"""What a record keeps for pricing a run, and for telling people what went wrong."""

import pytest

from hermes_eval import score_files, score_text
from hermes_eval.record import usage_of
from tests.support.logs import CASES, Log


def tokens(read, written, cached=0, cache_write=None):
    return {"input_tokens": read, "output_tokens": written, "cached_tokens": cached, "cache_write_tokens": cache_write}


def test_usage_is_kept_by_model():
    log = Log().start("a").reply("a", 1000)
    line = "API call #{}: model=big provider=p in=9000 out=10 total=9010 latency=1.0s {}"
    log.line(line.format(2, "write=8000 id=x"), "a").line(line.format(3, "cache=8000/9000 (89%) write=900 id=y"), "a")
    (record,) = score_text(log.line(line.format(4, "cache=8900/9000 (99%) id=z upstream=A"), "a").end("a").text)
    assert record["usage"] == {"m1": tokens(1000, 50), "big": tokens(27_000, 30, 16_900, 8900)}


@pytest.mark.parametrize("name", CASES)
def test_usage_adds_up_to_the_totals(name):
    for record in score_files(CASES[name]):
        assert (record["usage"] is None) == (record["input_tokens"] is None)
        for key in ("input_tokens", "output_tokens", "cached_tokens"):
            assert sum(usage[key] for usage in (record["usage"] or {}).values()) == (record[key] or 0)


def test_an_older_record_gives_its_usage_only_if_it_had_one_model():
    totals = {"input_tokens": 9, "output_tokens": 2, "cached_tokens": 1}
    assert usage_of(totals | {"models": ["a"]}) == {"a": tokens(9, 2, 1)}
    assert usage_of(totals | {"models": ["a", "b"]}) is None


@pytest.mark.parametrize(
    ("preview", "message"),
    [
        ('{"error": "File not found: /srv/notes/2026-03.md"}', "File not found: /srv/notes/2026-03.md"),
        ('{"output": "curl: (22) returned error: 503", "exit_code": 22}', "curl: (22) returned error: 503"),
        ('{"error": "denied: https://h.example/a?token=hunter2hunter2"}', "denied: https://h.example/a?token=<secret>"),
        (
            '{"output": "", "exit_code": -1, "error": "", "status": "pending_approval",',
            "the command waits for approval",
        ),
        ('{"output": "", "exit_code": -9, "error": null}', "exit -9 with no output"),
    ],
)
def test_a_tool_error_keeps_its_real_words(preview, message):
    (record,) = score_text(Log().start("a").reply("a").tool_error("a", preview).end("a").text)
    assert [error["message"] for error in record["errors"]] == [message]


def test_the_error_that_ended_a_run_keeps_its_real_words():
    line = "Non-retryable client error: Error code: 402 - {'error': {'message': 'You can afford 812 of 4096 tokens'}}"
    (record,) = score_text(Log().start("a").line(line, "a", "ERROR").text)
    assert record["errors"][0]["message"] == "Non-retryable client error: HTTP 402: You can afford 812 of 4096 tokens"
    assert record["errors"][0]["text"].endswith("You can afford N of N tokens")


def delivered_job(name="digest", job_id="j1", log=None):
    log = (log or Log()).cron(f"Running job '{name}' (ID: {job_id})")
    return log.run(f"cron_{job_id}_20260302_080000", platform="cron").cron(f"Job '{name}' completed successfully")


@pytest.mark.parametrize(
    "line",
    [
        "Job 'j1': media send failed for /out/a.png: Connection Closed",
        "Job 'j1': failed to send media /out/a.png: TimeoutError",
        "Job 'j1': cannot send media /out/a.png, gateway loop unavailable",
        "Job 'j1': 2 media attachment(s) not delivered to telegram:1 (live adapter confirmation timed out)",
        "Delivery failed for job j1: 1 media attachment(s) dropped by media path policy (missing file)",
    ],
)
def test_a_lost_attachment_fails_its_job(line):
    (record,) = score_text(delivered_job().cron(line, "WARNING").cron("Job 'j1': delivered to telegram:1").text)
    assert record["failed_reasons"] == ["attachment_lost"]
    assert line.endswith(record["errors"][0]["message"])


@pytest.mark.parametrize("name", ["digest", "digest's: news", "two words"])
def test_an_answer_with_nowhere_to_go_is_not_delivered(name):
    log = delivered_job(name, "j2", delivered_job(name))
    log.cron(f"Job '{name}': deliver=origin but no origin or home channels — skipping delivery (output saved)")
    assert [record["failed_reasons"] for record in score_text(log.text)] == [[], ["not_delivered"]]
