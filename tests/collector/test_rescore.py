"""`hermes-eval rescore`."""

import contextlib
import json
import os
import re
import subprocess
from unittest import mock
from zoneinfo import ZoneInfo

import pytest

from hermes_eval.collector.rescore import rescore_runs
from hermes_tool_policy.common.homes import Home
from tests.support.logs import Log
from tests.support.programs import BIN, run, until
from tests.support.schemas import validate

from .test_exactly_once import Killed, many_runs, start_collector
from .test_late_facts import LOST, digest, stored_as_dead

EXPECT = 'agent_types: {"cron:digest": {expect: {tools: [read_file]}}}'


def rescore(home, *args):
    return json.loads(run("hermes-eval", "rescore", "--home", home.root, "--json", *args).stdout)


@pytest.mark.parametrize("logs_are_gone", [False, True])
def test_todays_config_judges_and_what_the_log_showed_stays(home, logs_are_gone):
    home.write(digest(Log()).cron(LOST, "ERROR").start("a").reply("a").tool_error("a").end("a").text)
    home.collect()
    before = home.store.read_bytes()
    if logs_are_gone:
        home.log.unlink()
    home.configure(f"tool_errors_allowed: 1\n{EXPECT}")
    assert rescore(home, "--dry-run")["changed"] == 2
    assert home.store.read_bytes() == before

    result = rescore(home)
    assert [record["failed_reasons"] for record in home.records()] == [["not_delivered", "expectation"], []]
    assert (result["from_logs"], result["no_longer_failed"]) == (0 if logs_are_gone else 2, 1)
    (backup,) = home.eval.glob("*.bak")
    assert (result["backups"], backup.read_bytes()) == ([str(backup)], before)
    for record in home.records():
        validate("run", record)
    assert (rescore(home)["changed"], list(home.eval.glob("*.bak"))) == (0, [backup])


def test_better_figures_come_from_the_log_and_host_and_zone_stay(home):
    home.write(Log().run("a").text)
    home.collect(ZoneInfo("Asia/Tokyo"))
    (true,) = home.records()
    home.store.write_text(json.dumps(true | {"host": "old", "tool_errors": 3, "failed": True}) + "\n")
    rescore(home)
    assert home.records() == [true | {"host": "old"}]
    rescore(home, "--tz", "UTC")
    assert home.records()[0]["started_at"] == "2026-03-02T08:00:01.000+00:00"


def test_other_profiles_and_foreign_lines_stay_as_they_are(home):
    home.write(Log().run("a").text)
    home.collect()
    (record,) = home.records()
    others = [record | {"run_id": "1", "profile": "docs"}, {"schema": 2, "run_id": "2"}, record | {"tool_errors": "x"}]
    rest = "".join(json.dumps(one) + "\n" for one in others) + "not json\n"
    home.store.write_text(home.store.read_text() + rest)
    home.configure("context_budget_tokens: 10")
    result = rescore(home, "-p", "default")
    assert (result["changed"], result["skipped"]) == (1, 3)
    assert home.store.read_text().endswith(rest)


def test_the_collector_goes_on_with_a_run_whose_start_is_gone(home):
    log = Log()
    home.write(log.run("a").start("b").reply("b").take())
    home.collect()
    home.rotate()
    home.write(log.reply("b").take())
    home.collect()
    home.log.with_name("agent.log.1").unlink()
    home.configure("context_budget_tokens: 10")
    rescore(home)
    home.write(log.end("b").take())
    assert home.collect().messages == []
    assert [(record["status"], record["api_calls"]) for record in home.records()] == [("complete", 2)] * 2


@pytest.mark.parametrize("renames", range(6))
def test_killed_at_any_step_it_leaves_all_old_or_all_new(home, renames):
    log = Log()
    stored_as_dead(home, log)
    home.write(log.end("a").run("b").take())
    home.collect()
    home.configure("context_budget_tokens: 10")
    steps = [os.replace] * renames

    def replace(*paths):
        if not steps:
            raise Killed
        steps.pop()(*paths)

    with mock.patch("os.replace", replace), contextlib.suppress(Killed):
        rescore_runs(Home(home.root))
    for _ in range(2):
        assert [(r["outcome"], r["degraded"]) for r in home.records()] == [("completed", renames >= 4)] * 2
        home.collect()


@pytest.mark.slow
def test_beside_a_running_collector(home):
    data, watcher = many_runs(600), start_collector(home, "--watch")
    try:
        until(home.store.exists)
        for part in range(6):
            home.configure(f"context_budget_tokens: {part + 1}")
            rescoring = subprocess.Popen([BIN / "hermes-eval", "rescore", "--home", home.root])
            home.write(data[part * len(data) // 6 : (part + 1) * len(data) // 6])
            assert rescoring.wait() == 0
        until(lambda: home.store.read_bytes().count(b"\n") >= 600)
    finally:
        watcher.terminate()
    assert watcher.wait() == 0
    assert home.sessions() == [f"s{number}" for number in range(600)]


def test_check_once_does_not_tell_again(home):
    home.write(Log().start("a").reply("a").end("a", "guardrail_halt").text)
    home.collect()
    check = ("hermes-eval", "check", "--once", "--since", "2026-01-01", "--home", home.root)
    run(*check, code=1)
    home.configure("agent_types: {chat: {match: {platform: cli}}}")
    assert rescore(home)["changed"] == 1
    run(*check, code=0)


def test_no_store_or_a_bad_config_changes_nothing(home):
    assert "no runs are stored" in run("hermes-eval", "rescore", "--home", home.root, code=2).stderr
    assert not home.eval.exists()
    home.write(Log().run("a").text)
    home.collect()
    home.configure("repeats: many")
    assert "config.yaml:1" in run("hermes-eval", "rescore", "--home", home.root, code=2).stderr


@pytest.mark.parametrize(
    "config", ["repeats: 9", "tool_errors_allowed: 1", "agent_types: {chat: {match: {kind: cli}}}"]
)
@pytest.mark.slow
def test_no_prometheus_counter_falls(home, config):
    def counters():
        lines = run("hermes-eval", "export", "prometheus", "--home", home.root).stdout.splitlines()
        pairs = [line.rsplit(" ", 1) for line in lines if re.match(r"\w+_(total|sum|count)\{", line)]
        return {series: float(value) for series, value in pairs}

    log = Log()
    stored_as_dead(home, log)
    home.write(log.end("a").start("b").reply("b").tool_error("b").end("b").take())
    home.collect()
    before = counters()
    for text in (config, "repeats: 8"):
        home.configure(text)
        assert rescore(home)["changed"] == 2
        after = counters()
        assert [series for series in before if after.get(series, -1) < before[series]] == []
        assert after['hermes_eval_runs_total{profile="default",agent_type="cli",result="ended_badly"}'] == 1
        before = after


@pytest.mark.parametrize(
    ("collected_in", "rescored_in", "start", "on_the_wall_clock"),
    [
        ("Europe/Berlin", "UTC", "2026-03-29 01:58:00", 3840),
        ("UTC", "Europe/Berlin", "2026-10-25 02:58:00", 240),
        ("Europe/Berlin", "UTC", "2026-10-25 02:58:00", -3360),
    ],
)
def test_a_run_across_a_clock_change_keeps_its_length(home, collected_in, rescored_in, start, on_the_wall_clock):
    home.write(Log(start).start("a", after=0).reply("a").end("a", after=on_the_wall_clock - 1).text)
    home.collect(ZoneInfo(collected_in))
    (home.eval / "status.json").unlink()  # which names the zone
    before = home.records()
    assert before[0]["wall_s"] == 240 or collected_in == "UTC"
    done = run("hermes-eval", "rescore", "--home", home.root, "--json", env={"TZ": rescored_in})
    assert (json.loads(done.stdout)["changed"], home.records()) == (0, before)


FAILURES = {
    "Delivery": lambda log: digest(log).cron("Delivery failed for job j1: no route", "ERROR"),
    "media send": lambda log: digest(log).cron("Job 'j1': media send failed for /a.png: closed", "WARNING"),
    "ownership": lambda log: digest(log).cron("Job 'j1': fire claim ownership lost; interrupting stale run"),
    "returned error": lambda log: log.start("a").reply("a").tool_error("a").reply("a").end("a"),
    "over_limit": lambda log: (
        log.start("a").reply("a").line("[tool-policy] over_limit: limit=tokens used=9 max=5 session=a").end("a")
    ),
    "exhausted": lambda log: (log.start("w", "work kanban task t_1").reply("w").tool("w").reply("w").end("w")).line(
        "kanban goal loop: task t_1 exhausted 2/2 turns; blocking", "w"
    ),
}


@pytest.mark.parametrize("lost", FAILURES)
def test_a_log_that_has_lost_a_line_takes_no_failure_back(home, lost):
    lines = FAILURES[lost](Log()).text.splitlines(keepends=True)
    home.write("".join(lines))
    home.collect()
    before = home.records()
    assert before[0]["failed"]
    home.log.write_text("".join(line for line in lines if lost not in line))
    assert rescore_runs(Home(home.root)).changed == 0
    if lost != "exhausted":  # to the collector, that log looks like one in which the worker took another turn
        (home.eval / "state.json").unlink()
        home.collect()
    assert home.records() == before


def test_only_the_latest_backup_stays_and_no_temporary_file(home):
    log = Log()
    stored_as_dead(home, log)
    home.write(log.end("a").take())
    home.collect()
    (home.eval / "eval.jsonl.mine.bak").touch()
    for budget in (10, 20, 30):
        (home.eval / ".amendments.jsonl.20260302-080000-000000.bak.0a1b2c3d.tmp").touch()
        home.configure(f"context_budget_tokens: {budget}")
        before = home.store.read_bytes()
        backups = rescore_runs(Home(home.root)).backups
    assert [path.read_bytes() for path in backups] == [before]
    assert {*home.eval.glob("*.bak"), *home.eval.glob(".*")} == {*backups, home.eval / "eval.jsonl.mine.bak"}
