"""A line that changes a stored run gives an amendment, and nothing else does."""

import json
import os
from zoneinfo import ZoneInfo

import pytest

from tests.support.logs import Log
from tests.support.programs import run
from tests.support.schemas import validate

CRON = "cron_j1_20260302_080000"
LOST = "Job 'j1': delivery error: Telegram send failed: chat not found"


def digest(log):
    log.cron("Running job 'digest' (ID: j1)").run(CRON, platform="cron")
    return log.cron("Job 'digest' completed successfully")


def stored_as_dead(home, log):
    home.write(log.start("a").reply("a").take())
    home.age(3400)
    home.collect()
    assert [record["failed_reasons"] for record in home.records()] == [["no_ending"]]


@pytest.mark.parametrize("tag", ["a", None], ids=["sequential", "parallel"])
def test_a_four_hour_tool_call_that_ends_well(home, tag):
    log = Log()
    stored_as_dead(home, log)
    first = home.store.read_bytes()
    home.write(log.tool(tag, took=14400).reply("a").end("a").take())
    assert "1 correction in" in run("hermes-eval", "collect", "--home", home.root).stdout
    assert home.store.read_bytes() == first
    (amendment,) = map(json.loads, home.amendments.read_text().splitlines())
    validate("run", amendment)
    assert amendment["run_id"] == json.loads(first)["run_id"]
    assert (amendment["outcome"], amendment["failed"], amendment["tool_calls"]) == ("completed", False, 1)
    assert home.amendments.stat().st_mode & 0o777 == 0o600


def test_a_run_that_stays_dead_is_not_amended(home):
    log = Log()
    stored_as_dead(home, log)
    for number in range(6):
        home.write(log.line(f"housekeeping {number}", after=4000).take())
        assert home.collect().messages == []
    assert not home.amendments.exists()


@pytest.mark.parametrize("pass_between", [False, True])
def test_a_delivery_that_fails_half_a_minute_late(home, pass_between):
    log = Log()
    home.write(digest(log).take())
    if pass_between:
        home.collect()
    home.write(log.run("other").cron(LOST, "ERROR", after=30).take())
    home.collect()
    assert [record["failed_reasons"] for record in home.records()] == [["not_delivered"], []]
    assert home.amendments.exists() == pass_between


def test_a_silent_worker_that_takes_another_turn_has_not_left_its_card_open(home):
    log = Log()
    home.write(log.start("w", "work kanban task t_1").reply("w").end("w").take())
    home.age(200)
    home.collect()
    assert [record["failed_reasons"] for record in home.records()] == [["card_left_open"]]
    log.wait(200).start("w", "[Continuing toward this kanban task", history=2)
    home.write(log.reply("w").tool("w", "kanban_complete").reply("w").end("w").take())
    home.collect()
    assert [record["failed_reasons"] for record in home.records()] == [[], []]


def test_reading_again_under_another_config_and_zone_amends_nothing(home):
    home.write(digest(Log()).run("a").text)
    home.collect()
    home.configure("context_budget_tokens: 10\nagent_types: {chat: {match: {platform: cli}}}")
    (home.eval / "state.json").unlink()
    assert home.collect(ZoneInfo("Asia/Tokyo")).amended == 0


def test_a_log_that_has_lost_lines_takes_no_fact_back(home):
    log = Log()
    home.write(log.cron("Running job 'digest' (ID: j1)").take(), "agent.log.1")
    home.write(log.run(CRON, platform="cron").cron("Job 'digest' failed: RuntimeError: no", "ERROR").take())
    home.collect()
    before = home.records()
    home.log.with_name("agent.log.1").unlink()
    (home.eval / "state.json").unlink()
    home.collect()
    assert home.records() == before


@pytest.mark.parametrize("loss", [os.unlink, lambda path: os.truncate(path, 50)], ids=["deleted", "torn"])
def test_lost_amendments_are_written_again(home, loss):
    log = Log()
    stored_as_dead(home, log)
    home.write(log.wait(4000).end("a").take())
    home.collect()
    loss(home.amendments)
    assert home.collect().amended == 1
    assert [record["outcome"] for record in home.records()] == ["completed"]


def test_a_run_that_ends_late_is_compared_with_its_history(home):
    log = Log()
    for number in range(5):
        log.run(f"s{number}")
    home.write(log.start("a").reply("a").take())
    home.age(3400)
    home.collect()
    home.write(log.tool("a", took=14400).reply("a").end("a").take())
    home.collect()
    assert [regression["metric"] for regression in home.records()[-1]["regressions"]] == ["wall_s"]


def test_a_run_in_the_logs_of_two_profiles_is_stored_once_and_says_so(home):
    log = Log()
    shared = log.run("shared").take()
    home.write(shared + log.run("own").take())
    home.collect()
    sibling = home.root / "profiles" / "docs" / "logs"
    sibling.mkdir(parents=True)
    (sibling / "agent.log").write_text(shared)
    for amended in (1, 0):
        assert home.collect().amended == amended
        assert [(r["session_id"], "profile is not known" in str(r["notes"])) for r in home.records()] == [
            ("shared", True),
            ("own", False),
        ]
        (home.eval / "state.json").unlink()


def test_the_end_of_a_run_in_a_second_log_is_no_second_run(home):
    log = Log().run("shared")
    home.write(log.text)
    sibling = home.root / "profiles" / "docs" / "logs"
    sibling.mkdir(parents=True)
    (sibling / "agent.log").write_text("\n".join(log.lines[2:]) + "\n")
    home.collect()
    assert [record["status"] for record in home.records()] == ["complete"]


def test_a_renamed_profile_is_no_second_log(home):
    logs = home.root / "profiles" / "docs" / "logs"
    logs.mkdir(parents=True)
    (logs / "agent.log").write_text(Log().run("a").text)
    home.collect()
    logs.parent.rename(logs.parent.with_name("writer"))
    assert home.collect()[:2] == (0, 0)


def test_a_gateway_for_several_profiles(home):
    log = Log().line("Starting Hermes Gateway...").line("✓ slack connected").line("✓ discord connected")
    home.write(log.line("✓ telegram connected (profile: docs)").line("✓ slack connected (profile: docs)").take())
    home.collect()
    for platform in ("telegram", "slack", "discord", "cli"):
        log.run(platform, platform=platform)
    log.line("Starting Hermes Gateway...").line("✓ telegram connected").run("alone", platform="telegram")
    home.write(log.take())
    home.collect()
    assert [(r["profile"], "profile is not known" in str(r["notes"])) for r in home.records()] == [
        ("docs", False),
        ("default", True),
        *[("default", False)] * 3,
    ]
    (home.root / "config.yaml").write_text("gateway: {multiplex_profiles: yes}")
    assert "serves several profiles" in run("hermes-eval", "doctor", "--no-timer", "--home", home.root).stdout
