"""A run that the log calls good, and other evidence does not, is failed in every answer."""

import csv
import io

import pytest

from tests.support.schemas import validate
from tests.support.stores import Cron, Kanban, iso

from .stores import HOUR, NOW, record, stamp, write
from .test_exports import samples, value
from .test_jobs import ID, fire, run


@pytest.fixture
def cron(me):
    cron = Cron(me.home)
    cron.job(ID, "digest")
    return cron


def counters(me):
    out = me.home.parent / "hermes.prom"
    me.run("export", "prometheus", "--out", str(out))
    found = samples(out.read_text())
    return [sum(value(found, "runs_total", result=result)) for result in ("ok", "ended_badly")]


def deny_terminal(me, runs):
    call = {"tool": "terminal", "decision": "deny", "blocked": True}
    lines = [call | {"ts": each["started_at"], "session_id": each["session_id"]} for each in runs]
    write(me.home / "tool-policy" / "decisions.jsonl", lines)


@pytest.mark.parametrize("reason", ["job_failed", "not_delivered", "card_left_open", "terminal_denied"])
def test_no_answer_reads_it_as_ok(me, cron, reason):
    stored = run(HOUR)
    if reason == "job_failed":
        fire(cron, HOUR, error="the feed was empty, password=hunter2")
    elif reason == "not_delivered":
        fire(cron, HOUR, delivery_error="chat not known")
    elif reason == "terminal_denied":
        deny_terminal(me, [stored])
    else:
        stored = record(HOUR, agent_type="kanban", card_id="t_1")
        Kanban(me.home).card("t_1", "Tidy up", "ready")
        Kanban(me.home).attempt("t_1", NOW - HOUR - 1, "crashed", error="protocol violation")
    me.store([stored])
    for answer in (*me.json("runs"), *me.json("runs", "--failed"), me.json("show", "last")):
        assert (answer["failed"], answer["failed_reasons"]) == (True, [reason])
        assert "hunter2" not in str(answer)
    (row,) = csv.DictReader(io.StringIO(me.text("export", "csv")))
    assert (row["result"], row["failed"], row["failed_reasons"]) == ("ended_badly", "true", reason)
    assert counters(me) == [0, 1]


def test_the_corrected_record_fits_the_schema(demo):
    denied = [each for each in demo.json("runs", "--failed") if "terminal_denied" in each["failed_reasons"]]
    assert denied
    for each in denied:
        validate("run", {key: each[key] for key in each.keys() - {"card_title"}})


def test_compare_sees_that_a_new_policy_stops_the_job(me, cron):
    runs = [run(hours * HOUR) for hours in range(1, 41)]
    me.store(runs)
    deny_terminal(me, runs[:20])
    answer = me.json("compare", "--at", stamp(NOW - 20.5 * HOUR))
    (row,) = [row for row in answer["metrics"] if row["metric"] == "job_not_done"]
    assert (answer["verdict"], row["before"], row["after"]) == ("worse", 0, 1)


def test_no_counter_falls_as_hermes_books_a_failure_and_then_prunes_it(me, cron):
    me.store([run(2 * HOUR), run(HOUR / 10)])
    fire(cron, HOUR / 10, status="running")
    assert counters(me) == [1, 0]
    with cron.executions.open() as connection:
        connection.execute("UPDATE executions SET status = 'failed', finished_at = ?", [iso(NOW - 60)])
    assert counters(me) == [1, 1]
    cron.executions.path.unlink()
    assert counters(me) == [1, 1]
