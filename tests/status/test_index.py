"""The index is a cache: whatever becomes of it, the answers stay the same."""

import json
import os
import sqlite3
from contextlib import closing

import pytest

from hermes_eval.store import index
from hermes_eval.store.line_file import LineFile
from tests.answers.stores import DAY, HOUR, TOOL_ERRORS, ended, record, write
from tests.support.stores import iso

CRON = {"platform": "cron", "agent_type": "cron:digest", "job_id": "a1"}


def answers(me):
    return [me.json(*command.split(), code=None) for command in ("check", "jobs", "report", "show last")]


@pytest.fixture
def indexed(me):
    me.records += [record(at=me.now - 9 * DAY + number * 60, **CRON) for number in range(300)]
    run = me.ran()
    call = {"ts": iso(me.now - 90), "session_id": run["session_id"], "tool": "terminal", "blocked": True}
    write(me.home / "tool-policy" / "decisions.jsonl", [call])
    expected = answers(me)
    assert expected[1]["jobs"][0]["cause"] == "The policy denied every terminal call"
    return me.home / "eval" / "index.db", expected


def overwrite(path, start, length):
    with path.open("r+b") as file:
        file.seek(start)
        file.write(b"\xa5" * length)


DAMAGE = {
    "deleted": lambda path: path.unlink(),
    "emptied": lambda path: path.write_bytes(b""),
    "no database": lambda path: path.write_text("not a database " * 100),
    "cut short": lambda path: os.truncate(path, path.stat().st_size // 2),
    "its later pages overwritten": lambda path: overwrite(path, 5 * 4096, path.stat().st_size - 5 * 4096),
    "its last pages overwritten": lambda path: overwrite(path, path.stat().st_size - 4 * 4096, 4 * 4096),
    "a folder": lambda path: (path.unlink(), path.mkdir()),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_index_changes_no_answer(me, indexed, damage):
    path, expected = indexed
    DAMAGE[damage](path)
    assert answers(me) == expected


def test_a_locked_index_changes_no_answer_and_is_left_alone(me, indexed, monkeypatch):
    path, expected = indexed
    monkeypatch.setattr(index, "LOCK_WAIT_S", 0.01)
    inode = path.stat().st_ino
    with closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert answers(me) == expected
    assert path.stat().st_ino == inode


def test_another_user_s_index_is_read_and_never_written(me, indexed, monkeypatch):
    path, expected = indexed
    monkeypatch.setattr(os, "geteuid", lambda: path.stat().st_uid + 1)
    before = path.read_bytes()
    assert answers(me) == expected
    me.ran()
    assert me.json("jobs")["jobs"][0]["ok"] is True
    assert path.read_bytes() == before


def test_a_question_reads_only_the_new_lines(me, indexed, monkeypatch):
    read, texts = [], LineFile.texts
    monkeypatch.setattr(LineFile, "texts", lambda *args: (read.append(line) or line for line in texts(*args)))
    with me.file.open("a") as file:
        file.write(json.dumps(record(at=me.now, **CRON)) + "\n")
    assert me.json("jobs")["jobs"][0]["ok"] is True
    assert len(read) == 1


def test_the_index_follows_a_replaced_store_and_a_rotated_decision_log(me, indexed):
    log = me.home / "tool-policy" / "decisions.jsonl"
    log.rename(f"{log}.1")
    write(log, [{"ts": iso(me.now), "session_id": "other", "tool": "terminal"}])
    assert me.json("jobs")["jobs"][0]["ok"] is False
    os.unlink(f"{log}.1")
    assert me.json("jobs")["jobs"][0]["ok"] is True
    os.replace(write(me.file.with_name("new"), [*me.records[:-1], me.records[-1] | ended()]), me.file)
    assert me.json("jobs")["jobs"][0]["ok"] is False


def test_a_line_that_was_half_written_counts_once_it_is_whole(me):
    line = json.dumps(record(at=me.now, **CRON | ended())) + "\n"
    for part, problems in ((line[:50], 0), (line[50:], 1)):
        with me.file.open("a") as file:
            file.write(part)
        answer = me.json("check", code=problems)
        assert answer["skipped"]["damaged_lines"] == 1 - problems


def test_a_streak_dates_from_its_first_failure_however_long_ago(me):
    began = me.now - 90 * DAY
    failures = [record(at=began + hour * HOUR, **CRON | ended()) for hour in range(90 * 24)]
    me.store([record(at=began - HOUR, **CRON), *failures])
    (problem,) = me.json("check", code=1)["problems"]
    assert problem["since"] == me.json("jobs")["jobs"][0]["since"]
    assert problem["since"][:19] == iso(began)[:19]


def test_a_mode_recurs_also_if_it_was_last_seen_long_before_the_runs_that_are_read(me):
    good = [record(at=me.now - 60 * DAY + number * HOUR, **CRON) for number in range(200)]
    me.store([record(at=me.now - 90 * DAY, **CRON | ended("out_of_budget")), *good, *me.records])
    me.records = [json.loads(line) for line in me.file.read_text().splitlines()]
    me.ran(**ended("out_of_budget")), me.ran(**ended("hard_stopped"))
    rates = {figure["name"]: figure["value"] for figure in me.json("report", "--since", "7d")["levels"]}
    assert rates["recurrence_rate"] == 0.5


def test_an_edit_of_the_config_applies_to_the_next_answer(me):
    me.ran(kind="cron", job_name="digest", limits={"tool_errors_allowed": 0}, **TOOL_ERRORS)
    for config, result in [
        ("tool_errors_allowed: 1", "tool_errors"),
        ("tool_errors_allowed: 2", "ok"),
        ("{tool_errors_allowed: 2, agent_types: {'cron:digest': {expect: {tools: [patch]}}}}", "ended_badly"),
    ]:
        me.configure(config)
        assert me.json("jobs")["jobs"][0]["result"] == me.json("show", "last")["result"] == result
    me.configure("agent_types: {briefs: {match: {job: digest}}}")
    assert me.json("runs")[0]["agent_type"] == "briefs"


def test_a_report_over_all_history_names_an_old_failed_card_that_only_the_log_knows(me):
    me.ran(ago=40 * DAY, job_id=None, platform="cli", agent_type="kanban", card_id="t_1", **ended())
    assert [card["id"] for card in me.json("report")["cards"]] == ["t_1"]


def test_show_last_names_the_nearest_job_for_a_mistyped_one(me):
    assert "the nearest is 'cron:digest'" in me.refused("show", "last", "--type", "digets")
