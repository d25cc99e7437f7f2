"""What stays known of a log that was not read, and of a pass that failed."""

import errno
import json
import resource
import subprocess
import time
from datetime import UTC, datetime
from unittest import mock

import pytest

from hermes_eval.collector.gaps import Gap, gaps_between
from hermes_eval.collector.status import read_status
from hermes_tool_policy.common.homes import Home
from tests.support.logs import Log
from tests.support.programs import BIN, run
from tests.support.schemas import validate


def at(time_text):
    return datetime.fromisoformat(f"{time_text}+00:00").timestamp()


def test_a_log_that_rotated_away_unread_is_kept_with_its_period(home):
    home.write(Log("2026-03-01").line("read", after=0).text)
    home.collect(UTC)
    for day in ("02", "03", "04"):
        home.rotate(keep=1)
        home.write(Log(f"2026-03-{day}").line("first", after=0).run(day).text)
    home.collect_until_killed(UTC)
    home.collect(UTC)
    (home.eval / "state.json").unlink()
    with mock.patch("time.time", return_value=time.time() + 9_000_000):
        assert home.collect(UTC).messages == []

    gap = Gap("default", at("2026-03-01T00:00"), at("2026-03-03T00:00"), "rotated_away")
    assert gaps_between(home.eval) == gaps_between(home.eval, at("2026-03-02T10:00"), at("2026-03-02T11:00")) == [gap]
    assert gaps_between(home.eval, since=at("2026-03-03T01:00")) == []
    assert gaps_between(home.eval, until=at("2026-02-28T00:00")) == []
    validate("gap", json.loads((home.eval / "gaps.jsonl").read_text()))


def test_a_missing_backup_is_the_gap_between_its_neighbours(home):
    home.write(Log("2026-03-01").line("first", after=0).line("last", after=3600).text, "agent.log.2")
    home.write(Log("2026-03-05").line("first", after=0).line("last", after=3600).text)
    home.collect(UTC)
    assert gaps_between(home.eval) == [Gap("default", at("2026-03-01T01:00"), at("2026-03-05T00:00"), "rotated_away")]


def allow_no_writing():
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))


def test_a_pass_that_could_write_nothing_fails_check_until_one_works(home):
    log = Log()
    home.write(log.run("a").take())
    home.collect()
    run("hermes-eval", "check", "--home", home.root)
    home.write(log.run("b").take())
    command = [BIN / "hermes-eval", "collect", "--home", home.root]
    assert subprocess.run(command, preexec_fn=allow_no_writing, capture_output=True).returncode == 2
    assert "the disk is probably full" in read_status(Home(home.root)).failure
    assert "the last pass failed" in run("hermes-eval", "check", "--home", home.root, code=1).stdout
    assert home.collect().added == 1
    assert read_status(Home(home.root)).problems == []


def test_a_failed_pass_is_noted_where_no_file_can_be_made(home):
    home.collect()
    home.write(Log().run("a").text)
    full = OSError(errno.ENOSPC, "No space left on device", "state.json")
    no_state = mock.patch("hermes_eval.collector.full_pass.write_state", side_effect=full)
    with no_state, mock.patch("pathlib.Path.touch", side_effect=full), pytest.raises(OSError, match="No space"):
        home.collect()
    assert read_status(Home(home.root)).failure.endswith("state.json: No space left on device")
