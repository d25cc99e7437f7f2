"""After an upgrade, a store and a state that a release left lead to the records of a fresh collector."""

import json
import shutil
from datetime import UTC
from pathlib import Path
from unittest import mock

import pytest

from hermes_eval import score_text
from hermes_eval.record import usage_of
from tests.support.logs import CASES, Log
from tests.support.schemas import validate

from .home import comparable

# Each folder is eval/ after one pass of a release, in UTC, over the first bytes of the case of that name: CASE@BYTES.
RELEASED = Path(__file__).parents[1] / "released"
FOLDERS = sorted(str(folder.relative_to(RELEASED)) for folder in RELEASED.glob("v*/collector/*@*"))


def upgrade(home, folder):
    """Put a release's files and the whole log into the home, and return that log."""
    name = folder.rpartition("/")[2].partition("@")[0]
    data = (CASES.get(f"0.19/{name}") or CASES[f"modelled/{name}"]).read_bytes()
    shutil.copytree(RELEASED / folder, home.eval)
    home.write(data)
    home.age(86400)
    return data


def in_common(records):
    """Return the records without their host, and without the keys that not every release wrote."""
    ignored = dict.fromkeys(["host", "job_name", "card_state", "unmet", "cache_write_tokens", "backfilled"])
    return [record | ignored | {"usage": usage_of(record)} for record in comparable(records)]


def folder_of(case):
    (folder,) = [folder for folder in FOLDERS if folder.startswith(f"{case}@")]
    return folder


@pytest.mark.parametrize("folder", FOLDERS)
def test_each_run_is_stored_once_and_as_a_fresh_collector_finds_it(home, folder):
    data = upgrade(home, folder)
    stored = home.store.read_bytes()
    assert home.collect(UTC).messages == []
    assert home.store.read_bytes().startswith(stored)
    assert in_common(home.records()) == in_common(score_text(data, profile="default", tz=UTC, finished=True))
    for record in home.records():
        validate("run", record)

    home.log.touch()
    with mock.patch("hermes_eval.collector.profile.ProfilePass._store", side_effect=AssertionError):
        assert home.collect(UTC)[:2] == (0, 0)


@pytest.mark.parametrize(
    ("case", "marked"),
    [
        ("v1/collector/cron-dispatch-failed", [["error"], ["error"]]),  # runs that version 1 did not see
        ("v2/collector/cron-attachment-lost", [["attachment_lost"]]),  # a failure that version 2 did not see
        ("v2/collector/fallback-model", []),  # only its usage by model is new
        ("v2/collector/mixed-batch", []),  # it failed after the release's last pass
    ],
)
def test_only_what_the_release_had_read_past_is_marked_as_no_news(home, case, marked):
    upgrade(home, folder_of(case))
    assert sum(home.collect(UTC)[:2]) > 0
    assert [record["failed_reasons"] for record in home.records() if record.get("backfilled")] == marked


def test_a_pass_that_is_killed_before_its_state_stores_nothing_twice(home):
    upgrade(home, folder_of("v1/collector/cron-dispatch-failed"))
    home.collect_until_killed(UTC)
    records = home.records()
    assert home.collect(UTC)[:2] == (0, 0)
    assert home.records() == records


def test_a_new_version_reads_unchanged_logs_again(home):
    home.write(Log().run("a").text)
    with (
        mock.patch("hermes_eval.collector.profile.ProfilePass._store"),  # as a release that does not see the run
        mock.patch("hermes_eval.collector.collect.__version__", "0.0"),
        mock.patch("hermes_eval.collector.full_pass.__version__", "0.0"),
    ):
        assert home.collect().added == 0
    assert home.collect().added == 1
    assert json.loads(home.store.read_text())["backfilled"] is True


def test_an_open_run_whose_start_has_rotated_away_outlives_the_upgrade(home):
    log = Log()
    with mock.patch("hermes_eval.collector.full_pass.__version__", "0.0"):
        home.write(log.start("a").reply("a").take())
        home.collect()
        home.rotate()
        home.write(log.reply("a").take())
        home.collect()
    home.log.with_name("agent.log.1").unlink()
    home.collect()
    home.write(log.end("a").take())
    assert home.collect().messages == []
    assert [(record["status"], record["api_calls"]) for record in home.records()] == [("complete", 2)]
