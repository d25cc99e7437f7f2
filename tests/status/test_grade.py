"""`grade` keeps each fact once, and the answers stand when Hermes and the logs forget."""

import json
import resource
import shutil
import subprocess
from collections import Counter

import pytest

from tests.answers.stores import DAY, HOUR, ended, record, write
from tests.support.programs import BIN, run
from tests.support.schemas import validate
from tests.support.stores import Cron, Kanban, fingerprints, iso

SCRIPT_ERROR = "Script exited with code 7\nstderr:\ncurl: (7) Failed to connect to 10.0.0.9 port 443; token=hunter2"


def facts(home):
    return [json.loads(line) for line in (home / "eval" / "attempts.jsonl").read_text().splitlines()]


def fact_ids(home):
    return Counter((fact["type"], fact["id"]) for fact in facts(home) if fact["type"] != "job")


@pytest.fixture
def busy(me):
    """Write a backup that failed three times, a card whose worker crashed, and a run whose terminal was denied."""
    me.cron.job("b2", "backup", no_agent=True)
    for days in (5, 4, 3):
        me.cron.fire("b2", me.now - days * DAY, error=SCRIPT_ERROR)
    me.cron.fire("b2", me.now - HOUR)
    board = Kanban(me.home)
    board.card("t_1", "Write the brief", "ready")
    board.attempt("t_1", me.now - HOUR, "crashed", error="pid 7 killed by signal 9")
    denied = me.ran(ago=600)
    call = {"ts": iso(me.now - 590), "session_id": denied["session_id"], "tool": "terminal", "blocked": True}
    write(me.home / "tool-policy" / "decisions.jsonl", [call | {"rule": "tools.terminal"}])
    return me


def test_the_facts_outlast_their_sources_and_the_index(busy):
    def answers():
        failures = busy.json("failures", "--since", "7d")
        return busy.json("jobs")["jobs"], [(mode["title"], mode["count"]) for mode in failures["modes"]]

    before, untouched = answers(), fingerprints(busy.home)
    busy.run("grade")
    assert fingerprints(busy.home) == untouched
    for fact in facts(busy.home):
        validate("attempt", fact)
    assert "hunter2" not in (busy.home / "eval" / "attempts.jsonl").read_text()
    for path in ("cron/executions.db", "kanban.db", "tool-policy/decisions.jsonl", "eval/index.db"):
        (busy.home / path).unlink()
    assert answers() == before
    assert [count for _, count in before[1]] == [3, 1, 1]
    report = busy.json("report", "--since", "7d")
    assert {job["name"]: job["failed_attempts"] for job in report["jobs"]} == {"backup": 3, "digest": 1}


def test_a_question_stores_nothing_and_a_second_pass_nothing_new(busy):
    busy.run("check", code=1), busy.run("jobs"), busy.run("report")
    assert not (busy.home / "eval" / "attempts.jsonl").exists()
    assert busy.json("grade")["by_type"]["firing"] == 4
    assert busy.json("grade")["added"] == 0


def test_a_lost_delivery_stays_known_when_the_next_firing_overwrites_it(me):
    me.cron.job("b2", "backup", no_agent=True)
    me.cron.fire("b2", me.now - HOUR, delivery_error="chat not found")
    me.run("grade")
    me.cron.fire("b2", me.now - 600)
    me.run("grade")
    (problem,) = me.json("check", code=1)["problems"]
    assert (problem["summary"], problem["detail"]) == ("1 of 2 runs ended badly", "Not delivered: chat not found")


def test_a_firing_that_was_first_seen_in_jobs_json_alone_counts_once(me):
    me.cron.fire("a1", me.now - 600, error="no provider")
    away = me.cron.executions.path.rename(me.home / "away")
    me.run("grade")
    away.rename(me.cron.executions.path)
    me.run("grade")
    assert me.json("jobs")["jobs"][0]["failed_attempts"] == 1


def test_passes_that_race_store_each_fact_once(busy):
    passes = [subprocess.Popen([BIN / "hermes-eval", "grade", "--home", busy.home]) for _ in range(3)]
    assert [process.wait() for process in passes] == [0, 0, 0]
    assert set(fact_ids(busy.home).values()) == {1}
    assert sum(fact["type"] == "job" for fact in facts(busy.home)) == 2


@pytest.mark.parametrize("share", [0.1, 0.5, 0.95])
def test_a_pass_that_was_killed_while_it_wrote_is_finished_by_the_next(busy, share):
    busy.run("grade")
    whole, path = fact_ids(busy.home), busy.home / "eval" / "attempts.jsonl"
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    (busy.home / "eval" / "graded").unlink()
    busy.run("grade")
    assert fact_ids(busy.home) == whole


def test_a_full_disk_loses_no_fact_and_stores_none_twice(busy):
    def full():
        resource.setrlimit(resource.RLIMIT_FSIZE, (700, 700))

    assert "attempts.jsonl" in run("hermes-eval", "grade", "--home", busy.home, code=2, preexec_fn=full).stderr
    assert facts(busy.home) == []
    busy.run("grade")
    assert set(fact_ids(busy.home).values()) == {1} and fact_ids(busy.home).total() >= 6


def test_several_hosts_keep_their_own_attempts_and_are_named(me, tmp_path):
    stores = []
    for host, error in (("web1", SCRIPT_ERROR), ("web2", None)):
        home = tmp_path / host
        cron = Cron(home)
        cron.job("b2", "backup", no_agent=True)  # a clone, with the same id
        cron.fire("b2", me.now - (HOUR if error else 600), error=error)
        write(home / "eval" / "eval.jsonl", [record(host=host)])
        run("hermes-eval", "grade", "--home", home)
        write(home / "eval" / "attempts.jsonl", [fact | {"host": host} for fact in facts(home)])
        shutil.rmtree(home / "cron")
        stores += ["--store", home / "eval" / "eval.jsonl"]
    assert [(job["host"], job["ok"]) for job in me.json("jobs", *stores)["jobs"]] == [("web1", False), ("web2", True)]
    assert [problem["host"] for problem in me.json("check", *stores, code=1)["problems"]] == ["web1"]
    for command in ("jobs", "check", "status", "report", "failures"):
        assert "backup on web1" in me.text(command, *stores, code=None), command
    assert 'host="web1"} 0' in me.text("export", "prometheus", *stores)
    assert me.json("jobs", *stores[:2])["jobs"][0]["host"] is None


def test_a_report_over_all_history_agrees_with_check_on_old_firings(me):
    began = me.now - 40 * DAY
    hung = me.ran(ago=40 * DAY, wall_s=None, **ended("unknown"))
    me.cron.job("b2", "backup", no_agent=True)
    with me.cron.executions.open():
        me.cron.fire("a1", began - 1)
        for number in range(60):
            me.cron.fire("a1", began + (number + 1) * HOUR)
            me.cron.fire("b2", began + number * HOUR, error=None if number == 3 else "no")
    me.cron.fire("b2", me.now - 600, error="no")
    me.run("grade")
    me.cron.executions.path.unlink()
    assert me.json("show", hung["run_id"])["result"] == "ok"
    report = me.json("report")
    (backup,) = report["jobs"]
    assert (report["total"]["ended_badly"], backup["failed_attempts"]) == (0, 60)
    assert backup["since"] == me.json("check", code=1)["problems"][0]["since"]
    assert backup["since"][:19] == iso(began + 4 * HOUR)[:19]
