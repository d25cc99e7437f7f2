"""After an upgrade, what the second release stored opens whole, and what it told is not told again."""

import os
import re
import shlex
import shutil
import socket
import sqlite3
import time
from contextlib import closing

import pytest

from tests.answers.stores import DAY, HOUR, Operator
from tests.answers.test_exports import samples
from tests.support.programs import ROOT
from tests.support.story import Story

TOLD = ROOT / "tests/released/v2/told"
LAST_PASS = 1_772_452_800
STILL_WRONG = {"scheduler", "a1", "a4", "a5", "a6", "a8", "b1", "t_0000b10c"}


class Upgraded(Operator):
    """The operator of that home, a minute after the release's last pass."""

    def __init__(self, home, monkeypatch):
        super().__init__(home)
        shutil.copytree(TOLD / "home", home)
        for dump in home.rglob("*.sql"):
            with closing(sqlite3.connect(dump.with_suffix(".db"))) as database:
                database.executescript(dump.read_text())
        for path in home.rglob("*"):
            os.utime(path, (LAST_PASS, LAST_PASS))
        self.now = LAST_PASS + 60
        monkeypatch.setattr(time, "time", lambda: self.now)
        machine = os.uname()
        monkeypatch.setattr(os, "uname", lambda: os.uname_result((machine[0], "one", *machine[2:])))
        monkeypatch.setattr(socket, "gethostname", lambda: "one")
        self.story = Story(home)

    def collect(self):
        self.story.write_log()
        self.story.cron.heartbeat(self.now)
        self.run("collect", "--tz", "UTC")
        os.utime(self.home / "eval" / "status.json", (self.now, self.now))

    def fire(self, job_id, how):
        self.story.fire(job_id, self.now, how)
        self.now += 120
        self.collect()

    def notify(self):
        phone = self.home.parent / "phone"
        phone.write_text("")
        self.run("notify", "--command", shlex.join(["tee", str(phone)]))
        return phone.read_text()


@pytest.fixture
def me(tmp_path, monkeypatch):
    return Upgraded(tmp_path / "home", monkeypatch)


@pytest.mark.parametrize("collects_first", [False, True])
def test_what_was_told_is_not_told_again(me, collects_first):
    if collects_first:
        me.collect()
    for _ in range(2):
        assert me.notify() == ""
        assert me.text("check", "--once") == ""
    problems = me.json("check", code=1)["problems"]
    assert {problem["job_id"] or problem["card_id"] or problem["name"] for problem in problems} >= STILL_WRONG


def test_a_new_failure_is_told_alone(me):
    me.fire("a7", "outage")
    for said in (me.notify(), me.text("check", "--once", code=1)):
        assert set(re.findall(r"cron:\w+|scheduler|kanban", said)) == {"cron:mended"}


@pytest.mark.parametrize(("job_id", "name"), [("a1", "digest"), ("b1", "backup"), ("a8", "links")])
def test_an_open_alert_recovers(me, job_id, name):
    me.fire(job_id, "good")
    assert me.notify().splitlines()[1:] == ["", f"Recovered: cron:{name}"]
    assert me.notify() == ""


def test_a_job_that_goes_on_failing_is_not_told_again(me):
    me.fire("a1", "outage")
    me.fire("b1", "failed")
    assert me.notify() == ""


def test_the_mute_holds_until_its_end(me):
    muted = [problem["job_id"] for problem in me.json("check", code=1)["problems"] if problem["muted"]]
    assert muted == ["a6"]
    me.now += 2 * DAY
    me.collect()
    assert "noisy" not in me.notify() + me.notify()
    me.now += DAY + HOUR
    me.collect()
    assert "noisy" in me.notify() + me.notify()


def test_the_runs_and_their_amendment_open_whole(me):
    runs = me.json("runs", "-n", 0)
    assert len(runs) == len(me.file.read_text().splitlines()) == 55
    me.configure("hermes_stores: false")
    assert me.json("show", "1ee3247e7bf6007f")["failed_reasons"] == ["not_delivered"]


def test_how_long_alerts_took_is_kept(me):
    [level] = [level for level in me.json("report")["levels"] if level["name"] == "time_to_tell"]
    assert level["value"] == 2 * HOUR  # the stopped scheduler


def test_no_counter_falls_though_hermes_has_pruned_the_failure(me):
    def counters(text):
        found = [sample for sample in samples(text) if sample.name == "hermes_eval_runs_total"]
        return {tuple(sorted(sample.labels.items())): sample.value for sample in found}

    (me.home / "cron" / "executions.db").unlink()
    me.story.cron.change("a4", last_run_at=None, last_status=None, last_error=None)
    assert counters(me.text("export", "prometheus")) == counters((TOLD / "counters.prom").read_text())
