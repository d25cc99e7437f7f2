"""What a pass would store, found without storing it."""

from unittest import mock
from zoneinfo import ZoneInfo

import pytest

from hermes_eval.collector.collect import collector_lock
from hermes_eval.collector.preview import uncollected_records
from hermes_eval.scoring.clock import find_zone
from hermes_tool_policy.common.homes import Home
from tests.support.logs import Log

from .test_late_facts import stored_as_dead


def files_of(home):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in home.root.rglob("*") if path.is_file()}


def test_it_gives_what_the_next_pass_stores_and_changes_nothing(home):
    log = Log()
    stored_as_dead(home, log)
    home.write(log.end("a").run("b").start("open").take())
    before = files_of(home)
    with collector_lock(Home(home.root)):
        found = uncollected_records(Home(home.root))
    assert files_of(home) == before
    home.collect()
    assert [len(found.corrections), len(found.runs)] == [1, 1]
    assert found.corrections + found.runs == home.records()


def test_before_the_first_pass(home):
    home.write(Log().run("a").text)
    assert [record["session_id"] for record in uncollected_records(Home(home.root)).runs] == ["a"]
    assert not home.eval.exists()


def test_a_log_that_has_not_grown_is_not_read(home):
    home.write(Log().run("a").text)
    home.collect()
    with mock.patch("hermes_eval.collector.full_pass.read_logs", side_effect=AssertionError):
        assert uncollected_records(Home(home.root)) == ([], [], [])


@pytest.mark.parametrize(
    ("zone", "offset"),
    [(ZoneInfo("Asia/Tokyo"), "+09:00"), (find_zone("-05:00"), "-05:00"), (find_zone("utc"), "+00:00")],
)
def test_it_reads_the_log_in_the_zone_of_the_last_pass(home, zone, offset):
    home.collect(zone)
    home.write(Log().run("a").text)
    assert uncollected_records(Home(home.root)).runs[0]["started_at"] == f"2026-03-02T08:00:01.000{offset}"
