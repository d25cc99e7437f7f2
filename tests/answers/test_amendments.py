"""Every command shows a run as last amended, and filters are held against what is known."""

import json

import pytest

from hermes_eval.store import Selection, load
from hermes_tool_policy.common.homes import Home

from .stores import DAY, HOUR, ended, record, write

DEAD = {"status": "incomplete", "ended_at": None, "wall_s": None, **ended("unknown")}
NOT_DELIVERED = {"failed": True, "failed_reasons": ["not_delivered"]}


def amend(store, *records):
    return write(store.with_name("amendments.jsonl"), records)


@pytest.mark.parametrize(
    "command",
    [
        *(["runs"], ["runs", "--json"], ["show", "last", "--json"], ["report", "--json"], ["failures", "--json"]),
        *(["compare", "--at", "90m", "--json"], ["export", "csv"], ["changes", "--json"]),
    ],
    ids=" ".join,
)
def test_an_amended_store_answers_as_one_that_was_right_at_once(me, command):
    good, lost = record(2 * HOUR), record(HOUR, **NOT_DELIVERED, models=["other"])
    me.store([good, lost])
    right, right_by_path = me.text(*command), me.text(*command, "--store", me.file)
    me.store([good | DEAD, record(HOUR) | {"run_id": lost["run_id"]}])
    amend(me.file, good | DEAD | {"api_calls": 5}, lost, record(), good)
    assert me.text(*command) == right
    assert me.text(*command, "--store", me.file) == right_by_path


def test_check_is_calm_once_a_dead_run_has_ended_well(me):
    good = record()
    me.store([good | DEAD])
    me.run("check", code=1)
    amend(me.file, good)
    me.run("check")


def test_a_filter_judges_the_amended_record(me):
    first = record(3 * DAY, profile="wrong", agent_type="old")
    me.store([first, record(9 * DAY)])
    amend(me.file, record(HOUR, run_id=first["run_id"], profile="docs", agent_type="new", **NOT_DELIVERED))
    for fitting in (["-p", "docs"], ["--type", "new"], ["--since", "1d"], ["--failed"]):
        assert [run["run_id"] for run in me.json("runs", *fitting)] == [first["run_id"]]
    assert me.json("runs", "-p", "wrong") == me.json("runs", "--type", "old") == []


def test_each_store_has_its_own_amendments_and_a_stale_copy_does_not_win(me, tmp_path):
    first = record()
    stale, current = (write(tmp_path / name / "eval.jsonl", [first]) for name in ("stale", "current"))
    amend(current, first | NOT_DELIVERED, '{"schema": 1, "run_')
    (tmp_path / "link.jsonl").symlink_to(current)
    assert not me.json("runs", "--store", stale)[0]["failed"]
    for stores in ([stale, current], [current, stale], [tmp_path / "link.jsonl"]):
        done = me.run("runs", "--json", *(f"--store={store}" for store in stores))
        assert [run["failed"] for run in json.loads(done.stdout)] == [True]
        assert "amendments.jsonl: skipped 1 damaged line" in done.stderr


def test_a_run_knows_its_earlier_records(me):
    first = record(api_calls=1)
    me.store([first])
    amend(me.file, first | {"api_calls": 2}, first | {"api_calls": 3})
    store = load(Selection(Home(me.home)))
    (run,) = store.runs
    assert [version.metric("api_calls") for version in (*store.archive.replaced_runs()[run.run_id], run)] == [1, 2, 3]


@pytest.mark.parametrize(
    ("option", "typed", "nearest"),
    [
        ("--type", "digets", "cron:digest"),
        ("--model", "lokal", "local"),
        ("--host", "on", "one"),
        ("-p", "dcs", "docs"),
    ],
)
def test_a_filter_that_fits_nothing_is_named_with_the_nearest_name(me, option, typed, nearest):
    me.store([record(agent_type="cron:digest"), record(profile="docs")])
    message = f"fits {typed!r}; the nearest is {nearest!r}"
    for verdict in (["check"], ["compare", "--at", "2h"]):
        assert message in me.refused(*verdict, option, nearest, option, typed)
    for listing in ("runs", "report", "failures", "changes"):
        assert message in me.run(listing, option, typed).stderr


def test_a_known_job_without_a_run_in_the_period_is_no_mistake(me):
    me.store([record(9 * DAY, agent_type="rare"), record()])
    me.run("check", "--type", "rare", "--since", "1d")


def test_a_renamed_job_is_found_by_either_name_or_its_id(me):
    names = [("cron:old", "a1"), ("cron:new", "a1"), ("cron:other", "a2")]
    me.store([record(agent_type=name, job_id=job_id) for name, job_id in names])
    for typed in ("old", "cron:new", "a1"):
        assert [run["job_id"] for run in me.json("runs", "--type", typed)] == ["a1", "a1"]
    assert me.json("runs", "--type", "a*") == []
