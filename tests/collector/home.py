"""A Hermes home whose log the test writes, rotates and ages."""

import json
import os
import time
from unittest import mock

import pytest

from hermes_eval.collector.collect import collect_runs
from hermes_tool_policy.common.homes import Home


class FakeHome:
    def __init__(self, root):
        self.root = root
        self.log = root / "logs" / "agent.log"
        self.log.parent.mkdir(parents=True)
        self.eval = root / "eval"
        self.store = self.eval / "eval.jsonl"
        self.amendments = self.eval / "amendments.jsonl"

    def write(self, data, name="agent.log"):
        with self.log.with_name(name).open("ab") as file:
            file.write(data.encode() if isinstance(data, str) else data)

    def configure(self, text):
        self.eval.mkdir(exist_ok=True)
        (self.eval / "config.yaml").write_text(text)

    def rotate(self, copy=False, keep=99):
        self.log.touch()
        for number in sorted((int(path.suffix[1:]) for path in self.log.parent.glob("agent.log.*")), reverse=True):
            self.log.with_name(f"agent.log.{number}").rename(self.log.with_name(f"agent.log.{number + 1}"))
        if copy:
            self.log.with_name("agent.log.1").write_bytes(self.log.read_bytes())
            os.truncate(self.log, 0)
        else:
            self.log.rename(self.log.with_name("agent.log.1"))
        self.log.with_name(f"agent.log.{keep + 1}").unlink(missing_ok=True)

    def age(self, seconds):
        for path in self.log.parent.iterdir():
            os.utime(path, (time.time() - seconds,) * 2)

    def collect(self, zone=None):
        return collect_runs(Home(self.root), zone)

    def collect_until_killed(self, zone=None):
        """Run a pass that dies after its records and before its state."""
        killed = mock.patch("hermes_eval.collector.full_pass.write_state", side_effect=KeyboardInterrupt)
        with killed, pytest.raises(KeyboardInterrupt):
            self.collect(zone)

    def records(self):
        """Return the amended view."""
        latest = {record["run_id"]: record for record in _records(self.amendments)}
        return [latest.get(record["run_id"], record) for record in _records(self.store)]

    def sessions(self):
        return [record["session_id"] for record in self.records()]


def _records(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def comparable(records):
    """Return what must be the same however a run was collected."""
    kept = [{key: value for key, value in record.items() if key != "regressions"} for record in records]
    return sorted(kept, key=lambda record: record["run_id"])
